//! One request of a log, as a replay takes it.

use serde::{Deserialize, Serialize};

/// The number of bits that a request's time needs.
pub const TIME_BITS: u32 = 42;
/// Times are below this many milliseconds after 1970, which is in the year 2109.
pub const TIME_LIMIT_MS: u64 = 1 << TIME_BITS;
/// Sizes are below this, 1 PiB.
pub const SIZE_LIMIT: u64 = 1 << 50;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Request {
    /// Milliseconds since 1970.
    pub time_ms: u64,
    /// Requests with the same id are for the same object.
    pub id: u64,
    /// The size of the whole object. See [`Request::has_size`] for 0 and less.
    pub size: i64,
    /// What this request was sent: more than the size with headers, and less for a range.
    pub bytes: u64,
    /// The place in the logs under [`Ties::Order`], and the cpcode under [`Ties::Storelog`].
    pub tiebreak: i64,
    /// The CDN's content shard, as logged.
    pub serial: i64,
    /// How many seconds the object stays fresh. A negative number means no limit.
    pub max_age: i64,
    /// Whether the real cache had the object, if the log says.
    pub hit: Option<bool>,
    /// Whether `size` may be less than the whole, so that the object grows if it was smaller. With no
    /// size, the request is a use of the object at the size that an earlier one gave.
    pub may_grow: bool,
    pub ties: Ties,
    /// Whether a sample has it only because [its object is large](super::sample).
    pub is_extra: bool,
    /// Whether it comes from a cache that holds the object, and wants only what that has grown by.
    pub is_top_up: bool,
    /// Whether the real cache's hit took a request to the origin, which confirmed its copy.
    pub is_revalidated: bool,
    /// Whether `size` is only that of a range.
    pub size_is_a_part: bool,
    /// Whether it asked for a range, and not for the whole object.
    pub is_range: bool,
}

// A replay sorts and scans requests by the million, so each must stay within a cache line's size.
const _: () = assert!(size_of::<Request>() == 64);

impl Request {
    /// Whether the line itself gives a size. The object pass decides what one without it is worth.
    #[inline]
    pub fn has_size(&self) -> bool {
        self.size > 0
    }

    /// What its rule for [`Ties`] compares first.
    pub fn rank(&self) -> (i64, u64) {
        match self.ties {
            Ties::Order => (self.tiebreak, self.id),
            Ties::Storelog => (0, self.id),
        }
    }
}

/// How requests of the same millisecond are put in order.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Ties {
    /// By `tiebreak`, then by id and size, then by whatever else could change a result.
    #[default]
    Order,
    /// As the text `ID:size:bytes:cpcode:serial:max_age` sorts, byte by byte. This applies only
    /// if every request of the millisecond asks for it.
    Storelog,
}

/// With no status to go by, a request is taken for a range if it was sent only some of its object.
#[inline(always)]
pub fn looks_like_a_range(size: u64, sent_bytes: u64) -> bool {
    (0 < sent_bytes) & (sent_bytes < size)
}
