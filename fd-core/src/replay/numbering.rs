//! Gives each object id a dense number.
//!
//! This is a hash table with linear probing, made for batches: all of a batch's hashes are known
//! before any is looked up, so their slots can be prefetched. Each [shard](crate::shards) has a
//! table of its own, so growing never holds two copies of the whole.

use prefetch_index::prefetch_index;
use rayon::prelude::*;

use crate::outcome::{MAX_OBJECTS, ReplayError};
use crate::request::{ObjectNumber, Request};
use crate::shards::{SHARDS, Sharding};
use crate::threads::Threads;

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
    sharding: Sharding,
    batch_hashes: Vec<u64>,
}

#[derive(Debug, Default)]
struct Shard {
    slots: Vec<Slot>,
    count: usize,
    /// Of its requests in the latest batch.
    numbers: Vec<ObjectNumber>,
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
        Self { shards: Default::default(), sharding: Sharding::default(), batch_hashes: Vec::new() }
    }

    /// Every number so far is below this.
    pub(crate) fn bound(&self) -> usize {
        SHARDS * self.sharding.objects.into_iter().max().unwrap_or(0)
    }

    /// Of the latest batch.
    pub(crate) fn sharding(&self) -> &Sharding {
        &self.sharding
    }

    /// Replaces `numbers` with the number of each request's object.
    pub(crate) fn number_all(
        &mut self,
        requests: &[Request],
        numbers: &mut Vec<ObjectNumber>,
    ) -> Result<(), ReplayError> {
        if self.bound() + SHARDS * requests.len() > MAX_OBJECTS {
            return Err(ReplayError::TooManyObjects);
        }
        let Self { shards, sharding, batch_hashes: hashes } = self;
        let threads = Threads::for_requests(requests.len());
        threads.run(|| {
            threads.share(requests).map(|request| hash_of(request.id)).collect_into_vec(hashes);
            sharding.divide(hashes.iter().map(|hash| *hash as usize % SHARDS));
            let with_places = threads.share(&mut *shards).zip(&sharding.places);
            with_places.for_each(|(shard, places)| shard.number_all(hashes, places));
            sharding.objects = shards.each_ref().map(|shard| shard.count);
            sharding.gather(shards.each_ref().map(|shard| &shard.numbers[..]), numbers);
        });
        Ok(())
    }

    pub(crate) fn memory_with(&self, more: usize) -> usize {
        let count: usize = self.sharding.objects.iter().sum();
        let slots_of_shards = self.shards.iter().map(|shard| shard.slots.len());
        let slots = if self.shards.iter().all(|shard| shard.has_room(more)) {
            slots_of_shards.sum()
        } else {
            let grown = SHARDS * INITIAL_SHARD_SLOTS + (count + more) * MAX_SLOTS_PER_OBJECT;
            // The shard that is growing holds its old slots too, for a moment.
            let old = slots_of_shards.max().unwrap_or(0) + more * MAX_SLOTS_PER_OBJECT / SHARDS;
            grown + old
        };
        slots * size_of::<Slot>()
    }
}

impl Shard {
    /// `places` are those of its own among the hashes.
    fn number_all(&mut self, hashes: &[u64], places: &[u32]) {
        self.numbers.clear();
        if self.slots.is_empty() && !places.is_empty() {
            self.slots = vec![Slot::FREE; INITIAL_SHARD_SLOTS.min(4 * places.len())];
        }
        for &place in places.iter().take(PREFETCH_DISTANCE) {
            self.prefetch(hashes[place as usize]);
        }
        for (index, &place) in places.iter().enumerate() {
            if let Some(&later) = places.get(index + PREFETCH_DISTANCE) {
                self.prefetch(hashes[later as usize]);
            }
            let hash = hashes[place as usize];
            let at = self.find(hash);
            let mut number = self.slots[at].number;
            if self.slots[at].is_free() {
                number = self.count as u32;
                self.insert(at, Slot { hash, number });
            }
            self.numbers.push(ObjectNumber::new(hash as usize % SHARDS, number));
        }
    }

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
        let numbers = numbers_of((0..50_000).chain(0..50_000).map(|rank| rank << 48));
        assert_eq!(numbers[..50_000], numbers[50_000..]);
        let distinct = std::collections::BTreeSet::from_iter(numbers);
        assert_eq!(distinct.len(), 50_000);
        assert!(distinct.last() < Some(&53_000));
    }

    #[test]
    fn the_id_whose_hash_is_that_of_a_free_slot_is_like_any_other() {
        assert_eq!(hash_of(u64::MAX), 0);
        let numbers = numbers_of([7, u64::MAX, 7, u64::MAX]);
        assert!(numbers[0] != numbers[1] && numbers[..2] == numbers[2..]);
    }
}
