//! The LRU stack of a sample, as the estimate that answers rest on. A descriptor is only scaled up.
//!
//! Which hot objects fall into a sample decides its hits, but hardly its misses. So this estimates the
//! misses, which a forecast then divides by the true totals. Each object in the stack stands for its
//! weight in others like it, but a request's own object is there only once.

use crate::analysis::interface::{Analysis, Batch, Purpose, ReplaySummary, Start};
use crate::analysis::lru::cells::Cells;
use crate::analysis::lru::reuse::Reuse;
use crate::analysis::lru::stack::{Amount, Stack};
use crate::analysis::lru::timeline::Timeline;
use crate::analysis::origin::{Fetches, STACK};
use crate::analysis::simulated::SimulatedRow;
use crate::cache::quarter_doublings;
use crate::outcome::{Outcome, ReplayError};
use crate::overflow::{TooLarge, checked_sum};
use crate::request::{ObjectNumber, Request};
use crate::sample::{MissSketch, SampledCache, Weights};

const OUTSIDE_STACK: u32 = u32::MAX;

pub(in crate::analysis) fn start(start: &Start<'_>) -> Option<Box<dyn Analysis>> {
    if start.purpose != Purpose::Estimates || !start.options.is_plain_lru() {
        return None;
    }
    Some(Box::new(Estimator::new(start)))
}

impl Analysis for Estimator {
    fn push(&mut self, batch: &Batch<'_>) -> Result<(), ReplayError> {
        if !self.stack.has_room(batch.requests.len()) {
            let positions = self.objects.iter_mut().map(|object| &mut object.position);
            let in_stack = positions.filter(|position| **position != OUTSIDE_STACK);
            self.stack.compact(in_stack, batch.requests.len());
        }
        self.objects.resize(
            batch.object_bound,
            Object { size: 0, last_used_ms: 0, position: OUTSIDE_STACK },
        );
        for (request, &number) in batch.requests.iter().zip(batch.objects) {
            if request.has_size() {
                self.serve(request, number, batch)?;
            }
        }
        Ok(())
    }

    fn memory_with(&self, more: usize) -> usize {
        2 * (self.objects.len() + more) * size_of::<Object>()
            + self.stack.memory_with(more)
            + self.timeline.memory()
            + self.cells.memory()
            + self.by_size.capacity() * size_of::<Reuses>()
    }

    fn finish(
        self: Box<Self>,
        summary: &ReplaySummary,
        outcome: &mut Outcome,
    ) -> Result<(), ReplayError> {
        outcome.add_rows(SimulatedRow::table(STACK, &self.rows(summary))?)?;
        outcome.add_rows(self.timeline.table(summary)?)?;
        let (cells, seconds) = self.cells.table(summary)?;
        outcome.tables.push(cells);
        outcome.totals.reuse_period_seconds = seconds;
        Ok(())
    }
}

#[derive(Debug)]
struct Estimator {
    weights: Weights,
    objects: Vec<Object>,
    /// Its sizes are weighted.
    stack: Stack,
    timeline: Timeline,
    cells: Cells,
    /// The counted reuses, by the timeline's first size that they hit in.
    by_size: Vec<Reuses>,
    first_requests: MissSketch,
    uncached: Fetches,
    sent_bytes: u64,
    /// When the stack first passed each of the timeline's sizes.
    filled_ms: Vec<u64>,
    largest_object: u64,
    /// An upper bound on every weighted sum of bytes here.
    bytes_bound: u64,
}

#[derive(Clone, Copy, Debug)]
struct Object {
    size: u64,
    last_used_ms: u64,
    position: u32,
}

#[derive(Clone, Copy, Debug, Default)]
struct Reuses {
    spared: Fetches,
    count: u64,
    gap_ms: u128,
    if_missed: MissSketch,
}

impl Estimator {
    fn new(start: &Start<'_>) -> Self {
        Self {
            weights: Weights::new(start.options, start.sample_weight),
            objects: Vec::new(),
            stack: Stack::default(),
            timeline: Timeline::new(quarter_doublings(), start.options),
            cells: Cells::new(start.options.classes),
            by_size: Vec::new(),
            first_requests: MissSketch::default(),
            uncached: Fetches::default(),
            sent_bytes: 0,
            filled_ms: Vec::new(),
            largest_object: 0,
            bytes_bound: 0,
        }
    }

    fn serve(
        &mut self,
        request: &Request,
        number: ObjectNumber,
        batch: &Batch<'_>,
    ) -> Result<(), TooLarge> {
        let old = self.objects[number.index()];
        let logged_size = request.size.unsigned_abs();
        let size =
            if old.size == 0 || request.may_grow { old.size.max(logged_size) } else { old.size };
        let miss_bytes = size.max(request.bytes);
        let [weight, object_weight] = self.weights.of(request, size);
        self.bytes_bound = checked_sum(
            self.bytes_bound,
            miss_bytes.checked_mul(self.weights.rate).ok_or(TooLarge)?,
        )?;
        self.largest_object = self.largest_object.max(size);

        let reuse = (old.position != OUTSIDE_STACK).then(|| Reuse {
            gap_ms: request.time_ms - old.last_used_ms,
            distance: Amount {
                bytes: self.stack.remove(old.position).above.bytes + size,
                objects: 0,
            },
            miss_bytes,
            growth: size - old.size,
            is_fresh: true,
        });
        let position = self.stack.push(size * object_weight);
        self.objects[number.index()] = Object { size, last_used_ms: request.time_ms, position };
        let filled = self.timeline.place_of(self.stack.total().bytes);
        self.filled_ms.resize(filled.max(self.filled_ms.len()), request.time_ms);

        self.cells.advance(request.time_ms, batch.is_counted);
        match &reuse {
            Some(reuse) => self.cells.add_reuse(size, reuse, weight),
            None => self.cells.add_first(size, miss_bytes, weight),
        }
        if batch.is_counted {
            let uncached = Fetches { requests: weight, bytes: weight * miss_bytes };
            self.timeline.advance(request.time_ms, batch.counted_from);
            self.timeline.add_uncached(uncached);
            self.uncached += uncached;
            self.sent_bytes += weight * request.bytes;
            match &reuse {
                Some(reuse) => self.count_reuse(number, reuse, weight),
                None => self.first_requests.add(number.0, weight, miss_bytes),
            }
        }
        Ok(())
    }

    fn count_reuse(&mut self, number: ObjectNumber, reuse: &Reuse, weight: u64) {
        let spared = Fetches { requests: weight, bytes: weight * reuse.spared().bytes };
        self.timeline.add_spared(reuse.distance.bytes, spared);
        let place = self.timeline.place_of(reuse.distance.bytes);
        self.by_size.resize((place + 1).max(self.by_size.len()), Reuses::default());
        let reuses = &mut self.by_size[place];
        reuses.spared += spared;
        reuses.count += 1;
        reuses.gap_ms += u128::from(reuse.gap_ms);
        reuses.if_missed.add(number.0, weight, reuse.miss_bytes);
    }

    /// The mean gap of the reuses whose distance is nearest to the size at this place.
    fn age_ms(&self, place: usize) -> Option<u64> {
        let within = |reach: usize| {
            let near =
                self.by_size.iter().take(place + reach + 1).skip((place + 1).saturating_sub(reach));
            let count: u64 = near.clone().map(|reuses| reuses.count).sum();
            near.map(|reuses| reuses.gap_ms).sum::<u128>().checked_div(count.into())
        };
        [1, 4].into_iter().find_map(within).map(|mean| mean as u64)
    }

    /// From a size that has no hit to the first that never fills.
    fn rows(&self, summary: &ReplaySummary) -> Vec<SimulatedRow> {
        let last = self.filled_ms.len().max(self.by_size.len().saturating_sub(1));
        let first_hit = self.by_size.iter().position(|reuses| reuses.count > 0).unwrap_or(last);
        let mut origin: Fetches =
            self.by_size.iter().map(|reuses| -reuses.spared).chain([self.uncached]).sum();
        let mut misses = self.first_requests;
        let mut rows = Vec::new();
        let of_largest = self.timeline.place_of(self.largest_object);
        for place in (first_hit.saturating_sub(1).min(of_largest)..=last).rev() {
            let cache_bytes = self.timeline.size_at(place);
            let filled_ms = self.filled_ms.get(place).copied();
            let age_ms = filled_ms.and_then(|_| self.age_ms(place));
            let sample_totals = [self.uncached.requests, self.sent_bytes];
            let sampled = |true_totals| SampledCache {
                cache_bytes,
                age_ms,
                duration: summary.duration,
                weights: self.weights,
                true_totals,
                sample_totals,
            };
            // A cache passes on a larger object, which this stack does not know how to do.
            let true_totals = summary.true_totals.filter(|_| cache_bytes >= self.largest_object);
            let margins = true_totals.map(|totals| misses.margins(sampled(totals)));
            rows.push(SimulatedRow { cache_bytes, origin, age_ms, filled_ms, margins });
            if let Some(reuses) = self.by_size.get(place) {
                origin += reuses.spared;
                misses.merge(&reuses.if_missed);
            }
        }
        rows.reverse();
        rows
    }
}
