//! What some caches of given sizes do. Every row, sentence and card that a user sees is made from one of these.

use serde::{Deserialize, Serialize};

use super::basis::Basis;
use super::devices::Devices;
use crate::base::Interval;
use crate::base::sizes::total_size;
use crate::traffic::{DAY_SECONDS, Metric, Series, Traffic};

/// Ratios are sums of floats, so one that is this close to its target has reached it.
const RATIO_TOLERANCE: f64 = 1e-12;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Answer {
    /// There is a size for each cache.
    pub sizes: Vec<u64>,
    /// What the caches are asked for, and what they fetch in their turn.
    pub demand: Traffic<f64>,
    pub origin: Traffic<f64>,
    pub basis: Basis,
    /// The bounds on `origin`, if this is an estimate with a known error.
    pub origin_interval: Option<Traffic<Interval>>,
    /// The covered seconds that the figures span, and the seconds that are left out as gaps.
    pub seconds: u64,
    pub gap_seconds: u64,
    /// How long an object that is not requested again stays. In a fleet it is the median cache's.
    /// It is not known if the log has gaps, since a replay measures it before those are found.
    pub age_seconds: Option<f64>,
    /// About how many objects the caches hold together, all of which their indexes must have room for.
    pub objects: Option<f64>,
    /// Whether the log has enough content to fill any of the caches.
    pub fills: bool,
    /// The load on disks and RAM, if the caches were simulated.
    pub devices: Option<Devices>,
    /// How far the forecast goes, if the figures of any of the caches are forecast.
    pub reach: Option<Reach>,
    /// Present only in a full answer for a warm part.
    pub warm: Option<WarmFigures>,
    /// Present only if the sizes were found for a target.
    pub solution: Option<Solution>,
}

/// What is known only of a warm part.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct WarmFigures {
    /// The Unix second at which it begins.
    pub start: u64,
    /// Whether the caches with most of the requests had not filled by then.
    pub still_filling: bool,
    pub peak_bits_per_second: f64,
    /// The peak of the day that has the lowest. It is `None` unless there are two whole days.
    pub lowest_daily_peak_bits_per_second: Option<f64>,
    /// The load of the busiest period that is left after the busiest 5% are dropped, as links are billed.
    pub p95_bits_per_second: f64,
    /// The length of the periods that those two are taken over.
    pub period_seconds: u64,
    /// Whether some cache has longer periods than the log, over which its peaks are smoothed.
    pub is_smoothed: bool,
    /// The basis of the peak and the 95th percentile, which may be weaker than that of the ratios.
    pub load_basis: Basis,
}

/// How far a forecast goes.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Reach {
    /// The forecast ends with the size that this many seconds of traffic would fill.
    pub seconds: f64,
    /// Whether some cache is that large. More room may still help it, but none is forecast to.
    pub is_at_limit: bool,
    /// If so, a log of about this length would have a forecast that settles the question, where any would.
    pub log_seconds_needed: Option<f64>,
}

impl Reach {
    /// The reach of two caches together.
    pub(crate) fn and(self, other: Self) -> Self {
        Self {
            seconds: self.seconds.max(other.seconds),
            is_at_limit: self.is_at_limit || other.is_at_limit,
            ..self
        }
    }
}

/// A share of the requests, or of the bytes, to keep from the origin.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct HitTarget {
    pub metric: Metric,
    pub ratio: f64,
}

/// How an answer's sizes stand to the target that they were found for.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Solution {
    pub target: HitTarget,
    /// If it is false, no sizes reach the target, and the answer is the best that any do.
    pub is_reached: bool,
    /// The least size for each cache of a fleet, if all are to be equal.
    pub equal_bytes: Option<u64>,
    /// For an estimate, the least total that may reach the target, and the least that is sure to if any is.
    pub size_interval: Option<(u64, Option<u64>)>,
}

impl HitTarget {
    pub fn of_requests(ratio: f64) -> Self {
        Self { metric: Metric::Requests, ratio }
    }

    /// How far a cache that is asked for `demand` and fetches `origin` falls short, or 0 if it does not.
    pub(crate) fn shortfall(self, demand: Traffic<f64>, origin: Traffic<f64>) -> f64 {
        (self.ratio - RATIO_TOLERANCE - demand.hit_ratios(origin)[self.metric]).max(0.0)
    }

    pub(crate) fn is_met(self, demand: Traffic<f64>, origin: Traffic<f64>) -> bool {
        self.shortfall(demand, origin) == 0.0
    }

    /// The most that the origin may get of its metric, with room to spare for rounding.
    pub(crate) fn most_for_origin(self, demand: Traffic<f64>) -> f64 {
        demand[self.metric] * (1.0 - self.ratio + RATIO_TOLERANCE / 2.0)
    }
}

impl Answer {
    /// The size of all its caches together.
    pub fn cache_bytes(&self) -> u64 {
        total_size(self.sizes.iter().copied())
    }

    /// The size of all the caches together, or `None` if the answer is for a target that no sizes
    /// reach.
    pub fn needed_bytes(&self) -> Option<u64> {
        self.solution.is_none_or(|solution| solution.is_reached).then(|| self.cache_bytes())
    }

    /// Each cache's size if those of a fleet are all equal: the one that was asked about, or the least
    /// that reaches the target.
    pub fn equal_bytes(&self) -> Option<u64> {
        match (self.solution, &self.sizes[..]) {
            (Some(solution), _) => solution.equal_bytes,
            (None, [first, others @ ..]) if !others.is_empty() => {
                others.iter().all(|size| size == first).then_some(*first)
            }
            (None, _) => None,
        }
    }

    /// The storage that the fleet would then have in all.
    pub fn total_if_equal(&self) -> Option<u64> {
        Some(self.equal_bytes()?.saturating_mul(self.sizes.len() as u64))
    }

    pub fn is_still_filling(&self) -> bool {
        self.warm.is_some_and(|warm| warm.still_filling)
    }

    pub(crate) fn set_still_filling(&mut self, still_filling: bool) {
        self.warm.iter_mut().for_each(|warm| warm.still_filling = still_filling);
    }

    pub fn ratio(&self, metric: Metric) -> f64 {
        self.demand.hit_ratios(self.origin)[metric]
    }

    pub fn hit_ratio(&self) -> f64 {
        self.ratio(Metric::Requests)
    }

    /// The byte hit ratio is below 0 where a cache fetches whole objects to serve small ranges.
    pub fn byte_hit_ratio(&self) -> f64 {
        self.ratio(Metric::Bytes)
    }

    /// The share of the requests that the caches' RAM serves. `None` if they have none.
    pub fn ram_hit_ratio(&self) -> Option<f64> {
        Some(self.devices?.ram_hits? / self.demand.requests.max(1.0))
    }

    /// How many times a day all of the caches' storage is written. `None` if that is not known.
    pub fn writes_per_day(&self) -> Option<f64> {
        let writes = self.devices?.written_bytes / self.cache_bytes() as f64 / self.days();
        writes.is_finite().then_some(writes)
    }

    pub fn ratio_interval(&self, metric: Metric) -> Option<Interval> {
        let origin = self.origin_interval?;
        let ratio_at = |end: Traffic<f64>| self.demand.hit_ratios(end)[metric];
        Some(Interval {
            low: ratio_at(origin.map(|interval| interval.high)),
            high: ratio_at(origin.map(|interval| interval.low)),
        })
    }

    /// How far the hit ratio may be from the truth, if that is known.
    pub fn hit_ratio_error(&self) -> Option<f64> {
        Some(self.ratio_interval(Metric::Requests)?.furthest_from(self.hit_ratio()))
    }

    /// How much higher its hit ratio is than another answer's.
    pub fn hit_ratio_over(&self, other: &Self) -> f64 {
        self.hit_ratio() - other.hit_ratio()
    }

    pub fn reaches(&self, target: HitTarget) -> bool {
        target.is_met(self.demand, self.origin)
    }

    /// The origin's mean load. `None` if all the requests came in one second.
    pub fn origin_bits_per_second(&self) -> Option<f64> {
        self.origin.bits_per_second(self.seconds)
    }

    /// How many days of traffic it is of, and so how many its peak is the worst of.
    pub fn days(&self) -> f64 {
        self.seconds as f64 / DAY_SECONDS as f64
    }

    /// Makes the answer for a warm part whose every request was replayed. `by_period` is what the
    /// origin got in each of its periods.
    pub(crate) fn replayed(
        sizes: Vec<u64>,
        demand: Traffic<f64>,
        origin: Traffic<f64>,
        by_period: &Series,
    ) -> Self {
        let window = by_period.window();
        let answer = Self {
            sizes,
            demand,
            origin,
            basis: Basis::Simulated,
            seconds: window.seconds(),
            gap_seconds: window.gap_seconds(),
            ..Self::default()
        };
        answer.with_load(by_period, Basis::Simulated)
    }

    /// Adds the figures of the warm part, from what the origin gets in each of its periods.
    pub(super) fn with_load(self, by_period: &Series, load_basis: Basis) -> Self {
        let window = by_period.window();
        let (peak_bits_per_second, p95_bits_per_second) = by_period.peak_and_p95();
        let mut warm = WarmFigures {
            start: window.start,
            still_filling: false,
            peak_bits_per_second,
            lowest_daily_peak_bits_per_second: by_period.lowest_daily_peak(),
            p95_bits_per_second,
            period_seconds: window.clock.period_seconds,
            is_smoothed: false,
            load_basis,
        };
        // A period that is covered only in part counts as a whole one, so a window that has such
        // periods can have a mean above all of them. So can one that has a large stray line.
        let mean = self.origin_bits_per_second().unwrap_or(0.0);
        if peak_bits_per_second < mean {
            warm.peak_bits_per_second = mean;
            if peak_bits_per_second * (1.0 + 1e-9) < mean {
                let of_periods = by_period.mean_bits_per_second();
                if peak_bits_per_second < of_periods {
                    warm.p95_bits_per_second = of_periods;
                }
                warm.load_basis = load_basis.and(Basis::Interpolated);
            }
        }
        Self { warm: Some(warm), ..self }
    }

    /// Makes its load that of a forecast whose bytes are so many times the measured ones. The peak does
    /// not fall, since a burst of new objects misses in any cache, and a longer time has more bursts.
    pub(crate) fn with_forecast_load(mut self, factor: f64) -> Self {
        if let Some(warm) = &mut self.warm {
            warm.p95_bits_per_second *= factor;
            warm.scale_peaks(factor.max(1.0));
            warm.load_basis = Basis::Forecast;
        }
        self
    }

    /// Estimates these caches under `factor` times the traffic, at the same hit ratios.
    pub(crate) fn grown(mut self, factor: f64) -> Self {
        self.basis = Basis::Estimated;
        self.devices = self.devices.map(|devices| devices.scaled(factor));
        self.demand = self.demand * factor;
        self.origin = self.origin * factor;
        let grown = |interval: Interval| interval.scaled(factor);
        self.origin_interval = self.origin_interval.map(|intervals| intervals.map(grown));
        if let Some(warm) = &mut self.warm {
            warm.scale_peaks(factor);
            warm.p95_bits_per_second *= factor;
            warm.load_basis = Basis::Estimated;
        }
        self
    }
}

impl WarmFigures {
    fn scale_peaks(&mut self, factor: f64) {
        self.peak_bits_per_second *= factor;
        self.lowest_daily_peak_bits_per_second =
            self.lowest_daily_peak_bits_per_second.map(|peak| peak * factor);
    }

    /// Whether the peak and the 95th percentile are those of a replay.
    pub fn is_load_exact(&self) -> bool {
        self.load_basis.is_exact() && !self.is_smoothed
    }
}
