//! The sizes that a plan may choose from, and a search along them.

use std::collections::BTreeMap;
use std::ops::Bound::{Excluded, Unbounded};
use std::ops::RangeInclusive;

use crate::base::edge_at_or_above;

/// Between two sizes that are nearer than this factor and rank alike, none is much better.
const NEAR: f64 = 1.1;
const ALIKE: f64 = 0.001;
/// Up to this many steps, one step is about 1% of the size or more, so every multiple is on the grid.
const MAX_SINGLE_STEPS: u64 = 128;

/// Sizes in rising order, from 0. They are about 1% apart, or one step.
#[derive(Debug)]
pub(super) struct Grid(Vec<u64>);

/// How good a design is. The lower it is, the better.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub(super) struct Rank {
    /// How far its sites are past their [limits](super::limits) in all; 0 if none is.
    pub(super) overload: f64,
    /// How far it is from its target or over its budget; 0 if it meets the goal.
    pub(super) shortfall: f64,
    pub(super) value: f64,
    pub(super) bytes: f64,
}

impl Rank {
    pub(super) fn order(&self, other: &Self) -> std::cmp::Ordering {
        self.partial_cmp(other).unwrap_or(std::cmp::Ordering::Equal)
    }

    pub(super) fn meets_goal(&self) -> bool {
        self.overload == 0.0 && self.shortfall == 0.0
    }

    /// Whether it is better by enough to look on from there.
    pub(super) fn is_much_better_than(&self, other: &Self) -> bool {
        self < other
            && (!other.meets_goal() || other.value - self.value > 3.0 * ALIKE * other.value)
    }

    fn is_like(&self, other: &Self) -> bool {
        self.meets_goal()
            && other.meets_goal()
            && (self.value - other.value).abs() <= ALIKE * self.value
    }
}

impl Grid {
    /// A grid that ends with the first size of at least `largest`.
    pub(super) fn new(smallest: u64, largest: u64, step: u64) -> Self {
        let rounded = |size: u64| {
            let size = size.next_multiple_of(step);
            if size / step <= MAX_SINGLE_STEPS {
                size
            } else {
                edge_at_or_above(size).next_multiple_of(step)
            }
        };
        let after = |size: &u64| (*size < largest).then(|| rounded(smallest.max(size + 1)));
        Self(std::iter::successors(Some(0), after).collect())
    }

    pub(super) fn size(&self, index: usize) -> u64 {
        self.0[index]
    }

    pub(super) fn last_index(&self) -> usize {
        self.0.len() - 1
    }

    /// The grid's sizes, up to and including the first that is at least `size`.
    pub(super) fn up_to(&self, size: u64) -> &[u64] {
        &self.0[..=self.index_of(size)]
    }

    /// The index of the first size that is at least this, or else of the last.
    pub(super) fn index_of(&self, size: u64) -> usize {
        self.0.partition_point(|smaller| *smaller < size).min(self.last_index())
    }

    /// The indexes of some sizes from `largest` down to `smallest`, at least so many doublings apart.
    pub(super) fn coarse(&self, smallest: u64, largest: u64, doublings: f64) -> Vec<usize> {
        let mut indexes = vec![self.index_of(largest)];
        let mut most = self.0[indexes[0]] as f64 / doublings.exp2();
        for index in (self.index_of(smallest.max(1))..indexes[0]).rev() {
            if self.0[index] as f64 <= most {
                indexes.push(index);
                most = self.0[index] as f64 / doublings.exp2();
            }
        }
        indexes
    }

    /// Finds the best of the allowed indexes. It ranks those of `starts`, and then looks between the best
    /// so far and its neighbours until nothing is left there.
    pub(super) fn minimize<E>(
        &self,
        allowed: RangeInclusive<usize>,
        mut starts: Vec<usize>,
        mut rank_all: impl FnMut(&[usize]) -> Result<Vec<Rank>, E>,
    ) -> Result<(usize, Rank), E> {
        let (first, last) = allowed.into_inner();
        let mut ranks = BTreeMap::new();
        loop {
            starts.iter_mut().for_each(|index| *index = first.max(last.min(*index)));
            starts.sort_unstable();
            starts.dedup();
            starts.retain(|index| !ranks.contains_key(index));
            ranks.extend(starts.iter().copied().zip(rank_all(&starts)?));
            let (&best, &rank) =
                ranks.iter().min_by(|a, b| a.1.order(b.1)).expect("there is a start");
            if starts.is_empty() {
                return Ok((best, rank));
            }
            let between = |(&other, its_rank): (&usize, &Rank)| {
                let [low, high] =
                    [best.min(other), best.max(other)].map(|index| self.0[index] as f64);
                if high < NEAR * low && rank.is_like(its_rank) {
                    best
                } else {
                    best.midpoint(other)
                }
            };
            // Where the best is the last that was tried, the search reaches out twice as far.
            let reach = ranks.keys().map(|index| index.abs_diff(best)).max().unwrap_or(0).max(1);
            starts = vec![
                ranks.range(..best).next_back().map_or(best.saturating_sub(reach), between),
                ranks.range((Excluded(best), Unbounded)).next().map_or(best + reach, between),
            ];
        }
    }
}

#[test]
fn sizes_are_whole_steps_and_none_is_left_out_while_they_are_few() {
    assert_eq!(Grid::new(1, 35, 10).0, [0, 10, 20, 30, 40]);
    let sizes = Grid::new(1, 1 << 30, 1000).0;
    assert!(sizes.iter().all(|size| size % 1000 == 0) && sizes[..129].ends_with(&[128_000]));
    assert!(sizes[129..].windows(2).all(|pair| pair[1] * 100 <= pair[0] * 103));
}
