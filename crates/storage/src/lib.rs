//! Internal to anylake: locations, object stores and durable writes.
