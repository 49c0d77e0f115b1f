//! Evicts the least recently used.

use super::Policy;
use crate::cache::entry::Entry;
use crate::cache::queues::{Place, Queue, Queues};

#[derive(Clone, Debug, Default)]
pub(in crate::cache) struct Lru;

impl Policy for Lru {
    #[inline(always)]
    fn hit(&mut self, queues: &mut Queues, place: Place) {
        let entry = queues.remove(place);
        queues.push(Queue::First, entry);
    }

    #[inline(always)]
    fn insert(&mut self, queues: &mut Queues, entry: Entry, _capacity: u64, _is_known: bool) {
        queues.push(Queue::First, entry);
    }

    #[inline(always)]
    fn evict(&mut self, queues: &mut Queues, _capacity: u64) -> Option<Entry> {
        queues.pop(Queue::First)
    }
}
