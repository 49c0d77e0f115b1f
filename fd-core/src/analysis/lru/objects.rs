//! What is remembered of each object, whatever else is requested. Each shard has a thread.

use prefetch_index::prefetch_index;
use rayon::prelude::*;

use crate::analysis::interface::Batch;
use crate::analysis::lru::draws::Lot;
use crate::analysis::lru::reuse::{Visit, VisitKind, whole_seconds};
use crate::analysis::lru::stack::Ranks;
use crate::chunks::Chunks;
use crate::request::Request;
use crate::shards::SHARDS;
use crate::threads::{Threads, on_this_processor};

const PREFETCH_DISTANCE: usize = 32;

/// It is aligned so that it never lies across two cache lines.
#[derive(Clone, Copy, Debug, Default)]
#[repr(align(32))]
pub(super) struct Object {
    pub(super) last_used_ms: u64,
    /// 0 while it is outside the stack.
    pub(super) size: u64,
    /// The lowest two bits say which replicas have served it. The rest count its requests.
    requests_and_replicas: u64,
    /// The sum of its counted gaps, in seconds.
    gap_sum: u32,
    position: u32,
}

impl Object {
    const REPLICA_BITS: u32 = 2;
    const BOTH_REPLICAS: u64 = 0b11;

    pub(super) fn is_in_stack(&self) -> bool {
        self.size > 0
    }

    /// Puts it at a new position.
    #[inline(always)]
    fn visit(&mut self, request: &Request, position: u32) -> Visit {
        let old = *self;
        // An object keeps the size that it entered with, unless the log may give less than all of it.
        let takes_logged_size = !old.is_in_stack() | request.may_grow;
        self.size = old.size.max(if takes_logged_size { request.size.unsigned_abs() } else { 0 });
        self.last_used_ms = request.time_ms;
        self.position = position;
        Visit {
            kind: if old.is_in_stack() { VisitKind::Reuse } else { VisitKind::First },
            size: self.size,
            miss_bytes: self.size.max(request.bytes),
            old_size: old.size,
            old_position: old.position,
            gap_ms: if old.is_in_stack() { request.time_ms - old.last_used_ms } else { 0 },
            is_fresh: true,
        }
    }

    #[inline(always)]
    fn count(&mut self, replica: u8, gap_ms: u64) {
        self.requests_and_replicas += 1 << Self::REPLICA_BITS;
        self.requests_and_replicas |= 1 << replica;
        self.gap_sum = self.gap_sum.saturating_add(whole_seconds(gap_ms));
    }

    /// Its mean gap, if both replicas have served it. Only an object in the stack has one.
    pub(super) fn transition_gap(&self) -> Option<u32> {
        if self.requests_and_replicas & Self::BOTH_REPLICAS != Self::BOTH_REPLICAS {
            return None;
        }
        let requests = self.requests_and_replicas >> Self::REPLICA_BITS;
        Some((u64::from(self.gap_sum) / requests) as u32)
    }
}

#[derive(Debug)]
pub(super) struct Objects([Shard; SHARDS]);

#[derive(Debug)]
struct Shard {
    objects: Chunks<Object>,
    /// When each was last fetched or revalidated, if TTLs are considered.
    fetched_ms: Option<Chunks<u64>>,
    /// Of its requests in the latest batch.
    visits: Vec<Visit>,
}

impl Objects {
    pub(super) fn new(has_ttl: bool) -> Self {
        Self(std::array::from_fn(|_| Shard {
            objects: Chunks::default(),
            fetched_ms: has_ttl.then(Chunks::default),
            visits: Vec::new(),
        }))
    }

    pub(super) fn count(&self) -> usize {
        self.0.iter().map(|shard| shard.objects.len()).sum()
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = &Object> {
        self.0.iter().flat_map(|shard| shard.objects.iter())
    }

    /// Replaces `visits` with one for each request. Their objects take the positions from `top` on.
    pub(super) fn visit_all(
        &mut self,
        batch: &Batch<'_>,
        lots: &[Lot],
        top: u32,
        visits: &mut Vec<Visit>,
    ) {
        let shards = Threads::for_requests(lots.len()).share(&mut self.0);
        shards.enumerate().for_each(|(index, shard)| {
            shard.grow_to(batch.sharding.objects[index]);
            shard.visit_all(batch, &batch.sharding.places[index], lots, top);
        });
        batch.sharding.gather(self.0.each_ref().map(|shard| &shard.visits[..]), visits);
    }

    /// For when the stack closes its holes.
    pub(super) fn renumber(&mut self, ranks: &Ranks, threads: Threads) {
        threads.share(&mut self.0).for_each(|shard| {
            let in_stack = shard.objects.iter_mut().filter(|object| object.is_in_stack());
            on_this_processor(
                #[inline(always)]
                || ranks.renumber(in_stack.map(|object| &mut object.position)),
            );
        });
    }

    pub(super) fn memory_with(&self, more: usize) -> usize {
        let of_shard = |shard: &Shard| {
            shard.objects.memory() + shard.fetched_ms.as_ref().map_or(0, Chunks::memory)
        };
        self.0.iter().map(of_shard).sum::<usize>() + more * (size_of::<Object>() + size_of::<u64>())
    }
}

impl Shard {
    fn grow_to(&mut self, count: usize) {
        self.objects.grow_to(count, &Object::default());
        if let Some(times) = &mut self.fetched_ms {
            times.grow_to(count, &0);
        }
    }

    /// `places` are those of its own requests.
    fn visit_all(&mut self, batch: &Batch<'_>, places: &[u32], lots: &[Lot], top: u32) {
        let Self { objects, fetched_ms, visits } = self;
        visits.clear();
        visits.extend(places.iter().enumerate().map(|(index, &place)| {
            if let Some(&later) = places.get(index + PREFETCH_DISTANCE) {
                let object = &objects[batch.objects[later as usize].in_shard()];
                prefetch_index(std::slice::from_ref(object), 0);
                prefetch_index(batch.requests, later as usize);
            }
            let request = &batch.requests[place as usize];
            let replica = match lots[place as usize] {
                Lot::NoSize => return Visit::outside(VisitKind::NoSize, request),
                Lot::Refused => return Visit::outside(VisitKind::Refused, request),
                Lot::Replica(replica) => replica,
            };
            let number = batch.objects[place as usize].in_shard();
            let object = &mut objects[number];
            let mut visit = object.visit(request, top + place);
            if batch.is_counted {
                object.count(replica, visit.gap_ms);
            }
            if let Some(times) = fetched_ms {
                visit.is_fresh = visit.kind == VisitKind::Reuse && is_fresh(request, times[number]);
                if !visit.is_fresh {
                    times[number] = request.time_ms;
                }
            }
            visit
        }));
    }
}

fn is_fresh(request: &Request, fetched_ms: u64) -> bool {
    let Ok(max_age) = u64::try_from(request.max_age) else { return true };
    request.time_ms - fetched_ms <= max_age.saturating_mul(1000)
}
