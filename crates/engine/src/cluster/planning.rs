//! Plans whose partitions share nothing but their shuffles.

use std::sync::Arc;

use datafusion::common::Result;
use datafusion::common::tree_node::Transformed;
use datafusion::config::ConfigOptions;
use datafusion::logical_expr::{Expr, LogicalPlan, LogicalPlanBuilder, Window, ident};
use itertools::Itertools;

/// Turns off whatever makes the partitions of a plan talk through memory. It overrules any setting.
pub(super) fn isolate_partitions(options: &mut ConfigOptions) {
    let optimizer = &mut options.optimizer;
    optimizer.enable_round_robin_repartition = false;
    optimizer.enable_physical_uncorrelated_scalar_subquery = false;
    optimizer.enable_dynamic_filter_pushdown = false;
    optimizer.enable_join_dynamic_filter_pushdown = false;
    optimizer.enable_topk_dynamic_filter_pushdown = false;
    optimizer.enable_aggregate_dynamic_filter_pushdown = false;
    optimizer.enable_piecewise_merge_join = false;
    optimizer.prefer_existing_sort = false;
    // Both sides of a join are shuffled, which DataFusion does only if there are two partitions or more.
    optimizer.repartition_joins = true;
    optimizer.hash_join_single_partition_threshold = 0;
    optimizer.hash_join_single_partition_threshold_rows = 0;
    options.execution.target_partitions = options.execution.target_partitions.max(2);
}

/// Computes the `PARTITION BY` of windows beforehand. Ballista encodes the keys of a shuffle without our codec, so
/// they must be plain columns, as those of joins and aggregates are already.
pub(super) fn with_plain_window_keys(plan: LogicalPlan) -> Result<LogicalPlan> {
    let rewritten = plan.transform_up_with_subqueries(|node| match node {
        LogicalPlan::Window(window) => compute_keys_first(window),
        other => Ok(Transformed::no(other)),
    });
    Ok(rewritten?.data)
}

fn compute_keys_first(window: Window) -> Result<Transformed<LogicalPlan>> {
    let (mut functions, mut keys) = (window.window_expr.clone(), Vec::<Expr>::new());
    let name_of = |index: usize| format!("__anylake_window_key_{index}");
    for key in functions.iter_mut().flat_map(partition_keys).filter(|key| !matches!(key, Expr::Column(_))) {
        let index = keys.iter().position(|known| known == key).unwrap_or(keys.len());
        keys.extend((index == keys.len()).then(|| key.clone()));
        *key = ident(name_of(index));
    }
    if keys.is_empty() {
        return Ok(Transformed::no(LogicalPlan::Window(window)));
    }
    let (inputs, outputs) = (window.input.schema().columns(), window.schema.columns());
    let named = functions
        .into_iter()
        .zip(&outputs[inputs.len()..])
        .map(|(call, as_before)| call.unalias().alias(&as_before.name));
    let named = named.collect_vec();
    let keys = keys.into_iter().enumerate().map(|(index, key)| key.alias(name_of(index)));
    let keyed = LogicalPlanBuilder::from(window.input).project(inputs.into_iter().map(Expr::Column).chain(keys))?;
    let windowed = LogicalPlan::Window(Window::try_new(named, Arc::new(keyed.build()?))?);
    LogicalPlanBuilder::from(windowed).project(outputs.into_iter().map(Expr::Column))?.build().map(Transformed::yes)
}

fn partition_keys(call: &mut Expr) -> &mut [Expr] {
    match call {
        Expr::Alias(alias) => partition_keys(&mut alias.expr),
        Expr::WindowFunction(function) => &mut function.params.partition_by,
        _ => &mut [],
    }
}
