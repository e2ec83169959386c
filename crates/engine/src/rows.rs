//! What a statement gives back.

use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch};
use arrow::datatypes::Schema;
use datafusion::execution::SendableRecordBatchStream;
use datafusion::physical_plan::EmptyRecordBatchStream;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;

use crate::Result;

/// A statement's result. It has no columns if the statement has none to give.
pub type Rows = SendableRecordBatchStream;

pub(crate) fn none() -> Rows {
    Box::pin(EmptyRecordBatchStream::new(Arc::new(Schema::empty())))
}

pub(crate) fn of_batch(batch: RecordBatch) -> Rows {
    Box::pin(RecordBatchStreamAdapter::new(batch.schema(), futures::stream::iter([Ok(batch)])))
}

pub(crate) fn of_columns<'a>(columns: impl IntoIterator<Item = (&'a str, ArrayRef)>) -> Result<Rows> {
    let columns = columns.into_iter().map(|(name, values)| (name, values, true));
    Ok(of_batch(RecordBatch::try_from_iter_with_nullable(columns)?))
}
