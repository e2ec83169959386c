//! "Per-file Statistics": the JSON in an `add`.

mod bounds;
mod read;
mod select;
mod write;

pub use read::{StatsReader, row_count};
pub use write::{StatsWriter, amend, column_list, indexed_fields};

/// A key of our own beside the protocol's, which other engines ignore, and drop when they compute statistics anew.
///
/// With the value 1 it promises that every bound is a true bound, and that a float column that has a bound holds no
/// NaN. Nothing in the protocol says so much, and without it no condition like `x > 1.0` could ever skip a file.
const TRUE_BOUNDS: &str = "anylakeBounds";
