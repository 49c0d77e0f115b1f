//! Divides a job's configs into turns, so that those of one turn fit in memory together.
//!
//! A mix's state is one large value, which DataFusion cannot spill in part.

use std::collections::HashMap;
use std::io::Read;

use fd_core::Header;
use fd_run::{DescriptorFile, Descriptors};
use fd_store::{Storage, StoreError, in_parallel};
use fd_udfs::Config;
use itertools::Itertools;

/// The shortest row of a `stdtime` file is 14 bytes, and nearly all are over 20.
const TEXT_BYTES_PER_ROW: u64 = 20;
/// Its sum, that sum's copies on their way to the final aggregate, and its text.
const MEMORY_PER_ROW: u64 = 500;
const HEADER_BYTES: u64 = 256;

/// Each has at least one config.
pub(super) fn batches_that_fit<'a>(
    configs: &'a [Config],
    descriptors: &Descriptors,
    storage: &Storage,
    memory: u64,
) -> Result<Vec<&'a [Config]>, StoreError> {
    let most_rows = memory / 2 / MEMORY_PER_ROW;
    let mut durations = HashMap::new();
    if configs.iter().map(|config| rows_of(config, descriptors, &durations)).sum::<u64>()
        > most_rows
    {
        let used =
            configs.iter().flat_map(|config| &config.entries).map(|entry| &entry.class).unique();
        let used = used.filter_map(|class| descriptors.by_class.get(class)).collect_vec();
        let found = in_parallel(&used, |class| duration_of(class, storage))?;
        durations = used
            .iter()
            .zip(found)
            .filter_map(|(class, found)| Some((&*class.class, found?)))
            .collect();
    }
    let mut turns = Vec::new();
    let mut start = 0;
    let mut rows = 0;
    for (place, config) in configs.iter().enumerate() {
        let own = rows_of(config, descriptors, &durations);
        if place > start && rows + own > most_rows {
            turns.push(&configs[start..place]);
            start = place;
            rows = 0;
        }
        rows += own;
    }
    turns.push(&configs[start..]);
    Ok(turns)
}

/// At most. Classes that are not slowed down have their gaps among the seconds of the longest.
fn rows_of(config: &Config, descriptors: &Descriptors, durations: &HashMap<&str, u64>) -> u64 {
    let mut longest = 0;
    let mut within_longest = 0;
    let mut others = 0;
    for entry in &config.entries {
        let rows = descriptors
            .by_class
            .get(&entry.class)
            .map_or(0, |class| class.file.size / TEXT_BYTES_PER_ROW);
        match durations
            .get(&*entry.class)
            .filter(|_| entry.scale.parse().is_ok_and(|scale: f64| scale >= 1.0))
        {
            Some(duration) => {
                longest = longest.max(*duration);
                within_longest += rows;
            }
            None => others += rows,
        }
    }
    others + within_longest.min(longest.saturating_mul(2))
}

/// `None` if its header cannot be read. The job then says why.
fn duration_of(class: &DescriptorFile, storage: &Storage) -> Result<Option<u64>, StoreError> {
    let mut start = String::new();
    let read = storage
        .open_range(&class.file, 0..class.file.size.min(HEADER_BYTES))?
        .read_to_string(&mut start);
    Ok(read.ok().and_then(|_| Header::of_text(&start).ok()).map(|header| header.duration))
}
