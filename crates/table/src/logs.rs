//! Log files, whose records are merged into a data file by key when it is read.

use anylake_storage::Location;
use arrow::array::RecordBatch;
use serde::{Deserialize, Serialize};

use crate::{Field, Result};

/// The logs of one data file. Their format reads them: see [`crate::Format::open_logs`].
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Logs {
    /// The name of that format.
    pub format: String,
    /// In the order in which they apply.
    pub files: Vec<LogFile>,
    /// The columns that merging needs, whether or not the query wants them.
    pub needs: Vec<Field>,
    /// Whatever else the format needs in order to merge on another machine, without reading the table again.
    pub rules: std::sync::Arc<serde_json::Value>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct LogFile {
    pub location: Location,
    pub size: u64,
}

/// Loaded logs, through which the rows of their data file pass.
///
/// Row changes address merged rows by their place in the output, so the same slice must give the same rows in the
/// same order every time, whichever columns are read and however the base rows are cut into batches.
pub trait LogMerge: Send {
    /// Replaces or drops those of the data file's next rows that the logs mention.
    fn merge(&mut self, base: RecordBatch) -> Result<RecordBatch>;

    /// The rows that only the logs have, once the data file is exhausted.
    fn finish(self: Box<Self>) -> Result<Vec<RecordBatch>>;

    /// The bytes held, for the memory pool.
    fn memory_size(&self) -> usize;
}
