//! What the origin gets from a mix, by time and size.

use std::collections::BTreeMap;

use super::distinct::DistinctBytes;
use super::slices::{ScaledCell, Slice, cut, period_for};
use crate::base::sizes::quarter_doublings;
use crate::traffic::Traffic;

/// A curve reaches down to the first of these shares of the footprint, and its error is known from the second.
const SMALLEST_SHARE: f64 = 1.0 / 8192.0;
pub(super) const MEASURED_SHARE: f64 = 0.01;
/// A cell's requests are taken to come at these shares of the way through their slice, with their
/// gaps spread by these factors, as they are over a bucket.
const MOMENTS: [(f64, f64); 4] = [(0.125, 0.98), (0.375, 1.06), (0.625, 0.94), (0.875, 1.02)];

#[derive(Clone, Debug, PartialEq)]
pub struct MixCurve {
    pub period_seconds: u64,
    /// They are in rising order, from 0. The last holds everything.
    pub sizes: Vec<u64>,
    /// These have, for each size and where it is known, the cache's age and when it filled.
    pub ages_ms: Vec<Option<u64>>,
    pub filled_ms: Vec<Option<u64>>,
    pub periods: Vec<MixPeriod>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct MixPeriod {
    /// The Unix second at which it begins.
    pub start: u64,
    pub demand: Traffic,
    /// What the origin gets at each size.
    pub origin: Vec<Traffic>,
}

/// The sizes of a curve, up to the first that holds it all.
pub(super) fn sizes_for(footprint: f64) -> Vec<u64> {
    let sizes: Vec<_> =
        quarter_doublings().filter(|size| *size as f64 >= footprint * SMALLEST_SHARE).collect();
    let too_small = sizes.partition_point(|size| (*size as f64) < footprint);
    sizes.into_iter().take(too_small + 1).collect()
}

/// A curve as it is being added up.
#[derive(Debug)]
pub(super) struct CurveSums<'a> {
    sizes: &'a [u64],
    /// They go by a stretch's first second and its end.
    stretches: BTreeMap<(u64, u64), StretchSums>,
    /// For each size, the reuses that first hit there.
    reuses: Vec<ReuseSums>,
}

#[derive(Clone, Debug)]
struct StretchSums {
    demand: Traffic<f64>,
    /// The first is what the origin gets from a cache that holds nothing. Each of the others says how
    /// that changes at a size, from the size before it.
    origin_changes: Vec<Traffic<f64>>,
}

#[derive(Clone, Copy, Debug, Default)]
struct ReuseSums {
    count: f64,
    gap_seconds: f64,
}

impl StretchSums {
    fn new(sizes: &[u64]) -> Self {
        Self {
            demand: Traffic::default(),
            origin_changes: vec![Traffic::default(); 1 + sizes.len()],
        }
    }

    fn add(&mut self, more: &Self, factor: f64) {
        self.demand += more.demand * factor;
        for (sum, more) in self.origin_changes.iter_mut().zip(&more.origin_changes) {
            *sum += *more * factor;
        }
    }
}

impl<'a> CurveSums<'a> {
    pub(super) fn new(sizes: &'a [u64]) -> Self {
        Self { sizes, stretches: BTreeMap::new(), reuses: vec![ReuseSums::default(); sizes.len()] }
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
            let key = (slice.seconds.start, slice.seconds.end);
            let sums = self.stretches.entry(key).or_insert_with(|| StretchSums::new(self.sizes));
            sums.demand += demand * slice.sign;
            for cell in &slice.cells {
                let if_missed = Traffic { requests: cell.requests, bytes: cell.miss_bytes };
                sums.origin_changes[0] += if_missed * slice.sign;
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
                    let index = too_small.min(self.sizes.len() - 1);
                    let share = slice.sign / MOMENTS.len() as f64;
                    sums.origin_changes[1 + index] += if_missed * -share;
                    self.reuses[index].count += share * cell.requests;
                    self.reuses[index].gap_seconds += share * cell.requests * cell.gap;
                }
            }
        }
    }

    pub(super) fn merge(&mut self, other: &Self) {
        for (seconds, more) in &other.stretches {
            self.stretches
                .entry(*seconds)
                .or_insert_with(|| StretchSums::new(self.sizes))
                .add(more, 1.0);
        }
        for (sums, more) in self.reuses.iter_mut().zip(&other.reuses) {
            sums.count += more.count;
            sums.gap_seconds += more.gap_seconds;
        }
    }

    /// The curve has at most so many periods, of at least `shortest` seconds. `None` if it has no requests.
    pub(super) fn curve(&self, shortest: u64, most: u64) -> Option<MixCurve> {
        let period_seconds = period_for(self.stretches.keys(), shortest, most);
        let mut by_period: BTreeMap<u64, StretchSums> = BTreeMap::new();
        for (&(start, end), sums) in &self.stretches {
            for (period, part) in cut((start, end), period_seconds) {
                let share = (part.end - part.start) as f64 / (end - start) as f64;
                by_period
                    .entry(period)
                    .or_insert_with(|| StretchSums::new(self.sizes))
                    .add(sums, share);
            }
        }
        // What rounding takes from one period is carried to the next, so that no traffic is lost.
        let mut carried_demand = Traffic::default();
        let mut carried_origin = vec![Traffic::default(); 1 + self.sizes.len()];
        let mut periods = Vec::new();
        for (start, sums) in by_period {
            let mut at_size = Traffic::default();
            let mut origin = Vec::new();
            for (change, carried) in sums.origin_changes.into_iter().zip(&mut carried_origin) {
                at_size += change;
                origin.push(rounded(at_size, carried));
            }
            periods.push(MixPeriod {
                start,
                demand: rounded(sums.demand, &mut carried_demand),
                origin,
            });
        }
        let curve = MixCurve {
            period_seconds,
            sizes: [0].iter().chain(self.sizes).copied().collect(),
            ages_ms: [None]
                .into_iter()
                .chain((0..self.sizes.len()).map(|index| self.age_ms(index)))
                .collect(),
            filled_ms: Vec::new(),
            periods,
        };
        (curve.demand().requests > 0.0).then_some(curve)
    }

    /// A cache's age is the mean gap of the reuses that only just hit in it, or only just miss.
    fn age_ms(&self, index: usize) -> Option<u64> {
        let near = &self.reuses[index..self.reuses.len().min(index + 2)];
        let count: f64 = near.iter().map(|sums| sums.count).sum();
        let gap_seconds: f64 = near.iter().map(|sums| sums.gap_seconds).sum();
        (count >= 1.0).then(|| (1000.0 * gap_seconds / count) as u64)
    }
}

/// Rounds traffic and what was carried to whole numbers that are not below 0, and carries the rest on.
fn rounded(traffic: Traffic<f64>, carried: &mut Traffic<f64>) -> Traffic {
    *carried += traffic;
    let whole = carried.map(f64::round).at_least_zero();
    *carried = *carried - whole;
    whole.map(|amount| amount as u64)
}

impl MixCurve {
    pub(super) fn note_filling(&mut self, together: &DistinctBytes, footprint: f64) {
        let end = self.periods.last().map_or(0, |period| period.start + self.period_seconds) as f64;
        let filled_ms = |size: &u64| {
            let size = *size as f64;
            (size < footprint).then(|| (1000.0 * together.filled_at(size).unwrap_or(end)) as u64)
        };
        self.filled_ms = self.sizes.iter().map(filled_ms).collect();
    }

    pub(super) fn demand(&self) -> Traffic<f64> {
        self.periods.iter().map(|period| period.demand.as_floats()).sum()
    }

    /// What the origin gets in all its periods, along a line between the nearest sizes.
    pub(super) fn origin_at(&self, cache_bytes: u64) -> Traffic<f64> {
        let upper =
            self.sizes.partition_point(|size| *size < cache_bytes).clamp(1, self.sizes.len() - 1);
        let low_size = self.sizes[upper - 1];
        let along =
            ((cache_bytes - low_size) as f64 / (self.sizes[upper] - low_size) as f64).min(1.0);
        let at =
            |index: usize| self.periods.iter().map(|period| period.origin[index].as_floats()).sum();
        Traffic::toward(at(upper - 1), at(upper), Traffic::from_fn(|_| along))
    }
}
