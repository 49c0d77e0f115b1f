//! A cache that never has to evict, for want of room or of an index, and has no RAM. Every policy is alike then, and needs no queue.

use prefetch_index::prefetch_index;

use super::access::{Access, AccessKind, Served};
use super::model::Model;
use crate::traffic::DeviceUse;

const PREFETCH_DISTANCE: usize = 24;
/// A state below this is the count of an absent object's uses. Any other is this plus the time of its fetch.
const HELD: u64 = 1 << u8::BITS;

#[derive(Clone, Debug)]
pub(crate) struct Unlimited {
    min_uses: u64,
    /// There is one for each object.
    states: Vec<u64>,
    written_bytes: u64,
}

impl Unlimited {
    pub(crate) fn new(model: &Model) -> Self {
        Self { min_uses: model.min_uses.get().into(), states: Vec::new(), written_bytes: 0 }
    }

    /// It works as [`Cache::serve`](super::Cache::serve) does.
    pub(crate) fn serve(&mut self, accesses: &[Access], objects: usize, served: &mut Vec<Served>) {
        self.states.resize(objects.max(self.states.len()), 0);
        served.clear();
        served.extend(accesses.iter().enumerate().map(|(index, access)| {
            if let Some(later) = accesses.get(index + PREFETCH_DISTANCE) {
                prefetch_index(&self.states, later.object as usize);
            }
            self.serve_one(access)
        }));
    }

    #[inline(always)]
    fn serve_one(&mut self, access: &Access) -> Served {
        let state = &mut self.states[access.object as usize];
        let just_fetched = HELD + access.time_ms;
        let (served, new_state) = match access.kind {
            AccessKind::TooLarge | AccessKind::Expiry => (Served::Bypassed, 0),
            _ if *state >= HELD && access.finds_fresh(*state - HELD) => (Served::Hit, *state),
            _ if *state >= HELD => {
                (Served::Stale, if access.renews { just_fetched } else { *state })
            }
            AccessKind::Passed => (Served::Bypassed, *state),
            AccessKind::Refused => (Served::Miss, *state),
            AccessKind::Admitted if *state + 1 < self.min_uses => (Served::Miss, *state + 1),
            AccessKind::Admitted => (Served::Miss, just_fetched),
        };
        let was_held = std::mem::replace(state, new_state) >= HELD;
        let is_refetched = (served == Served::Stale) & access.refetches & access.renews;
        let is_written = (new_state >= HELD) & (!was_held | is_refetched);
        let mut written = u64::from(is_written) * access.room;
        if access.growth > 0 && was_held && new_state >= HELD {
            // Its size is not known here, so this may be off by a part of a block.
            written += access.growth;
        }
        self.written_bytes += written * u64::from(access.object_weight);
        served
    }

    /// It works as [`Cache::take_device_use`](super::Cache::take_device_use) does.
    pub(crate) fn take_device_use(&mut self) -> DeviceUse {
        DeviceUse { written_bytes: std::mem::take(&mut self.written_bytes), ram_hits: 0 }
    }

    /// A vector that grows may double.
    pub(crate) fn memory_with(objects: usize) -> usize {
        2 * objects * size_of::<u64>()
    }
}

#[test]
fn it_serves_as_a_simulated_cache_with_room_for_everything_does() {
    use rand::{Rng, SeedableRng};

    let mut random = rand_chacha::ChaCha8Rng::seed_from_u64(1);
    let kinds = [AccessKind::Refused, AccessKind::Passed, AccessKind::TooLarge, AccessKind::Expiry];
    let access = |time_ms: u64| Access {
        time_ms,
        room: 10,
        fresh_since_ms: time_ms.saturating_sub(1000 * random.random_range(0..4)),
        refetches: random.random(),
        renews: random.random(),
        object_weight: 1,
        object: random.random_range(0..20),
        kind: kinds.get(random.random_range(0..20)).copied().unwrap_or(AccessKind::Admitted),
        ..Access::default()
    };
    let accesses: Vec<_> = (0..500_000).step_by(100).map(access).collect();
    for spec in ["lru", "lru,min-uses=3", "fifo", "sieve", "s3fifo"] {
        let model: Model = spec.parse().unwrap();
        let [mut found, mut expected] = [Vec::new(), Vec::new()];
        let mut unlimited = Unlimited::new(&model);
        let mut simulated = model.empty_cache(model.never_full_size(200));
        unlimited.serve(&accesses, 20, &mut found);
        simulated.serve(&accesses, 20, &mut expected);
        assert!(found == expected, "{spec}");
        assert_eq!(unlimited.take_device_use(), simulated.take_device_use(), "{spec}");
    }
}
