//! The TTL of one group of objects, from the ages at which its hits end.
//!
//! Hits also end with age where a cache evicts in the order of arrival. But they then fade, since that
//! age changes with the traffic and differs between sites, where a TTL ends them all at once.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::ages::{Ages, AtAge};
use super::cliff::{Brink, Cliff, roundest};
use super::histogram::{Bins, Verdicts};

/// How many misses past a TTL it takes to find the TTL. `MIN_MARKED` are enough if the log calls
/// them expired.
const MIN_MISSES: u64 = 10;
const MIN_MARKED: u64 = 3;
/// A log tells expiry from eviction if it calls this share of the stale copies expired.
const MIN_MARKED_SHARE: f64 = 0.8;
/// A group is never cached if so many quick repeats missed, and at most one in so many of all hit.
const MIN_QUICK_MISSES: u64 = 20;
const MISSES_TO_A_STRAY_HIT: u64 = 500;
/// A log's times are not quite those of the cache's own clock.
const JITTER_MS: u64 = 50;
/// Logs and caches count whole seconds, so in the last second of a TTL a request may go either way.
const SECOND_MS: u64 = 1000;
/// Past this age the bins are too wide to show that second.
const LONGEST_RESOLVED_MS: u64 = 128_000;
const ROUND_SECONDS: [u64; 7] = [86_400, 3600, 600, 300, 60, 10, 1];
/// Just before a TTL, at least this share of the requests hit.
const MIN_HITS_AT_BRINK: f64 = 0.25;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Expiry {
    /// The log shows no TTL. Copies as old as this did hit.
    Unseen {
        oldest_hit_ms: u64,
    },
    After(Ttl),
    /// Even quick repeats miss, so the objects are not stored at all.
    NeverCached,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Ttl {
    pub seconds: u64,
    /// Up to the first age a copy is fresh, and past the second it is not.
    pub(super) surely_fresh_ms: u64,
    pub(super) maybe_fresh_ms: u64,
    /// The share of the copies that last to the second.
    pub(super) lasting_share: f64,
    /// Whether the log tells an expired copy from one that is gone.
    pub is_marked: bool,
    /// The share of the expiries that cost no bytes.
    pub revalidated_share: f64,
    /// For so long past its TTL, a copy is served as a hit while a new one is fetched.
    pub grace_ms: u64,
}

/// How long the copies of a whole log stay idle and still hit.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(super) struct IdleTimes {
    /// At most nine hits in ten come within this time, and at most half of the first hits after a fetch.
    pub(super) usual_ms: u64,
    /// All but one hit in a thousand come within this time.
    pub(super) longest_ms: u64,
}

impl IdleTimes {
    /// If other copies hit after being idle far longer than this, the cache had room for those that end here.
    pub(super) fn are_far_beyond(self, ms: u64) -> bool {
        ms < self.longest_ms / 2
    }

    pub(super) fn of(whole_log: &Ages) -> Self {
        const WITH_NO_HITS_MS: u64 = 60_000;
        let quantile = |share| whole_log.by_idle.quantile_of_hits(share).unwrap_or(WITH_NO_HITS_MS);
        // Some policies drop a copy that has had no hit far sooner than the others.
        let of_first_hits = whole_log.first_hits.quantile_of_hits(0.5).unwrap_or(u64::MAX);
        Self {
            usual_ms: quantile(0.9).min(of_first_hits).max(SECOND_MS),
            longest_ms: quantile(0.999),
        }
    }
}

impl Ttl {
    pub(super) fn exactly(seconds: u64) -> Self {
        Self {
            seconds,
            surely_fresh_ms: seconds * 1000,
            maybe_fresh_ms: seconds * 1000,
            lasting_share: 1.0,
            is_marked: false,
            revalidated_share: 0.0,
            grace_ms: 0,
        }
    }

    /// This TTL changed to `seconds`, for a cache that still rounds its clock in the same way.
    pub(super) fn changed_to(self, seconds: u64) -> Self {
        let rounding = |age_ms: u64| {
            (age_ms.cast_signed() - 1000 * self.seconds.cast_signed()).clamp(-1000, 1000)
        };
        let moved = |age_ms: u64| (seconds * 1000).saturating_add_signed(rounding(age_ms));
        Self {
            seconds,
            surely_fresh_ms: moved(self.surely_fresh_ms),
            maybe_fresh_ms: moved(self.maybe_fresh_ms),
            ..self
        }
    }

    /// The requests that came past it.
    fn beyond(&self, ages: &Ages) -> Verdicts {
        let all = view(&ages.by_age.bins(), |bin| bin.all);
        Verdicts::of_all(all.iter().filter(|(ages, _)| self.has_ended(ages.start)))
    }

    /// Whether a miss at this age can be put down to the TTL.
    #[inline(always)]
    pub(super) fn may_have_ended(&self, age_ms: u64) -> bool {
        age_ms + JITTER_MS > self.surely_fresh_ms
    }

    /// Whether a hit at this age goes against it.
    #[inline(always)]
    pub(super) fn has_ended(&self, age_ms: u64) -> bool {
        age_ms > self.maybe_fresh_ms + self.grace_ms + JITTER_MS
    }
}

type AgeBins = [(Range<u64>, AtAge)];

fn view(bins: &AgeBins, part: fn(&AtAge) -> Verdicts) -> Vec<(Range<u64>, Verdicts)> {
    let parts = bins.iter().map(|(ages, bin)| (ages.clone(), part(bin)));
    parts.filter(|(_, verdicts)| verdicts.count() > 0).collect()
}

impl Expiry {
    pub fn ttl(&self) -> Option<&Ttl> {
        match self {
            Self::After(ttl) => Some(ttl),
            Self::Unseen { .. } | Self::NeverCached => None,
        }
    }

    /// Whether a copy of this age may be past a TTL that is too long for the log to show.
    pub(super) fn may_hide_ttl(&self, age_ms: u64) -> bool {
        matches!(self, Self::Unseen { oldest_hit_ms } if age_ms > *oldest_hit_ms)
    }

    pub(super) fn fit(ages: &Ages, idle: IdleTimes) -> Self {
        let bins = ages.by_age.bins();
        let marked = view(&bins, |bin| bin.marked);
        let all = view(&bins, |bin| bin.all);
        let Verdicts { hits, misses, .. } = Verdicts::of_all(&marked);
        // Under `no-cache`, a copy is stored but must be confirmed at each use.
        let is_never_fresh = misses >= MIN_MISSES && hits <= misses / MISSES_TO_A_STRAY_HIT;
        let by_words = Cliff::find(&marked, MIN_MARKED).map(|cliff| ttl_at(cliff, &marked));
        let by_words = by_words.or(is_never_fresh.then(|| Ttl::exactly(0)));
        let by_verdicts = || {
            let cliff = Cliff::find(&all, MIN_MISSES)?;
            Some(ttl_at(cliff, &all)).filter(|ttl| is_no_eviction(ttl, &bins, idle))
        };
        let Some(ttl) = by_words.or_else(by_verdicts) else {
            let oldest_hit_ms = Verdicts::of_all(&all).last_hit.max(ages.by_idle.total().last_hit);
            let is_never_cached = Verdicts::of_all(&marked).misses == 0 && never_hits(ages, idle);
            return if is_never_cached {
                Self::NeverCached
            } else {
                Self::Unseen { oldest_hit_ms }
            };
        };
        let marked_share = ages.marked_share();
        let is_marked = by_words.is_some() && marked_share >= MIN_MARKED_SHARE;
        let of_marked = ages.revalidations as f64 / Verdicts::of_all(&marked).misses.max(1) as f64;
        let revalidated_share = of_marked * if is_marked { 1.0 } else { marked_share };
        Self::After(Ttl { is_marked, revalidated_share, ..ttl })
    }

    /// How many of these requests it leaves unexplained.
    pub(super) fn errors(&self, ages: &Ages) -> u64 {
        let errors_in = |(ages, bin): &(Range<u64>, AtAge)| match self {
            Self::Unseen { .. } => bin.all.misses,
            Self::NeverCached => bin.all.hits,
            Self::After(ttl) if ttl.has_ended(ages.start) => bin.all.hits,
            Self::After(ttl) if ttl.may_have_ended(ages.end) => 0,
            Self::After(_) => bin.all.misses,
        };
        ages.by_age.bins().iter().map(errors_in).sum()
    }

    /// Whether objects that show no TTL of their own behave as this one says.
    pub(super) fn suits(&self, ages: &Ages, idle: IdleTimes) -> bool {
        let Self::After(ttl) = self else { return false };
        let beyond = ttl.beyond(ages);
        beyond.hits == 0 && beyond.misses >= MIN_MARKED && !self.is_unproved_for(ages, idle)
    }

    /// Whether these objects may only seem to obey it, since none of their copies is kept for so long.
    pub(super) fn is_unproved_for(&self, ages: &Ages, idle: IdleTimes) -> bool {
        let Some(ttl) = self.ttl().filter(|ttl| ttl.beyond(ages).misses >= MIN_MISSES) else {
            return false;
        };
        if ttl.is_marked {
            return ages.by_age.total().marked.misses == 0;
        }
        let bins = view(&ages.by_age.bins(), |bin| bin.all);
        let nearly_as_old = bins.iter().filter(|(ages, _)| ages.end > ttl.surely_fresh_ms / 4 * 3);
        !idle.are_far_beyond(ttl.maybe_fresh_ms)
            && Verdicts::of_all(nearly_as_old).hits < MIN_MARKED
    }
}

fn never_hits(ages: &Ages, idle: IdleTimes) -> bool {
    let bins = ages.by_idle.bins();
    let quick = Verdicts::of_all(
        bins.iter().filter(|(times, _)| (1..=idle.usual_ms).contains(&times.start)),
    );
    quick.misses >= MIN_QUICK_MISSES
        && ages.by_idle.total().hits <= quick.misses / MISSES_TO_A_STRAY_HIT
}

fn ttl_at(cliff: Cliff, bins: &Bins) -> Ttl {
    let Cliff { last_hit, first_miss, third_miss } = cliff;
    let before_last_second = last_hit.saturating_sub(SECOND_MS);
    let is_in_last_second = |ages: &Range<u64>| {
        ages.start > before_last_second && ages.end <= last_hit - JITTER_MS.min(last_hit)
    };
    let counts_seconds = last_hit.is_multiple_of(SECOND_MS) && first_miss.is_multiple_of(SECOND_MS);
    let last_second = Verdicts::of_all(bins.iter().filter(|(ages, _)| match counts_seconds {
        true => ages.contains(&last_hit),
        false => is_in_last_second(ages),
    }));
    let usual_misses = (1.0 - Brink::before(bins, before_last_second).near.hit_share())
        * last_second.count() as f64;
    let ends_early = last_hit <= LONGEST_RESOLVED_MS
        && last_second.misses as f64 > 1.5 * usual_misses + 3.0 * usual_misses.sqrt() + 1.5;

    let seconds = if ends_early {
        // A cache that counts whole seconds keeps a copy for up to a second past its TTL.
        if counts_seconds { last_hit / 1000 } else { (last_second.first_miss + JITTER_MS) / 1000 }
    } else {
        let possible =
            last_hit.saturating_sub(5 * JITTER_MS).div_ceil(1000)..=(third_miss + JITTER_MS) / 1000;
        roundest(possible, &ROUND_SECONDS).unwrap_or(last_hit / 1000)
    };
    let maybe_fresh_ms = last_hit.max((seconds * 1000).min(first_miss - 1));
    let (surely_fresh_ms, lasting_share) = match (ends_early, last_hit > LONGEST_RESOLVED_MS) {
        (true, _) => (before_last_second, last_second.hit_share()),
        (false, true) => (maybe_fresh_ms - SECOND_MS, 1.0),
        (false, false) => (maybe_fresh_ms, 1.0),
    };
    Ttl { surely_fresh_ms, maybe_fresh_ms, lasting_share, ..Ttl::exactly(seconds) }
}

/// Whether an end to the hits that the log does not call expiry is too sudden to be anything else.
fn is_no_eviction(ttl: &Ttl, bins: &AgeBins, idle: IdleTimes) -> bool {
    let beyond = bins.iter().filter(|(ages, _)| ages.end > ttl.maybe_fresh_ms);
    let ends_busy_copies =
        beyond.filter(|(_, bin)| bin.least_idle_ms <= (idle.longest_ms / 4).max(SECOND_MS)).count()
            >= 2;
    let is_round =
        ttl.seconds <= 300 || ttl.seconds.is_multiple_of(60) || ttl.seconds.is_multiple_of(100);
    let is_sudden = |part: fn(&AtAge) -> Verdicts| {
        let bins = view(bins, part);
        let Brink { near, near_from, approach } = Brink::before(&bins, ttl.surely_fresh_ms);
        let younger = Verdicts::of_all(bins.iter().filter(|(ages, _)| ages.end <= near_from));
        let is_level = near.hit_share() >= 0.9 * approach.hit_share().max(younger.hit_share());
        let is_seen_closely = near_from as f64 >= 0.98 * ttl.surely_fresh_ms as f64;
        let is_unlike_eviction = ends_busy_copies && is_level && (is_round || is_seen_closely);
        near.hit_share() >= MIN_HITS_AT_BRINK
            && (idle.are_far_beyond(ttl.maybe_fresh_ms) || is_unlike_eviction)
    };
    ttl.seconds > 0 && (is_sudden(|bin| bin.all) || is_sudden(|bin| bin.busy))
}
