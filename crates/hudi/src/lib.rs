//! Internal to anylake: the Apache Hudi table format.
