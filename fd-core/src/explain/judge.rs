//! The cause of each request, and what else the log and the fit say of it.

use std::collections::BTreeSet;

use super::cause::Cause;
use super::fit::Fit;
use super::history::{History, Past};
use super::line::CacheStatus;
use super::load::Demand;
use super::retention::Retention;
use super::stream::{Chunk, Header, Target, Visit};
use super::ttl::Expiry;
use crate::base::sizes::{HEADER_NOISE, is_same_size};
use crate::base::{name_hash, scramble};
use crate::post::{Holding, Post, PostError};
use crate::traffic::Traffic;

/// The sizes that a path has been served at take this much.
const SIZE_BYTES_PER_COPY: usize = 24;

/// A request for an object that can be cached, with all that the log and the fit say of it.
pub(super) struct Judged<'a> {
    pub(super) visit: Visit,
    pub(super) target: Target,
    pub(super) site: &'a Retention,
    pub(super) past: Past,
    /// It is `None` if the request did not reach the origin.
    pub(super) cause: Option<Cause>,
    pub(super) origin: Traffic,
    /// Whether its site still had a copy, if the log shows that.
    pub(super) was_kept: Option<bool>,
    pub(super) is_warm: bool,
    pub(super) is_after_gap: bool,
    /// It is a hash of the request itself, for a replay's draws.
    pub(super) seed: u64,
}

impl Judged<'_> {
    #[inline(always)]
    pub(super) fn demand(&self) -> Demand {
        Demand {
            idle_ms: self.past.idle_ms,
            size: self.visit.size,
            is_written: self.origin.bytes > 0,
            was_evicted: matches!(self.cause, Some(Cause::Evicted | Cause::ExpiredOrEvicted)),
        }
    }
}

/// Gives the causes of one stream's requests.
pub(super) struct Judge<'a> {
    fit: &'a Fit,
    header: &'a Header,
    /// There is one for each place, and for each site with the hash of its name.
    pub(super) expiries: Vec<Expiry>,
    sites: Vec<(&'a Retention, u64)>,
    /// The rest are of the current block.
    history: History,
    are_never_cached: Vec<bool>,
    were_served: Vec<bool>,
    /// For each path its first size, and then the others of all paths.
    first_sizes: Vec<u64>,
    other_sizes: BTreeSet<(usize, u64)>,
}

impl<'a> Judge<'a> {
    pub(super) fn new(fit: &'a Fit, header: &'a Header) -> Result<Self, PostError> {
        let site = |name: &String| Some((fit.retentions.get(name)?, name_hash(name)));
        let expiry = |place| fit.groups.groups[fit.groups.of(place)].expiry;
        Ok(Self {
            fit,
            header,
            expiries: header.names.places.iter().map(expiry).collect(),
            sites: header
                .names
                .sites
                .iter()
                .map(site)
                .collect::<Option<_>>()
                .ok_or(PostError::DamagedParcel)?,
            history: History::default(),
            are_never_cached: Vec::new(),
            were_served: Vec::new(),
            first_sizes: Vec::new(),
            other_sizes: BTreeSet::new(),
        })
    }

    pub(super) fn begin_chunk(&mut self, chunk: &Chunk<'_>) {
        let block = chunk.block;
        if chunk.begins_block {
            self.history.clear();
            self.are_never_cached.clear();
            self.were_served.clear();
            self.first_sizes.clear();
            self.other_sizes.clear();
        }
        for (path, place) in block.paths.iter().enumerate().skip(self.are_never_cached.len()) {
            let is_listed =
                self.header.never_cached.binary_search(&(block.first_path + path as u64)).is_ok();
            self.are_never_cached
                .push(is_listed || self.expiries[*place as usize] == Expiry::NeverCached);
        }
        self.were_served.resize(block.keys.len(), false);
        self.first_sizes.resize(block.paths.len(), 0);
    }

    /// `Err` has the cause, if any, of a request that is for no object that can be cached.
    #[inline(always)]
    pub(super) fn judge(
        &mut self,
        visit: &Visit,
        target: Target,
    ) -> Result<Judged<'a>, Option<Cause>> {
        if !visit.status.is_use() || self.are_never_cached[target.path] {
            return Err(
                (visit.status.had_the_object() == Some(false)).then_some(Cause::Uncacheable)
            );
        }
        let ttl = self.expiries[target.place].ttl().copied();
        let graced_ttl_ms = ttl.filter(|ttl| ttl.grace_ms > 0).map(|ttl| ttl.surely_fresh_ms);
        let past = self.history.note(visit, &self.header.coverage, graced_ttl_ms);
        let is_simultaneous = past.age_ms.is_some_and(|age_ms| age_ms <= self.fit.fetch_ms);
        // A copy from before the log is at least as old as the log.
        let least_age_ms = past.since_fetch_ms.unwrap_or(visit.time_ms - past.unbroken_since_ms);
        let is_past_ttl = ttl.is_some_and(|ttl| ttl.may_have_ended(least_age_ms));
        let is_new_key = !std::mem::replace(&mut self.were_served[target.key], true);
        let is_known_size = self.note_size(target.path, visit.size, is_new_key);
        let cause = if is_simultaneous {
            Cause::Simultaneous
        } else if visit.status != CacheStatus::Miss {
            Cause::Expired
        } else if past.was_served {
            let is_early = self.is_early_loss_of_left_over(&past, target);
            let has_expired = is_past_ttl || (ttl.is_some() && is_early);
            let may_hide_ttl = self.expiries[target.place].may_hide_ttl(least_age_ms)
                || (ttl.is_none() && is_early);
            self.cause_of_loss(has_expired, may_hide_ttl)
        } else if !is_new_key {
            Cause::OtherSite
        } else if is_known_size {
            Cause::OtherKey
        } else {
            Cause::First
        };
        let is_silent = is_past_ttl && ttl.is_some_and(|ttl| !ttl.is_marked);
        let was_kept = match cause {
            _ if visit.status != CacheStatus::Miss => Some(true),
            Cause::Simultaneous => Some(true),
            _ if is_silent || (cause == Cause::Expired && !is_past_ttl) => None,
            _ => Some(false),
        };
        let (site, site_hash) = self.sites[target.site];
        let bytes = if visit.status == CacheStatus::Revalidated { 0 } else { visit.miss_bytes() };
        Ok(Judged {
            visit: *visit,
            target,
            site,
            past,
            cause: past.fetches.then_some(cause),
            origin: if past.fetches { Traffic { requests: 1, bytes } } else { Traffic::default() },
            was_kept,
            is_warm: visit.time_ms / 1000 >= self.fit.warm_start,
            is_after_gap: past.unbroken_since_ms / 1000 > self.header.coverage.body().start,
            seed: scramble(visit.time_ms ^ scramble(visit.size ^ site_hash)),
        })
    }

    /// Whether a copy of unknown age missed though its site keeps such copies longer.
    fn is_early_loss_of_left_over(&self, past: &Past, target: Target) -> bool {
        let (site, _) = self.sites[target.site];
        past.since_fetch_ms.is_none()
            && past.idle_ms.is_some_and(|idle_ms| site.mostly_keeps(idle_ms))
    }

    fn cause_of_loss(&self, has_expired: bool, may_hide_ttl: bool) -> Cause {
        if self.fit.unexplained.is_some() || (self.fit.may_hide_ttls && may_hide_ttl) {
            Cause::ExpiredOrEvicted
        } else if has_expired {
            Cause::Expired
        } else {
            Cause::Evicted
        }
    }

    /// Returns whether a new key's path had been served at this size.
    #[inline(always)]
    fn note_size(&mut self, path: usize, size: u64, is_new_key: bool) -> bool {
        let first = &mut self.first_sizes[path];
        if *first == 0 || *first == size {
            return std::mem::replace(first, size) > 0;
        }
        if size == 0 {
            return false;
        }
        if !self.fit.groups.size_changes.are_usual() {
            return !self.other_sizes.insert((path, size));
        }
        let near = (path, size.saturating_sub(HEADER_NOISE))..=(path, size + HEADER_NOISE);
        let is_known = is_same_size(*first, size)
            || self.other_sizes.range(near).any(|(_, other)| is_same_size(*other, size));
        if !is_known {
            self.other_sizes.insert((path, size));
        }
        is_known && is_new_key
    }

    /// Its caller holds so many more bytes for each copy, and so many for its sums.
    pub(super) fn reserve(
        &self,
        chunk: &Chunk<'_>,
        per_copy: usize,
        of_sums: usize,
        post: &dyn Post,
    ) -> Result<(), PostError> {
        let of_block = chunk.block.memory_with(History::BYTES_PER_COPY + per_copy)
            + self.other_sizes.len() * SIZE_BYTES_PER_COPY;
        let of_names = self.header.names.memory() + of_sums;
        post.reserve_for(Holding::larger(of_block, of_names), of_block + of_names)
    }
}
