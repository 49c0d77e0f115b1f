//! What a cache of a given size would do, from an exact histogram or from a descriptor alone.

use serde::Serialize;

use crate::exact::{Bucket, lower_edge};
use crate::{Descriptor, Header};

/// From the most to the least certain.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Basis {
    Exact,
    /// Between two exact sizes that are at most 1.6% apart.
    Interpolated,
    Sampled,
    /// From each gap's mean distance.
    Estimated,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Metric {
    Requests,
    Bytes,
}

#[derive(Clone, Debug)]
pub struct Sizing {
    pub header: Header,
    pub basis: Basis,
    /// A larger cache never fills.
    pub footprint: u64,
    steps: Vec<Step>,
}

/// Reuses with distances above `from` and up to `edge`. The sums run through this step.
#[derive(Clone, Copy, Debug, Default)]
struct Step {
    from: u64,
    edge: u64,
    hits: f64,
    spared_bytes: f64,
    reuses: f64,
    gap_seconds: f64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Answer {
    pub cache_bytes: u64,
    pub hit_ratio: f64,
    /// Below 0 where a cache fetches whole objects to serve small ranges.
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
}

/// The share of `whole` that does not go to the origin.
pub fn ratio_kept(origin: f64, whole: f64) -> f64 {
    if whole > 0.0 { (whole - origin) / whole } else { 0.0 }
}

impl Sizing {
    pub fn measured(header: Header, buckets: &[Bucket], stack_bytes: u64, sampled: bool) -> Self {
        let steps = running(buckets.iter().map(|bucket| Step {
            from: lower_edge(bucket.edge),
            edge: bucket.edge,
            hits: bucket.requests as f64,
            spared_bytes: bucket.bytes as f64,
            reuses: bucket.reuses as f64,
            gap_seconds: bucket.reuses as f64 * bucket.age_ms as f64 / 1000.0,
        }));
        Self {
            header,
            basis: if sampled { Basis::Sampled } else { Basis::Exact },
            footprint: stack_bytes,
            steps,
        }
    }

    /// The curve of `t2s`.
    pub fn estimated(descriptor: &Descriptor) -> Self {
        let mut rows: Vec<_> = descriptor.rows.iter().collect();
        rows.sort_by_key(|row| row.distance_mib);
        let steps = running(rows.into_iter().map(|row| {
            let (edge, requests) =
                (row.distance_mib.max(1).saturating_mul(1 << 20), row.traffic.requests as f64);
            let (spared_bytes, gap_seconds) = (row.traffic.bytes as f64, requests * row.gap as f64);
            Step { from: edge, edge, hits: requests, spared_bytes, reuses: requests, gap_seconds }
        }));
        // A short header has no distinct bytes.
        let footprint =
            Some(descriptor.header.distinct_bytes).filter(|bytes| *bytes > 0).unwrap_or(u64::MAX);
        Self { header: descriptor.header, basis: Basis::Estimated, footprint, steps }
    }

    pub fn at(&self, cache_bytes: u64) -> Answer {
        let (below, next) = self.through(cache_bytes);
        let inside = next.filter(|next| next.from < cache_bytes);
        let part = inside
            .map_or(0.0, |next| (cache_bytes - next.from) as f64 / (next.edge - next.from) as f64);
        let value = |of: fn(&Step) -> f64| {
            of(&below) + inside.map_or(0.0, |next| part * (of(next) - of(&below)))
        };
        let Header { requests, bytes, inflation, .. } = self.header;
        let origin_requests = requests as f64 - value(|step| step.hits);
        let origin_bytes = bytes as f64 + inflation as f64 - value(|step| step.spared_bytes);
        let fills = cache_bytes < self.footprint;
        Answer {
            cache_bytes,
            hit_ratio: ratio_kept(origin_requests, requests as f64),
            byte_hit_ratio: ratio_kept(origin_bytes, bytes as f64),
            origin_requests,
            origin_bytes,
            age_seconds: self.age(cache_bytes).filter(|_| fills),
            fills,
            basis: self.basis.max(if inside.is_some() {
                Basis::Interpolated
            } else {
                Basis::Exact
            }),
        }
    }

    /// The size past which more room adds nothing.
    pub fn saturation(&self) -> u64 {
        self.steps.last().map_or(0, |step| step.edge)
    }

    /// The smallest size that reaches the ratio without interpolation.
    pub fn smallest_for(&self, metric: Metric, ratio: f64) -> Option<u64> {
        let falls_short = |size: u64| self.at(size).ratio(metric) < ratio - 1e-12;
        match falls_short(0) {
            true => self
                .steps
                .get(self.steps.partition_point(|step| falls_short(step.edge)))
                .map(|step| step.edge),
            false => Some(0),
        }
    }

    /// The sums through the last step that fits, and the step after.
    fn through(&self, size: u64) -> (Step, Option<&Step>) {
        let fitting = self.steps.partition_point(|step| step.edge <= size);
        (self.steps[..fitting].last().copied().unwrap_or_default(), self.steps.get(fitting))
    }

    /// The mean gap of the reuses that only just fit or miss, from as narrow a band as has a few.
    fn age(&self, size: u64) -> Option<f64> {
        [(1.05, 20.0), (1.25, 20.0), (2.0, 1.0)].into_iter().find_map(|(width, fewest)| {
            let [low, high] =
                [size as f64 / width, size as f64 * width].map(|end| self.through(end as u64).0);
            let reuses = high.reuses - low.reuses;
            (reuses >= fewest).then(|| (high.gap_seconds - low.gap_seconds) / reuses)
        })
    }
}

fn running(steps: impl Iterator<Item = Step>) -> Vec<Step> {
    let add = |sum: &mut Step, step: Step| {
        *sum = Step {
            from: step.from.max(sum.edge),
            edge: step.edge,
            hits: sum.hits + step.hits,
            spared_bytes: sum.spared_bytes + step.spared_bytes,
            reuses: sum.reuses + step.reuses,
            gap_seconds: sum.gap_seconds + step.gap_seconds,
        };
        Some(*sum)
    };
    steps.scan(Step::default(), add).collect()
}
