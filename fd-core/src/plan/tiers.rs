//! Replays a trace through edges of any sizes, and their misses through a parent.
//!
//! An edge does the same whatever the others do, so each is simulated once for each of its sizes.

use std::collections::BTreeMap;

use rayon::prelude::*;

use super::trace::{Edge, Trace};
use super::warm::{Load, Warm};
use crate::analysis::origin::Fetches;
use crate::cache::{Access, Gate, Model, Served};
use crate::outcome::ReplayError;
use crate::request::Request;

const ACCESSES_AT_ONCE: usize = 8192;
const VERDICTS_IN_A_BYTE: usize = 4;

pub(super) struct Tiers<'a> {
    trace: &'a Trace,
    warm: &'a Warm,
    model: &'a Model,
    /// For each edge, the size from which it does as an unlimited cache does.
    pub(super) ample: Vec<u64>,
    /// For each edge, by size.
    runs: Vec<BTreeMap<u64, EdgeRun>>,
}

/// What one edge did at one size.
pub(super) struct EdgeRun {
    cache_bytes: u64,
    /// Two bits for each access.
    verdicts: Vec<u8>,
    /// In the warm part.
    pub(super) fetched: Fetches,
    pub(super) is_still_filling: bool,
}

/// What some edges ask of their parent.
pub(super) struct Misses<'a> {
    warm: &'a Warm,
    model: &'a Model,
    accesses: Vec<Access>,
    objects: usize,
    /// What objects grew by while an edge held them. It passes the parent by.
    growth: Load,
}

/// A revalidation asks the next tier, but fetches no body.
#[inline(always)]
fn fetched(access: &Access, served: Served) -> Fetches {
    let weight = u64::from(access.weight);
    let bytes = if served == Served::Miss { access.miss_bytes } else { access.growth };
    Fetches { requests: weight * u64::from(served != Served::Hit), bytes: weight * bytes }
}

/// Gives `take` each part of the accesses, with what the cache did. Returns whether it was still filling.
fn simulate(
    (model, cache_bytes): (&Model, u64),
    accesses: &[Access],
    objects: usize,
    warm: &Warm,
    mut take: impl FnMut(&[Access], &[Served]),
) -> bool {
    let mut cache = model.empty_cache(model.capacity(cache_bytes));
    let mut served = Vec::new();
    for accesses in accesses.chunks(ACCESSES_AT_ONCE) {
        cache.serve(accesses, objects, &mut served);
        take(accesses, &served);
    }
    let has_evicted = cache.evictions().first_ms.is_some_and(|time_ms| !warm.has(time_ms));
    let has_expired = model.idle_seconds().is_some_and(|idle| idle <= warm.cold_seconds());
    cache_bytes > 0 && !has_evicted && !has_expired
}

/// An edge with no storage has no use for the rest of an object, so it asks only for what its client did.
#[inline(always)]
fn fetched_by_edge(edge: &Edge, cache_bytes: u64, access: usize, served: Served) -> Fetches {
    let as_a_cache = fetched(&edge.accesses[access], served);
    if cache_bytes > 0 {
        return as_a_cache;
    }
    Fetches { bytes: as_a_cache.requests * edge.sent[access], ..as_a_cache }
}

impl EdgeRun {
    #[inline(always)]
    fn served(&self, access: usize) -> Served {
        match self.verdicts[access / VERDICTS_IN_A_BYTE] >> (2 * (access % VERDICTS_IN_A_BYTE)) & 3
        {
            0 => Served::Miss,
            1 => Served::Revalidated,
            _ => Served::Hit,
        }
    }
}

impl<'a> Tiers<'a> {
    pub(super) fn new(trace: &'a Trace, warm: &'a Warm, model: &'a Model) -> Self {
        Self {
            trace,
            warm,
            model,
            ample: trace.edges.iter().map(|edge| model.ample_size(edge.footprint)).collect(),
            runs: trace.edges.iter().map(|_| BTreeMap::new()).collect(),
        }
    }

    /// Simulates each edge at each size that it is paired with, unless that has been done.
    pub(super) fn prepare(&mut self, wanted: impl Iterator<Item = (usize, u64)>) {
        let capped = wanted.map(|(edge, size)| (edge, size.min(self.ample[edge])));
        let mut new: Vec<_> =
            capped.filter(|(edge, size)| !self.runs[*edge].contains_key(size)).collect();
        // The longest go first, so that the cores end together.
        new.sort_unstable_by_key(|(edge, size)| {
            (usize::MAX - self.trace.edges[*edge].accesses.len(), *edge, *size)
        });
        new.dedup();
        let runs: Vec<_> = new
            .into_iter()
            .par_bridge()
            .map(|(edge, size)| (edge, size, self.simulate_edge(edge, size)))
            .collect();
        for (edge, size, run) in runs {
            self.runs[edge].insert(size, run);
        }
    }

    fn simulate_edge(&self, edge: usize, cache_bytes: u64) -> EdgeRun {
        let edge = &self.trace.edges[edge];
        let mut verdicts = Vec::with_capacity(edge.accesses.len().div_ceil(VERDICTS_IN_A_BYTE));
        let mut sum = Fetches::default();
        let mut first = 0;
        let take = |accesses: &[Access], served: &[Served]| {
            let pack =
                |four: &[Served]| four.iter().rfold(0, |bits, served| bits << 2 | *served as u8);
            verdicts.extend(served.chunks(VERDICTS_IN_A_BYTE).map(pack));
            for (access, served) in (first..).zip(served).skip(self.warm.first_of(accesses)) {
                sum += fetched_by_edge(edge, cache_bytes, access, *served);
            }
            first += accesses.len();
        };
        let is_still_filling =
            simulate((self.model, cache_bytes), &edge.accesses, edge.objects, self.warm, take);
        EdgeRun { cache_bytes, verdicts, fetched: sum, is_still_filling }
    }

    /// The sizes at which the edge has been simulated, in rising order.
    pub(super) fn known(&self, edge: usize) -> impl Iterator<Item = (u64, Fetches)> {
        self.runs[edge].iter().map(|(size, run)| (*size, run.fetched))
    }

    /// Of each edge, at its size.
    pub(super) fn runs(&mut self, sizes: &[u64]) -> Vec<&EdgeRun> {
        self.prepare(sizes.iter().copied().enumerate());
        let run = |(edge, size): (usize, &u64)| &self.runs[edge][size.min(&self.ample[edge])];
        sizes.iter().enumerate().map(run).collect()
    }

    /// What these edges fetch, by period.
    pub(super) fn load(&mut self, sizes: &[u64]) -> Load {
        let Self { trace, warm, .. } = *self;
        let mut load = warm.no_load();
        for (edge, run) in trace.edges.iter().zip(self.runs(sizes)) {
            for (index, access) in
                edge.accesses.iter().enumerate().skip(warm.first_of(&edge.accesses))
            {
                let fetched = fetched_by_edge(edge, run.cache_bytes, index, run.served(index));
                load.add(access.time_ms, fetched);
            }
        }
        load
    }

    /// The misses of these edges in time order, as a parent of this model takes them.
    pub(super) fn misses(
        &mut self,
        sizes: &[u64],
        model: &'a Model,
    ) -> Result<Misses<'a>, ReplayError> {
        let Self { trace, warm, .. } = *self;
        let runs = self.runs(sizes);
        let mut gate = Gate::new(model, &trace.options, trace.weight);
        let mut misses = Misses {
            warm,
            model,
            accesses: Vec::with_capacity(trace.arrivals.len()),
            objects: trace.objects,
            growth: warm.no_load(),
        };
        let mut next = vec![0; trace.edges.len()];
        let mut requests = Vec::new();
        let mut objects = Vec::new();
        for arrivals in trace.arrivals.chunks(ACCESSES_AT_ONCE) {
            for arrival in arrivals {
                let edge = usize::from(arrival.edge);
                let accesses = &trace.edges[edge].accesses;
                let mut index = next[edge];
                while !accesses[index].is_request() {
                    index += 1;
                }
                next[edge] = index + 1;
                let access = &accesses[index];
                if runs[edge].served(index) != Served::Hit {
                    objects.push(arrival.object);
                    requests.push(Request {
                        time_ms: access.time_ms,
                        size: arrival.size.cast_signed(),
                        bytes: access.miss_bytes,
                        max_age: access.max_age.into(),
                        may_grow: arrival.may_grow,
                        is_extra: arrival.is_extra,
                        ..Request::default()
                    });
                } else if access.growth > 0 && warm.has(access.time_ms) {
                    misses.growth.add(access.time_ms, fetched(access, Served::Hit));
                }
            }
            gate.pass(&requests, &objects, trace.objects, &mut misses.accesses)?;
            requests.clear();
            objects.clear();
        }
        Ok(misses)
    }

    /// The size from which a parent does as an unlimited cache does, behind any edges.
    pub(super) fn ample_parent(&self, model: &Model) -> u64 {
        let mut sizes = vec![0; self.trace.objects];
        for arrival in &self.trace.arrivals {
            let size = &mut sizes[arrival.object.index()];
            *size = arrival.size.max(*size);
        }
        let rooms = sizes.into_iter().filter(|size| *size > 0).map(|size| model.room_for(size));
        model.ample_size(rooms.fold(0, u64::saturating_add).saturating_mul(self.trace.weight.get()))
    }
}

impl Misses<'_> {
    /// What the origin gets behind a parent of this size, and whether that was still filling.
    pub(super) fn through(&self, parent_bytes: u64) -> (Load, bool) {
        let mut load = self.growth.clone();
        let take = |accesses: &[Access], served: &[Served]| {
            for (access, served) in accesses.iter().zip(served).skip(self.warm.first_of(accesses)) {
                load.add(access.time_ms, fetched(access, *served));
            }
        };
        let is_still_filling =
            simulate((self.model, parent_bytes), &self.accesses, self.objects, self.warm, take);
        (load, is_still_filling)
    }
}
