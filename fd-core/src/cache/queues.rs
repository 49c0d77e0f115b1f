//! The objects of one simulated cache, in up to three queues.
//!
//! Linked lists would make each eviction wait for a pointer from far memory. Here a queue is a ring,
//! and each object has a slot with its place. An object that leaves from the middle leaves a hole,
//! and the holes are closed when the ring is full. So all reads but the slot's go in order.

use std::collections::VecDeque;

use prefetch_index::prefetch_index;

const POSITION_BITS: u32 = 30;
const POSITION_MASK: u32 = (1 << POSITION_BITS) - 1;
/// A ring may be over twice as long as its objects, and its positions must stay distinct.
pub(crate) const MAX_SIMULATED_OBJECTS: usize = 400_000_000;
pub(crate) const BYTES_PER_SLOT: usize = size_of::<Place>();
pub(crate) const BYTES_PER_ENTRY: usize = size_of::<Entry>();

const MIN_RING_GROWTH: usize = 64;
const PREFETCH_DISTANCE: usize = 8;
const HOLE: u32 = u32::MAX;

/// Two queues hold objects, and a third only remembers some that were evicted.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Queue {
    #[default]
    First,
    Second,
    Ghost,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Entry {
    /// What it takes of the cache. 0 stands for an object whose uses are only being counted.
    pub(super) room: u64,
    /// When this cache last fetched or revalidated it.
    pub(super) fetched_ms: u64,
    pub(super) object: u32,
    /// The policy's count of hits.
    pub(super) hits: u8,
    /// With no room, its uses so far. Otherwise 0 until it is requested again.
    pub(super) uses: u8,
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

#[derive(Clone, Debug, Default)]
struct Ring {
    /// The oldest first.
    entries: VecDeque<Entry>,
    front_position: u32,
    holes: usize,
    bytes: u64,
}

impl Ring {
    #[inline(always)]
    fn index_of(&self, place: Place) -> usize {
        (place.0.wrapping_sub(self.front_position) & POSITION_MASK) as usize
    }
}

#[derive(Clone, Debug, Default)]
pub(super) struct Queues {
    /// By object number.
    slots: Vec<Place>,
    rings: [Ring; 3],
}

impl Queues {
    /// Makes a slot for every object number below `objects`.
    pub(super) fn grow_to(&mut self, objects: usize) {
        if objects > self.slots.capacity() {
            self.slots.reserve_exact(slots_for(objects) - self.slots.len());
        }
        self.slots.resize(objects, Place::NOWHERE);
    }

    #[inline(always)]
    pub(super) fn find(&self, object: u32) -> Option<Place> {
        Some(self.slots[object as usize]).filter(|place| *place != Place::NOWHERE)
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
        ring.entries.len() == ring.holes
    }

    /// Its room may be changed only by [`Queues::enlarge`].
    #[inline(always)]
    pub(super) fn entry(&mut self, place: Place) -> &mut Entry {
        let ring = &mut self.rings[place.queue_index()];
        let index = ring.index_of(place);
        &mut ring.entries[index]
    }

    pub(super) fn enlarge(&mut self, place: Place, room: u64) {
        let old_room = std::mem::replace(&mut self.entry(place).room, room);
        self.rings[place.queue_index()].bytes += room - old_room;
    }

    /// Adds an object that is in no queue, as the newest. Other objects' places may change.
    #[inline(always)]
    pub(super) fn push(&mut self, queue: Queue, entry: Entry) {
        let entries = &self.rings[queue as usize].entries;
        if entries.len() == entries.capacity() {
            self.make_room(queue);
        }
        let ring = &mut self.rings[queue as usize];
        let position = ring.front_position.wrapping_add(ring.entries.len() as u32);
        self.slots[entry.object as usize] = Place::new(queue, position);
        ring.bytes += entry.room;
        ring.entries.push_back(entry);
    }

    #[inline(always)]
    pub(super) fn remove(&mut self, place: Place) -> Entry {
        let entry = *self.entry(place);
        self.entry(place).object = HOLE;
        self.slots[entry.object as usize] = Place::NOWHERE;
        let ring = &mut self.rings[place.queue_index()];
        ring.holes += 1;
        ring.bytes -= entry.room;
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
        loop {
            let entry = ring.entries.pop_front_if(|entry| entry.object == HOLE || wanted(entry))?;
            ring.front_position = ring.front_position.wrapping_add(1);
            if let Some(later) = ring.entries.get(PREFETCH_DISTANCE) {
                prefetch_index(&self.slots, later.object as usize);
            }
            if entry.object != HOLE {
                self.slots[entry.object as usize] = Place::NOWHERE;
                ring.bytes -= entry.room;
                return Some(entry);
            }
            ring.holes -= 1;
        }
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
        let ring = self.rings.get(place.queue_index());
        if let Some(entry) = ring.and_then(|ring| ring.entries.get(ring.index_of(place))) {
            prefetch_index(std::slice::from_ref(entry), 0);
        }
    }

    /// Frees a third of the ring either way, so its cost for each push is constant.
    #[cold]
    fn make_room(&mut self, queue: Queue) {
        let ring = &mut self.rings[queue as usize];
        if ring.holes * 3 <= ring.entries.len() {
            ring.entries.reserve_exact(ring_growth(ring.entries.len()));
            return;
        }
        ring.entries.retain(|entry| entry.object != HOLE);
        ring.holes = 0;
        ring.front_position = 0;
        for (position, entry) in (0..).zip(&ring.entries) {
            self.slots[entry.object as usize] = Place::new(queue, position);
        }
    }

    /// The most that it holds once there are so many objects, and `more` of them have been pushed.
    pub(super) fn memory_with(&self, objects: usize, more: usize) -> usize {
        let slots = self.slots.capacity().max(slots_for(objects));
        let capacity: usize = self.rings.iter().map(|ring| ring.entries.capacity()).sum();
        // One ring growing at a time is usual. The next call sees any other that did.
        let growth = |ring: &Ring| {
            let longest = ring.entries.len() + more;
            let grown = longest + ring_growth(longest);
            if longest > ring.entries.capacity() { grown - ring.entries.capacity() } else { 0 }
        };
        let most_growth = self.rings.iter().map(growth).max().unwrap_or(0);
        slots * BYTES_PER_SLOT + (capacity + most_growth) * BYTES_PER_ENTRY
    }
}

fn slots_for(objects: usize) -> usize {
    objects + objects / 8
}

fn ring_growth(length: usize) -> usize {
    MIN_RING_GROWTH.max(length / 2)
}

#[test]
fn places_stay_right_as_positions_wrap_round() {
    let mut queues = Queues::default();
    queues.grow_to(8);
    for start in [POSITION_MASK - 3, u32::MAX - 3] {
        queues.rings[Queue::Second as usize].front_position = start;
        for object in 0..8 {
            queues.push(Queue::Second, Entry { room: 1, fetched_ms: 0, object, hits: 0, uses: 0 });
        }
        assert_eq!(queues.remove(queues.find(6).unwrap()).object, 6);
        let popped = std::iter::from_fn(|| queues.pop(Queue::Second));
        assert!(popped.map(|entry| entry.object).eq([0, 1, 2, 3, 4, 5, 7]));
    }
}
