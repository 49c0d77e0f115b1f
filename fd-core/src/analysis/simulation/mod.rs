//! Each cache model at each size of the ladder.
//!
//! Requests pass each model's gate as they come, and wait there. Once enough have, every cache serves
//! them in a turn, each on whichever core is free, while the replay goes on. A long turn keeps a
//! cache's own memory near its processor.

mod rungs;
mod turn;

use std::sync::LazyLock;
use std::thread::{self, JoinHandle};

use rayon::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};

use self::rungs::Rungs;
use self::turn::{Job, Turn};
use crate::analysis::interface::{Analysis, Batch, Purpose, ReplaySummary, Start};
use crate::cache::{BYTES_PER_ENTRY, BYTES_PER_SLOT};
use crate::counting::Options;
use crate::outcome::{Outcome, ReplayError};
use crate::replay::BYTES_PER_OBJECT;

pub(super) const REQUESTS_IN_A_TURN: usize = 65_536;

/// On the replay's own threads, its short stages would wait for the whole of a turn.
static TURN_THREADS: LazyLock<ThreadPool> =
    LazyLock::new(|| ThreadPoolBuilder::new().build().expect("the system should give threads"));

pub(super) fn start(start: &Start<'_>) -> Option<Box<dyn Analysis>> {
    let models: Vec<_> =
        start.options.models.iter().map(|model| Rungs::new(model, start)).collect();
    if models.is_empty() || start.purpose == Purpose::Descriptor {
        None
    } else {
        Some(Box::new(Simulation { models, waiting: 0, under_way: None }))
    }
}

#[derive(Debug)]
struct Simulation {
    models: Vec<Rungs>,
    waiting: usize,
    under_way: Option<JoinHandle<Vec<Turn>>>,
}

impl Simulation {
    /// Waits for the turn that is under way, and gives the next.
    fn next_turns(&mut self) -> Vec<Turn> {
        if let Some(thread) = self.under_way.take() {
            self.end_turns(thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
        }
        self.waiting = 0;
        self.models.iter_mut().map(Rungs::begin_turn).collect()
    }

    fn end_turns(&mut self, turns: Vec<Turn>) {
        self.models.iter_mut().zip(turns).for_each(|(model, turn)| model.end_turn(turn));
    }
}

fn run(mut turns: Vec<Turn>) -> Vec<Turn> {
    let jobs: Vec<Job<'_>> = turns.iter_mut().flat_map(Turn::jobs).collect();
    jobs.into_par_iter().with_max_len(1).for_each(Job::run);
    turns
}

impl Analysis for Simulation {
    /// A turn is put off until the next push, so that `memory_with` can see what it will need.
    fn push(&mut self, batch: &Batch<'_>) -> Result<(), ReplayError> {
        if self.waiting >= REQUESTS_IN_A_TURN {
            let turns = self.next_turns();
            self.under_way = Some(thread::spawn(move || TURN_THREADS.install(|| run(turns))));
        }
        self.waiting += batch.requests.len();
        self.models.iter_mut().try_for_each(|model| model.take(batch))
    }

    fn memory_with(&self, more: usize) -> usize {
        self.models.iter().map(|model| model.memory_with(self.waiting, more)).sum()
    }

    fn finish(
        mut self: Box<Self>,
        summary: &ReplaySummary,
        outcome: &mut Outcome,
    ) -> Result<(), ReplayError> {
        let turns = run(self.next_turns());
        self.end_turns(turns);
        self.models.into_iter().try_for_each(|model| model.finish(summary, outcome))
    }
}

impl Options {
    /// The least memory that the simulations need for each object, where the distinct objects have
    /// so many bytes. It counts only caches that are sure to fill.
    pub fn simulation_bytes_per_object(&self, footprint: u64) -> u64 {
        let Some(ladder) = &self.ladder else { return 0 };
        let filling = ladder.smallest(footprint)..footprint;
        let caches = 1 + ladder.sizes().iter().filter(|size| filling.contains(size)).count();
        let of_model = size_of::<u64>() + BYTES_PER_ENTRY + caches * BYTES_PER_SLOT;
        (self.models.len() * of_model) as u64
    }

    /// The most that a replay keeps for each object, beyond the stack. A cache is taken to hold its
    /// share of the objects twice over, since it favours small ones and may remember others.
    pub fn most_other_bytes_per_object(&self, footprint: u64) -> u64 {
        let ladder = self.ladder.clone().unwrap_or_default();
        let of_cache = |size: u64| {
            let held = (2.0 * size as f64 / footprint.max(1) as f64).clamp(0.25, 1.5);
            2 * BYTES_PER_SLOT as u64 + (held * BYTES_PER_ENTRY as f64) as u64
        };
        let of_model = |sizes: Vec<u64>| {
            // Its gate holds about as much as a cache of everything.
            sizes.into_iter().chain([footprint; 2]).map(of_cache).sum::<u64>()
        };
        let smallest = ladder.smallest(footprint);
        // S3-FIFO differs from an unlimited cache up to ten times the footprint.
        let rungs =
            ladder.sizes().into_iter().filter(|size| *size >= smallest && size / 10 < footprint);
        let trials = self.trials.iter().flat_map(|trials| &trials.trials);
        let of_trials: u64 = trials.map(|trial| of_model(trial.sizes.clone())).sum();
        // A sample is replayed twice.
        let of_sample = self.draw_seed.map_or(0, |_| *BYTES_PER_OBJECT.end());
        self.models.len() as u64 * of_model(rungs.collect())
            + of_trials
            + of_sample
            + 8 * u64::from(self.ttl)
    }
}
