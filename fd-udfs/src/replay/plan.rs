//! Plans the calls of `stack_distance`, `cache_replay` and `cache_plan`.

use std::sync::Arc;

use bytesize::ByteSize;
use datafusion::error::Result;
use datafusion::logical_expr::{Expr, LogicalPlan, LogicalPlanBuilder};
use fd_core::cache::{Model, PolicyName};
use fd_core::plan::{PlanSettings, PlanSpec, PriceList, Stage, TodayGiven};
use fd_core::replay::{CountingSettings, Options};
use fd_core::traffic::Classes;
use fd_logs::UnixTime;
use fd_run::Run;
use fd_run::kept::NightId;
use fd_settings::Unused;
use fd_store::{Location, Storage, StoreError, StoredFile};
use itertools::Itertools;

use super::cache_plan::{CachePlan, RecordEdges};
use super::cache_replay::CacheReplay;
use super::cardinality::CardinalityEstimate;
use super::pack::{self, Pack};
use super::roles::{CACHE_REPLAY, Roles, VERDICT_COLUMNS};
use super::samples;
use super::shards::{AddShards, ReplayShards};
use super::stack_distance::StackDistance;
use crate::call::Call;
use crate::error::{failure, usage_error};
use crate::step::{Step, carried, with_steps};

pub(crate) fn stack_distance(call: &mut Call<'_>) -> Result<LogicalPlan> {
    let input = call.relation()?;
    let roles = Roles::take(call, &input, "size")?;
    let exact = call.switch("exact")?;
    let of_compute = call.typed::<Options>();
    let warm_from = call.typed::<Option<NightId>>().and_then(Arc::unwrap_or_clone);
    let options = match &of_compute {
        Some(options) => Options::clone(options),
        None => named_options(call, exact)?,
    };
    let is_for_run = exact && of_compute.is_some();
    let is_one_class =
        !roles.has_class() || of_compute.is_some_and(|options| options.classes == Classes::One);
    // A cluster's task reads one partition of a shuffle.
    let sorts_by_time =
        is_one_class && !options.shards.are_several() && !call.planning.tuning.on_cluster;
    let columns = roles.columns(&options)?;
    let requests = LogicalPlanBuilder::from(input).project(columns)?.build()?;
    samples::check(call, &requests)?;
    let pack = packing(call, &options);
    let Pack { replay, slots, cardinality, .. } = pack.clone();
    let has_shards = options.shards.are_several();
    let stack =
        StackDistance { replay, options, exact, is_for_run, sorts_by_time, cardinality, warm_from };
    let steps: Vec<Arc<dyn Step>> = if has_shards {
        vec![
            Arc::new(pack),
            Arc::new(ReplayShards { of: stack.clone(), slots }),
            Arc::new(AddShards { of: stack }),
        ]
    } else {
        vec![Arc::new(pack), Arc::new(stack)]
    };
    with_steps("StackDistance", requests, steps)
}

fn packing(call: &Call<'_>, options: &Options) -> Pack {
    Pack {
        replay: call.number,
        options: options.clone(),
        cardinality: CardinalityEstimate::default(),
        slots: call.planning.tuning.partitions,
    }
}

/// The rules that `cache_replay` and `cache_plan` take by name.
fn ttl_and_shards(call: &mut Call<'_>) -> Result<Options> {
    let shards = call.value("shards")?.unwrap_or_default();
    Ok(Options { ttl: call.switch("ttl")?, shards, ..Options::default() })
}

pub(crate) fn cache_replay(call: &mut Call<'_>) -> Result<LogicalPlan> {
    let input = call.relation()?;
    let roles = Roles::take(call, &input, "object_size")?;
    let top_up = call.expression("top_up", input.schema())?;
    let model = call.value("cache")?.unwrap_or_else(|| Model::plain(PolicyName::Lru));
    let size = call.value::<ByteSize>("size").ok().flatten().ok_or_else(|| {
        call.error(
            "it needs the cache's size, as in size => '1TiB'; the objects' column is object_size",
        )
    })?;
    let options = ttl_and_shards(call)?;

    // An earlier replay's verdict gives way to this one's, so that tiers can be chained.
    let own = input
        .schema()
        .columns()
        .into_iter()
        .filter(|column| !VERDICT_COLUMNS.contains(&&*column.name))
        .collect_vec();
    if let Some(twin) = own.iter().duplicates_by(|column| &column.name).next() {
        return Err(
            call.error(format!("several columns are named {}; rename them with AS", twin.name))
        );
    }
    let mut columns = roles.columns(&options)?;
    columns.extend(top_up.map(|condition| condition.is_true().alias(pack::input::IS_TOP_UP)));
    columns.extend(
        own.into_iter().map(|column| Expr::from(column.clone()).alias(carried(&column.name))),
    );
    let requests = LogicalPlanBuilder::from(input).project(columns)?.build()?;
    samples::check(call, &requests)?;
    let pack = packing(call, &options);
    let Pack { replay, cardinality, .. } = pack.clone();
    let cache = Arc::new(CacheReplay { replay, options, model, cache_bytes: size.0, cardinality });
    with_steps(CACHE_REPLAY, requests, vec![Arc::new(pack), cache])
}

pub(crate) fn cache_plan(call: &mut Call<'_>) -> Result<LogicalPlan> {
    let input = call.relation()?;
    let roles = Roles::take(call, &input, "size")?;
    let mut options = match call.typed::<Options>() {
        Some(options) => Options::clone(&options),
        None => Options { classes: Classes::Named, ..ttl_and_shards(call)? },
    };
    let spec = match call.typed::<PlanSpec>() {
        Some(spec) => PlanSpec::clone(&spec),
        None => read_plan_spec(&call.planning.host.storage, &call.settings()?)?,
    };
    spec.fit(&mut options);
    let requests = LogicalPlanBuilder::from(input).project(roles.columns(&options)?)?.build()?;
    samples::check(call, &requests)?;
    let pack = packing(call, &options);
    let Pack { replay, slots, cardinality, .. } = pack.clone();
    let record = RecordEdges { replay, options: options.clone(), cardinality, slots };
    let slots_in_a_pool = if call.planning.tuning.on_cluster { 1 } else { slots };
    let mut steps: Vec<Arc<dyn Step>> = vec![Arc::new(pack), Arc::new(record)];
    for stage in Stage::ALL {
        let (options, spec) = (options.clone(), spec.clone());
        steps.push(Arc::new(CachePlan { replay, options, spec, stage, slots, slots_in_a_pool }));
    }
    with_steps("CachePlan", requests, steps)
}

pub fn read_prices(storage: &Storage, location: &str) -> Result<PriceList> {
    read_file(storage, location, fd_run::read_prices)
}

fn read_file<T>(
    storage: &Storage,
    location: &str,
    read: fn(&Storage, &StoredFile) -> Result<T, StoreError>,
) -> Result<T> {
    let file =
        storage.file(&location.parse::<Location>().map_err(usage_error)?).map_err(failure)?;
    read(storage, &file).map_err(failure)
}

/// Reads the prices, the machines and any earlier plan, and checks the settings against them.
pub fn read_plan_spec(storage: &Storage, settings: &PlanSettings) -> Result<PlanSpec> {
    let prices = settings
        .prices
        .as_ref()
        .map(|location| read_file(storage, location, fd_run::read_prices))
        .transpose()?;
    let machines = settings
        .machines
        .as_ref()
        .map(|location| read_file(storage, location, fd_run::read_machines))
        .transpose()?;
    let mut settings = settings.clone();
    let folders = settings.today.iter().filter_map(TodayGiven::earlier_plan);
    let folder =
        folders.at_most_one().map_err(|_| usage_error("--today takes only one earlier plan"))?;
    if let Some(folder) = folder {
        let location: Location = folder.parse().map_err(usage_error)?;
        let run = Run::open(storage, &location).map_err(|error| {
            usage_error(format!("--today is neither a size nor a plan: {error}"))
        })?;
        let plan = run.plan().map_err(failure)?;
        let plan =
            plan.ok_or_else(|| usage_error(format!("--today: the run in {location} has no plan")))?;
        settings.take_earlier_plan(&plan.best);
    }
    settings.spec(prices, machines.unwrap_or_default()).map_err(usage_error)
}

fn named_options(call: &mut Call<'_>, exact: bool) -> Result<Options> {
    let start_time = call.value::<UnixTime>("start_time")?;
    let settings: CountingSettings = call.settings()?;
    call.refuse_unused(&settings.unused())?;
    if settings.prewarm_from_start_time != start_time.is_some() {
        return Err(call.error("prewarm_from_start_time and start_time go together"));
    }
    let start_second = start_time.map(|time| time.milliseconds() / 1000);
    let options = settings.options(start_second).map_err(|error| call.error(error))?;
    if exact {
        return Ok(options);
    }
    // A descriptor has no place for what is simulated.
    for (name, is_given) in
        [("cache", !settings.cache.is_empty()), ("sizes", settings.sizes.is_some())]
    {
        if is_given {
            call.refuse_unused(&[Unused::new(name, "without exact => true")])?;
        }
    }
    Ok(Options { models: Vec::new(), ladder: None, ..options })
}
