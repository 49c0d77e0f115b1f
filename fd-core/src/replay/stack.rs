//! The LRU stack, as an array in order of last use. A reused object leaves a hole and goes to the
//! end, so its distance is the sum of what lies after the hole.

use prefetch_index::prefetch_index;

use super::prefix_tree::{AFTER, Line, PrefixTree};

const PER_LINE: usize = 8;
const PER_WORD: usize = 64;
const FIRST_ROOM: usize = 1 << 12;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Amount {
    pub(super) bytes: u64,
    pub(super) objects: u64,
}

#[derive(Debug, Default)]
pub(super) struct Stack {
    /// The size at each position; 0 in a hole.
    sizes: Vec<Line>,
    /// A bit for each position that is not a hole.
    filled: Vec<u64>,
    bytes_before_line: PrefixTree,
    objects_before_word: PrefixTree,
    end: usize,
    total: Amount,
}

impl Stack {
    pub(super) fn total(&self) -> Amount {
        self.total
    }

    pub(super) fn size_at(&self, position: u32) -> u64 {
        self.sizes[position as usize / PER_LINE].0[position as usize % PER_LINE]
    }

    /// Puts an object on top, and returns its position. There must be room.
    #[inline(always)]
    pub(super) fn push(&mut self, size: u64) -> u32 {
        let at = self.end;
        if at.is_multiple_of(PER_LINE) {
            self.bytes_before_line.open(at / PER_LINE, self.total.bytes);
            if at.is_multiple_of(PER_WORD) {
                self.objects_before_word.open(at / PER_WORD, self.total.objects);
            }
        }
        self.sizes[at / PER_LINE].0[at % PER_LINE] = size;
        self.filled[at / PER_WORD] |= 1 << (at % PER_WORD);
        self.total.bytes += size;
        self.total.objects += 1;
        self.end += 1;
        at as u32
    }

    /// Takes an object out. Returns its size, and what was used more recently.
    #[inline(always)]
    pub(super) fn remove(&mut self, position: u32) -> (u64, Amount) {
        let at = position as usize;
        let line = &mut self.sizes[at / PER_LINE].0;
        let mask = &AFTER[at % PER_LINE].0;
        let line_through: u64 = (0..PER_LINE).map(|i| line[i] & !mask[i]).sum();
        let size = std::mem::take(&mut line[at % PER_LINE]);
        let word = &mut self.filled[at / PER_WORD];
        let word_through = u64::from((*word << (PER_WORD - 1 - at % PER_WORD)).count_ones());
        *word &= !(1 << (at % PER_WORD));

        let above = Amount {
            bytes: self.total.bytes
                - line_through
                - self.bytes_before_line.shrink(at / PER_LINE, size),
            objects: self.total.objects
                - word_through
                - self.objects_before_word.shrink(at / PER_WORD, 1),
        };
        self.total.bytes -= size;
        self.total.objects -= 1;
        (size, above)
    }

    #[inline]
    pub(super) fn prefetch(&self, position: u32) {
        let at = position as usize;
        prefetch_index(&self.sizes, at / PER_LINE);
        prefetch_index(&self.filled, at / PER_WORD);
        self.bytes_before_line.prefetch(at / PER_LINE);
    }

    pub(super) fn has_room(&self, pushes: usize) -> bool {
        self.end + pushes <= self.sizes.len() * PER_LINE
    }

    /// Closes the holes, and rewrites the objects' `positions`. It leaves room for half as many
    /// pushes as there are objects, so its cost per request is constant.
    #[inline(always)]
    pub(super) fn compact<'a>(&mut self, positions: impl Iterator<Item = &'a mut u32>) {
        let mut objects = 0;
        let ranked: Vec<(u64, u32)> = (self.filled.iter())
            .map(|&word| {
                objects += word.count_ones();
                (word, objects)
            })
            .collect();
        for position in positions {
            let (word, through_word) = ranked[*position as usize / PER_WORD];
            *position = through_word - (word >> (*position as usize % PER_WORD)).count_ones();
        }

        let mut end = 0;
        for at in 0..self.end {
            let size = std::mem::take(&mut self.sizes[at / PER_LINE].0[at % PER_LINE]);
            self.sizes[end / PER_LINE].0[end % PER_LINE] = size;
            end += usize::from(size != 0);
        }
        self.end = end;
        self.index(room_for(end));
    }

    /// Rebuilds all but the sizes, for a stack with no holes.
    fn index(&mut self, room: usize) {
        self.sizes.reserve_exact((room / PER_LINE).saturating_sub(self.sizes.len()));
        self.sizes.resize(room / PER_LINE, Line::default());
        self.bytes_before_line = PrefixTree::new(room / PER_LINE);
        let mut bytes = 0;
        for (number, line) in self.sizes.iter().enumerate().take(self.end.div_ceil(PER_LINE)) {
            self.bytes_before_line.open(number, bytes);
            bytes += line.0.iter().sum::<u64>();
        }
        self.objects_before_word = PrefixTree::new(room / PER_WORD);
        self.filled = vec![0; room / PER_WORD];
        for (number, first) in (0..self.end).step_by(PER_WORD).enumerate() {
            self.objects_before_word.open(number, first as u64);
            self.filled[number] = u64::MAX >> PER_WORD.saturating_sub(self.end - first);
        }
    }

    pub(super) fn memory_with(&self, more: usize) -> usize {
        let room = match self.has_room(more) {
            true => self.sizes.len() * PER_LINE,
            false => room_for(self.total.objects as usize + more),
        };
        room * size_of::<u64>()
            + room / 8
            + PrefixTree::memory(room / PER_LINE)
            + PrefixTree::memory(room / PER_WORD)
    }
}

fn room_for(objects: usize) -> usize {
    (objects + objects / 2 + FIRST_ROOM).next_multiple_of(PER_WORD)
}
