//! Prefix sums over blocks that are appended at one end and only shrink afterwards.
//!
//! A node has eight children and holds, for each, the sum of those before it. So a query reads one
//! number a level, and an update is one masked vector subtraction a level, with no branch.

const WIDTH: usize = 8;
const BITS: usize = WIDTH.ilog2() as usize;

/// One cache line.
#[derive(Clone, Copy, Debug, Default)]
#[repr(align(64))]
pub(super) struct Line(pub(super) [u64; WIDTH]);

/// `AFTER[i]` has all bits set in the places after `i`.
pub(super) static AFTER: [Line; WIDTH] = {
    let mut masks = [Line([0; WIDTH]); WIDTH];
    let mut cell = 0;
    while cell < WIDTH * WIDTH {
        if cell % WIDTH > cell / WIDTH {
            masks[cell / WIDTH].0[cell % WIDTH] = u64::MAX;
        }
        cell += 1;
    }
    masks
};

#[derive(Debug, Default)]
pub(super) struct PrefixTree {
    /// From the blocks' parents up to the root.
    levels: Vec<Vec<Line>>,
}

impl PrefixTree {
    pub(super) fn new(blocks: usize) -> Self {
        let mut levels = Vec::new();
        let mut nodes = blocks;
        while nodes > 1 {
            nodes = nodes.div_ceil(WIDTH);
            levels.push(vec![Line::default(); nodes]);
        }
        Self { levels }
    }

    pub(super) fn memory(blocks: usize) -> usize {
        blocks * size_of::<u64>() * WIDTH / (WIDTH - 1)
    }

    /// Starts the next block; `total` is the sum of all earlier ones.
    pub(super) fn open(&mut self, block: usize, mut total: u64) {
        // Below this level the block is a first child, whose entry is always 0.
        let lowest = block.trailing_zeros() as usize / BITS;
        for (height, level) in self.levels.iter_mut().enumerate().skip(lowest).rev() {
            let child = block >> (height * BITS);
            let before = &mut level[child / WIDTH].0[child % WIDTH];
            if height == lowest {
                *before = total;
            }
            total -= *before;
        }
    }

    /// Takes `amount` from a block, and returns the sum of the blocks before it.
    #[inline(always)]
    pub(super) fn shrink(&mut self, block: usize, amount: u64) -> u64 {
        let mut before = 0;
        let mut child = block;
        for level in &mut self.levels {
            let node = &mut level[child / WIDTH].0;
            before += node[child % WIDTH];
            // Children not yet opened wrap around; `open` overwrites them.
            let mask = AFTER[child % WIDTH].0;
            *node = std::array::from_fn(|i| node[i].wrapping_sub(amount & mask[i]));
            child /= WIDTH;
        }
        before
    }

    #[inline]
    pub(super) fn prefetch(&self, block: usize) {
        if let Some(parents) = self.levels.first() {
            prefetch_index::prefetch_index(parents, block / WIDTH);
        }
    }
}
