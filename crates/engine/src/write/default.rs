//! The value of a column's `DEFAULT`.

use anylake_table::{Field, Schema, UTC, Value, unsupported};
use arrow::array::{RecordBatch, RecordBatchOptions};
use datafusion::common::DFSchema;
use datafusion::common::tree_node::TreeNode;
use datafusion::logical_expr::{Expr, Volatility};

use super::{Matching, assign};
use crate::Result;
use crate::bind::Binder;

/// Evaluates `sql` as a value of `column`. A table stores the value, so it must be the same whenever it is asked for.
pub(crate) async fn default_value(binder: &mut Binder<'_>, sql: &str, column: &Field) -> Result<Option<Value>> {
    let value = binder.plan_text(sql, &DFSchema::empty()).await?;
    let varies = |expr: &Expr| {
        Ok(matches!(expr, Expr::ScalarFunction(call) if call.func.signature().volatility != Volatility::Immutable))
    };
    if value.exists(varies)? || column.ty.is_nested() {
        unsupported!("the default of column '{}' must be a constant of a primitive type", column.name);
    }
    let value = binder.compile(assign(value, column, UTC, Matching::ByName), &DFSchema::empty())?;
    let one_row = RecordBatchOptions::new().with_row_count(Some(1));
    let one_row = RecordBatch::try_new_with_options(Schema::default().to_arrow(UTC), Vec::new(), &one_row)?;
    Ok(Value::from_array(&value.evaluate(&one_row)?.into_array(1)?, 0)?)
}
