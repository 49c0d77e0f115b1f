//! The kinds of cache that a plan replays.

use std::sync::Arc;

use crate::cache::{Access, AccessKind, Cache, Evictions, Model, Served, Unlimited};
use crate::trace::Shards;
use crate::traffic::DeviceUse;

/// Where objects are, among the shards of one cache.
#[derive(Clone, Debug, Default)]
pub(super) struct Placement {
    shards: Shards,
    /// For each object, its shard and its number there. A sample has too few objects to divide, so it has none of these.
    places: Vec<Option<(u16, u32)>>,
    /// How many objects each shard has.
    counts: Vec<u32>,
}

impl Placement {
    pub(super) fn new(shards: Shards, is_sample: bool) -> Self {
        let divided_among = if shards.are_several() && !is_sample { shards.count() } else { 0 };
        Self { shards, places: Vec::new(), counts: vec![0; divided_among as usize] }
    }

    /// Gives the object's shard, and its number there.
    #[inline]
    pub(super) fn place(&mut self, object: usize, id: u64) -> (u16, u32) {
        if let Some(Some(place)) = self.places.get(object) {
            return *place;
        }
        let shard = self.shards.of(id);
        let Some(count) = self.counts.get_mut(shard as usize) else { return (0, object as u32) };
        self.places.resize(self.places.len().max(object + 1), None);
        *count += 1;
        *self.places[object].insert((shard as u16, *count - 1))
    }

    pub(super) fn count(&self, shard: usize) -> usize {
        self.counts[shard] as usize
    }

    /// A vector that grows may double.
    pub(super) fn memory_with(objects: usize) -> usize {
        2 * objects * size_of::<Option<(u16, u32)>>()
    }

    /// The size from which no shard evicts. `rooms` has each object's own room, and how many it stands for.
    pub(super) fn never_full_size(&self, model: &Model, rooms: &[(u64, u32)]) -> u64 {
        let mut by_shard = vec![0_u64; self.counts.len()];
        for ((room, _), place) in rooms.iter().zip(&self.places) {
            if let Some(sum) = place.map(|(shard, _)| &mut by_shard[usize::from(shard)]) {
                *sum = sum.saturating_add(*room);
            }
        }
        let fullest = by_shard.into_iter().max().unwrap_or_else(|| {
            let weighted = rooms.iter().map(|(room, weight)| room.saturating_mul((*weight).into()));
            let largest =
                rooms.iter().map(|(room, _)| *room).max().filter(|_| self.shards.are_several());
            self.shards
                .each(weighted.fold(0, u64::saturating_add))
                .saturating_add(largest.unwrap_or(0))
        });
        self.shards.all(model.never_full_size(fullest))
    }
}

#[derive(Clone, Debug)]
pub(super) enum Store {
    One(Box<dyn Cache>),
    Unlimited(Unlimited),
    /// One cache for each shard.
    Site(Vec<Box<dyn Cache>>, Arc<Placement>),
    /// One cache stands for all the shards, but takes only the objects that one of those alone could.
    Pooled {
        cache: Box<dyn Cache>,
        largest_room: u64,
    },
}

impl Store {
    pub(super) fn one(model: &Model, cache_bytes: u64) -> Self {
        Self::One(model.empty_cache(model.capacity(cache_bytes)))
    }

    /// All the shards of a cache of this size, as near as a search's trace can show them.
    pub(super) fn placed(model: &Model, cache_bytes: u64, placement: &Arc<Placement>) -> Self {
        let empty = |size| model.empty_cache(model.capacity(size));
        let each = placement.shards.each(cache_bytes);
        if !placement.shards.are_several() {
            Self::one(model, cache_bytes)
        } else if placement.counts.is_empty() {
            let pooled = model.of_servers(placement.shards.count() as f64);
            let cache = pooled.empty_cache(model.capacity(cache_bytes));
            Self::Pooled { cache, largest_room: model.largest_room(each) }
        } else {
            Self::Site(placement.counts.iter().map(|_| empty(each)).collect(), placement.clone())
        }
    }

    /// Serves the accesses as [`Cache::serve`] does.
    pub(super) fn serve(&mut self, accesses: &[Access], objects: usize, served: &mut Vec<Served>) {
        match self {
            Self::One(cache) => cache.serve(accesses, objects, served),
            Self::Unlimited(cache) => cache.serve(accesses, objects, served),
            Self::Site(caches, placement) => serve_by_shard(caches, placement, accesses, served),
            Self::Pooled { cache, largest_room } => {
                let judged = |access: &Access| match access.room > *largest_room {
                    true => Access { kind: AccessKind::TooLarge, ..*access },
                    false => *access,
                };
                cache.serve(&accesses.iter().map(judged).collect::<Vec<_>>(), objects, served);
            }
        }
    }

    /// Only [servers](super::servers) ask for these three, and those have a store for each shard.
    pub(super) fn take_device_use(&mut self) -> DeviceUse {
        match self {
            Self::One(cache) => cache.take_device_use(),
            Self::Unlimited(cache) => cache.take_device_use(),
            Self::Site(..) | Self::Pooled { .. } => DeviceUse::default(),
        }
    }

    pub(super) fn evictions(&self) -> Evictions {
        match self {
            Self::One(cache) => cache.evictions(),
            _ => Evictions::default(),
        }
    }

    pub(super) fn memory_with(&self, objects: usize, more: usize) -> usize {
        match self {
            Self::One(cache) => cache.memory_with(objects, more),
            _ => Unlimited::memory_with(objects),
        }
    }
}

fn serve_by_shard(
    caches: &mut [Box<dyn Cache>],
    placement: &Placement,
    accesses: &[Access],
    served: &mut Vec<Served>,
) {
    let place_of = |access: &Access| placement.places[access.object as usize].unwrap_or_default();
    let mut order: Vec<_> =
        accesses.iter().enumerate().map(|(index, access)| (place_of(access).0, index)).collect();
    order.sort_unstable();
    served.resize(accesses.len(), Served::Miss);
    let (mut own, mut own_served) = (Vec::new(), Vec::new());
    for of_shard in order.chunk_by(|a, b| a.0 == b.0) {
        let shard = usize::from(of_shard[0].0);
        own.clear();
        own.extend(of_shard.iter().map(|(_, index)| Access {
            object: place_of(&accesses[*index]).1,
            ..accesses[*index]
        }));
        caches[shard].serve(&own, placement.counts[shard] as usize, &mut own_served);
        for ((_, index), verdict) in of_shard.iter().zip(&own_served) {
            served[*index] = *verdict;
        }
    }
}
