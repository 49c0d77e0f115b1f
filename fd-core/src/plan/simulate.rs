//! Replays accesses through one cache of a design, and sums what it fetches in the warm part.

use std::ops::Range;

use crate::cache::{Access, Model, Served};
use crate::traffic::{Series, Traffic, Window};

pub(super) const ACCESSES_AT_ONCE: usize = 8192;

/// One cache and its accesses, at no size yet.
pub(super) struct Tier<'a> {
    pub(super) model: &'a Model,
    pub(super) accesses: &'a [Access],
    pub(super) object_bound: usize,
    pub(super) window: &'a Window,
}

impl Tier<'_> {
    /// The index of the first access that is in the warm part.
    pub(super) fn first_warm(&self) -> usize {
        self.accesses.partition_point(|access| access.time_ms / 1000 < self.window.start)
    }

    /// Gives `take` what the cache did with each part of the accesses, after the index of that part's
    /// first. It returns whether the cache was still filling when the warm part began.
    pub(super) fn simulate(
        &self,
        cache_bytes: u64,
        mut take: impl FnMut(usize, &[Served]),
    ) -> bool {
        let mut cache = self.model.empty_cache(self.model.capacity(cache_bytes));
        let mut served = Vec::new();
        for (number, accesses) in self.accesses.chunks(ACCESSES_AT_ONCE).enumerate() {
            cache.serve(accesses, self.object_bound, &mut served);
            take(number * ACCESSES_AT_ONCE, &served);
        }
        let start = self.window.start;
        let has_evicted = cache.evictions().first_ms.is_some_and(|time_ms| time_ms / 1000 < start);
        let first_second = self.accesses.first().map_or(start, |access| access.time_ms / 1000);
        let has_expired = self
            .model
            .idle_seconds()
            .is_some_and(|idle| first_second.saturating_add(idle) <= start);
        cache_bytes > 0 && !has_evicted && !has_expired
    }
}

/// Sums traffic by period. It is fastest if times rise.
pub(super) struct PeriodSums {
    series: Series,
    total: Traffic,
    /// The milliseconds of the period that is being summed, and its sum so far.
    open_ms: Range<u64>,
    open: Traffic,
}

impl PeriodSums {
    pub(super) fn new(window: &Window) -> Self {
        Self {
            series: Series::new(window),
            total: Traffic::default(),
            open_ms: 0..0,
            open: Traffic::default(),
        }
    }

    /// The time must be in the warm part.
    #[inline(always)]
    pub(super) fn add(&mut self, time_ms: u64, traffic: Traffic) {
        if !self.open_ms.contains(&time_ms) {
            self.close();
            let length_ms = self.series.window().clock.period_seconds * 1000;
            let start_ms = time_ms - time_ms % length_ms;
            self.open_ms = start_ms..start_ms + length_ms;
        }
        self.open += traffic;
    }

    fn close(&mut self) {
        let sum = std::mem::take(&mut self.open);
        if sum != Traffic::default() {
            self.total += sum;
            self.series.add(self.open_ms.start / 1000..self.open_ms.end / 1000, sum.as_floats());
        }
    }

    /// Gives the total, and the sums by period.
    pub(super) fn finish(mut self) -> (Traffic<f64>, Series) {
        self.close();
        (self.total.as_floats(), self.series)
    }
}
