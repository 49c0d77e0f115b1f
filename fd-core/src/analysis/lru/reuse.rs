//! What the stack finds out about a request for an object that it holds.

use crate::analysis::lru::stack::Amount;
use crate::analysis::origin::Fetches;

#[derive(Clone, Copy, Debug)]
pub(super) struct Reuse {
    /// The time since the object's previous request.
    pub(super) gap_ms: u64,
    /// The stack distance, which includes the object itself.
    pub(super) distance: Amount,
    /// What a miss would fetch from the origin: the whole object, or more if more was sent.
    pub(super) miss_bytes: u64,
    /// What the object grew by. No earlier miss has fetched that part, so even a hit must.
    pub(super) growth: u64,
    /// False if the object was past its TTL, so that even a cache that held it asked the origin.
    pub(super) is_fresh: bool,
}

impl Reuse {
    /// What a cache that holds the object spares the origin.
    #[inline(always)]
    pub(super) fn spared(&self) -> Fetches {
        Fetches { requests: self.is_fresh.into(), bytes: self.miss_bytes - self.growth }
    }

    /// 32 bits hold 136 years, and such a gap is as good as any longer one.
    #[inline]
    pub(super) fn gap_seconds(&self) -> u32 {
        u32::try_from(self.gap_ms / 1000).unwrap_or(u32::MAX)
    }
}
