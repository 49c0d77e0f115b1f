//! What is remembered of each object, whatever else is requested.
//!
//! An object's size is the exception: the stack sums sizes, so it alone keeps them.

use prefetch_index::prefetch_index;

use crate::request::{ObjectNumber, Request};

/// Objects live in segments of this many, so that growing never copies them all.
const SEGMENT_LEN: usize = 1 << 16;

/// The fields keep their order, so that prefetching the first and the last covers them all.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub(super) struct Object {
    pub(super) last_used_ms: u64,
    /// The lowest two bits say which replicas have served it. The rest count its requests.
    requests_and_replicas: u64,
    /// The sum of its counted gaps, in seconds.
    gap_sum: u32,
    /// Its place in the stack. It is kept here because that saves a cache miss for each request.
    pub(super) position: u32,
}

impl Object {
    const OUTSIDE_STACK: u32 = u32::MAX;
    const REPLICA_BITS: u32 = 2;
    const BOTH_REPLICAS: u64 = 0b11;
    const NEW: Self = Self {
        last_used_ms: 0,
        requests_and_replicas: 0,
        gap_sum: 0,
        position: Self::OUTSIDE_STACK,
    };

    #[inline]
    pub(super) fn is_in_stack(&self) -> bool {
        self.position != Self::OUTSIDE_STACK
    }

    /// The draw's lowest bit names the replica that served the request.
    #[inline]
    pub(super) fn count_request(&mut self, draw: u32) {
        self.requests_and_replicas += 1 << Self::REPLICA_BITS;
        self.requests_and_replicas |= 1 << (draw & 1);
    }

    #[inline]
    pub(super) fn count_gap(&mut self, seconds: u32) {
        self.gap_sum = self.gap_sum.saturating_add(seconds);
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

/// Every object, by number.
#[derive(Debug, Default)]
pub(super) struct Objects {
    segments: Vec<Vec<Object>>,
    count: usize,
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

    #[inline(always)]
    pub(super) fn get(&self, number: ObjectNumber) -> &Object {
        &self.segments[number.index() / SEGMENT_LEN][number.index() % SEGMENT_LEN]
    }

    #[inline(always)]
    pub(super) fn get_mut(&mut self, number: ObjectNumber) -> &mut Object {
        &mut self.segments[number.index() / SEGMENT_LEN][number.index() % SEGMENT_LEN]
    }

    /// An object may lie across two cache lines, so this asks for both of its ends.
    #[inline(always)]
    pub(super) fn prefetch(&self, number: ObjectNumber) {
        let object = self.get(number);
        prefetch_index(std::slice::from_ref(&object.last_used_ms), 0);
        prefetch_index(std::slice::from_ref(&object.position), 0);
    }

    /// Adds objects, outside the stack, until there are `count`.
    pub(super) fn grow_to(&mut self, count: usize) {
        self.segments.resize_with(count.div_ceil(SEGMENT_LEN), Vec::new);
        let first_with_room = self.count / SEGMENT_LEN;
        for (index, segment) in self.segments.iter_mut().enumerate().skip(first_with_room) {
            let first_number = index * SEGMENT_LEN;
            let capacity = SEGMENT_LEN.min(capacity_for(count) - first_number);
            segment.reserve_exact(capacity - segment.len());
            segment.resize(SEGMENT_LEN.min(count - first_number), Object::NEW);
        }
        self.count = count;
    }

    pub(super) fn memory_with(&self, more: usize) -> usize {
        capacity_for(self.count + more) * size_of::<Object>()
    }
}

/// The first segment grows by doubling, since most caches of a large run are small.
fn capacity_for(count: usize) -> usize {
    if count < SEGMENT_LEN {
        count.next_power_of_two()
    } else {
        count.next_multiple_of(SEGMENT_LEN)
    }
}

/// When each object was last fetched or revalidated, in milliseconds.
#[derive(Debug, Default)]
pub(super) struct FetchTimes(Vec<u64>);

impl FetchTimes {
    pub(super) fn grow_to(&mut self, count: usize) {
        self.0.resize(count, 0);
    }

    #[inline]
    pub(super) fn fetch(&mut self, number: ObjectNumber, request: &Request) {
        self.0[number.index()] = request.time_ms;
    }

    /// Returns whether the cached copy was fresh. A stale one is fresh from this request on.
    #[inline]
    pub(super) fn revalidate(&mut self, number: ObjectNumber, request: &Request) -> bool {
        let Ok(max_age) = u64::try_from(request.max_age) else { return true };
        let age_ms = request.time_ms - self.0[number.index()];
        let is_fresh = age_ms <= max_age.saturating_mul(1000);
        if !is_fresh {
            self.fetch(number, request);
        }
        is_fresh
    }

    pub(super) fn memory_with(&self, more: usize) -> usize {
        self.0.capacity().max(self.0.len() + more) * size_of::<u64>()
    }
}
