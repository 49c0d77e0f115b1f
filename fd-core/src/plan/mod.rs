//! The cheapest sizes for some edges, and for one parent that gets their misses.
//!
//! A [`Recorder`] replays each edge as `compute` does, and holds its uses as a [`Trace`]. The warm part
//! is the one that `size` finds in the edges' run. The `search` then replays designs through the `edges`
//! and the `parent`, and ranks them by their `pricing`. So every figure of a [`Plan`] is from a replay
//! of that very design, unless it is a sample's estimate.

mod edges;
mod error;
mod grid;
mod parent;
mod prices;
mod pricing;
mod result;
mod search;
mod simulate;
mod spec;
mod trace;

use self::edges::Edges;
pub use self::error::PlanError;
use self::parent::Parent;
pub use self::prices::{Cost, Prices};
use self::pricing::{Design, Flows, Pricing};
pub use self::result::{Costed, Plan};
use self::search::Search;
pub use self::spec::{BadPlanSpec, Goal, PlanSettings, PlanSpec, Today};
pub use self::trace::{Recorder, Trace, most_memory};
use crate::curve::{Answer, MeasuredClass, Measurements};
use crate::text::quoted;
use crate::trace::ReplayError;
use crate::traffic::{MIN_WARM_SHARE, Moment, Series, Window};

/// The best design is also replayed with all its sizes multiplied by each of these.
const SCALES: [f64; 11] = [0.125, 0.25, 0.5, 0.67, 0.8, 1.0, 1.25, 1.5, 2.0, 4.0, 8.0];

impl Plan {
    pub fn search(trace: &Trace, spec: &PlanSpec) -> Result<Self, PlanError> {
        let today = todays_design(trace, spec)?;
        let classes = trace
            .edges
            .iter()
            .map(|edge| MeasuredClass::of_outcome(&edge.outcome, trace.weights.rate));
        let run = Measurements::new(classes.collect(), &trace.options);
        let window = run.clock().and_then(|clock| Window::warm(clock, spec.after_seconds.into()));
        let window = window.ok_or(PlanError::NoWarmPart)?;
        let warm_curves = run
            .classes
            .iter()
            .filter_map(|class| run.curve(class, spec.edge.spec()).within(&window));
        let estimates: Option<Vec<_>> = (trace.weights.rate > 1).then(|| warm_curves.collect());

        let mut edges = Edges::new(trace, &window, &spec.edge, estimates.as_deref());
        let demand = edges.fetched(&edges.no_storage());
        let demand_by_period = edges.fetched_by_period(&edges.no_storage());
        if demand.requests <= MIN_WARM_SHARE * run.total_demand().requests {
            return Err(PlanError::NoWarmPart);
        }
        let mut search = Search::new(edges, Pricing::new(spec, &run, demand, &demand_by_period));
        search.run()?;

        // One of the scaled designs may turn out to be better, and is then scaled in its turn.
        let mut best = Design::default();
        let mut scaled = Vec::new();
        while let Some((better, _)) = search.best(|_| true).filter(|(design, _)| *design != best) {
            best = better;
            scaled = replay_scaled(&mut search, &best, &demand_by_period)?;
        }

        let without_parent = search.best(|design| spec.parent.is_some() && design.parent == 0);
        let is_equal =
            |sizes: &[u64]| sizes.len() > 1 && sizes.iter().all(|size| *size == sizes[0]);
        let equal_edges = search.best(|design| is_equal(&design.edges));
        let each_edge = search
            .edges
            .each_answer(&best.edges)
            .into_iter()
            .map(|answer| answer.grown(spec.growth));
        let mut costed =
            |design: Design| replay(&mut search, &design).map(|replayed| replayed.costed);
        let (scaled, over_time) = scaled.into_iter().unzip();
        Ok(Self {
            spec: spec.clone(),
            best: costed(best)?,
            each_edge: trace.edges.iter().map(|edge| edge.name.clone()).zip(each_edge).collect(),
            without_parent: without_parent.map(|(design, _)| costed(design)).transpose()?,
            equal_edges: equal_edges.map(|(design, _)| costed(design)).transpose()?,
            today: today.map(costed).transpose()?,
            scaled,
            over_time,
            is_priced_by_whole_day: search.pricing.is_by_whole_day,
            gap_seconds: window.clock.coverage.gap_seconds_from(0),
        })
    }
}

fn todays_design(trace: &Trace, spec: &PlanSpec) -> Result<Option<Design>, PlanError> {
    if spec.today.is_empty() {
        return Ok(None);
    }
    let names = || trace.edges.iter().map(|edge| &edge.name);
    let mut named = spec.today.iter().filter_map(|today| today.edge.as_ref());
    if let Some(name) = named.find(|name| !names().any(|known| known == *name)) {
        let known: Vec<_> = names().take(20).map(|name| quoted(name)).collect();
        return Err(PlanError::NoSuchEdge { name: quoted(name), known: known.join(", ") });
    }
    let given =
        |edge: Option<&String>| spec.today.iter().rfind(|today| today.edge.as_ref() == edge);
    let size = |name: &String| {
        let today = given(Some(name)).or(given(None));
        today.map(|today| today.bytes).ok_or_else(|| PlanError::NoSizeToday(quoted(name)))
    };
    Ok(Some(Design {
        edges: names().map(size).collect::<Result<_, _>>()?,
        parent: spec.today_parent_bytes,
    }))
}

/// Replays a design at each of the [`SCALES`], and offers those to the search too.
fn replay_scaled(
    search: &mut Search<'_>,
    design: &Design,
    demand: &Series,
) -> Result<Vec<(Costed, Vec<Moment>)>, ReplayError> {
    let spec = search.pricing.spec;
    let mut designs =
        SCALES.map(|factor| scaled(design, factor, spec.step_bytes.unwrap_or(1))).to_vec();
    designs.dedup();
    let mut all = Vec::new();
    for design in designs {
        let Replayed { costed, flows, by_period } = replay(search, &design)?;
        search.keep(design, &flows);
        let mut moments = by_period.moments(demand);
        for moment in &mut moments {
            moment.peak_bits_per_second *= spec.growth;
        }
        all.push((costed, moments));
    }
    Ok(all)
}

/// A cache that has any storage keeps at least one step of it.
fn scaled(design: &Design, factor: f64, step_bytes: u64) -> Design {
    if factor == 1.0 {
        return design.clone();
    }
    let scaled = |size: u64| {
        let steps = (size as f64 * factor / step_bytes as f64).round() as u64;
        steps.max(size.min(1)).saturating_mul(step_bytes)
    };
    Design {
        edges: design.edges.iter().copied().map(scaled).collect(),
        parent: scaled(design.parent),
    }
}

struct Replayed {
    costed: Costed,
    flows: Flows,
    /// What the origin gets in each period, before any growth.
    by_period: Series,
}

fn replay(search: &mut Search<'_>, design: &Design) -> Result<Replayed, ReplayError> {
    let spec = search.pricing.spec;
    let (at_edges, mut by_period) = search.edges.answer(&design.edges);
    let mut overall = at_edges.clone();
    if let Some(model) = spec.parent.as_ref().filter(|_| design.parent > 0) {
        let run = Parent::behind(&mut search.edges, &design.edges, model)?.run(design.parent);
        let sizes = [&design.edges[..], &[design.parent]].concat();
        overall = Answer::replayed(sizes, at_edges.demand, run.fetched, &run.by_period);
        overall.basis = at_edges.basis;
        if let Some((warm, of_edges)) = overall.warm.as_mut().zip(at_edges.warm) {
            warm.still_filling = of_edges.still_filling || run.is_still_filling;
        }
        by_period = run.by_period;
    }
    let p95_bits_per_second = overall.warm.map_or(0.0, |warm| warm.p95_bits_per_second);
    let flows = Flows { from_edges: at_edges.origin, origin: overall.origin, p95_bits_per_second };
    let names = search.edges.trace.edges.iter().map(|edge| edge.name.clone());
    let costed = Costed {
        edges: names.zip(design.edges.iter().copied()).collect(),
        parent_bytes: design.parent,
        cost: search.pricing.cost(design, &flows),
        meets_goal: search.pricing.rank(design, &flows).shortfall == 0.0,
        overall: overall.grown(spec.growth),
        at_edges: at_edges.grown(spec.growth),
    };
    Ok(Replayed { costed, flows, by_period })
}
