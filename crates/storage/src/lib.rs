//! Locations, object stores and durable writes. Internal to anylake: use the `anylake` crate.
//!
//! This crate knows nothing of tables. Start at [`Location`], the one spelling of a path, and at
//! [`Storage::put_if_absent`], the step on which every commit rests.

mod error;
pub mod faults;
mod in_use;
mod local;
mod location;
mod publish;
mod storage;

pub use error::{Error, Result};
pub use in_use::InUse;
pub use local::LocalDisk;
pub use location::Location;
pub use object_store;
pub use publish::Published;
pub use storage::{FileInfo, Listing, Storage};
