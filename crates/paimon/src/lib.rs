//! The Apache Paimon table format, for reading. Internal to anylake: use the `anylake` crate.
//!
//! A snapshot names manifests, whose entries add and remove data files. In a table with a primary key the files of a
//! bucket may each hold a record of the same key, so this crate must never offer such a file without the others, nor
//! judge it by the statistics of anything but its key.
//!
//! Start at `snapshot.rs` and `files.rs`. `merge/` holds what is peculiar to tables with a primary key.

mod binary_row;
mod branch;
mod commit;
mod evolution;
mod files;
mod manifest;
mod merge;
mod options;
mod paths;
mod records;
mod schema;
mod snapshot;
mod stats;
mod table;
mod types;
mod vectors;

pub use table::Paimon;
