//! Plans the calls of `cache_explain` and `miss_causes`.

use std::sync::Arc;

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::{DataType, Field, Schema};
use datafusion::error::Result;
use datafusion::logical_expr::{Expr, LogicalPlan, LogicalPlanBuilder};
use fd_core::explain::{Depth, ExplainSpec};
use fd_logs::Column;
use fd_settings::Period;
use itertools::Itertools;

use super::pack::{NEEDED, OPTIONAL, PackLines};
use super::record::RecordLines;
use super::rows::{CAUSE, encode};
use super::stage::ExplainStage;
use crate::call::Call;
use crate::lineage::is_from_logs;
use crate::replay::read_prices;
use crate::step::{Step, carried, with_steps};

pub(crate) fn cache_explain(call: &mut Call<'_>) -> Result<LogicalPlan> {
    let input = call.relation()?;
    let spec = match call.typed::<ExplainSpec>() {
        Some(spec) => ExplainSpec::clone(&spec),
        None => named_spec(call)?,
    };
    // Only where rows come back does it matter which of two equal lines is the first.
    let columns = roles(call, &input, |column| column != Column::LogOrder)?;
    plan("CacheExplain", call, input, columns, spec, None)
}

fn named_spec(call: &mut Call<'_>) -> Result<ExplainSpec> {
    let tries = call.list("try")?.unwrap_or_default();
    let tries = tries.iter().map(|changes| changes.parse()).try_collect();
    let prices = call.value::<String>("prices")?;
    Ok(ExplainSpec {
        tries: tries.map_err(|cause: String| call.error(cause))?,
        prices: prices
            .map(|location| read_prices(&call.planning.host.storage, &location))
            .transpose()?
            .map(|list| list.prices),
        after_seconds: call.value("after")?.map(Period::seconds),
        are_logs_complete: call.switch("complete_logs")?,
        ..ExplainSpec::default()
    })
}

pub(crate) fn miss_causes(call: &mut Call<'_>) -> Result<LogicalPlan> {
    let input = call.relation()?;
    let are_logs_complete = call.switch("complete_logs")?;
    let spec = ExplainSpec { depth: Depth::Rows, are_logs_complete, ..ExplainSpec::default() };
    let mut columns = roles(call, &input, |_| true)?;
    let own = input.schema().iter().filter(|(_, field)| field.name() != CAUSE).collect_vec();
    if let Some((_, twin)) = own.iter().duplicates_by(|(_, field)| field.name()).next() {
        return Err(
            call.error(format!("several columns are named {}; rename them with AS", twin.name()))
        );
    }
    columns.extend(own.iter().map(|column| Expr::from(*column).alias(carried(column.1.name()))));
    let fields = own.iter().map(|(_, field)| Field::clone(field).with_nullable(true));
    let schema = Schema::new(fields.chain([Field::new(CAUSE, DataType::Utf8, true)]).collect_vec());
    let no_rows = encode(&RecordBatch::new_empty(schema.into()))?;
    plan("MissCauses", call, input, columns, spec, Some(no_rows))
}

/// Each role is filled by the argument of its name, or else by the column that `cdn_logs` has for it.
fn roles(
    call: &mut Call<'_>,
    input: &LogicalPlan,
    is_wanted: impl Fn(Column) -> bool,
) -> Result<Vec<Expr>> {
    let mut columns = Vec::new();
    for role in NEEDED.into_iter().chain(OPTIONAL).filter(|role| is_wanted(*role)) {
        let found = input.schema().qualified_fields_with_unqualified_name(role.name());
        let by_name = found.into_iter().exactly_one().ok().map(Expr::from);
        match call.expression(role.name(), input.schema())?.or(by_name) {
            Some(column) => columns.push(column.alias(role.name())),
            None if NEEDED.contains(&role) => {
                return Err(call.error(format!(
                    "it finds no column named {role}; name one with {role} => COLUMN"
                )));
            }
            None => {}
        }
    }
    Ok(columns)
}

fn plan(
    name: &'static str,
    call: &Call<'_>,
    input: LogicalPlan,
    columns: Vec<Expr>,
    spec: ExplainSpec,
    no_rows: Option<Vec<u8>>,
) -> Result<LogicalPlan> {
    let lines = LogicalPlanBuilder::from(input).project(columns)?.build()?;
    let verdict = lines.schema().index_of_column_by_name(None, Column::CacheVerdict.name());
    let lacks_lines = |column| is_from_logs(&lines, column, |logs| !logs.is_read_for_explanation());
    if spec.depth != Depth::Fit && verdict.and_then(lacks_lines) == Some(true) {
        return Err(
            call.error("it needs the uncacheable lines too, so call cdn_logs with explain => true")
        );
    }
    let (replay, slots) = (call.number, call.planning.tuning.partitions);
    let mut steps: Vec<Arc<dyn Step>> = vec![
        Arc::new(PackLines { replay, slots }),
        Arc::new(RecordLines { replay, slots, spec: spec.clone() }),
    ];
    for &stage in spec.depth.stages() {
        steps.push(Arc::new(ExplainStage {
            replay,
            slots,
            spec: spec.clone(),
            stage,
            no_rows: no_rows.clone(),
        }));
    }
    with_steps(name, lines, steps)
}
