//! Which objects a sample keeps beyond its 1 in N, and how sure its answers are.
//!
//! A few large objects can hold most of the bytes, and a plain sample has them or not by luck. So an
//! object of k MiB is kept k times as often, and stands for a kth as many others. That adds at most one
//! object for each N MiB of distinct bytes. Descriptors never see these *extra* objects.

use std::num::NonZeroU64;

use crate::counting::Options;
use crate::replay::scramble;
use crate::request::Request;

/// An object up to this size is kept only by the plain sample.
const PLAIN_SIZE: u64 = 1 << 20;
const GROUPS: usize = 32;
/// Student's t for 95%, with as many degrees of freedom as there are groups.
const DEVIATIONS: f64 = 2.04;

/// How many objects one of this size stands for, in a sample of 1 in `rate` that has extra objects.
#[inline]
fn weight_of(size: u64, rate: u64) -> u64 {
    if size <= PLAIN_SIZE { rate } else { (rate.saturating_mul(PLAIN_SIZE) / size).max(1) }
}

/// Whether to keep an object that the plain sample left out. `hash` is what that decided by.
#[inline]
pub fn is_extra(hash: u64, size: u64, rate: NonZeroU64) -> bool {
    if size <= PLAIN_SIZE {
        return false;
    }
    let plain_chance = 1.0 / rate.get() as f64;
    let chance = 1.0 / weight_of(size, rate.get()) as f64;
    let draw = (scramble(hash) >> 11) as f64 / (1_u64 << 53) as f64;
    draw * (1.0 - plain_chance) < chance - plain_chance
}

/// The weights of one replay's requests.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Weights {
    pub(crate) rate: u64,
    has_extras: bool,
    /// Of the plain sample's lines: all, and how many an extra object would have lost.
    lines: f64,
    lost_lines: f64,
}

impl Weights {
    pub(crate) fn new(options: &Options, rate: NonZeroU64) -> Self {
        Self {
            rate: rate.get(),
            has_extras: options.draw_seed.is_some(),
            lines: 0.0,
            lost_lines: 0.0,
        }
    }

    /// How many requests this one stands for, and how many objects its object does.
    ///
    /// The scan knows only each line's own size. So an extra object may lose the lines that are smaller
    /// than it, and those of the plain sample stand for them.
    #[inline]
    pub(crate) fn of(&mut self, request: &Request, object_size: u64) -> [u64; 2] {
        if !self.has_extras || self.rate == 1 {
            return [self.rate; 2];
        }
        let [of_line, of_object] =
            [request.size.unsigned_abs(), object_size].map(|size| weight_of(size, self.rate));
        if !request.is_extra {
            self.lines += 1.0;
            self.lost_lines += 1.0 - of_line.min(of_object) as f64 / of_line.max(of_object) as f64;
        }
        [of_line, of_object]
    }
}

/// Every request of one class in a short time, sampled or not.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Total {
    pub first_ms: u64,
    pub last_ms: u64,
    pub requests: u64,
    pub bytes: u64,
}

/// How far the truth may be from a sample's answer, 95 times in 100. All are 0 if that is not known.
#[derive(Clone, Copy, Debug, Default, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Margins {
    /// Of what the origin gets.
    pub requests: f64,
    pub bytes: f64,
    /// The answer may be that of a cache that is this much larger or smaller.
    pub cache_bytes: f64,
}

/// What a sample's misses say of their own variance.
///
/// Objects are drawn, and not requests, so the variance is a sum over objects of their squared misses
/// (Horvitz and Thompson, 1952). Each object adds its misses to one of a few groups with a random sign,
/// and the groups' squares then estimate that sum (Alon, Matias and Szegedy, 1996).
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct MissSketch {
    requests: [f64; GROUPS],
    bytes: [f64; GROUPS],
    weighted_requests: f64,
    weighted_bytes: f64,
    squared_bytes: f64,
}

/// What else the margins of one cache depend on.
#[derive(Clone, Copy, Debug)]
pub(crate) struct SampledCache {
    pub(crate) cache_bytes: u64,
    pub(crate) age_ms: Option<u64>,
    pub(crate) duration: u64,
    pub(crate) weights: Weights,
    /// The requests and bytes of the true log, and of the sample as it is scaled up.
    pub(crate) true_totals: [u64; 2],
    pub(crate) sample_totals: [u64; 2],
}

impl MissSketch {
    #[inline]
    pub(crate) fn add(&mut self, object: u32, weight: u64, miss_bytes: u64) {
        let hash = scramble(u64::from(object) + 1);
        let group = (hash >> 1) as usize % GROUPS;
        let sign = if hash & 1 == 0 { 1.0 } else { -1.0 };
        let weight = weight as f64;
        let bytes = miss_bytes as f64;
        let variance = weight * (weight - 1.0);
        self.requests[group] += sign * variance.sqrt();
        self.bytes[group] += sign * variance.sqrt() * bytes;
        self.weighted_requests += weight;
        self.weighted_bytes += weight * bytes;
        self.squared_bytes += variance * bytes * bytes;
    }

    pub(crate) fn merge(&mut self, other: &Self) {
        for group in 0..GROUPS {
            self.requests[group] += other.requests[group];
            self.bytes[group] += other.bytes[group];
        }
        self.weighted_requests += other.weighted_requests;
        self.weighted_bytes += other.weighted_bytes;
        self.squared_bytes += other.squared_bytes;
    }

    pub(crate) fn margins(&self, cache: SampledCache) -> Margins {
        // A distance is a sum of weighted sizes, and this is its variance for each byte.
        let lump_bytes = self.squared_bytes / self.weighted_bytes.max(1.0);
        // A sample cannot show an object that it lacks, so this allows for one that misses as often
        // as any can: once in e times the cache's age. The true totals bound it.
        let turnovers = cache
            .age_ms
            .map_or(0.0, |age_ms| cache.duration as f64 * 1000.0 / age_ms.max(1) as f64);
        let most_misses = turnovers / std::f64::consts::E;
        // As many of the misses may be hits that follow a line that was lost.
        let lost_share = cache.weights.lost_lines / cache.weights.lines.max(1.0);
        let margin = |groups: &[f64; GROUPS], lump: f64, metric: usize| {
            let unexplained = cache.true_totals[metric].abs_diff(cache.sample_totals[metric]);
            let unseen = lump + (most_misses * lump).min(unexplained as f64);
            let deviation = groups.iter().chain([&unseen]).map(|sum| sum * sum).sum::<f64>().sqrt();
            let misses = [self.weighted_requests, self.weighted_bytes][metric];
            (DEVIATIONS * deviation).hypot(lost_share * misses)
        };
        Margins {
            requests: margin(&self.requests, cache.weights.rate as f64, 0),
            bytes: margin(&self.bytes, lump_bytes, 1),
            cache_bytes: DEVIATIONS * (cache.cache_bytes as f64 * lump_bytes).sqrt(),
        }
    }
}

#[test]
fn an_object_is_kept_as_often_as_its_weight_says() {
    let rate = NonZeroU64::new(20).unwrap();
    for (mib, weight) in [(1, 20), (4, 5), (7, 2), (500, 1)] {
        let is_kept = |hash: &u64| *hash % rate == 0 || is_extra(*hash, mib << 20, rate);
        let kept = (0..200_000).map(scramble).filter(is_kept).count() as u64;
        assert_eq!(weight_of(mib << 20, rate.get()), weight);
        assert!((kept * weight).abs_diff(200_000) < 5000, "{mib} MiB: {kept}");
    }
}
