//! One model at all its sizes.
//!
//! Caches that have not yet filled are all alike, so one unlimited cache stands for them. A size gets
//! a copy of that just before it could differ.

use std::iter::Peekable;
use std::ops::Range;
use std::vec::IntoIter;

use super::round::{Round, SizedCache, Sums};
use crate::cache::{
    Access, AdmissionFilter, BYTES_PER_ENTRY, BYTES_PER_SLOT, Ladder, Model, Served,
};
use crate::replay::analysis::{Batch, End, Start};
use crate::replay::sized_rows::SizedRows;
use crate::tables::{Phase, SIMULATED, SimulatedRow, SizedSums, Tables, Time};
use crate::trace::{ReplayError, Shards, Use};
use crate::traffic::{DeviceUse, Traffic};

#[derive(Debug)]
pub(super) struct ModelAtSizes {
    filter: AdmissionFilter,
    ladder: Ladder,
    shards: Shards,
    /// The ladder's sizes that the unlimited cache still stands for.
    unfilled: Peekable<IntoIter<u64>>,
    /// They go by rising size, with the unlimited one last. It is empty while a background thread
    /// is simulating them.
    caches: Vec<SizedCache>,
    memory: Memory,
    /// These are the accesses for the next round, and the indexes of each step's among them.
    waiting: Vec<Access>,
    waiting_steps: Vec<Range<usize>>,
    /// A step that lies across two rounds is here twice.
    steps: Vec<SimulatedStep>,
    step_end_ms: u64,
}

#[derive(Clone, Copy, Debug)]
struct SimulatedStep {
    phase: Phase,
    start: u64,
    /// What the origin gets from a cache that holds nothing.
    all_missed: Traffic,
}

/// What the caches hold by the end of the latest round.
#[derive(Clone, Copy, Debug, Default)]
struct Memory {
    caches: usize,
    objects: usize,
    of_all: usize,
    of_unlimited: usize,
}

impl ModelAtSizes {
    pub(super) fn new(model: &Model, start: &Start<'_>) -> Self {
        let ladder = start.options.ladder.clone().unwrap_or_default();
        let sums = Sums { sample: (start.sample_weight > 1).then(Box::default), ..Sums::default() };
        let unlimited =
            SizedCache { cache_bytes: u64::MAX, cache: model.empty_cache(u64::MAX), sums };
        Self {
            filter: AdmissionFilter::new(model, start.options.run_rules()),
            unfilled: ladder.sizes().into_iter().peekable(),
            ladder,
            shards: start.options.shards,
            caches: vec![unlimited],
            memory: Memory { caches: 1, ..Memory::default() },
            waiting: Vec::new(),
            waiting_steps: Vec::new(),
            steps: Vec::new(),
            step_end_ms: 0,
        }
    }

    pub(super) fn warm(&mut self, uses: &[Use], object_bound: usize) -> Result<(), ReplayError> {
        self.filter.pass(uses, object_bound, &mut self.waiting)
    }

    /// Its caches must have served all that warms them.
    pub(super) fn finish_warming(&mut self) {
        for sized in &mut self.caches {
            sized.sums.while_warming = sized.cache.evictions();
        }
    }

    pub(super) fn take(&mut self, batch: &Batch<'_>) -> Result<(), ReplayError> {
        let first = self.waiting.len();
        self.filter.pass(batch.uses, batch.objects.object_bound(), &mut self.waiting)?;
        for (index, access) in self.waiting.iter().enumerate().skip(first) {
            if access.time_ms >= self.step_end_ms {
                let step_ms = batch.clock.step_of(access.time_ms);
                let start = step_ms.start / 1000;
                self.steps.push(SimulatedStep {
                    phase: batch.clock.phase,
                    start,
                    all_missed: Traffic::default(),
                });
                self.waiting_steps.push(index..index);
                self.step_end_ms = step_ms.end;
            }
            if let Some((step, indexes)) = self.steps.last_mut().zip(self.waiting_steps.last_mut())
            {
                step.all_missed += access.fetched(Served::Miss);
                indexes.end = index + 1;
            }
        }
        Ok(())
    }

    /// Whether a cache of this size may differ from the unlimited one by the end of the round.
    fn may_differ(&self, cache_bytes: u64) -> bool {
        self.filter.footprint() > self.filter.model.largest_room(self.shards.each(cache_bytes))
    }

    /// A site has only the sizes that all its shards have, so this allows for one that is far fuller than the others.
    fn smallest(&self) -> u64 {
        let footprint = self.filter.footprint();
        self.ladder.smallest(footprint.max(self.shards.all(footprint) / 8))
    }

    pub(super) fn begin_round(&mut self) -> Round {
        let smallest = self.smallest();
        let mut caches = std::mem::take(&mut self.caches);
        caches.retain(|sized| sized.cache_bytes >= smallest);
        while let Some(cache_bytes) =
            self.unfilled.peek().copied().filter(|size| self.may_differ(*size))
        {
            self.unfilled.next();
            if let Some(unlimited) = caches.pop_if(|_| cache_bytes >= smallest) {
                let capacity = self.filter.model.capacity(self.shards.each(cache_bytes));
                let cache = unlimited.cache.resized(capacity);
                let copy = SizedCache { cache_bytes, cache, sums: unlimited.sums.clone() };
                caches.extend([copy, unlimited]);
            }
        }
        let object_bound = self.filter.object_bound();
        let memory_of = |sized: &SizedCache| {
            sized.cache.memory_with(object_bound, self.waiting.len())
                + 2 * self.steps.len() * size_of::<(Traffic, DeviceUse)>()
        };
        let of_accesses = self.waiting.capacity() * size_of::<Access>();
        self.memory = Memory {
            caches: caches.len(),
            objects: object_bound,
            of_all: caches.iter().map(memory_of).sum::<usize>() + of_accesses,
            of_unlimited: caches.last().map_or(0, memory_of),
        };
        self.step_end_ms = 0;
        let accesses = std::mem::take(&mut self.waiting);
        Round { caches, accesses, steps: std::mem::take(&mut self.waiting_steps), object_bound }
    }

    pub(super) fn end_round(&mut self, round: Round) {
        self.caches = round.caches;
    }

    pub(super) fn memory_with(&self, waiting: usize, more: usize) -> usize {
        let new_objects = self.filter.object_bound() + more - self.memory.objects;
        let growth = new_objects * BYTES_PER_SLOT + (waiting + more) * BYTES_PER_ENTRY;
        let smallest = self.smallest();
        let differing = self.unfilled.clone().take_while(|size| self.may_differ(*size));
        let copies = differing.filter(|size| *size >= smallest).count();
        let accesses = self.waiting.capacity().max(2 * (self.waiting.len() + more));
        self.filter.memory_with(more)
            + accesses * size_of::<Access>()
            + self.memory.of_all
            + self.memory.caches * growth
            + copies * (self.memory.of_unlimited + growth)
    }

    pub(super) fn finish(mut self, end: &End, tables: &mut Tables) {
        let footprint = self.filter.footprint().max(end.unseen_footprint());
        if let Some(unlimited) = self.caches.last_mut() {
            unlimited.cache_bytes = self.shards.all(self.filter.model.never_full_size(footprint));
        }
        tables.add(&SIMULATED, self.caches.iter().map(|sized| self.totals_of(sized, end)));
        self.add_rows(end, |step| step.all_missed, |sums| &sums.fetched, tables);
        self.add_rows(end, |_| DeviceUse::default(), |sums| &sums.device_use, tables);
    }

    fn add_rows<S: SizedSums>(
        &self,
        end: &End,
        holding_nothing: fn(&SimulatedStep) -> S,
        by_step: fn(&Sums) -> &[S],
        tables: &mut Tables,
    ) {
        let mut rows = SizedRows::<S>::new(self.filter.model.spec(), tables);
        let period_of = |step: &SimulatedStep| end.period_of(step.phase, step.start);
        let mut first = 0;
        for steps in self.steps.chunk_by(|a, b| period_of(a) == period_of(b)) {
            let numbers = first..first + steps.len();
            let at_size = |sized: &SizedCache| {
                (sized.cache_bytes, by_step(&sized.sums)[numbers.clone()].iter().copied().sum())
            };
            let of_nothing = steps.iter().map(holding_nothing).sum();
            rows.add_period(period_of(&steps[0]), of_nothing, self.caches.iter().map(at_size));
            first = numbers.end;
        }
    }

    fn totals_of(&self, sized: &SizedCache, end: &End) -> SimulatedRow {
        let first_counted = self.steps.partition_point(|step| step.phase == Phase::Prewarm);
        let origin: Traffic = sized.sums.fetched[first_counted..].iter().copied().sum();
        let evictions = sized.cache.evictions();
        let mut row = SimulatedRow {
            cache: self.filter.model.spec().into(),
            cache_bytes: sized.cache_bytes,
            origin_requests: origin.requests,
            origin_bytes: origin.bytes,
            filled_at: evictions.first_ms.map_or_else(Time::default, SimulatedRow::known_time),
            most_objects: sized.cache.most_objects(),
            ..SimulatedRow::default()
        };
        let earlier = sized.sums.while_warming;
        row.set_age(
            evictions.unused - earlier.unused,
            evictions.unused_stay_ms - earlier.unused_stay_ms,
        );
        if let Some(sums) = &sized.sums.sample {
            row.bypassed_requests = sums.bypassed.requests;
            row.bypassed_bytes = sums.bypassed.bytes;
            if let Some(facts) = &end.sample {
                facts.add_margins(&sums.misses, &mut row);
            }
        }
        row
    }
}
