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
//! This file has the rules of counting. `objects` has what is known of each object, and `stack`
//! their order in time. Each reuse is then summed by its gap in `gaps`, which makes the
//! descriptor, by its distance in `histogram`, and by its time in `timeline`. `bypass` corrects
//! those two for caches that are smaller than some objects, and `verdicts` checks the ids against the log.
//! `cells` keeps what a mix needs, and `sampled` is the stack of a sample's estimate.

pub(crate) mod bypass;
pub(crate) mod cells;
mod draws;
mod gaps;
pub(crate) mod histogram;
mod objects;
mod prefix_tree;
mod reuse;
pub(super) mod sampled;
mod stack;
mod timeline;
mod verdicts;

use multiversion::multiversion;

use self::bypass::{Bypass, Placed};
use self::cells::Cells;
use self::draws::Draws;
use self::gaps::Gaps;
use self::histogram::Histograms;
use self::objects::{FetchTimes, Objects};
use self::reuse::Reuse;
use self::stack::{Amount, Stack};
use self::timeline::Timeline;
use self::verdicts::VerdictCounter;
use crate::analysis::interface::{Analysis, Batch, Purpose, ReplaySummary, Start};
use crate::analysis::origin::Fetches;
use crate::counting::Options;
use crate::descriptor::{Descriptor, Header};
use crate::factor::Factor;
use crate::outcome::{Observed, Outcome, ReplayError};
use crate::overflow::{TooLarge, checked_sum};
use crate::request::{ObjectNumber, Request};
use crate::thin::GapRule;

/// How many requests apart the stages of prefetching are.
const PREFETCH_DISTANCE: usize = 6;

pub(super) fn start(start: &Start<'_>) -> Option<Box<dyn Analysis>> {
    if start.purpose == Purpose::Estimates {
        return None;
    }
    Some(Box::new(LruAnalysis {
        options: start.options.clone(),
        is_sampled: start.purpose == Purpose::Descriptor,
        timeline: Timeline::new((0..u64::BITS).map(|power| 1 << power), start.options),
        cells: Cells::new(start.options.classes),
        ..LruAnalysis::default()
    }))
}

#[derive(Debug, Default)]
struct LruAnalysis {
    options: Options,
    /// A sample's distances are scaled up and its objects are not, so the two cannot be compared.
    is_sampled: bool,
    objects: Objects,
    /// Empty unless TTLs are considered.
    fetch_times: FetchTimes,
    stack: Stack,
    draws: Draws,
    /// An upper bound on every 64-bit sum of bytes here. Checking it spares checking the others.
    bytes_bound: u64,
    header: Header,
    observed: Observed,
    /// The counted reuses of the current batch.
    reuses: Vec<Reuse>,
    gaps: Gaps,
    histograms: Histograms,
    bypass: Bypass,
    timeline: Timeline,
    cells: Cells,
    verdicts: VerdictCounter,
}

impl Analysis for LruAnalysis {
    fn push(&mut self, batch: &Batch<'_>) -> Result<(), ReplayError> {
        Ok(push_on_this_processor(self, batch)?)
    }

    fn memory_with(&self, more: usize) -> usize {
        let fetch_times = if self.options.ttl { self.fetch_times.memory_with(more) } else { 0 };
        self.objects.memory_with(more)
            + fetch_times
            + self.stack.memory_with(more)
            + self.gaps.memory()
            + self.timeline.memory()
            + self.cells.memory()
    }

    fn finish(
        mut self: Box<Self>,
        summary: &ReplaySummary,
        outcome: &mut Outcome,
    ) -> Result<(), ReplayError> {
        let weight = summary.sample_weight;
        self.count_transitions();
        let distinct = self.distinct(summary.counted_from * 1000);
        let header = Header {
            duration: summary.duration,
            distinct_objects: distinct.objects,
            distinct_bytes: distinct.bytes,
            ..self.header
        };
        let descriptor = Descriptor { header, rows: self.gaps.rows()? };
        let thinned = descriptor.thinned(self.options.thinning, GapRule::MoreThan)?;
        outcome.descriptor = thinned.resized(weight)?;
        outcome.totals.stack_bytes = weight.of(self.stack.total().bytes)?;
        outcome.totals.observed = weighted(self.observed, weight)?;
        outcome.tables.push(self.histograms.table(weight)?);
        outcome.totals.verdicts = self.verdicts.finish();
        if !self.is_sampled {
            outcome.totals.largest_object = self.bypass.largest();
            outcome.totals.exact_from = self.bypass.floor();
            outcome.tables.push(self.bypass.table()?);
        }
        if self.options.is_plain_lru() && !self.is_sampled {
            outcome.add_rows(self.timeline.table(summary)?)?;
            let (cells, seconds) = self.cells.table(summary)?;
            outcome.tables.push(cells);
            outcome.totals.reuse_period_seconds = seconds;
        }
        Ok(())
    }
}

/// This is compiled for each of these kinds of processor, and one is chosen at run time. Only what
/// is inlined into it gains, which is why the functions below are `inline(always)`.
#[multiversion(targets(
    "x86_64+avx512f+avx512vl+avx2+bmi1+bmi2+lzcnt+popcnt",
    "x86_64+avx2+bmi1+bmi2+lzcnt+popcnt"
))]
fn push_on_this_processor(lru: &mut LruAnalysis, batch: &Batch<'_>) -> Result<(), TooLarge> {
    lru.make_room(batch);
    lru.serve_all(batch)?;
    lru.gaps.add(&lru.reuses);
    lru.histograms.add(&lru.reuses);
    lru.reuses.clear();
    Ok(())
}

impl LruAnalysis {
    #[inline(always)]
    fn make_room(&mut self, batch: &Batch<'_>) {
        if !self.stack.has_room(batch.requests.len()) {
            let in_stack = self.objects.iter_mut().filter(|object| object.is_in_stack());
            let positions = in_stack.map(|object| &mut object.position);
            self.stack.compact(positions.chain(self.bypass.positions_mut()));
        }
        self.objects.grow_to(batch.distinct_objects);
        if self.options.ttl {
            self.fetch_times.grow_to(batch.distinct_objects);
        }
    }

    /// A request reads its object, and then the part of the stack that the object points to. Both
    /// are usually far from the processor, so each is asked for a few requests ahead.
    #[inline(always)]
    fn serve_all(&mut self, batch: &Batch<'_>) -> Result<(), TooLarge> {
        for &number in batch.objects.iter().take(2 * PREFETCH_DISTANCE) {
            self.objects.prefetch(number);
        }
        for (index, (request, &number)) in batch.requests.iter().zip(batch.objects).enumerate() {
            if let Some(&far) = batch.objects.get(index + 2 * PREFETCH_DISTANCE) {
                self.objects.prefetch(far);
            }
            if let Some(&near) = batch.objects.get(index + PREFETCH_DISTANCE) {
                self.stack.prefetch(self.objects.get(near).position);
            }
            if request.has_size() {
                self.cells.advance(request.time_ms, batch.is_counted);
                if batch.is_counted {
                    self.timeline.advance(request.time_ms, batch.counted_from);
                }
                self.serve(request, number, batch.is_counted)?;
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn serve(
        &mut self,
        request: &Request,
        number: ObjectNumber,
        is_counted: bool,
    ) -> Result<(), TooLarge> {
        let size = if self.objects.get(number).is_in_stack() {
            self.move_to_top(request, number, is_counted)?
        } else {
            self.offer(request, number, is_counted)?
        };
        if is_counted {
            self.count(request, size);
        }
        Ok(())
    }

    /// Serves a request for an object that is in the stack, and returns the object's size.
    #[inline(always)]
    fn move_to_top(
        &mut self,
        request: &Request,
        number: ObjectNumber,
        is_counted: bool,
    ) -> Result<u64, TooLarge> {
        let object = self.objects.get_mut(number);
        let removed = self.stack.remove(object.position);
        let before = Placed { position: object.position, size: removed.size };
        // An object keeps the size that it entered with, unless the log may give less than all of it.
        let largest_size = removed.size.max(request.size.unsigned_abs());
        let size = if request.may_grow { largest_size } else { removed.size };
        self.bytes_bound = checked_sum(self.bytes_bound, largest_size.max(request.bytes))?;

        object.position = self.stack.push(size);
        let gap_ms = request.time_ms - object.last_used_ms;
        object.last_used_ms = request.time_ms;
        let is_fresh = !self.options.ttl || self.fetch_times.revalidate(number, request);
        let reuse = Reuse {
            gap_ms,
            distance: Amount {
                bytes: removed.above.bytes + size,
                objects: removed.above.objects + 1,
            },
            miss_bytes: size.max(request.bytes),
            growth: size - removed.size,
            is_fresh,
        };
        self.cells.add_reuse(size, &reuse, 1);
        if is_counted {
            object.count_request(self.draws.take());
            object.count_gap(reuse.gap_seconds());
            self.header.distinct_bytes += reuse.growth;
            self.timeline.add_spared(reuse.distance.bytes, reuse.spared());
            if !self.is_sampled {
                self.bypass.count(Placed { size, ..before }, &reuse, &mut self.timeline);
            }
            if let Some(is_hit) = request.hit {
                self.verdicts.count(is_hit, Some(&reuse));
            }
            self.reuses.push(reuse);
        }
        let now = Placed { position: object.position, size };
        self.bypass.follow(Some(before), now, self.stack.total().bytes);
        Ok(size)
    }

    /// Serves a request for an object that is outside the stack, and returns the object's size.
    /// The object enters unless the entry probability refuses it.
    #[inline(always)]
    fn offer(
        &mut self,
        request: &Request,
        number: ObjectNumber,
        is_counted: bool,
    ) -> Result<u64, TooLarge> {
        let size = request.size.unsigned_abs();
        self.bytes_bound = checked_sum(self.bytes_bound, size.max(request.bytes))?;
        if let Some(percent) = self.options.entry_percent
            && self.draws.take() % 100 >= percent
        {
            return Ok(size);
        }

        let object = self.objects.get_mut(number);
        object.position = self.stack.push(size);
        object.last_used_ms = request.time_ms;
        self.cells.add_first(size, size.max(request.bytes), 1);
        let now = Placed { position: object.position, size };
        self.bypass.follow(None, now, self.stack.total().bytes);
        if self.options.ttl {
            self.fetch_times.fetch(number, request);
        }
        if is_counted {
            object.count_request(self.draws.take());
            self.header.distinct_bytes += size;
            // An object that was refused before is not new, but nothing remembers it.
            if let Some(is_hit) = request.hit.filter(|_| self.options.entry_percent.is_none()) {
                self.verdicts.count(is_hit, None);
            }
        }
        Ok(size)
    }

    /// Adds a request to the totals, whether or not its object is in the stack.
    #[inline(always)]
    fn count(&mut self, request: &Request, size: u64) {
        self.timeline.add_uncached(Fetches { requests: 1, bytes: size.max(request.bytes) });
        self.header.requests += 1;
        self.header.bytes += request.bytes;
        self.header.inflation += size.saturating_sub(request.bytes);
        if let Some(hit) = request.hit {
            self.observed.requests += 1;
            self.observed.hits += u64::from(hit);
            self.observed.bytes += request.bytes;
            self.observed.origin_bytes += if hit { 0 } else { size.max(request.bytes) };
        }
    }

    /// A descriptor models a pair of replicas that share the requests at random. An object that
    /// both have served could have passed from one to the other once, which is a *transition*.
    fn count_transitions(&mut self) {
        for object in self.objects.iter() {
            if let Some(gap) = object.transition_gap() {
                self.gaps.add_transition(gap, self.stack.size_at(object.position));
            }
        }
    }

    /// The header's distinct objects and bytes. After pre-warming, they cover only the objects in
    /// the stack that were used strictly after counting began.
    fn distinct(&self, counted_from_ms: u64) -> Amount {
        if self.options.prewarm_seconds == 0 {
            let objects = self.objects.count() as u64;
            return Amount { bytes: self.header.distinct_bytes, objects };
        }
        let mut used = Amount::default();
        for object in self.objects.iter() {
            if object.is_in_stack() && object.last_used_ms > counted_from_ms {
                used.objects += 1;
                used.bytes += self.stack.size_at(object.position);
            }
        }
        used
    }
}

fn weighted(observed: Observed, weight: Factor) -> Result<Observed, TooLarge> {
    Ok(Observed {
        requests: weight.of(observed.requests)?,
        hits: weight.of(observed.hits)?,
        bytes: weight.of(observed.bytes)?,
        origin_bytes: weight.of(observed.origin_bytes)?,
    })
}
