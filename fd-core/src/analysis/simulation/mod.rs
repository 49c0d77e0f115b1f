//! Each cache model at each size of the ladder.
//!
//! Requests pass each model's gate as they come, and wait there. Once enough have, every cache serves
//! them in a turn, each on whichever core is free, while the replay goes on. A long turn keeps a
//! cache's own memory near its processor.

mod rungs;
mod turn;

use std::thread::{self, JoinHandle};

use rayon::prelude::*;

use self::rungs::Rungs;
use self::turn::{Job, Turn};
use crate::analysis::interface::{Analysis, Batch, Purpose, ReplaySummary, Start};
use crate::cache::{BYTES_PER_ENTRY, BYTES_PER_SLOT};
use crate::counting::Options;
use crate::outcome::{Outcome, ReplayError};

pub(super) const REQUESTS_IN_A_TURN: usize = 65_536;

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
            self.under_way = Some(thread::spawn(move || run(turns)));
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
}
