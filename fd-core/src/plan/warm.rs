//! The warm part of a trace, which alone is priced, and traffic by its periods.

use std::ops::Range;

use super::PlanError;
use super::trace::Trace;
use crate::analysis::origin::Fetches;
use crate::cache::Access;
use crate::forecast::{MIN_WARM_SHARE, Window};

#[derive(Debug)]
pub(super) struct Warm {
    pub(super) window: Window,
    first_second: u64,
    /// What the clients of each edge asked for in it, and those of all edges by period.
    pub(super) of_edges: Vec<Fetches>,
    pub(super) demand: Load,
}

/// Requests and bytes, by period.
#[derive(Clone, Debug, Default)]
pub(super) struct Load {
    pub(super) periods: Vec<Fetches>,
    /// In milliseconds.
    start: u64,
    period: u64,
    /// The place of the latest period that was added to, and its milliseconds.
    open: (usize, Range<u64>),
}

impl Warm {
    /// It begins as it does for the run of the same logs.
    pub(super) fn of(trace: &Trace, after_seconds: Option<u64>) -> Result<Self, PlanError> {
        let options = &trace.options;
        let first_second = trace.seconds.start;
        let prewarm_end =
            options.prewarm_from.unwrap_or(first_second).saturating_add(options.prewarm_seconds);
        let counted = Window::counted(trace.seconds.clone(), prewarm_end.max(first_second));
        let window = match after_seconds {
            Some(seconds) => counted.after(seconds),
            None if options.prewarm_seconds > 0 => Some(counted),
            None => counted.second_half(),
        };
        let mut window = window.ok_or(PlanError::NoWarmPart)?;
        if trace.weight.get() > 1 && window.from > first_second {
            window.from = window.from.next_multiple_of(options.classes.total_seconds());
        }
        if window.seconds() == 0 {
            return Err(PlanError::NoWarmPart);
        }

        let mut warm = Self { window, first_second, of_edges: Vec::new(), demand: Load::default() };
        let mut demand = warm.no_load();
        let mut all_requests = 0;
        for edge in &trace.edges {
            let mut of_edge = Fetches::default();
            for second in &edge.demand {
                all_requests += second.requests;
                if second.start >= warm.window.from {
                    let traffic = Fetches { requests: second.requests, bytes: second.bytes };
                    demand.add(second.start * 1000, traffic);
                    of_edge += traffic;
                }
            }
            warm.of_edges.push(of_edge);
        }
        if demand.total().requests as f64 <= MIN_WARM_SHARE * all_requests as f64 {
            return Err(PlanError::NoWarmPart);
        }
        Ok(Self { demand, ..warm })
    }

    #[inline]
    pub(super) fn has(&self, time_ms: u64) -> bool {
        time_ms >= self.window.from * 1000
    }

    /// The place of the first access that is in it.
    pub(super) fn first_of(&self, accesses: &[Access]) -> usize {
        accesses.partition_point(|access| !self.has(access.time_ms))
    }

    pub(super) fn cold_seconds(&self) -> u64 {
        self.window.from - self.first_second
    }

    pub(super) fn no_load(&self) -> Load {
        let seconds = self.window.whole_periods();
        let count = (seconds.end - seconds.start) / self.window.period_seconds;
        Load {
            periods: vec![Fetches::default(); count as usize],
            start: seconds.start * 1000,
            period: self.window.period_seconds * 1000,
            open: (0, 0..0),
        }
    }

    /// The bits a second of the busiest period, and of the busiest that is left when 5% are dropped.
    pub(super) fn peak_and_p95(&self, load: &Load) -> [f64; 2] {
        let mut bytes: Vec<_> = load.periods.iter().map(|period| period.bytes).collect();
        let peak = bytes.iter().copied().max().unwrap_or(0);
        let (_, p95, _) = bytes.select_nth_unstable_by(load.periods.len() / 20, |a, b| b.cmp(a));
        let rates =
            [peak, *p95].map(|bytes| bytes as f64 * 8.0 / self.window.period_seconds as f64);
        // A window that is mostly one unfinished period has a mean above all its periods.
        let mean = load.total().bytes as f64 * 8.0 / self.window.seconds() as f64;
        if rates[0] < mean { [mean; 2] } else { rates }
    }
}

impl Load {
    /// The time must be in the warm part.
    #[inline(always)]
    pub(super) fn add(&mut self, time_ms: u64, traffic: Fetches) {
        if !self.open.1.contains(&time_ms) {
            let place = (time_ms - self.start) / self.period;
            let from = self.start + place * self.period;
            self.open = (place as usize, from..from + self.period);
        }
        self.periods[self.open.0] += traffic;
    }

    pub(super) fn total(&self) -> Fetches {
        self.periods.iter().copied().sum()
    }
}
