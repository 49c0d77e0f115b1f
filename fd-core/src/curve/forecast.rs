//! What a cache does once it has run for long, at the sizes that were still filling in the warm part.
//!
//! Such a cache misses the requests for objects that the log had not shown. A real one would have held
//! some of those from before the log, and the [`Tail`] of the class's LRU curve says how many. That
//! *gain* is taken off the measured misses. Another model follows by how it [compares](AgainstLru) with LRU.

use std::fmt::Debug;
use std::sync::Arc;

use super::against_lru::AgainstLru;
use super::tail::Tail;
use crate::base::Interval;
use crate::base::sizes::{MAX_CACHE_BYTES, edge_at_or_above};
use crate::traffic::Traffic;

/// A forecast reaches the size that this many times the log would fill. The benchmark tests it that far.
pub const REACH_IN_LOGS: f64 = 10.0;
/// The true gain is taken to be between these multiples of the forecast one. They and the
/// [spread](super::evidence::Evidence::spread) were set on the CRAN log and on generated ones.
const TRUE_GAIN: Interval = Interval { low: 0.4, high: 1.7 };
/// The warm part's first requests are taken in so many parts, by how much had come before them.
pub(super) const PARTS: usize = 8;

/// All that a forecast needs of a curve once it has been [fitted](super::fit).
pub(super) trait Measured: Debug + Send + Sync {
    /// What the origin got from a cache of this size.
    fn origin_at(&self, cache_bytes: u64) -> Traffic<f64>;
}

#[derive(Clone, Debug)]
pub(super) struct Forecast {
    /// The class's LRU curve of the warm part.
    pub(super) lru: Arc<dyn Measured>,
    pub(super) tail: Tail,
    /// What an unlimited LRU cache fetches in the warm part.
    pub(super) cold: Traffic<f64>,
    /// For each part of that, the tail's misses at the size that an unlimited cache then had.
    pub(super) misses_of_parts: [Traffic<f64>; PARTS],
    /// The requests and the bytes that the tail is measured on, for each one of the warm part.
    pub(super) measured_share: Traffic<f64>,
    /// The bytes of all the log's objects.
    pub(super) footprint: f64,
    pub(super) mean_size: f64,
    pub(super) spread: Traffic<f64>,
    pub(super) seconds_per_age: f64,
    pub(super) against_lru: AgainstLru,
    /// The model gains nothing past these sizes of an LRU cache.
    pub(super) most_useful: Traffic<f64>,
    /// The size past which it forecasts no more gain. `None` if it forecasts none at all.
    pub(super) reach_bytes: Option<u64>,
}

impl Forecast {
    pub(super) fn find_reach(&mut self) {
        let size_at = |seconds: f64| self.tail.at_age(seconds / self.seconds_per_age).cache_bytes;
        let most_content = self.against_lru.most_content;
        self.most_useful =
            self.against_lru.longest_useful_stay.map(|seconds| size_at(seconds).min(most_content));
        self.reach_bytes = self.find_reach_bytes();
    }

    /// This forecast with the reach that it would have from a log `factor` times as long.
    pub(super) fn with_longer_log(&self, factor: f64) -> Self {
        let mut longer = self.clone();
        longer.tail.continue_to(factor * self.tail.end().age);
        longer.find_reach();
        longer
    }

    /// The first requests of the warm part that a running LRU cache would have had the objects for.
    fn lru_gain(&self, content: f64) -> Traffic<f64> {
        let Traffic { requests, bytes } = self.most_useful.map(|most| most.min(content));
        let misses = match requests == bytes {
            true => self.tail.at_size(bytes).misses,
            false => Traffic {
                requests: self.tail.at_size(requests).misses.requests,
                bytes: self.tail.at_size(bytes).misses.bytes,
            },
        };
        // A cycle's misses fall in one step, which the tail smooths. The reuses beyond this size still miss.
        let further = (self.lru.origin_at(content as u64) - self.cold) * self.measured_share;
        let misses = Traffic::from_fn(|metric| misses[metric].max(further[metric]));
        let spared = |then: &Traffic<f64>| (*then - misses).at_least_zero().share_of(*then);
        self.misses_of_parts.iter().map(spared).sum::<Traffic<f64>>()
            * self.cold
            * (1.0 / PARTS as f64)
    }

    /// The most bytes of the warm part's first requests that would not have been the first in a longer log.
    pub(super) fn most_known_earlier(&self) -> f64 {
        (TRUE_GAIN.high * self.lru_gain(f64::INFINITY).bytes).min(self.cold.bytes)
    }

    /// What the origin gets from a cache of this size, which gets `measured` in the warm part.
    pub(super) fn origin(&self, cache_bytes: u64, measured: Traffic<f64>) -> Traffic<f64> {
        self.parts(cache_bytes, measured).total()
    }

    fn parts(&self, cache_bytes: u64, measured: Traffic<f64>) -> Parts {
        let AgainstLru { share_gained, policy, .. } = self.against_lru;
        let content = self.against_lru.content_of(cache_bytes);
        let lru_gain = self.lru_gain(content);
        let gain = lru_gain * share_gained;
        let Some(policy) = policy else {
            return Parts { from_cold: measured, gain, of_policy: Traffic::default() };
        };
        let of_lru = self.lru.origin_at(content as u64);
        let from_cold = policy.unlimited + (of_lru - self.cold) * share_gained;
        // A policy that beats LRU still misses what is new, so it gains no more than any size of that.
        let left_to_gain = of_lru - lru_gain - (self.cold - self.lru_gain(f64::INFINITY));
        let of_policy = (of_lru - lru_gain) * policy.excess;
        let of_policy =
            Traffic::from_fn(|metric| of_policy[metric].max(-left_to_gain[metric].max(0.0)));
        Parts { from_cold, gain, of_policy }
    }

    /// `most` is what the origin gets from a cache that holds nothing.
    pub(super) fn interval(
        &self,
        cache_bytes: u64,
        measured: Traffic<f64>,
        most: Traffic<f64>,
    ) -> Traffic<Interval> {
        let parts = self.parts(cache_bytes, measured);
        let Parts { from_cold, gain, of_policy } = parts;
        let may_hoard = self.against_lru.policy.is_some_and(|policy| policy.may_hoard);
        let least_gained = if may_hoard { 0.0 } else { TRUE_GAIN.low };
        Traffic::from_fn(|metric| {
            let cold = self.cold[metric] * self.against_lru.share_gained[metric].max(1.0);
            let cold = cold.min(from_cold[metric]);
            let factor = self.spread[metric].exp();
            let fewest = (cold - TRUE_GAIN.high * gain[metric]).max(0.0) / factor;
            let most_cold = (cold - least_gained * gain[metric]).max(0.0) * factor;
            // The policy's own part may vanish, or double.
            let of_policy = 2.0 * of_policy[metric];
            let others = from_cold[metric] - cold;
            let forecast = parts.total()[metric];
            Interval {
                low: (others + fewest + of_policy.min(0.0)).clamp(0.0, forecast),
                high: (others + most_cold + of_policy.max(0.0)).min(most[metric]).max(forecast),
            }
        })
    }

    /// The size that the log's own objects fill.
    pub(super) fn footprint_bytes(&self) -> f64 {
        self.against_lru.size_for(self.footprint)
    }

    fn find_reach_bytes(&self) -> Option<u64> {
        let gain = self.lru_gain(f64::INFINITY) * self.against_lru.share_gained;
        let content = self.most_useful.requests.max(self.most_useful.bytes);
        let size = (self.against_lru.size_for(content) as u64).min(MAX_CACHE_BYTES);
        (gain.requests >= 1.0 || gain.bytes >= 1.0).then(|| edge_at_or_above(size))
    }

    /// How long an unused object stays in an LRU cache at the end of the tail.
    pub(super) fn reach_seconds(&self) -> f64 {
        self.tail.end().age * self.seconds_per_age
    }

    /// Whether the misses were still falling where the tail ends, and nothing else keeps the model from gaining.
    pub(super) fn is_cut_short(&self) -> bool {
        let end = self.tail.end();
        let earlier = self.tail.at_age(end.age / 2.0);
        let is_model_done = self.most_useful.requests.max(self.most_useful.bytes) < end.cache_bytes;
        let gain = (earlier.misses - end.misses) * self.against_lru.share_gained;
        gain.requests >= 1.0 && !is_model_done
    }

    /// How long an unused object stays in an LRU cache of this size. `None` past the tail's end.
    pub(super) fn age_seconds(&self, cache_bytes: u64) -> Option<f64> {
        let content = self.against_lru.content_of(cache_bytes);
        let is_known = content <= self.tail.end().cache_bytes && self.against_lru.ages_as_lru;
        is_known.then(|| self.tail.at_size(content).age * self.seconds_per_age)
    }

    /// How many more objects than the log's a cache of this size holds, as far as the forecast reaches.
    pub(super) fn more_objects(&self, cache_bytes: u64) -> f64 {
        let content = self.against_lru.content_of(cache_bytes).min(self.most_useful.bytes);
        (content - self.footprint).max(0.0) / self.mean_size
    }
}

/// What a forecast is the sum of.
#[derive(Clone, Copy)]
struct Parts {
    /// What the cache fetches if it has nothing from before the log, and evicts as LRU does.
    from_cold: Traffic<f64>,
    gain: Traffic<f64>,
    /// What its own policy adds to that. It is below 0 for one that beats LRU.
    of_policy: Traffic<f64>,
}

impl Parts {
    fn total(self) -> Traffic<f64> {
        (self.from_cold - self.gain + self.of_policy).at_least_zero()
    }
}
