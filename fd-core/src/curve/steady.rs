//! The curve of a cache that has run for long: the warm part's own, with a [`Forecast`] where that was still filling.

use std::sync::Arc;

use super::answer::Reach;
use super::basis::Basis;
use super::fit;
use super::forecast::Forecast;
use super::miss_curve::MissCurve;
use crate::base::Interval;
use crate::base::sizes::quarter_doublings;
use crate::traffic::Traffic;

/// The bytes that a cache holds by the end of the log, and in the long run as far as that is forecast.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct BytesHeld {
    pub(crate) in_log: f64,
    pub(crate) steady: f64,
}

impl MissCurve {
    /// This curve in the long run. It must be of a warm part, and `lru` must be the same class's
    /// curve in plain LRU. If the log shows too little for a forecast, the curve is unchanged, and
    /// its larger sizes are then still filling.
    pub fn steady(&self, lru: &Self) -> Self {
        self.with_forecast(fit::forecast(self, lru))
    }

    /// This curve with the reach that its forecast would have from a log `factor` times as long.
    pub(super) fn with_longer_log(&self, factor: f64) -> Self {
        self.with_forecast(self.forecast.as_ref().map(|forecast| forecast.with_longer_log(factor)))
    }

    fn with_forecast(&self, forecast: Option<Forecast>) -> Self {
        let mut curve = self.clone();
        curve.forecast = forecast.map(Arc::new);
        curve
    }

    pub(super) fn forecast_for(&self, cache_bytes: u64) -> Option<&Forecast> {
        self.forecast.as_deref().filter(|_| self.was_filling(cache_bytes))
    }

    /// Whether its answer for this size is a forecast.
    pub fn forecasts(&self, cache_bytes: u64) -> bool {
        self.forecast_for(cache_bytes).is_some()
    }

    /// What the origin gets from a cache of this size, and what that rests on.
    pub(crate) fn at(&self, cache_bytes: u64) -> (Traffic<f64>, Basis) {
        let (measured, basis) = self.measured_at(cache_bytes);
        match self.forecast_for(cache_bytes) {
            Some(forecast) => (forecast.origin(cache_bytes, measured), Basis::Forecast),
            None => (measured, basis),
        }
    }

    /// The least and the most that the origin may get. `None` if the curve is no estimate, or nothing
    /// is known of its error at this size.
    pub(crate) fn interval_at(&self, cache_bytes: u64) -> Option<Traffic<Interval>> {
        let of_measurement = self.measured_interval_at(cache_bytes);
        let Some(forecast) = self.forecast_for(cache_bytes) else { return of_measurement };
        let (measured, _) = self.measured_at(cache_bytes);
        let of_forecast = forecast.interval(cache_bytes, measured, self.all_missed());
        let Some(of_measurement) = of_measurement else { return Some(of_forecast) };
        let origin = forecast.origin(cache_bytes, measured);
        let most = self.all_missed();
        // The two errors have different causes, so they add as squares.
        Some(Traffic::from_fn(|metric| {
            let distance = |end: fn(Interval) -> f64| {
                let of_first = end(of_forecast[metric]) - origin[metric];
                of_first.hypot(end(of_measurement[metric]) - measured[metric])
            };
            Interval {
                low: (origin[metric] - distance(|interval| interval.low)).max(0.0),
                high: (origin[metric] + distance(|interval| interval.high))
                    .min(most[metric].max(origin[metric])),
            }
        }))
    }

    /// The size past which more room adds nothing, as far as any forecast reaches.
    pub(crate) fn saturation(&self) -> u64 {
        self.measured_saturation().max(self.reach_bytes().unwrap_or(0))
    }

    /// `None` unless some size is forecast to do better than it did in the log.
    pub(crate) fn reach_bytes(&self) -> Option<u64> {
        self.forecast_for(u64::MAX)?.reach_bytes
    }

    /// The most bytes of the warm part's first requests that would not have been the first in a longer log.
    pub(crate) fn most_known_earlier(&self) -> f64 {
        self.forecast.as_ref().map_or(0.0, |forecast| forecast.most_known_earlier())
    }

    pub(crate) fn held(&self, cache_bytes: u64) -> BytesHeld {
        let Some(forecast) = &self.forecast else {
            let bytes = cache_bytes.min(self.measured_saturation()) as f64;
            return BytesHeld { in_log: bytes, steady: bytes };
        };
        let in_log = forecast.footprint_bytes().min(cache_bytes as f64);
        BytesHeld {
            in_log,
            steady: in_log.max(cache_bytes.min(self.reach_bytes().unwrap_or(0)) as f64),
        }
    }

    /// Rising sizes from 0 up, between which its answers change smoothly.
    pub(crate) fn landmarks(&self) -> impl Iterator<Item = u64> {
        let last_point = self.point_sizes().last().unwrap_or(0);
        let reach = self.reach_bytes().filter(|reach| *reach > last_point);
        let beyond = reach.into_iter().flat_map(move |reach| {
            let between = quarter_doublings().skip_while(move |size| *size <= last_point);
            between.take_while(move |size| *size < reach).chain([reach])
        });
        self.point_sizes().chain(beyond)
    }

    /// The forecast's reach, or `None` if the answer for this size is not a forecast.
    pub(crate) fn reach_at(&self, cache_bytes: u64) -> Option<Reach> {
        let forecast = self.forecast_for(cache_bytes)?;
        let limit = forecast.reach_bytes.filter(|_| forecast.is_cut_short());
        Some(Reach {
            seconds: forecast.reach_seconds(),
            is_at_limit: limit.is_some_and(|limit| cache_bytes >= limit),
            log_seconds_needed: None,
        })
    }
}
