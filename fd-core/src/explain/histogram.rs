//! Sums by the size of a number, in bins that widen as it grows.

use std::ops::{AddAssign, Range};

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

/// A logarithmic histogram with 2^`BITS` bins to a doubling. Empty bins are not stored.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Histogram<B, const BITS: u32>(HashMap<u16, B>);

impl<B: Copy + Default + AddAssign, const BITS: u32> Histogram<B, BITS> {
    #[inline(always)]
    pub(super) fn at(&mut self, value: u64) -> &mut B {
        let shift = (value | 1 << BITS).ilog2() - BITS;
        self.0.entry((u64::from(shift << BITS) + (value >> shift)) as u16).or_default()
    }

    pub(super) fn add(&mut self, other: &Self) {
        for (index, bin) in &other.0 {
            *self.0.entry(*index).or_default() += *bin;
        }
    }

    /// Gives each bin with its values, by rising value.
    pub(super) fn bins(&self) -> Vec<(Range<u64>, B)> {
        let values_of = |index: u16| {
            let shift = (u32::from(index) >> BITS).saturating_sub(1);
            let start = u64::from(u32::from(index) - (shift << BITS)) << shift;
            start..start.saturating_add(1 << shift)
        };
        let mut bins: Vec<_> =
            self.0.iter().map(|(index, bin)| (values_of(*index), *bin)).collect();
        bins.sort_unstable_by_key(|(values, _)| values.start);
        bins
    }

    pub(super) fn total(&self) -> B {
        let mut total = B::default();
        self.0.values().for_each(|bin| total += *bin);
        total
    }

    /// A table that grows holds its old self too, for a moment.
    pub(super) fn memory(&self) -> usize {
        2 * self.0.capacity() * size_of::<(u16, B)>()
    }
}

/// The hits and the misses in one bin.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Verdicts {
    pub(super) hits: u64,
    pub(super) misses: u64,
    /// The largest value of a hit, and the smallest of a miss.
    pub(super) last_hit: u64,
    pub(super) first_miss: u64,
}

/// Bins by rising value.
pub(super) type Bins = [(Range<u64>, Verdicts)];

impl Default for Verdicts {
    fn default() -> Self {
        Self { hits: 0, misses: 0, last_hit: 0, first_miss: u64::MAX }
    }
}

impl AddAssign for Verdicts {
    #[inline(always)]
    fn add_assign(&mut self, other: Self) {
        self.hits += other.hits;
        self.misses += other.misses;
        self.last_hit = self.last_hit.max(other.last_hit);
        self.first_miss = self.first_miss.min(other.first_miss);
    }
}

impl Verdicts {
    #[inline(always)]
    pub(super) fn of_one(is_hit: bool, value: u64) -> Self {
        match is_hit {
            true => Self { hits: 1, last_hit: value, ..Self::default() },
            false => Self { misses: 1, first_miss: value, ..Self::default() },
        }
    }

    pub(super) fn of_all<'a>(bins: impl IntoIterator<Item = &'a (Range<u64>, Self)>) -> Self {
        let mut total = Self::default();
        bins.into_iter().for_each(|(_, verdicts)| total += *verdicts);
        total
    }

    pub(super) fn count(self) -> u64 {
        self.hits + self.misses
    }

    pub(super) fn hit_share(self) -> f64 {
        self.hits as f64 / self.count().max(1) as f64
    }
}

impl<const BITS: u32> Histogram<Verdicts, BITS> {
    #[inline(always)]
    pub(super) fn count(&mut self, is_hit: bool, value: u64) {
        *self.at(value) += Verdicts::of_one(is_hit, value);
    }

    /// This share of the hits have no larger value. `None` if there are no hits.
    pub(super) fn quantile_of_hits(&self, share: f64) -> Option<u64> {
        let mut wanted = share * self.total().hits as f64;
        let mut with_hits = self.bins().into_iter().filter(|(_, verdicts)| verdicts.hits > 0);
        let reached = with_hits.find(|(_, verdicts)| {
            wanted -= verdicts.hits as f64;
            wanted <= 0.0
        });
        reached.map(|(_, verdicts)| verdicts.last_hit)
    }
}

#[test]
fn each_value_lies_in_its_own_bin() {
    for value in (0..70).chain([1000, 65_535, 65_536, 1 << 41, u64::MAX - 1]) {
        let mut histogram = Histogram::<Verdicts, 4>::default();
        histogram.count(true, value);
        let (values, _) = histogram.bins().remove(0);
        assert!(
            values.contains(&value) && values.end - values.start <= (value / 16).max(1),
            "{value}"
        );
    }
}
