//! The LRU stack: one pass over a log gives the hit ratio of an LRU cache of every size.
//!
//! Keep all objects in order of last use. An LRU cache of any size holds the top of that stack, so
//! a request hits exactly if its *stack distance*, the bytes from the top down to and including
//! its object, fits in the cache (Mattson, Gecsei, Slutz and Traiger, "Evaluation techniques for
//! storage hierarchies", IBM Systems Journal, 1970). With A, B and C of 10, 20 and 30 bytes:
//!
//! | Request | Stack before, top first | Distance in bytes | In objects |
//! |---------|-------------------------|-------------------|------------|
//! | A       |                         | first request     |            |
//! | B       | A                       | first request     |            |
//! | C       | B A                     | first request     |            |
//! | B       | C B A                   | 30 + 20 = 50      | 2          |
//! | A       | B C A                   | 20 + 30 + 10 = 60 | 3          |
//!
//! So a cache of 50 bytes has one hit, and a cache of 60 has two.
//!
//! A batch goes through three stages, each on every thread:
//!
//! 1. `objects`, by id, says where each request's object was, and what it knows of it.
//! 2. `segments`, by range of time, keeps the objects' order in `stack`s, and measures the distances.
//! 3. `sums` adds each reuse up: by its gap in `gaps`, which makes the descriptor, by its distance in
//!    `histogram`, and by its time in `timeline`. `bypass` corrects those two for caches that are smaller
//!    than some objects, `verdicts` checks the ids against the log, and `cells` keeps what a mix needs.
//!
//! `sampled` is the stack of a sample's estimate.

pub(crate) mod bypass;
pub(crate) mod cells;
mod draws;
mod gap_index;
mod gaps;
pub(crate) mod histogram;
mod large;
mod objects;
mod prefix_tree;
mod reuse;
pub(super) mod sampled;
mod segments;
mod stack;
mod sums;
mod timeline;
mod totals;
mod verdicts;

use self::draws::Lottery;
use self::objects::Objects;
use self::reuse::{Reuse, Visit};
use self::segments::Segments;
use self::stack::Amount;
use self::sums::{Served, Sums};
use crate::analysis::interface::{Analysis, Batch, Purpose, ReplaySummary, Start};
use crate::counting::Options;
use crate::descriptor::{Descriptor, Header};
use crate::outcome::{Outcome, ReplayError};
use crate::overflow::{TooLarge, checked_sum};
use crate::thin::GapRule;
use crate::threads::Threads;

/// What the stages hold for each request of a batch. The shards' visits are in vectors that may be half empty.
const BYTES_PER_REQUEST: usize =
    3 * size_of::<Visit>() + 3 * size_of::<Amount>() + size_of::<Reuse>();

pub(super) fn start(start: &Start<'_>) -> Option<Box<dyn Analysis>> {
    if start.purpose == Purpose::Estimates {
        return None;
    }
    Some(Box::new(LruAnalysis {
        options: start.options.clone(),
        is_sampled: start.purpose == Purpose::Descriptor,
        lottery: Lottery::default(),
        objects: Objects::new(start.options.ttl),
        stack: Segments::default(),
        sums: Sums::new(start.options),
        bytes_bound: 0,
        visits: Vec::new(),
        above: Vec::new(),
    }))
}

#[derive(Debug)]
struct LruAnalysis {
    options: Options,
    is_sampled: bool,
    lottery: Lottery,
    objects: Objects,
    stack: Segments,
    sums: Sums,
    /// An upper bound on every 64-bit sum of bytes here. Checking it spares checking the others.
    bytes_bound: u64,
    /// Of the current batch.
    visits: Vec<Visit>,
    above: Vec<Amount>,
}

impl Analysis for LruAnalysis {
    fn push(&mut self, batch: &Batch<'_>) -> Result<(), ReplayError> {
        let threads = Threads::for_requests(batch.requests.len());
        Ok(threads.run(|| self.serve(batch, threads))?)
    }

    fn memory_with(&self, more: usize) -> usize {
        let batch_len = more.min(Batch::MAX_LEN).max(self.visits.len());
        let of_objects =
            self.objects.memory_with(more) + self.stack.memory_with(more) + self.lottery.memory();
        // The objects are gone by the time that the gaps become rows.
        of_objects.max(self.sums.gaps.memory_of_rows())
            + self.sums.memory()
            + batch_len * BYTES_PER_REQUEST
    }

    fn finish(
        mut self: Box<Self>,
        summary: &ReplaySummary,
        outcome: &mut Outcome,
    ) -> Result<(), ReplayError> {
        let weight = summary.sample_weight;
        self.count_transitions();
        let distinct = self.distinct(summary.counted_from * 1000);
        outcome.totals.stack_bytes = weight.of(self.stack.total().bytes)?;
        let Self { options, is_sampled, sums, objects, stack, .. } = *self;
        drop((objects, stack));

        let header = Header {
            duration: summary.duration,
            distinct_objects: distinct.objects,
            distinct_bytes: distinct.bytes,
            ..sums.totals.header
        };
        let descriptor = Descriptor { header, rows: sums.gaps.into_rows()? };
        let thinned = descriptor.thinned(options.thinning, GapRule::MoreThan)?;
        outcome.descriptor = thinned.resized(weight)?;
        outcome.totals.observed = sums.totals.observed(weight)?;
        outcome.tables.push(sums.histograms.table(weight)?);
        outcome.totals.verdicts = sums.verdicts.finish();
        if !is_sampled {
            outcome.totals.largest_object = sums.bypass.large.largest();
            outcome.totals.exact_from = sums.bypass.large.floor();
            outcome.tables.push(sums.bypass.table()?);
        }
        if options.is_plain_lru() && !is_sampled {
            outcome.add_rows(sums.timeline.table(summary)?)?;
            let (cells, seconds) = sums.cells.table(summary)?;
            outcome.tables.push(cells);
            outcome.totals.reuse_period_seconds = seconds;
        }
        Ok(())
    }
}

impl LruAnalysis {
    fn serve(&mut self, batch: &Batch<'_>, threads: Threads) -> Result<(), TooLarge> {
        self.make_room(batch.requests.len(), threads);
        let top = self.stack.top();
        let stack_bytes = self.stack.total().bytes;
        let lots = self.lottery.draw(batch, self.options.entry_percent);
        self.objects.visit_all(batch, lots, top, &mut self.visits);
        let mut miss_bytes = self.visits.iter().map(|visit| visit.miss_bytes);
        self.bytes_bound = miss_bytes.try_fold(self.bytes_bound, checked_sum)?;
        self.stack.serve(&self.visits, &mut self.above);
        let served = Served { batch, visits: &self.visits, above: &self.above, top, stack_bytes };
        self.sums.add(&served, self.is_sampled);
        Ok(())
    }

    fn make_room(&mut self, requests: usize, threads: Threads) {
        if !self.stack.has_room(requests) {
            let ranks = self.stack.ranks();
            ranks.renumber(self.sums.bypass.large.positions_mut());
            threads.join(
                || self.stack.close_holes(requests),
                || self.objects.renumber(&ranks, threads),
            );
        }
    }

    /// A descriptor models a pair of replicas that share the requests at random. An object that
    /// both have served could have passed from one to the other once, which is a *transition*.
    fn count_transitions(&mut self) {
        for object in self.objects.iter() {
            if let Some(gap) = object.transition_gap() {
                self.sums.gaps.add_transition(gap, object.size);
            }
        }
    }

    /// The header's distinct objects and bytes. After pre-warming, they cover only the objects in
    /// the stack that were used strictly after counting began.
    fn distinct(&self, counted_from_ms: u64) -> Amount {
        if self.options.prewarm_seconds == 0 {
            let objects = self.objects.count() as u64;
            return Amount { bytes: self.sums.totals.header.distinct_bytes, objects };
        }
        let used = self.objects.iter().filter(|object| object.last_used_ms > counted_from_ms);
        used.fold(Amount::default(), |sum, object| sum + Amount::of(object.size))
    }
}
