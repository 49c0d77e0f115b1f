//! One model at all its sizes.
//!
//! Caches that have not yet filled are all alike, so one unlimited cache stands for them. A size gets
//! a copy of that just before it could differ.

use std::iter::Peekable;
use std::ops::Range;
use std::sync::Arc;
use std::vec::IntoIter;

use crate::analysis::interface::{Batch, ReplaySummary, Start};
use crate::analysis::origin::{Fetches, OriginRows};
use crate::cache::{Access, Cache, Gate, Ladder, Model, Served};
use crate::outcome::{Outcome, ReplayError};
use crate::periods::step_of;
use crate::table::{ColumnSchema, Kind, Table, TableSchema, Values};

/// A row for each model and size, by rising size. A model's last row stands for every larger size too.
pub static SIMULATED: TableSchema = TableSchema {
    name: "simulated",
    columns: &[
        ColumnSchema { name: "cache", kind: Kind::Text },
        ColumnSchema { name: "cache_bytes", kind: Kind::Number },
        ColumnSchema { name: "origin_requests", kind: Kind::Number },
        ColumnSchema { name: "origin_bytes", kind: Kind::Number },
        // Both are 0 where there is none.
        ColumnSchema { name: "age_ms", kind: Kind::Number },
        ColumnSchema { name: "filled_at", kind: Kind::Time },
    ],
};

#[derive(Debug)]
pub(super) struct Rungs {
    gate: Gate,
    ladder: Ladder,
    weight: u64,
    /// The ladder's sizes that the unlimited cache still stands for.
    unfilled: Peekable<IntoIter<u64>>,
    unlimited: Rung,
    /// By rising size.
    limited: Vec<Rung>,
    waiting: Vec<Access>,
    /// The counted ones among those, cut by step.
    waiting_steps: Vec<Range<usize>>,
    /// Each step's first second, and what the origin gets with no cache. A step that lies across
    /// two turns is here twice.
    steps: Vec<(u64, Fetches)>,
    step_end_ms: u64,
}

#[derive(Debug)]
struct Rung {
    cache_bytes: u64,
    cache: Box<dyn Cache>,
    /// What it spared the origin in each of `steps`.
    spared: Vec<Fetches>,
}

/// One cache's turn.
pub(super) struct Job<'a> {
    rung: &'a mut Rung,
    accesses: &'a [Access],
    steps: &'a [Range<usize>],
    objects: usize,
}

impl Job<'_> {
    pub(super) fn run(self) {
        let mut served = Vec::new();
        self.rung.cache.serve(self.accesses, self.objects, &mut served);
        for step in self.steps {
            let pairs = self.accesses[step.clone()].iter().zip(&served[step.clone()]);
            self.rung.spared.push(pairs.map(|(access, served)| spared(access, *served)).sum());
        }
    }
}

/// A revalidation asks the origin, but fetches no body.
#[inline(always)]
fn spared(access: &Access, served: Served) -> Fetches {
    Fetches {
        requests: u64::from(served == Served::Hit),
        bytes: u64::from(served != Served::Miss) * (access.miss_bytes - access.growth),
    }
}

impl Rungs {
    pub(super) fn new(model: &Model, start: &Start<'_>) -> Self {
        let ladder = start.options.ladder.clone().unwrap_or_default();
        Self {
            gate: Gate::new(model, start.options),
            unfilled: ladder.sizes().into_iter().peekable(),
            ladder,
            weight: start.sample_weight.get(),
            unlimited: Rung {
                cache_bytes: u64::MAX,
                cache: model.empty_cache(u64::MAX),
                spared: Vec::new(),
            },
            limited: Vec::new(),
            waiting: Vec::new(),
            waiting_steps: Vec::new(),
            steps: Vec::new(),
            step_end_ms: 0,
        }
    }

    pub(super) fn take(&mut self, batch: &Batch<'_>) -> Result<(), ReplayError> {
        let first = self.waiting.len();
        self.gate.pass(batch.requests, batch.objects, batch.distinct_objects, &mut self.waiting)?;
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
                *uncached +=
                    Fetches { requests: access.is_request().into(), bytes: access.miss_bytes };
                range.end = index + 1;
            }
        }
        Ok(())
    }

    /// A sample of 1 object in N is served by an Nth of the cache.
    fn capacity(&self, cache_bytes: u64) -> u64 {
        self.gate.model.capacity(cache_bytes) / self.weight
    }

    /// Whether a cache of this size may differ from the unlimited one by the end of the turn.
    fn may_differ(&self, cache_bytes: u64) -> bool {
        self.gate.footprint() > self.unlimited.cache.largest_at(self.capacity(cache_bytes))
    }

    fn smallest(&self) -> u64 {
        self.ladder.smallest(self.gate.footprint().saturating_mul(self.weight))
    }

    pub(super) fn jobs(&mut self) -> impl Iterator<Item = Job<'_>> {
        let smallest = self.smallest();
        self.limited.retain(|rung| rung.cache_bytes >= smallest);
        while let Some(cache_bytes) =
            self.unfilled.peek().copied().filter(|size| self.may_differ(*size))
        {
            self.unfilled.next();
            if cache_bytes >= smallest {
                let cache = self.unlimited.cache.resized(self.capacity(cache_bytes));
                self.limited.push(Rung {
                    cache_bytes,
                    cache,
                    spared: self.unlimited.spared.clone(),
                });
            }
        }
        let objects = self.gate.objects();
        let accesses = &self.waiting;
        let steps = &self.waiting_steps;
        let rungs = self.limited.iter_mut().chain([&mut self.unlimited]);
        rungs.map(move |rung| Job { rung, accesses, steps, objects })
    }

    pub(super) fn end_turn(&mut self) {
        self.waiting.clear();
        self.waiting_steps.clear();
        self.step_end_ms = 0;
    }

    pub(super) fn memory_with(&self, waiting: usize, more: usize) -> usize {
        let objects = self.gate.objects() + more;
        let of_rung = |rung: &Rung| {
            rung.cache.memory_with(objects, waiting + more)
                + 2 * self.steps.len() * size_of::<Fetches>()
        };
        let smallest = self.smallest();
        let differing = self.unfilled.clone().take_while(|size| self.may_differ(*size));
        let copies = differing.filter(|size| *size >= smallest).count();
        let accesses = self.waiting.capacity().max(2 * (self.waiting.len() + more));
        self.gate.memory_with(more)
            + accesses * size_of::<Access>()
            + (1 + copies) * of_rung(&self.unlimited)
            + self.limited.iter().map(of_rung).sum::<usize>()
    }

    /// The smallest size that did just what the unlimited cache did.
    fn ample_size(&self) -> u64 {
        let mut too_small = 0;
        let mut ample = u64::MAX;
        while ample - too_small > 1 {
            let middle = too_small.midpoint(ample);
            if self.may_differ(middle) {
                too_small = middle;
            } else {
                ample = middle;
            }
        }
        ample
    }

    pub(super) fn finish(
        mut self,
        summary: &ReplaySummary,
        outcome: &mut Outcome,
    ) -> Result<(), ReplayError> {
        self.unlimited.cache_bytes = self.ample_size();
        let rungs: Vec<_> = self.limited.iter().chain([&self.unlimited]).collect();
        let spec = self.gate.model.spec();
        outcome.add_rows(self.totals(&rungs, summary)?)?;
        outcome.add_rows(self.by_period(&rungs, summary).table(spec, summary)?)?;
        Ok(())
    }

    /// What the origin gets from a cache in these steps.
    fn fetches(&self, rung: &Rung, steps: Range<usize>) -> Fetches {
        let uncached = self.steps[steps.clone()].iter().map(|(_, uncached)| *uncached);
        uncached.chain(rung.spared[steps].iter().map(|spared| -*spared)).sum()
    }

    fn by_period(&self, rungs: &[&Rung], summary: &ReplaySummary) -> OriginRows {
        let mut rows = OriginRows::default();
        let mut first = 0;
        for steps in self.steps.chunk_by(|a, b| summary.period_of(a.0) == summary.period_of(b.0)) {
            rows.begin(
                summary.period_of(steps[0].0),
                steps.iter().map(|(_, uncached)| *uncached).sum(),
            );
            for rung in rungs {
                rows.add(rung.cache_bytes, self.fetches(rung, first..first + steps.len()));
            }
            first += steps.len();
        }
        rows
    }

    fn totals(&self, rungs: &[&Rung], summary: &ReplaySummary) -> Result<Table, ReplayError> {
        let weight = summary.sample_weight;
        let fetches: Vec<_> =
            rungs.iter().map(|rung| self.fetches(rung, 0..self.steps.len())).collect();
        let evictions = || rungs.iter().map(|rung| rung.cache.evictions());
        let columns = vec![
            Values::Texts(vec![Arc::from(self.gate.model.spec()); rungs.len()]),
            Values::Numbers(rungs.iter().map(|rung| rung.cache_bytes).collect()),
            Values::Numbers(weight.of_each(fetches.iter().map(|fetches| fetches.requests))?),
            Values::Numbers(weight.of_each(fetches.iter().map(|fetches| fetches.bytes))?),
            Values::Numbers(
                evictions().map(|evictions| evictions.age_ms().map_or(0, |ms| ms.max(1))).collect(),
            ),
            Values::Times(
                evictions().map(|evictions| evictions.first_ms.map_or(0, |ms| ms.max(1))).collect(),
            ),
        ];
        Ok(Table::new(&SIMULATED, columns)?)
    }
}
