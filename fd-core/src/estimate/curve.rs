//! What the origin gets from a mix, by time and size.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::Estimate;
use super::distinct::DistinctBytes;
use super::slices::{ScaledCell, Slice, cut, period_for};
use crate::analysis::origin::Fetches;
use crate::analysis::simulated::SimulatedRow;
use crate::forecast::{Demand, Forecast, History};
use crate::periods::TrafficPeriod;
use crate::sample::Margins;
use crate::sizing::Basis;

/// A cell's requests are taken to come at these shares of the way through their slice, with their
/// gaps spread by these factors, as they are over a bucket.
const MOMENTS: [(f64, f64); 4] = [(0.125, 0.98), (0.375, 1.06), (0.625, 0.94), (0.875, 1.02)];

/// Each pair is requests and bytes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Curve {
    period_seconds: u64,
    /// In rising order, from 0. The last holds everything.
    sizes: Vec<u64>,
    /// For each size, if known: the cache's age, and when it filled.
    ages_ms: Vec<Option<u64>>,
    filled_ms: Vec<Option<u64>>,
    periods: Vec<CurvePeriod>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct CurvePeriod {
    start: u64,
    demand: [u64; 2],
    /// For each size.
    origin: Vec<[u64; 2]>,
}

/// A curve as it is being added up.
#[derive(Debug)]
pub(super) struct CurveSums<'a> {
    sizes: &'a [u64],
    /// By a stretch's first second and end: the demand, what the origin gets with no cache, and
    /// then what each size spares it beyond the size before.
    stretches: BTreeMap<(u64, u64), Vec<[f64; 2]>>,
    /// The reuses that first hit at each size, and the sum of their gaps.
    gaps: Vec<[f64; 2]>,
}

const DEMAND: usize = 0;
const UNCACHED: usize = 1;
const SPARED: usize = 2;

fn add(sum: &mut [f64; 2], more: [f64; 2], factor: f64) {
    *sum = [sum[0] + factor * more[0], sum[1] + factor * more[1]];
}

fn add_each(sums: &mut [[f64; 2]], more: &[[f64; 2]], factor: f64) {
    sums.iter_mut().zip(more).for_each(|(sum, more)| add(sum, *more, factor));
}

impl<'a> CurveSums<'a> {
    pub(super) fn new(sizes: &'a [u64]) -> Self {
        Self { sizes, stretches: BTreeMap::new(), gaps: vec![[0.0; 2]; sizes.len()] }
    }

    fn empty(&self) -> Vec<[f64; 2]> {
        vec![[0.0; 2]; SPARED + self.sizes.len()]
    }

    /// `distances` gives those of a cell's requests, if they come at these Unix seconds after these gaps.
    pub(super) fn add(
        &mut self,
        slices: &[Slice],
        distances: impl Fn(&ScaledCell, [(f64, f64); 4]) -> [f64; 4],
    ) {
        let earliest = slices.first().map_or(0.0, |slice| slice.seconds.start as f64);
        for slice in slices {
            let Some(demand) = slice.demand else { continue };
            let empty = self.empty();
            let sums =
                self.stretches.entry((slice.seconds.start, slice.seconds.end)).or_insert(empty);
            add(&mut sums[DEMAND], demand, slice.sign);
            for cell in &slice.cells {
                add(&mut sums[UNCACHED], [cell.requests, cell.miss_bytes], slice.sign);
                if cell.gap.is_infinite() {
                    continue;
                }
                // A reuse cannot come sooner after the class's start than its gap.
                let end = slice.seconds.end as f64;
                let start = (slice.seconds.start as f64).max(earliest + cell.gap).min(end);
                let moments = MOMENTS
                    .map(|(along, factor)| (start + along * (end - start), cell.gap * factor));
                for distance in distances(cell, moments) {
                    let too_small = self.sizes.partition_point(|size| (*size as f64) < distance);
                    let place = too_small.min(self.sizes.len() - 1);
                    let share = slice.sign / MOMENTS.len() as f64;
                    add(&mut sums[SPARED + place], [cell.requests, cell.miss_bytes], share);
                    add(&mut self.gaps[place], [1.0, cell.gap], share * cell.requests);
                }
            }
        }
    }

    pub(super) fn merge(&mut self, other: &Self) {
        for (seconds, more) in &other.stretches {
            let empty = self.empty();
            add_each(self.stretches.entry(*seconds).or_insert(empty), more, 1.0);
        }
        add_each(&mut self.gaps, &other.gaps, 1.0);
    }

    /// In at most so many periods of at least `shortest` seconds. `None` if it has no requests.
    pub(super) fn curve(&self, shortest: u64, most: u64) -> Option<Curve> {
        let period_seconds = period_for(self.stretches.keys(), shortest, most);
        let mut by_period: BTreeMap<u64, Vec<[f64; 2]>> = BTreeMap::new();
        for (&(start, end), sums) in &self.stretches {
            for (period, part) in cut((start, end), period_seconds) {
                let share = (part.end - part.start) as f64 / (end - start) as f64;
                add_each(by_period.entry(period).or_insert_with(|| self.empty()), sums, share);
            }
        }
        // What rounding takes from one period is carried to the next, so that no traffic is lost.
        let mut carried = self.empty();
        let mut periods = Vec::new();
        for (start, mut sums) in by_period {
            for place in SPARED..sums.len() {
                let spared = std::mem::take(&mut sums[place]);
                sums[place] = sums[place - 1];
                add(&mut sums[place], spared, -1.0);
            }
            add_each(&mut carried, &sums, 1.0);
            let rounded: Vec<_> =
                carried.iter_mut().map(|pair| pair.each_mut().map(take_whole)).collect();
            periods.push(CurvePeriod {
                start,
                demand: rounded[DEMAND],
                origin: rounded[UNCACHED..].into(),
            });
        }
        let age_ms = |place: usize| {
            let near = &self.gaps[place..self.gaps.len().min(place + 2)];
            let [reuses, seconds] =
                [0, 1].map(|part| near.iter().map(|pair| pair[part]).sum::<f64>());
            (reuses >= 1.0).then(|| (1000.0 * seconds / reuses) as u64)
        };
        let curve = Curve {
            period_seconds,
            sizes: [0].iter().chain(self.sizes).copied().collect(),
            ages_ms: [None].into_iter().chain((0..self.sizes.len()).map(age_ms)).collect(),
            filled_ms: Vec::new(),
            periods,
        };
        (curve.demand()[0] > 0.0).then_some(curve)
    }
}

/// Takes the nearest whole number out of it, but none below 0.
fn take_whole(number: &mut f64) -> u64 {
    let whole = number.round().max(0.0);
    *number -= whole;
    whole as u64
}

impl Curve {
    pub(super) fn note_filling(&mut self, together: &DistinctBytes, footprint: f64) {
        let end = self.periods.last().map_or(0, |period| period.start + self.period_seconds) as f64;
        let filled_ms = |size: &u64| {
            let size = *size as f64;
            (size < footprint).then(|| (1000.0 * together.filled_at(size).unwrap_or(end)) as u64)
        };
        self.filled_ms = self.sizes.iter().map(filled_ms).collect();
    }

    /// A class's curve, with the age and the filling of the cache that it shares.
    pub(super) fn inside(&self, shared: &Self) -> Self {
        Self {
            ages_ms: shared.ages_ms.clone(),
            filled_ms: shared.filled_ms.clone(),
            ..self.clone()
        }
    }

    pub(super) fn demand(&self) -> [f64; 2] {
        [0, 1].map(|metric| self.periods.iter().map(|period| period.demand[metric] as f64).sum())
    }

    /// Of all its periods, along a line between the nearest sizes.
    pub(super) fn origin_at(&self, cache_bytes: u64) -> [f64; 2] {
        let upper =
            self.sizes.partition_point(|size| *size < cache_bytes).clamp(1, self.sizes.len() - 1);
        let [low, high] = [self.sizes[upper - 1], self.sizes[upper]];
        let along = ((cache_bytes - low) as f64 / (high - low) as f64).min(1.0);
        let mut origin = [0.0; 2];
        for period in &self.periods {
            add(&mut origin, period.origin[upper - 1].map(|number| number as f64), 1.0 - along);
            add(&mut origin, period.origin[upper].map(|number| number as f64), along);
        }
        origin
    }

    /// `error` is in ratios, as the estimate's own is.
    pub(super) fn forecast(&self, estimate: &Estimate, error: Option<[f64; 2]>) -> Forecast {
        let [requests, bytes] = self.demand();
        let margins = error.map(|error| Margins {
            requests: error[0] * requests,
            bytes: error[1] * bytes,
            cache_bytes: 0.0,
        });
        // Sizes are at most a quarter apart, so this is the last one at or below the measured range.
        let is_measured = |size: u64| size.saturating_add(size / 4) > estimate.measured_from;
        let rung = |(place, &cache_bytes): (usize, &u64)| {
            let known = |numbers: &[Option<u64>]| numbers.get(place).copied().flatten();
            let filled_ms = known(&self.filled_ms);
            let row = SimulatedRow {
                cache_bytes,
                age_ms: filled_ms.and(known(&self.ages_ms)),
                filled_ms,
                margins: margins.filter(|_| is_measured(cache_bytes)),
                ..SimulatedRow::default()
            };
            let fetches = |period: &CurvePeriod| {
                let [requests, bytes] = period.origin.get(place).copied().unwrap_or_default();
                Fetches { requests, bytes }
            };
            (row, self.periods.iter().map(fetches).collect())
        };
        let traffic = |period: &CurvePeriod| TrafficPeriod {
            start: period.start,
            requests: period.demand[0],
            bytes: period.demand[1],
        };
        let history = History::estimated(
            self.period_seconds,
            estimate.counted_from,
            self.periods.iter().map(traffic).collect(),
            self.sizes.iter().enumerate().map(rung),
        );
        let demand = Demand {
            requests,
            bytes,
            seconds: estimate.log.end.saturating_sub(estimate.counted_from + 1),
        };
        Forecast::new(demand, Basis::Estimated, None, Some(history))
    }
}
