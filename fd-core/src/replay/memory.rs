//! Estimates of a replay's memory, for the advice that a job gives before it has replayed anything.

use std::ops::RangeInclusive;

use super::last_uses;
use super::options::Options;
use crate::cache::{BYTES_PER_ENTRY, BYTES_PER_SLOT};

/// The least and the most that a replay keeps for each object, with no TTLs and no simulation.
pub const BYTES_PER_OBJECT: RangeInclusive<u64> = 57..=72;
/// The most that it keeps for each distinct gap, which is a row of the descriptor.
pub const BYTES_PER_GAP: u64 = 136;

impl Options {
    /// The least that a replay keeps for each object beyond the stack, where the distinct objects
    /// have so many bytes.
    pub fn least_other_bytes_per_object(&self, footprint: u64) -> u64 {
        self.simulation_bytes_per_object(footprint) + self.kept_bytes_per_object()
    }

    fn kept_bytes_per_object(&self) -> u64 {
        u64::from(self.keeps_requests) * last_uses::BYTES_PER_OBJECT as u64
    }

    /// It counts only caches that are sure to fill.
    fn simulation_bytes_per_object(&self, footprint: u64) -> u64 {
        let Some(ladder) = &self.ladder else { return 0 };
        let filling = ladder.smallest(footprint)..footprint;
        let caches = 1 + ladder.sizes().iter().filter(|size| filling.contains(size)).count();
        let of_model = BYTES_PER_ENTRY + caches * BYTES_PER_SLOT;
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
        // Beside its sizes, a model has an unlimited cache, and a filter that may hold as much.
        let of_model =
            |sizes: Vec<u64>| sizes.into_iter().chain([footprint; 2]).map(of_cache).sum::<u64>();
        let smallest = ladder.smallest(footprint);
        // S3-FIFO differs from an unlimited cache up to ten times the footprint.
        let sizes =
            ladder.sizes().into_iter().filter(|size| *size >= smallest && size / 10 < footprint);
        let trials = self.trials.iter().flat_map(|trials| &trials.trials);
        let of_trials: u64 = trials.map(|trial| of_model(trial.sizes.clone())).sum();
        // A sample is replayed twice.
        let of_sample = self.draw_seed.map_or(0, |_| *BYTES_PER_OBJECT.end());
        // TTLs and entry by chance each make the stack keep one more number for an object.
        let of_rules = 8 * (u64::from(self.ttl) + u64::from(self.entry_percent.is_some()));
        let of_models = self.models.len() as u64 * of_model(sizes.collect());
        of_models + of_trials + of_sample + of_rules + self.kept_bytes_per_object()
    }
}
