//! Eviction policies. To add one, write a file here and give it a line in both lists below.

mod fifo;
mod lru;
mod s3fifo;
mod sieve;

use std::fmt::Debug;

use fd_settings::choices;

use crate::cache::entry::Entry;
use crate::cache::model::Model;
use crate::cache::queues::{Place, Queues};
use crate::cache::simulator::{Cache, Simulator};

choices! {
    /// A policy, as a model names it.
    pub enum PolicyName as "POLICY" {
        Lru = "lru",
        Fifo = "fifo",
        Sieve = "sieve",
        S3Fifo = "s3fifo" | "s3-fifo",
    }
}

impl Model {
    /// An empty cache, all of whose capacity holds objects.
    pub(crate) fn empty_cache(&self, capacity: u64) -> Box<dyn Cache> {
        let start = match self.policy {
            PolicyName::Lru => Simulator::<lru::Lru>::boxed,
            PolicyName::Fifo => Simulator::<fifo::Fifo>::boxed,
            PolicyName::Sieve => Simulator::<sieve::Sieve>::boxed,
            PolicyName::S3Fifo => Simulator::<s3fifo::S3Fifo>::boxed,
        };
        start(capacity, self.min_uses.get())
    }

    /// The smallest size that does just what an unlimited cache does, where all objects take this much room.
    pub(crate) fn ample_size(&self, footprint: u64) -> u64 {
        let empty = self.empty_cache(0);
        let mut too_small = 0;
        let mut ample = u64::MAX;
        while ample - too_small > 1 {
            let middle = too_small.midpoint(ample);
            if footprint > empty.largest_at(self.capacity(middle)) {
                too_small = middle;
            } else {
                ample = middle;
            }
        }
        ample
    }
}

/// The order in which objects leave a cache.
///
/// The simulator may take any object out of the queues between calls.
pub(super) trait Policy: Clone + Debug + Default + Send + Sync + 'static {
    /// Whether to insert an object that a real cache turned out to hold, when following its log.
    const ADOPTS: bool = true;

    /// The room of the largest object that may enter. While all objects together have no more,
    /// the policy must not depend on the capacity.
    fn largest(capacity: u64) -> u64 {
        capacity
    }

    fn hit(&mut self, queues: &mut Queues, place: Place);

    /// There is room for it. `is_known` says that it is a ghost that came back, or is adopted.
    fn insert(&mut self, queues: &mut Queues, entry: Entry, capacity: u64, is_known: bool);

    /// Called until there is room, so the cache is not empty. It may evict nothing if it has come
    /// nearer to doing so.
    fn evict(&mut self, queues: &mut Queues, capacity: u64) -> Option<Entry>;
}
