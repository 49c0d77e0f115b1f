//! What some caches fetched in the warm part, as sums that add across servers and slots.

use std::collections::BTreeMap;
use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::cache::{Access, Evictions, Model, Served};
use crate::traffic::{DeviceUse, Series, Traffic, Window};

/// What a replay needs to know of the warm part.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) struct WarmPart {
    start: u64,
    period_seconds: u64,
}

impl WarmPart {
    pub(super) fn of(window: &Window) -> Self {
        Self { start: window.start, period_seconds: window.clock.period_seconds }
    }

    /// Widens the warm part to the whole log, keeping its periods.
    pub(super) fn widened(self) -> Self {
        Self { start: 0, ..self }
    }

    /// The milliseconds of the period that begins at this second, as far as they are warm.
    pub(super) fn period_ms(self, second: u64) -> Range<u64> {
        second.max(self.start) * 1000..(second + self.period_seconds) * 1000
    }

    #[inline(always)]
    pub(super) fn holds(self, time_ms: u64) -> bool {
        time_ms / 1000 >= self.start
    }

    /// Whether a cache whose first request came at this time had lost nothing when the warm part began.
    pub(super) fn finds_filling(
        self,
        evictions: Evictions,
        model: &Model,
        first_ms: Option<u64>,
    ) -> bool {
        let has_evicted = evictions.first_ms.is_some_and(|time_ms| !self.holds(time_ms));
        let first_second = first_ms.map_or(self.start, |time_ms| time_ms / 1000);
        let has_expired = model
            .idle_seconds()
            .is_some_and(|idle| first_second.saturating_add(idle) <= self.start);
        !has_evicted && !has_expired
    }
}

/// Traffic by the first second of each period that has any.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct ByPeriod(pub(super) BTreeMap<u64, Traffic>);

impl ByPeriod {
    pub(super) fn add(&mut self, other: &Self) {
        for (start, traffic) in &other.0 {
            *self.0.entry(*start).or_default() += *traffic;
        }
    }

    pub(super) fn total(&self) -> Traffic {
        self.0.values().copied().sum()
    }

    pub(super) fn series(&self, window: &Window) -> Series {
        let mut series = Series::new(window);
        for (start, traffic) in &self.0 {
            series.add(*start..start + window.clock.period_seconds, traffic.as_floats());
        }
        series
    }
}

/// Sums the warm part's traffic by period. It is fastest if times rise.
#[derive(Clone, Debug)]
pub(super) struct PeriodSums {
    warm: WarmPart,
    closed: ByPeriod,
    /// The milliseconds of the period that is being summed, and its sum so far.
    open_ms: Range<u64>,
    open: Traffic,
}

impl PeriodSums {
    pub(super) fn new(warm: WarmPart) -> Self {
        Self { warm, closed: ByPeriod::default(), open_ms: 0..0, open: Traffic::default() }
    }

    /// The time must be in the warm part.
    #[inline(always)]
    pub(super) fn add(&mut self, time_ms: u64, traffic: Traffic) {
        if !self.open_ms.contains(&time_ms) {
            self.close();
            let length_ms = self.warm.period_seconds * 1000;
            let start_ms = time_ms - time_ms % length_ms;
            self.open_ms = start_ms..start_ms + length_ms;
        }
        self.open += traffic;
    }

    fn close(&mut self) {
        let sum = std::mem::take(&mut self.open);
        if sum != Traffic::default() {
            *self.closed.0.entry(self.open_ms.start / 1000).or_default() += sum;
        }
    }

    pub(super) fn finish(mut self) -> ByPeriod {
        self.close();
        self.closed
    }
}

/// What the origin gets behind a parent.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct AtParent {
    pub(super) by_period: ByPeriod,
    /// What the parent would fetch over the whole log if it held nothing. It is summed only in a
    /// sample.
    all_missed: Traffic,
    /// What it fetches of objects that it can never hold, summed in the same way.
    bypassed: Traffic,
    /// How many of its shards were still filling when the warm part began.
    pub(super) filling_shards: u64,
    pub(super) device_use: DeviceUse,
}

impl AtParent {
    pub(super) fn add(&mut self, other: &Self) {
        self.by_period.add(&other.by_period);
        self.all_missed += other.all_missed;
        self.bypassed += other.bypassed;
        self.filling_shards += other.filling_shards;
        self.device_use += other.device_use;
    }

    /// `unseen` is what the edges are estimated to fetch beyond what a sample's own do. That is taken
    /// to pass the parent by as often as the sample's own traffic does.
    pub(super) fn fetched(&self, unseen: Traffic<f64>) -> Traffic<f64> {
        let passing = unseen * self.bypassed.as_floats().share_of(self.all_missed.as_floats());
        (self.by_period.total().as_floats() + passing).at_least_zero()
    }

    pub(super) fn series(&self, unseen: Traffic<f64>, window: &Window) -> Series {
        let series = self.by_period.series(window);
        if unseen == Traffic::default() {
            return series;
        }
        series.scaled(self.fetched(unseen).share_of(self.by_period.total().as_floats()))
    }
}

/// Sums what one cache of the parent tier fetches.
#[derive(Clone, Debug)]
pub(super) struct Meter {
    is_sample: bool,
    sums: PeriodSums,
    totals: AtParent,
}

impl Meter {
    pub(super) fn new(warm: WarmPart, is_sample: bool) -> Self {
        Self { is_sample, sums: PeriodSums::new(warm), totals: AtParent::default() }
    }

    pub(super) fn add(&mut self, accesses: &[Access], served: &[Served]) {
        let pairs = accesses.iter().zip(served.iter().copied());
        let first_warm = accesses.partition_point(|access| !self.sums.warm.holds(access.time_ms));
        for (access, served) in pairs.clone().skip(first_warm) {
            self.sums.add(access.time_ms, access.fetched(served));
        }
        if self.is_sample {
            self.totals.all_missed +=
                accesses.iter().map(|access| access.fetched(Served::Miss)).sum();
            let too_large = pairs.filter(|(_, served)| *served == Served::Bypassed);
            self.totals.bypassed += too_large.map(|(access, served)| access.fetched(served)).sum();
        }
    }

    pub(super) fn finish(self) -> AtParent {
        AtParent { by_period: self.sums.finish(), ..self.totals }
    }
}

/// What both tiers of one design did.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Fetched {
    pub(super) from_edges: ByPeriod,
    /// What each edge fetched in all, by the edge's number.
    pub(super) from_each_edge: BTreeMap<usize, Traffic>,
    pub(super) device_use_of_each_edge: BTreeMap<usize, DeviceUse>,
    /// The warm requests of the servers that were still filling when the warm part began.
    pub(super) filling_requests: u64,
    pub(super) at_parent: AtParent,
}

impl Fetched {
    pub(super) fn add(&mut self, other: &Self) {
        self.from_edges.add(&other.from_edges);
        for (edge, traffic) in &other.from_each_edge {
            *self.from_each_edge.entry(*edge).or_default() += *traffic;
        }
        for (edge, device_use) in &other.device_use_of_each_edge {
            *self.device_use_of_each_edge.entry(*edge).or_default() += *device_use;
        }
        self.filling_requests += other.filling_requests;
        self.at_parent.add(&other.at_parent);
    }
}
