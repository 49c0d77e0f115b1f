//! What is remembered of each object, found by id.

use prefetch_index::prefetch_index;

/// Leaves room for the stack's spare positions in 32 bits.
pub(super) const MOST: usize = 2_800_000_000;

/// Objects live in segments so that growing never copies them.
const SEGMENT: usize = 1 << 16;
const FIRST_SLOTS: usize = 1 << 12;

/// Half a cache line.
#[derive(Clone, Copy, Debug)]
#[repr(align(32))]
pub(super) struct Object {
    id: u64,
    pub(super) last_ms: u64,
    /// Its counted requests while in the stack, above three flags.
    counts: u64,
    /// Its place in the stack, or `OUTSIDE`.
    pub(super) position: u32,
    /// The sum of its counted gaps, in seconds.
    pub(super) gap_sum: u32,
}

impl Object {
    const OUTSIDE: u32 = u32::MAX;
    const REPLICAS: u64 = 0b011;
    const CREDITED: u64 = 0b100;

    pub(super) fn in_stack(&self) -> bool {
        self.position != Self::OUTSIDE
    }

    /// The draw's lowest bit names the replica that served the request.
    pub(super) fn count_request(&mut self, draw: u32) {
        self.counts = (self.counts + 8) | 1 << (draw & 1);
    }

    /// Its mean gap, if both replicas have served it.
    pub(super) fn transition_gap(&self) -> Option<u32> {
        (self.counts & Self::REPLICAS == Self::REPLICAS)
            .then(|| (u64::from(self.gap_sum) / (self.counts >> 3)) as u32)
    }

    /// True only the first time.
    pub(super) fn credit(&mut self) -> bool {
        let first = self.counts & Self::CREDITED == 0;
        self.counts |= Self::CREDITED;
        first
    }
}

/// Spreads ids that differ in only a few bits, as the chunks of one video do. One to one.
#[inline]
pub fn scramble(id: u64) -> u64 {
    let mixed = (id ^ id >> 32).wrapping_mul(0xD6E8_FEB8_6659_FD93);
    let mixed = (mixed ^ mixed >> 32).wrapping_mul(0xD6E8_FEB8_6659_FD93);
    mixed ^ mixed >> 32
}

/// Objects in order of arrival, and an open-addressed table of their numbers.
#[derive(Debug, Default)]
pub(super) struct Objects {
    segments: Vec<Vec<Object>>,
    count: usize,
    slots: Vec<Slot>,
}

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Tag(u32);

#[derive(Clone, Copy, Debug, Default)]
struct Slot {
    /// The hash's high half, which also decides where the slot belongs.
    tag: u32,
    /// The object's number plus one; 0 in a free slot.
    number: u32,
}

impl Objects {
    pub(super) fn count(&self) -> usize {
        self.count
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = &Object> {
        self.segments.iter().flatten()
    }

    pub(super) fn iter_mut(&mut self) -> impl Iterator<Item = &mut Object> {
        self.segments.iter_mut().flatten()
    }

    #[inline]
    pub(super) fn get(&mut self, number: u32) -> &mut Object {
        &mut self.segments[number as usize / SEGMENT][number as usize % SEGMENT]
    }

    /// The first of three steps to an object. Each asks for the memory that the next one reads.
    #[inline(always)]
    pub(super) fn prefetch_slot(&self, id: u64) -> Tag {
        let tag = tag_of(id);
        prefetch_index(&self.slots, self.home(tag));
        Tag(tag)
    }

    #[inline(always)]
    pub(super) fn prefetch_object(&self, Tag(tag): Tag) {
        let slot = self.slots[self.probe(tag, self.home(tag))];
        if let Some(number) = (slot.number as usize).checked_sub(1) {
            prefetch_index(&self.segments[number / SEGMENT], number % SEGMENT);
        }
    }

    /// The object's number. It adds the object if it is new, so there must be room.
    #[inline(always)]
    pub(super) fn find(&mut self, id: u64, Tag(tag): Tag) -> u32 {
        let mut at = self.home(tag);
        loop {
            at = self.probe(tag, at);
            match self.slots[at].number.checked_sub(1) {
                Some(number) if self.get(number).id == id => return number,
                Some(_) => at = self.after(at),
                None => break,
            }
        }
        let number = self.count as u32;
        self.slots[at] = Slot { tag, number: number + 1 };
        if self.count.is_multiple_of(SEGMENT) {
            // The first segment grows with its objects, since most caches of a large run are small.
            self.segments.push(Vec::with_capacity(self.count.min(SEGMENT)));
        }
        let object = Object { id, last_ms: 0, counts: 0, position: Object::OUTSIDE, gap_sum: 0 };
        self.segments[self.count / SEGMENT].push(object);
        self.count += 1;
        number
    }

    /// The first slot from `at` on that is free or has the tag.
    #[inline]
    fn probe(&self, tag: u32, mut at: usize) -> usize {
        while self.slots[at].number != 0 && self.slots[at].tag != tag {
            at = self.after(at);
        }
        at
    }

    #[inline]
    fn home(&self, tag: u32) -> usize {
        ((u64::from(tag) * self.slots.len() as u64) >> 32) as usize
    }

    #[inline]
    fn after(&self, at: usize) -> usize {
        if at + 1 == self.slots.len() { 0 } else { at + 1 }
    }

    fn slots_for(&self, objects: usize) -> usize {
        let mut slots = self.slots.len().max(FIRST_SLOTS);
        while objects * 4 > slots * 3 {
            slots += slots / 2;
        }
        slots.min(1 << 32)
    }

    /// Refills the table from the objects, so that the old table is freed before the new one exists.
    pub(super) fn make_room(&mut self, more: usize) {
        const AHEAD: usize = 16;
        let slots = self.slots_for(self.count + more);
        if slots == self.slots.len() {
            return;
        }
        self.slots = Vec::new();
        self.slots = vec![Slot::default(); slots];
        let mut number = 0;
        for segment in &self.segments {
            for (place, object) in segment.iter().enumerate() {
                if let Some(later) = segment.get(place + AHEAD) {
                    prefetch_index(&self.slots, self.home(tag_of(later.id)));
                }
                let tag = tag_of(object.id);
                let mut at = self.home(tag);
                while self.slots[at].number != 0 {
                    at = self.after(at);
                }
                number += 1;
                self.slots[at] = Slot { tag, number };
            }
        }
    }

    pub(super) fn memory_with(&self, more: usize) -> usize {
        let count = self.count + more;
        let room = if count < SEGMENT {
            count.next_power_of_two()
        } else {
            count.next_multiple_of(SEGMENT)
        };
        room * size_of::<Object>() + self.slots_for(count) * size_of::<Slot>()
    }
}

#[inline]
fn tag_of(id: u64) -> u32 {
    (scramble(id) >> 32) as u32
}
