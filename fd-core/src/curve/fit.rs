//! Fits a [`Forecast`] to the curves that were measured.

use std::sync::Arc;

use super::against_lru::{AgainstLru, OtherPolicy};
use super::evidence::Evidence;
use super::forecast::{Forecast, Measured, PARTS, REACH_IN_LOGS};
use super::miss_curve::MissCurve;
use crate::base::Interval;
use crate::cache::{PolicyName, Ranges};
use crate::traffic::Traffic;

/// An unlimited cache that misses this share more than LRU's is refusing objects, or letting them expire.
const NOTICEABLE_EXCESS: f64 = 0.05;
/// A size is compared with LRU's only if it holds at least this share of what had come before the warm part.
const LEAST_SHARE_COMPARED: f64 = 1.0 / 16.0;
/// A model that lets objects in late is forecast only if it already gets this share of LRU's hits.
const LEAST_SHARE_OF_HITS: f64 = 0.5;

impl Measured for MissCurve {
    fn origin_at(&self, cache_bytes: u64) -> Traffic<f64> {
        self.measured_at(cache_bytes).0
    }
}

/// Both curves are of one class's warm part. `None` if the log shows too little.
pub(super) fn forecast(own: &MissCurve, lru: &MissCurve) -> Option<Forecast> {
    let (history, window) = lru.history().zip(lru.window())?;
    let warm = history.periods.partition_point(|period| period.seconds.end <= window.start);
    let read = |size, at_point: &dyn Fn(usize) -> Traffic<f64>| lru.near(size, at_point);
    let evidence = Evidence::new(history, &read, warm)?;
    let spread = evidence.spread();
    let mut tail = evidence.tail(spread, |size| lru.further_than(size))?;
    let footprint = evidence.footprint_from(warm);
    tail.continue_past_the_log();
    let age_at_the_end = tail.at_size(footprint.high).age;
    tail.continue_to(REACH_IN_LOGS * age_at_the_end);

    let log_seconds = window.clock.coverage.seconds() as f64;
    let seconds_per_age = match history.begins_warm {
        true => log_seconds * evidence.share_of_requests(),
        false => log_seconds / age_at_the_end,
    };
    let misses_of_parts = std::array::from_fn(|part| {
        let along = (part as f64 + 0.5) / PARTS as f64;
        tail.at_size(footprint.low + along * (footprint.high - footprint.low)).misses
    });
    let (cold, _) = lru.measured_at(u64::MAX);
    let of_all = lru.objects(u64::MAX).map(|objects| footprint.high / objects);
    let mean_size = of_all.unwrap_or(cold.bytes / cold.requests).max(1.0);
    let mean_size = mean_size.min(footprint.high.max(1.0));
    let mut forecast = Forecast {
        lru: Arc::new(lru.clone()),
        cold,
        mean_size,
        misses_of_parts,
        measured_share: evidence.demand().share_of(lru.demand),
        footprint: footprint.high,
        spread,
        seconds_per_age,
        against_lru: against_lru(own, lru, footprint, mean_size)?,
        most_useful: Traffic::default(),
        reach_bytes: None,
        tail,
    };
    forecast.find_reach();
    Some(forecast)
}

/// Both curves are of one class's warm part, over which the log's `footprint` grew as given. `None` if the log cannot
/// tell, as where that takes a simulation at a size that had filled by then, and there was none.
fn against_lru(
    own: &MissCurve,
    lru: &MissCurve,
    footprint: Interval,
    mean_size: f64,
) -> Option<AgainstLru> {
    let Some(model) = &own.history()?.model else { return Some(AgainstLru::SAME) };
    let [(unlimited, _), (cold, _)] = [own, lru].map(|curve| curve.measured_at(u64::MAX));
    let mut against_lru = AgainstLru::of_options(model, mean_size);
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
    let is_fit =
        |size: &u64| compared.contains(&against_lru.content_of(*size)) && !own.was_filling(*size);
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
