//! When the stack's hits happened, at some sizes.

use std::ops::Range;

use crate::replay::analysis::End;
use crate::replay::options::Options;
use crate::replay::sized_rows::SizedRows;
use crate::replay::steps::StepClock;
use crate::tables::{Phase, STACK, Tables};
use crate::traffic::Traffic;

#[derive(Debug, Default)]
pub(super) struct Timeline {
    /// They are in rising order, with the largest number last.
    sizes: Vec<u64>,
    /// For each power of two, the index of the first size that is at least as large.
    first_from_power: Vec<usize>,
    /// The steps so far. The last is still open, and ends at `end_ms`.
    steps: Vec<StackStep>,
    end_ms: u64,
    /// For each size, what it spares the origin in the open step beyond the size before it.
    open: Vec<Traffic>,
    /// The indexes in `open` that may not be 0.
    touched: Range<usize>,
    /// The same amounts for the closed steps, where they are not 0, each with its size's index.
    closed: Vec<(usize, Traffic)>,
}

#[derive(Clone, Copy, Debug)]
struct StackStep {
    phase: Phase,
    start: u64,
    /// What the origin gets from a cache that holds nothing.
    all_missed: Traffic,
    /// Where its part of `closed` begins.
    first: usize,
}

impl Timeline {
    /// It measures these sizes, and those of any ladder.
    pub(super) fn new(sizes: impl Iterator<Item = u64>, options: &Options) -> Self {
        let mut sizes: Vec<u64> = sizes.chain([u64::MAX]).collect();
        sizes.extend(options.ladder.iter().flat_map(|ladder| ladder.sizes()));
        sizes.sort_unstable();
        sizes.dedup();
        let first_from = |power: u32| sizes.partition_point(|size| *size < 1_u64 << power);
        Self {
            first_from_power: (0..u64::BITS).map(first_from).collect(),
            open: vec![Traffic::default(); sizes.len()],
            touched: sizes.len()..0,
            sizes,
            ..Self::default()
        }
    }

    pub(super) fn size_at(&self, index: usize) -> u64 {
        self.sizes[index]
    }

    /// The index of the first size that is at least this distance, which is not 0.
    #[inline(always)]
    pub(super) fn index_of(&self, distance: u64) -> usize {
        let mut index = self.first_from_power[distance.ilog2() as usize];
        // Nearly every distance is above its power of two, so the first step needs no branch.
        index += usize::from(self.sizes[index] < distance);
        while self.sizes[index] < distance {
            index += 1;
        }
        index
    }

    /// Call it for each use, before anything else is added for that.
    #[inline(always)]
    pub(super) fn advance(&mut self, time_ms: u64, clock: &StepClock) {
        if time_ms >= self.end_ms {
            self.close_step();
            let step_ms = clock.step_of(time_ms);
            self.steps.push(StackStep {
                phase: clock.phase,
                start: step_ms.start / 1000,
                all_missed: Traffic::default(),
                first: self.closed.len(),
            });
            self.end_ms = step_ms.end;
        }
    }

    /// Adds what a request fetches wherever it misses.
    #[inline(always)]
    pub(super) fn add_request(&mut self, if_missed: Traffic) {
        if let Some(step) = self.steps.last_mut() {
            step.all_missed += if_missed;
        }
    }

    /// Adds what every cache of at least this size spares the origin.
    #[inline(always)]
    pub(super) fn add_spared(&mut self, least_cache_bytes: u64, spared: Traffic) {
        let index = self.index_of(least_cache_bytes);
        self.open[index] += spared;
        self.touched = self.touched.start.min(index)..self.touched.end.max(index + 1);
    }

    /// Adds what only the caches of these sizes spare it, by passing on a larger object.
    pub(super) fn add_gain(&mut self, sizes: Range<u64>, spared: Traffic) {
        self.add_spared(sizes.start, spared);
        self.add_spared(sizes.end, -spared);
    }

    fn close_step(&mut self) {
        for index in std::mem::replace(&mut self.touched, self.sizes.len()..0) {
            let spared = std::mem::take(&mut self.open[index]);
            if spared != Traffic::default() {
                self.closed.push((index, spared));
            }
        }
    }

    pub(super) fn memory(&self) -> usize {
        self.steps.capacity() * size_of::<StackStep>()
            + self.closed.capacity() * size_of::<(usize, Traffic)>()
    }

    pub(super) fn finish(mut self, end: &End, tables: &mut Tables) {
        self.close_step();
        let mut rows = SizedRows::new(STACK, tables);
        let period_of = |step: &StackStep| end.period_of(step.phase, step.start);
        let mut periods = self.steps.chunk_by(|a, b| period_of(a) == period_of(b)).peekable();
        while let Some(steps) = periods.next() {
            let next_first = periods.peek().map_or(self.closed.len(), |next| next[0].first);
            let of_period = &mut self.closed[steps[0].first..next_first];
            of_period.sort_unstable_by_key(|(index, _)| *index);
            let all_missed: Traffic = steps.iter().map(|step| step.all_missed).sum();
            let mut fetched = all_missed;
            let by_size = of_period.chunk_by(|a, b| a.0 == b.0).map(|of_size| {
                fetched += -of_size.iter().map(|(_, spared)| *spared).sum::<Traffic>();
                (self.sizes[of_size[0].0], fetched)
            });
            rows.add_period(period_of(&steps[0]), all_missed, by_size);
        }
    }
}
