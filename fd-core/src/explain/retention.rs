//! How long one site keeps a copy that nobody asks for, from the copies that it is known to have kept or lost.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::histogram::{Bins, Histogram, Verdicts};
use super::history::Past;

const BITS: u32 = 4;
/// A limit must explain so many more losses than none does.
const MIN_GAIN: u64 = 5;
/// A loss is early if the copy had been kept for under one part in so many of the usual time.
const EARLY: u64 = 4;
/// A site shows no evictions if this share of its longest idle copies were still there.
const NO_EVICTIONS: f64 = 0.95;
/// Any stock server keeps so many bytes for so long: they are Varnish's storage and nginx's `inactive`.
const STOCK_BYTES: u64 = 100 << 20;
const STOCK_IDLE_MS: u64 = 600_000;

/// Which copies survived. In these histograms a hit is a copy that was kept, and a miss one that
/// was lost.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Survivals {
    /// The copies that had had no request since their fetch.
    pub(super) unused: Histogram<Verdicts, BITS>,
    /// The others, by the time since their last use, and by the time since their fetch.
    by_idle: Histogram<Verdicts, BITS>,
    by_age: Histogram<Verdicts, BITS>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Retention {
    /// How long it keeps a copy that has had no hit. It is `None` if the log shows no limit.
    pub unused_ms: Option<u64>,
    /// How long the cache keeps a copy that has had a hit.
    pub(super) reused_ms: Option<u64>,
    /// Whether only the time since a copy's last use decides that.
    pub goes_by_use: bool,
    /// Whether the limit is so sharp that it must be a setting, as nginx's `inactive` is, and not a lack of room.
    pub is_idle_limit: bool,
    /// Whether it had copies from before the log.
    pub began_warm: bool,
    /// From each of these rising idle times on, this share of the copies were kept.
    kept_shares: Vec<(u64, f64)>,
    /// Of longer idle times than this, the log says nothing.
    longest_idle_ms: u64,
}

/// How well a retention gives the verdicts that it was fitted to.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Errors {
    pub(super) all: u64,
    /// The losses that came far too early to be put down to the day's changing traffic. With no limit, all did.
    pub(super) early: u64,
}

/// Which end of what the log leaves open a replay takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Outlook {
    Worst,
    Best,
}

impl Survivals {
    #[inline(always)]
    pub(super) fn count(&mut self, was_kept: bool, idle_ms: u64, past: &Past) {
        if past.is_unused {
            return self.unused.count(was_kept, idle_ms);
        }
        self.by_idle.count(was_kept, idle_ms);
        self.by_age.count(was_kept, past.age_ms.unwrap_or(idle_ms));
    }

    pub(super) fn add(&mut self, other: &Self) {
        self.unused.add(&other.unused);
        self.by_idle.add(&other.by_idle);
        self.by_age.add(&other.by_age);
    }

    /// The end of the longest idle time after which any copy was judged.
    pub(super) fn longest_idle_ms(&self) -> u64 {
        let ends = [&self.unused, &self.by_idle]
            .map(|histogram| histogram.bins().pop().map_or(0, |(times, _)| times.end));
        ends[0].max(ends[1])
    }

    pub(super) fn memory(&self) -> usize {
        self.unused.memory() + self.by_idle.memory() + self.by_age.memory()
    }
}

/// The limit with the fewest errors.
fn best_limit(bins: &Bins) -> (Option<u64>, Errors) {
    let losses = Verdicts::of_all(bins).misses;
    let mut errors = losses;
    let mut best = (losses, None);
    for (times, verdicts) in bins.iter().rev() {
        // A sharp limit may lie inside a bin.
        if verdicts.hits > 0
            && verdicts.last_hit <= verdicts.first_miss
            && errors - verdicts.misses < best.0
        {
            best = (errors - verdicts.misses, Some(verdicts.last_hit));
        }
        errors = errors - verdicts.misses + verdicts.hits;
        if errors < best.0 {
            best = (errors, Some(times.start));
        }
    }
    let (all, limit) = if best.0 + MIN_GAIN <= losses { best } else { (losses, None) };
    let usual_ms = limit.unwrap_or(Verdicts::of_all(bins).last_hit);
    let early =
        Verdicts::of_all(bins.iter().filter(|(times, _)| times.end <= usual_ms / EARLY)).misses;
    (limit, Errors { all, early })
}

/// The nearest shares that never rise, by pooling neighbours that do.
fn falling_shares(bins: &Bins) -> Vec<(u64, f64)> {
    let mut pools: Vec<(u64, Verdicts)> = Vec::new();
    for (times, verdicts) in bins {
        let mut pool = (times.start, *verdicts);
        while let Some((start, earlier)) =
            pools.pop_if(|(_, earlier)| earlier.hit_share() <= pool.1.hit_share())
        {
            pool.0 = start;
            pool.1 += earlier;
        }
        pools.push(pool);
    }
    pools.into_iter().map(|(start, verdicts)| (start, verdicts.hit_share())).collect()
}

impl Retention {
    /// A miss within `fetch_ms` of a fetch is no loss.
    pub(super) fn fit(
        survivals: &Survivals,
        fetch_ms: u64,
        longest_idle_ms: u64,
        began_warm: bool,
    ) -> (Self, Errors) {
        let settled = |histogram: &Histogram<Verdicts, BITS>| -> Vec<(Range<u64>, Verdicts)> {
            histogram.bins().into_iter().filter(|(times, _)| times.start > fetch_ms).collect()
        };
        let mut together = survivals.unused.clone();
        together.add(&survivals.by_idle);
        let [unused, by_idle, by_age, together] =
            [&survivals.unused, &survivals.by_idle, &survivals.by_age, &together].map(settled);
        let (unused_ms, of_unused) = best_limit(&unused);
        let (idle_ms, of_idle) = best_limit(&by_idle);
        let (age_ms, of_age) = best_limit(&by_age);
        let goes_by_age = 10 * of_age.all + 10 * MIN_GAIN < 7 * of_idle.all;
        let (reused_ms, of_reused) =
            if goes_by_age { (age_ms, of_age) } else { (idle_ms, of_idle) };
        let all = of_unused.all + of_reused.all;
        let has_limit = unused_ms.or(reused_ms).is_some();
        let errors =
            Errors { all, early: if has_limit { of_unused.early + of_reused.early } else { all } };

        let total = Verdicts::of_all(&together);
        let is_long_idle = |(times, _): &&(Range<u64>, Verdicts)| {
            unused_ms.is_some_and(|limit| times.start > 2 * limit)
        };
        let [long_unused, long_reused] =
            [&unused, &by_idle].map(|bins| Verdicts::of_all(bins.iter().filter(is_long_idle)));
        let favours_reused = long_reused.hits >= MIN_GAIN
            && long_reused.hit_share() > long_unused.hit_share() + 0.25;
        let loses_early = errors.early > total.misses / 20 + total.count() / 2000;
        let retention = Self {
            unused_ms,
            reused_ms,
            goes_by_use: !goes_by_age && !favours_reused && !loses_early,
            is_idle_limit: total.misses >= 4 * MIN_GAIN
                && total.last_hit <= total.first_miss.saturating_add(1000),
            began_warm,
            kept_shares: falling_shares(&together),
            longest_idle_ms,
        };
        (retention, errors)
    }

    /// Short TTLs can hide evictions, but a site that has only been asked for a few bytes has had room for them.
    pub(super) fn allow_for_little_content(&mut self, distinct_bytes: u64) {
        if distinct_bytes <= STOCK_BYTES && self.kept_share(self.longest_idle_ms) >= NO_EVICTIONS {
            self.longest_idle_ms = self.longest_idle_ms.max(STOCK_IDLE_MS);
        }
    }

    /// The share of the copies that the log shows were kept after so long.
    pub(super) fn kept_share(&self, idle_ms: u64) -> f64 {
        let begun = self.kept_shares.partition_point(|(start, _)| *start <= idle_ms);
        self.kept_shares.get(begun.saturating_sub(1)).map_or(1.0, |(_, share)| *share)
    }

    pub(super) fn mostly_keeps(&self, idle_ms: u64) -> bool {
        self.kept_share(idle_ms) > 0.5
    }

    /// The chance that a copy is still there, where the log does not say.
    #[inline]
    pub(super) fn chance_of_keeping(&self, idle_ms: u64, outlook: Outlook) -> f64 {
        let seen = self.kept_share(idle_ms);
        match outlook {
            Outlook::Best if self.goes_by_use => seen,
            Outlook::Best => {
                if self.may_keep(idle_ms) {
                    1.0
                } else {
                    seen
                }
            }
            Outlook::Worst if idle_ms > self.longest_idle_ms => 0.0,
            Outlook::Worst if self.goes_by_use => seen,
            // A queue drops even a busy copy once in each of its turns.
            Outlook::Worst => {
                seen.min(1.0 - idle_ms as f64 / self.unused_ms.unwrap_or(u64::MAX).max(1) as f64)
            }
        }
    }

    /// Whether a site that does not go by use keeps any copies for this long.
    pub(super) fn may_keep(&self, idle_ms: u64) -> bool {
        self.unused_ms.zip(self.reused_ms).is_none_or(|(one, other)| idle_ms <= one.max(other))
    }
}
