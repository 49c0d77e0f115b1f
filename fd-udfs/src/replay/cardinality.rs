//! Estimates each class's distinct objects during the scan. A class that cannot fit in memory then fails
//! before hours of sorting, and the error can name a limit that would do.
//!
//! It remembers the ids whose hash has its low bits clear, and multiplies their number back up.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use bytesize::ByteSize;
use datafusion::error::{DataFusionError, Result};
use fd_core::base::scramble;
use fd_core::replay::{BYTES_PER_GAP, BYTES_PER_OBJECT, Options};
use fd_core::text::quoted;
use fd_core::trace::{SIZE_LIMIT, Server, Shards, TIME_LIMIT_MS};
use foldhash::{HashMap, HashSet};
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::keep;
use super::packed::Packed;
use crate::error::failure;
use crate::memory::{limit_of, suggested_limit};
use crate::step::Task;

/// A class that fills the memory has about this many objects in its sample, so the estimate errs by 2%.
const SAMPLE_AT_LIMIT: u64 = 2500;
const MIN_RATE: u64 = 256;
/// What a replay may hold beyond its objects and gaps.
const FIXED_BYTES: f64 = 24e6;

/// The steps of one replay share it, within a process. On a cluster, each task has its own.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct CardinalityEstimate {
    #[serde(skip)]
    counts: Arc<Mutex<Counts>>,
}

#[derive(Debug, Default)]
struct Counts {
    samples: HashMap<Server, Sample>,
    requests: u64,
    /// The first and last millisecond among the sampled requests.
    span: Option<(u64, u64)>,
}

#[derive(Debug, Default)]
struct Sample {
    ids: HashSet<u64>,
    /// Of all but the largest, which may stand for no other.
    bytes: u64,
    largest: u64,
}

/// What a task may use, and what it is for.
pub(super) struct Budget {
    cardinality: CardinalityEstimate,
    options: Options,
    limit: u64,
    partitions: usize,
    /// One object in this many is remembered; a power of two.
    rate: u64,
}

impl Budget {
    pub(super) fn of_task(
        cardinality: &CardinalityEstimate,
        options: &Options,
        task: &Task,
    ) -> Self {
        let limit = limit_of(task.context.memory_pool().as_ref()) as u64;
        Self::new(cardinality, options, limit, task.context.session_config().target_partitions())
    }

    fn new(
        cardinality: &CardinalityEstimate,
        options: &Options,
        limit: u64,
        partitions: usize,
    ) -> Self {
        let objects_at_limit = limit / least_bytes_per_object(options, u64::MAX >> 2);
        let rate = (objects_at_limit / SAMPLE_AT_LIMIT).next_power_of_two().max(MIN_RATE);
        Self { cardinality: cardinality.clone(), options: options.clone(), limit, partitions, rate }
    }

    fn counts(&self) -> MutexGuard<'_, Counts> {
        self.cardinality.counts.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Fails once a class is clearly too large. `share_read` is how much of the logs the scan has read.
    pub(super) fn count(&self, packed: &Packed<'_>, share_read: f64) -> Result<()> {
        // Scrambled twice, since once decides an object's shard.
        let sampled =
            packed.id.iter().positions(|id| scramble(scramble(*id)) & (self.rate - 1) == 0);
        let sampled = sampled.collect_vec();
        let mut counts = self.counts();
        counts.requests += packed.id.len() as u64;
        for row in sampled {
            let time_ms = packed.key[row] % TIME_LIMIT_MS;
            let (first, last) = counts.span.unwrap_or((time_ms, time_ms));
            counts.span = Some((first.min(time_ms), last.max(time_ms)));
            let server = || packed.server(row, self.options.shards);
            let sample = counts.samples.entry(server()).or_default();
            if sample.add(packed.id[row], packed.size[row] % SIZE_LIMIT)
                && self.is_too_large(sample)
            {
                drop(counts);
                return Err(self.exceeded(&server().class, self.limit, share_read));
            }
        }
        Ok(())
    }

    /// With enough of a sample and a margin of a tenth, chance does not refuse a class that fits.
    fn is_too_large(&self, sample: &Sample) -> bool {
        let sampled = sample.ids.len() as u64;
        sampled > SAMPLE_AT_LIMIT / 2 && {
            let each =
                least_bytes_per_object(&self.options, sample.bytes.saturating_mul(self.rate));
            (sampled * self.rate).saturating_mul(each) / 11 * 10 > self.limit
        }
    }

    fn fixed_bytes(&self) -> f64 {
        FIXED_BYTES + if self.options.keeps_requests { keep::USUAL_MEMORY as f64 } else { 0.0 }
    }

    /// The most that the largest `count` classes or shards can need, if what is still unread brings
    /// new objects as fast as what has been read. `None` if this process has counted nothing.
    fn most_needed(&self, count: usize, share_read: f64) -> Option<f64> {
        let counts = self.counts();
        let (first_ms, last_ms) = counts.span?;
        let most_objects = |sample: &Sample| {
            let sampled = sample.ids.len() as f64;
            (sampled + 4.0 * sampled.sqrt()) * self.rate as f64 / share_read
        };
        let of_class = |sample: &Sample| {
            let objects = most_objects(sample);
            let footprint = (sample.bytes + sample.largest) as f64 * self.rate as f64 / share_read;
            let each =
                BYTES_PER_OBJECT.end() + self.options.most_other_bytes_per_object(footprint as u64);
            let gaps = counts.requests.min((last_ms - first_ms) / 1000) as f64 / share_read;
            objects * each as f64 + gaps * BYTES_PER_GAP as f64 + self.fixed_bytes()
        };
        Some(counts.samples.values().map(of_class).k_largest_by(count, f64::total_cmp).sum())
    }

    /// So many shards would fit, as many at once as there are partitions, in the half that the sort leaves.
    fn shards_that_fit(&self, needed: u64, share_read: f64) -> Shards {
        let of_largest = self
            .most_needed(1, share_read)
            .map_or(0.0, |most| most - self.fixed_bytes())
            .max(2.0 * needed as f64);
        let parts = 2.0 * of_largest * self.partitions as f64 / self.limit as f64;
        let parts = (parts.ceil() as u64).clamp(2, 1 << 20).next_power_of_two();
        Shards::about(parts * self.options.shards.count())
    }

    /// The class has been found to need at least `needed`.
    pub(super) fn exceeded(&self, class: &str, needed: u64, share_read: f64) -> DataFusionError {
        let shards = self.shards_that_fit(needed, share_read).count();
        let remedy = if self.options.trials.is_some() {
            "try fewer models with --cache".into()
        } else if !self.options.models.is_empty() {
            format!(
                "simulate fewer caches with --cache and --sizes, or divide it among servers with --shards {shards}"
            )
        } else {
            format!("divide it among servers with --shards {shards}")
        };
        // The sort may hold half.
        let limit = |needed: f64| suggested_limit(2.0 * needed);
        let raise = match self.most_needed(self.partitions, share_read) {
            Some(most) => {
                format!("--memory-limit {} would do", limit(most.max(1.5 * needed as f64)))
            }
            None => format!("give each slot at least {} of --memory-limit", limit(needed as f64)),
        };
        failure(format!(
            "the objects of descriptor {} do not fit beside the sort in the {} that a task may use; {raise}. \
             Or sample with --sample N, or {remedy}",
            quoted(class),
            ByteSize(self.limit),
        ))
    }
}

impl Sample {
    /// Returns whether the object is new.
    fn add(&mut self, id: u64, size: u64) -> bool {
        let is_new = self.ids.insert(id);
        if is_new {
            self.bytes = self.bytes.saturating_add(self.largest.min(size)).min(u64::MAX / 2);
            self.largest = self.largest.max(size);
        }
        is_new
    }
}

fn least_bytes_per_object(options: &Options, footprint: u64) -> u64 {
    BYTES_PER_OBJECT.start() + options.least_other_bytes_per_object(footprint)
}

#[cfg(test)]
mod tests {
    use datafusion::arrow::array::{ArrayRef, RecordBatch, UInt64Array};
    use fd_core::replay::CountingSettings;
    use fd_settings::Settings;

    use super::*;
    use crate::replay::packed::{ID, KEY, SIZE};

    /// Of 1 KiB each, in a pool that has room for half a million in the stack.
    fn fits(objects: u64, options: &Options) -> bool {
        let budget = Budget::new(
            &CardinalityEstimate::default(),
            options,
            500_000 * BYTES_PER_OBJECT.start(),
            1,
        );
        let ids: Vec<_> = (0..objects).chain(0..objects).collect();
        let same = |number| vec![number; ids.len()];
        let columns = [(KEY, same(0)), (SIZE, same(1024)), (ID, ids)];
        let columns =
            columns.map(|(name, values)| (name, Arc::new(UInt64Array::from(values)) as ArrayRef));
        budget
            .count(&Packed::of(&RecordBatch::try_from_iter(columns).unwrap()).unwrap(), 1.0)
            .is_ok()
    }

    #[test]
    fn only_a_class_that_is_well_over_the_limit_is_refused() {
        assert!(fits(500_000, &Options::default()));
        assert!(!fits(650_000, &Options::default()));
    }

    #[test]
    fn only_the_simulated_caches_that_will_fill_count() {
        let at = |unit: &str| {
            let sizes: Vec<_> = (1..=9).map(|size| format!("{size}{unit}")).collect();
            let settings =
                CountingSettings::from_pairs([("cache", "fifo"), ("sizes", &*sizes.join(","))]);
            settings.unwrap().options(None).unwrap()
        };
        assert!(
            least_bytes_per_object(&at("MiB"), 1 << 30)
                > least_bytes_per_object(&at("TiB"), 1 << 30)
        );
        assert!(!fits(500_000, &at("MiB")));
    }
}
