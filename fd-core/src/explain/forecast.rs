//! Replays the log with some changes made.
//!
//! The replay keeps to the log's own verdicts for as long as a change has made no difference to a copy,
//! and after that to whatever the log shows of whether the site still had it. It asks the fit only for
//! the rest. What the log cannot tell, such as what a shield would have held before it began, is taken
//! once at its worst and once at its best, and the two replays give an interval.

use serde::{Deserialize, Serialize};

use super::cause::Cause;
use super::causes::Judged;
use super::changes::{Changes, ShieldAge};
use super::fit::Fit;
use super::line::CacheStatus;
use super::load::{Demand, Load, Loads};
use super::merging::Merging;
use super::retention::{Outlook, Retention};
use super::stream::{Chunk, Names};
use super::ttl::{Expiry, Ttl};
use crate::base::{scramble, unit_fraction};
use crate::traffic::Traffic;

const OUTLOOKS: [Outlook; 2] = [Outlook::Worst, Outlook::Best];

/// What some changes add to the log's own warm part, which is mostly below 0.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(super) struct TrialSums {
    /// These two have the worst outlook first.
    pub(super) origin: [Traffic; 2],
    pub(super) from_sites: [Traffic; 2],
    pub(super) loads: Loads,
    /// For each change, whether the log has a cacheable request that it applies to.
    pub(super) has_effect: Vec<bool>,
}

impl TrialSums {
    pub(super) fn add(&mut self, other: &Self) {
        for outlook in 0..OUTLOOKS.len() {
            self.origin[outlook] += other.origin[outlook];
            self.from_sites[outlook] += other.from_sites[outlook];
        }
        self.loads.add(&other.loads);
        self.has_effect.resize(other.has_effect.len(), false);
        self.has_effect.iter_mut().zip(&other.has_effect).for_each(|(has, more)| *has |= more);
    }
}

/// How the objects of one place expire after the changes.
#[derive(Clone, Copy)]
struct Lifetime {
    expiry: Expiry,
    is_changed: bool,
    is_shortened: bool,
}

/// A site's copy in the replay.
#[derive(Clone, Copy)]
struct Held {
    used_ms: u64,
    /// When the site got it, and when its TTL began.
    filled_ms: u64,
    fetched_ms: u64,
    /// The log's own copy that it last stood for, and whether the two are still alike.
    real_copy: u32,
    is_as_logged: bool,
    is_unused: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum AtSite {
    Hit,
    Stale,
    /// It was gone, or never there, or still on its way.
    Missing,
}

/// The replay of one set of changes, on one stream.
pub(super) struct Trial<'a> {
    fit: &'a Fit,
    shield: Option<ShieldAge>,
    has_any_warm_site: bool,
    /// There is one for each place.
    lifetimes: Vec<Lifetime>,
    merging: Option<Merging>,
    /// These two have a state for each outlook: of each copy, and of when the shield fetched each key.
    copies: Vec<[Option<Held>; 2]>,
    in_shield: Vec<[Option<u64>; 2]>,
    loads: Vec<Load>,
    sums: TrialSums,
}

/// One request under one outlook.
struct Step<'a> {
    line: &'a Judged<'a>,
    lifetime: &'a Lifetime,
    outlook: Outlook,
    now_ms: u64,
    has_lost_parameter: bool,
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
    fn is_fresh(&self, fetched_ms: u64) -> bool {
        self.now_ms - fetched_ms <= self.lifetime_ms(fetched_ms)
    }

    /// Whether a copy from before the log, or before its last gap, may still be fresh.
    fn may_be_left_over(&self, began_warm: bool) -> bool {
        let is_after_gap = self.line.is_after_gap;
        self.outlook == Outlook::Best
            && (began_warm || is_after_gap)
            && self.is_fresh(self.line.past.unbroken_since_ms)
    }

    /// A copy from before the log is at any point of its life.
    fn time_before_log(&self) -> u64 {
        let life_ms = self.lifetime.expiry.ttl().map_or(0, |ttl| ttl.surely_fresh_ms);
        self.now_ms.saturating_sub((self.draw(Question::Phase) * life_ms as f64) as u64)
    }

    /// What the site does with a key that the replay has not seen there.
    fn at_first_sight(&self, site: &Retention) -> AtSite {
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
    fn as_logged(&self) -> AtSite {
        match self.line.cause {
            None => AtSite::Hit,
            Some(Cause::Expired) => AtSite::Stale,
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
    fn with_copy(&self, held: &Held, site: &Retention, fit: &Fit) -> AtSite {
        if !self.is_kept(held, site) {
            return AtSite::Missing;
        }
        let past = &self.line.past;
        let is_no_older = past.age_ms.is_none_or(|age_ms| self.now_ms - held.fetched_ms <= age_ms);
        let is_shown_fresh = !past.fetches && is_no_older && !self.lifetime.is_shortened;
        if !is_shown_fresh && !self.is_fresh(held.fetched_ms) {
            return AtSite::Stale;
        }
        if held.is_unused && self.is_during_fetch(held.filled_ms, fit) {
            AtSite::Missing
        } else {
            AtSite::Hit
        }
    }

    /// Whether it comes during the fetch that began then, and does not wait for it.
    #[inline(always)]
    fn is_during_fetch(&self, fetched_ms: u64, fit: &Fit) -> bool {
        if self.now_ms - fetched_ms > fit.fetch_ms {
            return false;
        }
        match self.line.past.age_ms == Some(self.now_ms - fetched_ms) {
            true => self.line.cause == Some(Cause::Simultaneous),
            false => self.draw(Question::IsCollapsed) < fit.uncollapsed_share,
        }
    }

    /// What one request takes from the next tier. A stale copy may only need to be confirmed.
    #[inline(always)]
    fn fetched(&self, has_stale_copy: bool) -> Traffic {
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
            bytes: if has_stale_copy && is_confirmed { 0 } else { self.line.miss_bytes() },
        }
    }
}

impl<'a> Trial<'a> {
    pub(super) const BYTES_PER_COPY: usize =
        size_of::<[Option<Held>; 2]>() + size_of::<[Option<u64>; 2]>() + Merging::BYTES_PER_COPY;

    /// `expiries` has each place's own.
    pub(super) fn new(changes: &Changes, fit: &'a Fit, names: &Names, expiries: &[Expiry]) -> Self {
        let lifetime = |(place, expiry): (_, &Expiry)| {
            let today = expiry.ttl().map(|ttl| ttl.seconds);
            match changes.ttl_of(place).filter(|seconds| Some(*seconds) != today) {
                None => Lifetime { expiry: *expiry, is_changed: false, is_shortened: false },
                Some(seconds) => Lifetime {
                    expiry: Expiry::After(
                        expiry.ttl().map_or(Ttl::exactly(seconds), |ttl| ttl.changed_to(seconds)),
                    ),
                    is_changed: true,
                    is_shortened: today.is_none_or(|today| seconds < today),
                },
            }
        };
        let has_effect =
            changes.0.iter().map(|change| change.applies_to_any(names, expiries)).collect();
        Self {
            fit,
            shield: changes.shield(fit.shield_age),
            has_any_warm_site: fit.retentions.values().any(|site| site.began_warm),
            lifetimes: names.places.iter().zip(expiries).map(lifetime).collect(),
            merging: Merging::new(
                names.parameters.iter().map(|name| changes.ignores(name)).collect(),
            ),
            copies: Vec::new(),
            in_shield: Vec::new(),
            loads: vec![Load::default(); names.sites.len()],
            sums: TrialSums { has_effect, ..TrialSums::default() },
        }
    }

    /// `lines` are the chunk's requests for objects that can be cached.
    pub(super) fn take(&mut self, chunk: &Chunk<'_>, lines: &[Judged<'_>]) {
        if chunk.begins_block {
            self.copies.clear();
            self.in_shield.clear();
            self.merging.iter_mut().for_each(Merging::begin_block);
        }
        self.copies.resize(chunk.block.copies.len(), [None; 2]);
        self.in_shield.resize(self.shield.map_or(0, |_| chunk.block.keys.len()), [None; 2]);
        self.merging.iter_mut().for_each(|merging| merging.extend(chunk.block));
        let changes_all = self.shield.is_some() || self.merging.is_some();
        for line in lines {
            let lifetime = self.lifetimes[line.target.place];
            if changes_all || lifetime.is_changed {
                self.serve(line, &lifetime);
            }
        }
    }

    #[inline(always)]
    fn serve(&mut self, line: &Judged<'_>, lifetime: &Lifetime) {
        let (copy, key, has_lost_parameter) = match &self.merging {
            Some(merging) => {
                let key = merging.keys[line.target.key];
                (
                    merging.copies[line.visit.copy as usize] as usize,
                    key.first as usize,
                    key.has_lost_parameter,
                )
            }
            None => (line.visit.copy as usize, line.target.key, false),
        };
        for outlook in OUTLOOKS {
            let step =
                Step { line, lifetime, outlook, now_ms: line.visit.time_ms, has_lost_parameter };
            self.serve_under(&step, copy, key);
        }
    }

    #[inline(always)]
    fn serve_under(&mut self, step: &Step<'_>, copy: usize, key: usize) {
        let Step { line, now_ms, .. } = *step;
        let side = step.outlook as usize;
        let held =
            self.copies[copy][side].filter(|held| held.used_ms >= line.past.unbroken_since_ms);
        let is_as_logged = !step.lifetime.is_changed
            && held.is_none_or(|held| held.is_as_logged && held.real_copy == line.visit.copy);
        let at_site = match &held {
            None => step.at_first_sight(line.site),
            Some(_) if is_as_logged => step.as_logged(),
            Some(held) => step.with_copy(held, line.site, self.fit),
        };
        let from_site = match at_site {
            AtSite::Hit => Traffic::default(),
            _ if is_as_logged => line.origin,
            AtSite::Stale | AtSite::Missing => step.fetched(at_site == AtSite::Stale),
        };
        let expired_ms = held.filter(|_| at_site == AtSite::Stale).map(|held| held.fetched_ms);
        let (origin, fetched_ms) = match self.shield.filter(|_| at_site != AtSite::Hit) {
            Some(age) => self.ask_shield(step, key, expired_ms, age),
            None => (from_site, now_ms),
        };

        let (filled_ms, fetched_ms) = match (at_site, held) {
            (AtSite::Hit, Some(held)) => (held.filled_ms, held.fetched_ms),
            (AtSite::Hit, None) => (0, step.time_before_log()),
            (AtSite::Stale | AtSite::Missing, _) => (now_ms, fetched_ms),
        };
        let stays_as_logged = match at_site {
            AtSite::Hit => is_as_logged && !line.past.fetches,
            AtSite::Stale | AtSite::Missing => line.past.fetches && fetched_ms == now_ms,
        };
        self.copies[copy][side] = Some(Held {
            used_ms: now_ms,
            filled_ms,
            fetched_ms,
            real_copy: line.visit.copy,
            is_as_logged: stays_as_logged,
            is_unused: at_site != AtSite::Hit,
        });
        if !line.is_warm {
            return;
        }
        for (sums, traffic) in
            [(&mut self.sums.origin, origin), (&mut self.sums.from_sites, from_site)]
        {
            sums[side] += traffic;
            sums[side] += -line.origin;
        }
        // Behind a shield, what a site evicts does not reach the origin.
        if step.outlook == Outlook::Worst && self.shield.is_none() && !is_as_logged {
            let is_lost = |held: &Held| {
                at_site == AtSite::Missing && now_ms - held.filled_ms > self.fit.fetch_ms
            };
            let demand = Demand {
                idle_ms: held.map(|held| now_ms - held.used_ms),
                size: line.visit.size,
                is_written: from_site.bytes > 0,
                was_evicted: held
                    .is_some_and(|held| is_lost(&held) && step.is_fresh(held.fetched_ms)),
            };
            if demand != line.demand() {
                self.loads[line.target.site].count(demand);
                self.loads[line.target.site].take_back(line.demand());
            }
        }
    }

    /// Gives what the origin gets, and when the TTL of the site's new copy begins. `expired_ms` is when
    /// that of its stale copy did.
    fn ask_shield(
        &mut self,
        step: &Step<'_>,
        key: usize,
        expired_ms: Option<u64>,
        age: ShieldAge,
    ) -> (Traffic, u64) {
        let unbroken_since_ms = step.line.past.unbroken_since_ms;
        let in_shield = &mut self.in_shield[key][step.outlook as usize];
        let held_ms = in_shield.filter(|fetched_ms| *fetched_ms >= unbroken_since_ms);
        let is_good = |fetched_ms: &u64| {
            let is_on_its_way =
                step.outlook == Outlook::Worst && step.is_during_fetch(*fetched_ms, self.fit);
            expired_ms != Some(*fetched_ms) && step.is_fresh(*fetched_ms) && !is_on_its_way
        };
        let fresh_ms = match held_ms {
            Some(_) => held_ms.filter(is_good),
            None => step.may_be_left_over(self.has_any_warm_site).then_some(unbroken_since_ms),
        };
        let fetched_ms = *in_shield.insert(fresh_ms.unwrap_or(step.now_ms));
        let has_stale_copy =
            held_ms.is_some() || step.line.visit.status == CacheStatus::Revalidated;
        let origin =
            if fresh_ms.is_some() { Traffic::default() } else { step.fetched(has_stale_copy) };
        (origin, if age == ShieldAge::Obeyed { fetched_ms } else { step.now_ms })
    }

    pub(super) fn memory_of_sums(&self) -> usize {
        self.lifetimes.len() * size_of::<Lifetime>()
            + self.loads.iter().map(Load::memory).sum::<usize>()
    }

    pub(super) fn finish(self, names: &Names) -> TrialSums {
        TrialSums { loads: Loads::of_sites(&names.sites, self.loads), ..self.sums }
    }
}
