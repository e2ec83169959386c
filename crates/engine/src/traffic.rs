//! The row of `EXPLAIN ANALYZE` that says what a query asked of object stores.

use std::future::ready;
use std::sync::Arc;

use anylake_storage::{Storage, Traffic};
use arrow::array::{ArrayRef, RecordBatch, StringArray};
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use futures::{StreamExt, stream};

use crate::Rows;

/// Adds the traffic from `before` to the end of the plan's run, if there was any. Planning is part of it.
pub(crate) fn append(plan: Rows, storage: Storage, before: Traffic) -> Rows {
    let (schema, columns) = (plan.schema(), plan.schema());
    let row = stream::once(async move {
        let traffic = storage.traffic() - before;
        let cells = ["Object stores".to_string(), traffic.to_string()];
        let cells = cells.map(|text| Arc::new(StringArray::from(vec![text])) as ArrayRef);
        (traffic.requests > 0).then(|| RecordBatch::try_new(columns, cells.to_vec()).map_err(Into::into))
    });
    Box::pin(RecordBatchStreamAdapter::new(schema, plan.chain(row.filter_map(ready))))
}
