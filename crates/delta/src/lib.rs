//! Internal to anylake: the Delta Lake table format.
