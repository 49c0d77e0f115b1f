//! What goes into a simulated cache, and what comes out.

use crate::traffic::Traffic;

/// A [use](crate::trace::Use) with one model's rules applied, or else the end of an object's idle time.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Access {
    pub(crate) time_ms: u64,
    /// What the object itself takes of the cache.
    pub(crate) room: u64,
    pub(crate) miss_bytes: u64,
    /// A copy that was fetched before this is past its TTL.
    pub(crate) fresh_since_ms: u64,
    /// Whether such a copy costs what a miss does.
    pub(crate) refetches: bool,
    /// Whether it makes such a copy fresh.
    pub(crate) renews: bool,
    /// Whether the RAM holds the object, so that the disk is not asked for it.
    pub(crate) is_in_ram: bool,
    /// Whether any access of its cache can have a TTL.
    pub(crate) may_expire: bool,
    /// The rest are as in the use.
    pub(crate) growth: u64,
    pub(crate) weight: u32,
    pub(crate) object_weight: u32,
    pub(crate) object: u32,
    pub(crate) kind: AccessKind,
    pub(crate) logged_hit: Option<bool>,
    pub(crate) was_revalidated: bool,
    pub(crate) is_top_up: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum AccessKind {
    /// On a miss, the object enters.
    Admitted,
    /// On a miss, it does not enter this time.
    Refused,
    /// It is a range, and a miss goes to the origin as it is.
    Passed,
    /// It is over `max-object`, so it leaves if it has grown to that.
    TooLarge,
    /// This is no request: the object has been idle for too long, and leaves.
    #[default]
    Expiry,
}

/// What a cache did with an access. It fits in two bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Served {
    /// It missed, and no such request can fill it. An access that is no request gets this too.
    Bypassed,
    Miss,
    /// It held the object, but past its TTL.
    Stale,
    Hit,
}

impl Served {
    /// Reads the lowest two bits.
    #[inline(always)]
    pub(crate) fn of_bits(bits: u8) -> Self {
        match bits & 3 {
            0 => Self::Bypassed,
            1 => Self::Miss,
            2 => Self::Stale,
            _ => Self::Hit,
        }
    }
}

impl Access {
    #[inline(always)]
    pub(super) fn finds_fresh(&self, fetched_ms: u64) -> bool {
        fetched_ms >= self.fresh_since_ms
    }

    pub(super) fn has_ttl(&self) -> bool {
        self.fresh_since_ms > 0
    }

    /// Whether the real cache served it as a hit. A model with no TTL cannot foresee a revalidation, so
    /// for such a model that counts as a hit too.
    pub(crate) fn is_logged_as_fresh(&self) -> bool {
        self.logged_hit == Some(true) && !(self.was_revalidated && self.has_ttl())
    }

    #[inline(always)]
    pub(crate) fn is_request(&self) -> bool {
        self.kind != AccessKind::Expiry
    }

    /// A top-up was a hit in the cache below, so it is one here too, whatever it fetches.
    #[inline(always)]
    pub(crate) fn is_hit(&self, served: Served) -> bool {
        served == Served::Hit || self.is_top_up
    }

    /// The bytes that one such request makes the cache fetch. One that holds the object fetches only
    /// what that grew by, and a revalidation brings no body.
    #[inline(always)]
    pub(crate) fn fetched_bytes(&self, served: Served) -> u64 {
        let costs_a_miss = (served <= Served::Miss) | ((served == Served::Stale) & self.refetches);
        if costs_a_miss { self.miss_bytes } else { self.growth }
    }

    /// What the next tier gets for all the requests that this one stands for.
    #[inline(always)]
    pub(crate) fn fetched(&self, served: Served) -> Traffic {
        let weight = u64::from(self.weight);
        Traffic {
            requests: weight * u64::from(!self.is_hit(served)),
            bytes: weight * self.fetched_bytes(served),
        }
    }
}
