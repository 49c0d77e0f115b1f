//! Changes to a plan that is right in one process, so that it is right as Ballista's stages too.

use std::sync::Arc;

use datafusion::arrow::datatypes::{DataType, Field, Schema};
use datafusion::common::JoinType;
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion::error::Result;
use datafusion::functions_table::generate_series::GenericSeriesState;
use datafusion::physical_plan::aggregates::AggregateExec;
use datafusion::physical_plan::coalesce_partitions::CoalescePartitionsExec;
use datafusion::physical_plan::expressions::lit;
use datafusion::physical_plan::filter::FilterExec;
use datafusion::physical_plan::joins::{
    CrossJoinExec, HashJoinExec, NestedLoopJoinExec, PartitionMode,
};
use datafusion::physical_plan::limit::GlobalLimitExec;
use datafusion::physical_plan::memory::LazyMemoryExec;
use datafusion::physical_plan::projection::{ProjectionExec, ProjectionExpr};
use datafusion::physical_plan::recursive_query::RecursiveQueryExec;
use datafusion::physical_plan::repartition::RepartitionExec;
use datafusion::physical_plan::{
    ExecutionPlan, ExecutionPlanProperties, Partitioning, replace_children_if_necessary,
};
use fd_udfs::failure;

type Plan = Arc<dyn ExecutionPlan>;

pub(crate) fn for_cluster(plan: Plan) -> Result<Plan> {
    if plan.exists(|node| Ok(node.is::<RecursiveQueryExec>()))? {
        return Err(failure("a cluster cannot run WITH RECURSIVE"));
    }
    let plan = plan.transform_up(keep_series_column).data()?;
    let plan = plan.transform_up(share_left_side).data()?;
    plan.transform_up(count_real_rows).data()
}

/// Ballista runs `NOT IN` only by sending one whole side to a task. No other join needs that.
pub(crate) fn needs_broadcast(plan: &Plan) -> Result<bool> {
    plan.exists(|node| Ok(node.downcast_ref::<HashJoinExec>().is_some_and(|join| join.null_aware)))
}

/// A `generate_series` whose column is unused does not survive encoding, so it keeps the column and
/// a projection drops it.
fn keep_series_column(node: Plan) -> Result<Transformed<Plan>> {
    let Some(series) =
        node.downcast_ref::<LazyMemoryExec>().filter(|_| node.schema().fields().is_empty())
    else {
        return Ok(Transformed::no(node));
    };
    if !series.generators().iter().all(|rows| rows.read().as_any().is::<GenericSeriesState<i64>>())
    {
        return Err(failure("a cluster can run a series of times only if its column is used"));
    }
    let schema = Schema::new(vec![Field::new("value", DataType::Int64, false)]);
    let whole = LazyMemoryExec::try_new(schema.into(), series.generators().clone())?;
    let no_column = ProjectionExec::try_new(Vec::<ProjectionExpr>::new(), Arc::new(whole))?;
    Ok(Transformed::yes(Arc::new(no_column)))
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

/// Some joins share one left side among their partitions. It gets a stage of its own, or each task
/// would compute it again. If the join must know which left rows found no match, it gets one task.
fn share_left_side(node: Plan) -> Result<Transformed<Plan>> {
    let Some(kind) = join_with_shared_left_side(node.as_ref()) else {
        return Ok(Transformed::no(node));
    };
    let partitioning = node.output_partitioning().clone();
    if partitioning.partition_count() == 1 {
        return Ok(Transformed::no(node));
    }
    let mut left = node.children()[0].clone();
    let mut right = node.children()[1].clone();
    if !left.is::<CoalescePartitionsExec>() {
        left = Arc::new(CoalescePartitionsExec::new(left));
    }
    let needs_one_task = matches!(
        kind,
        JoinType::Left
            | JoinType::Full
            | JoinType::LeftSemi
            | JoinType::LeftAnti
            | JoinType::LeftMark
    );
    if needs_one_task {
        // The scheduler optimises each stage again, and drops a merge unless a node requires it, as a limit does.
        right =
            Arc::new(GlobalLimitExec::new(Arc::new(CoalescePartitionsExec::new(right)), 0, None));
    }
    let join = replace_children_if_necessary(node, vec![left, right])?;
    Ok(Transformed::yes(match partitioning {
        Partitioning::Hash(..) if needs_one_task => {
            Arc::new(RepartitionExec::try_new(join, partitioning)?)
        }
        _ => join,
    }))
}

/// The join's type, if each of its partitions reads the whole of its left side.
pub(crate) fn join_with_shared_left_side(node: &dyn ExecutionPlan) -> Option<JoinType> {
    let hash = node
        .downcast_ref::<HashJoinExec>()
        .filter(|join| *join.partition_mode() == PartitionMode::CollectLeft);
    let nested = node.downcast_ref::<NestedLoopJoinExec>().map(NestedLoopJoinExec::join_type);
    hash.map(HashJoinExec::join_type)
        .or(nested)
        .copied()
        .or(node.is::<CrossJoinExec>().then_some(JoinType::Inner))
}
