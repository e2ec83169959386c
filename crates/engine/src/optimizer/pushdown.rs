//! Keeps DataFusion from pushing filters and limits down to where they would skip rows that the query needs.

use std::sync::Arc;

use datafusion::common::Result;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::config::ConfigOptions;
use datafusion::execution::SessionStateBuilder;
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_optimizer::optimizer::PhysicalOptimizer;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::joins::HashJoinExec;
use datafusion::physical_plan::limit::LocalLimitExec;
use itertools::Itertools;

use super::claims::DropFalseClaims;
use crate::scan::SoundFilters;

type Rule = Arc<dyn PhysicalOptimizerRule + Send + Sync>;

/// No filter passes a limit, so one that lets every row through serves as a fence.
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
    let fence = |rule: Rule| if rule.name().starts_with("FilterPushdown") { Arc::new(Fenced(rule)) } else { rule };
    let rules = PhysicalOptimizer::new().rules.into_iter().map(fence);
    builder.with_physical_optimizer_rules([Arc::new(DropFalseClaims) as Rule].into_iter().chain(rules).collect())
}

/// Runs DataFusion's rule that pushes filters down, with fences where it would go wrong:
///
/// - above each node that has two columns of one name. It follows a filter's columns by name, and below a join of `a`
///   and `b` it takes `b.id` for `a.id`;
/// - below each join on floats, whose run-time filter tells the two zeros apart.
#[derive(Debug)]
struct Fenced(Rule);

impl PhysicalOptimizerRule for Fenced {
    fn optimize(&self, plan: Arc<dyn ExecutionPlan>, config: &ConfigOptions) -> Result<Arc<dyn ExecutionPlan>> {
        let fence = |node| Transformed::yes(Arc::new(LocalLimitExec::new(node, FENCE)) as Arc<dyn ExecutionPlan>);
        let fenced = plan.transform_up(|mut node| {
            if node.downcast_ref::<HashJoinExec>().is_some_and(is_on_floats) {
                node = node.map_children(|input| Ok(fence(input)))?.data;
            }
            let is_ambiguous = !node.schema().fields().iter().map(|field| field.name()).all_unique();
            Ok(if is_ambiguous { fence(node) } else { Transformed::yes(node) })
        })?;
        let unfenced = self.0.optimize(fenced.data, config)?.transform_up(|node| {
            Ok(match node.downcast_ref::<LocalLimitExec>().filter(|limit| limit.fetch() == FENCE) {
                Some(fence) => Transformed::yes(Arc::clone(fence.input())),
                None => Transformed::no(node),
            })
        });
        Ok(unfenced?.data)
    }

    fn name(&self) -> &str {
        self.0.name()
    }

    fn schema_check(&self) -> bool {
        true
    }
}

fn is_on_floats(join: &HashJoinExec) -> bool {
    join.on().iter().any(|(key, _)| key.data_type(&join.left().schema()).is_ok_and(|ty| ty.is_floating()))
}
