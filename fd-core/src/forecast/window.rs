//! The warm part of a log.

use std::ops::Range;

use crate::periods::period_for_span;

/// A stray late line can leave the second half of a log all but empty. With less than this share of the
/// requests, a warm part is too little to decide on.
pub const MIN_WARM_SHARE: f64 = 0.05;

/// In Unix seconds.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Window {
    /// Of all the run's classes together, pre-warming included.
    log: Range<u64>,
    pub from: u64,
    /// The log's own, which no class's is shorter than unless that class is brief.
    pub period_seconds: u64,
}

impl Window {
    /// All that was counted, of a log that was counted from that second.
    pub fn counted(log: Range<u64>, counted_from: u64) -> Self {
        let period_seconds = period_for_span(log.end.saturating_sub(counted_from + 1));
        Self { log, from: counted_from, period_seconds }
    }

    /// From the first period that begins at least so long after the log does. `None` if there is none.
    pub fn after(self, seconds: u64) -> Option<Self> {
        let moment = self.log.start.saturating_add(seconds);
        if moment <= self.from {
            return Some(self);
        }
        let from = moment.checked_next_multiple_of(self.period_seconds)?;
        (from < self.log.end).then_some(Self { from, ..self })
    }

    pub fn second_half(self) -> Option<Self> {
        let span = self.log.end.saturating_sub(self.log.start);
        self.after(span / 2).filter(|_| span > 1)
    }

    pub fn seconds(&self) -> u64 {
        self.log.end.saturating_sub(self.from)
    }

    /// The window, widened to whole periods.
    pub(crate) fn whole_periods(&self) -> Range<u64> {
        self.widened(self.from)
    }

    fn widened(&self, from: u64) -> Range<u64> {
        from - from % self.period_seconds..self.log.end.next_multiple_of(self.period_seconds)
    }

    /// The seconds over which to spread the traffic of a class's period. They are whole periods of
    /// the log, and stop where the log does.
    pub(super) fn spread(&self, start: u64, seconds: u64) -> Range<u64> {
        let log = self.widened(self.log.start);
        let first = start - start % self.period_seconds;
        let end = start.saturating_add(seconds).min(log.end).next_multiple_of(self.period_seconds);
        first.max(log.start)..end
    }

    /// The share of those seconds that is in the window.
    pub(super) fn share_of(&self, spread: &Range<u64>) -> f64 {
        let inside = spread.end.saturating_sub(spread.start.max(self.whole_periods().start));
        inside as f64 / spread.end.saturating_sub(spread.start).max(1) as f64
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn day() -> Window {
        Window::counted(100..86_500, 100)
    }

    #[test]
    fn a_window_begins_with_a_whole_period() {
        assert_eq!(day().second_half().unwrap().from, 43_500);
        assert_eq!(day().after(200).unwrap().from, 300);
        assert_eq!(day().after(0).unwrap().from, 100);
    }

    #[test]
    fn nothing_follows_the_end_of_the_log() {
        assert_eq!([86_400, u64::MAX].map(|seconds| day().after(seconds)), [None, None]);
        assert_eq!(Window::counted(7..8, 7).second_half(), None);
    }

    #[test]
    fn a_long_period_is_shared_out_by_time() {
        let window = day().after(4400).unwrap();
        let shares = [0, 3600, 7200].map(|start| window.share_of(&window.spread(start, 3600)));
        assert_eq!(shares, [0.0, 0.75, 1.0]);
    }
}
