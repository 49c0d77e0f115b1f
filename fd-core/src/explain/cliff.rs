//! The value past which a cache has no hits: a TTL among ages, or the largest object among sizes.

use std::ops::RangeInclusive;

use super::histogram::{Bins, Verdicts};

/// Lines that are logged out of order give a few hits past any cliff. So one hit weighs only as much
/// as so many misses.
const MISSES_TO_A_HIT: i64 = 20;
const MIN_HITS: u64 = 3;
/// It takes so many requests to know a share of hits.
const MIN_REQUESTS: u64 = 30;
/// The approach to a cliff reaches back to this share of the value at which its brink begins.
const APPROACH: f64 = 0.85;

#[derive(Clone, Copy, Debug)]
pub(super) struct Cliff {
    pub(super) last_hit: u64,
    /// The first miss past that, and the third, since one or two may have had another cause.
    pub(super) first_miss: u64,
    pub(super) third_miss: u64,
}

/// The requests just before a cliff, and those that lead up to them.
#[derive(Clone, Copy, Debug)]
pub(super) struct Brink {
    pub(super) near: Verdicts,
    pub(super) near_from: u64,
    pub(super) approach: Verdicts,
}

impl Cliff {
    /// `None` unless it has at least so many misses beyond it.
    pub(super) fn find(bins: &Bins, least_misses: u64) -> Option<Self> {
        let mut score = 0;
        let mut best = (0, bins.len());
        for (index, (_, verdicts)) in bins.iter().enumerate().rev() {
            score += verdicts.misses.cast_signed() - MISSES_TO_A_HIT * verdicts.hits.cast_signed();
            if score > best.0 {
                best = (score, index);
            }
        }
        let (score, mut first_beyond) = best;
        if score < least_misses.cast_signed() {
            return None;
        }
        // The cliff may lie inside a bin that has mostly misses.
        first_beyond += usize::from(bins[first_beyond].1.hits > 0);
        let (before, beyond) = bins.split_at(first_beyond);
        let before = Verdicts::of_all(before);
        let mut misses = 0;
        let third = beyond.iter().find(|(_, verdicts)| {
            misses += verdicts.misses;
            misses >= 3
        });
        let first_miss = Verdicts::of_all(beyond).first_miss.min(bins.last()?.0.end);
        let third_miss = third.map_or(first_miss, |(_, verdicts)| verdicts.first_miss);
        (before.hits >= MIN_HITS).then_some(Self {
            last_hit: before.last_hit,
            first_miss,
            third_miss,
        })
    }
}

impl Brink {
    /// It looks at the bins that end no later than this.
    pub(super) fn before(bins: &Bins, end: u64) -> Self {
        let earlier =
            &bins[..bins.partition_point(|(values, _)| values.end <= end.saturating_add(1))];
        let mut brink =
            Self { near: Verdicts::default(), near_from: end, approach: Verdicts::default() };
        for (values, verdicts) in earlier.iter().rev() {
            if brink.near.count() < MIN_REQUESTS {
                brink.near += *verdicts;
                brink.near_from = values.start;
            } else if brink.approach.count() < MIN_REQUESTS
                || values.start as f64 > APPROACH * brink.near_from as f64
            {
                brink.approach += *verdicts;
            } else {
                break;
            }
        }
        brink
    }
}

/// People choose round numbers. This gives the least multiple in the range of the first unit that has one.
pub(super) fn roundest(range: RangeInclusive<u64>, units: &[u64]) -> Option<u64> {
    let least = (*range.start()).max(1);
    units
        .iter()
        .filter_map(|unit| least.checked_next_multiple_of(*unit))
        .find(|value| range.contains(value))
}
