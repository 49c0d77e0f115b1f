//! What the sizes of whole responses say about which of them are for one object.

pub(crate) use fd_core::base::is_same_size;
use itertools::Itertools;

pub(crate) const SIGNATURE_NAMES_CONTENT: &str =
    "without what looks like its signature, one URL has many different sizes";

pub(crate) type SizeTest = fn(u64, u64) -> bool;

/// The sizes that one id had, in order.
#[derive(Debug, Default)]
pub(crate) struct SizeHistory {
    /// The sizes that came more than once, from the smallest up. Cut-off downloads seldom do.
    pub(crate) recurring: Vec<u64>,
    /// How often a request had another of those than the one before it.
    pub(crate) switches: usize,
    /// Whether no size was more common than the largest, as where the others are of cut-off downloads.
    pub(crate) is_mostly_whole: bool,
}

impl SizeHistory {
    /// A server keeps a plain copy of an object, and copies packed by gzip, Brotli and zstd.
    const MAX_COPIES: usize = 4;

    pub(crate) fn of(sizes: &[u64]) -> Self {
        Self::compared_by(sizes, is_same_size)
    }

    pub(crate) fn compared_by(sizes: &[u64], is_same_size: SizeTest) -> Self {
        let mut sorted = sizes.to_vec();
        sorted.sort_unstable();
        let mut recurring = Vec::new();
        let mut rest = &sorted[..];
        while let Some(&least) = rest.first() {
            let count = rest.partition_point(|size| is_same_size(least, *size));
            if count > 1 {
                recurring.push(least);
            }
            rest = &rest[count..];
        }
        let class_of = |size: &u64| {
            let index = recurring.partition_point(|least| least <= size).checked_sub(1)?;
            is_same_size(recurring[index], *size).then_some(index)
        };
        let classes: Vec<_> = sizes.iter().filter_map(class_of).collect();
        let switches = classes.windows(2).filter(|pair| pair[0] != pair[1]).count();
        let counts = classes.iter().counts();
        let is_mostly_whole =
            counts.get(&recurring.len().saturating_sub(1)) == counts.values().max();
        Self { recurring, switches, is_mostly_whole }
    }

    /// An object that is replaced switches once to each size, and seldom meets an old one by chance. One
    /// that keeps coming back to its old sizes alternates.
    pub(crate) fn alternates(&self) -> bool {
        let returns = (self.switches + 1).saturating_sub(self.recurring.len());
        self.recurring.len() > 1 && 2 * returns >= self.recurring.len()
    }

    pub(crate) fn has_more_sizes_than_copies(&self) -> bool {
        self.recurring.len() > Self::MAX_COPIES
    }
}

/// Takes ids with their sizes, and says whether a large part of them are of ids that have too many
/// sizes for copies or cut-off downloads to explain.
pub(crate) fn hides_many_objects(requests: &[(u64, u64)]) -> bool {
    let histories = requests
        .iter()
        .copied()
        .into_group_map()
        .into_values()
        .map(|sizes| (SizeHistory::of(&sizes), sizes));
    let is_many = |(history, sizes): &(SizeHistory, Vec<u64>)| {
        let largest = sizes
            .iter()
            .filter(|size| history.recurring.last().is_some_and(|last| *size >= last))
            .count();
        history.has_more_sizes_than_copies() && 3 * largest < sizes.len()
    };
    4 * histories.filter(is_many).map(|(history, _)| history.switches).sum::<usize>()
        > requests.len()
}

#[test]
fn only_a_return_to_an_old_size_is_alternation() {
    let alternates = |sizes: &[u64]| SizeHistory::of(sizes).alternates();
    assert!(alternates(&[9000, 4000, 9010, 4000]));
    assert!(!alternates(&[9000, 9000, 4000, 4000]));
    assert!(!alternates(&[9000, 1200, 9000, 7100, 9000, 3300]));
}
