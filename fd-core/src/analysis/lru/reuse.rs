//! What is found out about a request: first by its object, and then by the stack.

use crate::analysis::lru::stack::Amount;
use crate::analysis::origin::Fetches;
use crate::request::Request;

/// What a request's own object knows.
#[derive(Clone, Copy, Debug)]
pub(super) struct Visit {
    pub(super) kind: VisitKind,
    /// What goes to the top of the stack, and what leaves it. Either may be 0, for nothing.
    pub(super) size: u64,
    pub(super) old_size: u64,
    pub(super) old_position: u32,
    /// These three are as in [`Reuse`].
    pub(super) gap_ms: u64,
    pub(super) miss_bytes: u64,
    pub(super) is_fresh: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum VisitKind {
    NoSize,
    Refused,
    First,
    Reuse,
}

impl Visit {
    /// Of a request that leaves the stack as it is.
    pub(super) fn outside(kind: VisitKind, request: &Request) -> Self {
        let miss_bytes =
            if request.has_size() { request.size.unsigned_abs().max(request.bytes) } else { 0 };
        Self { kind, size: 0, old_size: 0, old_position: 0, gap_ms: 0, miss_bytes, is_fresh: false }
    }

    /// `above` is what was used since.
    #[inline(always)]
    pub(super) fn as_reuse(&self, above: Amount) -> Reuse {
        Reuse {
            gap_ms: self.gap_ms,
            distance: above + Amount::of(self.size),
            miss_bytes: self.miss_bytes,
            growth: self.size - self.old_size,
            is_fresh: self.is_fresh,
        }
    }
}

/// A request for an object that the stack holds.
#[derive(Clone, Copy, Debug, Default)]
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
}

/// 32 bits hold 136 years, and such a gap is as good as any longer one.
#[inline(always)]
pub(super) fn whole_seconds(gap_ms: u64) -> u32 {
    u32::try_from(gap_ms / 1000).unwrap_or(u32::MAX)
}
