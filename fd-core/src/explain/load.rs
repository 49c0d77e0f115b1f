//! What a change does to the copies that it does not touch.
//!
//! A site that has fewer copies to keep keeps each for longer. In an LRU cache, the bytes that are used
//! within that time just fill it (Che's approximation), which gives the new time.

use std::collections::BTreeMap;
use std::ops::AddAssign;

use serde::{Deserialize, Serialize};

use super::histogram::Histogram;
use super::retention::Retention;
use crate::base::Interval;
use crate::base::sizes::least_passing;
use crate::trace::TIME_LIMIT_MS;
use crate::traffic::Traffic;

/// The true gain lies within these factors of the one that the approximation gives.
const ERROR_FACTORS: [f64; 2] = [0.7, 1.2];

/// One site's requests in the warm part. A change's load is what it adds to the log's own, which may be below 0.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Load {
    by_idle: Histogram<AtIdle, 4>,
    written_bytes: u64,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
struct AtIdle {
    /// The sum of the objects' sizes.
    bytes: u64,
    /// The misses of copies that would still have been fresh.
    evicted: Traffic,
}

impl AddAssign for AtIdle {
    fn add_assign(&mut self, other: Self) {
        self.bytes = self.bytes.wrapping_add(other.bytes);
        self.evicted += other.evicted;
    }
}

/// What one request adds to a load.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Demand {
    pub(super) idle_ms: Option<u64>,
    pub(super) size: u64,
    pub(super) is_written: bool,
    pub(super) was_evicted: bool,
}

impl Load {
    #[inline]
    pub(super) fn count(&mut self, demand: Demand) {
        self.count_times(demand, 1);
    }

    #[inline]
    pub(super) fn take_back(&mut self, demand: Demand) {
        self.count_times(demand, 1_u64.wrapping_neg());
    }

    #[inline(always)]
    fn count_times(&mut self, demand: Demand, times: u64) {
        let bytes = demand.size.wrapping_mul(times);
        let evicted = if demand.was_evicted {
            Traffic { requests: times, bytes }
        } else {
            Traffic::default()
        };
        *self.by_idle.at(demand.idle_ms.unwrap_or(TIME_LIMIT_MS)) += AtIdle { bytes, evicted };
        self.written_bytes = self.written_bytes.wrapping_add(bytes * u64::from(demand.is_written));
    }

    fn add(&mut self, other: &Self) {
        self.by_idle.add(&other.by_idle);
        self.written_bytes = self.written_bytes.wrapping_add(other.written_bytes);
    }

    pub(super) fn memory(&self) -> usize {
        self.by_idle.memory()
    }

    /// Each bin has the time in its middle.
    fn bins(&self) -> Vec<(u64, AtIdle)> {
        self.by_idle
            .bins()
            .into_iter()
            .map(|(times, bin)| (times.start.midpoint(times.end), bin))
            .collect()
    }

    /// The least and the most that the origin is spared because the site keeps copies longer than it did under `before`.
    fn relief(&self, before: &Self, retention: &Retention) -> [Traffic<f64>; 2] {
        let Some(kept_ms) = retention.unused_ms.filter(|_| !retention.is_idle_limit) else {
            return Default::default();
        };
        let bins = self.bins();
        if !retention.goes_by_use {
            // A queue turns as fast as it is written to, if it writes a refetched copy anew.
            let slowing = 1.0 - self.written_bytes as f64 / before.written_bytes.max(1) as f64;
            let relief = self.by_idle.total().evicted.as_floats() * slowing;
            return [relief.map(|amount| amount.min(0.0)), relief.at_least_zero()];
        }
        let held = |bins: &[(u64, AtIdle)], kept_ms: u64| -> f64 {
            bins.iter().map(|(idle_ms, bin)| bin.bytes as f64 * kept_ms.min(*idle_ms) as f64).sum()
        };
        let full = held(&before.bins(), kept_ms);
        let stretch = least_passing(kept_ms, TIME_LIMIT_MS, |time| held(&bins, time) >= full)
            as f64
            / kept_ms.max(1) as f64;
        let now_kept = |(idle_ms, bin): &(u64, AtIdle)| {
            let earlier = retention.kept_share(*idle_ms);
            let later = retention.kept_share((*idle_ms as f64 / stretch) as u64);
            bin.evicted.as_floats() * ((later - earlier) / (1.0 - earlier).max(f64::EPSILON))
        };
        let relief: Traffic<f64> = bins.iter().map(now_kept).sum();
        ERROR_FACTORS.map(|factor| relief * factor)
    }
}

/// A load for each site, by its name.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Loads(BTreeMap<String, Load>);

impl Loads {
    pub(super) fn of_sites(names: &[String], loads: Vec<Load>) -> Self {
        Self(names.iter().cloned().zip(loads).collect())
    }

    pub(super) fn add(&mut self, other: &Self) {
        other.0.iter().for_each(|(site, load)| self.0.entry(site.clone()).or_default().add(load));
    }

    pub(super) fn memory(&self) -> usize {
        self.0.values().map(Load::memory).sum()
    }

    /// What the origin is spared in all, where `change` is added to these loads.
    pub(super) fn relief(
        &self,
        change: &Self,
        retentions: &BTreeMap<String, Retention>,
    ) -> Traffic<Interval> {
        let mut sums = [Traffic::<f64>::default(); 2];
        for (site, before) in &self.0 {
            let Some((change, retention)) = change.0.get(site).zip(retentions.get(site)) else {
                continue;
            };
            let mut after = before.clone();
            after.add(change);
            sums.iter_mut()
                .zip(after.relief(before, retention))
                .for_each(|(sum, more)| *sum += more);
        }
        Traffic::from_fn(|metric| Interval { low: sums[0][metric], high: sums[1][metric] })
    }
}
