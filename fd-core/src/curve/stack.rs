//! The LRU stack's curve over all counted requests, from an exact histogram or from a descriptor alone.

use super::answer::HitTarget;
use super::basis::Basis;
use crate::base::{edge_at_or_above, lower_edge};
use crate::descriptor::{Descriptor, Header};
use crate::tables::{BY_BYTES, BYPASS, HISTOGRAM, Summary, Tables};
use crate::traffic::Traffic;

#[derive(Clone, Debug)]
pub(super) struct StackCurve {
    pub(super) demand: Traffic<f64>,
    /// What the origin gets from a cache that holds nothing.
    all_missed: Traffic<f64>,
    /// The bytes of all distinct objects. A larger cache never fills.
    pub(super) footprint: u64,
    /// The segments by rising distance. The sums of each include those of all before it.
    segments: Vec<Segment>,
    /// What caches gain by passing on larger objects, by rising size.
    gains: Vec<(u64, Traffic<f64>)>,
    pub(super) largest_object: u64,
    exact_from: u64,
}

/// A stretch of the curve: the distances above `from`, up to and including `edge`.
#[derive(Clone, Copy, Debug, Default)]
struct Segment {
    from: u64,
    edge: u64,
    spared: Traffic<f64>,
    reuses: f64,
    gap_seconds: f64,
}

impl StackCurve {
    /// The rows come from a file, so they may be in any order.
    pub(super) fn measured(header: Header, summary: &Summary, tables: &Tables) -> Self {
        let rows = tables.rows(&HISTOGRAM).filter(|row| &*row.unit == BY_BYTES);
        let segments = rows.map(|row| Segment {
            from: lower_edge(row.distance),
            edge: row.distance,
            spared: row.traffic().as_floats(),
            reuses: row.reuses as f64,
            gap_seconds: row.gap_ms_sum / 1000.0,
        });
        let mut gains: Vec<_> =
            tables.rows(&BYPASS).map(|row| (row.cache_bytes, row.traffic().as_floats())).collect();
        gains.sort_by_key(|(cache_bytes, _)| *cache_bytes);
        Self {
            gains,
            largest_object: summary.largest_object,
            exact_from: summary.exact_from,
            ..Self::new(header, summary.stack_bytes, segments.collect())
        }
    }

    /// This is the curve of `t2s`, which jumps at each row's mean distance.
    pub(super) fn estimated(descriptor: &Descriptor) -> Self {
        let segments = descriptor.rows.iter().map(|row| {
            let edge = row.distance_mib.max(1).saturating_mul(1 << 20);
            let spared =
                Traffic { requests: row.traffic.requests, bytes: row.traffic.bytes }.as_floats();
            Segment {
                from: edge,
                edge,
                spared,
                reuses: spared.requests,
                gap_seconds: spared.requests * row.gap as f64,
            }
        });
        let footprint = match descriptor.header.distinct_bytes {
            // A short header leaves this out, and then any cache is taken to fill.
            0 => u64::MAX,
            bytes => bytes,
        };
        Self::new(descriptor.header, footprint, segments.collect())
    }

    /// Turns each segment's own sums into running sums, and keeps segments from overlapping.
    fn new(header: Header, footprint: u64, mut segments: Vec<Segment>) -> Self {
        segments.sort_by_key(|segment| segment.edge);
        let mut previous = Segment::default();
        for segment in &mut segments {
            segment.from = segment.from.max(previous.edge);
            segment.spared += previous.spared;
            segment.reuses += previous.reuses;
            segment.gap_seconds += previous.gap_seconds;
            previous = *segment;
        }
        let demand = Traffic { requests: header.requests, bytes: header.bytes }.as_floats();
        let all_missed = Traffic { bytes: demand.bytes + header.inflation as f64, ..demand };
        Self {
            demand,
            all_missed,
            footprint,
            segments,
            gains: Vec::new(),
            largest_object: 0,
            exact_from: 0,
        }
    }

    /// What the origin gets from a cache of this size, and what that rests on.
    pub(super) fn at(&self, cache_bytes: u64) -> (Traffic<f64>, Basis) {
        let fitting = self.sums_through(cache_bytes);
        let mut spared = fitting.spared;
        let mut basis = self.basis_if_measured(cache_bytes);
        if (1..self.largest_object).contains(&cache_bytes) {
            spared += self.gain_at(cache_bytes);
            if cache_bytes != edge_at_or_above(cache_bytes) {
                basis = basis.and(Basis::Interpolated);
            }
        }
        let next = self.segments.get(self.count_fitting(cache_bytes));
        if let Some(next) = next.filter(|next| next.from < cache_bytes) {
            let share = (cache_bytes - next.from) as f64 / (next.edge - next.from) as f64;
            spared += (next.spared - fitting.spared) * share;
            basis = basis.and(Basis::Interpolated);
        }
        (self.all_missed - spared, basis)
    }

    /// What the stack's count of the hits is worth at this very size.
    pub(super) fn basis_if_measured(&self, cache_bytes: u64) -> Basis {
        let may_lack_gains = (1..self.exact_from.min(self.largest_object)).contains(&cache_bytes);
        if may_lack_gains { Basis::LowerBound } else { Basis::Exact }
    }

    /// Between two edges it is interpolated.
    fn gain_at(&self, cache_bytes: u64) -> Traffic<f64> {
        let at_edge = |edge: u64| {
            let found = self.gains.binary_search_by_key(&edge, |(cache_bytes, _)| *cache_bytes);
            found.map_or_else(|_| Traffic::default(), |index| self.gains[index].1)
        };
        let low = lower_edge(cache_bytes);
        let high = edge_at_or_above(cache_bytes);
        let share = (cache_bytes - low) as f64 / (high - low) as f64;
        at_edge(low) + (at_edge(high) - at_edge(low)) * share
    }

    /// The size past which more room adds nothing.
    pub(super) fn saturation(&self) -> u64 {
        self.segments.last().map_or(0, |segment| segment.edge)
    }

    /// The smallest size that reaches the target without interpolation.
    pub(super) fn smallest_for(&self, target: HitTarget) -> Option<u64> {
        let falls_short = |size: u64| !target.is_met(self.demand, self.at(size).0);
        // Below the largest object the curve can fall, as a larger cache lets in a larger object.
        let edges = self.segments.iter().map(|segment| segment.edge);
        let uneven = edges.take_while(|edge| *edge < self.largest_object);
        let rising = &self.segments[uneven.clone().count()..];
        let gaining = self.gains.iter().map(|(cache_bytes, _)| *cache_bytes);
        let first_uneven = uneven.chain(gaining).filter(|size| !falls_short(*size)).min();
        let too_small = rising.partition_point(|segment| falls_short(segment.edge));
        first_uneven.or(rising.get(too_small).map(|segment| segment.edge))
    }

    fn count_fitting(&self, size: u64) -> usize {
        self.segments.partition_point(|segment| segment.edge <= size)
    }

    /// The sums over all segments that fit wholly in a cache of this size.
    fn sums_through(&self, size: u64) -> Segment {
        self.segments[..self.count_fitting(size)].last().copied().unwrap_or_default()
    }

    /// A reuse whose distance is about the cache's size comes just as its object is evicted, so
    /// its gap is the cache's age. This takes the narrowest band of distances with enough reuses.
    pub(super) fn age_seconds(&self, size: u64) -> Option<f64> {
        for (band_factor, min_reuses) in [(1.05, 20.0), (1.25, 20.0), (2.0, 1.0)] {
            let low = self.sums_through((size as f64 / band_factor) as u64);
            let high = self.sums_through((size as f64 * band_factor) as u64);
            let reuses = high.reuses - low.reuses;
            if reuses >= min_reuses {
                return Some((high.gap_seconds - low.gap_seconds) / reuses);
            }
        }
        None
    }
}

#[test]
fn any_histogram_gives_finite_answers() {
    use rand::seq::IndexedRandom;
    use rand::{Rng, SeedableRng};

    use crate::tables::HistogramRow;

    let numbers = [0, 1, 2, 129, 1000, 1001, 1 << 40, u64::MAX - 1, u64::MAX];
    let mut random = rand_chacha::ChaCha8Rng::seed_from_u64(1);
    for _ in 0..2000 {
        let count = random.random_range(0..8);
        let mut any = || *numbers.choose(&mut random).unwrap();
        let header = Header::from_numbers(std::array::from_fn(|_| any()));
        let summary = Summary { stack_bytes: any(), largest_object: any(), ..Summary::default() };
        let row = |_| HistogramRow {
            unit: BY_BYTES.into(),
            distance: any(),
            requests: any(),
            bytes: any(),
            reuses: any(),
            ..HistogramRow::default()
        };
        let mut tables = Tables::default();
        tables.add(&HISTOGRAM, (0..count).map(row));
        let curve = StackCurve::measured(header, &summary, &tables);
        curve.smallest_for(HitTarget::of_requests(0.5));
        for size in numbers {
            assert!(curve.at(size).0.requests.is_finite(), "{tables:?} at {size}");
        }
    }
}
