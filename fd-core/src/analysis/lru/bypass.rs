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
use crate::analysis::lru::reuse::Reuse;
use crate::analysis::lru::timeline::Timeline;
use crate::table::{ColumnSchema, Kind, Table, TableError, TableSchema, Values};

/// A reuse may have to look at each object that is followed, so those are only this many of the largest,
/// and any other that is over this share of the stack.
const ALWAYS_FOLLOWED: usize = 256;
const SHARE_OF_STACK: u64 = 1000;
/// They are summed this many at a time, which the compiler does in vectors.
const CHUNK: usize = 16;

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

/// An object in the stack.
#[derive(Clone, Copy, Debug)]
pub(super) struct Placed {
    pub(super) position: u32,
    pub(super) size: u64,
}

#[derive(Debug, Default)]
pub(super) struct Bypass {
    /// Every object in the stack that is larger than this is followed.
    floor: u64,
    /// Their sizes in rising order, and their positions in the stack.
    sizes: Vec<u64>,
    positions: Vec<u32>,
    total: u64,
    /// What was used after this position has filled every cache that refuses a followed object, so
    /// no reuse from below it gains.
    horizon: u32,
    /// For each bucket, how its gain differs from that of the bucket before.
    steps: Vec<Step>,
}

#[derive(Clone, Copy, Debug, Default)]
struct Step {
    requests: i64,
    bytes: i128,
}

impl Bypass {
    /// The smallest cache for which the gains are exact.
    pub(super) fn floor(&self) -> u64 {
        self.floor
    }

    pub(super) fn largest(&self) -> u64 {
        self.sizes.last().copied().unwrap_or(self.floor)
    }

    /// For the stack to rewrite when it closes its holes.
    pub(super) fn positions_mut(&mut self) -> impl Iterator<Item = &mut u32> {
        self.horizon = 0;
        self.positions.iter_mut()
    }

    /// Notes that an object has gone to the top of the stack, from `before` if it was in it.
    #[inline(always)]
    pub(super) fn follow(&mut self, before: Option<Placed>, now: Placed, stack_bytes: u64) {
        if now.size > self.floor {
            self.follow_large(before, now);
            self.drop_the_smallest(stack_bytes / SHARE_OF_STACK);
        }
    }

    fn follow_large(&mut self, before: Option<Placed>, Placed { position, size }: Placed) {
        let has_grown = before.is_some_and(|before| before.size < size);
        if has_grown || size > self.largest() {
            self.horizon = 0;
        }
        if let Some(place) = before.and_then(|before| self.place_of(before)) {
            if !has_grown {
                self.positions[place] = position;
                return;
            }
            self.total -= self.sizes.remove(place);
            self.positions.remove(place);
        }
        let place = self.sizes.partition_point(|other| *other <= size);
        self.sizes.insert(place, size);
        self.positions.insert(place, position);
        self.total += size;
    }

    fn drop_the_smallest(&mut self, highest_floor: u64) {
        while self.sizes.len() > ALWAYS_FOLLOWED && self.sizes[0] <= highest_floor {
            self.floor = self.sizes[0];
            let dropped = self.sizes.partition_point(|other| *other == self.floor);
            self.total -= self.sizes.drain(..dropped).sum::<u64>();
            self.positions.drain(..dropped);
        }
    }

    fn place_of(&self, object: Placed) -> Option<usize> {
        if object.size <= self.floor {
            return None;
        }
        let first = self.sizes.partition_point(|other| *other < object.size);
        // Hundreds may have one size, as the segments of a video do. `contains` compares in vectors.
        let mut chunks = self.positions[first..].chunks(CHUNK);
        let start = first + CHUNK * chunks.position(|chunk| chunk.contains(&object.position))?;
        (start..self.sizes.len()).find(|place| self.positions[*place] == object.position)
    }

    /// Counts a reuse of the object, with its new size and its old position, before it is followed.
    #[inline(always)]
    pub(super) fn count(
        &mut self,
        Placed { position, size }: Placed,
        reuse: &Reuse,
        timeline: &mut Timeline,
    ) {
        // Most reuses are too far apart for any cache that would refuse one of these objects.
        if position < self.horizon
            || reuse.distance.bytes.saturating_sub(self.total) >= self.largest()
        {
            return;
        }
        let mut are_all_full = true;
        // What a cache needs for a hit if it refuses this chunk's objects and all larger ones.
        let mut needed = reuse.distance.bytes;
        for start in (0..self.sizes.len()).step_by(CHUNK).rev() {
            let chunk = start..self.sizes.len().min(start + CHUNK);
            let largest = self.sizes[chunk.end - 1];
            needed -=
                bytes_above(position, &self.sizes[chunk.clone()], &self.positions[chunk.clone()]);
            are_all_full &= needed - size >= largest;
            if needed < largest {
                self.add_hits(chunk, position, needed, reuse, timeline);
            }
        }
        if are_all_full {
            self.horizon = position;
        }
    }

    fn add_hits(
        &mut self,
        chunk: Range<usize>,
        position: u32,
        mut needed: u64,
        reuse: &Reuse,
        timeline: &mut Timeline,
    ) {
        let largest = self.sizes[chunk.end - 1];
        for place in chunk {
            if needed >= largest {
                return;
            }
            if self.positions[place] > position {
                let size = self.sizes[place];
                if needed < size {
                    self.add_hit(needed, size, reuse);
                    timeline.add_gain(needed..size, reuse);
                }
                needed += size;
            }
        }
    }

    /// The reuse hits in every cache of at least `smallest` that is smaller than `refused`.
    fn add_hit(&mut self, smallest: u64, refused: u64, reuse: &Reuse) {
        let end = bucket_of(refused);
        if end >= self.steps.len() {
            self.steps.resize(end + 1, Step::default());
        }
        for (bucket, sign) in [(bucket_of(smallest), 1), (end, -1)] {
            self.steps[bucket].requests += sign * i64::from(reuse.is_fresh);
            self.steps[bucket].bytes +=
                i128::from(sign) * i128::from(reuse.miss_bytes - reuse.growth);
        }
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

/// The bytes of those of these objects that were used after the one at `position`.
#[inline(always)]
fn bytes_above(position: u32, sizes: &[u64], positions: &[u32]) -> u64 {
    sizes.iter().zip(positions).map(|(size, other)| if *other > position { *size } else { 0 }).sum()
}
