//! Internal to anylake: planning and running statements on DataFusion.
