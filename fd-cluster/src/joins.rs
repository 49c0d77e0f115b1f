//! Some joins share one left side among their partitions, and only the last of those knows which
//! left rows found no match. Tasks share nothing, so on a cluster such a join gets one partition.

use std::sync::Arc;

use datafusion::common::JoinType;
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion::error::Result;
use datafusion::physical_plan::coalesce_partitions::CoalescePartitionsExec;
use datafusion::physical_plan::joins::{HashJoinExec, NestedLoopJoinExec, PartitionMode};
use datafusion::physical_plan::repartition::RepartitionExec;
use datafusion::physical_plan::{
    ExecutionPlan, ExecutionPlanProperties, Partitioning, replace_children_if_necessary,
};

pub(crate) fn made_safe(plan: Arc<dyn ExecutionPlan>) -> Result<Arc<dyn ExecutionPlan>> {
    plan.transform_up(|node| {
        let partitioning = node.output_partitioning().clone();
        if !tracks_shared_left_side(node.as_ref()) || partitioning.partition_count() == 1 {
            return Ok(Transformed::no(node));
        }
        let [left, right] = [0, 1].map(|side| node.children()[side].clone());
        let join = replace_children_if_necessary(
            node,
            vec![left, Arc::new(CoalescePartitionsExec::new(right))],
        )?;
        Ok(Transformed::yes(match partitioning {
            Partitioning::Hash(..) => Arc::new(RepartitionExec::try_new(join, partitioning)?),
            _ => join,
        }))
    })
    .data()
}

/// Ballista runs `NOT IN` only by sending one whole side to a task. No other join needs that.
pub(crate) fn needs_broadcast(plan: &Arc<dyn ExecutionPlan>) -> Result<bool> {
    plan.exists(|node| Ok(node.downcast_ref::<HashJoinExec>().is_some_and(|join| join.null_aware)))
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
