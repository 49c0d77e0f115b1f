//! Eviction policies. To add one, write a file here, name it below, and give it a line in both
//! matches of `simulator.rs`.

pub(super) mod fifo;
pub(super) mod lru;
pub(super) mod s3fifo;
pub(super) mod sieve;

use std::fmt::Debug;

use fd_settings::choices;

use crate::cache::entry::Entry;
use crate::cache::queues::{Place, Queues};

choices! {
    /// A policy, as a model names it.
    pub enum PolicyName as "POLICY" {
        Lru = "lru",
        Fifo = "fifo",
        Sieve = "sieve",
        S3Fifo = "s3fifo" | "s3-fifo",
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
