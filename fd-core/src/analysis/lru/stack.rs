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

use prefetch_index::prefetch_index;

use crate::analysis::interface::Batch;
use crate::analysis::lru::prefix_tree::{CacheLine, LANES, LANES_AFTER, PrefixTree};

const WORD_BITS: usize = u64::BITS as usize;
/// Even a small stack has room for a few batches after it is compacted.
const MIN_SPARE_POSITIONS: usize = 4 * Batch::MAX_LEN;

/// Some objects, by their total size and their number.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Amount {
    pub(super) bytes: u64,
    pub(super) objects: u64,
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
    pub(super) fn total(&self) -> Amount {
        self.total
    }

    pub(super) fn size_at(&self, position: u32) -> u64 {
        let at = position as usize;
        self.sizes[at / LANES].0[at % LANES]
    }

    /// Puts an object on top, and returns its position. There must be room, and `size` is not 0.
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
        self.filled[at / WORD_BITS] |= 1 << (at % WORD_BITS);
        self.total.bytes += size;
        self.total.objects += 1;
        self.end += 1;
        at as u32
    }

    /// What is above the object is the total, less all that lies at or before its position. Of
    /// that, its own line or word gives a part, and a tree the rest.
    #[inline(always)]
    pub(super) fn remove(&mut self, position: u32) -> Removed {
        let at = position as usize;

        let line = &mut self.sizes[at / LANES].0;
        let after = &LANES_AFTER[at % LANES].0;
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
    #[inline]
    pub(super) fn prefetch(&self, position: u32) {
        let at = position as usize;
        prefetch_index(&self.sizes, at / LANES);
        prefetch_index(&self.filled, at / WORD_BITS);
        self.bytes_before_line.prefetch(at / LANES);
    }

    pub(super) fn has_room(&self, pushes: usize) -> bool {
        self.end + pushes <= self.capacity()
    }

    fn capacity(&self) -> usize {
        self.sizes.len() * LANES
    }

    /// Closes the holes, and rewrites the `positions` of all the objects. It leaves room for half
    /// as many pushes as there are objects, so its cost for each request is constant.
    #[inline(always)]
    pub(super) fn compact<'a>(&mut self, positions: impl Iterator<Item = &'a mut u32>) {
        self.renumber(positions);
        self.close_holes();
        self.rebuild_index(capacity_for(self.end));
    }

    /// An object's new position is the number of objects before it.
    #[inline(always)]
    fn renumber<'a>(&self, positions: impl Iterator<Item = &'a mut u32>) {
        // Each word is beside its running count, so that a lookup reads one cache line.
        let mut counted_words = Vec::with_capacity(self.filled.len());
        let mut objects = 0;
        for &word in &self.filled {
            objects += word.count_ones();
            counted_words.push((word, objects));
        }
        for position in positions {
            let at = *position as usize;
            let (word, objects_through_word) = counted_words[at / WORD_BITS];
            let objects_from_here_on = (word >> (at % WORD_BITS)).count_ones();
            *position = objects_through_word - objects_from_here_on;
        }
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
            capacity_for(self.total.objects as usize + more)
        };
        let sizes = capacity * size_of::<u64>();
        let filled = capacity / WORD_BITS * size_of::<u64>();
        let trees = PrefixTree::memory(capacity / LANES) + PrefixTree::memory(capacity / WORD_BITS);
        sizes + filled + trees
    }
}

fn capacity_for(objects: usize) -> usize {
    (objects + objects / 2 + MIN_SPARE_POSITIONS).next_multiple_of(WORD_BITS)
}
