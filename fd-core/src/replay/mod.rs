//! Replays one cache's requests through an LRU stack.
//!
//! A request costs O(log objects) over flat arrays, and an object at most 64 bytes (8 more with TTL).

mod draws;
mod gaps;
mod objects;
mod prefix_tree;
mod reducer;
mod serials;
mod stack;
mod ties;

use std::num::NonZeroU64;

use serde::{Deserialize, Serialize};

pub use objects::scramble;
pub use ties::Ties;

use crate::exact::Exact;
use crate::{Descriptor, Percent, TooLarge};
use reducer::Reducer;

/// Times are below this many milliseconds after 1970, which is in the year 2109.
pub const TIME_LIMIT_MS: u64 = 1 << TIME_BITS;
pub const TIME_BITS: u32 = 42;
/// Sizes are below this, 1 PiB.
pub const SIZE_LIMIT: u64 = 1 << 50;
/// Bounds on the state kept for an object, for estimates.
pub const BYTES_PER_OBJECT: std::ops::RangeInclusive<u64> = 50..=64;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Request {
    pub time_ms: u64,
    pub id: u64,
    pub size: i64,
    pub bytes: u64,
    /// The place in the logs under [`Ties::Order`]; the cpcode under [`Ties::Storelog`].
    pub tiebreak: i64,
    pub serial: i64,
    /// Seconds; negative for no limit.
    pub max_age: i64,
    /// What the log says happened.
    pub hit: Option<bool>,
    /// The size is only what was sent, so the object grows if it was smaller.
    pub may_grow: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Options {
    pub ties: Ties,
    pub prewarm_seconds: u64,
    /// The second that pre-warming is measured from, if not the first request's.
    pub prewarm_from: Option<u64>,
    pub ttl: bool,
    /// Below 100; `None` admits every object.
    pub entry_percent: Option<u32>,
    pub thinning: Percent,
    pub serial_info: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Outcome {
    pub descriptor: Descriptor,
    /// The text of a `serialInfo` file.
    pub serial_info: Option<String>,
    pub exact: Exact,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ReplayError {
    #[error("requests reached the stack out of time order")]
    OutOfOrder,
    #[error("one cache has more than {} distinct objects", objects::MOST)]
    TooManyObjects,
    #[error(transparent)]
    TooLarge(#[from] TooLarge),
}

/// Takes requests in time order, and puts simultaneous ones in order itself.
#[derive(Debug)]
pub struct Replay {
    ties: Ties,
    /// The requests of the latest millisecond, which may not be over.
    waiting: Vec<Request>,
    reducer: Reducer,
}

impl Replay {
    pub fn new(options: &Options) -> Self {
        Self { ties: options.ties, waiting: Vec::new(), reducer: Reducer::new(options) }
    }

    pub fn push(&mut self, requests: &mut [Request]) -> Result<(), ReplayError> {
        let (Some(first), Some(last)) = (requests.first(), requests.last()) else { return Ok(()) };
        let now = self.waiting.first().unwrap_or(first).time_ms;
        if first.time_ms < now || !requests.is_sorted_by_key(|request| request.time_ms) {
            return Err(ReplayError::OutOfOrder);
        }
        let latest = last.time_ms;
        let (still_now, later) =
            requests.split_at_mut(requests.partition_point(|r| r.time_ms == now));
        self.waiting.extend_from_slice(still_now);
        if !later.is_empty() {
            let (over, open) = later.split_at_mut(later.partition_point(|r| r.time_ms < latest));
            self.replay_waiting()?;
            self.ties.settle(over);
            reducer::replay(&mut self.reducer, over)?;
            self.waiting.extend_from_slice(open);
        }
        Ok(())
    }

    /// The most memory that it holds during and after a `push` of `more` requests, or a `finish`.
    pub fn memory_with(&self, more: usize) -> usize {
        let waiting = self.waiting.len() + more;
        // A vector that outgrows its room holds the old copy and the new one for a moment.
        let room = self.waiting.capacity();
        let room = if waiting > room { room + waiting.max(2 * room) } else { room };
        room * size_of::<Request>() + self.reducer.memory_with(waiting)
    }

    /// `None` if no request was counted. `sample_scale` is what a sample is multiplied by.
    pub fn finish(mut self, sample_scale: NonZeroU64) -> Result<Option<Outcome>, ReplayError> {
        self.replay_waiting()?;
        Ok(self.reducer.finish(sample_scale)?)
    }

    fn replay_waiting(&mut self) -> Result<(), ReplayError> {
        self.ties.settle(&mut self.waiting);
        reducer::replay(&mut self.reducer, &self.waiting)?;
        self.waiting.clear();
        Ok(())
    }
}
