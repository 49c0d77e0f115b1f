//! Sees during the scan that a cache's objects will not fit in memory, before hours of sorting.

use bytesize::ByteSize;
use datafusion::arrow::array::{ArrayRef, AsArray};
use datafusion::error::{DataFusionError, Result};
use datafusion::execution::memory_pool::{MemoryLimit, MemoryPool};
use fd_core::replay::{BYTES_PER_OBJECT, TIME_BITS, scramble};
use fd_core::text::quoted;
use foldhash::{HashMap, HashSet};

use crate::failure;

/// The sample of a cache that fills the memory has about this many objects, so it errs by 2%.
const SAMPLE_AT_LIMIT: u64 = 2500;

pub(super) struct Foresight {
    limit: u64,
    /// One object in this many is remembered; a power of two.
    rate: u64,
    samples: HashMap<String, HashSet<u64>>,
}

impl Foresight {
    pub(super) fn new(pool: &dyn MemoryPool) -> Self {
        let limit = limit_of(pool);
        let rate =
            (limit / BYTES_PER_OBJECT.start() / SAMPLE_AT_LIMIT).next_power_of_two().max(256);
        Self { limit, rate, samples: HashMap::default() }
    }

    pub(super) fn look_at(
        &mut self,
        keys: &[u64],
        ids: &[u64],
        names: Option<&ArrayRef>,
    ) -> Result<()> {
        // Scrambled twice, since once decides an object's shard.
        for (row, id) in
            ids.iter().enumerate().filter(|(_, id)| scramble(scramble(**id)) & (self.rate - 1) == 0)
        {
            let class = names.map_or_else(
                || (keys[row] >> TIME_BITS).to_string(),
                |names| names.as_string::<i32>().value(row).into(),
            );
            let sample = self.samples.entry(class.clone()).or_default();
            sample.insert(*id);
            let needed = sample.len() as u64 * self.rate * BYTES_PER_OBJECT.start();
            if needed / 11 * 10 > self.limit && sample.len() as u64 > SAMPLE_AT_LIMIT / 2 {
                return Err(too_many_objects(&class, needed, self.limit));
            }
        }
        Ok(())
    }
}

pub(super) fn limit_of(pool: &dyn MemoryPool) -> u64 {
    if let MemoryLimit::Finite(limit) = pool.memory_limit() { limit as u64 } else { u64::MAX / 4 }
}

pub(super) fn too_many_objects(class: &str, needed: u64, limit: u64) -> DataFusionError {
    failure(format!(
        "the objects of descriptor {} need at least {}, which does not fit beside the sort in the {} that a task \
         may use; raise --memory-limit, sample with --sample N, or shard with --reducers N",
        quoted(class),
        ByteSize(needed),
        ByteSize(limit)
    ))
}
