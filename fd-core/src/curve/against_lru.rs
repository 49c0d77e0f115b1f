//! How a cache model compares with plain LRU, so that a forecast for that gives one for the model.

use crate::cache::{Model, PolicyName, Stale};
use crate::traffic::Traffic;

/// A cache with a TTL fetches its busy objects again in each. Under Heaps' law, that costs as much as
/// keeping unused objects for only this share of the TTL.
const USEFUL_SHARE_OF_TTL: f64 = 0.25;

#[derive(Clone, Copy, Debug)]
pub(super) struct AgainstLru {
    /// The share of its size that holds the objects' own bytes.
    pub(super) content_share: f64,
    /// What all its RAM holds, whatever its size.
    least_content: f64,
    /// What fills its index.
    pub(super) most_content: f64,
    /// The seconds after which an unused object no longer spares the origin a request, or its bytes.
    pub(super) longest_useful_stay: Traffic<f64>,
    /// What it gains for each of LRU's hits on objects that were last used long ago.
    pub(super) share_gained: Traffic<f64>,
    /// Whether an unused object stays as long as in an LRU cache that holds as much.
    pub(super) ages_as_lru: bool,
    /// The model's policy, or `None` if it evicts as LRU does.
    pub(super) policy: Option<OtherPolicy>,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct OtherPolicy {
    /// What it fetches in the warm part if it never evicts.
    pub(super) unlimited: Traffic<f64>,
    /// What its order of eviction adds to the misses, as a share of LRU's.
    pub(super) excess: Traffic<f64>,
    /// SIEVE keeps what was once popular for as long as new objects keep its hand busy. Where popularity
    /// moves on, that slowly takes all of its gain, and a short log cannot show it.
    pub(super) may_hoard: bool,
}

impl AgainstLru {
    pub(super) const SAME: Self = Self {
        content_share: 1.0,
        least_content: 0.0,
        most_content: f64::INFINITY,
        longest_useful_stay: Traffic { requests: f64::INFINITY, bytes: f64::INFINITY },
        share_gained: Traffic { requests: 1.0, bytes: 1.0 },
        ages_as_lru: true,
        policy: None,
    };

    pub(super) fn of_options(model: &Model, mean_size: f64) -> Self {
        const SOME_SIZE: u64 = 1 << 40;
        let usable = model.capacity(SOME_SIZE) as f64 / SOME_SIZE as f64;
        let seconds = |ms: Option<u64>| ms.map_or(f64::INFINITY, |ms| ms as f64 / 1000.0);
        let while_held = seconds(model.idle_ms);
        let while_fresh = while_held.min(USEFUL_SHARE_OF_TTL * seconds(model.ttl_ms));
        Self {
            content_share: usable * mean_size.ceil()
                / model.room_for(mean_size.ceil() as u64) as f64,
            ages_as_lru: model.policy == PolicyName::Lru && !model.delays_admission(),
            least_content: model.ram as f64,
            most_content: model.max_objects as f64 * mean_size,
            longest_useful_stay: Traffic {
                requests: while_fresh,
                bytes: if model.stale == Stale::Refetch { while_fresh } else { while_held },
            },
            ..Self::SAME
        }
    }

    /// The size of the plain LRU cache that holds as much as the model does at this size.
    pub(super) fn content_of(&self, cache_bytes: u64) -> f64 {
        (cache_bytes as f64 * self.content_share).max(self.least_content)
    }

    pub(super) fn size_for(&self, content: f64) -> f64 {
        content / self.content_share
    }
}
