//! Plans a call of `stack_distance`.

use std::sync::Arc;

use datafusion::error::Result;
use datafusion::logical_expr::{LogicalPlan, LogicalPlanBuilder};
use fd_core::replay::{CountingSettings, Options};
use fd_logs::UnixTime;

use super::pack::Pack;
use super::roles::Roles;
use super::samples;
use super::stack_distance::StackDistance;
use crate::call::Call;
use crate::step::with_steps;

pub(crate) fn stack_distance(call: &mut Call<'_>) -> Result<LogicalPlan> {
    let input = call.relation()?;
    let roles = Roles::take(call, input.schema())?;
    let exact = call.switch("exact")?;
    let options = match call.typed::<Options>() {
        Some(options) => Options::clone(&options),
        None => named_options(call)?,
    };
    let columns = roles.columns(&options)?;
    let requests = LogicalPlanBuilder::from(input).project(columns)?.build()?;
    samples::check(&requests)?;
    let replay = call.number;
    let pack = Arc::new(Pack { replay });
    let stack = Arc::new(StackDistance { replay, options, exact });
    with_steps("StackDistance", requests, vec![pack, stack])
}

fn named_options(call: &mut Call<'_>) -> Result<Options> {
    let start_time = call.value::<UnixTime>("start_time")?;
    let settings: CountingSettings = call.settings()?;
    call.refuse_unused(&settings.unused())?;
    if settings.prewarm_from_start_time != start_time.is_some() {
        return Err(call.error("prewarm_from_start_time and start_time go together"));
    }
    let start_second = start_time.map(|time| time.milliseconds() / 1000);
    settings.options(start_second).map_err(|error| call.error(error))
}
