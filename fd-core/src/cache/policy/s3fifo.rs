//! S3-FIFO (Yang et al., SOSP 2023). A new object must earn two hits in a small queue to reach the
//! main one. A ghost queue remembers those that did not, and lets them straight in next time.

use super::Policy;
use crate::cache::entry::Entry;
use crate::cache::queues::{Place, Queue, Queues};

const SMALL: Queue = Queue::First;
const MAIN: Queue = Queue::Second;
const HITS_TO_PROMOTE: u8 = 2;
const MAX_HITS: u8 = 3;

#[derive(Clone, Debug, Default)]
pub(in crate::cache) struct S3Fifo {
    has_evicted: bool,
}

fn small_share(capacity: u64) -> u64 {
    capacity / 10
}

fn ghost_share(capacity: u64) -> u64 {
    capacity - capacity.div_ceil(10)
}

impl Policy for S3Fifo {
    #[inline(always)]
    fn largest(capacity: u64) -> u64 {
        small_share(capacity).saturating_sub(1)
    }

    #[inline(always)]
    fn hit(&mut self, queues: &mut Queues, place: Place) {
        let entry = queues.entry(place);
        *entry = entry.with_hits(MAX_HITS.min(entry.hits() + 1));
    }

    #[inline(always)]
    fn insert(&mut self, queues: &mut Queues, entry: Entry, capacity: u64, is_known: bool) {
        let is_filling_main = !self.has_evicted && queues.bytes(SMALL) >= small_share(capacity);
        queues.push(if is_known || is_filling_main { MAIN } else { SMALL }, entry);
    }

    #[inline(always)]
    fn evict(&mut self, queues: &mut Queues, capacity: u64) -> Option<Entry> {
        self.has_evicted = true;
        if queues.bytes(MAIN) > capacity - small_share(capacity) || queues.is_empty(SMALL) {
            evict_from_main(queues)
        } else {
            evict_from_small(queues, capacity)
        }
    }
}

#[inline(always)]
fn evict_from_main(queues: &mut Queues) -> Option<Entry> {
    loop {
        let entry = queues.pop(MAIN)?;
        let Some(hits) = entry.hits().checked_sub(1) else { return Some(entry) };
        queues.push(MAIN, entry.with_hits(hits));
    }
}

#[inline(always)]
fn evict_from_small(queues: &mut Queues, capacity: u64) -> Option<Entry> {
    loop {
        let entry = queues.pop(SMALL)?;
        if entry.hits() >= HITS_TO_PROMOTE {
            queues.push(MAIN, entry.with_hits(0));
            continue;
        }
        while queues.bytes(Queue::Ghost) + entry.room() > ghost_share(capacity) {
            queues.pop(Queue::Ghost);
        }
        queues.push(Queue::Ghost, entry);
        return Some(entry);
    }
}
