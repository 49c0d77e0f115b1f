//! How far off an estimate can be.

use super::{Forecast, between};
use crate::sample::Margins;
use crate::sizing::{Basis, Metric, ratio_kept};

/// The least and the most that the origin may get, of requests and then of bytes.
pub type Bounds = [[f64; 2]; 2];

impl Forecast {
    /// `None` if it is no estimate, or nothing is known of its error at this size.
    pub fn bounds(&self, cache_bytes: u64) -> Option<Bounds> {
        let history = self.history.as_ref()?;
        let blend = self.blend(history, cache_bytes);
        let of = |rung: usize| history.rungs[rung].simulation?.margins;
        let (lower, upper) = of(blend.lower).zip(of(blend.upper))?;
        let margin =
            |field: fn(Margins) -> f64| between(field(lower), field(upper), blend.by_bytes);
        let size_margin = margin(|margins| margins.cache_bytes) as u64;
        let sizes = [
            cache_bytes.saturating_sub(size_margin),
            cache_bytes,
            cache_bytes.saturating_add(size_margin),
        ];
        let answers = sizes.map(|size| self.at(size));

        // A sample's variance in a part of the log is at most its share, but all of a mix's error may lie there.
        let [all_requests, _] = history.traffic();
        let of_part = if self.basis == Basis::Estimated {
            1.0
        } else {
            (self.demand.requests / all_requests.max(1.0)).sqrt()
        };
        let around = |numbers: [f64; 3], margin: f64| {
            let [least, most] =
                [f64::min, f64::max].map(|pick| numbers.into_iter().reduce(pick).unwrap_or(0.0));
            // The errors of the size and of the misses have different causes, so they add as squares.
            let [below, above] =
                [least, most].map(|end| (end - numbers[1]).hypot(margin * of_part));
            [(numbers[1] - below).max(0.0), numbers[1] + above]
        };
        Some([
            around(
                answers.map(|answer| answer.origin_requests),
                margin(|margins| margins.requests),
            ),
            around(answers.map(|answer| answer.origin_bytes), margin(|margins| margins.bytes)),
        ])
    }

    /// The smallest size that may reach the ratio, and the smallest that is sure to, if any is.
    /// `None` if nothing is known of its error where it reaches the ratio, or does its best.
    pub fn size_bounds(&self, metric: Metric, ratio: f64) -> Option<(u64, Option<u64>)> {
        let enough = self.smallest_for(metric, ratio);
        self.bounds(enough.unwrap_or(u64::MAX))?;
        let reaches = |size: u64, end: usize| {
            let [requests, bytes] = self.bounds(size)?;
            Some(match metric {
                Metric::Requests => ratio_kept(requests[end], self.demand.requests) >= ratio,
                Metric::Bytes => ratio_kept(bytes[end], self.demand.bytes) >= ratio,
            })
        };
        let first_known = self.rung_sizes().find(|size| self.bounds(*size).is_some())?;
        // Nothing rules out the sizes whose error is not known, unless a larger one falls short.
        let may = if reaches(first_known, 0)? {
            0
        } else {
            self.smallest_where(|size| reaches(size, 0) == Some(true))?
        };
        Some((may, self.smallest_where(|size| reaches(size, 1) == Some(true))))
    }
}
