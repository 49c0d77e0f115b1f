//! The warm part of a log, on which sizes are decided.

use std::ops::Range;
use std::sync::Arc;

use super::amount::Traffic;
use super::clock::Clock;
use super::coverage::{Coverage, HOURS_IN_A_DAY};
use super::periods::{DAY_SECONDS, HOUR_SECONDS};
use crate::base::sizes::least_passing;

/// With less than this share of the requests, a warm part is too little to decide on.
pub const MIN_WARM_SHARE: f64 = 0.05;
/// A day's log may lack some minutes at each end, so this much counts as a whole day.
pub const NEARLY_A_DAY: u64 = DAY_SECONDS / 20 * 19;

/// How long caches are left to fill before the warm part begins.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Warming {
    /// It lasts as long as pre-warming does, or else about half of the log.
    Usual,
    /// It lasts for so many covered seconds, and at least as long as pre-warming does.
    Seconds(u64),
}

impl From<Option<u64>> for Warming {
    fn from(seconds: Option<u64>) -> Self {
        seconds.map_or(Self::Usual, Self::Seconds)
    }
}

/// The covered time from some second to the end of a log.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Window {
    pub clock: Arc<Clock>,
    /// The Unix second at which it begins.
    pub start: u64,
}

impl Window {
    /// `None` if the log ends before the warm part would begin.
    pub fn warm(clock: &Arc<Clock>, warming: Warming) -> Option<Self> {
        let coverage = &clock.coverage;
        let earliest = clock.prewarmed_until.unwrap_or(coverage.span().start);
        let wanted = match (warming, clock.prewarmed_until) {
            (Warming::Seconds(0), _) | (Warming::Usual, Some(_)) => earliest,
            (Warming::Seconds(seconds), _) => coverage.second_after(seconds)?,
            (Warming::Usual, None) => coverage.second_after(usual_warming(coverage)?)?,
        };
        if wanted > earliest {
            return Self::from_whole_period(clock, wanted);
        }
        coverage.first_from(earliest)?;
        Some(Self { clock: clock.clone(), start: earliest })
    }

    /// It begins with the first covered period that does not begin before this second.
    fn from_whole_period(clock: &Arc<Clock>, second: u64) -> Option<Self> {
        let rounded = second.checked_next_multiple_of(clock.period_seconds)?;
        let covered = clock.coverage.first_from(rounded)?;
        Some(Self { clock: clock.clone(), start: covered - covered % clock.period_seconds })
    }

    /// The log's last day, if the log has a whole day and this window has not. The hours of a day
    /// differ so much that a month cannot be priced from some of them.
    pub fn whole_day_if_shorter(&self) -> Option<Self> {
        let coverage = &self.clock.coverage;
        let is_whole_day = self.period_count() * self.clock.period_seconds >= DAY_SECONDS;
        if is_whole_day || coverage.seconds() < NEARLY_A_DAY {
            return None;
        }
        let first = coverage.second_after(coverage.seconds().saturating_sub(DAY_SECONDS))?;
        let start = first - first % self.clock.period_seconds;
        (start < self.start).then(|| Self { clock: self.clock.clone(), start })
    }

    /// The traffic of a mean second of the day, given what came in the window by five minutes. `None`
    /// if the plain mean will do, which is unless gaps have left some hours of the day rarer than others.
    pub(crate) fn mean_by_hour(
        &self,
        by_second: impl Iterator<Item = (u64, Traffic<f64>)>,
    ) -> Option<Traffic<f64>> {
        let coverage = &self.clock.coverage;
        let covered = coverage.seconds_by_hour(self.start);
        let with_gaps = Coverage::without_gaps(coverage.body()).seconds_by_hour(self.start);
        let missing = || with_gaps.iter().zip(covered).map(|(all, covered)| all - covered);
        let is_even = missing().max()? - missing().min()? < HOUR_SECONDS / 2;
        if is_even || !has_every_hour(coverage, self.start) {
            return None;
        }
        let of_day = |(second, traffic): (u64, Traffic<f64>)| {
            let hour = (second % DAY_SECONDS / HOUR_SECONDS) as usize;
            traffic * (1.0 / (covered[hour] as f64 * HOURS_IN_A_DAY as f64))
        };
        Some(by_second.map(of_day).sum())
    }

    /// Its covered seconds.
    pub fn seconds(&self) -> u64 {
        self.clock.coverage.seconds_in(self.start..u64::MAX)
    }

    /// The seconds after its start that are left out as gaps.
    pub fn gap_seconds(&self) -> u64 {
        self.clock.coverage.gap_seconds_from(self.start)
    }

    /// The numbers of its periods.
    pub(super) fn periods(&self) -> Range<u64> {
        self.clock.periods_in(self.start..self.clock.coverage.span().end)
    }

    pub(super) fn period_count(&self) -> u64 {
        let periods = self.periods();
        periods.end - periods.start
    }

    /// The share that it has of traffic which is spread evenly over the covered periods of these seconds.
    pub(crate) fn share_of(&self, seconds: &Range<u64>) -> f64 {
        if seconds.start >= self.start {
            return 1.0;
        }
        if seconds.end <= self.start {
            return 0.0;
        }
        let all = self.clock.periods_in(seconds.clone());
        let inside = self.clock.periods_in(self.start..seconds.end);
        (inside.end - inside.start) as f64 / (all.end - all.start).max(1) as f64
    }
}

/// The covered seconds that come before the warm part of a log that has so many in all.
///
/// From two days up the warm part is whole days, so that it has each hour of the day equally often.
/// Their number steps up half way between whole days, where a few lines more or less do not tip it.
fn usual_warming(coverage: &Coverage) -> Option<u64> {
    let covered_seconds = coverage.seconds();
    if covered_seconds < 2 * DAY_SECONDS {
        return (covered_seconds > 1).then_some(covered_seconds / 2);
    }
    let warm_days = (covered_seconds + DAY_SECONDS / 2) / (2 * DAY_SECONDS);
    let whole_days = covered_seconds - warm_days * DAY_SECONDS;

    // A gap may have taken the busiest hours from those days. Then the warm part reaches back for
    // them, as long as a third of the log is left to fill the caches.
    let lacks_an_hour = |warming: u64| {
        coverage.second_after(warming).is_none_or(|start| !has_every_hour(coverage, start))
    };
    let least = covered_seconds / 3;
    if !lacks_an_hour(whole_days) || lacks_an_hour(least) {
        return Some(whole_days);
    }
    // The last hour to be lost is then there by half, so this goes back for the rest of it.
    Some(
        least_passing(least, whole_days, lacks_an_hour).saturating_sub(HOUR_SECONDS / 2).max(least),
    )
}

/// Whether at least half of each hour of the day is covered, on some day from this second on.
fn has_every_hour(coverage: &Coverage, from: u64) -> bool {
    coverage.seconds_by_hour(from).iter().all(|seconds| *seconds >= HOUR_SECONDS / 2)
}

#[cfg(test)]
mod tests {
    use super::*;

    const DAY: u64 = DAY_SECONDS;

    fn warm(stretches: &[(u64, u64)], warming: Warming) -> Option<Window> {
        let stretches = stretches.iter().map(|(start, end)| *start..*end);
        let coverage = Coverage::new(stretches.clone().next().unwrap(), stretches);
        let first = coverage.span().start;
        Window::warm(&Arc::new(Clock::new(coverage, first, None)), warming)
    }

    #[test]
    fn a_window_begins_with_a_whole_period_unless_it_has_the_whole_log() {
        let start = |warming| warm(&[(100, 86_500)], warming).unwrap().start;
        let warmings = [Warming::Usual, Warming::Seconds(200), Warming::Seconds(0)];
        assert_eq!(warmings.map(start), [43_500, 300, 100]);
    }

    #[test]
    fn nothing_follows_the_end_of_the_log() {
        for seconds in [86_400, u64::MAX] {
            assert_eq!(warm(&[(100, 86_500)], Warming::Seconds(seconds)), None);
        }
        assert_eq!(warm(&[(7, 8)], Warming::Usual), None);
    }

    #[test]
    fn from_two_days_up_the_warm_part_is_whole_days() {
        let warm_days = |days: u64| warm(&[(0, days * DAY)], Warming::Usual).unwrap().seconds();
        assert_eq!([2, 3, 4, 7, 29].map(warm_days), [1, 1, 2, 3, 14].map(|days| days * DAY));
    }

    #[test]
    fn the_warm_part_is_chosen_in_covered_time() {
        let days = [(0, DAY - 9), (6 * DAY, 7 * DAY - 9), (9 * DAY, 11 * DAY - 9)];
        let usual = warm(&days, Warming::Usual).unwrap();
        assert_eq!((usual.start, usual.gap_seconds()), (9 * DAY, 0));
        let after_a_day = warm(&days, Warming::Seconds(DAY - 100)).unwrap();
        assert_eq!((after_a_day.start, after_a_day.period_count()), (6 * DAY, 3 * 288));
        assert_eq!(after_a_day.gap_seconds(), 2 * DAY + 9);
    }

    #[test]
    fn hours_that_a_gap_took_are_fetched_from_the_day_before_and_weigh_as_much_as_the_others() {
        const HOUR: u64 = HOUR_SECONDS;
        let window =
            warm(&[(0, 2 * DAY + 8 * HOUR), (2 * DAY + 16 * HOUR, 3 * DAY)], Warming::Usual)
                .unwrap();
        assert!((DAY + 8 * HOUR..=DAY + 8 * HOUR + 300).contains(&window.start), "{window:?}");
        // All the traffic is in the eight hours that the window has only once.
        let busy = (window.start..DAY + 16 * HOUR)
            .map(|second| (second, Traffic { requests: 3.0, bytes: 0.0 }));
        assert!((window.mean_by_hour(busy).unwrap().requests - 1.0).abs() < 0.02);
    }

    #[test]
    fn a_long_period_is_shared_out_by_time() {
        let window = warm(&[(100, 86_500)], Warming::Seconds(4400)).unwrap();
        let shares = [0, 3600, 7200].map(|start| window.share_of(&(start..start + 3600)));
        assert_eq!(shares, [0.0, 0.75, 1.0]);
    }

    #[test]
    fn only_a_part_of_a_day_in_a_log_of_a_day_or_more_needs_a_whole_day() {
        let day_start = |hours: u64| {
            let window = warm(&[(0, hours * 3600)], Warming::Usual).unwrap();
            window.whole_day_if_shorter().map(|day| day.start)
        };
        assert_eq!([6, 24, 30, 48].map(day_start), [None, Some(0), Some(6 * 3600), None]);
    }
}
