//! Gives each object id a dense number.
//!
//! This is a hash table made for batches: all of a batch's hashes are known before any is looked
//! up, so their buckets can be prefetched. A bucket is a cache line, and is searched with no branch.
//! Each [shard](crate::shards) has a table of its own, so growing never holds two copies of the whole.

use std::hint::select_unpredictable;

use prefetch_index::prefetch_index;
use rayon::prelude::*;

use crate::outcome::{MAX_OBJECTS, ReplayError};
use crate::request::{ObjectNumber, Request};
use crate::shards::{SHARDS, Sharding};
use crate::threads::Threads;

const SLOTS_IN_A_BUCKET: usize = 5;
/// A shard grows by half when its buckets have this many objects on average.
const OBJECTS_IN_A_BUCKET: usize = 4;
const INITIAL_SHARD_BUCKETS: usize = 64;
const PREFETCH_DISTANCE: usize = 32;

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
/// buckets. Scrambling the complement is independent of that, and still one to one.
#[inline]
fn hash_of(id: u64) -> u64 {
    scramble(!id)
}

#[derive(Debug)]
pub(crate) struct Numbering {
    /// A hash's low bits choose its shard, and its high bits its bucket.
    shards: [Shard; SHARDS],
    sharding: Sharding,
    batch_hashes: Vec<u64>,
}

#[derive(Debug, Default)]
struct Shard {
    /// What does not fit in its own bucket is in the next that has room.
    buckets: Vec<Bucket>,
    count: usize,
    /// Of its requests in the latest batch.
    hashes: Vec<u64>,
    numbers: Vec<ObjectNumber>,
}

/// A hash stands for its id, since no two ids share one.
#[derive(Clone, Copy, Debug, Default)]
#[repr(align(64))]
struct Bucket {
    hashes: [u64; SLOTS_IN_A_BUCKET],
    numbers: [u32; SLOTS_IN_A_BUCKET],
    len: u32,
}

impl Bucket {
    /// The slot that has the hash, or else the first free one. It is past the end if there is neither.
    #[inline(always)]
    fn slot_of(&self, hash: u64) -> usize {
        let is_equal = |slot: usize| u32::from(self.hashes[slot] == hash) << slot;
        let stops =
            (0..SLOTS_IN_A_BUCKET).fold(1 << self.len, |stops, slot| stops | is_equal(slot));
        stops.trailing_zeros() as usize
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
        let buckets_of_shards = self.shards.iter().map(|shard| shard.buckets.len());
        let grown_for = |objects: usize| (objects + objects / 2) / OBJECTS_IN_A_BUCKET;
        let buckets = if self.shards.iter().all(|shard| shard.has_room(more)) {
            buckets_of_shards.sum()
        } else {
            // The shard that is growing holds its old buckets too, for a moment.
            let old = buckets_of_shards.max().unwrap_or(0) + grown_for(more) / SHARDS;
            SHARDS * INITIAL_SHARD_BUCKETS + grown_for(count + more) + old
        };
        buckets * size_of::<Bucket>()
    }
}

impl Shard {
    /// `places` are those of its own among the hashes.
    fn number_all(&mut self, hashes: &[u64], places: &[u32]) {
        if self.buckets.is_empty() {
            self.buckets = vec![Bucket::default(); INITIAL_SHARD_BUCKETS.min(places.len())];
        }
        self.hashes.clear();
        self.hashes.extend(places.iter().map(|place| hashes[*place as usize]));
        self.numbers.clear();
        for index in 0..self.hashes.len() {
            if let Some(&later) = self.hashes.get(index + PREFETCH_DISTANCE) {
                self.prefetch(later);
            }
            if !self.has_room(1) {
                self.grow();
            }
            let hash = self.hashes[index];
            let next = self.count as u32;
            let number = self.get_or_insert(hash, next);
            self.count += usize::from(number == next);
            self.numbers.push(ObjectNumber::new(hash as usize % SHARDS, number));
        }
    }

    /// The bucket at which the search for a hash starts. It rises with the hash, so growing reads
    /// and writes memory almost in order.
    #[inline(always)]
    fn home(&self, hash: u64) -> usize {
        ((u128::from(hash) * self.buckets.len() as u128) >> 64) as usize
    }

    /// A search often runs on into the next bucket, so this asks for that one too.
    #[inline(always)]
    fn prefetch(&self, hash: u64) {
        let home = self.home(hash);
        prefetch_index(&self.buckets, home);
        prefetch_index(&self.buckets, home + 1);
    }

    /// Whether an id is new is too irregular to predict, so its slot is written either way.
    #[inline(always)]
    fn get_or_insert(&mut self, hash: u64, if_new: u32) -> u32 {
        let mut at = self.home(hash);
        loop {
            let bucket = &mut self.buckets[at];
            let slot = bucket.slot_of(hash);
            if slot < SLOTS_IN_A_BUCKET {
                let is_new = slot == bucket.len as usize;
                let number = select_unpredictable(is_new, if_new, bucket.numbers[slot]);
                bucket.hashes[slot] = hash;
                bucket.numbers[slot] = number;
                bucket.len += u32::from(is_new);
                return number;
            }
            at = self.after(at);
        }
    }

    #[inline(always)]
    fn after(&self, at: usize) -> usize {
        if at + 1 == self.buckets.len() { 0 } else { at + 1 }
    }

    #[inline(always)]
    fn has_room(&self, more: usize) -> bool {
        self.count + more <= self.buckets.len() * OBJECTS_IN_A_BUCKET
    }

    #[cold]
    fn grow(&mut self) {
        let length = self.buckets.len() + self.buckets.len().div_ceil(2);
        for old in std::mem::replace(&mut self.buckets, vec![Bucket::default(); length]) {
            for (hash, number) in old.hashes.into_iter().zip(old.numbers).take(old.len as usize) {
                let mut at = self.home(hash);
                while self.buckets[at].len as usize == SLOTS_IN_A_BUCKET {
                    at = self.after(at);
                }
                let bucket = &mut self.buckets[at];
                bucket.hashes[bucket.len as usize] = hash;
                bucket.numbers[bucket.len as usize] = number;
                bucket.len += 1;
            }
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
