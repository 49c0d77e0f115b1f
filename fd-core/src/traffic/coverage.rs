//! The time that a log covers. Real folders have missing days and stray lines, and neither is time.

use std::ops::Range;

use super::gaps::{self, Activity};
use super::periods::TRAFFIC_PERIOD_SECONDS;
use super::periods::{DAY_SECONDS, HOUR_SECONDS};

/// Lines between two gaps are strays if they last at most a period and have less than this share of
/// the requests.
const MAX_STRAY_SHARE: f64 = 0.05;

pub(super) const HOURS_IN_A_DAY: usize = 24;

/// All its times are Unix seconds.
#[derive(Clone, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct Coverage {
    /// It reaches from the first line to the end of the last, strays included.
    span: Range<u64>,
    /// These are in time order, apart from each other, and not empty.
    stretches: Vec<Range<u64>>,
}

impl Coverage {
    /// Finds the gaps and the strays in the activity of all of a log's classes, in any order.
    pub fn of(activity: impl IntoIterator<Item = Activity>) -> Self {
        let log = Activity::joined(activity);
        let Some((first, last)) = log.first().zip(log.last()) else { return Self::default() };
        let span = first.first..last.last.saturating_add(1);
        let gaps = gaps::find(&log);
        let starts = [span.start].into_iter().chain(gaps.iter().map(|gap| gap.end));
        let ends = gaps.iter().map(|gap| gap.start).chain([span.end]);
        let stretches: Vec<_> = starts.zip(ends).map(|(start, end)| start..end).collect();

        let requests_in = |seconds: &Range<u64>| -> f64 {
            let later = &log[log.partition_point(|activity| activity.first < seconds.start)..];
            let inside = later.iter().take_while(|activity| activity.first < seconds.end);
            inside.map(|activity| activity.requests as f64).sum()
        };
        let most_stray_requests = MAX_STRAY_SHARE * requests_in(&span);
        let is_stray = |stretch: &Range<u64>| {
            stretch.end - stretch.start <= TRAFFIC_PERIOD_SECONDS
                && requests_in(stretch) < most_stray_requests
        };
        // A log that is nothing but small bursts has no body that they could have strayed from.
        let has_body = !stretches.iter().all(is_stray);
        let kept = stretches.into_iter().filter(|stretch| !has_body || !is_stray(stretch));
        Self::new(span.clone(), kept)
    }

    /// Takes stretches in any order, which may overlap. The span is widened to hold them.
    pub fn new(span: Range<u64>, stretches: impl IntoIterator<Item = Range<u64>>) -> Self {
        let stretches = united(stretches);
        let start = stretches.first().map_or(span.start, |first| first.start.min(span.start));
        let end = stretches.last().map_or(span.end, |last| last.end.max(span.end));
        Self { span: start..end.max(start), stretches }
    }

    pub fn without_gaps(span: Range<u64>) -> Self {
        Self::new(span.clone(), [span])
    }

    pub fn span(&self) -> Range<u64> {
        self.span.clone()
    }

    pub fn stretches(&self) -> &[Range<u64>] {
        &self.stretches
    }

    /// From the first covered second to the end of the last. Unlike the span, it leaves out strays.
    pub fn body(&self) -> Range<u64> {
        match self.stretches.first().zip(self.stretches.last()) {
            Some((first, last)) => first.start..last.end,
            None => self.span(),
        }
    }

    /// The parts of the span that are not covered. Stray lines lie in them.
    pub fn gaps(&self) -> impl Iterator<Item = Range<u64>> {
        let starts = [self.span.start].into_iter().chain(self.stretches.iter().map(|one| one.end));
        let ends = self.stretches.iter().map(|one| one.start).chain([self.span.end]);
        starts.zip(ends).map(|(start, end)| start..end).filter(|gap| !gap.is_empty())
    }

    pub fn seconds(&self) -> u64 {
        self.seconds_in(self.span())
    }

    /// How many of these seconds are covered.
    pub fn seconds_in(&self, seconds: Range<u64>) -> u64 {
        let overlap = |stretch: &Range<u64>| {
            stretch.end.min(seconds.end).saturating_sub(stretch.start.max(seconds.start))
        };
        self.stretches.iter().map(overlap).sum()
    }

    /// For each hour of the day in UTC, how many of its seconds are covered from this second on.
    pub(super) fn seconds_by_hour(&self, from: u64) -> [u64; HOURS_IN_A_DAY] {
        std::array::from_fn(|hour| {
            let since_1970 = |second: u64| {
                let of_last_day = (second % DAY_SECONDS).saturating_sub(hour as u64 * HOUR_SECONDS);
                second / DAY_SECONDS * HOUR_SECONDS + of_last_day.min(HOUR_SECONDS)
            };
            let in_stretch = |stretch: &Range<u64>| {
                since_1970(stretch.end.max(from)) - since_1970(stretch.start.max(from))
            };
            self.stretches.iter().map(in_stretch).sum()
        })
    }

    /// The seconds of the gaps that lie between two covered stretches, and not only around strays.
    pub fn inner_gap_seconds(&self) -> u64 {
        self.stretches.windows(2).map(|pair| pair[1].start - pair[0].end).sum()
    }

    /// How many seconds from this one on are in gaps.
    pub fn gap_seconds_from(&self, second: u64) -> u64 {
        let rest = second.max(self.span.start)..self.span.end;
        rest.end.saturating_sub(rest.start) - self.seconds_in(rest)
    }

    /// The covered second that has so many others before it. `None` if the log is not that long.
    pub fn second_after(&self, covered_seconds: u64) -> Option<u64> {
        let mut left = covered_seconds;
        for stretch in &self.stretches {
            let length = stretch.end - stretch.start;
            if left < length {
                return Some(stretch.start + left);
            }
            left -= length;
        }
        None
    }

    /// The log has every line from the second that this gives up to this one. For a stray, that is its own.
    #[inline]
    pub(crate) fn unbroken_since(&self, second: u64) -> u64 {
        let stretch = self.stretches.get(self.stretches.partition_point(|one| one.end <= second));
        stretch.map_or(second, |stretch| stretch.start.min(second))
    }

    /// The first covered second that is not before this one.
    pub(super) fn first_from(&self, second: u64) -> Option<u64> {
        let stretch = self.stretches.iter().find(|stretch| stretch.end > second)?;
        Some(stretch.start.max(second))
    }
}

/// Sorts ranges, and joins those that touch or overlap.
pub(super) fn united(ranges: impl IntoIterator<Item = Range<u64>>) -> Vec<Range<u64>> {
    let mut ranges: Vec<_> = ranges.into_iter().filter(|range| !range.is_empty()).collect();
    ranges.sort_unstable_by_key(|range| range.start);
    let mut united: Vec<Range<u64>> = Vec::new();
    for range in ranges {
        match united.last_mut().filter(|last| last.end >= range.start) {
            Some(last) => last.end = last.end.max(range.end),
            None => united.push(range),
        }
    }
    united
}

#[cfg(test)]
mod tests {
    use rand::{Rng, SeedableRng};

    use super::*;

    const HOUR: u64 = 3600;
    const DAY: u64 = 24 * HOUR;

    fn of_lines(seconds: impl IntoIterator<Item = u64>) -> Coverage {
        Coverage::of(seconds.into_iter().map(|second| Activity {
            first: second,
            last: second,
            requests: 1,
        }))
    }

    /// Each second has `at_once` lines with the chance that `rate` gives for it, and otherwise none.
    fn at_random(
        seed: u64,
        seconds: Range<u64>,
        at_once: usize,
        rate: impl Fn(u64) -> f64,
    ) -> Vec<u64> {
        let mut random = rand_chacha::ChaCha8Rng::seed_from_u64(seed);
        let chosen = seconds.filter(|second| random.random_bool(rate(*second)));
        chosen.flat_map(|second| std::iter::repeat_n(second, at_once)).collect()
    }

    fn busy(seconds: Range<u64>) -> impl Iterator<Item = u64> {
        seconds.step_by(10)
    }

    #[test]
    fn missing_days_and_a_missing_hour_are_gaps() {
        let parts = [0..DAY, 3 * DAY..3 * DAY + HOUR, 3 * DAY + 2 * HOUR..4 * DAY];
        let gaps: Vec<_> = of_lines(parts.into_iter().flat_map(busy)).gaps().collect();
        assert_eq!(gaps, [DAY - 9..3 * DAY, 3 * DAY + HOUR - 9..3 * DAY + 2 * HOUR]);
    }

    #[test]
    fn stray_lines_lie_in_gaps() {
        let strays = [5, 40 * DAY, 40 * DAY + 7, 200 * DAY, 900 * DAY];
        let coverage = of_lines(busy(100 * DAY..100 * DAY + HOUR).chain(strays));
        assert_eq!(coverage.seconds(), HOUR - 9);
        assert_eq!(coverage.span(), 5..900 * DAY + 1);
    }

    #[test]
    fn a_sparse_log_with_a_daily_cycle_has_no_gaps() {
        for seed in 0..36 {
            let a_day = [20.0, 300.0, 3000.0][seed as usize % 3];
            let at_once = [1, 3, 40][seed as usize / 3 % 3];
            let phase = |second: u64| std::f64::consts::TAU * second as f64 / DAY as f64;
            let rate = |second: u64| a_day / DAY as f64 * (1.0 + 0.8 * phase(second).sin());
            let coverage = of_lines(at_random(seed, 0..4 * DAY, at_once, rate));
            assert_eq!(coverage.gaps().collect::<Vec<_>>(), [], "seed {seed}");
        }
    }

    #[test]
    fn strays_on_both_sides_of_a_short_log_are_not_bursts() {
        let strays = [7, 8, 9, 11, 12, 13].map(|day| day * DAY);
        assert_eq!(of_lines((10 * DAY..10 * DAY + 3500).chain(strays)).seconds(), 3500);
    }

    #[test]
    fn an_hour_of_each_day_is_seven_hours_whatever_its_last_second() {
        for length in [HOUR - 1, HOUR] {
            let coverage = of_lines((0..7 * DAY).filter(|second| second % DAY < length));
            assert_eq!(coverage.seconds(), 7 * length);
        }
    }

    #[test]
    fn an_offices_weekends_are_time() {
        let is_open =
            |second: &u64| (8..18).contains(&(second % DAY / HOUR)) && second / DAY % 7 < 5;
        assert_eq!(of_lines(busy(0..28 * DAY).filter(is_open)).gap_seconds_from(0), 0);
        let weekdays = of_lines(busy(0..28 * DAY).filter(|second| second / DAY % 7 < 5));
        assert_eq!(weekdays.gaps().count(), 3);
    }

    #[test]
    fn a_missing_day_is_found_in_a_sparse_log_too() {
        let lines =
            at_random(1, 0..5 * DAY, 3, |second| if second / DAY == 2 { 0.0 } else { 0.005 });
        let gap_seconds = of_lines(lines).gap_seconds_from(0);
        assert!((DAY..DAY + HOUR).contains(&gap_seconds), "{gap_seconds}");
    }

    #[test]
    fn quiet_nights_dead_nights_and_hourly_bursts_are_time() {
        let is_day = |second: &u64| (8..18).contains(&(second % DAY / HOUR));
        let office = || busy(0..5 * DAY).filter(is_day);
        let now_and_then = (0..DAY).step_by(1800);
        let hourly = busy(0..DAY).filter(|second| second % HOUR < 120);
        let logs = [
            of_lines(busy(0..DAY).filter(is_day).chain(now_and_then)),
            of_lines(office()),
            of_lines(hourly),
        ];
        assert_eq!(logs.map(|coverage| coverage.gap_seconds_from(0)), [0; 3]);

        let without_a_day =
            of_lines(busy(0..6 * DAY).filter(|second| is_day(second) && second / DAY != 2));
        assert_eq!(without_a_day.gaps().count(), 1);
    }
}
