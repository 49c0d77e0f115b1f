//! Gives each object id a dense number, in order of first appearance.
//!
//! This is a hash table with linear probing, made for batches: all of a batch's hashes are known
//! before any is looked up, so their slots can be prefetched. It is cut into shards that grow
//! separately, so that growing never holds two copies of the whole table.

use prefetch_index::prefetch_index;

use crate::outcome::{MAX_OBJECTS, ReplayError};
use crate::request::{ObjectNumber, Request};

const SHARDS: usize = 16;
const INITIAL_SHARD_SLOTS: usize = 256;
/// A shard grows by half when it is three quarters full, which leaves it half full.
const MAX_SLOTS_PER_OBJECT: usize = 2;
const PREFETCH_DISTANCE: usize = 16;

/// Spreads ids that differ in only a few bits, as the chunks of one video do. No two ids give the
/// same result.
#[inline]
pub fn scramble(id: u64) -> u64 {
    const MULTIPLIER: u64 = 0xD6E8_FEB8_6659_FD93;
    let mixed = (id ^ (id >> 32)).wrapping_mul(MULTIPLIER);
    let mixed = (mixed ^ (mixed >> 32)).wrapping_mul(MULTIPLIER);
    mixed ^ (mixed >> 32)
}

/// A cache's ids may have been chosen by bits of `scramble(id)`, which would crowd them into a few
/// slots. Scrambling the complement is independent of that, and still one to one.
#[inline]
fn hash_of(id: u64) -> u64 {
    scramble(!id)
}

#[derive(Debug)]
pub(crate) struct Numbering {
    /// A hash's low bits choose its shard, and its high bits its slot.
    shards: [Shard; SHARDS],
    count: usize,
    batch_hashes: Vec<u64>,
}

#[derive(Debug)]
struct Shard {
    slots: Vec<Slot>,
    count: usize,
}

/// It is packed into 12 bytes. The hash stands for the id, since no two ids share one.
#[derive(Clone, Copy, Debug)]
#[repr(C, packed(4))]
struct Slot {
    hash: u64,
    number: u32,
}

impl Slot {
    const FREE: Self = Self { hash: 0, number: u32::MAX };

    #[inline]
    fn is_free(&self) -> bool {
        self.number == u32::MAX
    }
}

impl Numbering {
    pub(crate) fn new() -> Self {
        let shard = |_| Shard { slots: vec![Slot::FREE; INITIAL_SHARD_SLOTS], count: 0 };
        Self { shards: std::array::from_fn(shard), count: 0, batch_hashes: Vec::new() }
    }

    /// How many distinct ids it has seen.
    pub(crate) fn count(&self) -> usize {
        self.count
    }

    /// Replaces `numbers` with the number of each request's object.
    pub(crate) fn number_all(
        &mut self,
        requests: &[Request],
        numbers: &mut Vec<ObjectNumber>,
    ) -> Result<(), ReplayError> {
        if self.count + requests.len() > MAX_OBJECTS {
            return Err(ReplayError::TooManyObjects);
        }
        let hashes = &mut self.batch_hashes;
        hashes.clear();
        hashes.extend(requests.iter().map(|request| hash_of(request.id)));
        for &hash in hashes.iter().take(PREFETCH_DISTANCE) {
            self.shards[hash as usize % SHARDS].prefetch(hash);
        }

        numbers.resize(requests.len(), ObjectNumber(0));
        for (index, (&hash, number)) in hashes.iter().zip(numbers).enumerate() {
            if let Some(&later) = hashes.get(index + PREFETCH_DISTANCE) {
                self.shards[later as usize % SHARDS].prefetch(later);
            }
            let shard = &mut self.shards[hash as usize % SHARDS];
            let at = shard.find(hash);
            if shard.slots[at].is_free() {
                *number = ObjectNumber(self.count as u32);
                shard.insert(at, Slot { hash, number: number.0 });
                self.count += 1;
            } else {
                *number = ObjectNumber(shard.slots[at].number);
            }
        }
        Ok(())
    }

    pub(crate) fn memory_with(&self, more: usize) -> usize {
        let slots_of_shards = self.shards.iter().map(|shard| shard.slots.len());
        let slots = if self.shards.iter().all(|shard| shard.has_room(more)) {
            slots_of_shards.sum()
        } else {
            let grown = SHARDS * INITIAL_SHARD_SLOTS + (self.count + more) * MAX_SLOTS_PER_OBJECT;
            // The shard that is growing holds its old slots too, for a moment.
            let old = slots_of_shards.max().unwrap_or(0) + more * MAX_SLOTS_PER_OBJECT / SHARDS;
            grown + old
        };
        slots * size_of::<Slot>()
    }
}

impl Shard {
    /// The slot at which the search for a hash starts. It rises with the hash, so growing reads
    /// and writes memory almost in order.
    #[inline]
    fn home(&self, hash: u64) -> usize {
        ((u128::from(hash) * self.slots.len() as u128) >> 64) as usize
    }

    /// A search often runs on into the next cache line, so this asks for that one too.
    #[inline]
    fn prefetch(&self, hash: u64) {
        let home = self.home(hash);
        prefetch_index(&self.slots, home);
        prefetch_index(&self.slots, home + 4);
    }

    /// The slot that has the hash, or else the free slot where it belongs.
    #[inline]
    fn find(&self, hash: u64) -> usize {
        let mut at = self.home(hash);
        loop {
            let slot = self.slots[at];
            if slot.hash == hash || slot.is_free() {
                return at;
            }
            at = if at + 1 == self.slots.len() { 0 } else { at + 1 };
        }
    }

    #[inline]
    fn has_room(&self, more: usize) -> bool {
        (self.count + more) * 4 <= self.slots.len() * 3
    }

    #[inline]
    fn insert(&mut self, at: usize, slot: Slot) {
        self.slots[at] = slot;
        self.count += 1;
        if !self.has_room(0) {
            self.grow();
        }
    }

    #[cold]
    fn grow(&mut self) {
        let larger = vec![Slot::FREE; self.slots.len() + self.slots.len() / 2];
        let old = std::mem::replace(&mut self.slots, larger);
        for slot in old.into_iter().filter(|slot| !slot.is_free()) {
            let at = self.find(slot.hash);
            self.slots[at] = slot;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn numbers_of(ids: impl IntoIterator<Item = u64>) -> Vec<usize> {
        let request = |id| Request { id, ..Request::default() };
        let requests: Vec<_> = ids.into_iter().map(request).collect();
        let mut numbers = Vec::new();
        Numbering::new().number_all(&requests, &mut numbers).unwrap();
        numbers.into_iter().map(ObjectNumber::index).collect()
    }

    #[test]
    fn ids_keep_their_numbers_as_the_table_grows() {
        let twice = || (0..50_000).chain(0..50_000);
        let numbers = numbers_of(twice().map(|rank: usize| (rank as u64) << 48));
        assert!(numbers.into_iter().eq(twice()));
    }

    #[test]
    fn the_id_whose_hash_is_that_of_a_free_slot_is_like_any_other() {
        assert_eq!(hash_of(u64::MAX), 0);
        assert_eq!(numbers_of([7, u64::MAX, 7, u64::MAX]), [0, 1, 0, 1]);
    }
}
