//! What a cache of a given size would do, from an exact histogram or from a descriptor alone.

use serde::{Deserialize, Serialize};

use crate::descriptor::{Descriptor, Header};
use crate::exact::{Bucket, Gain, edge_at_or_above, lower_edge};

/// Ratios are sums of floats, so one that is this close to its target has reached it.
pub const RATIO_TOLERANCE: f64 = 1e-12;

/// What an answer rests on, from the most to the least certain.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Basis {
    /// A cache of this very size was simulated.
    Simulated,
    /// The LRU stack gives this very size.
    Exact,
    /// The size lies between two near sizes that are exact.
    Interpolated,
    /// So many objects are larger than the cache that only some of what refusing them gains is known.
    #[serde(rename = "lower_bound")]
    LowerBound,
    /// It takes a simulation, and no size near this one had one.
    Rough,
    /// Some requests are for ranges of objects whose size the logs do not give.
    Ranges,
    /// The run left out damaged files.
    Partial,
    /// The run replayed a sample of the objects.
    Sampled,
    /// Only a descriptor is known, so each gap's traffic is placed at its mean distance.
    #[default]
    Estimated,
}

impl Basis {
    pub fn is_exact(self) -> bool {
        self <= Self::Exact
    }
}

/// What a hit ratio is a share of.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Metric {
    Requests,
    Bytes,
}

impl Metric {
    pub fn noun(self) -> &'static str {
        match self {
            Self::Requests => "requests",
            Self::Bytes => "bytes",
        }
    }
}

/// One cache's hit ratio curve.
#[derive(Clone, Debug)]
pub struct Sizing {
    pub header: Header,
    pub basis: Basis,
    /// The bytes of all distinct objects. A larger cache never fills.
    pub footprint: u64,
    /// By rising distance. The sums of each include those of all before it.
    segments: Vec<Segment>,
    oversized: Oversized,
}

/// What a replay found about caches that are smaller than some objects.
#[derive(Clone, Debug, Default)]
pub struct Oversized {
    pub gains: Vec<Gain>,
    pub largest_object: u64,
    pub exact_from: u64,
}

impl Oversized {
    /// The hits and the spared bytes that a cache gains. Between two edges they are interpolated.
    fn gain_at(&self, cache_bytes: u64) -> (f64, f64) {
        let at_edge = |edge| match self.gains.binary_search_by_key(&edge, |gain| gain.cache_bytes) {
            Ok(place) => self.gains[place],
            Err(_) => Gain::default(),
        };
        if cache_bytes == 0 || cache_bytes >= self.largest_object {
            return (0.0, 0.0);
        }
        let (low, high) = (lower_edge(cache_bytes), edge_at_or_above(cache_bytes));
        let share = (cache_bytes - low) as f64 / (high - low) as f64;
        let between = |low: u64, high: u64| low as f64 + share * (high as f64 - low as f64);
        let (low, high) = (at_edge(low), at_edge(high));
        (between(low.requests, high.requests), between(low.bytes, high.bytes))
    }

    fn basis_at(&self, cache_bytes: u64) -> Basis {
        if cache_bytes == 0 || cache_bytes >= self.largest_object {
            Basis::Exact
        } else if cache_bytes < self.exact_from {
            Basis::LowerBound
        } else if cache_bytes == edge_at_or_above(cache_bytes) {
            Basis::Exact
        } else {
            Basis::Interpolated
        }
    }
}

/// A stretch of the curve: the distances above `from`, up to and including `edge`.
#[derive(Clone, Copy, Debug, Default)]
struct Segment {
    from: u64,
    edge: u64,
    hits: f64,
    spared_bytes: f64,
    reuses: f64,
    gap_seconds: f64,
}

/// What a cache of one size would do.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Answer {
    pub cache_bytes: u64,
    pub hit_ratio: f64,
    /// It is below 0 where a cache fetches whole objects to serve small ranges.
    pub byte_hit_ratio: f64,
    pub origin_requests: f64,
    pub origin_bytes: f64,
    /// How long an object that is not requested again stays.
    pub age_seconds: Option<f64>,
    /// Whether the log has enough content to fill the cache.
    pub fills: bool,
    pub basis: Basis,
}

impl Answer {
    pub fn ratio(&self, metric: Metric) -> f64 {
        match metric {
            Metric::Requests => self.hit_ratio,
            Metric::Bytes => self.byte_hit_ratio,
        }
    }

    pub fn reaches(&self, metric: Metric, ratio: f64) -> bool {
        self.ratio(metric) >= ratio - RATIO_TOLERANCE
    }
}

/// The share of `whole` that does not go to the origin.
pub fn ratio_kept(origin: f64, whole: f64) -> f64 {
    if whole > 0.0 { (whole - origin) / whole } else { 0.0 }
}

impl Sizing {
    /// The curve of a run's histogram. The buckets come from a file, so they may be in any order.
    pub fn measured(header: Header, buckets: &[Bucket], stack_bytes: u64, basis: Basis) -> Self {
        let mut segments: Vec<_> = buckets
            .iter()
            .map(|bucket| Segment {
                from: lower_edge(bucket.edge),
                edge: bucket.edge,
                hits: bucket.requests as f64,
                spared_bytes: bucket.bytes as f64,
                reuses: bucket.reuses as f64,
                gap_seconds: bucket.reuses as f64 * bucket.age_ms as f64 / 1000.0,
            })
            .collect();
        segments.sort_by_key(|segment| segment.edge);
        accumulate(&mut segments);
        Self { header, basis, footprint: stack_bytes, segments, oversized: Oversized::default() }
    }

    /// The curve of a cache that passes on the objects that are larger than itself.
    pub fn passing_on(self, mut oversized: Oversized) -> Self {
        oversized.gains.sort_by_key(|gain| gain.cache_bytes);
        Self { oversized, ..self }
    }

    /// The curve of `t2s`, which jumps at each row's mean distance.
    pub fn estimated(descriptor: &Descriptor) -> Self {
        let mut rows: Vec<_> = descriptor.rows.iter().collect();
        rows.sort_by_key(|row| row.distance_mib);
        let mut segments = Vec::with_capacity(rows.len());
        for row in rows {
            let edge = row.distance_mib.max(1).saturating_mul(1 << 20);
            let requests = row.traffic.requests as f64;
            segments.push(Segment {
                from: edge,
                edge,
                hits: requests,
                spared_bytes: row.traffic.bytes as f64,
                reuses: requests,
                gap_seconds: requests * row.gap as f64,
            });
        }
        accumulate(&mut segments);
        let footprint = match descriptor.header.distinct_bytes {
            // A short header leaves this out, and then any cache is taken to fill.
            0 => u64::MAX,
            bytes => bytes,
        };
        Self {
            header: descriptor.header,
            basis: Basis::Estimated,
            footprint,
            segments,
            oversized: Oversized::default(),
        }
    }

    pub fn at(&self, cache_bytes: u64) -> Answer {
        let fitting = self.sums_through(cache_bytes);
        let (gained_hits, gained_bytes) = self.oversized.gain_at(cache_bytes);
        let mut hits = fitting.hits + gained_hits;
        let mut spared_bytes = fitting.spared_bytes + gained_bytes;
        let mut basis = self.basis.max(self.oversized.basis_at(cache_bytes));
        let next = self.segments.get(self.count_fitting(cache_bytes));
        if let Some(next) = next.filter(|next| next.from < cache_bytes) {
            let share = (cache_bytes - next.from) as f64 / (next.edge - next.from) as f64;
            hits += share * (next.hits - fitting.hits);
            spared_bytes += share * (next.spared_bytes - fitting.spared_bytes);
            basis = basis.max(Basis::Interpolated);
        }

        let Header { requests, bytes, inflation, .. } = self.header;
        let origin_requests = requests as f64 - hits;
        let origin_bytes = bytes as f64 + inflation as f64 - spared_bytes;
        let fills = cache_bytes < self.footprint;
        Answer {
            cache_bytes,
            hit_ratio: ratio_kept(origin_requests, requests as f64),
            byte_hit_ratio: ratio_kept(origin_bytes, bytes as f64),
            origin_requests,
            origin_bytes,
            age_seconds: if fills { self.age_seconds(cache_bytes) } else { None },
            fills,
            basis,
        }
    }

    /// The size past which more room adds nothing.
    pub fn saturation(&self) -> u64 {
        self.segments.last().map_or(0, |segment| segment.edge)
    }

    /// The smallest size that reaches the ratio without interpolation.
    pub fn smallest_for(&self, metric: Metric, ratio: f64) -> Option<u64> {
        let falls_short = |size: u64| !self.at(size).reaches(metric, ratio);
        if !falls_short(0) {
            return Some(0);
        }
        // Below the largest object the curve can fall, as a larger cache lets in a larger object.
        let edges = self.segments.iter().map(|segment| segment.edge);
        let uneven = edges.take_while(|edge| *edge < self.oversized.largest_object);
        let rising = &self.segments[uneven.clone().count()..];
        let gaining = self.oversized.gains.iter().map(|gain| gain.cache_bytes);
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
    fn age_seconds(&self, size: u64) -> Option<f64> {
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

/// Turns each segment's own sums into running sums, and keeps segments from overlapping.
fn accumulate(segments: &mut [Segment]) {
    let mut previous = Segment::default();
    for segment in segments {
        segment.from = segment.from.max(previous.edge);
        segment.hits += previous.hits;
        segment.spared_bytes += previous.spared_bytes;
        segment.reuses += previous.reuses;
        segment.gap_seconds += previous.gap_seconds;
        previous = *segment;
    }
}

#[cfg(test)]
mod tests {
    use rand::seq::IndexedRandom;
    use rand::{Rng, SeedableRng};
    use rand_chacha::ChaCha8Rng;

    use super::*;

    #[test]
    fn a_partial_run_stays_partial_between_edges() {
        let bucket = Bucket { edge: 1 << 20, requests: 1, bytes: 1, reuses: 1, age_ms: 1 };
        let sizing = Sizing::measured(Header::default(), &[bucket], 0, Basis::Partial);
        assert_eq!(sizing.at((1 << 20) - 1).basis, Basis::Partial);
    }

    #[test]
    fn any_buckets_give_finite_answers() {
        let numbers = [0, 1, 2, 129, 1000, 1001, 1 << 40, u64::MAX - 1, u64::MAX];
        let mut random = ChaCha8Rng::seed_from_u64(1);
        for _ in 0..2000 {
            let count = random.random_range(0..8);
            let mut any = || *numbers.choose(&mut random).unwrap();
            let header = Header::from_numbers(std::array::from_fn(|_| any()));
            let bucket =
                |_| Bucket { edge: any(), requests: any(), bytes: any(), reuses: any(), age_ms: 1 };
            let buckets: Vec<_> = (0..count).map(bucket).collect();
            let sizing = Sizing::measured(header, &buckets, any(), Basis::Exact);
            sizing.smallest_for(Metric::Bytes, 0.5);
            for size in numbers {
                assert!(sizing.at(size).hit_ratio.is_finite(), "{buckets:?} at {size}");
            }
        }
    }
}
