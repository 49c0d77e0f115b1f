//! The one parent that gets what some edges fetch, in time order.
//!
//! A miss and a revalidation are requests to it. A hit on an object that has grown is a *top-up*,
//! since the edge must get the new part from somewhere.

use super::design::Site;
use super::edges::{EdgeRun, Edges};
use super::fetched::{AtParent, Meter, WarmPart};
use super::store::Store;
use super::trace::{Arrival, Trace};
use crate::cache::{Access, AdmissionFilter, Model, Served};
use crate::trace::{ReplayError, Use};
use crate::traffic::Traffic;

const ARRIVALS_AT_ONCE: usize = 512;
/// A batch this small is still in the processor's cache when its verdicts are summed.
pub(super) const ACCESSES_AT_ONCE: usize = 4096;

/// What an edge did with one request.
#[derive(Clone, Copy)]
pub(super) struct AtEdge {
    pub(super) time_ms: u64,
    pub(super) weight: u32,
    pub(super) is_hit: bool,
    /// Whether the edge asks its parent for a range as it was asked itself.
    pub(super) passes_ranges: bool,
    pub(super) fetched_bytes: u64,
}

impl AtEdge {
    /// What the next tier gets for all the requests that this one stands for.
    pub(super) fn fetched(self) -> Traffic {
        let once = Traffic { requests: u64::from(!self.is_hit), bytes: self.fetched_bytes };
        once.map(|amount| amount * u64::from(self.weight))
    }

    #[inline(always)]
    pub(super) fn needs_parent(self) -> bool {
        !self.is_hit | (self.fetched_bytes > 0)
    }
}

impl Arrival {
    #[inline(always)]
    pub(super) fn as_use(&self, at_edge: AtEdge) -> Use {
        Use {
            time_ms: at_edge.time_ms,
            size: self.size,
            growth: self.growth,
            sent_bytes: at_edge.fetched_bytes,
            object: self.object,
            max_age: self.max_age,
            weight: at_edge.weight,
            object_weight: self.object_weight,
            logged_hit: None,
            was_revalidated: false,
            guesses_size: false,
            is_top_up: at_edge.is_hit,
            is_range: self.is_range & at_edge.passes_ranges,
        }
    }
}

/// The parent's accesses in the search's trace, at no size yet.
pub(super) struct Parent<'a> {
    model: &'a Model,
    trace: &'a Trace,
    warm: WarmPart,
    accesses: Vec<Access>,
    /// This is what the edges are estimated to fetch beyond what the trace's own do.
    pub(super) unseen: Traffic<f64>,
}

impl<'a> Parent<'a> {
    /// The edges must have been [simulated](Edges::simulate_design) at these sizes.
    pub(super) fn behind(
        edges: &Edges<'a>,
        sizes: &[u64],
        model: &'a Model,
    ) -> Result<Self, ReplayError> {
        let trace = edges.trace;
        let runs = edges.runs(sizes);
        let unseen = edges.fetched(sizes) - runs.iter().map(|run| run.fetched.as_floats()).sum();
        // One filter serves all of its shards, so it has the RAM of them all.
        let pooled = model.of_servers(trace.shards.count() as f64);
        let mut filter = AdmissionFilter::new(&pooled, trace.rules);
        let mut accesses = Vec::with_capacity(trace.arrivals.len());
        pass_on(edges, &runs, |uses| filter.pass(uses, trace.object_bound, &mut accesses))?;
        Ok(Self { model, trace, warm: WarmPart::of(edges.window), accesses, unseen })
    }

    /// The size past which a parent gains nothing, in the long run either.
    pub(super) fn largest_useful(edges: &Edges<'_>, model: &Model) -> u64 {
        Self::never_full_size(edges.trace, model).max(edges.forecasts.largest_useful(Site::Parent))
    }

    /// The size from which a parent does as an unlimited cache does, behind any edges.
    pub(super) fn never_full_size(trace: &Trace, model: &Model) -> u64 {
        let mut rooms = vec![(0, 0); trace.object_bound];
        for arrival in &trace.arrivals {
            rooms[arrival.object.index()] = (model.room_for(arrival.size), arrival.object_weight);
        }
        trace.placement.never_full_size(model, &rooms)
    }

    pub(super) fn run(&self, cache_bytes: u64) -> AtParent {
        let mut store = Store::placed(self.model, cache_bytes, &self.trace.placement);
        self.run_in(&mut store, self.warm)
    }

    /// Gives what the store fetches in this part of the log.
    pub(super) fn run_in(&self, store: &mut Store, part: WarmPart) -> AtParent {
        let mut meter = Meter::new(part, self.unseen != Traffic::default());
        let mut served = Vec::new();
        for accesses in self.accesses.chunks(ACCESSES_AT_ONCE) {
            store.serve(accesses, self.trace.object_bound, &mut served);
            meter.add(accesses, &served);
        }
        meter.finish()
    }
}

/// Gives `take` what the parent is asked for behind edges that did this, a few uses at a time.
pub(super) fn pass_on(
    edges: &Edges<'_>,
    runs: &[&EdgeRun],
    mut take: impl FnMut(&[Use]) -> Result<(), ReplayError>,
) -> Result<(), ReplayError> {
    let trace = edges.trace;
    let mut next_indexes = vec![0; trace.edges.len()];
    let mut uses = Vec::new();
    for arrivals in trace.arrivals.chunks(ARRIVALS_AT_ONCE) {
        for arrival in arrivals {
            let number = usize::from(arrival.edge);
            let (edge, run) = (&trace.edges[number], runs[number]);
            let mut index = next_indexes[number];
            while !edge.accesses[index].is_request() {
                index += 1;
            }
            next_indexes[number] = index + 1;
            let Access { time_ms, weight, .. } = edge.accesses[index];
            let is_hit = run.served(index) == Served::Hit;
            let fetched_bytes = run.fetched_bytes(edge, index);
            let passes_ranges = edges.model.passes_ranges_at(run.cache_bytes);
            let at_edge = AtEdge { time_ms, weight, is_hit, passes_ranges, fetched_bytes };
            uses.extend(at_edge.needs_parent().then(|| arrival.as_use(at_edge)));
        }
        take(&uses)?;
        uses.clear();
    }
    Ok(())
}
