//! Changes to a plan that is right in one process, so that it is right as Ballista's stages too.

use std::sync::Arc;

use datafusion::common::JoinType;
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion::error::Result;
use datafusion::physical_plan::aggregates::AggregateExec;
use datafusion::physical_plan::coalesce_partitions::CoalescePartitionsExec;
use datafusion::physical_plan::expressions::lit;
use datafusion::physical_plan::filter::FilterExec;
use datafusion::physical_plan::joins::{HashJoinExec, NestedLoopJoinExec, PartitionMode};
use datafusion::physical_plan::repartition::RepartitionExec;
use datafusion::physical_plan::{
    ExecutionPlan, ExecutionPlanProperties, Partitioning, replace_children_if_necessary,
};

type Plan = Arc<dyn ExecutionPlan>;

pub(crate) fn made_safe(plan: Plan) -> Result<Plan> {
    plan.transform_up(join_in_one_task).data()?.transform_up(count_real_rows).data()
}

/// Ballista runs `NOT IN` only by sending one whole side to a task. No other join needs that.
pub(crate) fn needs_broadcast(plan: &Plan) -> Result<bool> {
    plan.exists(|node| Ok(node.downcast_ref::<HashJoinExec>().is_some_and(|join| join.null_aware)))
}

/// The scheduler would answer `count(*)` from its list of shuffle files, which has repeats after a
/// lost executor. It does not trust a count that has passed a filter.
fn count_real_rows(node: Plan) -> Result<Transformed<Plan>> {
    if !node.downcast_ref::<AggregateExec>().is_some_and(|all| all.group_expr().is_empty()) {
        return Ok(Transformed::no(node));
    }
    let filter = FilterExec::try_new(lit(true), node.children()[0].clone())?;
    replace_children_if_necessary(node, vec![Arc::new(filter)]).map(Transformed::yes)
}

/// Some joins share one left side among their partitions, and only the last of those knows which
/// left rows found no match. Tasks share nothing, so such a join gets one partition.
fn join_in_one_task(node: Plan) -> Result<Transformed<Plan>> {
    let partitioning = node.output_partitioning().clone();
    if !tracks_shared_left_side(node.as_ref()) || partitioning.partition_count() == 1 {
        return Ok(Transformed::no(node));
    }
    let [left, right] = [0, 1].map(|side| node.children()[side].clone());
    let join = replace_children_if_necessary(node, vec![left, Arc::new(CoalescePartitionsExec::new(right))])?;
    Ok(Transformed::yes(match partitioning {
        Partitioning::Hash(..) => Arc::new(RepartitionExec::try_new(join, partitioning)?),
        _ => join,
    }))
}

fn tracks_shared_left_side(node: &dyn ExecutionPlan) -> bool {
    let hash = node
        .downcast_ref::<HashJoinExec>()
        .filter(|join| *join.partition_mode() == PartitionMode::CollectLeft);
    let kind = hash
        .map(HashJoinExec::join_type)
        .or(node.downcast_ref::<NestedLoopJoinExec>().map(NestedLoopJoinExec::join_type));
    matches!(
        kind,
        Some(
            JoinType::Left
                | JoinType::Full
                | JoinType::LeftSemi
                | JoinType::LeftAnti
                | JoinType::LeftMark
        )
    )
}
