//! What the edges fetch at any sizes.
//!
//! An edge does the same whatever the others do, so each is simulated once for each of its sizes. In a
//! sample, their figures are read off the same curves as those of `size`, and the simulations only say
//! what reaches the parent.

use std::borrow::Cow;
use std::collections::BTreeMap;

use rayon::prelude::*;

use super::simulate::{PeriodSums, Tier};
use super::trace::{Edge, Trace};
use crate::cache::{Model, Served};
use crate::curve::{Answer, Errors, Fleet, MissCurve};
use crate::traffic::{Series, Traffic, Window};

const VERDICTS_IN_A_BYTE: usize = 4;

pub(super) struct Edges<'a> {
    pub(super) trace: &'a Trace,
    pub(super) window: &'a Window,
    model: &'a Model,
    /// For each edge, the size from which it does as an unlimited cache does.
    pub(super) never_full: Vec<u64>,
    /// For each edge, what it did at each size that has been simulated.
    runs: Vec<BTreeMap<u64, EdgeRun>>,
    /// In a sample, it has each edge's curve of the warm part.
    estimates: Option<Fleet<'a>>,
}

/// What one edge did at one size.
pub(super) struct EdgeRun {
    cache_bytes: u64,
    /// It has two bits for each access.
    verdicts: Vec<u8>,
    /// This is of the warm part.
    pub(super) fetched: Traffic,
    is_still_filling: bool,
}

impl EdgeRun {
    #[inline(always)]
    pub(super) fn served(&self, index: usize) -> Served {
        match self.verdicts[index / VERDICTS_IN_A_BYTE] >> (2 * (index % VERDICTS_IN_A_BYTE)) & 3 {
            0 => Served::Bypassed,
            1 => Served::Miss,
            2 => Served::Revalidated,
            _ => Served::Hit,
        }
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
    ) -> Self {
        let of_replay = trace.edges.iter().map(|edge| model.never_full_size(edge.footprint));
        let mut never_full: Vec<_> = of_replay.collect();
        for (size, curve) in never_full.iter_mut().zip(estimates.unwrap_or_default()) {
            *size = curve.saturation().max(*size);
        }
        let mut edges = Self {
            trace,
            window,
            model,
            never_full,
            runs: trace.edges.iter().map(|_| BTreeMap::new()).collect(),
            estimates: estimates.map(|curves| Fleet::new(curves.iter().collect(), Errors::Alike)),
        };
        edges.simulate_all(edges.no_storage().into_iter().enumerate());
        edges
    }

    pub(super) fn count(&self) -> usize {
        self.runs.len()
    }

    pub(super) fn is_sampled(&self) -> bool {
        self.estimates.is_some()
    }

    /// With these sizes, the edges fetch just what their clients ask for.
    pub(super) fn no_storage(&self) -> Vec<u64> {
        vec![0; self.count()]
    }

    /// Makes each edge's curve exact at the sizes that it is paired with.
    pub(super) fn measure(&mut self, wanted: impl Iterator<Item = (usize, u64)>) {
        if !self.is_sampled() {
            self.simulate_all(wanted);
        }
    }

    /// What is known so far of an edge's misses at every size.
    pub(super) fn curve(&self, edge: usize) -> Cow<'a, MissCurve> {
        if let Some(fleet) = &self.estimates {
            return Cow::Borrowed(fleet.curves()[edge]);
        }
        let fetched = self.runs[edge].iter().map(|(size, run)| (*size, run.fetched));
        Cow::Owned(MissCurve::through(self.runs[edge][&0].fetched, fetched))
    }

    /// What the edges fetch together.
    pub(super) fn fetched(&mut self, sizes: &[u64]) -> Traffic<f64> {
        match &self.estimates {
            Some(fleet) => {
                fleet.curves().iter().zip(sizes).map(|(curve, size)| curve.at(*size).0).sum()
            }
            None => self.runs(sizes).iter().map(|run| run.fetched.as_floats()).sum(),
        }
    }

    pub(super) fn fetched_by_period(&mut self, sizes: &[u64]) -> Series {
        if let Some((series, _)) =
            self.estimates.as_ref().and_then(|fleet| fleet.origin_by_period(sizes))
        {
            return series;
        }
        let mut sums = PeriodSums::new(self.window);
        self.simulate_all(sizes.iter().copied().enumerate());
        for (number, edge) in self.trace.edges.iter().enumerate() {
            let run = self.run(number, sizes[number]);
            for index in self.tier(edge).first_warm()..edge.accesses.len() {
                sums.add(edge.accesses[index].time_ms, run.weighted(edge, index));
            }
        }
        sums.finish().1
    }

    /// The full answer for all the edges together, and what they fetch in each period.
    pub(super) fn answer(&mut self, sizes: &[u64]) -> (Answer, Series) {
        let by_period = self.fetched_by_period(sizes);
        if let Some(fleet) = &self.estimates {
            return (fleet.answer(sizes), by_period);
        }
        let demand = self.fetched(&self.no_storage());
        let mut answer = Answer::replayed(sizes.into(), demand, self.fetched(sizes), &by_period);
        let filling =
            (0..self.count()).filter(|edge| self.run(*edge, sizes[*edge]).is_still_filling);
        let filling_requests: u64 = filling.map(|edge| self.run(edge, 0).fetched.requests).sum();
        if let Some(warm) = &mut answer.warm {
            warm.still_filling = 2.0 * filling_requests as f64 >= demand.requests;
        }
        (answer, by_period)
    }

    /// The totals of each edge alone.
    pub(super) fn each_answer(&mut self, sizes: &[u64]) -> Vec<Answer> {
        self.measure(sizes.iter().copied().enumerate());
        let of_edge = |(edge, size): (usize, &u64)| Answer {
            seconds: self.window.seconds(),
            gap_seconds: self.window.gap_seconds(),
            ..Fleet::of_one(&self.curve(edge)).at(*size)
        };
        sizes.iter().enumerate().map(of_edge).collect()
    }

    /// What each edge did at its size.
    pub(super) fn runs(&mut self, sizes: &[u64]) -> Vec<&EdgeRun> {
        self.simulate_all(sizes.iter().copied().enumerate());
        sizes.iter().enumerate().map(|(edge, size)| self.run(edge, *size)).collect()
    }

    fn run(&self, edge: usize, size: u64) -> &EdgeRun {
        &self.runs[edge][&size.min(self.never_full[edge])]
    }

    /// Simulates each edge at each size that it is paired with, unless that has been done.
    fn simulate_all(&mut self, wanted: impl Iterator<Item = (usize, u64)>) {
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
        let tier = self.tier(edge);
        let first_warm = tier.first_warm();
        let verdicts = Vec::with_capacity(edge.accesses.len().div_ceil(VERDICTS_IN_A_BYTE));
        let mut run =
            EdgeRun { cache_bytes, verdicts, fetched: Traffic::default(), is_still_filling: false };
        let is_still_filling = tier.simulate(cache_bytes, |first, served| {
            let pack =
                |four: &[Served]| four.iter().rfold(0, |bits, served| bits << 2 | *served as u8);
            run.verdicts.extend(served.chunks(VERDICTS_IN_A_BYTE).map(pack));
            let warm = first.max(first_warm)..first + served.len();
            let fetched: Traffic = warm.map(|index| run.weighted(edge, index)).sum();
            run.fetched += fetched;
        });
        EdgeRun { is_still_filling, ..run }
    }

    fn tier<'e>(&'e self, edge: &'e Edge) -> Tier<'e> {
        Tier {
            model: self.model,
            accesses: &edge.accesses,
            object_bound: edge.object_bound,
            window: self.window,
        }
    }
}
