//! Prefix sums over blocks that are appended at one end, and only shrink afterwards.
//!
//! A node has eight children and holds, for each, the sum of the children before it. So a query
//! reads one number a level, and an update is one masked vector subtraction a level, with no
//! branch. A Fenwick tree does the same job with three times the levels.

use prefetch_index::prefetch_index;

/// How many 64-bit numbers fill a cache line.
pub(super) const LANES: usize = 8;
const LANE_BITS: usize = LANES.ilog2() as usize;

#[derive(Clone, Copy, Debug, Default)]
#[repr(align(64))]
pub(super) struct CacheLine(pub(super) [u64; LANES]);

/// A mask with all bits set in the lanes after this one.
///
/// It is cut from a longer row. From a table, the compiler would see that the first lane is never set,
/// and split each vector in three to spare that lane.
#[inline(always)]
pub(super) fn lanes_after(lane: usize) -> [u64; LANES] {
    static ROW: [[u64; LANES]; 2] = [[0; LANES], [u64::MAX; LANES]];
    let mut mask = [0; LANES];
    mask.copy_from_slice(&ROW.as_flattened()[LANES - 1 - lane..][..LANES]);
    mask
}

#[derive(Debug, Default)]
pub(super) struct PrefixTree {
    /// The nodes of each level, from the blocks' parents up to the root.
    levels: Vec<Vec<CacheLine>>,
}

impl PrefixTree {
    pub(super) fn new(blocks: usize) -> Self {
        let mut levels = Vec::new();
        let mut nodes = blocks;
        while nodes > 1 {
            nodes = nodes.div_ceil(LANES);
            levels.push(vec![CacheLine::default(); nodes]);
        }
        Self { levels }
    }

    /// The lowest level has a number for each block, and each level above is an eighth as large.
    pub(super) fn memory(blocks: usize) -> usize {
        blocks * size_of::<u64>() * LANES / (LANES - 1)
    }

    /// Starts the next block. `total` is the sum of all earlier ones.
    pub(super) fn open(&mut self, block: usize, total: u64) {
        // Below this level the block lies in a first child, whose entry is always 0. Above it, the
        // entries are already set, and they account for a part of the total.
        let lowest = block.trailing_zeros() as usize / LANE_BITS;
        let mut remaining = total;
        for (height, level) in self.levels.iter_mut().enumerate().skip(lowest).rev() {
            let child = block >> (height * LANE_BITS);
            let before = &mut level[child / LANES].0[child % LANES];
            if height == lowest {
                *before = remaining;
            }
            remaining -= *before;
        }
    }

    /// Takes `amount` from a block, and returns the sum of the blocks before it.
    #[inline(always)]
    pub(super) fn shrink(&mut self, block: usize, amount: u64) -> u64 {
        let mut before = 0;
        let mut child = block;
        for level in &mut self.levels {
            let node = &mut level[child / LANES].0;
            before += node[child % LANES];
            // The entries of children that are not yet open wrap around. `open` overwrites them.
            let mask = lanes_after(child % LANES);
            *node = std::array::from_fn(|lane| node[lane].wrapping_sub(amount & mask[lane]));
            child /= LANES;
        }
        before
    }

    /// Asks for the nodes that `shrink` will read, in so many of the lowest levels.
    #[inline(always)]
    pub(super) fn prefetch(&self, block: usize, levels: usize) {
        for (height, level) in (1..=levels).zip(&self.levels) {
            prefetch_index(level, block >> (height * LANE_BITS));
        }
    }
}
