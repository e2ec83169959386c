//! Keeps DataFusion from pushing filters, limits and projections down to where they would change the answer.

use std::sync::Arc;

use datafusion::common::Result;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::config::ConfigOptions;
use datafusion::execution::SessionStateBuilder;
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_optimizer::optimizer::PhysicalOptimizer;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::joins::{HashJoinExec, SortMergeJoinExec};
use datafusion::physical_plan::limit::LocalLimitExec;
use itertools::Itertools;

use super::claims::DropFalseClaims;
use crate::scan::SoundFilters;

type Plan = Arc<dyn ExecutionPlan>;
type Rule = Arc<dyn PhysicalOptimizerRule + Send + Sync>;

/// No filter or projection passes a limit, so one that lets every row through serves as a fence.
const FENCE: usize = usize::MAX;

pub(super) fn install(mut builder: SessionStateBuilder) -> SessionStateBuilder {
    let config = builder.config().get_or_insert_default();
    config.set_extension(Arc::new(SoundFilters));
    let rules = &mut config.options_mut().optimizer;
    // In `SELECT min(a), max(b + 1)`, this would skip whatever cannot lower `a`.
    rules.enable_aggregate_dynamic_filter_pushdown = false;
    // This would keep only the first groups of `ORDER BY .. LIMIT`, even for a window that needs them all.
    rules.enable_topk_aggregation = false;
    // This would make `DISTINCT .. LIMIT` fail on rows that come sorted.
    rules.enable_distinct_aggregation_soft_limit = false;
    // This would read too few rows ahead of a limit for a window over the results of another.
    rules.enable_window_limits = false;
    let fence = |rule: Rule| match rule.name() {
        "ProjectionPushdown" => Arc::new(Fenced { rule, put_up: against_projections }),
        name if name.starts_with("FilterPushdown") => Arc::new(Fenced { rule, put_up: against_filters }),
        _ => rule,
    };
    let rules = PhysicalOptimizer::new().rules.into_iter().map(fence);
    builder.with_physical_optimizer_rules([Arc::new(DropFalseClaims) as Rule].into_iter().chain(rules).collect())
}

/// A join's run-time filter tells the two zeros apart. And a filter's columns are followed by name, so below a join of
/// `a` and `b`, `b.id` is taken for `a.id`.
fn against_filters(mut node: Plan) -> Result<Plan> {
    if node.downcast_ref::<HashJoinExec>().is_some_and(is_on_floats) {
        node = node.map_children(|input| Ok(Transformed::yes(fence(input))))?.data;
    }
    let is_ambiguous = !node.schema().fields().iter().map(|field| field.name()).all_unique();
    Ok(if is_ambiguous { fence(node) } else { node })
}

fn is_on_floats(join: &HashJoinExec) -> bool {
    join.on().iter().any(|(key, _)| key.data_type(&join.left().schema()).is_ok_and(|ty| ty.is_floating()))
}

/// A projection that passes a sort-merge join leaves the join's condition with the old numbers of its columns.
fn against_projections(node: Plan) -> Result<Plan> {
    let has_condition = node.downcast_ref::<SortMergeJoinExec>().is_some_and(|join| join.filter().is_some());
    Ok(if has_condition { fence(node) } else { node })
}

fn fence(node: Plan) -> Plan {
    Arc::new(LocalLimitExec::new(node, FENCE))
}

/// Runs one of DataFusion's rules, with fences where it would go wrong.
#[derive(Debug)]
struct Fenced {
    rule: Rule,
    /// Is given each node in turn.
    put_up: fn(Plan) -> Result<Plan>,
}

impl PhysicalOptimizerRule for Fenced {
    fn optimize(&self, plan: Plan, config: &ConfigOptions) -> Result<Plan> {
        let fenced = plan.transform_up(|node| (self.put_up)(node).map(Transformed::yes))?;
        let unfenced = self.rule.optimize(fenced.data, config)?.transform_up(|node| {
            Ok(match node.downcast_ref::<LocalLimitExec>().filter(|limit| limit.fetch() == FENCE) {
                Some(fence) => Transformed::yes(Arc::clone(fence.input())),
                None => Transformed::no(node),
            })
        });
        Ok(unfenced?.data)
    }

    fn name(&self) -> &str {
        self.rule.name()
    }

    fn schema_check(&self) -> bool {
        true
    }
}
