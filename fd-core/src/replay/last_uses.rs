//! What a replay hands on to the next night's: one row for each object, in order of last use.
//!
//! An LRU cache of any size holds the objects that were used last, so replaying just those rows leaves
//! every such cache as the whole log did. Other models remember more, and are only approximated.

use prefetch_index::prefetch_index;

use crate::base::chunks::Chunks;
use crate::trace::{Request, Use};

const PREFETCH_DISTANCE: usize = 32;
pub(super) const BYTES_PER_OBJECT: usize = size_of::<Entry>() + size_of::<(u64, u32)>();

/// An object as its last request left it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct LastUse {
    pub id: u64,
    pub size: u64,
    pub time_ms: u64,
    /// When an unlimited cache last fetched or revalidated it.
    pub fetched_ms: u64,
    /// Whether a sample has it only because it is large.
    pub is_extra: bool,
    /// Whether every use was of a range, so that a cache that passes those on has never stored it.
    pub has_only_ranges: bool,
}

impl LastUse {
    pub(super) fn request(&self) -> Request {
        Request {
            time_ms: self.time_ms,
            id: self.id,
            size: self.size.cast_signed(),
            max_age: -1,
            is_extra: self.is_extra,
            is_range: self.has_only_ranges,
            ..Request::default()
        }
    }
}

/// What the stack needs besides, to stay true for a cache that is smaller than some objects. An object
/// that has outgrown such a cache may have evicted others first, which no last use shows.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Growths {
    /// The growths of objects up to this size were not noted.
    pub floor: u64,
    pub largest_grown: u64,
    /// Each has the number of last uses before a growth, and the sum of the old sizes up to and including it.
    pub old_bytes: Vec<(u32, u64)>,
}

/// The caches of one server at the end of a replay.
#[derive(Debug, Default)]
pub struct CacheState {
    objects: Chunks<Entry>,
    /// These are the objects' numbers, each after the number of its last use, in the order of those.
    order: Vec<(u64, u32)>,
    pub growths: Growths,
}

impl CacheState {
    /// The oldest comes first.
    pub fn last_uses(&self) -> impl Iterator<Item = LastUse> {
        self.order.iter().map(|(_, object)| self.objects[*object as usize].last_use)
    }
}

#[derive(Clone, Copy, Debug, Default)]
struct Entry {
    last_use: LastUse,
    /// Uses are numbered from 1, so this is 0 for an object that has had none.
    use_number: u64,
}

/// Follows each object's last use.
#[derive(Debug, Default)]
pub(super) struct LastUses {
    objects: Chunks<Entry>,
    uses: u64,
}

impl LastUses {
    pub(super) fn restore(&mut self, last_uses: &[LastUse], uses: &[Use], object_bound: usize) {
        self.objects.grow_to(object_bound, &Entry::default());
        for (last_use, one) in last_uses.iter().zip(uses) {
            self.uses += 1;
            self.objects[one.object.index()] = Entry { last_use: *last_use, use_number: self.uses };
        }
    }

    pub(super) fn note(&mut self, requests: &[Request], uses: &[Use], object_bound: usize) {
        self.objects.grow_to(object_bound, &Entry::default());
        for (index, (request, one)) in requests.iter().zip(uses).enumerate() {
            if let Some(later) = uses.get(index + PREFETCH_DISTANCE) {
                prefetch_index(std::slice::from_ref(&self.objects[later.object.index()]), 0);
            }
            if !one.counts() {
                continue;
            }
            let entry = &mut self.objects[one.object.index()];
            let is_fresh = entry.use_number > 0 && one.finds_fresh(entry.last_use.fetched_ms);
            let had_only_ranges = entry.use_number == 0 || entry.last_use.has_only_ranges;
            self.uses += 1;
            entry.use_number = self.uses;
            entry.last_use = LastUse {
                id: request.id,
                size: one.size,
                time_ms: one.time_ms,
                fetched_ms: if is_fresh { entry.last_use.fetched_ms } else { one.time_ms },
                is_extra: request.is_extra,
                has_only_ranges: had_only_ranges && one.is_range,
            };
        }
    }

    pub(super) fn into_state(self, growths: Growths) -> CacheState {
        let numbered = self.objects.iter().map(|entry| entry.use_number).zip(0..);
        let mut order = Vec::with_capacity(self.objects.len());
        order.extend(numbered.filter(|(use_number, _)| *use_number > 0));
        order.sort_unstable_by_key(|(use_number, _)| *use_number);
        CacheState { objects: self.objects, order, growths }
    }

    /// The most that it holds after `more` further uses, and once it has been sorted.
    pub(super) fn memory_with(&self, more: usize) -> usize {
        let objects = self.objects.len() + more;
        self.objects.memory() + more * size_of::<Entry>() + objects * size_of::<(u64, u32)>()
    }
}
