//! One model at all its sizes.
//!
//! Caches that have not yet filled are all alike, so one unlimited cache stands for them. A size gets
//! a copy of that just before it could differ.

use std::iter::Peekable;
use std::ops::Range;
use std::vec::IntoIter;

use super::turn::{Rung, Turn};
use crate::analysis::interface::{Batch, ReplaySummary, Start};
use crate::analysis::origin::{Fetches, OriginRows};
use crate::analysis::simulated::SimulatedRow;
use crate::cache::{Access, BYTES_PER_ENTRY, BYTES_PER_SLOT, Cache, Gate, Ladder, Model};
use crate::outcome::{Outcome, ReplayError};
use crate::periods::step_of;
use crate::sample::SampledCache;
use crate::table::Table;

#[derive(Debug)]
pub(super) struct Rungs {
    gate: Gate,
    ladder: Ladder,
    /// The ladder's sizes that the unlimited cache still stands for.
    unfilled: Peekable<IntoIter<u64>>,
    /// By rising size, with the unlimited one last. They are away during a turn.
    rungs: Vec<Rung>,
    /// It only answers for the policy.
    empty: Box<dyn Cache>,
    memory: Memory,
    waiting: Vec<Access>,
    /// The counted ones among those, cut by step.
    waiting_steps: Vec<Range<usize>>,
    /// Each step's first second, and what the origin gets with no cache. A step that lies across
    /// two turns is here twice.
    steps: Vec<(u64, Fetches)>,
    step_end_ms: u64,
}

/// What the caches hold by the end of the latest turn.
#[derive(Clone, Copy, Debug, Default)]
struct Memory {
    caches: usize,
    objects: usize,
    of_all: usize,
    of_unlimited: usize,
}

impl Rungs {
    pub(super) fn new(model: &Model, start: &Start<'_>) -> Self {
        let ladder = start.options.ladder.clone().unwrap_or_default();
        Self {
            gate: Gate::new(model, start.options, start.sample_weight),
            unfilled: ladder.sizes().into_iter().peekable(),
            ladder,
            rungs: vec![Rung {
                cache_bytes: u64::MAX,
                cache: model.empty_cache(u64::MAX),
                misses: (start.sample_weight.get() > 1).then(Box::default),
                spared: Vec::new(),
            }],
            empty: model.empty_cache(0),
            memory: Memory { caches: 1, ..Memory::default() },
            waiting: Vec::new(),
            waiting_steps: Vec::new(),
            steps: Vec::new(),
            step_end_ms: 0,
        }
    }

    pub(super) fn take(&mut self, batch: &Batch<'_>) -> Result<(), ReplayError> {
        let first = self.waiting.len();
        self.gate.pass(batch.requests, batch.objects, batch.object_bound, &mut self.waiting)?;
        if !batch.is_counted {
            return Ok(());
        }
        for (index, access) in self.waiting.iter().enumerate().skip(first) {
            if access.time_ms >= self.step_end_ms {
                let step = step_of(access.time_ms, batch.counted_from);
                self.steps.push((step.start / 1000, Fetches::default()));
                self.waiting_steps.push(index..index);
                self.step_end_ms = step.end;
            }
            if let Some(((_, uncached), range)) =
                self.steps.last_mut().zip(self.waiting_steps.last_mut())
            {
                *uncached += Fetches {
                    requests: access.weight.into(),
                    bytes: u64::from(access.weight) * access.miss_bytes,
                };
                range.end = index + 1;
            }
        }
        Ok(())
    }

    /// Whether a cache of this size may differ from the unlimited one by the end of the turn.
    fn may_differ(&self, cache_bytes: u64) -> bool {
        self.gate.footprint() > self.empty.largest_at(self.gate.model.capacity(cache_bytes))
    }

    fn smallest(&self) -> u64 {
        self.ladder.smallest(self.gate.footprint())
    }

    pub(super) fn begin_turn(&mut self) -> Turn {
        let smallest = self.smallest();
        let mut rungs = std::mem::take(&mut self.rungs);
        rungs.retain(|rung| rung.cache_bytes >= smallest);
        while let Some(cache_bytes) =
            self.unfilled.peek().copied().filter(|size| self.may_differ(*size))
        {
            self.unfilled.next();
            if let Some(unlimited) = rungs.pop_if(|_| cache_bytes >= smallest) {
                let cache = unlimited.cache.resized(self.gate.model.capacity(cache_bytes));
                rungs.extend([
                    Rung {
                        cache_bytes,
                        cache,
                        spared: unlimited.spared.clone(),
                        misses: unlimited.misses.clone(),
                    },
                    unlimited,
                ]);
            }
        }
        let objects = self.gate.objects();
        let memory_of = |rung: &Rung| {
            rung.cache.memory_with(objects, self.waiting.len())
                + 2 * self.steps.len() * size_of::<Fetches>()
        };
        self.memory = Memory {
            caches: rungs.len(),
            objects,
            of_all: rungs.iter().map(memory_of).sum::<usize>()
                + self.waiting.capacity() * size_of::<Access>(),
            of_unlimited: rungs.last().map_or(0, memory_of),
        };
        self.step_end_ms = 0;
        let accesses = std::mem::take(&mut self.waiting);
        Turn { rungs, accesses, steps: std::mem::take(&mut self.waiting_steps), objects }
    }

    pub(super) fn end_turn(&mut self, turn: Turn) {
        self.rungs = turn.rungs;
    }

    pub(super) fn memory_with(&self, waiting: usize, more: usize) -> usize {
        let new_objects = self.gate.objects() + more - self.memory.objects;
        let growth = new_objects * BYTES_PER_SLOT + (waiting + more) * BYTES_PER_ENTRY;
        let smallest = self.smallest();
        let differing = self.unfilled.clone().take_while(|size| self.may_differ(*size));
        let copies = differing.filter(|size| *size >= smallest).count();
        let accesses = self.waiting.capacity().max(2 * (self.waiting.len() + more));
        self.gate.memory_with(more)
            + accesses * size_of::<Access>()
            + self.memory.of_all
            + self.memory.caches * growth
            + copies * (self.memory.of_unlimited + growth)
    }

    pub(super) fn finish(
        mut self,
        summary: &ReplaySummary,
        outcome: &mut Outcome,
    ) -> Result<(), ReplayError> {
        let ample_size = self.gate.model.ample_size(self.gate.footprint());
        if let Some(unlimited) = self.rungs.last_mut() {
            unlimited.cache_bytes = ample_size;
        }
        let spec = self.gate.model.spec();
        outcome.add_rows(self.totals(summary)?)?;
        outcome.add_rows(self.by_period(summary).table(spec)?)?;
        Ok(())
    }

    /// What the origin gets from a cache in these steps.
    fn fetches(&self, rung: &Rung, steps: Range<usize>) -> Fetches {
        let uncached = self.steps[steps.clone()].iter().map(|(_, uncached)| *uncached);
        uncached.chain(rung.spared[steps].iter().map(|spared| -*spared)).sum()
    }

    fn by_period(&self, summary: &ReplaySummary) -> OriginRows {
        let mut rows = OriginRows::default();
        let mut first = 0;
        for steps in self.steps.chunk_by(|a, b| summary.period_of(a.0) == summary.period_of(b.0)) {
            rows.begin(
                summary.period_of(steps[0].0),
                steps.iter().map(|(_, uncached)| *uncached).sum(),
            );
            for rung in &self.rungs {
                rows.add(rung.cache_bytes, self.fetches(rung, first..first + steps.len()));
            }
            first += steps.len();
        }
        rows
    }

    fn totals(&self, summary: &ReplaySummary) -> Result<Table, ReplayError> {
        let uncached: Fetches = self.steps.iter().map(|(_, uncached)| *uncached).sum();
        let sample_totals = [uncached.requests, uncached.bytes];
        let mut rows = Vec::new();
        for rung in &self.rungs {
            let cache_bytes = rung.cache_bytes;
            let evictions = rung.cache.evictions();
            let age_ms = evictions.age_ms();
            let sampled = |true_totals| SampledCache {
                cache_bytes,
                age_ms,
                duration: summary.duration,
                weights: self.gate.weights,
                true_totals,
                sample_totals,
            };
            rows.push(SimulatedRow {
                cache_bytes,
                origin: self.fetches(rung, 0..self.steps.len()),
                age_ms,
                filled_ms: evictions.first_ms,
                margins: rung
                    .misses
                    .as_ref()
                    .zip(summary.true_totals)
                    .map(|(misses, totals)| misses.margins(sampled(totals))),
            });
        }
        Ok(SimulatedRow::table(self.gate.model.spec(), &rows)?)
    }
}
