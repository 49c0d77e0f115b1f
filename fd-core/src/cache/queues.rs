//! The objects of one simulated cache, in up to three queues.
//!
//! Linked lists would make each eviction wait for a pointer from far memory. Here a queue is a ring,
//! and each object has a slot with its place. An object that leaves from the middle leaves a hole,
//! and the holes are closed when the ring is full. A slot is never cleared: it is out of date unless
//! its place has its object. So an eviction reads and writes memory only in order.

use std::hint::select_unpredictable;

use prefetch_index::prefetch_index;

use crate::cache::entry::Entry;

const POSITION_BITS: u32 = 30;
const POSITION_MASK: u32 = (1 << POSITION_BITS) - 1;
pub(crate) const BYTES_PER_SLOT: usize = size_of::<Place>();
pub(crate) const BYTES_PER_ENTRY: usize = size_of::<Entry>();

/// Two queues hold objects, and a third only remembers some that were evicted.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Queue {
    #[default]
    First,
    Second,
    Ghost,
}

/// A queue in the top two bits, and in the rest a position that wraps round.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Place(u32);

impl Place {
    const NOWHERE: Self = Self(u32::MAX);

    #[inline(always)]
    fn new(queue: Queue, position: u32) -> Self {
        Self((queue as u32) << POSITION_BITS | position & POSITION_MASK)
    }

    #[inline(always)]
    fn queue_index(self) -> usize {
        (self.0 >> POSITION_BITS) as usize
    }

    #[inline(always)]
    pub(super) fn is_ghost(self) -> bool {
        self.queue_index() == Queue::Ghost as usize
    }
}

/// An entry's index is the low bits of its position, since the length is a power of two.
#[derive(Clone, Debug)]
struct Ring {
    entries: Vec<Entry>,
    /// The position of the oldest entry, and that of the next.
    front: u32,
    back: u32,
    holes: u32,
    bytes: u64,
}

impl Default for Ring {
    fn default() -> Self {
        Self { entries: vec![Entry::HOLE], front: 0, back: 0, holes: 0, bytes: 0 }
    }
}

impl Ring {
    /// With the holes.
    #[inline(always)]
    fn len(&self) -> usize {
        self.back.wrapping_sub(self.front) as usize
    }

    #[inline(always)]
    fn index_of(&self, position: u32) -> usize {
        position as usize & (self.entries.len() - 1)
    }

    #[inline(always)]
    fn at(&mut self, position: u32) -> &mut Entry {
        let index = self.index_of(position);
        &mut self.entries[index]
    }

    #[inline(always)]
    fn spans(&self, place: Place) -> bool {
        ((place.0.wrapping_sub(self.front) & POSITION_MASK) as usize) < self.len()
    }

    fn positions(&self) -> impl Iterator<Item = u32> + use<> {
        let front = self.front;
        (0..self.len() as u32).map(move |offset| front.wrapping_add(offset))
    }
}

#[derive(Clone, Debug, Default)]
pub(super) struct Queues {
    /// By object number.
    slots: Vec<Place>,
    /// One for each queue, and an empty one for the place that is nowhere.
    rings: [Ring; 4],
}

impl Queues {
    /// Makes a slot for every object number below `objects`.
    pub(super) fn grow_to(&mut self, objects: usize) {
        self.slots.resize(objects, Place::NOWHERE);
    }

    #[inline(always)]
    pub(super) fn find(&self, object: u32) -> Option<Place> {
        let place = self.slots[object as usize];
        let ring = &self.rings[place.queue_index()];
        (ring.spans(place) && ring.entries[ring.index_of(place.0)].object() == object)
            .then_some(place)
    }

    #[inline(always)]
    pub(super) fn bytes(&self, queue: Queue) -> u64 {
        self.rings[queue as usize].bytes
    }

    /// Of the objects that the cache holds, so not of the ghosts.
    #[inline(always)]
    pub(super) fn held_bytes(&self) -> u64 {
        self.bytes(Queue::First) + self.bytes(Queue::Second)
    }

    #[inline(always)]
    pub(super) fn is_empty(&self, queue: Queue) -> bool {
        let ring = &self.rings[queue as usize];
        ring.len() == ring.holes as usize
    }

    /// Its room may be changed only by [`Queues::enlarge`].
    #[inline(always)]
    pub(super) fn entry(&mut self, place: Place) -> &mut Entry {
        self.rings[place.queue_index()].at(place.0)
    }

    pub(super) fn enlarge(&mut self, place: Place, room: u64) {
        let entry = self.entry(place);
        let old_room = std::mem::replace(entry, entry.with_room(room)).room();
        self.rings[place.queue_index()].bytes += room - old_room;
    }

    /// Adds an object that is in no queue, as the newest. Other objects' places may change.
    #[inline(always)]
    pub(super) fn push(&mut self, queue: Queue, entry: Entry) {
        let ring = &self.rings[queue as usize];
        if ring.len() == ring.entries.len() {
            self.make_room(queue);
        }
        let ring = &mut self.rings[queue as usize];
        self.slots[entry.object() as usize] = Place::new(queue, ring.back);
        *ring.at(ring.back) = entry;
        ring.back = ring.back.wrapping_add(1);
        ring.bytes += entry.room();
    }

    #[inline(always)]
    pub(super) fn remove(&mut self, place: Place) -> Entry {
        let ring = &mut self.rings[place.queue_index()];
        let entry = *ring.at(place.0);
        *ring.at(place.0) = Entry::HOLE;
        ring.holes += 1;
        ring.bytes -= entry.room();
        entry
    }

    /// Takes out the oldest object, if `wanted` accepts it.
    #[inline(always)]
    pub(super) fn pop_if(
        &mut self,
        queue: Queue,
        wanted: impl Fn(&Entry) -> bool,
    ) -> Option<Entry> {
        let ring = &mut self.rings[queue as usize];
        while ring.len() > 0 {
            let entry = *ring.at(ring.front);
            if !entry.is_hole() && !wanted(&entry) {
                break;
            }
            ring.front = ring.front.wrapping_add(1);
            if !entry.is_hole() {
                ring.bytes -= entry.room();
                return Some(entry);
            }
            ring.holes -= 1;
        }
        None
    }

    #[inline(always)]
    pub(super) fn pop(&mut self, queue: Queue) -> Option<Entry> {
        self.pop_if(queue, |_| true)
    }

    #[inline(always)]
    pub(super) fn prefetch_slot(&self, object: u32) {
        prefetch_index(&self.slots, object as usize);
    }

    /// The slot should have been asked for some time before.
    #[inline(always)]
    pub(super) fn prefetch_entry(&self, object: u32) {
        let place = self.slots[object as usize];
        let ring = &self.rings[place.queue_index()];
        let position = select_unpredictable(ring.spans(place), place.0, 0);
        prefetch_index(&ring.entries, ring.index_of(position));
    }

    /// Frees a third of the ring or more, so its cost for each push is constant.
    #[cold]
    fn make_room(&mut self, queue: Queue) {
        let ring = &mut self.rings[queue as usize];
        if ring.holes as usize * 3 <= ring.len() {
            // Whichever half an entry's position now points to, the entry is there.
            ring.entries.extend_from_within(..);
            return;
        }
        let positions = ring.positions();
        ring.back = ring.front;
        ring.holes = 0;
        for position in positions {
            let entry = *ring.at(position);
            if !entry.is_hole() {
                self.slots[entry.object() as usize] = Place::new(queue, ring.back);
                *ring.at(ring.back) = entry;
                ring.back = ring.back.wrapping_add(1);
            }
        }
    }

    /// The most that it holds once there are so many objects, and `more` of them have been pushed. Spare slots
    /// are never touched, so they take no memory.
    pub(super) fn memory_with(&self, objects: usize, more: usize) -> usize {
        let entries: usize = self.rings.iter().map(|ring| ring.entries.len()).sum();
        // One ring growing at a time is usual. The next call sees any other that did.
        let growth = |ring: &Ring| {
            (ring.len() + more).next_power_of_two().saturating_sub(ring.entries.len())
        };
        let most_growth = self.rings.iter().map(growth).max().unwrap_or(0);
        objects * BYTES_PER_SLOT + (entries + most_growth) * BYTES_PER_ENTRY
    }
}

#[test]
fn places_stay_right_as_positions_wrap_round() {
    let mut queues = Queues::default();
    queues.grow_to(8);
    for start in [POSITION_MASK - 3, u32::MAX - 3] {
        queues.rings[Queue::Second as usize] =
            Ring { front: start, back: start, ..Ring::default() };
        for object in 0..8 {
            queues.push(Queue::Second, Entry::new(object, 1, 0));
        }
        assert_eq!(queues.remove(queues.find(6).unwrap()).object(), 6);
        let popped = std::iter::from_fn(|| queues.pop(Queue::Second));
        assert!(popped.map(Entry::object).eq([0, 1, 2, 3, 4, 5, 7]));
    }
}
