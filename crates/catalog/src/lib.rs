//! Catalogs, which turn names into tables. Internal to anylake: use the `anylake` crate.
//!
//! This crate never reads or writes a row, and names no format. Start at [`Catalog`], then [`Warehouse`], the catalog
//! that is only a folder. [`Formats`] opens and creates tables by location. Catalogs that other engines
//! share are in `anylake-metastore`.

mod catalog;
mod folder;
mod formats;
mod naming;
mod warehouse;

pub use catalog::{Catalog, Entry, EntryKind, TableName, View, missing, missing_namespace, taken};
pub use formats::Formats;
pub use naming::Naming;
pub use warehouse::{Warehouse, find_spelling};
