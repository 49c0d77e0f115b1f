//! The LRU stack, as an array of sizes in order of last use, with the top at the end.
//!
//! A reused object leaves a hole and goes to the end, so what was above it is the sum of what lies
//! after the hole. With A, B and C of 10, 20 and 30 bytes:
//!
//! ```text
//! after A B C    10 20 30
//! then B         10  _ 30 20       30 bytes were above B
//! then A          _  _ 30 20 10    50 bytes were above A
//! compacted      30 20 10
//! ```
//!
//! A tree of partial sums gives that sum in O(log objects), where walking a list takes O(objects).
//! This is the bound of Olken, "Efficient methods for calculating the success function of fixed
//! space replacement policies" (1981). Olken keeps a balanced tree with a node for each object.
//! Here the trees are flat arrays, and the holes are closed whenever the array is full.

use std::ops::{Add, Sub};

use prefetch_index::prefetch_index;

use super::prefix_tree::{CacheLine, LANES, PrefixTree, lanes_after};

const WORD_BITS: usize = u64::BITS as usize;
/// Even a small stack has room for this many batches after it is compacted.
const SPARE_BATCHES: usize = 4;

/// Some objects, by their total size and their number.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Amount {
    pub(super) bytes: u64,
    pub(super) objects: u64,
}

impl Amount {
    /// One object, or none for a size of 0.
    #[inline(always)]
    pub(super) fn of(size: u64) -> Self {
        Self { bytes: size, objects: u64::from(size > 0) }
    }
}

/// Both wrap, so that a sum may be below 0 for a while.
impl Add for Amount {
    type Output = Self;

    #[inline(always)]
    fn add(self, other: Self) -> Self {
        Self {
            bytes: self.bytes.wrapping_add(other.bytes),
            objects: self.objects.wrapping_add(other.objects),
        }
    }
}

impl Sub for Amount {
    type Output = Self;

    #[inline(always)]
    fn sub(self, other: Self) -> Self {
        Self {
            bytes: self.bytes.wrapping_sub(other.bytes),
            objects: self.objects.wrapping_sub(other.objects),
        }
    }
}

/// The positions that objects have once the holes are closed.
///
/// Each word of filled positions is beside its running count, so that a lookup reads one cache line.
pub(super) struct Ranks(Vec<(u64, u32)>);

impl Ranks {
    /// Of these stacks, end to end.
    pub(super) fn of(stacks: &[Stack]) -> Self {
        let mut objects = 0;
        let counted = |word: &u64| {
            objects += word.count_ones();
            (*word, objects)
        };
        Self(stacks.iter().flat_map(|stack| &stack.filled).map(counted).collect())
    }

    /// An object's new position is the number of objects before it.
    #[inline(always)]
    pub(super) fn renumber<'a>(&self, positions: impl Iterator<Item = &'a mut u32>) {
        for position in positions {
            let at = *position as usize;
            let (word, objects_through_word) = self.0[at / WORD_BITS];
            let objects_from_here_on = (word >> (at % WORD_BITS)).count_ones();
            *position = objects_through_word - objects_from_here_on;
        }
    }
}

/// An object that was taken out of the stack.
#[derive(Clone, Copy, Debug)]
pub(super) struct Removed {
    pub(super) size: u64,
    /// The objects that were used more recently.
    pub(super) above: Amount,
}

#[derive(Debug, Default)]
pub(super) struct Stack {
    /// The size at each position, or 0 in a hole.
    sizes: Vec<CacheLine>,
    /// A bit for each position, set unless it is a hole.
    filled: Vec<u64>,
    /// Its blocks are the lines of `sizes`.
    bytes_before_line: PrefixTree,
    /// Its blocks are the words of `filled`.
    objects_before_word: PrefixTree,
    /// The position that the next object takes.
    end: usize,
    total: Amount,
}

impl Stack {
    /// With these objects, the oldest first. `capacity` is a multiple of 64.
    pub(super) fn of(sizes: &[u64], capacity: usize) -> Self {
        let mut lines = vec![CacheLine::default(); capacity / LANES];
        let (whole, rest) = sizes.as_chunks();
        for (line, sizes) in lines.iter_mut().zip(whole) {
            line.0 = *sizes;
        }
        if let Some(last) = lines.get_mut(whole.len()) {
            last.0[..rest.len()].copy_from_slice(rest);
        }
        let total = Amount { bytes: sizes.iter().sum(), objects: sizes.len() as u64 };
        let mut stack = Self { sizes: lines, end: sizes.len(), total, ..Self::default() };
        stack.rebuild_index(capacity);
        stack
    }

    /// The sizes of its objects, the oldest first.
    pub(super) fn into_sizes(mut self) -> impl Iterator<Item = u64> {
        self.close_holes();
        self.sizes.into_iter().flat_map(|line| line.0).take(self.end)
    }

    pub(super) fn total(&self) -> Amount {
        self.total
    }

    /// Puts an object on top, and returns its position. There must be room. A size of 0 is a hole.
    #[inline(always)]
    pub(super) fn push(&mut self, size: u64) -> u32 {
        let at = self.end;
        if at.is_multiple_of(LANES) {
            self.bytes_before_line.open(at / LANES, self.total.bytes);
            if at.is_multiple_of(WORD_BITS) {
                self.objects_before_word.open(at / WORD_BITS, self.total.objects);
            }
        }
        self.sizes[at / LANES].0[at % LANES] = size;
        self.filled[at / WORD_BITS] |= u64::from(size > 0) << (at % WORD_BITS);
        self.total = self.total + Amount::of(size);
        self.end += 1;
        at as u32
    }

    /// What is above the object is the total, less all that lies at or before its position. Of
    /// that, its own line or word gives a part, and a tree the rest.
    #[inline(always)]
    pub(super) fn remove(&mut self, position: u32) -> Removed {
        let at = position as usize;

        let line = &mut self.sizes[at / LANES].0;
        let after = lanes_after(at % LANES);
        let bytes_in_line: u64 = (0..LANES).map(|lane| line[lane] & !after[lane]).sum();
        let size = std::mem::take(&mut line[at % LANES]);

        let word = &mut self.filled[at / WORD_BITS];
        let without_later_bits = *word << (WORD_BITS - 1 - at % WORD_BITS);
        let objects_in_word = u64::from(without_later_bits.count_ones());
        *word &= !(1 << (at % WORD_BITS));

        let bytes_before = self.bytes_before_line.shrink(at / LANES, size);
        let objects_before = self.objects_before_word.shrink(at / WORD_BITS, 1);
        let above = Amount {
            bytes: self.total.bytes - bytes_in_line - bytes_before,
            objects: self.total.objects - objects_in_word - objects_before,
        };
        self.total.bytes -= size;
        self.total.objects -= 1;
        Removed { size, above }
    }

    /// Asks for the memory that `remove` will read. A position outside the stack does no harm.
    #[inline(always)]
    pub(super) fn prefetch(&self, position: u32) {
        let at = position as usize;
        prefetch_index(&self.sizes, at / LANES);
        prefetch_index(&self.filled, at / WORD_BITS);
        self.bytes_before_line.prefetch(at / LANES, 2);
        self.objects_before_word.prefetch(at / WORD_BITS, 1);
    }

    pub(super) fn has_room(&self, pushes: usize) -> bool {
        self.end + pushes <= self.capacity()
    }

    fn capacity(&self) -> usize {
        self.sizes.len() * LANES
    }

    /// Closes the holes, and rewrites the `positions` of all the objects. It leaves room for half
    /// as many pushes as there are objects, so its cost for each request is constant.
    pub(super) fn compact<'a>(
        &mut self,
        positions: impl Iterator<Item = &'a mut u32>,
        batch_len: usize,
    ) {
        Ranks::of(std::slice::from_ref(self)).renumber(positions);
        self.close_holes();
        self.rebuild_index(capacity_for(self.end, batch_len));
    }

    /// Holes are too irregular to predict, so this copies them too, and then writes over them.
    #[inline(always)]
    fn close_holes(&mut self) {
        let mut end = 0;
        for at in 0..self.end {
            let size = std::mem::take(&mut self.sizes[at / LANES].0[at % LANES]);
            self.sizes[end / LANES].0[end % LANES] = size;
            end += usize::from(size != 0);
        }
        self.end = end;
    }

    /// Rebuilds the bits and the trees from the sizes, which must have no holes.
    fn rebuild_index(&mut self, capacity: usize) {
        let lines = capacity / LANES;
        self.sizes.reserve_exact(lines.saturating_sub(self.sizes.len()));
        self.sizes.resize(lines, CacheLine::default());
        self.bytes_before_line = PrefixTree::new(lines);
        let mut bytes = 0;
        for (index, line) in self.sizes.iter().enumerate().take(self.end.div_ceil(LANES)) {
            self.bytes_before_line.open(index, bytes);
            bytes += line.0.iter().sum::<u64>();
        }

        let words = capacity / WORD_BITS;
        self.objects_before_word = PrefixTree::new(words);
        self.filled = vec![0; words];
        for (index, first) in (0..self.end).step_by(WORD_BITS).enumerate() {
            self.objects_before_word.open(index, first as u64);
            let objects_in_word = WORD_BITS.min(self.end - first);
            self.filled[index] = u64::MAX >> (WORD_BITS - objects_in_word);
        }
    }

    pub(super) fn memory_with(&self, more: usize) -> usize {
        let capacity = if self.has_room(more) {
            self.capacity()
        } else {
            capacity_for(self.total.objects as usize + more, more)
        };
        Self::memory(capacity)
    }

    pub(super) fn memory(capacity: usize) -> usize {
        let sizes = capacity * size_of::<u64>();
        let filled = capacity / WORD_BITS * size_of::<u64>();
        let trees = PrefixTree::memory(capacity / LANES) + PrefixTree::memory(capacity / WORD_BITS);
        sizes + filled + trees
    }
}

pub(super) fn capacity_for(objects: usize, batch_len: usize) -> usize {
    (objects + objects / 2 + SPARE_BATCHES * batch_len).next_multiple_of(WORD_BITS)
}
