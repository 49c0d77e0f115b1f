//! When the stack's hits happened, at some sizes.

use std::ops::Range;

use crate::analysis::interface::ReplaySummary;
use crate::analysis::lru::reuse::Reuse;
use crate::analysis::origin::{Fetches, OriginRows, STACK};
use crate::counting::Options;
use crate::outcome::ReplayError;
use crate::periods::step_of;
use crate::table::Table;

#[derive(Debug, Default)]
pub(super) struct Timeline {
    /// In rising order, and with the largest number last.
    sizes: Vec<u64>,
    /// For each power of two, the place of the first size that is at least as large.
    first_from_power: Vec<usize>,
    /// The steps so far. The last is still open, and ends at `end_ms`.
    steps: Vec<Step>,
    end_ms: u64,
    /// The open step's: what each size spares the origin beyond the size before it.
    open: Vec<Fetches>,
    touched: Range<usize>,
    /// The same of the closed steps, where it is not 0, with the size's place.
    closed: Vec<(usize, Fetches)>,
}

#[derive(Clone, Copy, Debug)]
struct Step {
    start: u64,
    uncached: Fetches,
    /// Where its part of `closed` begins.
    first: usize,
}

impl Timeline {
    /// At these sizes, and those of any ladder.
    pub(super) fn new(sizes: impl Iterator<Item = u64>, options: &Options) -> Self {
        let mut sizes: Vec<u64> = sizes.chain([u64::MAX]).collect();
        sizes.extend(options.ladder.iter().flat_map(|ladder| ladder.sizes()));
        sizes.sort_unstable();
        sizes.dedup();
        let first_from = |power: u32| sizes.partition_point(|size| *size < 1_u64 << power);
        Self {
            first_from_power: (0..u64::BITS).map(first_from).collect(),
            open: vec![Fetches::default(); sizes.len()],
            touched: sizes.len()..0,
            sizes,
            ..Self::default()
        }
    }

    pub(super) fn size_at(&self, place: usize) -> u64 {
        self.sizes[place]
    }

    /// The place of the first size that is at least this distance, which is not 0.
    #[inline(always)]
    pub(super) fn place_of(&self, distance: u64) -> usize {
        let mut place = self.first_from_power[distance.ilog2() as usize];
        // Nearly every distance is above its power of two, so the first step needs no branch.
        place += usize::from(self.sizes[place] < distance);
        while self.sizes[place] < distance {
            place += 1;
        }
        place
    }

    /// Call it for each counted request, before anything else is added for that.
    #[inline(always)]
    pub(super) fn advance(&mut self, time_ms: u64, counted_from: u64) {
        if time_ms >= self.end_ms {
            self.close_step();
            let step = step_of(time_ms, counted_from);
            let first = self.closed.len();
            self.steps.push(Step { start: step.start / 1000, uncached: Fetches::default(), first });
            self.end_ms = step.end;
        }
    }

    /// What the origin would get with no cache.
    #[inline(always)]
    pub(super) fn add_uncached(&mut self, fetches: Fetches) {
        if let Some(step) = self.steps.last_mut() {
            step.uncached += fetches;
        }
    }

    /// The reuse also hits in caches of these sizes, which pass on a larger object.
    pub(super) fn add_gain(&mut self, sizes: Range<u64>, reuse: &Reuse) {
        self.add_spared(sizes.start, reuse.spared());
        self.add_spared(sizes.end, -reuse.spared());
    }

    /// What every cache of at least this distance spares it.
    #[inline(always)]
    pub(super) fn add_spared(&mut self, distance: u64, spared: Fetches) {
        let place = self.place_of(distance);
        self.open[place] += spared;
        self.touched = self.touched.start.min(place)..self.touched.end.max(place + 1);
    }

    fn close_step(&mut self) {
        for place in std::mem::replace(&mut self.touched, self.sizes.len()..0) {
            let spared = std::mem::take(&mut self.open[place]);
            if spared != Fetches::default() {
                self.closed.push((place, spared));
            }
        }
    }

    pub(super) fn memory(&self) -> usize {
        self.steps.capacity() * size_of::<Step>()
            + self.closed.capacity() * size_of::<(usize, Fetches)>()
    }

    pub(super) fn table(mut self, summary: &ReplaySummary) -> Result<Table, ReplayError> {
        self.close_step();
        let mut rows = OriginRows::default();
        let period_of = |step: &Step| summary.period_of(step.start);
        let mut periods = self.steps.chunk_by(|a, b| period_of(a) == period_of(b)).peekable();
        while let Some(steps) = periods.next() {
            let mut fetches: Fetches = steps.iter().map(|step| step.uncached).sum();
            rows.begin(period_of(&steps[0]), fetches);
            let end = periods.peek().map_or(self.closed.len(), |next| next[0].first);
            let of_period = &mut self.closed[steps[0].first..end];
            of_period.sort_unstable_by_key(|(place, _)| *place);
            for of_size in of_period.chunk_by(|a, b| a.0 == b.0) {
                fetches += -of_size.iter().map(|(_, spared)| *spared).sum::<Fetches>();
                rows.add(self.sizes[of_size[0].0], fetches);
            }
        }
        Ok(rows.table(STACK)?)
    }
}
