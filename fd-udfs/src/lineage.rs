//! Follows a column of a query back to where its values were made.

use datafusion::datasource::source_as_provider;
use datafusion::logical_expr::{Distinct, Expr, LogicalPlan};

use crate::logs::LogTable;

/// A column of a scan, or of another node that does more than pass its input's columns on.
pub(crate) struct Origin<'a> {
    pub(crate) plan: &'a LogicalPlan,
    pub(crate) column: usize,
}

/// Whether any of the column's logs passes the test. It is `None` unless the column comes unchanged from `cdn_logs`.
pub(crate) fn is_from_logs(
    plan: &LogicalPlan,
    column: usize,
    test: fn(&LogTable) -> bool,
) -> Option<bool> {
    let passes = |origin: Origin<'_>| {
        let LogicalPlan::TableScan(scan) = origin.plan else { return None };
        let table = source_as_provider(&scan.source).ok()?;
        Some(test(table.downcast_ref()?))
    };
    origins(plan, column).into_iter().filter_map(passes).max()
}

/// There are none for a column that the query computes, and several for one of a union.
pub(crate) fn origins(plan: &LogicalPlan, column: usize) -> Vec<Origin<'_>> {
    match plan {
        LogicalPlan::Projection(projection) => {
            origins_of(&projection.input, projection.expr.get(column))
        }
        LogicalPlan::Aggregate(aggregate) => {
            origins_of(&aggregate.input, aggregate.group_expr.get(column))
        }
        LogicalPlan::Join(_) | LogicalPlan::Window(_) => {
            let name = Expr::from(plan.schema().qualified_field(column));
            plan.inputs().into_iter().flat_map(|input| origins_of(input, Some(&name))).collect()
        }
        LogicalPlan::SubqueryAlias(_)
        | LogicalPlan::Filter(_)
        | LogicalPlan::Sort(_)
        | LogicalPlan::Limit(_)
        | LogicalPlan::Distinct(Distinct::All(_))
        | LogicalPlan::Union(_) => {
            plan.inputs().into_iter().flat_map(|input| origins(input, column)).collect()
        }
        _ => vec![Origin { plan, column }],
    }
}

fn origins_of<'a>(input: &'a LogicalPlan, expression: Option<&Expr>) -> Vec<Origin<'a>> {
    let bare = expression.map(|expression| expression.clone().unalias_nested().data);
    let column = bare.and_then(|bare| input.schema().maybe_index_of_column(bare.try_as_col()?));
    column.map_or_else(Vec::new, |column| origins(input, column))
}
