//! What a simulated cache keeps of one object, packed into 16 bytes.
//!
//! A hit waits for its entry to come from memory, and one of this size never lies across two cache lines.

use crate::trace::request::TIME_BITS;

/// Some of an entry's bits.
#[derive(Clone, Copy)]
struct Field {
    start: u32,
    bits: u32,
}

impl Field {
    const fn after(self, bits: u32) -> Self {
        Self { start: self.start + self.bits, bits }
    }

    const fn largest(self) -> u64 {
        (1 << self.bits) - 1
    }
}

const OBJECT: Field = Field { start: 0, bits: 29 };
const HITS: Field = OBJECT.after(2);
const IS_USED: Field = HITS.after(1);
/// In an entry that is only [counting](Entry::counting), it has the uses instead.
const FETCHED_MS: Field = IS_USED.after(TIME_BITS);
const ROOM: Field = FETCHED_MS.after(54);
const _: () = assert!(ROOM.start + ROOM.bits == u128::BITS);

/// 16 PiB, which is 16 times the largest object.
pub(super) const MAX_ROOM: u64 = ROOM.largest();
/// A queue's ring may be three times as long as its objects, and its positions must stay distinct.
pub(super) const MAX_SIMULATED_OBJECTS: usize = 350_000_000;

#[derive(Clone, Copy, Debug)]
#[repr(align(16))]
pub(super) struct Entry(u128);

impl Entry {
    /// No object has its number.
    pub(super) const HOLE: Self = Self(OBJECT.largest() as u128);

    #[inline(always)]
    pub(super) fn new(object: u32, room: u64, fetched_ms: u64) -> Self {
        Self(object.into()).with(ROOM, room).with(FETCHED_MS, fetched_ms)
    }

    /// Makes the entry of an object whose uses are only being counted.
    #[inline(always)]
    pub(super) fn counting(object: u32, uses: u8) -> Self {
        Self::new(object, 0, uses.into()).used()
    }

    #[inline(always)]
    fn get(self, field: Field) -> u64 {
        (self.0 >> field.start) as u64 & field.largest()
    }

    #[inline(always)]
    fn with(self, field: Field, value: u64) -> Self {
        debug_assert!(value <= field.largest());
        let others = self.0 & !(u128::from(field.largest()) << field.start);
        Self(others | u128::from(value) << field.start)
    }

    #[inline(always)]
    pub(super) fn object(self) -> u32 {
        self.get(OBJECT) as u32
    }

    #[inline(always)]
    pub(super) fn is_hole(self) -> bool {
        self.object() == Self::HOLE.object()
    }

    /// What it takes of the cache.
    #[inline(always)]
    pub(super) fn room(self) -> u64 {
        self.get(ROOM)
    }

    pub(super) fn with_room(self, room: u64) -> Self {
        self.with(ROOM, room)
    }

    /// When this cache last fetched or revalidated it.
    #[inline(always)]
    pub(super) fn fetched_ms(self) -> u64 {
        self.get(FETCHED_MS)
    }

    #[inline(always)]
    pub(super) fn revalidated(self, time_ms: u64) -> Self {
        self.with(FETCHED_MS, time_ms)
    }

    /// The policy's count, which is at most 3.
    #[inline(always)]
    pub(super) fn hits(self) -> u8 {
        self.get(HITS) as u8
    }

    #[inline(always)]
    pub(super) fn with_hits(self, hits: u8) -> Self {
        self.with(HITS, hits.into())
    }

    /// It is false if the object has had no request after the one that fetched it.
    #[inline(always)]
    pub(super) fn is_used(self) -> bool {
        self.get(IS_USED) == 1
    }

    #[inline(always)]
    pub(super) fn used(self) -> Self {
        self.with(IS_USED, 1)
    }

    /// What counts toward `min_uses`. An object that was hit while it was held has had enough.
    #[inline(always)]
    pub(super) fn uses(self) -> u8 {
        if self.room() == 0 {
            self.get(FETCHED_MS) as u8
        } else {
            u8::MAX * u8::from(self.is_used())
        }
    }
}

#[test]
fn the_largest_values_leave_each_other_alone() {
    use crate::trace::request::TIME_LIMIT_MS;

    let object = MAX_SIMULATED_OBJECTS as u32;
    let entry = Entry::new(object, MAX_ROOM, TIME_LIMIT_MS - 1);
    assert!(!entry.is_hole() && !entry.is_used() && entry.hits() == 0);
    let entry = entry.with_hits(3).used();
    let values = (entry.object(), entry.room(), entry.fetched_ms(), entry.hits());
    assert_eq!(values, (object, MAX_ROOM, TIME_LIMIT_MS - 1, 3));
}
