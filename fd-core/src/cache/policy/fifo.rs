//! Evicts the earliest inserted.

use super::Policy;
use crate::cache::entry::Entry;
use crate::cache::queues::{Place, Queue, Queues};

#[derive(Clone, Debug, Default)]
pub(in crate::cache) struct Fifo;

impl Policy for Fifo {
    /// Such an object is older than all that it holds, so it delays no eviction.
    const ADOPTS: bool = false;

    #[inline(always)]
    fn hit(&mut self, _queues: &mut Queues, _place: Place) {}

    #[inline(always)]
    fn insert(&mut self, queues: &mut Queues, entry: Entry, _capacity: u64, _is_known: bool) {
        queues.push(Queue::First, entry);
    }

    #[inline(always)]
    fn evict(&mut self, queues: &mut Queues, _capacity: u64) -> Option<Entry> {
        queues.pop(Queue::First)
    }
}
