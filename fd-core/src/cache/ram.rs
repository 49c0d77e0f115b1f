//! The LRU cache that a model with `ram` has in front of its disk.
//!
//! What it holds does not depend on the disk's size, so it is simulated once for all sizes. How old its
//! copies are does depend on that, since each is as old as the disk's was.

use super::access::Access;
use super::entry::Entry;
use super::queues::{Queue, Queues};
use crate::trace::Use;

#[derive(Clone, Debug)]
pub(super) struct Ram {
    capacity: u64,
    queues: Queues,
}

impl Ram {
    pub(super) fn new(capacity: u64) -> Self {
        Self { capacity, queues: Queues::default() }
    }

    pub(super) fn grow_to(&mut self, objects: usize) {
        self.queues.grow_to(objects);
    }

    /// Gives whether it holds the object. If it does not, the object enters where `may_enter` allows.
    pub(super) fn serve(&mut self, one: &Use, may_enter: bool) -> bool {
        let object = one.object.0;
        if one.size > self.capacity {
            self.take_out(object);
            return false;
        }
        // In a sample, an object takes the room of all those that it stands for, as far as one object can.
        let room = (one.size * u64::from(one.object_weight)).min(self.capacity);
        if let Some(place) = self.queues.find(object).filter(|_| one.growth > 0) {
            let room = room.max(self.queues.entry(place).room());
            self.queues.enlarge(place, room);
            self.make_room(0);
        }
        let is_held = self.take_out(object);
        if is_held || may_enter {
            self.make_room(room);
            self.queues.push(Queue::First, Entry::new(object, room, 0));
        }
        is_held
    }

    fn take_out(&mut self, object: u32) -> bool {
        self.queues.find(object).map(|place| self.queues.remove(place)).is_some()
    }

    fn make_room(&mut self, room: u64) {
        while self.queues.held_bytes() + room > self.capacity {
            self.queues.pop(Queue::First);
        }
    }

    pub(super) fn memory_with(&self, objects: usize, more: usize) -> usize {
        self.queues.memory_with(objects, more)
    }
}

/// When each object's copy in RAM came from the origin. It stays empty unless objects can expire.
#[derive(Clone, Debug, Default)]
pub(super) struct CopyTimes(Vec<u64>);

impl CopyTimes {
    pub(super) fn set(&mut self, access: &Access, fetched_ms: u64) {
        if access.may_expire {
            let object = access.object as usize;
            self.0.resize(self.0.len().max(object + 1), 0);
            self.0[object] = fetched_ms;
        }
    }

    pub(super) fn is_fresh_for(&self, access: &Access) -> bool {
        self.0.get(access.object as usize).is_none_or(|fetched_ms| access.finds_fresh(*fetched_ms))
    }

    /// A vector that grows may double.
    pub(super) fn memory_with(&self, objects: usize) -> usize {
        if self.0.is_empty() { 0 } else { 2 * objects * size_of::<u64>() }
    }
}
