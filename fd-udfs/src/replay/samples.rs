//! Refuses a replay whose requests have been parted from their sample's weight.
//!
//! The weight is a column, and nothing here changes a result. But a query can leave that column out, or
//! take it from the other side of a join, and its numbers would then be wrong by the sampling rate.

use datafusion::datasource::source_as_provider;
use datafusion::error::Result;
use datafusion::logical_expr::{Distinct, Expr, LogicalPlan};

use super::pack::input;
use crate::call::Call;
use crate::logs::LogTable;

/// `requests` is the input of the packing step.
pub(super) fn check(call: &Call<'_>, requests: &LogicalPlan) -> Result<()> {
    let place = |name| requests.schema().index_of_column_by_name(None, name);
    let is_sampled = |name| is_from_a_sample(requests, place(name)?);
    let cause = match (is_sampled(input::ID), place(input::WEIGHT)) {
        (Some(true), None) => "these rows are a sample, so select sample_weight too",
        (Some(false), Some(_)) if is_sampled(input::WEIGHT) == Some(true) => {
            "these rows are not a sample, but their sample_weight is from one"
        }
        _ => return Ok(()),
    };
    Err(call.error(format!("{cause}; or, to scale nothing, pass weight => 1")))
}

/// `None` unless the column comes unchanged from `cdn_logs`.
fn is_from_a_sample(plan: &LogicalPlan, column: usize) -> Option<bool> {
    let by_name = |input: &LogicalPlan, expression: &Expr| {
        let expression = expression.clone().unalias_nested().data;
        is_from_a_sample(input, input.schema().maybe_index_of_column(expression.try_as_col()?)?)
    };
    match plan {
        LogicalPlan::TableScan(scan) => {
            let table = source_as_provider(&scan.source).ok()?;
            Some(table.downcast_ref::<LogTable>()?.is_sampled())
        }
        LogicalPlan::Projection(projection) => {
            by_name(&projection.input, projection.expr.get(column)?)
        }
        LogicalPlan::Aggregate(aggregate) => {
            by_name(&aggregate.input, aggregate.group_expr.get(column)?)
        }
        LogicalPlan::Join(_) | LogicalPlan::Window(_) => {
            let name = Expr::from(plan.schema().qualified_field(column));
            plan.inputs().into_iter().find_map(|input| by_name(input, &name))
        }
        LogicalPlan::SubqueryAlias(_)
        | LogicalPlan::Filter(_)
        | LogicalPlan::Sort(_)
        | LogicalPlan::Limit(_)
        | LogicalPlan::Distinct(Distinct::All(_))
        | LogicalPlan::Union(_) => {
            plan.inputs().into_iter().filter_map(|input| is_from_a_sample(input, column)).max()
        }
        _ => None,
    }
}
