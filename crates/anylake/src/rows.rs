//! The result of a statement.

use std::fmt;
use std::pin::Pin;
use std::task::{Context, Poll};

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::SchemaRef;
use futures::{Stream, StreamExt, TryStreamExt};

use crate::{Error, Result};

/// A stream of Arrow batches. A query runs as this is read, and dropping it cancels the query.
pub struct Rows(pub(crate) anylake_engine::Rows);

impl Rows {
    /// The columns of every batch. There are none if the statement has no result.
    pub fn schema(&self) -> SchemaRef {
        self.0.schema()
    }

    /// Reads all the batches into memory.
    pub async fn collect(self) -> Result<Vec<RecordBatch>> {
        self.try_collect().await
    }
}

impl Stream for Rows {
    type Item = Result<RecordBatch>;

    fn poll_next(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        self.0.poll_next_unpin(context).map_err(|error| Error::new(error.into()))
    }
}

impl fmt::Debug for Rows {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Rows").field("schema", &self.schema()).finish_non_exhaustive()
    }
}
