//! A batch's requests, divided by their objects.
//!
//! An object's id puts it in one of a fixed number of shards. What is known of objects is kept by
//! shard, so each can have a thread, and no result depends on how many threads there are.

use rayon::prelude::*;

use crate::threads::Threads;

pub(crate) const SHARDS: usize = 16;

#[derive(Debug, Default)]
pub struct Sharding {
    /// For each shard, the places of its requests in the batch.
    pub(crate) places: [Vec<u32>; SHARDS],
    /// For each request, its place among its shard's, times `SHARDS`, plus the shard.
    seats: Vec<u32>,
    /// How many objects each shard had before the batch, and has with it.
    pub(crate) objects_before: [usize; SHARDS],
    pub(crate) objects: [usize; SHARDS],
}

impl Sharding {
    /// Begins a batch. `shards` has the shard of each request.
    #[inline]
    pub(crate) fn divide(&mut self, shards: impl Iterator<Item = usize>) {
        self.objects_before = self.objects;
        self.places.iter_mut().for_each(Vec::clear);
        self.seats.clear();
        self.seats.extend(shards.enumerate().map(|(place, shard)| {
            let places = &mut self.places[shard];
            places.push(place as u32);
            ((places.len() - 1) * SHARDS + shard) as u32
        }));
    }

    /// Takes each shard's results, and puts them in the order of the batch.
    pub(crate) fn gather<T: Copy + Send + Sync>(
        &self,
        results: [&[T]; SHARDS],
        in_order: &mut Vec<T>,
    ) {
        let result = |seat: &u32| results[*seat as usize % SHARDS][*seat as usize / SHARDS];
        Threads::for_requests(self.seats.len())
            .share(&self.seats)
            .map(result)
            .collect_into_vec(in_order);
    }
}
