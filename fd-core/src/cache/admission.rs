//! The rules of a model that do not depend on the cache's size, applied once for all sizes.

use super::access::{Access, AccessKind};
use super::entry::{Entry, MAX_ROOM, MAX_SIMULATED_OBJECTS};
use super::model::{Model, Stale};
use super::queues::{Queue, Queues};
use super::ram::Ram;
use crate::base::overflow::{TooLarge, checked_sum};
use crate::base::scramble;
use crate::trace::{ObjectNumber, ReplayError, Use};

/// The settings of a run that apply to every model in it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct RunRules {
    /// Whether objects go stale after their `max_age`.
    pub ttl: bool,
    /// The chance that a missed object enters, for a model that has no `chance` of its own.
    pub entry_percent: Option<u32>,
}

#[derive(Clone, Debug)]
pub(crate) struct AdmissionFilter {
    pub(crate) model: Model,
    has_ttl: bool,
    /// A miss enters if its draw is below this.
    chance_limit: Option<u64>,
    requests: u64,
    object_bound: usize,
    /// It counts each object's uses, and is empty unless the model has `admit`.
    uses: Vec<u8>,
    /// It orders objects by last use, which stands in `fetched_ms`. It is empty unless the model has `idle`.
    by_last_use: Queues,
    ram: Option<Ram>,
    footprint: u64,
    /// An upper bound on every sum of bytes that follows from the accesses.
    bytes_bound: u64,
}

impl AdmissionFilter {
    pub(crate) fn new(model: &Model, rules: RunRules) -> Self {
        let of_run = rules.entry_percent.map(|percent| f64::from(percent) / 100.0);
        let chance = model.chance.map(|percent| percent.ratio()).or(of_run);
        Self {
            model: model.clone(),
            has_ttl: rules.ttl,
            chance_limit: chance.map(|chance| (chance * 2_f64.powi(32)) as u64),
            requests: 0,
            object_bound: 0,
            uses: Vec::new(),
            by_last_use: Queues::default(),
            ram: (model.ram > 0).then(|| Ram::new(model.ram)),
            footprint: 0,
            bytes_bound: 0,
        }
    }

    /// The room of all objects so far, and of those that they stand for. No cache holds more.
    pub(crate) fn footprint(&self) -> u64 {
        self.footprint
    }

    /// Every object number in its accesses is below this.
    pub(crate) fn object_bound(&self) -> usize {
        self.object_bound
    }

    /// Appends an access for each use that counts, each after the expiries that are due.
    pub(crate) fn pass(
        &mut self,
        uses: &[Use],
        object_bound: usize,
        accesses: &mut Vec<Access>,
    ) -> Result<(), ReplayError> {
        self.grow_to(object_bound)?;
        for one in uses.iter().filter(|one| one.counts()) {
            if let Some(idle_ms) = self.model.idle_ms {
                self.expire(one.time_ms, idle_ms, accesses);
            }
            let access = self.access(one)?;
            if self.model.idle_ms.is_some() && !access.is_in_ram {
                self.note_use(one.object, one.time_ms);
            }
            accesses.push(access);
        }
        Ok(())
    }

    fn grow_to(&mut self, object_bound: usize) -> Result<(), ReplayError> {
        if object_bound > MAX_SIMULATED_OBJECTS {
            return Err(ReplayError::TooManyToSimulate { limit: MAX_SIMULATED_OBJECTS });
        }
        self.object_bound = object_bound;
        if self.model.admit.get() > 1 {
            self.uses.resize(object_bound, 0);
        }
        if self.model.idle_ms.is_some() {
            self.by_last_use.grow_to(object_bound);
        }
        if let Some(ram) = &mut self.ram {
            ram.grow_to(object_bound);
        }
        Ok(())
    }

    fn expire(&mut self, time_ms: u64, idle_ms: u64, accesses: &mut Vec<Access>) {
        let is_idle = |entry: &Entry| time_ms.saturating_sub(entry.fetched_ms()) >= idle_ms;
        while let Some(object) = self.by_last_use.pop_if(Queue::First, is_idle).map(Entry::object) {
            if let Some(uses) = self.uses.get_mut(object as usize) {
                *uses = 0;
            }
            accesses.push(Access {
                time_ms,
                object,
                kind: AccessKind::Expiry,
                ..Access::default()
            });
        }
    }

    fn note_use(&mut self, ObjectNumber(object): ObjectNumber, time_ms: u64) {
        if let Some(place) = self.by_last_use.find(object) {
            self.by_last_use.remove(place);
        }
        self.by_last_use.push(Queue::First, Entry::new(object, 0, time_ms));
    }

    #[inline]
    fn access(&mut self, one: &Use) -> Result<Access, ReplayError> {
        let room = self.model.room_for(one.size);
        let miss_bytes = self.model.miss_bytes(one);
        let heaviest = one.weight.max(one.object_weight);
        let most_bytes = room.max(miss_bytes).checked_mul(heaviest.into()).ok_or(TooLarge)?;
        self.bytes_bound = checked_sum(self.bytes_bound, most_bytes)?;
        if room * u64::from(one.object_weight) > MAX_ROOM {
            return Err(ReplayError::TooLargeToSimulate);
        }
        if one.growth > 0 {
            self.footprint +=
                self.model.room_added(one.size, one.growth) * u64::from(one.object_weight);
        }
        let may_enter_ram = !one.is_top_up && !self.model.passes(one);
        let is_in_ram = self.ram.as_mut().is_some_and(|ram| ram.serve(one, may_enter_ram));
        let access = Access {
            time_ms: one.time_ms,
            room,
            miss_bytes,
            growth: one.growth,
            fresh_since_ms: self.model.fresh_since_ms(one, self.has_ttl),
            refetches: self.model.stale == Stale::Refetch,
            renews: self.model.renews(one),
            is_in_ram,
            may_expire: self.has_ttl || self.model.ttl_ms.is_some(),
            weight: one.weight,
            object_weight: one.object_weight,
            object: one.object.0,
            kind: self.judge(one, is_in_ram),
            logged_hit: one.logged_hit,
            was_revalidated: one.was_revalidated,
            is_top_up: one.is_top_up,
        };
        if !one.is_top_up {
            return Ok(access);
        }
        // A cache that lacks the object passes a top-up on as it is. Fetching the whole object for it
        // would make a small parent worse than none, wherever logged sizes vary by a few bytes.
        let kind =
            if access.kind == AccessKind::Admitted { AccessKind::Refused } else { access.kind };
        Ok(Access { kind, miss_bytes: one.sent_bytes, fresh_since_ms: 0, ..access })
    }

    /// Each request has a draw of its own, the same at every size and in every model. The disk counts
    /// only the requests that reach it.
    #[inline]
    fn judge(&mut self, one: &Use, is_in_ram: bool) -> AccessKind {
        self.requests += u64::from(!is_in_ram);
        let has_enough_uses = self.uses.get_mut(one.object.index()).is_none_or(|uses| {
            *uses = uses.saturating_add(u8::from(!is_in_ram));
            *uses >= self.model.admit.get()
        });
        let is_lucky = self.chance_limit.is_none_or(|limit| scramble(self.requests) >> 32 < limit);
        if one.size > self.model.max_object {
            AccessKind::TooLarge
        } else if self.model.passes(one) {
            AccessKind::Passed
        } else if has_enough_uses && is_lucky {
            AccessKind::Admitted
        } else {
            AccessKind::Refused
        }
    }

    /// The most that it holds during and after passing `more` uses. A vector that grows may double.
    pub(crate) fn memory_with(&self, more: usize) -> usize {
        let objects = self.object_bound + more;
        let idle = self.model.idle_ms.map_or(0, |_| self.by_last_use.memory_with(objects, more));
        let ram = self.ram.as_ref().map_or(0, |ram| ram.memory_with(objects, more));
        2 * objects * size_of::<u8>() + idle + ram
    }
}
