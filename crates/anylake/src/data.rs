//! Rows that the application has.

use datafusion::arrow::array::RecordBatch;
use datafusion::prelude::{DataFrame, SessionContext};

use crate::{Error, Result};

/// Rows to write or to query: a `RecordBatch`, a `Vec` of at least one, or a `DataFrame`.
///
/// A `DataFrame` is streamed, in its own context. It runs again if the statement does, as after a conflict with another
/// writer, so its source must be one that can be read twice.
#[derive(Clone, Debug)]
pub struct Data(Source);

#[derive(Clone, Debug)]
enum Source {
    Batches(Vec<RecordBatch>),
    Frame(Box<DataFrame>),
}

impl Data {
    pub(crate) fn into_frame(self) -> Result<DataFrame> {
        match self.0 {
            Source::Frame(frame) => Ok(*frame),
            Source::Batches(batches) if batches.is_empty() => {
                let reason = "there are no batches, and so no columns; give an empty batch";
                Err(Error::new(anylake_table::Error::Invalid(reason.to_string()).into()))
            }
            Source::Batches(batches) => {
                SessionContext::new().read_batches(batches).map_err(|error| Error::new(error.into()))
            }
        }
    }
}

impl From<RecordBatch> for Data {
    fn from(batch: RecordBatch) -> Self {
        vec![batch].into()
    }
}

impl From<Vec<RecordBatch>> for Data {
    fn from(batches: Vec<RecordBatch>) -> Self {
        Self(Source::Batches(batches))
    }
}

impl From<DataFrame> for Data {
    fn from(frame: DataFrame) -> Self {
        Self(Source::Frame(Box::new(frame)))
    }
}
