//! Internal to anylake: SQL text to typed statements.
