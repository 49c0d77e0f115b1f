//! What the repeated requests of some objects say about their TTL.

use std::ops::AddAssign;

use serde::{Deserialize, Serialize};

use super::histogram::{Histogram, Verdicts};
use super::history::Past;
use super::line::CacheStatus;

/// Ages of up to two minutes then have bins that are under a second wide.
pub(super) const AGE_BITS: u32 = 7;
/// A copy is busy if it has been idle for at most one part in so many of its age.
const BUSY: u64 = 4;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Ages {
    pub(super) by_age: Histogram<AtAge, AGE_BITS>,
    pub(super) by_idle: Histogram<Verdicts, AGE_BITS>,
    /// Counts only the first hit after each fetch.
    pub(super) first_hits: Histogram<Verdicts, 2>,
    /// Counts as hits the copies that the log calls expired, by their idle time.
    marked_by_idle: Histogram<Verdicts, AGE_BITS>,
    pub(super) revalidations: u64,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) struct AtAge {
    pub(super) all: Verdicts,
    /// No cache that goes by use would have evicted these.
    pub(super) busy: Verdicts,
    /// Counts as misses only the requests that the log calls expired.
    pub(super) marked: Verdicts,
    /// The least time for which a copy that missed had been idle.
    pub(super) least_idle_ms: u64,
}

impl Default for AtAge {
    fn default() -> Self {
        let none = Verdicts::default();
        Self { all: none, busy: none, marked: none, least_idle_ms: u64::MAX }
    }
}

impl AddAssign for AtAge {
    fn add_assign(&mut self, other: Self) {
        self.all += other.all;
        self.busy += other.busy;
        self.marked += other.marked;
        self.least_idle_ms = self.least_idle_ms.min(other.least_idle_ms);
    }
}

impl Ages {
    #[inline(always)]
    pub(super) fn count(&mut self, status: CacheStatus, past: &Past) {
        let Some(idle_ms) = past.idle_ms else { return };
        let is_hit = !past.fetches;
        self.by_idle.count(is_hit, idle_ms);
        if is_hit && past.is_unused {
            self.first_hits.count(true, idle_ms);
        }
        if !is_hit && status != CacheStatus::Miss {
            self.marked_by_idle.count(true, idle_ms);
        }
        let Some(age_ms) = past.age_ms else { return };
        self.revalidations += u64::from(status == CacheStatus::Revalidated);
        let verdict = Verdicts::of_one(is_hit, age_ms);
        let bin = self.by_age.at(age_ms);
        bin.all += verdict;
        if idle_ms <= age_ms / BUSY {
            bin.busy += verdict;
        }
        if status != CacheStatus::Miss {
            bin.marked += verdict;
        }
        if !is_hit {
            bin.least_idle_ms = bin.least_idle_ms.min(idle_ms);
        }
    }

    pub(super) fn add(&mut self, other: &Self) {
        self.by_age.add(&other.by_age);
        self.by_idle.add(&other.by_idle);
        self.first_hits.add(&other.first_hits);
        self.marked_by_idle.add(&other.marked_by_idle);
        self.revalidations += other.revalidations;
    }

    /// The share of the expiries that the log has a word for. It is judged by the copies that had been
    /// idle for the least time, since few of those were evicted.
    pub(super) fn marked_share(&self) -> f64 {
        let Some(median_ms) = self.marked_by_idle.quantile_of_hits(0.5) else { return 0.0 };
        let [marked, all] = [&self.marked_by_idle, &self.by_idle].map(|by_idle| {
            Verdicts::of_all(by_idle.bins().iter().filter(|(times, _)| times.start <= median_ms))
        });
        marked.hits as f64 / all.misses.max(1) as f64
    }

    pub(super) fn repeats(&self) -> u64 {
        self.by_idle.total().count()
    }

    pub(super) fn memory(&self) -> usize {
        self.by_age.memory()
            + self.by_idle.memory()
            + self.first_hits.memory()
            + self.marked_by_idle.memory()
    }
}
