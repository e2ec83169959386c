//! Makes a plan safe for Ballista to cut into stages, and each stage into tasks that know nothing of each other.

use std::sync::Arc;

use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::common::{JoinType, Result, not_impl_err};
use datafusion::datasource::source::DataSourceExec;
use datafusion::physical_expr::Partitioning;
use datafusion::physical_expr::expressions::Column;
use datafusion::physical_plan::coalesce_partitions::CoalescePartitionsExec;
use datafusion::physical_plan::joins::NestedLoopJoinExec;
use datafusion::physical_plan::limit::{GlobalLimitExec, LocalLimitExec};
use datafusion::physical_plan::repartition::RepartitionExec;
use datafusion::physical_plan::{ExecutionPlan, ExecutionPlanProperties, replace_children_if_necessary};

type Plan = Arc<dyn ExecutionPlan>;

pub fn secure(plan: Plan) -> Result<Plan> {
    Ok(plan.transform_up(|node| secure_node(node).map(Transformed::yes))?.data)
}

fn secure_node(node: Plan) -> Result<Plan> {
    // Ballista forgets the limit of rows in memory when it gives each task its own.
    if let Some(limit) = node.fetch().filter(|_| node.is::<DataSourceExec>()) {
        return Ok(Arc::new(LocalLimitExec::new(node, limit)));
    }
    // Which rows of the left found no match is known only to a task that has seen all of the right.
    if let Some(join) = node.downcast_ref::<NestedLoopJoinExec>()
        && reports_on_left(*join.join_type())
        && join.right().output_partitioning().partition_count() > 1
    {
        // A limit of no rows in particular, which demands one partition, keeps Ballista from undoing this.
        let whole = GlobalLimitExec::new(Arc::new(CoalescePartitionsExec::new(Arc::clone(join.right()))), 0, None);
        let inputs = vec![Arc::clone(join.left()), Arc::new(whole) as _];
        return replace_children_if_necessary(node, inputs);
    }
    if let Some(Partitioning::Hash(keys, _)) = node.downcast_ref().map(RepartitionExec::partitioning)
        && let Some(computed) = keys.iter().find(|key| !key.is::<Column>())
    {
        return not_impl_err!("a cluster cannot shuffle rows by {computed}; make it a column of a subquery");
    }
    Ok(node)
}

fn reports_on_left(join: JoinType) -> bool {
    use JoinType::{Full, Left, LeftAnti, LeftMark, LeftSemi};
    matches!(join, Left | Full | LeftSemi | LeftAnti | LeftMark)
}

/// Ballista goes over each stage with DataFusion's rules again. If that has put a shuffle inside the stage, each task
/// would shuffle only its own share.
pub fn check_task(plan: &Plan) -> Result<()> {
    if plan.exists(|node| Ok(node.is::<RepartitionExec>()))? {
        return not_impl_err!(
            "this statement cannot be divided into a cluster's tasks; run it in a session without one"
        );
    }
    Ok(())
}
