//! What is found out about a request: first by its object, and then by the stack.

use super::stack::Amount;
use crate::traffic::Traffic;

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
    NoUse,
    Refused,
    First,
    Reuse,
}

impl Visit {
    /// Makes the visit of a request that leaves the stack as it is.
    pub(super) fn outside(kind: VisitKind, miss_bytes: u64) -> Self {
        Self { kind, size: 0, old_size: 0, old_position: 0, gap_ms: 0, miss_bytes, is_fresh: false }
    }

    /// `above` is what was used since.
    #[inline(always)]
    pub(super) fn as_reuse(&self, above: Amount) -> Reuse {
        Reuse {
            gap_ms: self.gap_ms,
            miss_bytes: self.miss_bytes,
            is_fresh: self.is_fresh,
            ..Reuse::below(above, self.size, self.size - self.old_size)
        }
    }
}

/// A request for an object that the stack holds.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Reuse {
    /// The time since the object's previous request.
    pub(super) gap_ms: u64,
    /// The stack distance, which includes the object itself at its new size.
    pub(super) distance: Amount,
    /// What a miss would fetch from the origin: the whole object, or more if more was sent.
    pub(super) miss_bytes: u64,
    /// What the object grew by. No earlier miss has fetched that part, so even a hit must.
    pub(super) growth: u64,
    /// It is false if the object was past its TTL, so that even a cache that held it asked the origin.
    pub(super) is_fresh: bool,
}

impl Reuse {
    /// Makes a fresh reuse of an object that has just grown by `growth` to `size`. The caller fills
    /// in its gap and its bytes.
    #[inline(always)]
    pub(super) fn below(above: Amount, size: u64, growth: u64) -> Self {
        Self {
            gap_ms: 0,
            distance: above + Amount::of(size),
            miss_bytes: 0,
            growth,
            is_fresh: true,
        }
    }

    /// What a cache that holds the object spares the origin.
    #[inline(always)]
    pub(super) fn spared(&self) -> Traffic {
        Traffic { requests: self.is_fresh.into(), bytes: self.miss_bytes - self.growth }
    }
}

/// 32 bits hold 136 years, and such a gap is as good as any longer one.
#[inline(always)]
pub(super) fn whole_seconds(gap_ms: u64) -> u32 {
    u32::try_from(gap_ms / 1000).unwrap_or(u32::MAX)
}
