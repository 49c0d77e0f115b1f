//! A warm part as a few hundred moments, which is as many as a chart can show.

use serde::{Deserialize, Serialize};

use super::{Forecast, between, rates_over_time};
use crate::sizing::ratio_kept;

const MAX_MOMENTS: u64 = 400;

/// One or more of the log's periods.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Moment {
    /// Unix seconds.
    pub start: u64,
    /// The origin's, in the busiest of them.
    pub peak_bits_per_second: f64,
    /// `None` if they have no request.
    pub hit_ratio: Option<f64>,
}

/// How many of a warm part's periods make one moment. Periods of five minutes make round times.
pub fn periods_in_a_moment(periods: u64) -> u64 {
    let least = periods.div_ceil(MAX_MOMENTS);
    [1, 2, 3, 6, 12, 24, 36, 72, 144]
        .into_iter()
        .find(|count| *count >= least)
        .unwrap_or(least.next_multiple_of(288))
}

/// Of these caches together, each at its size. `None` if any is not a warm part.
pub fn moments(caches: &[(&Forecast, u64)]) -> Option<Vec<Moment>> {
    let window = caches.first()?.0.window.as_ref()?;
    let seconds = window.whole_periods();
    let length = window.period_seconds
        * periods_in_a_moment((seconds.end - seconds.start) / window.period_seconds);
    let places = |from: u64, to: u64| {
        (from.saturating_sub(seconds.start) / length) as usize
            ..to.min(seconds.end).saturating_sub(seconds.start).div_ceil(length) as usize
    };
    let count = places(seconds.start, seconds.end).end;

    let mut peaks = vec![0.0; count];
    for (stretch, rate) in rates_over_time(caches)? {
        peaks[places(stretch.start, stretch.end)]
            .iter_mut()
            .for_each(|peak| *peak = rate.max(*peak));
    }
    // The requests of each moment, and its misses.
    let mut sums = vec![[0.0; 2]; count];
    for (forecast, cache_bytes) in caches {
        let history = forecast.history.as_ref()?;
        let blend = forecast.blend(history, *cache_bytes);
        let pairs =
            history.rungs[blend.lower].fetches.iter().zip(&history.rungs[blend.upper].fetches);
        for (period, (lower, upper)) in history.periods.iter().zip(pairs) {
            let spread = window.spread(period.start, history.period_seconds);
            let misses = between(lower.requests as f64, upper.requests as f64, blend.by_requests);
            for place in places(spread.start, spread.end) {
                let from = seconds.start + place as u64 * length;
                let inside = spread.end.min(from + length) - spread.start.max(from);
                let share = inside as f64 / (spread.end - spread.start) as f64;
                sums[place][0] += share * period.requests as f64;
                sums[place][1] += share * misses;
            }
        }
    }
    let moment =
        |((start, peak_bits_per_second), [requests, misses]): ((u64, f64), [f64; 2])| Moment {
            start,
            peak_bits_per_second,
            hit_ratio: (requests > 0.0).then(|| ratio_kept(misses, requests).max(0.0)),
        };
    Some(seconds.clone().step_by(length as usize).zip(peaks).zip(sums).map(moment).collect())
}
