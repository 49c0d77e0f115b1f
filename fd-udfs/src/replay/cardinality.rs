//! Estimates each class's distinct objects during the scan, so that a class that cannot fit in memory
//! fails before hours of sorting.
//!
//! It remembers the ids whose hash has its low bits clear, and multiplies their number back up.

use bytesize::ByteSize;
use datafusion::arrow::array::{ArrayRef, AsArray};
use datafusion::error::{DataFusionError, Result};
use datafusion::execution::memory_pool::{MemoryLimit, MemoryPool};
use fd_core::replay::{BYTES_PER_OBJECT, TIME_BITS, scramble};
use fd_core::text::quoted;
use foldhash::{HashMap, HashSet};

use crate::error::failure;

/// A class that fills the memory has about this many objects in its sample, so the estimate errs by 2%.
const SAMPLE_AT_LIMIT: u64 = 2500;
const MIN_RATE: u64 = 256;

pub(super) struct ObjectEstimate {
    memory_limit: u64,
    /// One object in this many is remembered; a power of two.
    rate: u64,
    samples: HashMap<String, HashSet<u64>>,
}

impl ObjectEstimate {
    pub(super) fn new(pool: &dyn MemoryPool) -> Self {
        let memory_limit = limit_of(pool);
        let objects_at_limit = memory_limit / BYTES_PER_OBJECT.start();
        let rate = (objects_at_limit / SAMPLE_AT_LIMIT).next_power_of_two().max(MIN_RATE);
        Self { memory_limit, rate, samples: HashMap::default() }
    }

    /// Takes packed requests, and fails once a class is clearly too large.
    pub(super) fn add(
        &mut self,
        keys: &[u64],
        ids: &[u64],
        names: Option<&ArrayRef>,
    ) -> Result<()> {
        let low_bits = self.rate - 1;
        // Scrambled twice, since once decides an object's shard.
        let is_sampled = |id: u64| scramble(scramble(id)) & low_bits == 0;
        for (row, id) in ids.iter().enumerate().filter(|(_, id)| is_sampled(**id)) {
            let class = match names {
                Some(names) => names.as_string::<i32>().value(row).to_owned(),
                None => (keys[row] >> TIME_BITS).to_string(),
            };
            let sample = self.samples.entry(class.clone()).or_default();
            sample.insert(*id);
            let sampled = sample.len() as u64;
            let needed = sampled * self.rate * BYTES_PER_OBJECT.start();
            // With a margin of a tenth and enough of a sample, chance does not refuse a class that fits.
            if needed / 11 * 10 > self.memory_limit && sampled > SAMPLE_AT_LIMIT / 2 {
                return Err(too_many_objects(&class, needed, self.memory_limit));
            }
        }
        Ok(())
    }
}

pub(super) fn limit_of(pool: &dyn MemoryPool) -> u64 {
    match pool.memory_limit() {
        MemoryLimit::Finite(limit) => limit as u64,
        MemoryLimit::Infinite | MemoryLimit::Unknown => u64::MAX / 4,
    }
}

pub(super) fn too_many_objects(class: &str, needed: u64, limit: u64) -> DataFusionError {
    failure(format!(
        "the objects of descriptor {} need at least {}, which does not fit beside the sort in the {} \
         that a task may use; raise --memory-limit, sample with --sample N, or shard with --reducers N",
        quoted(class),
        ByteSize(needed),
        ByteSize(limit)
    ))
}

#[test]
fn only_a_class_that_is_well_over_the_limit_is_refused() {
    use datafusion::execution::memory_pool::GreedyMemoryPool;

    let fits = |objects: u64| {
        let pool = GreedyMemoryPool::new(500_000 * *BYTES_PER_OBJECT.start() as usize);
        let ids: Vec<_> = (0..objects).chain(0..objects).collect();
        ObjectEstimate::new(&pool).add(&vec![0; ids.len()], &ids, None).is_ok()
    };
    assert!(fits(500_000));
    assert!(!fits(650_000));
}
