//! Log files, whose records are merged into a data file by key when it is read.

use anylake_storage::Location;
use arrow::array::RecordBatch;
use serde::{Deserialize, Serialize};

use crate::{DataFile, Field, Result, Value, unsupported};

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
    /// Set where the logs are data files themselves.
    pub overlap: Option<Overlap>,
}

/// Logs that are data files whose keys overlap those of the file they are merged into, as in an LSM tree. They are
/// read like any other, and handed to [`LogMerge::hold`]. Several files may share one, each for its own range of keys.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Overlap {
    /// Those of [`Logs::files`], oldest first.
    pub files: Vec<DataFile>,
    /// How many of them are older than the file that they are merged into.
    pub older: usize,
    /// The range of keys. `None` leaves that end open.
    pub after: Option<Vec<Value>>,
    pub through: Option<Vec<Value>>,
}

impl Logs {
    /// The logs that are data files.
    pub fn data_files(&self) -> &[DataFile] {
        self.overlap.as_ref().map_or(&[], |overlap| &overlap.files)
    }

    /// Whether both hold the same records.
    pub(crate) fn is_same(&self, other: &Self) -> bool {
        let [range, other_range] = [self, other].map(|logs| logs.overlap.as_ref().map(|o| (&o.after, &o.through)));
        (&self.files, range) == (&other.files, other_range)
            && self.data_files().iter().zip(other.data_files()).all(|(file, other)| file.has_same_rows(other))
    }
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
    /// Takes the next rows of one of [`Logs::data_files`], given by its index. All of them come before any merging.
    fn hold(&mut self, _file: usize, _rows: RecordBatch) -> Result<()> {
        unsupported!("these logs are not data files")
    }

    /// Replaces or drops those of the data file's next rows that the logs mention.
    fn merge(&mut self, base: RecordBatch) -> Result<RecordBatch>;

    /// The rows that only the logs have, once the data file is exhausted.
    fn finish(self: Box<Self>) -> Result<Vec<RecordBatch>>;

    /// The bytes held, for the memory pool.
    fn memory_size(&self) -> usize;
}
