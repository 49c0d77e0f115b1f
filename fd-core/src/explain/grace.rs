//! Varnish's grace: for ten seconds past its TTL a copy is served as a hit, while a new one is fetched.
//!
//! Its log shows no such fetch, so hits seem to go on to any age. They do end where a copy has been idle
//! for the TTL and the grace together. That gives a few TTLs, each of which is then held against the log.

use std::ops::AddAssign;

use serde::{Deserialize, Serialize};

use super::ages::Ages;
use super::cliff::{Cliff, roundest};
use super::history::Past;
use super::stream::Visit;
use super::ttl::{Expiry, IdleTimes, Ttl};

const GRACE_SECONDS: u64 = 10;
/// Beside a longer TTL, grace is too short to show.
const LONGEST_TTL_SECONDS: u64 = 3600;
const MIN_MISSES: u64 = 10;
const MISSES_TO_A_FLAW: u64 = 50;
pub(super) const CANDIDATES: usize = 4;

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) struct GraceTrial {
    /// The TTLs to try, in seconds.
    candidates: [u64; CANDIDATES],
    /// With no grace, this is taken for how long an idle copy is kept.
    longest_idle_ms: u64,
}

/// When a copy was last fetched, by each candidate.
pub(super) type Fetches = Option<[u64; CANDIDATES]>;

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(super) struct GraceErrors {
    pub(super) judged: u64,
    pub(super) misses: u64,
    with_grace: [u64; CANDIDATES],
    without: u64,
}

impl AddAssign for GraceErrors {
    fn add_assign(&mut self, other: Self) {
        self.judged += other.judged;
        self.misses += other.misses;
        self.without += other.without;
        self.with_grace.iter_mut().zip(other.with_grace).for_each(|(sum, more)| *sum += more);
    }
}

impl GraceTrial {
    /// `None` if grace cannot be what these requests show.
    pub(super) fn of(ages: &Ages, idle: IdleTimes) -> Option<Self> {
        let has_marks = ages.by_age.total().marked.misses > 0;
        let cliff = Cliff::find(&ages.by_idle.bins(), MIN_MISSES).filter(|_| !has_marks)?;
        // Few copies last to the very end of their grace, so the last hit may be well before it.
        let least = (cliff.last_hit / 1000).saturating_sub(GRACE_SECONDS).max(1);
        let round = roundest(least + 3..=least + 3 + least / 8, &[600, 60, 10, 5, 1])?;
        // In a queue, hits end at one age too, but no copy is ever older than the longest idle one.
        let bins = ages.by_age.bins();
        let older =
            bins.iter().filter(|(ages, _)| ages.start > cliff.last_hit + cliff.last_hit / 4);
        let outlives_idle_copies = older.map(|(_, bin)| bin.all.hits).sum::<u64>() >= MIN_MISSES;
        let is_possible = outlives_idle_copies
            && cliff.last_hit >= GRACE_SECONDS * 800
            && least <= LONGEST_TTL_SECONDS;
        is_possible.then_some(Self {
            candidates: [least, least + 1, least + 2, round],
            longest_idle_ms: if idle.are_far_beyond(cliff.last_hit) {
                idle.longest_ms
            } else {
                cliff.last_hit
            },
        })
    }

    /// `expiry` is the group's if there is no grace.
    #[inline]
    pub(super) fn judge(
        &self,
        visit: &Visit,
        past: &Past,
        expiry: &Expiry,
        fetches: &mut Fetches,
        errors: &mut GraceErrors,
    ) {
        let now = visit.time_ms;
        let was_hit = !past.fetches;
        if let Some((fetches, (age_ms, idle_ms))) =
            fetches.as_mut().zip(past.age_ms.zip(past.idle_ms))
        {
            errors.judged += 1;
            errors.misses += u64::from(!was_hit);
            let has_expired = expiry.ttl().is_some_and(|ttl| ttl.has_ended(age_ms));
            errors.without += u64::from(was_hit == (has_expired || idle_ms > self.longest_idle_ms));
            for (index, fetched_ms) in fetches.iter_mut().enumerate() {
                let ttl_ms = self.candidates[index] * 1000;
                let age_ms = now - *fetched_ms;
                errors.with_grace[index] +=
                    u64::from(was_hit == (age_ms > ttl_ms + GRACE_SECONDS * 1000));
                *fetched_ms = if age_ms > ttl_ms { now } else { *fetched_ms };
            }
        }
        if !was_hit {
            *fetches = Some([now; CANDIDATES]);
        }
    }

    /// The TTL and its errors, if grace explains the log best.
    pub(super) fn winner(&self, errors: &GraceErrors) -> Option<(Ttl, u64)> {
        let (fewest, seconds) = errors.with_grace.into_iter().zip(self.candidates).min()?;
        let ttl = Ttl { grace_ms: GRACE_SECONDS * 1000, ..Ttl::exactly(seconds) };
        let is_far_better = 2 * fewest + MIN_MISSES <= errors.without;
        // A TTL that is far shorter than the grace looks much like a limit on idle time, which few caches set so low.
        let is_flawless = seconds < GRACE_SECONDS
            && fewest <= errors.without.min(errors.misses / MISSES_TO_A_FLAW);
        (is_far_better || is_flawless).then_some((ttl, fewest))
    }
}
