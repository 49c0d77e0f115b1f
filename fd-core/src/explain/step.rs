//! What a site does with one request in a replay, under one outlook.

use super::cause::Cause;
use super::fit::Fit;
use super::judge::Judged;
use super::line::CacheStatus;
use super::retention::{Outlook, Retention};
use super::ttl::Expiry;
use crate::base::{scramble, unit_fraction};
use crate::traffic::Traffic;

/// Requests often do not wait for a fetch if this share of them miss during one.
const OFTEN_UNCOLLAPSED: f64 = 0.1;
/// Logs and caches may count whole seconds.
const CLOCK_ERROR_MS: u64 = 1000;

/// How the objects of one place expire after the changes.
#[derive(Clone, Copy)]
pub(super) struct Lifetime {
    pub(super) expiry: Expiry,
    pub(super) is_changed: bool,
    pub(super) is_shortened: bool,
}

/// A site's copy in the replay.
#[derive(Clone, Copy)]
pub(super) struct Held {
    pub(super) used_ms: u64,
    /// When the site began to fetch it, when it last did, and when its TTL began.
    pub(super) begun_ms: u64,
    pub(super) filled_ms: u64,
    pub(super) fetched_ms: u64,
    /// The log's own copy that it last stood for, and whether the two are still alike.
    pub(super) real_copy: u32,
    pub(super) is_as_logged: bool,
    pub(super) is_unused: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum AtSite {
    Hit,
    Stale,
    /// It was gone, or never there.
    Missing,
    OnItsWay,
}

/// One request under one outlook.
pub(super) struct Step<'a> {
    pub(super) line: &'a Judged<'a>,
    pub(super) lifetime: &'a Lifetime,
    pub(super) outlook: Outlook,
    pub(super) now_ms: u64,
    pub(super) has_lost_parameter: bool,
}

/// Each question about one request has a draw of its own.
#[derive(Clone, Copy)]
enum Question {
    IsKept,
    Phase,
    IsCollapsed,
    IsRevalidated,
}

impl Step<'_> {
    /// It is the same under both outlooks, and however the job is cut up.
    #[inline(always)]
    fn draw(&self, question: Question) -> f64 {
        unit_fraction(scramble(self.line.seed.wrapping_add(question as u64)))
    }

    /// How long a copy that was fetched at this time stays fresh.
    #[inline(always)]
    fn lifetime_ms(&self, fetched_ms: u64) -> u64 {
        match (self.lifetime.expiry, self.outlook) {
            // The log does not show how the cache rounds a TTL that is far shorter than its own.
            (Expiry::After(ttl), Outlook::Worst) if self.lifetime.is_shortened => {
                ttl.surely_fresh_ms.saturating_sub(CLOCK_ERROR_MS)
            }
            (Expiry::After(ttl), Outlook::Best) if self.lifetime.is_shortened => {
                ttl.maybe_fresh_ms + CLOCK_ERROR_MS
            }
            (Expiry::After(ttl), Outlook::Worst) if ttl.seconds <= 1 => ttl.surely_fresh_ms,
            (Expiry::After(ttl), Outlook::Best) if ttl.seconds <= 1 => ttl.maybe_fresh_ms,
            (Expiry::After(ttl), _) => {
                let is_lasting =
                    unit_fraction(scramble(fetched_ms ^ self.line.visit.size)) < ttl.lasting_share;
                if is_lasting { ttl.maybe_fresh_ms } else { ttl.surely_fresh_ms }
            }
            (Expiry::Unseen { oldest_hit_ms }, Outlook::Worst) => oldest_hit_ms,
            (Expiry::Unseen { .. } | Expiry::NeverCached, _) => u64::MAX,
        }
    }

    #[inline(always)]
    pub(super) fn is_fresh(&self, fetched_ms: u64) -> bool {
        self.now_ms - fetched_ms <= self.lifetime_ms(fetched_ms)
    }

    /// Whether a copy from before the log, or before its last gap, may still be fresh.
    pub(super) fn may_be_left_over(&self, began_warm: bool) -> bool {
        let is_after_gap = self.line.is_after_gap;
        self.outlook == Outlook::Best
            && (began_warm || is_after_gap)
            && self.is_fresh(self.line.past.unbroken_since_ms)
    }

    /// A copy from before the log is at any point of its life.
    pub(super) fn time_before_log(&self) -> u64 {
        let life_ms = self.lifetime.expiry.ttl().map_or(0, |ttl| ttl.surely_fresh_ms);
        self.now_ms.saturating_sub((self.draw(Question::Phase) * life_ms as f64) as u64)
    }

    /// What the site does with a key that the replay has not seen there.
    pub(super) fn at_first_sight(&self, site: &Retention) -> AtSite {
        let Judged { visit, past, .. } = self.line;
        if !past.fetches {
            return AtSite::Hit;
        }
        let is_changed = self.lifetime.is_changed || self.has_lost_parameter;
        let unseen_ms = self.now_ms - past.unbroken_since_ms;
        let is_kept = || {
            visit.status != CacheStatus::Miss
                || self.draw(Question::IsKept) < site.chance_of_keeping(unseen_ms, self.outlook)
        };
        if is_changed && self.may_be_left_over(site.began_warm) && is_kept() {
            return AtSite::Hit;
        }
        self.as_logged()
    }

    #[inline(always)]
    pub(super) fn as_logged(&self) -> AtSite {
        match self.line.cause {
            None => AtSite::Hit,
            Some(Cause::Expired) => AtSite::Stale,
            Some(Cause::Simultaneous) => AtSite::OnItsWay,
            Some(_) => AtSite::Missing,
        }
    }

    /// Whether the site still has the copy.
    #[inline(always)]
    fn is_kept(&self, held: &Held, site: &Retention) -> bool {
        let idle_ms = self.now_ms - held.used_ms;
        let chance = |idle_ms| site.chance_of_keeping(idle_ms, self.outlook);
        match (self.line.was_kept, self.line.past.idle_ms) {
            (Some(true), _) => true,
            (Some(false), Some(_)) if !site.goes_by_use && self.outlook == Outlook::Best => {
                site.may_keep(idle_ms)
            }
            // The log's own copy was lost after a time that may be longer, which makes a loss likelier.
            (Some(false), Some(logged_ms)) => {
                let ruled_out = chance(logged_ms);
                self.draw(Question::IsKept) * (1.0 - ruled_out) < chance(idle_ms) - ruled_out
            }
            (Some(false) | None, _) => self.draw(Question::IsKept) < chance(idle_ms),
        }
    }

    /// What the site does with a copy that is no longer as the log has it.
    #[inline(always)]
    pub(super) fn with_copy(&self, held: &Held, site: &Retention, fit: &Fit) -> AtSite {
        if !self.is_kept(held, site) {
            return AtSite::Missing;
        }
        let past = &self.line.past;
        let is_no_older = past.age_ms.is_none_or(|age_ms| self.now_ms - held.fetched_ms <= age_ms);
        let is_shown_fresh = !past.fetches && is_no_older && !self.lifetime.is_shortened;
        if !is_shown_fresh && !self.is_fresh(held.fetched_ms) {
            return AtSite::Stale;
        }
        let is_logs_own_fetch = held.real_copy == self.line.visit.copy
            && past.age_ms == Some(self.now_ms - held.filled_ms);
        let is_on_its_way = match self.outlook {
            _ if is_logs_own_fetch => self.line.cause == Some(Cause::Simultaneous),
            Outlook::Worst => self.may_be_during_fetch(held.begun_ms, fit),
            Outlook::Best => held.is_unused && self.is_during_fetch(held.begun_ms, fit),
        };
        if is_on_its_way { AtSite::OnItsWay } else { AtSite::Hit }
    }

    /// Whether it comes during the fetch that began then, and does not wait for it.
    #[inline(always)]
    fn is_during_fetch(&self, begun_ms: u64, fit: &Fit) -> bool {
        self.now_ms - begun_ms <= fit.fetch_ms
            && self.draw(Question::IsCollapsed) < fit.uncollapsed_share
    }

    /// The same if every fetch takes as long as the longest, in a cache whose requests often do not wait.
    #[inline(always)]
    pub(super) fn may_be_during_fetch(&self, begun_ms: u64, fit: &Fit) -> bool {
        let is_within = self.now_ms - begun_ms <= fit.fetch_ms;
        (is_within && fit.uncollapsed_share > OFTEN_UNCOLLAPSED)
            || self.is_during_fetch(begun_ms, fit)
    }

    /// What one request takes from the next tier. A stale copy may only need to be confirmed.
    #[inline(always)]
    pub(super) fn fetched(&self, has_stale_copy: bool) -> Traffic {
        let is_confirmed = match self.line.visit.status {
            CacheStatus::Revalidated => true,
            CacheStatus::Expired => false,
            _ => self
                .lifetime
                .expiry
                .ttl()
                .is_some_and(|ttl| self.draw(Question::IsRevalidated) < ttl.revalidated_share),
        };
        Traffic {
            requests: 1,
            bytes: if has_stale_copy && is_confirmed { 0 } else { self.line.visit.miss_bytes() },
        }
    }
}
