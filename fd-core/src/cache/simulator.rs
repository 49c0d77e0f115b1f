//! One cache of one size: everything that is the same under every policy.

use std::fmt::Debug;

use super::access::{Access, AccessKind, Served};
use super::entry::Entry;
use super::index::Index;
use super::model::Model;
use super::policy::fifo::Fifo;
use super::policy::lru::Lru;
use super::policy::s3fifo::S3Fifo;
use super::policy::sieve::Sieve;
use super::policy::{Policy, PolicyName};
use super::queues::{Place, Queues};
use super::ram::CopyTimes;
use crate::base::sizes::least_passing;
use crate::traffic::DeviceUse;

/// How many accesses apart the stages of prefetching are.
const PREFETCH_DISTANCE: usize = 12;
/// A log's times are rounded, and are not quite those of the cache. So a request that comes this close
/// to the end of a TTL may go either way.
const CLOCK_SLACK_MS: u64 = 50;

impl Model {
    /// An empty cache, all of whose capacity holds objects.
    pub(crate) fn empty_cache(&self, capacity: u64) -> Box<dyn Cache> {
        let start = match self.policy {
            PolicyName::Lru => Simulator::<Lru>::boxed,
            PolicyName::Fifo => Simulator::<Fifo>::boxed,
            PolicyName::Sieve => Simulator::<Sieve>::boxed,
            PolicyName::S3Fifo => Simulator::<S3Fifo>::boxed,
        };
        start(capacity, self)
    }

    /// The room of the largest object that a cache of this size takes. Until all objects together
    /// need more than that, it does just what an unlimited cache does.
    pub(crate) fn largest_room(&self, cache_bytes: u64) -> u64 {
        let largest = match self.policy {
            PolicyName::Lru => Lru::largest,
            PolicyName::Fifo => Fifo::largest,
            PolicyName::Sieve => Sieve::largest,
            PolicyName::S3Fifo => S3Fifo::largest,
        };
        largest(self.capacity(cache_bytes))
    }

    /// The smallest size that does just what an unlimited cache does, where all objects take this much room.
    pub(crate) fn never_full_size(&self, footprint: u64) -> u64 {
        least_passing(0, u64::MAX, |size| footprint <= self.largest_room(size))
    }
}

/// A [`Simulator`] of any policy. It is called once for many accesses, so its loop is inlined.
pub(crate) trait Cache: Debug + Send + Sync {
    /// Replaces `served` with what it did for each access. Object numbers are below `objects`.
    fn serve(&mut self, accesses: &[Access], objects: usize, served: &mut Vec<Served>);

    /// It serves as `serve` does, but wherever the log says otherwise, it then does what the real cache did.
    /// So one wrong verdict, or an object from before the log, does not cause others.
    fn follow(&mut self, accesses: &[Access], objects: usize, served: &mut Vec<Served>);

    fn copy(&self) -> Box<dyn Cache>;

    /// A copy with another capacity.
    fn resized(&self, capacity: u64) -> Box<dyn Cache>;

    /// What it has asked of its disk and its RAM since the last call.
    fn take_device_use(&mut self) -> DeviceUse;

    fn evictions(&self) -> Evictions;

    /// The most objects that it has held at once.
    fn most_objects(&self) -> u64;

    /// The most that it holds once there are so many objects, and it has served `more` accesses.
    fn memory_with(&self, objects: usize, more: usize) -> usize;
}

impl Clone for Box<dyn Cache> {
    fn clone(&self) -> Self {
        self.copy()
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Evictions {
    /// When it first had to make room.
    pub(crate) first_ms: Option<u64>,
    /// How many objects were evicted with no request after the one that fetched them, and the sum of
    /// their stays. The mean of those is the cache's age.
    pub(crate) unused: u64,
    pub(crate) unused_stay_ms: u128,
}

#[derive(Clone, Debug)]
struct Simulator<P> {
    policy: P,
    queues: Queues,
    index: Index,
    capacity: u64,
    min_uses: u8,
    evictions: Evictions,
    /// It is there if the model has RAM.
    in_ram: Option<CopyTimes>,
    device_use: DeviceUse,
}

impl<P: Policy> Simulator<P> {
    fn boxed(capacity: u64, model: &Model) -> Box<dyn Cache> {
        let evictions = Evictions::default();
        Box::new(Self {
            policy: P::default(),
            queues: Queues::default(),
            index: Index::new(model.max_objects),
            capacity,
            min_uses: model.min_uses.get(),
            evictions,
            in_ram: (model.ram > 0).then(CopyTimes::default),
            device_use: DeviceUse::default(),
        })
    }

    /// In a sample, an object takes the room of all those that it stands for, as far as one object can.
    #[inline(always)]
    fn fetched_by(&self, access: &Access) -> Entry {
        let room = (access.room * u64::from(access.object_weight)).min(P::largest(self.capacity));
        Entry::new(access.object, room, access.time_ms)
    }

    /// An access reads its object's slot, and then the entry that the slot points to. Both are
    /// usually far from the processor, so each is asked for a few accesses ahead.
    #[inline(always)]
    fn for_each(
        &mut self,
        accesses: &[Access],
        objects: usize,
        served: &mut Vec<Served>,
        mut serve: impl FnMut(&mut Self, &Access) -> Served,
    ) {
        self.queues.grow_to(objects);
        served.resize(accesses.len(), Served::Miss);
        for (index, (access, served)) in accesses.iter().zip(served).enumerate() {
            if let Some(far) = accesses.get(index + 2 * PREFETCH_DISTANCE) {
                self.queues.prefetch_slot(far.object);
            }
            if let Some(near) = accesses.get(index + PREFETCH_DISTANCE) {
                self.queues.prefetch_entry(near.object);
            }
            *served = serve(self, access);
        }
    }

    /// `ask_disk` gets what the RAM misses.
    #[inline(always)]
    fn serve_behind_ram(
        &mut self,
        access: &Access,
        ask_disk: impl Fn(&mut Self, &Access) -> Served,
    ) -> Served {
        if access.is_in_ram {
            return self.serve_from_ram(access);
        }
        let served = ask_disk(self, access);
        let on_disk = self.queues.find(access.object).filter(|_| served == Served::Hit);
        let fetched_ms =
            on_disk.map_or(access.time_ms, |place| self.queues.entry(place).fetched_ms());
        self.in_ram.iter_mut().for_each(|copies| copies.set(access, fetched_ms));
        served
    }

    /// Any copy on the disk grows and is renewed with the one in RAM, but keeps its turn for eviction.
    fn serve_from_ram(&mut self, access: &Access) -> Served {
        let is_fresh = self.in_ram.as_ref().is_none_or(|copies| copies.is_fresh_for(access));
        let mut on_disk = None;
        if access.growth > 0 || !is_fresh {
            let place = self.place_at_new_size(access);
            on_disk = self.holding(place);
        }
        if is_fresh {
            self.device_use.ram_hits += u64::from(access.weight);
            return Served::Hit;
        }
        if access.renews {
            self.in_ram.iter_mut().for_each(|copies| copies.set(access, access.time_ms));
            on_disk.into_iter().for_each(|place| self.renew(place, access));
        }
        Served::Stale
    }

    /// Finds the object, once it has grown, or has left for being too large or idle.
    #[inline(always)]
    fn place_at_new_size(&mut self, access: &Access) -> Option<Place> {
        let place = self.queues.find(access.object);
        if !self.can_hold(access) {
            place.into_iter().for_each(|place| _ = self.take_out(place));
            return None;
        }
        if access.growth > 0 { self.grow_in_place(place, access) } else { place }
    }

    #[inline(always)]
    fn serve_one(&mut self, access: &Access) -> Served {
        let place = self.place_at_new_size(access);
        if !self.can_hold(access) {
            return Served::Bypassed;
        }
        if let Some(place) = self.holding(place) {
            return self.reuse(place, access);
        }
        if access.kind == AccessKind::Admitted {
            self.admit(place, access);
        }
        if access.kind == AccessKind::Passed { Served::Bypassed } else { Served::Miss }
    }

    #[inline(always)]
    fn take_out(&mut self, place: Place) -> Entry {
        let entry = self.queues.remove(place);
        if !place.is_ghost() {
            self.index.remove(entry.object());
        }
        entry
    }

    #[inline(always)]
    fn can_hold(&self, access: &Access) -> bool {
        match access.kind {
            AccessKind::Admitted | AccessKind::Refused | AccessKind::Passed => {
                access.room <= P::largest(self.capacity)
            }
            AccessKind::TooLarge | AccessKind::Expiry => false,
        }
    }

    /// Gives the place if the object itself is there, and not only its ghost or a count of its uses.
    #[inline(always)]
    fn holding(&mut self, place: Option<Place>) -> Option<Place> {
        place.filter(|place| !place.is_ghost() && self.queues.entry(*place).room() > 0)
    }

    /// An object that grows was that large all along, but the log had shown only a part of it. So it
    /// takes its room where it is, which may push it out. This gives its place after that.
    #[cold]
    fn grow_in_place(&mut self, place: Option<Place>, access: &Access) -> Option<Place> {
        let Some(held) = self.holding(place) else { return place };
        let old_room = self.queues.entry(held).room();
        let room = self.fetched_by(access).room().max(old_room);
        self.queues.enlarge(held, room);
        while self.queues.held_bytes() > self.capacity {
            self.evict(access.time_ms);
        }
        let place = self.queues.find(access.object);
        if self.holding(place).is_some() {
            self.device_use.written_bytes += room - old_room;
        }
        place
    }

    /// A refetch writes the whole object again, and a revalidation does not.
    #[inline(always)]
    fn renew(&mut self, place: Place, access: &Access) {
        let entry = self.queues.entry(place);
        *entry = entry.revalidated(access.time_ms);
        if access.refetches {
            self.device_use.written_bytes += entry.room();
        }
    }

    #[inline(always)]
    fn reuse(&mut self, place: Place, access: &Access) -> Served {
        let entry = self.queues.entry(place);
        *entry = entry.used();
        let is_fresh = access.finds_fresh(entry.fetched_ms());
        if !is_fresh && access.renews {
            self.renew(place, access);
        }
        self.policy.hit(&mut self.queues, place);
        if is_fresh { Served::Hit } else { Served::Stale }
    }

    /// `remembered` is the object's ghost, or the count of its uses.
    #[inline(always)]
    fn admit(&mut self, remembered: Option<Place>, access: &Access) {
        let earlier_uses = remembered.map_or(0, |place| self.take_out(place).uses());
        let uses = earlier_uses.saturating_add(1);
        let entry = if uses < self.min_uses {
            Entry::counting(access.object, uses)
        } else {
            self.fetched_by(access)
        };
        self.insert(entry, access, remembered.is_some_and(Place::is_ghost));
    }

    /// Makes room for the entry first. `is_known` is as in [`Policy::insert`].
    #[inline(always)]
    fn insert(&mut self, entry: Entry, access: &Access, is_known: bool) {
        while self.queues.held_bytes() + entry.room() > self.capacity
            || !self.index.has_room_for(access.object_weight)
        {
            self.evict(access.time_ms);
        }
        self.index.add(access.object, access.object_weight);
        self.device_use.written_bytes += entry.room();
        self.policy.insert(&mut self.queues, entry, self.capacity, is_known);
    }

    #[inline(always)]
    fn evict(&mut self, time_ms: u64) {
        self.evictions.first_ms.get_or_insert(time_ms);
        let Some(evicted) = self.policy.evict(&mut self.queues, self.capacity) else { return };
        self.index.remove(evicted.object());
        let unused = u64::from(!evicted.is_used());
        self.evictions.unused += unused;
        self.evictions.unused_stay_ms +=
            u128::from(unused * time_ms.saturating_sub(evicted.fetched_ms()));
    }

    fn follow_one(&mut self, access: &Access) -> Served {
        let Some(had_the_object) = access.logged_hit else { return self.serve_one(access) };
        let place = self.queues.find(access.object);
        match self.holding(place) {
            Some(held) => self.follow_reuse(held, access),
            None if had_the_object && self.can_hold(access) => {
                if let Some(place) = place {
                    self.take_out(place);
                }
                if P::ADOPTS {
                    self.insert(self.fetched_by(access), access, true);
                }
                Served::Miss
            }
            None => self.serve_one(access),
        }
    }

    /// The log has a verdict on a request for an object that this cache holds.
    fn follow_reuse(&mut self, held: Place, access: &Access) -> Served {
        let fetched_ms = self.queues.entry(held).fetched_ms();
        let is_fresh = access.finds_fresh(fetched_ms);
        let was_fresh = access.is_logged_as_fresh();
        let is_too_close =
            access.has_ttl() && fetched_ms.abs_diff(access.fresh_since_ms) <= CLOCK_SLACK_MS;
        if is_too_close {
            let fresh_since_ms = if was_fresh { 0 } else { u64::MAX };
            return self.serve_one(&Access { fresh_since_ms, ..*access });
        }
        if was_fresh || !is_fresh {
            return self.serve_one(access);
        }
        if access.logged_hit == Some(false) {
            self.take_out(held);
        }
        self.serve_one(&Access { fresh_since_ms: u64::MAX, ..*access });
        Served::Hit
    }
}

impl<P: Policy> Cache for Simulator<P> {
    fn serve(&mut self, accesses: &[Access], objects: usize, served: &mut Vec<Served>) {
        if self.in_ram.is_none() {
            return self.for_each(accesses, objects, served, Self::serve_one);
        }
        self.for_each(accesses, objects, served, |cache, access| {
            cache.serve_behind_ram(access, Self::serve_one)
        });
    }

    fn follow(&mut self, accesses: &[Access], objects: usize, served: &mut Vec<Served>) {
        if self.in_ram.is_none() {
            return self.for_each(accesses, objects, served, Self::follow_one);
        }
        self.for_each(accesses, objects, served, |cache, access| {
            cache.serve_behind_ram(access, Self::follow_one)
        });
    }

    fn copy(&self) -> Box<dyn Cache> {
        Box::new(self.clone())
    }

    fn resized(&self, capacity: u64) -> Box<dyn Cache> {
        Box::new(Self { capacity, ..self.clone() })
    }

    fn take_device_use(&mut self) -> DeviceUse {
        std::mem::take(&mut self.device_use)
    }

    fn evictions(&self) -> Evictions {
        self.evictions
    }

    fn most_objects(&self) -> u64 {
        self.index.most_objects
    }

    fn memory_with(&self, objects: usize, more: usize) -> usize {
        let of_ram = self.in_ram.as_ref().map_or(0, |copies| copies.memory_with(objects));
        self.queues.memory_with(objects, more) + self.index.memory_with(objects) + of_ram
    }
}
