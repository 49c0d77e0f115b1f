//! The hits that a cache gains by passing on objects that are larger than itself.
//!
//! In the plain stack such an object pushes everything else out. A real cache never lets it in, so for a
//! cache of size C, a reuse's distance has only the objects of at most C. With 10 bytes reused after
//! objects of 20 and 500, the plain distance is 530, but every cache from 30 to 499 hits as well.
//!
//! Only the largest objects are followed. That makes the count exact for every cache that is at least as
//! large as all the others, and a lower bound below.

use std::ops::Range;

use crate::analysis::lru::histogram::{bucket_of, upper_edge};
use crate::analysis::lru::large::{LargeObjects, Placed};
use crate::analysis::lru::reuse::Reuse;
use crate::analysis::lru::timeline::Timeline;
use crate::table::{ColumnSchema, Kind, Table, TableError, TableSchema, Values};

/// A row for each edge of the histogram at which a cache gains. These are not running totals.
pub static BYPASS: TableSchema = TableSchema {
    name: "bypass",
    columns: &[
        ColumnSchema { name: "cache_bytes", kind: Kind::Number },
        ColumnSchema { name: "requests", kind: Kind::Number },
        ColumnSchema { name: "bytes", kind: Kind::Number },
    ],
};

/// A row of [`BYPASS`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Gain {
    pub cache_bytes: u64,
    pub requests: u64,
    pub bytes: u64,
}

impl Gain {
    pub fn all(table: &Table) -> Result<Vec<Self>, TableError> {
        let sizes = table.numbers("cache_bytes")?;
        let requests = table.numbers("requests")?;
        let bytes = table.numbers("bytes")?;
        let gain = |row: usize| Self {
            cache_bytes: sizes[row],
            requests: requests[row],
            bytes: bytes[row],
        };
        Ok((0..table.len()).map(gain).collect())
    }
}

#[derive(Debug, Default)]
pub(super) struct Bypass {
    pub(super) large: LargeObjects,
    /// For each bucket, how its gain differs from that of the bucket before.
    steps: Vec<Step>,
}

#[derive(Clone, Copy, Debug, Default)]
struct Step {
    requests: i64,
    bytes: i128,
}

impl Bypass {
    /// Counts a reuse of the object, with its new size and its old position, before it is followed.
    #[inline(always)]
    pub(super) fn count(&mut self, object: Placed, reuse: &Reuse, timeline: &mut Timeline) {
        let Self { large, steps } = self;
        large.for_each_opening(
            object,
            reuse.distance.bytes - object.size,
            #[inline(always)]
            |opening| {
                let caches = opening.start + object.size..opening.end;
                if !caches.is_empty() {
                    add_hit(steps, caches.clone(), reuse);
                    timeline.add_gain(caches, reuse);
                }
            },
        );
    }

    pub(super) fn table(&self) -> Result<Table, TableError> {
        let mut gains = Vec::new();
        let mut sum = Step::default();
        for (bucket, step) in self.steps.iter().enumerate() {
            sum.requests += step.requests;
            sum.bytes += step.bytes;
            if sum.requests > 0 || sum.bytes > 0 {
                let cache_bytes = upper_edge(bucket);
                gains.push(Gain {
                    cache_bytes,
                    requests: sum.requests as u64,
                    bytes: sum.bytes as u64,
                });
            }
        }
        let column = |field: fn(&Gain) -> u64| Values::Numbers(gains.iter().map(field).collect());
        let columns = vec![
            column(|gain| gain.cache_bytes),
            column(|gain| gain.requests),
            column(|gain| gain.bytes),
        ];
        Table::new(&BYPASS, columns)
    }
}

/// The reuse hits in every cache of these sizes.
fn add_hit(steps: &mut Vec<Step>, caches: Range<u64>, reuse: &Reuse) {
    let end = bucket_of(caches.end);
    if end >= steps.len() {
        steps.resize(end + 1, Step::default());
    }
    let spared = reuse.spared();
    for (bucket, sign) in [(bucket_of(caches.start), 1), (end, -1)] {
        steps[bucket].requests += sign * spared.requests.cast_signed();
        steps[bucket].bytes += i128::from(sign) * i128::from(spared.bytes);
    }
}
