//! Replays one class's requests, and sums what every cache would have done into [tables](crate::tables).
//!
//! A replay does once what all of its analyses need. It puts simultaneous requests in order, has the
//! [object pass](crate::trace) turn them into uses, and decides where pre-warming ends. The analyses are
//! the LRU stack in `lru`, the `simulation` of other models, the `agreement` of models with a log's
//! own verdicts, and the traffic of `serials`. A class of several shards has a replay for each, and a
//! [`Site`] adds those up. A replay can start from the [`CacheState`] that an earlier one left.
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
mod last_uses;
mod lru;
mod margins;
mod memory;
mod options;
mod outcome;
mod serials;
mod shard_sums;
mod simulation;
mod site;
mod sized_rows;
mod steps;
mod trials;

use std::num::NonZeroU64;

pub use self::analysis::MAX_BATCH_LEN;
use self::analysis::Purpose;
use self::feeder::Feeder;
pub use self::last_uses::{CacheState, Growths, LastUse};
pub(crate) use self::lru::gap_buckets;
pub use self::memory::{BYTES_PER_GAP, BYTES_PER_OBJECT};
pub use self::options::{CountingError, CountingSettings, EntryProbability, Options};
pub use self::outcome::Outcome;
pub use self::shard_sums::ShardSums;
pub use self::site::Site;
pub use self::trials::{Agreement, Trial, Trials};
use crate::trace::{ReplayError, Request, TieBuffer, TrueTotal, Use, settle};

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
    /// If they are wanted, these are the requests that have counted since they were last taken.
    kept_uses: Option<Vec<(Request, Use)>>,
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
            kept_uses: None,
        };
        Self { ties: TieBuffer::default(), feeders }
    }

    /// Takes the next objects of an earlier replay's [`CacheState`], before any request.
    pub fn warm(&mut self, last_uses: &[LastUse]) -> Result<(), ReplayError> {
        if let Some(feeder) = &mut self.feeders.of_plain_sample {
            let plain: Vec<_> =
                last_uses.iter().filter(|object| !object.is_extra).copied().collect();
            feeder.warm(&plain)?;
        }
        self.feeders.main.warm(last_uses)
    }

    /// Takes the rest of that state.
    pub fn finish_warming(&mut self, growths: &Growths) {
        self.feeders.main.finish_warming(growths);
        self.feeders.of_plain_sample.iter_mut().for_each(|feeder| feeder.finish_warming(growths));
    }

    /// Call it after the last push. The state is empty unless the options keep requests.
    pub fn take_state(&mut self) -> Result<CacheState, ReplayError> {
        self.flush()?;
        Ok(self.feeders.main.take_state())
    }

    /// Tells a shard of a line of its class, since pre-warming is measured from the first. Only those
    /// that it hears of before its own first line count.
    pub fn begin_class_at(&mut self, time_ms: u64) {
        self.feeders.main.begin_class_at(time_ms);
        self.feeders.of_plain_sample.iter_mut().for_each(|feeder| feeder.begin_class_at(time_ms));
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

    pub(crate) fn keeping_uses(mut self) -> Self {
        self.feeders.kept_uses = Some(Vec::new());
        self
    }

    /// Gives the requests that have counted since the last call, in their final order, with their uses.
    pub(crate) fn take_uses(&mut self) -> Vec<(Request, Use)> {
        self.feeders.kept_uses.as_mut().map(std::mem::take).unwrap_or_default()
    }

    /// Replays the latest millisecond too, since no more requests will come.
    pub(crate) fn flush(&mut self) -> Result<(), ReplayError> {
        self.ties.flush(|ready| self.feeders.settle_and_feed(ready))
    }

    /// The most memory that it holds during and after a `push` of `more` requests, or a `finish`.
    pub fn memory_with(&self, more: usize) -> usize {
        let requests = self.ties.held().len() + more;
        let Feeders { main, of_plain_sample, kept_uses } = &self.feeders;
        self.ties.memory_with(more)
            + main.memory_with(requests)
            + kept_uses.as_ref().map_or(0, |_| requests * size_of::<(Request, Use)>())
            + of_plain_sample.as_ref().map_or(0, |feeder| feeder.memory_with(requests))
    }

    /// Gives `None` if the class had no traffic at all.
    pub fn finish(mut self) -> Result<Option<Outcome>, ReplayError> {
        self.flush()?;
        let Feeders { main, of_plain_sample, .. } = self.feeders;
        if !main.has_traffic() {
            return Ok(None);
        }
        let mut outcome = Outcome::default();
        for feeder in [main].into_iter().chain(of_plain_sample) {
            feeder.finish(&mut outcome, None)?;
        }
        Ok(Some(outcome))
    }

    /// Gives what a [`Site`] takes, or `None` if the shard had no line.
    pub fn finish_shard(mut self) -> Result<Option<ShardSums>, ReplayError> {
        self.flush()?;
        let Feeders { main, of_plain_sample, .. } = self.feeders;
        if !main.has_lines() {
            return Ok(None);
        }
        let mut sums = ShardSums { lost_share: main.lost_share(), ..ShardSums::default() };
        let mut outcome = Outcome::default();
        for feeder in [main].into_iter().chain(of_plain_sample) {
            feeder.finish(&mut outcome, Some(&mut sums.descriptor))?;
        }
        Ok(Some(ShardSums { tables: outcome.tables, summary: outcome.summary, ..sums }))
    }
}

impl Feeders {
    fn settle_and_feed(&mut self, requests: &mut [Request]) -> Result<(), ReplayError> {
        settle(requests);
        if let Some(feeder) = &mut self.of_plain_sample {
            let plain: Vec<_> =
                requests.iter().filter(|request| !request.is_extra).copied().collect();
            feeder.feed(&plain, |_, _| {})?;
        }
        self.main.feed(requests, |requests, uses| {
            let Some(kept) = &mut self.kept_uses else { return };
            kept.reserve_exact(uses.len());
            kept.extend(
                requests.iter().copied().zip(uses.iter().copied()).filter(|(_, one)| one.counts()),
            );
        })
    }
}
