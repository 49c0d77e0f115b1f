//! A request, once its object is known.

use super::request::Request;
use super::stripes::STRIPES;
use crate::traffic::Traffic;

/// One use of an object. It is what every cache takes, and what a miss passes to the next tier.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Use {
    /// Milliseconds since 1970.
    pub time_ms: u64,
    /// The object's size as of this request. It is 0 if no request has given one, and then this is
    /// [no use at all](Self::counts).
    pub size: u64,
    /// What the object grew by with this request, which is all of it the first time. Even a cache
    /// that holds the object must fetch this part.
    pub growth: u64,
    /// What the client was sent: more than the size with headers, and less for a range.
    pub sent_bytes: u64,
    pub object: ObjectNumber,
    /// How many seconds the object stays fresh. The largest number is 136 years, and means no limit.
    pub max_age: u32,
    /// How many requests it stands for, and how many objects its object does. They are 1 outside a sample.
    pub weight: u32,
    pub object_weight: u32,
    /// Whether the real cache had the object, if the log says.
    pub logged_hit: Option<bool>,
    /// Whether that hit still took a request to the origin.
    pub was_revalidated: bool,
    /// Whether the object grew to the size of a range, and so may be larger still.
    pub guesses_size: bool,
    /// Whether it is a [top-up](super::Request::is_top_up) for a cache below.
    pub is_top_up: bool,
    pub is_range: bool,
}

impl Use {
    /// The use that a request makes of an object that has just grown to this size, outside any sample.
    #[inline(always)]
    pub(crate) fn of(request: &Request, object: ObjectNumber, size: u64, growth: u64) -> Self {
        Self {
            time_ms: request.time_ms,
            size,
            growth,
            sent_bytes: request.bytes,
            object,
            max_age: u32::try_from(request.max_age).unwrap_or(u32::MAX),
            weight: 1,
            object_weight: 1,
            logged_hit: request.hit,
            guesses_size: request.size_is_a_part & (growth > 0),
            was_revalidated: request.is_revalidated,
            is_top_up: request.is_top_up,
            is_range: request.is_range,
        }
    }

    /// A request for an object of unknown size enters no cache and is not traffic. It keeps its
    /// place among the uses, since it counts toward a descriptor's duration and distinct objects.
    #[inline(always)]
    pub fn counts(&self) -> bool {
        self.size > 0
    }

    /// Whether a copy from that time is still within its TTL. It may have been fetched after this
    /// use, if it is from the night before and this line came late.
    #[inline(always)]
    pub(crate) fn finds_fresh(&self, fetched_ms: u64) -> bool {
        self.time_ms <= fetched_ms + u64::from(self.max_age) * 1000
    }

    /// What a miss fetches: the whole object, or more if more was sent.
    #[inline(always)]
    pub fn miss_bytes(&self) -> u64 {
        self.size.max(self.sent_bytes)
    }

    /// What the clients that it stands for asked for. With no cache, that is also what is fetched.
    #[inline(always)]
    pub fn demand(&self) -> Traffic {
        let weight = u64::from(self.weight);
        Traffic { requests: weight, bytes: weight * self.sent_bytes }
    }
}

/// An object's number within one replay. Numbers start near 0, and leave few gaps.
///
/// An analysis keeps what it knows of objects in arrays by this number, so it needs no hash table.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ObjectNumber(pub(crate) u32);

impl ObjectNumber {
    #[inline]
    pub fn index(self) -> usize {
        self.0 as usize
    }

    #[inline]
    pub(crate) fn new(stripe: usize, in_stripe: u32) -> Self {
        Self(in_stripe * STRIPES as u32 + stripe as u32)
    }

    /// How many of its stripe's objects came before it.
    #[inline]
    pub(crate) fn in_stripe(self) -> usize {
        self.index() / STRIPES
    }
}
