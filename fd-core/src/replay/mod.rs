//! Replays one cache's requests through every [analysis](crate::analysis).
//!
//! A replay does once what all analyses need: it puts simultaneous requests in order, gives each
//! object a dense number, and decides where pre-warming ends and counting begins.
//!
//! ```
//! use std::num::NonZeroU64;
//!
//! use fd_core::analysis::HISTOGRAM;
//! use fd_core::exact::Bucket;
//! use fd_core::replay::{Options, Replay, Request};
//!
//! // Objects 1, 2 and 3 have 10, 20 and 30 bytes.
//! let mut replay = Replay::new(&Options::default(), NonZeroU64::MIN);
//! for (time_ms, id) in (0..).zip([1, 2, 3, 2, 1]) {
//!     replay.push(&mut [Request { time_ms, id, size: 10 * id as i64, ..Request::default() }])?;
//! }
//! let outcome = replay.finish()?.unwrap();
//!
//! // One request hits in a cache of 50 bytes, and another in a cache of 60.
//! let buckets = Bucket::by_bytes(outcome.table(&HISTOGRAM).unwrap())?;
//! let hits: Vec<_> = buckets.iter().map(|bucket| (bucket.edge, bucket.requests)).collect();
//! assert_eq!(hits, [(50, 1), (60, 1)]);
//! # Ok::<(), fd_core::replay::ReplayError>(())
//! ```

mod feeder;
mod numbering;
mod single;
mod sizeless;
mod ties;

use std::num::NonZeroU64;
use std::ops::RangeInclusive;

use self::feeder::Feeder;
pub(crate) use self::numbering::Numbering;
pub use self::numbering::scramble;
pub use self::single::SingleCache;
pub(crate) use self::sizeless::Sizeless;
pub use self::ties::settle_by;
use crate::analysis::Purpose;
pub use crate::counting::{CountingError, CountingSettings, EntryProbability, Options};
pub use crate::outcome::{Outcome, ReplayError, Totals};
pub use crate::periods::Classes;
pub use crate::request::{ObjectNumber, Request, SIZE_LIMIT, TIME_BITS, TIME_LIMIT_MS, Ties};
use crate::sample::Total;

/// Bounds on the memory that a replay keeps for each object, for estimates. TTLs add 8 bytes.
pub const BYTES_PER_OBJECT: RangeInclusive<u64> = 57..=72;
/// The most that it keeps for each distinct gap, which is a row of the descriptor.
pub const BYTES_PER_GAP: u64 = 136;

/// Takes one cache's requests in time order, in pushes of any length.
#[derive(Debug)]
pub struct Replay {
    /// The requests of the latest millisecond. The next push may bring more, which sort among them.
    pending: Vec<Request>,
    feeder: Feeder,
    /// In a sample, `feeder` gives the estimates and this the descriptor.
    of_plain_sample: Option<Feeder>,
}

impl Replay {
    /// In a sample of 1 object in N, `sample_weight` is N, and every result but the times is
    /// multiplied by it.
    pub fn new(options: &Options, sample_weight: NonZeroU64) -> Self {
        let feeder = |purpose| Feeder::new(options, sample_weight, purpose);
        let is_sampled = sample_weight.get() > 1;
        Self {
            pending: Vec::new(),
            feeder: feeder(if is_sampled { Purpose::Estimates } else { Purpose::All }),
            of_plain_sample: is_sampled.then(|| feeder(Purpose::Descriptor)),
        }
    }

    /// Takes the true traffic of a sample's log, in time order. Each total must come before any later
    /// request is pushed.
    pub fn push_total(&mut self, total: &Total) -> Result<(), ReplayError> {
        self.feeder.add_total(total)
    }

    /// Times must not fall, within a push or between two. Simultaneous requests may come in any
    /// order, and are sorted in place.
    pub fn push(&mut self, requests: &mut [Request]) -> Result<(), ReplayError> {
        let Some(first) = requests.first() else { return Ok(()) };
        let pending_ms = self.pending.first().unwrap_or(first).time_ms;
        if first.time_ms < pending_ms || !requests.is_sorted_by_key(|request| request.time_ms) {
            return Err(ReplayError::OutOfOrder);
        }

        let tied_count = requests.partition_point(|request| request.time_ms == pending_ms);
        let (tied_with_pending, later) = requests.split_at_mut(tied_count);
        self.pending.extend_from_slice(tied_with_pending);
        let Some(latest_ms) = later.last().map(|request| request.time_ms) else { return Ok(()) };
        self.feed_pending()?;

        let complete_count = later.partition_point(|request| request.time_ms < latest_ms);
        let (complete, latest) = later.split_at_mut(complete_count);
        ties::settle(complete);
        self.feed(complete)?;
        self.pending.extend_from_slice(latest);
        Ok(())
    }

    /// For a millisecond that has too many requests to hold. All of them must come this way, with one
    /// rule for their [`Ties`], and by rising [`Request::rank`].
    pub fn push_ranked(&mut self, requests: &[Request]) -> Result<(), ReplayError> {
        let Some((first, last)) = requests.first().zip(requests.last()) else { return Ok(()) };
        if self.pending.last().is_some_and(|earlier| earlier.time_ms < first.time_ms) {
            self.feed_pending()?;
        }
        let place = |request: &Request| (request.time_ms, request.rank());
        if !self.pending.last().into_iter().chain(requests).is_sorted_by_key(place) {
            return Err(ReplayError::OutOfOrder);
        }
        self.pending.extend_from_slice(requests);
        let complete_count = self.pending.partition_point(|request| place(request) < place(last));
        if complete_count > 0 {
            let latest = self.pending.split_off(complete_count);
            self.feed_pending()?;
            self.pending.extend(latest);
        }
        Ok(())
    }

    /// The most memory that it holds during and after a `push` of `more` requests, or a `finish`.
    pub fn memory_with(&self, more: usize) -> usize {
        let requests = self.pending.len() + more;
        let mut capacity = self.pending.capacity();
        if requests > capacity {
            // A vector that grows holds its old buffer and its new one for a moment.
            capacity += requests.max(2 * capacity);
        }
        capacity * size_of::<Request>()
            + self.feeder.memory_with(requests)
            + self.of_plain_sample.as_ref().map_or(0, |feeder| feeder.memory_with(requests))
    }

    /// Gives `None` if no request was counted.
    pub fn finish(mut self) -> Result<Option<Outcome>, ReplayError> {
        self.feed_pending()?;
        if !self.of_plain_sample.as_ref().unwrap_or(&self.feeder).has_counted() {
            return Ok(None);
        }
        let mut outcome = Outcome::default();
        for feeder in [self.feeder].into_iter().chain(self.of_plain_sample) {
            feeder.finish(&mut outcome)?;
        }
        Ok(Some(outcome))
    }

    fn feed_pending(&mut self) -> Result<(), ReplayError> {
        let mut pending = std::mem::take(&mut self.pending);
        ties::settle(&mut pending);
        self.feed(&mut pending)?;
        pending.clear();
        self.pending = pending;
        Ok(())
    }

    fn feed(&mut self, requests: &mut [Request]) -> Result<(), ReplayError> {
        if let Some(feeder) = &mut self.of_plain_sample {
            feeder.feed(
                &mut requests
                    .iter()
                    .filter(|request| !request.is_extra)
                    .copied()
                    .collect::<Vec<_>>(),
            )?;
        }
        self.feeder.feed(requests)
    }
}
