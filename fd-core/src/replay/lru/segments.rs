//! The stack, cut by time of last use, so that several threads can measure distances at once.
//!
//! Each segment is a [`Stack`] of its own. A batch is first put on top whole, a position for each
//! request. Then each thread takes a range of segments, which is a range of time, and serves the
//! reuses whose previous use lies there. What is above such a use is:
//!
//! ```text
//!   what is above it in the range                      by the range's own trees
//! + what later ranges held when the batch was put on   known beforehand
//! - what earlier requests have taken from those        a running sum, since each visit has its old size
//! - this request and those after it                    the same
//! ```
//!
//! So no thread reads another's segments. Dividing by the time of the reuse instead would leave each
//! range's first requests, which are most of them, to be resolved one range after another.

use rayon::prelude::*;

use super::prefix_tree::PrefixTree;
use super::reuse::Visit;
use super::stack::{Amount, Ranks, Stack, capacity_for};
use crate::base::threads::{Threads, on_this_processor};

/// Each batch builds trees over the segments, so there are few, and they grow with the stack.
const MAX_SEGMENTS: usize = 512;
const MIN_SEGMENT_BITS: u32 = 12;
const PREFETCH_DISTANCE: usize = 16;

#[derive(Debug, Default)]
pub(super) struct Segments {
    segments: Vec<Stack>,
    /// A segment has two to the power of this many positions.
    bits: u32,
    /// The next position, and the first that needs the holes to be closed.
    end: usize,
    capacity: usize,
    total: Amount,
}

/// One thread's share.
struct TimeRange<'a> {
    segments: &'a mut [Stack],
    first_position: usize,
    /// What later ranges hold, less the whole batch.
    outside: Amount,
    reuses: usize,
}

/// A reuse that a range serves.
#[derive(Clone, Copy, Default)]
struct Removal {
    /// In the batch, and from the start of the range.
    place: u32,
    position: u32,
    above: Amount,
}

impl Segments {
    pub(super) fn total(&self) -> Amount {
        self.total
    }

    /// The position that the next request takes.
    pub(super) fn top(&self) -> u32 {
        self.end as u32
    }

    pub(super) fn has_room(&self, requests: usize) -> bool {
        self.end + requests <= self.capacity
    }

    pub(super) fn ranks(&self) -> Ranks {
        Ranks::of(&self.segments)
    }

    /// Gives each object the position that [`Self::ranks`] did.
    pub(super) fn close_holes(&mut self, batch_len: usize) {
        self.end = self.total.objects as usize;
        self.capacity = capacity_for(self.end, batch_len);
        self.bits =
            (self.capacity / MAX_SEGMENTS).next_power_of_two().ilog2().max(MIN_SEGMENT_BITS);
        let length = 1 << self.bits;
        let mut sizes = Vec::new();
        for old in std::mem::take(&mut self.segments) {
            old.into_sizes().for_each(|size| sizes.push(size));
            while sizes.len() >= length {
                self.segments.push(Stack::of(&sizes[..length], length));
                sizes.drain(..length);
            }
        }
        self.segments.push(Stack::of(&sizes, length));
    }

    /// Moves each object to the top. `above` gets, at the place of each reuse, what was used since.
    pub(super) fn serve(&mut self, visits: &[Visit], above: &mut Vec<Amount>) {
        let total_before = self.total;
        let reuses = self.push_all(visits);
        let threads = Threads::for_requests(visits.len());
        let bits = self.bits;
        let ranges = self.ranges(&reuses, threads.count(), self.total - total_before);
        let served: Vec<_> = threads.share(ranges).map(|range| range.serve(visits, bits)).collect();
        above.resize(visits.len(), Amount::default());
        for removal in served.iter().flatten() {
            above[removal.place as usize] = removal.above;
        }
        self.total = total_of(&self.segments);
    }

    /// Returns how many of the visits take an object from each segment.
    fn push_all(&mut self, visits: &[Visit]) -> Vec<usize> {
        let length = 1 << self.bits;
        let count = (self.end + visits.len()).div_ceil(length).max(self.segments.len());
        self.segments.resize_with(count, || Stack::of(&[], length));
        let mut reuses = vec![0; count];
        let mut rest = visits;
        while let Some(part) = rest
            .split_off(..rest.len().min(length - self.end % length))
            .filter(|part| !part.is_empty())
        {
            let segment = &mut self.segments[self.end >> self.bits];
            for visit in part {
                segment.push(visit.size);
                reuses[visit.old_position as usize >> self.bits] += usize::from(visit.old_size > 0);
            }
            self.end += part.len();
        }
        self.total = total_of(&self.segments);
        reuses
    }

    /// At most `count` ranges, with about as many reuses in each.
    fn ranges(&mut self, reuses: &[usize], count: usize, of_batch: Amount) -> Vec<TimeRange<'_>> {
        let mut ranges = Vec::new();
        let mut left: usize = reuses.iter().sum();
        let mut outside = self.total - of_batch;
        let mut rest = &mut self.segments[..];
        let mut first = 0;
        while left > 0 {
            let share = left.div_ceil(count - ranges.len());
            let mut end = first;
            let mut taken = 0;
            while taken < share {
                taken += reuses[end];
                end += 1;
            }
            let (segments, later) = rest.split_at_mut(end - first);
            outside = outside - total_of(segments);
            ranges.push(TimeRange {
                segments,
                first_position: first << self.bits,
                outside,
                reuses: taken,
            });
            rest = later;
            first = end;
            left -= taken;
        }
        ranges
    }

    pub(super) fn memory_with(&self, more: usize) -> usize {
        Stack::memory(self.end + more + (3 << self.bits))
    }
}

fn total_of(segments: &[Stack]) -> Amount {
    segments.iter().fold(Amount::default(), |sum, segment| sum + segment.total())
}

impl TimeRange<'_> {
    fn serve(mut self, visits: &[Visit], bits: u32) -> Vec<Removal> {
        let mut removals = self.own_removals(visits, bits);
        on_this_processor(
            #[inline(always)]
            || self.remove_all(&mut removals, bits),
        );
        removals
    }

    /// Each with what lies above it outside the range.
    fn own_removals(&self, visits: &[Visit], bits: u32) -> Vec<Removal> {
        let length = self.segments.len() << bits;
        let end = self.first_position + length;
        let mut outside = self.outside;
        // Which are its own is too irregular to predict, so each is written, and then perhaps written over.
        let mut removals = vec![Removal::default(); self.reuses + 1];
        let mut count = 0;
        for (place, visit) in visits.iter().enumerate() {
            let position = (visit.old_position as usize).wrapping_sub(self.first_position);
            removals[count] =
                Removal { place: place as u32, position: position as u32, above: outside };
            count += usize::from((position < length) & (visit.old_size > 0));
            let from_later = visit.old_size * u64::from(visit.old_position as usize >= end);
            outside = outside + Amount::of(visit.size) - Amount::of(from_later);
        }
        removals.truncate(count);
        removals
    }

    #[inline(always)]
    fn remove_all(&mut self, removals: &mut [Removal], bits: u32) {
        let mut bytes_before = PrefixTree::new(self.segments.len());
        let mut objects_before = PrefixTree::new(self.segments.len());
        let mut total = Amount::default();
        for (index, segment) in self.segments.iter().enumerate() {
            bytes_before.open(index, total.bytes);
            objects_before.open(index, total.objects);
            total = total + segment.total();
        }

        let split = |position: u32| (position as usize >> bits, position & ((1 << bits) - 1));
        for index in 0..removals.len() {
            if let Some(later) = removals.get(index + PREFETCH_DISTANCE) {
                let (segment, offset) = split(later.position);
                self.segments[segment].prefetch(offset);
            }
            let removal = &mut removals[index];
            let (number, offset) = split(removal.position);
            let segment = &mut self.segments[number];
            let removed = segment.remove(offset);
            let before = Amount {
                bytes: bytes_before.shrink(number, removed.size),
                objects: objects_before.shrink(number, 1),
            };
            total = total - Amount::of(removed.size);
            let in_later_segments = total - before - segment.total();
            removal.above = removal.above + removed.above + in_later_segments;
        }
    }
}
