//! Replays the log with some changes made.
//!
//! The replay keeps to the log's own verdicts for as long as a change has made no difference to a copy,
//! and after that to whatever the log shows of whether the site still had it. It asks the fit only for
//! the rest. What the log cannot tell, such as what a shield would have held before it began, is taken
//! once at its worst and once at its best, and the two replays give an interval.

use serde::{Deserialize, Serialize};

use super::changes::{Changes, ShieldAge};
use super::fit::Fit;
use super::judge::Judged;
use super::line::CacheStatus;
use super::load::{Demand, Load, Loads};
use super::merging::Merging;
use super::retention::Outlook;
use super::step::{AtSite, Held, Lifetime, Step};
use super::stream::{Chunk, Names};
use super::ttl::{Expiry, Ttl};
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
            AtSite::Stale | AtSite::Missing | AtSite::OnItsWay => {
                step.fetched(at_site == AtSite::Stale)
            }
        };
        let expired_ms = held.filter(|_| at_site == AtSite::Stale).map(|held| held.fetched_ms);
        let (origin, fetched_ms) = match self.shield.filter(|_| at_site != AtSite::Hit) {
            Some(age) => self.ask_shield(step, key, expired_ms, age),
            None => (from_site, now_ms),
        };

        let (filled_ms, fetched_ms) = match (at_site, held) {
            (AtSite::Hit, Some(held)) => (held.filled_ms, held.fetched_ms),
            (AtSite::Hit, None) => (0, step.time_before_log()),
            (AtSite::Stale | AtSite::Missing | AtSite::OnItsWay, _) => (now_ms, fetched_ms),
        };
        let begun_ms = match at_site {
            AtSite::Hit | AtSite::OnItsWay => held.map_or(filled_ms, |held| held.begun_ms),
            AtSite::Stale | AtSite::Missing => now_ms,
        };
        let stays_as_logged = match at_site {
            AtSite::Hit => is_as_logged && !line.past.fetches,
            AtSite::Stale | AtSite::Missing | AtSite::OnItsWay => {
                line.past.fetches && fetched_ms == now_ms
            }
        };
        self.copies[copy][side] = Some(Held {
            used_ms: now_ms,
            begun_ms,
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
            let demand = Demand {
                idle_ms: held.map(|held| now_ms - held.used_ms),
                size: line.visit.size,
                is_written: from_site.bytes > 0,
                was_evicted: held.is_some_and(|held| {
                    at_site == AtSite::Missing && step.is_fresh(held.fetched_ms)
                }),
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
                step.outlook == Outlook::Worst && step.may_be_during_fetch(*fetched_ms, self.fit);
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
