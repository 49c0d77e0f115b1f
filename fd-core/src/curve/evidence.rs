//! What one class's history says of its [`Tail`], and how far that can be trusted.

use std::ops::Range;

use super::history::History;
use super::tail::Tail;
use crate::base::Interval;
use crate::traffic::Traffic;

/// A warm part that has this share of the requests is what the tail is measured on, since it is
/// whole days. Otherwise that is the last half of the requests.
const USABLE_WARM_SHARE: Range<f64> = 0.25..0.7;
/// The misses are read at so many powers of two.
const SIZES_READ: u32 = 10;
/// The first requests are counted in so many parts of the log, to see how much they vary.
const PARTS: usize = 8;
/// How far off any forecast may be, as the logarithm of a factor.
const LEAST_SPREAD: f64 = 0.03;
/// The error, also a logarithm, that is assumed if the log is too short to test a forecast on. It is
/// usual for the CRAN log.
const UNTESTED_ERROR: f64 = 0.4;
const MAX_SPREAD: f64 = 3.0;
/// A crawler's round makes a cliff in the misses, which would pass for a steep fall. So the tail's power is at
/// most the first of these, plus the second over the log's spread.
const USUAL_POWER: f64 = 0.5;
const POWER_TIMES_SPREAD: f64 = 0.1;
/// A daily job makes such a cliff too, after which the misses stop falling. So the power is also at most this
/// many times the one that the very furthest reuses show. Those are the ones from before this share of the
/// measured requests' new objects had come.
const TIMES_THE_FURTHEST: f64 = 1.5;
const FURTHEST_FROM: f64 = 0.25;

/// Gives what an LRU cache of some size fetches, from what it fetches at each of the history's points.
/// It gives `None` where no point is near that size.
pub(super) type Reader<'a> =
    &'a dyn Fn(u64, &dyn Fn(usize) -> Traffic<f64>) -> Option<Traffic<f64>>;

pub(super) struct Evidence<'a> {
    history: &'a History,
    read: Reader<'a>,
    /// The bytes of all objects so far, when each period begins and when the last one ends.
    footprints: Vec<f64>,
    /// The indexes of the measured periods.
    measured: Range<usize>,
}

impl<'a> Evidence<'a> {
    /// `warm` is the index of the warm part's first period. `None` if the history has no points.
    pub(super) fn new(history: &'a History, read: Reader<'a>, warm: usize) -> Option<Self> {
        let unlimited = &history.points.last()?.fetched;
        let fetched: f64 = unlimited.iter().map(|fetched| fetched.bytes as f64).sum();
        let footprint = history.footprint.map_or(fetched, |bytes| bytes as f64);
        let earlier = if history.begins_warm { (footprint - fetched).max(0.0) } else { 0.0 };
        // A cache fetches more than the objects' own bytes if it lets them in by chance, say.
        let share_kept = (footprint / fetched).min(1.0);
        let mut footprints = vec![earlier];
        for (period, fetched) in unlimited.iter().enumerate() {
            footprints.push(footprints[period] + share_kept * fetched.bytes as f64);
        }
        let count = history.periods.len();
        let mut evidence = Self { history, read, footprints, measured: warm..count };
        if !USABLE_WARM_SHARE.contains(&evidence.share_of_requests()) {
            evidence.measured = evidence.last_half_before(count);
        }
        Some(evidence)
    }

    /// What was asked for while the tail is measured.
    pub(super) fn demand(&self) -> Traffic<f64> {
        self.demand_in(self.measured.clone())
    }

    /// The share of the log's requests that the tail is measured on.
    pub(super) fn share_of_requests(&self) -> f64 {
        let all = self.demand_in(0..self.history.periods.len());
        self.demand().share_of(all).requests
    }

    /// The bytes of all objects so far when this period begins, and when the log ends.
    pub(super) fn footprint_from(&self, period: usize) -> Interval {
        self.footprint_in(period..self.history.periods.len())
    }

    fn footprint_in(&self, periods: Range<usize>) -> Interval {
        Interval { low: self.footprints[periods.start], high: self.footprints[periods.end] }
    }

    fn demand_in(&self, periods: Range<usize>) -> Traffic<f64> {
        self.history.periods[periods].iter().map(|period| period.demand.as_floats()).sum()
    }

    fn fetched_in(&self, periods: Range<usize>, point: usize) -> Traffic<f64> {
        self.history.points[point].fetched[periods].iter().map(|one| one.as_floats()).sum()
    }

    /// What an unlimited cache fetches: the first requests, and whatever expires.
    fn cold_in(&self, periods: Range<usize>) -> Traffic<f64> {
        self.fetched_in(periods, self.history.points.len() - 1)
    }

    fn last_half_before(&self, end: usize) -> Range<usize> {
        let mut left = self.demand_in(0..end).requests / 2.0;
        let first = self.history.periods[..end].iter().rposition(|period| {
            left -= period.demand.requests as f64;
            left <= 0.0
        });
        first.unwrap_or(0).max(1).min(end)..end
    }

    /// `None` if the log is too short to have filled any size that was measured. `further_than` gives the
    /// reuses that only a larger cache serves, if that is known better than the history has it.
    pub(super) fn tail(
        &self,
        spread: Traffic<f64>,
        further_than: impl Fn(u64) -> Option<Traffic<f64>>,
    ) -> Option<Tail> {
        let tail = self.tail_of(self.measured.clone())?;
        let Interval { low, high } = self.footprint_in(self.measured.clone());
        let size = low + FURTHEST_FROM * (high - low);
        let cold = self.cold_in(self.measured.clone());
        let of_history = || {
            Some(
                (self.read)(size as u64, &|point| self.fetched_in(self.measured.clone(), point))?
                    - cold,
            )
        };
        let Some(furthest) = further_than(size as u64).or_else(of_history) else {
            return Some(tail);
        };

        // For each unit of the power, this share of the first requests would have been such reuses.
        let rest = 1.0 - FURTHEST_FROM;
        let expected = cold * (rest * (rest / 2.0 / tail.at_size(size).age).ln_1p());
        let of_furthest = furthest.at_least_zero().share_of(expected) * TIMES_THE_FURTHEST;
        let most =
            |metric| of_furthest[metric].min(USUAL_POWER + POWER_TIMES_SPREAD / spread[metric]);
        Some(tail.with_most_power(Traffic::from_fn(most)))
    }

    fn tail_of(&self, periods: Range<usize>) -> Option<Tail> {
        let footprint = self.footprint_in(periods.clone());
        let largest = (footprint.low as u64).checked_ilog2().filter(|_| !periods.is_empty())?;
        let at = |size: u64| {
            let misses = (self.read)(size, &|point| self.fetched_in(periods.clone(), point));
            Some((size as f64, misses?))
        };
        let smaller =
            (largest.saturating_sub(SIZES_READ)..largest).filter_map(|power| at(1 << power));
        // An unlimited cache held this much, on average, while those requests came.
        let unlimited = (footprint.low.midpoint(footprint.high), self.cold_in(periods.clone()));
        let nothing = (0.0, self.fetched_in(periods.clone(), 0));
        Some(Tail::fit([nothing].into_iter().chain(smaller).chain([at(1 << largest)?, unlimited])))
    }

    /// The logarithm of the factor by which the first requests of another time may be more or fewer
    /// than the tail says.
    pub(super) fn spread(&self) -> Traffic<f64> {
        let error = self.error_of_first_half().unwrap_or(Traffic::from_fn(|_| UNTESTED_ERROR));
        let between_parts = self.standard_error();
        let by_chance = self.cold_in(self.measured.clone()).requests.max(1.0).sqrt().recip();
        Traffic::from_fn(|metric| {
            let causes = [error[metric], 2.0 * between_parts[metric], 2.0 * by_chance];
            causes.into_iter().fold(LEAST_SPREAD, f64::hypot).min(MAX_SPREAD)
        })
    }

    /// Forecasts the measured requests from those that came before them, and gives how far off that is.
    fn error_of_first_half(&self) -> Option<Traffic<f64>> {
        let earlier = self.last_half_before(self.measured.start);
        let mut tail = self.tail_of(earlier.clone())?;
        tail.continue_past_the_log();
        let footprint = self.footprint_in(self.measured.clone());
        let forecast = tail.at_size(footprint.low.midpoint(footprint.high)).misses;
        let demand = self.demand();
        let expected = forecast.share_of(self.demand_in(earlier)) * demand;
        let found = self.cold_in(self.measured.clone());
        Some(Traffic::from_fn(|metric| {
            (expected[metric].max(1.0) / found[metric].max(1.0)).ln().abs()
        }))
    }

    /// Gives the relative standard error of the share of the measured requests that are first requests.
    fn standard_error(&self) -> Traffic<f64> {
        let Range { start, end } = self.measured;
        let cold = self.cold_in(start..end);
        let usual_share = cold.share_of(self.demand_in(start..end));
        let bound = |part: usize| start + (end - start) * part / PARTS;
        let squares = (0..PARTS).map(|part| {
            let periods = bound(part)..bound(part + 1);
            let excess = self.cold_in(periods.clone()) - usual_share * self.demand_in(periods);
            excess * excess
        });
        squares.sum::<Traffic<f64>>().map(f64::sqrt).share_of(cold)
    }
}
