//! The origin's busiest period and its 95th percentile, for any number of caches that share it.

use std::ops::Range;

use crate::forecast::{Forecast, Window};
use crate::sizing::Basis;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct OriginLoad {
    pub peak_bits_per_second: f64,
    /// The busiest period that is left after the busiest 5% are dropped, as links are billed.
    pub p95_bits_per_second: f64,
    pub period_seconds: u64,
    /// Whether some cache has longer periods than the log, over which its peaks are smoothed.
    pub is_smoothed: bool,
    pub basis: Basis,
}

/// Some seconds in which the origin sends at one rate, in bits a second.
pub type Stretch = (Range<u64>, f64);

impl OriginLoad {
    pub fn is_exact(&self) -> bool {
        self.basis.is_exact() && !self.is_smoothed
    }

    /// Of the warm parts of these caches, each at its size. `None` if any is not a warm part.
    pub fn of(caches: &[(&Forecast, u64)]) -> Option<Self> {
        let mut stretches = rates_over_time(caches)?;
        let mut period_seconds = u64::MAX;
        let mut is_smoothed = false;
        let mut basis = Basis::Exact;
        for (forecast, cache_bytes) in caches {
            let (history, window) = forecast.history.as_ref().zip(forecast.window.as_ref())?;
            period_seconds = period_seconds.min(history.period_seconds.max(window.period_seconds));
            is_smoothed |= history.period_seconds > window.period_seconds;
            basis = basis.max(forecast.blend(history, *cache_bytes).basis);
        }

        stretches.sort_by(|a, b| b.1.total_cmp(&a.1));
        let length = |(seconds, _): &Stretch| seconds.end - seconds.start;
        let periods = stretches.iter().map(length).sum::<u64>().div_ceil(period_seconds);
        let dropped = periods / 20 * period_seconds;
        let mut busier = 0;
        let p95 = stretches.iter().find(|stretch| {
            busier += length(stretch);
            busier > dropped
        });
        // A window that is mostly one unfinished period has a mean above all its periods.
        let mean = caches
            .iter()
            .map(|(forecast, size)| forecast.at(*size).origin_bytes * 8.0)
            .sum::<f64>()
            / caches
                .iter()
                .map(|(forecast, _)| forecast.window.as_ref().map_or(1, Window::seconds))
                .max()? as f64;
        let floor = if stretches.first()?.1 * (1.0 + 1e-9) < mean { mean } else { 0.0 };
        if floor > 0.0 {
            basis = basis.max(Basis::Interpolated);
        }
        Some(Self {
            peak_bits_per_second: stretches.first()?.1.max(floor),
            p95_bits_per_second: p95?.1.max(floor),
            period_seconds,
            is_smoothed,
            basis,
        })
    }
}

/// What the origin sends these caches together, from the first warm period to the log's last.
pub fn rates_over_time(caches: &[(&Forecast, u64)]) -> Option<Vec<Stretch>> {
    // The rate changes only where some cache's period begins or ends.
    let mut changes = Vec::new();
    for (forecast, cache_bytes) in caches {
        let seconds = forecast.window.as_ref()?.whole_periods();
        changes.extend([(seconds.start, 0.0), (seconds.end, 0.0)]);
        for (seconds, rate) in forecast.origin_rates(*cache_bytes)? {
            changes.extend([(seconds.start, rate), (seconds.end, -rate)]);
        }
    }
    changes.sort_by_key(|(second, _)| *second);
    let mut rate = 0.0;
    let mut stretches = Vec::new();
    for pair in changes.windows(2) {
        rate += pair[0].1;
        if pair[0].0 < pair[1].0 {
            // Sums of floats may leave a trace where they should cancel.
            stretches.push((pair[0].0..pair[1].0, if rate < 1e-4 { 0.0 } else { rate }));
        }
    }
    Some(stretches)
}
