//! How a cache model compares with plain LRU, so that a forecast for that gives one for the model.

use super::miss_curve::MissCurve;
use crate::base::Interval;
use crate::cache::{Model, PolicyName, Ranges, Stale};
use crate::traffic::Traffic;

/// An unlimited cache that misses this share more than LRU's is refusing objects, or letting them expire.
const NOTICEABLE_EXCESS: f64 = 0.05;
/// A size is compared with LRU's only if it holds at least this share of what had come before the warm part.
const LEAST_SHARE_COMPARED: f64 = 1.0 / 16.0;
/// A model that lets objects in late is forecast only if it already gets this share of LRU's hits.
const LEAST_SHARE_OF_HITS: f64 = 0.5;
/// A cache with a TTL fetches its busy objects again in each. Under Heaps' law, that costs as much as
/// keeping unused objects for only this share of the TTL.
const USEFUL_SHARE_OF_TTL: f64 = 0.25;

#[derive(Clone, Copy, Debug)]
pub(super) struct AgainstLru {
    /// The share of its size that holds the objects' own bytes.
    content_share: f64,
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
    const SAME: Self = Self {
        content_share: 1.0,
        least_content: 0.0,
        most_content: f64::INFINITY,
        longest_useful_stay: Traffic { requests: f64::INFINITY, bytes: f64::INFINITY },
        share_gained: Traffic { requests: 1.0, bytes: 1.0 },
        ages_as_lru: true,
        policy: None,
    };

    /// Both curves are of one class's warm part, over which the log's `footprint` grew as given. `None` if the log cannot
    /// tell, as where that takes a simulation at a size that had filled by then, and there was none.
    pub(super) fn of(
        own: &MissCurve,
        lru: &MissCurve,
        footprint: Interval,
        mean_size: f64,
    ) -> Option<Self> {
        let Some(model) = &own.history()?.model else { return Some(Self::SAME) };
        let [(unlimited, _), (cold, _)] = [own, lru].map(|curve| curve.measured_at(u64::MAX));
        let mut against_lru = Self::of_options(model, mean_size);
        let excludes_some = unlimited.requests > (1.0 + NOTICEABLE_EXCESS) * cold.requests;
        if model.policy == PolicyName::Lru && !excludes_some {
            return Some(against_lru);
        }
        if model.delays_admission() {
            // It misses each object's first few requests, and those become rarer as its first one does.
            let [hits, hits_of_lru] =
                [unlimited, cold].map(|origin| own.demand.requests - origin.requests);
            let excludes_others = model.max_object < u64::MAX || model.ranges == Ranges::Pass;
            against_lru.share_gained = unlimited.factor_from(cold);
            // It holds only a part of the objects, so its room goes further. That part grows as it runs.
            let room_used = own.point_sizes().find(|size| *size > 0 && !own.fills(*size));
            let share_admitted = against_lru.content_of(room_used?) / footprint.high;
            against_lru.content_share /= share_admitted.clamp(LEAST_SHARE_COMPARED, 1.0).sqrt();
            return (!excludes_others && hits >= LEAST_SHARE_OF_HITS * hits_of_lru)
                .then_some(against_lru);
        }

        let filled_bytes = footprint.low;
        // The smaller of two sizes leaves more hits to compare.
        let most = if excludes_some { filled_bytes / 2.0 } else { filled_bytes };
        let compared = LEAST_SHARE_COMPARED * filled_bytes..=most;
        let is_fit = |size: &u64| {
            compared.contains(&against_lru.content_of(*size)) && !own.was_filling(*size)
        };
        let size = own.point_sizes().filter(is_fit).last()?;
        let (of_model, _) = own.measured_at(size);
        let (of_lru, _) = lru.measured_at(against_lru.content_of(size) as u64);
        if excludes_some {
            let shares = (of_model - unlimited).share_of(of_lru - cold);
            let most = unlimited.share_of(cold).map(|share| share.min(1.0));
            against_lru.share_gained =
                Traffic::from_fn(|metric| shares[metric].clamp(0.0, most[metric]));
        }
        if model.policy != PolicyName::Lru {
            let as_lru = unlimited + (of_lru - cold) * against_lru.share_gained;
            against_lru.policy = Some(OtherPolicy {
                may_hoard: model.policy == PolicyName::Sieve,
                unlimited,
                excess: (of_model - as_lru).share_of(of_lru),
            });
        }
        Some(against_lru)
    }

    fn of_options(model: &Model, mean_size: f64) -> Self {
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
