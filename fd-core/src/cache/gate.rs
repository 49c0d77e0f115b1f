//! The rules of a model that do not depend on the cache's size, applied once for all sizes.

use std::num::NonZeroU64;

use crate::cache::entry::{Entry, MAX_ROOM};
use crate::cache::model::Model;
use crate::cache::queues::{MAX_SIMULATED_OBJECTS, Queue, Queues};
use crate::counting::Options;
use crate::outcome::ReplayError;
use crate::overflow::{TooLarge, checked_sum};
use crate::replay::scramble;
use crate::request::{ObjectNumber, Request};
use crate::sample::Weights;

const PREFETCH_DISTANCE: usize = 32;

/// A request as a cache takes it, or else the end of an object's idle time.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Access {
    pub(crate) time_ms: u64,
    /// What the object itself takes of the cache.
    pub(crate) room: u64,
    /// What a miss fetches from the origin: the whole object, or more if more was sent.
    pub(crate) miss_bytes: u64,
    /// What the object grew by. Even a cache that holds it must fetch that part.
    pub(crate) growth: u64,
    /// In seconds. The largest number is 136 years, which is as good as no limit.
    pub(crate) max_age: u32,
    /// How many requests it stands for, and how many objects its object does. They are 1 outside a sample.
    pub(crate) weight: u32,
    pub(crate) object_weight: u32,
    pub(crate) object: u32,
    pub(crate) kind: AccessKind,
    /// What the real cache did, if the log says.
    pub(crate) logged_hit: Option<bool>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum AccessKind {
    /// On a miss, the object enters.
    Admitted,
    /// On a miss, it does not enter this time.
    Refused,
    /// It is over `max-object`, so it leaves if it has grown to that.
    TooLarge,
    /// No request: the object has been idle for too long, and leaves.
    #[default]
    Expiry,
}

impl Access {
    #[inline(always)]
    pub(super) fn finds_fresh(&self, fetched_ms: u64) -> bool {
        self.time_ms - fetched_ms <= u64::from(self.max_age) * 1000
    }

    #[inline(always)]
    pub(crate) fn is_request(&self) -> bool {
        self.kind != AccessKind::Expiry
    }
}

#[derive(Debug)]
pub(crate) struct Gate {
    pub(crate) model: Model,
    pub(crate) weights: Weights,
    has_ttl: bool,
    /// A miss enters if its draw is below this.
    chance_limit: Option<u64>,
    requests: u64,
    /// Each object's size, by the stack's rule; 0 before its first request.
    sizes: Vec<u64>,
    /// Empty unless the model has `admit`.
    uses: Vec<u8>,
    /// Objects by last use, which stands in `fetched_ms`. Empty unless the model has `idle`.
    by_last_use: Queues,
    footprint: u64,
    /// An upper bound on every sum of bytes that follows from the accesses.
    bytes_bound: u64,
}

impl Gate {
    pub(crate) fn new(model: &Model, options: &Options, sample_weight: NonZeroU64) -> Self {
        let of_run = options.entry_percent.map(|percent| f64::from(percent) / 100.0);
        let chance = model.chance.map(|percent| percent.ratio()).or(of_run);
        Self {
            model: model.clone(),
            weights: Weights::new(options, sample_weight),
            has_ttl: options.ttl,
            chance_limit: chance.map(|chance| (chance * 2_f64.powi(32)) as u64),
            requests: 0,
            sizes: Vec::new(),
            uses: Vec::new(),
            by_last_use: Queues::default(),
            footprint: 0,
            bytes_bound: 0,
        }
    }

    /// The room of all objects so far, and of those that they stand for. No cache holds more.
    pub(crate) fn footprint(&self) -> u64 {
        self.footprint
    }

    /// How many object numbers its accesses may have.
    pub(crate) fn objects(&self) -> usize {
        self.sizes.len()
    }

    /// Appends an access for each request that has a size, each after the expiries that are due.
    pub(crate) fn pass(
        &mut self,
        requests: &[Request],
        objects: &[ObjectNumber],
        object_bound: usize,
        accesses: &mut Vec<Access>,
    ) -> Result<(), ReplayError> {
        self.grow_to(object_bound)?;
        for (index, (request, &number)) in requests.iter().zip(objects).enumerate() {
            if let Some(later) = objects.get(index + PREFETCH_DISTANCE) {
                prefetch_index::prefetch_index(&self.sizes, later.index());
            }
            if !request.has_size() {
                continue;
            }
            if let Some(idle_ms) = self.model.idle_ms {
                self.expire(request.time_ms, idle_ms, accesses);
                self.note_use(number, request.time_ms);
            }
            accesses.push(self.access(request, number)?);
        }
        Ok(())
    }

    fn grow_to(&mut self, objects: usize) -> Result<(), ReplayError> {
        if objects > MAX_SIMULATED_OBJECTS {
            return Err(ReplayError::TooManyToSimulate);
        }
        self.sizes.resize(objects, 0);
        if self.model.admit.get() > 1 {
            self.uses.resize(objects, 0);
        }
        if self.model.idle_ms.is_some() {
            self.by_last_use.grow_to(objects);
        }
        Ok(())
    }

    fn expire(&mut self, time_ms: u64, idle_ms: u64, accesses: &mut Vec<Access>) {
        let is_idle = |entry: &Entry| time_ms - entry.fetched_ms() >= idle_ms;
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
    fn access(&mut self, request: &Request, number: ObjectNumber) -> Result<Access, ReplayError> {
        let old_size = self.sizes[number.index()];
        let takes_logged_size = old_size == 0 || request.may_grow;
        let size =
            if takes_logged_size { old_size.max(request.size.unsigned_abs()) } else { old_size };
        let room = self.model.room_for(size);
        let miss_bytes = size.max(request.bytes);
        let [weight, object_weight] = self.weights.of(request, size).map(u32::try_from);
        let (weight, object_weight) = weight.ok().zip(object_weight.ok()).ok_or(TooLarge)?;
        let most = room.max(miss_bytes).checked_mul(self.weights.rate).ok_or(TooLarge)?;
        self.bytes_bound = checked_sum(self.bytes_bound, most)?;
        if room * u64::from(object_weight) > MAX_ROOM {
            return Err(ReplayError::TooLargeToSimulate);
        }
        if size > old_size {
            self.sizes[number.index()] = size;
            let old_room = if old_size == 0 { 0 } else { self.model.room_for(old_size) };
            self.footprint += (room - old_room) * u64::from(object_weight);
        }
        let max_age = u32::try_from(request.max_age).ok().filter(|_| self.has_ttl);
        Ok(Access {
            time_ms: request.time_ms,
            room,
            miss_bytes,
            growth: size - old_size,
            max_age: max_age.unwrap_or(u32::MAX),
            weight,
            object_weight,
            object: number.0,
            kind: self.judge(number, size),
            logged_hit: request.hit,
        })
    }

    /// Each request has a draw of its own, the same at every size and in every model.
    #[inline]
    fn judge(&mut self, number: ObjectNumber, size: u64) -> AccessKind {
        self.requests += 1;
        let has_enough_uses = self.uses.get_mut(number.index()).is_none_or(|uses| {
            *uses = uses.saturating_add(1);
            *uses >= self.model.admit.get()
        });
        let is_lucky = self.chance_limit.is_none_or(|limit| scramble(self.requests) >> 32 < limit);
        if size > self.model.max_object {
            AccessKind::TooLarge
        } else if has_enough_uses && is_lucky {
            AccessKind::Admitted
        } else {
            AccessKind::Refused
        }
    }

    /// A vector that grows may double.
    pub(crate) fn memory_with(&self, more: usize) -> usize {
        let objects = self.objects() + more;
        let capacity = self.sizes.capacity();
        let capacity = if objects > capacity { objects.max(2 * capacity) } else { capacity };
        let idle = self.model.idle_ms.map_or(0, |_| self.by_last_use.memory_with(objects, more));
        capacity * (size_of::<u64>() + size_of::<u8>()) + idle
    }
}
