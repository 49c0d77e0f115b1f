//! What a replay measures beyond the descriptor: every reuse's true distance, and traffic over time.

use serde::{Deserialize, Serialize};

use crate::descriptor::narrow;
use crate::{Factor, TooLarge};

/// Each doubling of the distance has 2^6 equal buckets.
const STEP_BITS: u32 = 6;

pub const TRAFFIC_PERIOD_SECONDS: u64 = 300;

/// Reuses whose distance, which includes the object itself, is above the edge before and at most `edge`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Bucket {
    pub edge: u64,
    /// Those that a large enough cache serves without asking the origin.
    pub requests: u64,
    /// What the origin is spared: `max(size, bytes)` for each, less what the object grew by.
    pub bytes: u64,
    /// All of them, stale ones too.
    pub reuses: u64,
    /// Their mean gap: how long a cache of this size keeps an unused object.
    pub age_ms: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Period {
    /// Unix seconds.
    pub start: u64,
    pub requests: u64,
    pub bytes: u64,
}

/// Counted requests whose log line says hit or miss.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Observed {
    pub requests: u64,
    pub hits: u64,
    pub bytes: u64,
    /// `max(size, bytes)` of each miss.
    pub origin_bytes: u64,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Exact {
    pub by_bytes: Vec<Bucket>,
    pub by_objects: Vec<Bucket>,
    pub traffic: Vec<Period>,
    pub observed: Observed,
    /// Every object that entered the stack, during pre-warming too: a larger cache never fills.
    pub stack_bytes: u64,
}

impl Exact {
    /// Multiplies everything but times, as a sample asks.
    pub(crate) fn resized(mut self, factor: Factor) -> Result<Self, TooLarge> {
        if factor == Factor::ONE {
            return Ok(self);
        }
        let buckets = self.by_bytes.iter_mut().chain(&mut self.by_objects);
        let Observed { requests, hits, bytes, origin_bytes } = &mut self.observed;
        let numbers = buckets
            .flat_map(|b| [&mut b.edge, &mut b.requests, &mut b.bytes, &mut b.reuses])
            .chain(self.traffic.iter_mut().flat_map(|p| [&mut p.requests, &mut p.bytes]))
            .chain([requests, hits, bytes, origin_bytes, &mut self.stack_bytes]);
        for number in numbers {
            *number = factor.of(*number)?;
        }
        Ok(self)
    }
}

/// The bucket that holds a distance of at least 1.
fn bucket_of(distance: u64) -> usize {
    let below = distance - 1;
    let shift = (below | 1 << STEP_BITS).ilog2() - STEP_BITS;
    (u64::from(shift << STEP_BITS) + (below >> shift)) as usize
}

fn upper_edge(bucket: usize) -> u64 {
    let shift = (bucket >> STEP_BITS).saturating_sub(1);
    let steps = (bucket - (shift << STEP_BITS)) as u64 + 1;
    steps.saturating_mul(1 << shift)
}

/// The edge below the bucket that holds `distance`.
pub fn lower_edge(distance: u64) -> u64 {
    bucket_of(distance.max(1)).checked_sub(1).map_or(0, upper_edge)
}

#[derive(Debug, Default)]
pub(crate) struct Histogram(Vec<Sums>);

#[derive(Clone, Copy, Debug, Default)]
struct Sums {
    gap_ms: u128,
    reuses: u64,
    fresh: u64,
    bytes: u64,
}

impl Histogram {
    #[inline]
    pub(crate) fn add(&mut self, distance: u64, gap_ms: u64, fresh: bool, bytes: u64) {
        let bucket = bucket_of(distance);
        if bucket >= self.0.len() {
            self.0.resize(bucket + 1, Sums::default());
        }
        let sums = &mut self.0[bucket];
        sums.gap_ms += u128::from(gap_ms);
        sums.reuses += 1;
        sums.fresh += u64::from(fresh);
        sums.bytes += bytes;
    }

    /// The buckets that are not empty.
    pub(crate) fn buckets(&self) -> Result<Vec<Bucket>, TooLarge> {
        let filled = self.0.iter().enumerate().filter(|(_, sums)| sums.reuses > 0);
        filled
            .map(|(bucket, sums)| {
                Ok(Bucket {
                    edge: upper_edge(bucket),
                    requests: sums.fresh,
                    bytes: sums.bytes,
                    reuses: sums.reuses,
                    age_ms: narrow(sums.gap_ms / u128::from(sums.reuses))?,
                })
            })
            .collect()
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
        assert_eq!(upper_edge(bucket_of(u64::MAX)), u64::MAX);
    }
}
