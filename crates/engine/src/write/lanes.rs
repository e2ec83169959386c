//! Rows from many tasks, regrouped: dealt into lanes, each of which is sorted and spills when memory is short.

use std::sync::{Arc, Mutex, PoisonError};

use arrow::array::{ArrayRef, AsArray, BooleanArray, RecordBatch};
use arrow::compute::filter_record_batch;
use arrow::datatypes::{DataType, Field, Fields, Schema, SchemaRef};
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::expressions::Column;
use datafusion::physical_expr::{LexOrdering, PhysicalSortExpr};
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::sorts::sort::SortExec;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::streaming::{PartitionStream, StreamingTableExec};
use futures::{StreamExt, stream};
use itertools::Itertools;
use tokio::sync::mpsc;

use crate::Result;

/// The sending ends of the lanes. A lane's output begins when every clone of this is dropped.
#[derive(Clone)]
pub(crate) struct Lanes {
    schema: SchemaRef,
    senders: Vec<mpsc::Sender<RecordBatch>>,
}

impl Lanes {
    /// Opens `count` lanes for rows that have two sort keys and then `columns`. The outputs must be polled while rows
    /// are being sent.
    pub fn open(
        count: usize,
        keys: [DataType; 2],
        columns: &Fields,
        task: &Arc<TaskContext>,
    ) -> Result<(Self, Vec<SendableRecordBatchStream>)> {
        let names = ["__anylake_group", "__anylake_order"];
        let key_fields =
            names.into_iter().zip(keys).map(|(name, data_type)| Arc::new(Field::new(name, data_type, true)));
        let schema = Arc::new(Schema::new(key_fields.chain(columns.iter().cloned()).collect_vec()));
        let (senders, inputs): (Vec<_>, Vec<_>) = (0..count)
            .map(|_| {
                let (sender, receiver) = mpsc::channel(2);
                (sender, Arc::new(Input { schema: Arc::clone(&schema), receiver: Mutex::new(Some(receiver)) }) as _)
            })
            .unzip();
        let input = StreamingTableExec::try_new(Arc::clone(&schema), inputs, None, [], false, None)?;
        let order = [0, 1].map(|index| PhysicalSortExpr::new_default(Arc::new(Column::new(names[index], index))));
        let sort = SortExec::new(LexOrdering::from(order), Arc::new(input)).with_preserve_partitioning(true);
        let outputs = (0..count).map(|lane| sort.execute(lane, Arc::clone(task))).try_collect()?;
        Ok((Self { schema, senders }, outputs))
    }

    /// Sends each row to the lane of its group. `columns` begins with the two keys, and `groups` is the first of them.
    pub async fn send(&self, groups: &[usize], columns: Vec<ArrayRef>) -> Result<()> {
        let batch = RecordBatch::try_new(Arc::clone(&self.schema), columns)?;
        for (lane, sender) in self.senders.iter().enumerate() {
            let is_ours: BooleanArray = groups.iter().map(|group| Some(group % self.senders.len() == lane)).collect();
            if is_ours.true_count() > 0 {
                // A lane closes early only on an error, which the task that polls it reports.
                let _ = sender.send(compact(&filter_record_batch(&batch, &is_ours)?)?).await;
            }
        }
        Ok(())
    }
}

/// Copies strings out of the pages that they were decoded from, which a waiting batch would otherwise keep alive.
pub(crate) fn compact(batch: &RecordBatch) -> Result<RecordBatch> {
    let columns = batch.columns().iter().map(|column| match column.as_string_view_opt() {
        Some(strings) => Arc::new(strings.gc()),
        None => Arc::clone(column),
    });
    Ok(RecordBatch::try_new(batch.schema(), columns.collect())?)
}

#[derive(Debug)]
struct Input {
    schema: SchemaRef,
    receiver: Mutex<Option<mpsc::Receiver<RecordBatch>>>,
}

impl PartitionStream for Input {
    fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    fn execute(&self, _task: Arc<TaskContext>) -> SendableRecordBatchStream {
        let taken = self.receiver.lock().unwrap_or_else(PoisonError::into_inner).take();
        let mut receiver = taken.expect("each lane is executed once");
        let batches = stream::poll_fn(move |context| receiver.poll_recv(context)).map(Ok);
        Box::pin(RecordBatchStreamAdapter::new(Arc::clone(&self.schema), batches))
    }
}
