//! Each cache model at each size of the ladder.
//!
//! Requests pass each model's gate as they come, and wait there. Once enough have, every cache serves
//! them, each on whichever core is free. A long turn keeps a cache's own memory near its processor.

mod rungs;

use rayon::prelude::*;

pub use self::rungs::SIMULATED;
use self::rungs::{Job, Rungs};
use crate::analysis::interface::{Analysis, Batch, ReplaySummary, Start};
use crate::cache::{BYTES_PER_ENTRY, BYTES_PER_SLOT};
use crate::counting::Options;
use crate::outcome::{Outcome, ReplayError};

pub(super) const REQUESTS_IN_A_TURN: usize = 32 * Batch::MAX_LEN;

pub(super) fn start(start: &Start<'_>) -> Option<Box<dyn Analysis>> {
    let models: Vec<_> =
        start.options.models.iter().map(|model| Rungs::new(model, start)).collect();
    if models.is_empty() { None } else { Some(Box::new(Simulation { models, waiting: 0 })) }
}

#[derive(Debug)]
struct Simulation {
    models: Vec<Rungs>,
    waiting: usize,
}

impl Simulation {
    fn serve_waiting(&mut self) {
        let jobs: Vec<Job<'_>> = self.models.iter_mut().flat_map(Rungs::jobs).collect();
        jobs.into_par_iter().with_max_len(1).for_each(Job::run);
        self.models.iter_mut().for_each(Rungs::end_turn);
        self.waiting = 0;
    }
}

impl Analysis for Simulation {
    /// A turn is put off until the next push, so that `memory_with` can see what it will need.
    fn push(&mut self, batch: &Batch<'_>) -> Result<(), ReplayError> {
        if self.waiting >= REQUESTS_IN_A_TURN {
            self.serve_waiting();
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
        self.serve_waiting();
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
