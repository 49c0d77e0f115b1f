//! Replays one class's requests, and sums what every cache would have done into [tables](crate::tables).
//!
//! A replay does once what all of its analyses need. It puts simultaneous requests in order, has the
//! [object pass](crate::trace) turn them into uses, and decides where pre-warming ends. The analyses are
//! the LRU stack in `lru`, the `simulation` of other models, the `agreement` of models with a log's
//! own verdicts, and the traffic of `serials`.
//!
//! ```
//! use std::num::NonZeroU64;
//!
//! use fd_core::replay::{Options, Replay};
//! use fd_core::tables::{BY_BYTES, HISTOGRAM};
//! use fd_core::trace::Request;
//!
//! // Objects 1, 2 and 3 have 10, 20 and 30 bytes.
//! let mut replay = Replay::new(&Options::default(), NonZeroU64::MIN);
//! for (time_ms, id) in (0..).zip([1, 2, 3, 2, 1]) {
//!     replay.push(&mut [Request { time_ms, id, size: 10 * id as i64, ..Request::default() }])?;
//! }
//! let outcome = replay.finish()?.unwrap();
//!
//! // One request hits in a cache of 50 bytes, and another in a cache of 60.
//! let rows = outcome.tables.rows(&HISTOGRAM).filter(|row| &*row.unit == BY_BYTES);
//! let hits: Vec<_> = rows.map(|row| (row.distance, row.requests)).collect();
//! assert_eq!(hits, [(50, 1), (60, 1)]);
//! # Ok::<(), fd_core::trace::ReplayError>(())
//! ```

mod agreement;
mod analysis;
mod feeder;
mod lru;
mod margins;
mod memory;
mod options;
mod origin_rows;
mod outcome;
mod serials;
mod simulation;
mod steps;
mod trials;

use std::num::NonZeroU64;

pub use self::analysis::MAX_BATCH_LEN;
use self::analysis::Purpose;
use self::feeder::Feeder;
pub(crate) use self::lru::gap_buckets;
pub use self::memory::{BYTES_PER_GAP, BYTES_PER_OBJECT};
pub use self::options::{CountingError, CountingSettings, EntryProbability, Options};
pub use self::outcome::Outcome;
pub use self::trials::{Agreement, Trial, Trials};
use crate::trace::{ObjectPass, ReplayError, Request, TieBuffer, TrueTotal, Use, settle};

/// Takes one cache's requests in time order, in pushes of any length.
#[derive(Debug)]
pub struct Replay {
    ties: TieBuffer<Request>,
    feeders: Feeders,
}

#[derive(Debug)]
struct Feeders {
    main: Feeder,
    /// In a sample, `main` gives the estimates and this one gives the descriptor.
    of_plain_sample: Option<Feeder>,
}

impl Replay {
    /// In a sample of 1 object in N, `sample_weight` is N, and every result but the times is
    /// multiplied by it.
    pub fn new(options: &Options, sample_weight: NonZeroU64) -> Self {
        let feeder = |purpose| Feeder::new(options, sample_weight, purpose);
        let is_sampled = sample_weight.get() > 1;
        let feeders = Feeders {
            main: feeder(if is_sampled { Purpose::Estimates } else { Purpose::All }),
            of_plain_sample: is_sampled.then(|| feeder(Purpose::Descriptor)),
        };
        Self { ties: TieBuffer::default(), feeders }
    }

    /// Takes the true traffic of a sample's log, in time order. Each total must come before any later
    /// request is pushed.
    pub fn push_total(&mut self, total: &TrueTotal) -> Result<(), ReplayError> {
        self.feeders.main.add_total(total)
    }

    /// Times must not fall, within a push or between two. Simultaneous requests may come in any
    /// order, and are sorted in place.
    pub fn push(&mut self, requests: &mut [Request]) -> Result<(), ReplayError> {
        self.ties.push(
            requests,
            |request| request.time_ms,
            |ready| self.feeders.settle_and_feed(ready),
        )
    }

    /// This is for a millisecond that has too many requests to hold. All of them must come this way,
    /// with one rule for their [`Ties`](crate::trace::Ties), and by rising [`Request::rank`].
    pub fn push_ranked(&mut self, requests: &mut [Request]) -> Result<(), ReplayError> {
        let key = |request: &Request| (request.time_ms, request.rank());
        self.ties.push(requests, key, |ready| self.feeders.settle_and_feed(ready))
    }

    /// Takes requests that are already in their final order, and appends the use that each one makes.
    pub(crate) fn push_settled(
        &mut self,
        requests: &[Request],
        uses: &mut Vec<Use>,
    ) -> Result<(), ReplayError> {
        self.feeders.feed(requests, |batch| uses.extend_from_slice(batch))
    }

    pub(crate) fn objects(&self) -> &ObjectPass {
        self.feeders.main.objects()
    }

    /// The most memory that it holds during and after a `push` of `more` requests, or a `finish`.
    pub fn memory_with(&self, more: usize) -> usize {
        let requests = self.ties.held().len() + more;
        let Feeders { main, of_plain_sample } = &self.feeders;
        self.ties.memory_with(more)
            + main.memory_with(requests)
            + of_plain_sample.as_ref().map_or(0, |feeder| feeder.memory_with(requests))
    }

    /// Gives `None` if the class had no traffic at all.
    pub fn finish(mut self) -> Result<Option<Outcome>, ReplayError> {
        self.ties.flush(|ready| self.feeders.settle_and_feed(ready))?;
        let Feeders { main, of_plain_sample } = self.feeders;
        if !main.has_traffic() {
            return Ok(None);
        }
        let mut outcome = Outcome::default();
        for feeder in [main].into_iter().chain(of_plain_sample) {
            feeder.finish(&mut outcome)?;
        }
        Ok(Some(outcome))
    }
}

impl Feeders {
    fn settle_and_feed(&mut self, requests: &mut [Request]) -> Result<(), ReplayError> {
        settle(requests);
        self.feed(requests, |_| {})
    }

    fn feed(
        &mut self,
        requests: &[Request],
        take_uses: impl FnMut(&[Use]),
    ) -> Result<(), ReplayError> {
        if let Some(feeder) = &mut self.of_plain_sample {
            let plain: Vec<_> =
                requests.iter().filter(|request| !request.is_extra).copied().collect();
            feeder.feed(&plain, |_| {})?;
        }
        self.main.feed(requests, take_uses)
    }
}
