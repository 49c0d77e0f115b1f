//! Cuts a response into slices of a fixed size, each of which a cache keeps as an object.

use std::num::NonZeroU64;
use std::ops::Range;

use fd_core::base::scramble;

/// For ranges of an object whose size the log does not give. It is the size in nginx's manual.
pub(crate) const DEFAULT_SLICE: NonZeroU64 = NonZeroU64::new(1 << 20).expect("it is not zero");
/// A line's slices are all in one batch, so this bounds a batch's memory.
pub(crate) const MAX_SLICES: u64 = 1 << 20;

/// One response's part of its object.
#[derive(Clone, Debug)]
pub(crate) struct Slices {
    pub(crate) size: NonZeroU64,
    /// The offsets of the bytes that were sent.
    pub(crate) sent: Range<u64>,
    /// The object is at least this long.
    pub(crate) known_length: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Slice {
    pub(crate) number: u64,
    pub(crate) size: u64,
    pub(crate) sent: u64,
}

impl Slices {
    /// A response that sent nothing still looked its first slice up.
    fn numbers(&self) -> Range<u64> {
        let first = self.sent.start / self.size;
        first..self.sent.end.div_ceil(self.size.get()).max(first + 1)
    }

    pub(crate) fn count(&self) -> u64 {
        self.numbers().end - self.numbers().start
    }

    /// Whether the last slice ends where it would in a longer object.
    pub(crate) fn are_all_full(&self) -> bool {
        self.numbers().end * self.size.get() <= self.known_length
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = Slice> {
        self.numbers().map(|number| {
            let start = number * self.size.get();
            let end = start + self.size.get();
            Slice {
                number,
                size: end.min(self.known_length).saturating_sub(start),
                sent: end.min(self.sent.end) - start.max(self.sent.start),
            }
        })
    }
}

impl Slice {
    /// The first slice has its object's id, so that a small object is one object however it is asked for.
    pub(crate) fn id(self, object: u64) -> u64 {
        if self.number == 0 { object } else { scramble(scramble(object) ^ self.number) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sizes_and_bytes(sent: Range<u64>, known_length: u64) -> Vec<(u64, u64)> {
        let slices = Slices { size: NonZeroU64::new(100).unwrap(), sent, known_length };
        slices.iter().map(|slice| (slice.size, slice.sent)).collect()
    }

    #[test]
    fn a_range_takes_each_slice_that_it_touches() {
        assert_eq!(sizes_and_bytes(150..330, 340), [(100, 50), (100, 100), (40, 30)]);
        assert_eq!(sizes_and_bytes(100..200, 900), [(100, 100)]);
    }

    #[test]
    fn a_range_that_sent_nothing_takes_its_first_slice() {
        assert_eq!(sizes_and_bytes(100..100, 900), [(100, 0)]);
    }
}
