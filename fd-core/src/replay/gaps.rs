//! Reuses summed by gap: the rows of a descriptor.

use foldhash::HashMap;

use super::stack::Amount;
use crate::descriptor::narrow;
use crate::{Row, TooLarge, Traffic};

/// Spares each of a large run's many small caches a dozen doublings.
const FIRST_ROOM: usize = 4096;
const AHEAD: usize = 12;

#[derive(Clone, Copy, Debug)]
pub(super) struct Reuse {
    pub(super) gap_ms: u64,
    /// Includes the object itself.
    pub(super) distance: Amount,
    /// What a miss would cost the origin.
    pub(super) bytes: u64,
    /// What the object grew by. No earlier miss has paid for that, so even a hit does.
    pub(super) growth: u64,
    pub(super) fresh: bool,
}

impl Reuse {
    pub(super) fn gap(&self) -> u32 {
        // Times have 42 bits, and a gap of 136 years is as good as any longer one.
        u32::try_from(self.gap_ms / 1000).unwrap_or(u32::MAX)
    }
}

#[derive(Debug, Default)]
pub(super) struct Gaps {
    /// Kept apart from the sums so that it stays in the processor's cache.
    places: HashMap<u32, u32>,
    sums: Vec<Sums>,
    /// Bytes and requests.
    transitions: Vec<(u64, u64)>,
    places_of_reuses: Vec<u32>,
}

/// One cache line.
#[derive(Clone, Copy, Debug, Default)]
#[repr(align(64))]
struct Sums {
    distance_bytes: u128,
    distance_objects: u128,
    reuses: u64,
    fresh: u64,
    bytes: u64,
}

impl Gaps {
    pub(super) fn add(&mut self, reuses: &[Reuse]) {
        if self.sums.is_empty() {
            self.sums.reserve(FIRST_ROOM);
            self.places.reserve(FIRST_ROOM);
        }
        self.places_of_reuses.clear();
        for reuse in reuses {
            let place = *self.places.entry(reuse.gap()).or_insert_with(|| {
                self.sums.push(Sums::default());
                self.sums.len() as u32 - 1
            });
            self.places_of_reuses.push(place);
        }
        for (number, (reuse, &place)) in reuses.iter().zip(&self.places_of_reuses).enumerate() {
            if let Some(&later) = self.places_of_reuses.get(number + AHEAD) {
                prefetch_index::prefetch_index(&self.sums, later as usize);
            }
            let sums = &mut self.sums[place as usize];
            // A descriptor gives distance 0 to an object that is requested twice in a row.
            if reuse.distance.objects > 1 {
                sums.distance_bytes += u128::from(reuse.distance.bytes);
                sums.distance_objects += u128::from(reuse.distance.objects);
            }
            sums.reuses += 1;
            sums.fresh += u64::from(reuse.fresh);
            sums.bytes += reuse.bytes;
        }
    }

    /// Counts only if the gap has a row.
    pub(super) fn add_transition(&mut self, gap: u32, size: u64) {
        if let Some(&place) = self.places.get(&gap) {
            self.transitions.resize(self.sums.len(), (0, 0));
            let (bytes, requests) = &mut self.transitions[place as usize];
            (*bytes, *requests) = (*bytes + size, *requests + 1);
        }
    }

    pub(super) fn rows(self) -> Result<Vec<Row>, TooLarge> {
        let mut places: Vec<_> = self.places.into_iter().collect();
        places.sort_unstable_by_key(|(gap, _)| *gap);
        let row = |(gap, place): (u32, u32)| {
            let Sums { distance_bytes, distance_objects, reuses, fresh, bytes } =
                self.sums[place as usize];
            let (transition_bytes, transition_requests) =
                self.transitions.get(place as usize).copied().unwrap_or_default();
            let traffic = Traffic { requests: fresh, bytes, transition_bytes, transition_requests };
            Ok(Row {
                gap: gap.into(),
                distance_mib: narrow(distance_bytes / u128::from(reuses))? >> 20,
                distance_objects: narrow(distance_objects / u128::from(reuses))?,
                traffic,
            })
        };
        places.into_iter().map(row).collect()
    }

    pub(super) fn memory(&self) -> usize {
        self.sums.capacity() * (size_of::<Sums>() + size_of::<(u64, u64)>())
            + self.places.capacity() * 10
    }
}
