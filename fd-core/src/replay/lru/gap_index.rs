//! Gives each distinct gap a dense index.
//!
//! A busy cache has nearly every short gap, and a quiet one a few that are far apart. So short gaps are
//! in an array, which is as long as their number warrants, and the others in a hash table.

use foldhash::HashMap;

const NO_INDEX: u32 = u32::MAX;
/// The array doubles whenever that would leave it at least this share full.
const MIN_SHARE_IN_USE: usize = 4;
/// Two 32-bit numbers, a control byte, the slack of a table that is never quite full, and its old self
/// while it doubles.
const BYTES_PER_LONG_GAP: usize = 16;

#[derive(Debug, Default)]
pub(super) struct GapIndex {
    short: Vec<u32>,
    long: HashMap<u32, u32>,
    len: usize,
    lookups: usize,
    /// How many gaps an array of twice the length would have.
    within_twice: usize,
}

impl GapIndex {
    pub(super) fn len(&self) -> usize {
        self.len
    }

    /// Call it before each batch.
    pub(super) fn make_room(&mut self, reuses: usize) {
        // This spares each of a run's many small caches a dozen doublings.
        if self.len == 0 {
            self.long.reserve(reuses);
        }
        self.lookups += reuses;
        // Moving gaps pays only where they come again.
        if self.lookups > 2 * self.len {
            self.lengthen();
        }
    }

    fn lengthen(&mut self) {
        let mut length = self.short.len();
        while self.within_twice * MIN_SHARE_IN_USE > twice(length) {
            let wider = twice(length)..twice(twice(length));
            self.within_twice +=
                self.long.keys().filter(|gap| wider.contains(&(**gap as usize))).count();
            length = twice(length);
        }
        if length > self.short.len() {
            self.short.resize(length, NO_INDEX);
            for (gap, index) in self.long.extract_if(|gap, _| (*gap as usize) < length) {
                self.short[gap as usize] = index;
            }
            self.long.shrink_to_fit();
        }
    }

    /// A new gap gets the next index.
    #[inline(always)]
    pub(super) fn index_of(&mut self, gap: u32) -> u32 {
        let is_within_twice = (gap as usize) < twice(self.short.len());
        let index = match self.short.get_mut(gap as usize) {
            Some(index) => index,
            None => self.long.entry(gap).or_insert(NO_INDEX),
        };
        if *index == NO_INDEX {
            *index = self.len as u32;
            self.len += 1;
            self.within_twice += usize::from(is_within_twice);
        }
        *index
    }

    pub(super) fn get(&self, gap: u32) -> Option<u32> {
        let index = self.short.get(gap as usize).or_else(|| self.long.get(&gap));
        index.copied().filter(|index| *index != NO_INDEX)
    }

    /// Each gap with its index, by rising gap.
    pub(super) fn into_sorted(self) -> impl Iterator<Item = (u32, u32)> {
        let mut long: Vec<_> = self.long.into_iter().collect();
        long.sort_unstable_by_key(|&(gap, _)| gap);
        let short = self.short.into_iter().enumerate().map(|(gap, index)| (gap as u32, index));
        short.filter(|(_, index)| *index != NO_INDEX).chain(long)
    }

    pub(super) fn memory(&self) -> usize {
        self.short.len() * size_of::<u32>() + self.long.capacity() * BYTES_PER_LONG_GAP
    }
}

/// The array's next length.
#[inline(always)]
fn twice(length: usize) -> usize {
    (2 * length).max(4096)
}

#[test]
fn gaps_keep_their_indexes_as_they_move_into_the_array() {
    let gaps: Vec<u32> = (0..40_000).map(|n| n * 7919 % 60_000).chain([u32::MAX]).collect();
    let mut index = GapIndex::default();
    let mut given = Vec::new();
    for batch in gaps.repeat(3).chunks(1000) {
        index.make_room(batch.len());
        given.extend(batch.iter().map(|gap| index.index_of(*gap)));
    }
    assert_eq!(given, Vec::from_iter(0..gaps.len() as u32).repeat(3));
    assert_eq!(index.long.len(), 1);

    let mut sorted: Vec<_> = gaps.into_iter().zip(0..).collect();
    sorted.sort_unstable();
    assert!(index.into_sorted().eq(sorted));
}
