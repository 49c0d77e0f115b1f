//! Keeps a condition such as `random() < 0.5` where it was written.
//!
//! DataFusion moves a condition that names no column below a `GROUP BY` or a join. A random one then
//! drops parts of each sum, where it should drop whole rows of the result.

use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::error::Result;
use datafusion::logical_expr::utils::{conjunction, split_conjunction_owned};
use datafusion::logical_expr::{Expr, Filter, LogicalPlan, LogicalPlanBuilder, col};

const VERDICT: &str = "__passes";

pub(crate) fn with_conditions_in_place(plan: LogicalPlan) -> Result<LogicalPlan> {
    let pin = |node| match node {
        LogicalPlan::Filter(filter)
            if filter.predicate.is_volatile() && combines_rows(&filter.input)? =>
        {
            as_column(filter).map(Transformed::yes)
        }
        other => Ok(Transformed::no(other)),
    };
    Ok(plan.transform_up_with_subqueries(pin)?.data)
}

/// A test of a random column is never moved below the place where that column is computed.
fn as_column(filter: Filter) -> Result<LogicalPlan> {
    let columns: Vec<_> = filter.input.schema().columns().into_iter().map(Expr::Column).collect();
    let mut steady = Vec::new();
    let mut random = Vec::new();
    for part in split_conjunction_owned(filter.predicate) {
        if part.is_volatile() { random.push(part) } else { steady.push(part) }
    }
    let mut plan = LogicalPlanBuilder::from(filter.input);
    if let Some(steady) = conjunction(steady) {
        plan = plan.filter(steady)?;
    }
    let verdict = conjunction(random).map(|condition| condition.alias(VERDICT));
    let with_verdict = plan.project(columns.iter().cloned().chain(verdict))?;
    with_verdict.filter(col(VERDICT))?.project(columns)?.build()
}

fn combines_rows(plan: &LogicalPlan) -> Result<bool> {
    plan.exists(|node| {
        Ok(matches!(
            node,
            LogicalPlan::Aggregate(_)
                | LogicalPlan::Distinct(_)
                | LogicalPlan::Join(_)
                | LogicalPlan::Unnest(_)
                | LogicalPlan::Window(_)
        ))
    })
}
