//! What the edges fetch at any sizes, as far as a search can know.
//!
//! An edge does the same whatever the others do, so each is simulated once for each of its sizes. Where
//! the trace is not the whole truth, their figures are read off the same curves as those of `size`, and
//! the simulations only say what reaches the parent.

use std::borrow::Cow;
use std::collections::BTreeMap;

use rayon::prelude::*;

use super::design::Site;
use super::fetched::{PeriodSums, WarmPart};
use super::forecasts::{Forecasts, FromEdges, IntervalEnd};
use super::store::Store;
use super::trace::{Edge, Trace};
use crate::cache::{Access, Model, Served};
use crate::curve::{Errors, Fleet, MissCurve};
use crate::traffic::{Series, Traffic, Window};

const VERDICTS_IN_A_BYTE: usize = 4;
const ACCESSES_AT_ONCE: usize = 8192;

pub(super) struct Edges<'a> {
    pub(super) trace: &'a Trace,
    pub(super) window: &'a Window,
    pub(super) model: &'a Model,
    /// For each edge, the size from which it does as an unlimited cache does.
    never_full: Vec<u64>,
    /// For each edge, the size past which it gains nothing in the long run either.
    pub(super) largest_useful: Vec<u64>,
    pub(super) forecasts: &'a Forecasts,
    /// For each edge, what it did at each size that has been simulated.
    runs: Vec<BTreeMap<u64, EdgeRun>>,
    /// Each edge's estimated curve of the warm part. If present, it is used in place of `runs`.
    estimates: Option<Fleet<'a>>,
}

/// What one edge did at one size.
pub(super) struct EdgeRun {
    pub(super) cache_bytes: u64,
    /// The verdict on each access, packed into two bits.
    verdicts: Vec<u8>,
    /// What the edge fetched during the warm part.
    pub(super) fetched: Traffic,
}

impl EdgeRun {
    #[inline(always)]
    pub(super) fn served(&self, index: usize) -> Served {
        Served::of_bits(
            self.verdicts[index / VERDICTS_IN_A_BYTE] >> (2 * (index % VERDICTS_IN_A_BYTE)),
        )
    }

    /// The bytes that the edge fetched for one request. With no storage it has no use for the rest
    /// of an object, so it asks only for what its client did.
    #[inline(always)]
    pub(super) fn fetched_bytes(&self, edge: &Edge, index: usize) -> u64 {
        match self.cache_bytes {
            0 => edge.sent_bytes[index],
            _ => edge.accesses[index].fetched_bytes(self.served(index)),
        }
    }

    /// What the next tier gets for all the requests that this one stands for.
    #[inline(always)]
    fn weighted(&self, edge: &Edge, index: usize) -> Traffic {
        let access = &edge.accesses[index];
        let bytes = u64::from(access.weight) * self.fetched_bytes(edge, index);
        Traffic { bytes, ..access.fetched(self.served(index)) }
    }
}

impl<'a> Edges<'a> {
    pub(super) fn new(
        trace: &'a Trace,
        window: &'a Window,
        model: &'a Model,
        estimates: Option<&'a [MissCurve]>,
        forecasts: &'a Forecasts,
    ) -> Self {
        let of_replay = trace.edges.iter().map(|edge| model.never_full_size(edge.footprint));
        let mut never_full: Vec<_> = of_replay.collect();
        for (size, curve) in never_full.iter_mut().zip(estimates.unwrap_or_default()) {
            *size = curve.measured_saturation().max(*size);
        }
        let useful =
            |(edge, size): (usize, &u64)| forecasts.largest_useful(Site::Edge(edge)).max(*size);
        let mut edges = Self {
            largest_useful: never_full.iter().enumerate().map(useful).collect(),
            forecasts,
            trace,
            window,
            model,
            never_full,
            runs: trace.edges.iter().map(|_| BTreeMap::new()).collect(),
            estimates: estimates.map(|curves| Fleet::new(curves.iter().collect(), Errors::Alike)),
        };
        edges.simulate_design(&edges.no_storage());
        edges
    }

    pub(super) fn count(&self) -> usize {
        self.runs.len()
    }

    /// With these sizes, the edges fetch just what their clients ask for.
    pub(super) fn no_storage(&self) -> Vec<u64> {
        vec![0; self.count()]
    }

    /// Makes each edge's curve exact at the sizes that it is paired with, unless it is an estimate.
    pub(super) fn measure(&mut self, wanted: impl Iterator<Item = (usize, u64)>) {
        if self.estimates.is_none() {
            self.simulate_all(wanted);
        }
    }

    pub(super) fn simulate_design(&mut self, sizes: &[u64]) {
        self.simulate_all(sizes.iter().copied().enumerate());
    }

    /// What is known so far of an edge's misses in the long run, at every size.
    pub(super) fn curve(&self, edge: usize) -> Cow<'a, MissCurve> {
        let forecast = self.forecasts.curve(Site::Edge(edge));
        if let Some(fleet) = &self.estimates {
            return Cow::Borrowed(forecast.unwrap_or(fleet.curves()[edge]));
        }
        let landmarks = forecast.into_iter().flat_map(MissCurve::landmarks);
        let beyond = landmarks.filter(|size| *size > self.never_full[edge]);
        let beyond = beyond.filter(|_| self.runs[edge].contains_key(&self.never_full[edge]));
        let point =
            |size: u64| (size, self.steady_at(edge, size).map(|amount| amount.round() as u64));
        let points = self.runs[edge].keys().copied().chain(beyond).map(point);
        Cow::Owned(MissCurve::through(self.runs[edge][&0].fetched, points))
    }

    /// What one edge fetches in the warm part. It must have been measured at this size.
    pub(super) fn fetched_at(&self, edge: usize, size: u64) -> Traffic<f64> {
        match &self.estimates {
            Some(fleet) => fleet.curves()[edge].at(size).0,
            None => self.run(edge, size).fetched.as_floats(),
        }
    }

    /// What an edge of this size fetches in the long run.
    pub(super) fn steady_at(&self, edge: usize, size: u64) -> Traffic<f64> {
        self.fetched_at(edge, size)
            * self.forecasts.factor(Site::Edge(edge), size, IntervalEnd::Middle)
    }

    /// What the edges fetch together.
    pub(super) fn fetched(&self, sizes: &[u64]) -> Traffic<f64> {
        sizes.iter().enumerate().map(|(edge, size)| self.fetched_at(edge, *size)).sum()
    }

    /// What the edges fetch together, both in the warm part and in the long run.
    pub(super) fn fetched_and_steady(&self, sizes: &[u64]) -> FromEdges {
        let each =
            sizes.iter().enumerate().map(|(edge, size)| (*size, self.fetched_at(edge, *size)));
        self.forecasts.of_edges(each, IntervalEnd::Middle)
    }

    pub(super) fn fetched_by_period(&self, sizes: &[u64]) -> Series {
        self.estimated_by_period(sizes).unwrap_or_else(|| self.by_period(&self.runs(sizes)))
    }

    /// `None` if the trace is the whole truth.
    pub(super) fn estimated_by_period(&self, sizes: &[u64]) -> Option<Series> {
        Some(self.estimates.as_ref()?.origin_by_period(sizes)?.0)
    }

    /// What the edges fetch in each period, where they did this.
    pub(super) fn by_period(&self, runs: &[&EdgeRun]) -> Series {
        let mut sums = PeriodSums::new(WarmPart::of(self.window));
        for (edge, run) in self.trace.edges.iter().zip(runs) {
            for index in self.first_warm(edge)..edge.accesses.len() {
                sums.add(edge.accesses[index].time_ms, run.weighted(edge, index));
            }
        }
        sums.finish().series(self.window)
    }

    /// What an edge did at a size at which it has been simulated.
    pub(super) fn run(&self, edge: usize, size: u64) -> &EdgeRun {
        &self.runs[edge][&size.min(self.never_full[edge])]
    }

    /// What each edge did at its size, at which it must have been simulated.
    pub(super) fn runs(&self, sizes: &[u64]) -> Vec<&EdgeRun> {
        sizes.iter().enumerate().map(|(edge, size)| self.run(edge, *size)).collect()
    }

    /// Simulates each edge at each size that it is paired with, unless that has been done.
    pub(super) fn simulate_all(&mut self, wanted: impl Iterator<Item = (usize, u64)>) {
        let capped = wanted.map(|(edge, size)| (edge, size.min(self.never_full[edge])));
        let mut new: Vec<_> =
            capped.filter(|(edge, size)| !self.runs[*edge].contains_key(size)).collect();
        // The longest go first, so that the cores end together.
        let length_of = |edge: usize| self.trace.edges[edge].accesses.len();
        new.sort_unstable_by_key(|(edge, size)| {
            (std::cmp::Reverse(length_of(*edge)), *edge, *size)
        });
        new.dedup();
        let simulate =
            |(edge, size): (usize, u64)| (edge, self.simulate(&self.trace.edges[edge], size));
        let runs: Vec<_> = new.into_iter().par_bridge().map(simulate).collect();
        for (edge, run) in runs {
            self.runs[edge].insert(run.cache_bytes, run);
        }
    }

    fn simulate(&self, edge: &Edge, cache_bytes: u64) -> EdgeRun {
        let mut cache = Store::placed(self.model, cache_bytes, &edge.placement);
        self.run_of(edge, cache_bytes, |accesses, served| {
            cache.serve(accesses, edge.object_bound, served)
        })
    }

    /// `serve` gets all of the edge's accesses in turn, and works as a [`Store`] does.
    pub(super) fn run_of(
        &self,
        edge: &Edge,
        cache_bytes: u64,
        mut serve: impl FnMut(&[Access], &mut Vec<Served>),
    ) -> EdgeRun {
        let first_warm = self.first_warm(edge);
        let verdicts = Vec::with_capacity(edge.accesses.len().div_ceil(VERDICTS_IN_A_BYTE));
        let mut run = EdgeRun { cache_bytes, verdicts, fetched: Traffic::default() };
        let mut served = Vec::new();
        for (number, accesses) in edge.accesses.chunks(ACCESSES_AT_ONCE).enumerate() {
            serve(accesses, &mut served);
            let pack =
                |four: &[Served]| four.iter().rfold(0, |bits, served| bits << 2 | *served as u8);
            run.verdicts.extend(served.chunks(VERDICTS_IN_A_BYTE).map(pack));
            let first = number * ACCESSES_AT_ONCE;
            let warm = first.max(first_warm)..first + served.len();
            let fetched: Traffic = warm.map(|index| run.weighted(edge, index)).sum();
            run.fetched += fetched;
        }
        run
    }

    /// The index of the edge's first access that is in the warm part.
    fn first_warm(&self, edge: &Edge) -> usize {
        let warm = WarmPart::of(self.window);
        edge.accesses.partition_point(|access| !warm.holds(access.time_ms))
    }
}
