//! Inserting into a table that keeps one row for each key: the one with the greatest ordering value.

use std::hash::{Hash, Hasher};
use std::sync::{Arc, Mutex, PoisonError};

use anylake_table::{Change, Field, Metadata, RecordKey};
use arrow::datatypes::DataType;
use datafusion::common::{Column, JoinType, TableReference};
use datafusion::functions_window::expr_fn::row_number;
use datafusion::logical_expr::{
    ColumnarValue, Expr, ExprFunctionExt, LogicalPlan, LogicalPlanBuilder, ScalarFunctionArgs, ScalarUDF,
    ScalarUDFImpl, Signature, Volatility, lit,
};
use itertools::Itertools;

use super::apply::Action;
use super::attempt::{Attempt, Subject};
use super::clauses::{Clause, field_values, is_less};
use crate::Result;
use crate::scan::{Target, file_field};
use crate::write::{Job, Partitioner, Writer};

fn upsert_key(metadata: &Metadata) -> Option<&RecordKey> {
    metadata.key.as_ref().filter(|key| !key.fields.is_empty() && !key.ordering.is_empty())
}

pub(super) fn is_upserted(metadata: &Metadata) -> bool {
    upsert_key(metadata).is_some()
}

/// Keeps, of the new rows with one key, the one that wins. `rows` has the table's columns.
pub(super) fn latest_by_key(rows: LogicalPlan, writer: &Arc<Writer>) -> Result<LogicalPlan> {
    let Some(key) = upsert_key(&writer.metadata) else { return Ok(rows) };
    let named = |name: &str| Expr::Column(Column::new_unqualified(name));
    let column = |field: &Field| named(&field.name);
    let (columns, arrival, rank) = (rows.schema().columns(), "__anylake_arrival", "__anylake_rank");
    let precedence = field_values(&writer.metadata.schema, &key.ordering, &column).into_iter().chain([named(arrival)]);
    let ranked = row_number()
        .partition_by(Identity::new(writer, key).of(&column))
        .order_by(precedence.map(|value| value.sort(false, false)).collect())
        .build()?;
    let winners = LogicalPlanBuilder::from(rows)
        .window([row_number().alias(arrival)])?
        .window([ranked.alias(rank)])?
        .filter(named(rank).eq(lit(1_u64)))?;
    Ok(winners.project(columns.into_iter().map(Expr::Column))?.build()?)
}

impl Attempt<'_> {
    /// Inserts `rows`, each in place of the row with its key unless that has a greater ordering value.
    pub async fn upsert(&mut self, job: &Job, subject: &Subject, rows: LogicalPlan) -> Result<Change> {
        let (writer, target) = (job.writer(), Arc::new(Target::default()));
        let Some(key) = upsert_key(&writer.metadata) else { return self.append(job, &rows, None, false).await };
        let (schema, incoming) = (&writer.metadata.schema, TableReference::bare("__anylake_new"));
        let new = |field: &Field| Expr::Column(Column::new(Some(incoming.clone()), &field.name));
        let old = |field: &Field| Expr::Column(Column::new(Some(subject.qualifier.clone()), &field.name));

        let identity = Identity::new(writer, key);
        let same_row = identity.of(&new).into_iter().zip(identity.of(&old)).map(|(new, old)| new.eq(old));
        let joined = LogicalPlanBuilder::from(rows).alias(incoming.clone())?;
        let joined = joined.join_on(self.addressed_rows(subject, writer, &target)?, JoinType::Left, same_row)?;

        let is_stale = is_less(&field_values(schema, &key.ordering, &new), &field_values(schema, &key.ordering, &old));
        let values: std::collections::BTreeMap<_, _> = schema.fields.iter().map(new).enumerate().collect();
        let clauses = vec![
            Clause { condition: Some(old(&file_field()).is_null()), action: Action::Insert, values: values.clone() },
            Clause { condition: (!key.later_write_wins).then_some(!is_stale), action: Action::Update, values },
        ];
        self.change_rows(job, joined.build()?, clauses, &target).await
    }
}

/// What makes two rows the same row: their key and their partition.
struct Identity<'a> {
    metadata: &'a Metadata,
    key: &'a RecordKey,
    partition: ScalarUDF,
}

impl<'a> Identity<'a> {
    fn new(writer: &'a Arc<Writer>, key: &'a RecordKey) -> Self {
        let partitioner = Arc::new(Mutex::new(Partitioner::new(writer)));
        let partition = PartitionNumber { partitioner, signature: Signature::variadic_any(Volatility::Immutable) };
        Self { metadata: &writer.metadata, key, partition: partition.into() }
    }

    fn of(&self, column: &dyn Fn(&Field) -> Expr) -> Vec<Expr> {
        let sources = self.metadata.spec.fields.iter().map(|field| field.source).collect_vec();
        let sources = field_values(&self.metadata.schema, &sources, column);
        let partition = (!sources.is_empty()).then(|| self.partition.call(sources));
        field_values(&self.metadata.schema, &self.key.fields, column).into_iter().chain(partition).collect()
    }
}

/// A row's partition as a number. Different values can share a partition, so the columns themselves will not do.
struct PartitionNumber {
    partitioner: Arc<Mutex<Partitioner>>,
    signature: Signature,
}

impl ScalarUDFImpl for PartitionNumber {
    fn name(&self) -> &str {
        "partition_number"
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn return_type(&self, _arguments: &[DataType]) -> datafusion::error::Result<DataType> {
        Ok(DataType::UInt32)
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> datafusion::error::Result<ColumnarValue> {
        let sources = ColumnarValue::values_to_arrays(&call.args)?;
        let numbers = self.partitioner.lock().unwrap_or_else(PoisonError::into_inner).assign_sources(&sources)?;
        Ok(ColumnarValue::Array(Arc::new(numbers)))
    }
}

impl std::fmt::Debug for PartitionNumber {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(self.name())
    }
}

impl PartialEq for PartitionNumber {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.partitioner, &other.partitioner)
    }
}

impl Eq for PartitionNumber {}

impl Hash for PartitionNumber {
    fn hash<H: Hasher>(&self, state: &mut H) {
        Arc::as_ptr(&self.partitioner).hash(state);
    }
}
