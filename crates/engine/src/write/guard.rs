//! What a table demands of every new row: generated values, NOT NULL and CHECK constraints.

use std::sync::Arc;

use anylake_table::{Check, Field, Type, UTC, invalid};
use arrow::array::{Array, ArrayRef, AsArray, RecordBatch};
use arrow::compute::kernels::cmp::neq;
use arrow::util::display::array_value_to_string;
use datafusion::common::DFSchema;
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_expr::utils::collect_columns;
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::{Matching, Writer, assign};
use crate::Result;
use crate::bind::Binder;

/// Those of a table's demands that are SQL, compiled, or as `E` on their way to another process.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Demands<E = Arc<dyn PhysicalExpr>> {
    /// Each generated column's position, its expression, and that as SQL.
    generated: Vec<(usize, E, String)>,
    checks: Vec<(Check, E)>,
}

impl Demands {
    /// The table's own, and one more `check` if the statement has one.
    pub async fn new(binder: &mut Binder<'_>, writer: &Writer, check: Option<Check>) -> Result<Self> {
        let mut demands = Self { generated: Vec::new(), checks: Vec::new() };
        for (index, sql) in writer.rules.generated.iter().filter_map(|(id, sql)| Some((writer.index_of(*id)?, sql))) {
            demands.generated.push((index, compile(binder, writer, sql, &writer.fields[index]).await?, sql.clone()));
        }
        for check in writer.rules.checks.iter().cloned().chain(check) {
            let condition = compile(binder, writer, &check.sql, &Field::new(&check.name, Type::Boolean)).await?;
            demands.checks.push((check, condition));
        }
        Ok(demands)
    }
}

impl<E> Demands<E> {
    pub fn try_map<T, Failure>(self, convert: impl Fn(E) -> Result<T, Failure>) -> Result<Demands<T>, Failure> {
        let generated = self.generated.into_iter().map(|(index, value, sql)| Ok((index, convert(value)?, sql)));
        let checks = self.checks.into_iter().map(|(check, condition)| Ok((check, convert(condition)?)));
        Ok(Demands { generated: generated.collect::<Result<_, _>>()?, checks: checks.collect::<Result<_, _>>()? })
    }
}

async fn compile(binder: &mut Binder<'_>, writer: &Writer, sql: &str, result: &Field) -> Result<Arc<dyn PhysicalExpr>> {
    let schema = DFSchema::try_from(Arc::clone(&writer.schema))?;
    let value = assign(binder.plan_text(sql, &schema).await?, result, UTC, Matching::ByName);
    binder.compile(value, &schema)
}

pub(crate) struct Guard {
    writer: Arc<Writer>,
    demands: Demands,
}

impl Guard {
    pub fn new(writer: &Arc<Writer>, demands: Demands) -> Self {
        Self { writer: Arc::clone(writer), demands }
    }

    /// The positions of the generated columns.
    pub fn generated_columns(&self) -> impl Iterator<Item = usize> {
        self.demands.generated.iter().map(|(index, ..)| *index)
    }

    /// Completes new rows, or refuses them. A null in a generated column asks for its value.
    pub fn admit(&self, columns: &[ArrayRef], count: usize) -> Result<RecordBatch> {
        let mut rows = self.writer.rows(columns, count)?;
        for (index, expression, sql) in &self.demands.generated {
            let (given, computed) = (rows.column(*index), expression.evaluate(&rows)?.into_array(count)?);
            if given.null_count() < count && neq(given, &computed)?.true_count() > 0 {
                let name = &self.writer.fields[*index].name;
                invalid!("column '{name}' is generated as {sql}, and was given another value; leave it out");
            }
            let mut columns = rows.columns().to_vec();
            columns[*index] = computed;
            rows = RecordBatch::try_new(rows.schema(), columns)?;
        }
        self.refuse_nulls(&rows)?;
        for (check, condition) in &self.demands.checks {
            let holds = condition.evaluate(&rows)?.into_array(count)?;
            if let Some(row) = holds.as_boolean().iter().position(|holds| holds != Some(true)) {
                let value = |index| {
                    array_value_to_string(rows.column(index), row).ok().filter(|_| rows.column(index).is_valid(row))
                };
                let used = collect_columns(condition).into_iter().sorted_by_key(|column| column.index());
                let values = used
                    .map(|column| format!("{} = {}", column.name(), value(column.index()).unwrap_or("NULL".into())));
                invalid!("a row with {} breaks the constraint {} ({})", values.format(", "), check.name, check.sql);
            }
        }
        Ok(rows)
    }

    /// Whether it demands more of a row than [`Guard::refuse_nulls_in`] each of its columns.
    pub fn needs_whole_rows(&self) -> bool {
        !self.demands.generated.is_empty() || !self.demands.checks.is_empty() || self.writer.metadata.key.is_some()
    }

    pub fn refuse_nulls_in(&self, column: usize, values: &ArrayRef) -> Result<()> {
        let field = &self.writer.fields[column];
        if !field.nullable && values.logical_null_count() > 0 {
            invalid!("column '{}' is NOT NULL, and a row has no value for it", field.name);
        }
        Ok(())
    }

    /// Fields inside a column are checked when the file's shape is made.
    fn refuse_nulls(&self, rows: &RecordBatch) -> Result<()> {
        let metadata = &self.writer.metadata;
        (0..metadata.schema.fields.len()).try_for_each(|index| self.refuse_nulls_in(index, rows.column(index)))?;
        for id in metadata.key.iter().flat_map(|key| &key.fields) {
            if self.writer.values(rows, *id)?.logical_null_count() > 0 {
                invalid!(
                    "column '{}' is part of the table's key, and a row has no value for it",
                    metadata.schema.name_of(*id)
                );
            }
        }
        Ok(())
    }
}
