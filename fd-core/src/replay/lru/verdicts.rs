//! Checks the ids against the log's own hits and misses.
//!
//! If the ids are finer than the real cache's key, it hits on ids that were never seen. If they are
//! coarser, it misses on ids that it has only just served.

use super::reuse::Reuse;
use crate::tables::Verdicts;

/// No cache has evicted an object that was served this recently, in time and in other objects.
const JUST_SERVED_MS: u64 = 60_000;
const JUST_SERVED_OBJECTS: u64 = 100;

#[derive(Debug, Default)]
pub(super) struct VerdictCounter {
    sums: Verdicts,
    requests: u64,
    /// The sums at the last two powers of two of `requests`, the older first.
    earlier: [Verdicts; 2],
}

impl VerdictCounter {
    /// Unless `is_reuse`, it is an object's first request, and `reuse` means nothing.
    #[inline(always)]
    pub(super) fn count(&mut self, is_hit: bool, is_reuse: bool, reuse: &Reuse) {
        let is_repeat = is_reuse
            & (reuse.gap_ms <= JUST_SERVED_MS)
            & (reuse.distance.objects <= JUST_SERVED_OBJECTS);
        self.sums.late_hits += u64::from(is_hit);
        self.sums.late_hits_on_new_ids += u64::from(is_hit & !is_reuse);
        self.sums.quick_repeats += u64::from(is_repeat);
        self.sums.quick_repeats_missed += u64::from(is_repeat & !is_hit);
        self.requests += 1;
        if self.requests.is_power_of_two() {
            self.earlier = [self.earlier[1], self.sums];
        }
    }

    /// The real cache was warm when the log began, so the first quarter to half of its hits is left out.
    pub(super) fn finish(&self) -> Verdicts {
        let [early, _] = self.earlier;
        Verdicts {
            late_hits: self.sums.late_hits - early.late_hits,
            late_hits_on_new_ids: self.sums.late_hits_on_new_ids - early.late_hits_on_new_ids,
            ..self.sums
        }
    }
}
