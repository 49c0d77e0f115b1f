//! Reuses summed by their true stack distance, in bytes and in objects.
//!
//! Distances up to 128 have a bucket each. Above that, each doubling is cut into 64 equal buckets,
//! as in an HDR histogram. A bucket includes its upper edge, and round sizes such as 768 MiB are
//! edges, so the hit ratio at such a size is exact.

use std::sync::Arc;

use crate::analysis::lru::reuse::Reuse;
use crate::factor::Factor;
use crate::outcome::ReplayError;
use crate::overflow::{TooLarge, narrow};
use crate::table::{ColumnSchema, Kind, Table, TableError, TableSchema, Values};

/// Each doubling of the distance has 2^6 buckets.
const PRECISION_BITS: u32 = 6;
const BYTES_UNIT: &str = "bytes";
const OBJECTS_UNIT: &str = "objects";

/// A row for each [`Bucket`] that is not empty, by rising distance. All rows whose unit is `bytes`
/// come before those whose unit is `objects`.
pub static HISTOGRAM: TableSchema = TableSchema {
    name: "histogram",
    columns: &[
        ColumnSchema { name: "unit", kind: Kind::Text },
        ColumnSchema { name: "distance", kind: Kind::Number },
        ColumnSchema { name: "requests", kind: Kind::Number },
        ColumnSchema { name: "bytes", kind: Kind::Number },
        ColumnSchema { name: "reuses", kind: Kind::Number },
        ColumnSchema { name: "age_ms", kind: Kind::Number },
    ],
};

/// The reuses whose stack distance is above the previous edge, and at most `edge`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Bucket {
    pub edge: u64,
    /// The reuses that a large enough cache serves without asking the origin.
    pub requests: u64,
    /// What the origin is spared: `max(size, bytes)` for each, less what the object grew by.
    pub bytes: u64,
    /// All the reuses, stale ones too.
    pub reuses: u64,
    /// Their mean gap, which is how long a cache of this size keeps an unused object.
    pub age_ms: u64,
}

impl Bucket {
    /// The rows of a [`HISTOGRAM`] whose distances are in bytes.
    pub fn by_bytes(table: &Table) -> Result<Vec<Self>, TableError> {
        Self::with_unit(table, BYTES_UNIT)
    }

    /// The rows of a [`HISTOGRAM`] whose distances are in objects.
    pub fn by_objects(table: &Table) -> Result<Vec<Self>, TableError> {
        Self::with_unit(table, OBJECTS_UNIT)
    }

    fn with_unit(table: &Table, unit: &str) -> Result<Vec<Self>, TableError> {
        let units = table.texts("unit")?;
        let distances = table.numbers("distance")?;
        let requests = table.numbers("requests")?;
        let bytes = table.numbers("bytes")?;
        let reuses = table.numbers("reuses")?;
        let ages_ms = table.numbers("age_ms")?;
        let bucket = |row: usize| Self {
            edge: distances[row],
            requests: requests[row],
            bytes: bytes[row],
            reuses: reuses[row],
            age_ms: ages_ms[row],
        };
        Ok((0..table.len()).filter(|&row| &*units[row] == unit).map(bucket).collect())
    }
}

/// The index of the bucket that holds a distance of at least 1.
#[inline]
pub(super) fn bucket_of(distance: u64) -> usize {
    // Taking 1 away puts a round distance at the top of a bucket, not at the bottom of the next.
    let below = distance - 1;
    let width_bits = (below | (1 << PRECISION_BITS)).ilog2() - PRECISION_BITS;
    (u64::from(width_bits << PRECISION_BITS) + (below >> width_bits)) as usize
}

pub(super) fn upper_edge(bucket: usize) -> u64 {
    let width_bits = (bucket >> PRECISION_BITS).saturating_sub(1);
    let widths = (bucket - (width_bits << PRECISION_BITS)) as u64 + 1;
    widths.saturating_mul(1 << width_bits)
}

/// The edge below the bucket that holds `distance`.
pub fn lower_edge(distance: u64) -> u64 {
    match bucket_of(distance.max(1)) {
        0 => 0,
        bucket => upper_edge(bucket - 1),
    }
}

/// The upper edge of the bucket that holds `distance`.
pub fn edge_at_or_above(distance: u64) -> u64 {
    upper_edge(bucket_of(distance.max(1)))
}

#[derive(Debug, Default)]
pub(super) struct Histograms {
    by_bytes: Histogram,
    by_objects: Histogram,
}

impl Histograms {
    #[inline(always)]
    pub(super) fn add(&mut self, reuses: &[Reuse]) {
        for reuse in reuses {
            self.by_bytes.add(reuse.distance.bytes, reuse);
            self.by_objects.add(reuse.distance.objects, reuse);
        }
    }

    pub(super) fn table(&self, sample_weight: Factor) -> Result<Table, ReplayError> {
        let mut units: Vec<Arc<str>> = Vec::new();
        let mut buckets = Vec::new();
        for (unit, histogram) in [(BYTES_UNIT, &self.by_bytes), (OBJECTS_UNIT, &self.by_objects)] {
            histogram.append_buckets(&mut buckets)?;
            units.resize(buckets.len(), unit.into());
        }
        let weighted = |field: fn(&Bucket) -> u64| sample_weight.of_each(buckets.iter().map(field));
        let columns = vec![
            Values::Texts(units),
            Values::Numbers(weighted(|bucket| bucket.edge)?),
            Values::Numbers(weighted(|bucket| bucket.requests)?),
            Values::Numbers(weighted(|bucket| bucket.bytes)?),
            Values::Numbers(weighted(|bucket| bucket.reuses)?),
            Values::Numbers(buckets.iter().map(|bucket| bucket.age_ms).collect()),
        ];
        Ok(Table::new(&HISTOGRAM, columns)?)
    }
}

#[derive(Debug, Default)]
struct Histogram(Vec<BucketSums>);

#[derive(Clone, Copy, Debug, Default)]
struct BucketSums {
    gap_ms: u128,
    reuses: u64,
    fresh_reuses: u64,
    spared_bytes: u64,
}

impl Histogram {
    #[inline(always)]
    fn add(&mut self, distance: u64, reuse: &Reuse) {
        let bucket = bucket_of(distance);
        if bucket >= self.0.len() {
            self.0.resize(bucket + 1, BucketSums::default());
        }
        let sums = &mut self.0[bucket];
        sums.gap_ms += u128::from(reuse.gap_ms);
        sums.reuses += 1;
        sums.fresh_reuses += u64::from(reuse.is_fresh);
        sums.spared_bytes += reuse.miss_bytes - reuse.growth;
    }

    /// Appends the buckets that are not empty.
    fn append_buckets(&self, buckets: &mut Vec<Bucket>) -> Result<(), TooLarge> {
        for (bucket, sums) in self.0.iter().enumerate().filter(|(_, sums)| sums.reuses > 0) {
            buckets.push(Bucket {
                edge: upper_edge(bucket),
                requests: sums.fresh_reuses,
                bytes: sums.spared_bytes,
                reuses: sums.reuses,
                age_ms: narrow(sums.gap_ms / u128::from(sums.reuses))?,
            });
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn round_sizes_are_upper_edges() {
        for size in [1, 64, 65, 128, 16 << 20, 768 << 20, 100 << 30, 3 << 40] {
            assert_eq!(upper_edge(bucket_of(size)), size);
            assert_eq!(bucket_of(size + 1), bucket_of(size) + 1);
        }
    }

    #[test]
    fn a_doubling_has_64_equal_steps() {
        let first = bucket_of((1 << 30) + 1);
        for step in 0..64 {
            assert_eq!(upper_edge(first + step), (1 << 30) + ((step as u64 + 1) << 24));
        }
        assert_eq!(lower_edge(2 << 30), (2 << 30) - (1 << 24));
    }

    #[test]
    fn the_last_bucket_ends_at_the_largest_distance() {
        assert_eq!(upper_edge(bucket_of(u64::MAX)), u64::MAX);
    }
}
