//! Subqueries that DataFusion would get wrong under Ballista's settings, or by itself.

use datafusion::common::ScalarValue;
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode, TreeNodeRecursion};
use datafusion::error::Result;
use datafusion::logical_expr::expr_rewriter::NamePreserver;
use datafusion::logical_expr::{Expr, LogicalPlan, LogicalPlanBuilder, Subquery, lit};

use crate::error::failure;
use crate::spool::Spool;

/// A scalar subquery that needs no outer row. It is run first, by itself: as a join, which is the
/// only way that a cluster can run it, a second row would silently double the outer rows.
pub(crate) fn first_scalar(plan: &LogicalPlan) -> Result<Option<Subquery>> {
    let mut found = None;
    plan.apply_with_subqueries(|node| {
        node.apply_expressions(|expression| {
            expression.apply(|part| match part {
                Expr::ScalarSubquery(scalar) if scalar.outer_ref_columns.is_empty() => {
                    found = Some(scalar.clone());
                    Ok(TreeNodeRecursion::Stop)
                }
                _ => Ok(TreeNodeRecursion::Continue),
            })
        })
    })?;
    Ok(found)
}

/// The plan with the subquery replaced by its one value, or by null if it gave no row.
pub(crate) fn with_value(
    plan: LogicalPlan,
    scalar: &Subquery,
    rows: &Spool,
) -> Result<LogicalPlan> {
    if rows.rows() > 1 || rows.schema.fields().len() != 1 {
        return Err(failure("a subquery that stands for a value has more than one row or column"));
    }
    let mut value = ScalarValue::try_new_null(rows.schema.field(0).data_type())?;
    for batch in rows.iter() {
        let batch = batch?;
        if batch.num_rows() > 0 {
            value = ScalarValue::try_from_array(batch.column(0), 0)?;
        }
    }
    rewrite(plan, |part| match part {
        Expr::ScalarSubquery(other) if other == *scalar => Ok(Transformed::yes(lit(value.clone()))),
        part => Ok(Transformed::no(part)),
    })
}

/// DataFusion takes both sides of `x > ALL (SELECT x FROM t)` for the inner one if their tables
/// have the same name.
pub(crate) fn with_distinct_sides(plan: LogicalPlan) -> Result<LogicalPlan> {
    rewrite(plan, |part| {
        let Expr::SetComparison(mut comparison) = part else { return Ok(Transformed::no(part)) };
        let inner = &mut comparison.subquery.subquery;
        *inner = LogicalPlanBuilder::from(inner.clone()).alias("__compared")?.build()?.into();
        Ok(Transformed::yes(Expr::SetComparison(comparison)))
    })
}

fn rewrite(
    plan: LogicalPlan,
    change: impl Fn(Expr) -> Result<Transformed<Expr>>,
) -> Result<LogicalPlan> {
    plan.transform_up_with_subqueries(|node| {
        let names = NamePreserver::new(&node);
        node.map_expressions(|expression| {
            let name = names.save(&expression);
            Ok(expression.transform_up(&change)?.update_data(|new| name.restore(new)))
        })
    })
    .data()
}
