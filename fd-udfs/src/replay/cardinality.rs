//! Estimates each class's distinct objects during the scan, so that a class that cannot fit in memory
//! fails before hours of sorting.
//!
//! It remembers the ids whose hash has its low bits clear, and multiplies their number back up.

use bytesize::ByteSize;
use datafusion::arrow::array::StringArray;
use datafusion::error::{DataFusionError, Result};
use datafusion::execution::memory_pool::{self, MemoryPool};
use fd_core::replay::{BYTES_PER_OBJECT, Options, SIZE_LIMIT, TIME_BITS, scramble};
use fd_core::text::quoted;
use foldhash::{HashMap, HashSet};

use crate::error::failure;

/// A class that fills the memory has about this many objects in its sample, so the estimate errs by 2%.
const SAMPLE_AT_LIMIT: u64 = 2500;
const MIN_RATE: u64 = 256;

pub(super) struct ObjectEstimate<'a> {
    options: &'a Options,
    limit: MemoryLimit,
    /// One object in this many is remembered; a power of two.
    rate: u64,
    samples: HashMap<String, Sample>,
}

#[derive(Default)]
struct Sample {
    ids: HashSet<u64>,
    /// Of all but the largest, which may stand for no other.
    bytes: u64,
    largest: u64,
}

impl<'a> ObjectEstimate<'a> {
    pub(super) fn new(pool: &dyn MemoryPool, options: &'a Options) -> Self {
        let limit = MemoryLimit::new(pool, options);
        let objects_at_limit = limit.bytes / bytes_per_object(options, u64::MAX >> 2);
        let rate = (objects_at_limit / SAMPLE_AT_LIMIT).next_power_of_two().max(MIN_RATE);
        Self { options, limit, rate, samples: HashMap::default() }
    }

    /// Takes packed requests, and fails once a class is clearly too large.
    pub(super) fn add(
        &mut self,
        keys: &[u64],
        ids: &[u64],
        sizes: &[u64],
        names: Option<&StringArray>,
    ) -> Result<()> {
        let low_bits = self.rate - 1;
        // Scrambled twice, since once decides an object's shard.
        let is_sampled = |id: u64| scramble(scramble(id)) & low_bits == 0;
        for (row, id) in ids.iter().enumerate().filter(|(_, id)| is_sampled(**id)) {
            let class = match names {
                Some(names) => names.value(row).to_owned(),
                None => (keys[row] >> TIME_BITS).to_string(),
            };
            let sample = self.samples.entry(class.clone()).or_default();
            if !sample.ids.insert(*id) {
                continue;
            }
            let size = sizes[row] % SIZE_LIMIT;
            sample.bytes = sample.bytes.saturating_add(sample.largest.min(size));
            sample.largest = sample.largest.max(size);
            let sampled = sample.ids.len() as u64;
            // With enough of a sample and a margin of a tenth, chance does not refuse a class that fits.
            if sampled > SAMPLE_AT_LIMIT / 2 {
                let each = bytes_per_object(self.options, sample.bytes.saturating_mul(self.rate));
                let needed = (sampled * self.rate).saturating_mul(each);
                if needed / 11 * 10 > self.limit.bytes {
                    return Err(self.limit.exceeded(&class, needed));
                }
            }
        }
        Ok(())
    }
}

/// At least.
fn bytes_per_object(options: &Options, footprint: u64) -> u64 {
    BYTES_PER_OBJECT.start() + options.simulation_bytes_per_object(footprint)
}

/// What a task may use.
pub(super) struct MemoryLimit {
    bytes: u64,
    /// What else would make a job need less.
    remedy: &'static str,
}

impl MemoryLimit {
    pub(super) fn new(pool: &dyn MemoryPool, options: &Options) -> Self {
        let bytes = match pool.memory_limit() {
            memory_pool::MemoryLimit::Finite(limit) => limit as u64,
            memory_pool::MemoryLimit::Infinite | memory_pool::MemoryLimit::Unknown => u64::MAX / 4,
        };
        let remedy = if options.trials.is_some() {
            "try fewer models with --cache"
        } else if !options.models.is_empty() {
            "simulate fewer caches with --cache and --sizes"
        } else {
            "shard with --reducers N"
        };
        Self { bytes, remedy }
    }

    pub(super) fn exceeded(&self, class: &str, needed: u64) -> DataFusionError {
        failure(format!(
            "the objects of descriptor {} need at least {}, which does not fit beside the sort in the {} \
             that a task may use; raise --memory-limit, sample with --sample N, or {}",
            quoted(class),
            ByteSize(needed),
            ByteSize(self.bytes),
            self.remedy
        ))
    }
}

#[cfg(test)]
mod tests {
    use datafusion::execution::memory_pool::GreedyMemoryPool;
    use fd_core::replay::CountingSettings;
    use fd_settings::Settings;

    use super::*;

    /// Of 1 KiB each, in a pool that has room for half a million in the stack.
    fn fits(objects: u64, options: &Options) -> bool {
        let pool = GreedyMemoryPool::new(500_000 * *BYTES_PER_OBJECT.start() as usize);
        let ids: Vec<_> = (0..objects).chain(0..objects).collect();
        let same = |number| vec![number; ids.len()];
        ObjectEstimate::new(&pool, options).add(&same(0), &ids, &same(1024), None).is_ok()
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
        assert!(bytes_per_object(&at("MiB"), 1 << 30) > bytes_per_object(&at("TiB"), 1 << 30));
        assert!(!fits(500_000, &at("MiB")));
    }
}
