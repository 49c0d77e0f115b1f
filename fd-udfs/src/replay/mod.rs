//! `stack_distance(relation, setting => value…)`: a descriptor for each class of requests.
//!
//! ```sql
//! SELECT class, descriptor FROM stack_distance((SELECT * FROM trips), id => url, prewarm => '6h');
//! ```

mod foresight;
pub(crate) mod output;
mod pack;
mod reduce;
mod settings;

use std::sync::Arc;

use datafusion::arrow::datatypes::DataType;
use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::datasource::source_as_provider;
use datafusion::error::Result;
use datafusion::logical_expr::{Expr, LogicalPlan, LogicalPlanBuilder};
use fd_core::replay::Ties;
use fd_logs::{Format, Rules};
use itertools::Itertools;

pub(crate) use pack::Pack;
pub(crate) use reduce::StackDistance;
pub use settings::ReplaySettings;

use crate::Host;
use crate::error::wrong_call;
use crate::logs::LogTable;
use crate::sql::Call;
use crate::step::{Step, with_steps};

pub(crate) fn plan(call: &mut Call<'_>) -> Result<LogicalPlan> {
    let input = call.relation()?;
    let logs = logs_below(&input, call.host)?;
    let mut role = |name: &'static str| call.expression(name, input.schema());
    let [class, time, id, size, bytes, order, max_age] =
        ["class", "time", "id", "size", "bytes", "order", "max_age"].map(&mut role);
    let exact = call.switch("exact")?;
    let settings: ReplaySettings = call.settings()?;

    let column = |name: &str| {
        let found = input.schema().qualified_field_with_unqualified_name(name).ok();
        found.map(|found| Expr::Column(found.into()))
    };
    let required = |given: Result<Option<Expr>>, name: &str| {
        let missing = || {
            wrong_call(format!(
                "stack_distance finds no column named {name}; name one with {name} => COLUMN"
            ))
        };
        given?.or_else(|| column(name)).ok_or_else(missing).map(Some)
    };
    let flag = |name: &str| {
        let is_flag = input
            .schema()
            .field_with_unqualified_name(name)
            .is_ok_and(|field| *field.data_type() == DataType::Boolean);
        column(name).filter(|_| is_flag)
    };
    let class = class?;
    if logs.iter().any(|rules| rules.has_both_streams())
        && (class.is_some() || column("class").is_none())
    {
        return Err(wrong_call(
            "stack_distance keeps the two streams of served_and_misses apart only by the class column of cdn_logs",
        ));
    }
    let is_storelog = !logs.is_empty() && logs.iter().all(|rules| rules.format == Format::Storelog);
    let (ties, tiebreak) = match (order?, column("log_order")) {
        (Some(order), _) => (Ties::Order, Some(order)),
        // The later fields of a storelog line order only requests that differ in nothing else.
        (None, _) if is_storelog => {
            (Ties::Storelog, column("cpcode").filter(|_| settings.ttl || settings.serial_info))
        }
        (None, Some(log_order)) => (Ties::Order, Some(log_order)),
        (None, None) => (Ties::IdAndSize, None),
    };
    let is_whole_trace = matches!(size, Ok(None)) && is_trace_as_it_is(&input);
    let per_line = settings.ttl || settings.serial_info;
    let columns = [
        ("class", class.or_else(|| column("class"))),
        ("time", required(time, "time")?),
        ("id", required(id, "id")?),
        ("size", required(size, "size")?),
        ("bytes", bytes?.or_else(|| column("bytes").filter(|_| !is_whole_trace))),
        ("tiebreak", tiebreak),
        (
            "serial",
            if settings.serial_info {
                required(Ok(None), "serial")?
            } else {
                column("serial").filter(|_| per_line)
            },
        ),
        ("max_age", if settings.ttl { required(max_age, "max_age")? } else { None }),
        ("hit", flag("hit")),
        ("may_grow", flag("size_may_grow").filter(|_| !is_storelog)),
    ];
    let columns = columns
        .into_iter()
        .filter_map(|(name, expression)| Some(expression?.alias(name)))
        .collect_vec();

    let scales = logs.iter().map(|rules| rules.sample_scales()).dedup().at_most_one();
    let scales = scales.map_err(|_| {
        wrong_call("stack_distance cannot pool logs that are sampled at different rates")
    })?;
    let start_time = logs.iter().map(|rules| rules.start_time()).min().flatten();
    let replay = StackDistance {
        options: settings.options(ties, start_time)?,
        scales: scales.unwrap_or_default(),
        exact,
    };
    let requests = LogicalPlanBuilder::from(input).project(columns)?.build()?;
    with_steps("StackDistance", requests, &[Step::Pack(Pack), Step::StackDistance(replay)])
}

/// The settings of each `cdn_logs` that feeds the plan.
pub(crate) fn logs_below(plan: &LogicalPlan, host: &Host) -> Result<Vec<Arc<Rules>>> {
    let mut logs = Vec::new();
    plan.apply(|node| {
        if let LogicalPlan::TableScan(scan) = node
            && let Ok(provider) = source_as_provider(&scan.source)
        {
            logs.extend(provider.downcast_ref::<LogTable>().map(|table| table.rules.clone()));
            let seen = host.seen();
            let held = seen
                .held_logs
                .iter()
                .filter(|(table, _)| std::ptr::addr_eq(table.as_ptr(), Arc::as_ptr(&provider)));
            logs.extend(held.flat_map(|(_, rules)| rules.iter().cloned()));
        }
        Ok(TreeNodeRecursion::Continue)
    })?;
    Ok(logs)
}

/// An `oracle-general` trace's bytes are its sizes, and the sort is spared that column.
fn is_trace_as_it_is(plan: &LogicalPlan) -> bool {
    match plan {
        LogicalPlan::Projection(kept) => {
            kept.expr.iter().all(|column| matches!(column, Expr::Column(_)))
                && is_trace_as_it_is(&kept.input)
        }
        LogicalPlan::Filter(filter) => is_trace_as_it_is(&filter.input),
        LogicalPlan::SubqueryAlias(named) => is_trace_as_it_is(&named.input),
        LogicalPlan::TableScan(scan) => source_as_provider(&scan.source).is_ok_and(|table| {
            table
                .downcast_ref::<LogTable>()
                .is_some_and(|logs| logs.rules.format == Format::OracleGeneral)
        }),
        _ => false,
    }
}
