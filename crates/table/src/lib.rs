//! Internal to anylake: the format-neutral table model.
