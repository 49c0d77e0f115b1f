//! One line of a log, as it travels through the shuffle and the sort.

use fd_settings::choices;
use foldhash::HashMap;

use super::names::{Place, push_text, take_text};
use crate::base::scramble;
use crate::post::PostError;
use crate::trace::TIME_BITS;
use crate::traffic::{Activity, TRAFFIC_PERIOD_SECONDS};

choices! {
    /// What the cache that wrote a log did with a request. Simultaneous lines go in this order, since
    /// a fetch ends, and so is logged, after the hits that it made possible.
    #[derive(PartialOrd, Ord)]
    pub enum CacheStatus as "STATUS" {
        Miss = "miss",
        /// The cache had an old copy, and fetched a new one
        Expired = "expired",
        /// The cache had an old copy, and the origin confirmed it. That costs a request, but no bytes
        Revalidated = "revalidated",
        /// The cache served an old copy without waiting for the origin
        Stale = "stale",
        Hit = "hit",
        /// The cache served what is no object, such as a redirect, an error or the answer to a `HEAD`
        OtherHit = "other hit",
        Uncacheable = "uncacheable",
        /// The line has no word, or one that says nothing of the cache, such as CloudFront's `Error`
        Unknown = "unknown",
    }
}

#[expect(
    clippy::derivable_impls,
    reason = "the macro that declares it takes no attribute on a choice"
)]
impl Default for CacheStatus {
    fn default() -> Self {
        Self::Unknown
    }
}

impl CacheStatus {
    /// Any other text is unknown.
    #[inline]
    pub fn named(name: &str) -> Self {
        Self::ALL.iter().copied().find(|status| status.name() == name).unwrap_or_default()
    }

    /// Whether the client was served the cache's own copy.
    #[inline]
    pub fn had_the_object(self) -> Option<bool> {
        match self {
            Self::Hit | Self::OtherHit | Self::Revalidated | Self::Stale => Some(true),
            Self::Miss | Self::Expired | Self::Uncacheable => Some(false),
            Self::Unknown => None,
        }
    }

    /// Whether the request used a copy of an object, or left one.
    #[inline]
    pub(super) fn is_use(self) -> bool {
        self <= Self::Hit
    }
}

/// Text that the log lacks is empty.
#[derive(Clone, Copy, Debug, Default)]
pub struct Line<'a> {
    pub time_ms: u64,
    pub status: CacheStatus,
    pub id: u64,
    /// It is the same for all the ids that differ only in their query.
    pub stem: u64,
    /// The whole object's size, or 0 if the line does not give that.
    pub size: u64,
    pub bytes: u64,
    pub max_age: Option<u64>,
    /// It orders lines that are otherwise equal.
    pub order: Option<i64>,
    pub site: &'a str,
    pub host: &'a str,
    pub path: &'a str,
    /// The parameters that are in the cache's key.
    pub query: &'a str,
    /// Its name from [`AgentNames`](super::AgentNames).
    pub agent: &'a str,
}

/// What is left of a line once it is packed.
pub(super) struct PackedLine<'a> {
    pub(super) status: CacheStatus,
    pub(super) id: u64,
    pub(super) stem: u64,
    pub(super) size: u64,
    pub(super) bytes: u64,
    pub(super) site: &'a [u8],
    pub(super) place: &'a [u8],
    pub(super) agent: &'a [u8],
    pub(super) query: &'a [u8],
}

impl Line<'_> {
    /// What lines are sorted by: a bucket of paths, and then the time. No line has the key 0.
    #[inline]
    pub fn key(&self) -> u64 {
        (scramble(self.stem) >> TIME_BITS).max(1) << TIME_BITS | self.time_ms
    }

    /// Appends all but its time. No path is kept, only its folders and its type.
    #[inline]
    pub fn pack(&self, out: &mut Vec<u8>) {
        out.push(self.status as u8);
        for number in [self.id, self.stem, self.size, self.bytes] {
            out.extend(number.to_le_bytes());
        }
        push_text(out, |out| out.extend(self.site.as_bytes()));
        push_text(out, |out| Place::pack(self.host, self.path, self.max_age, out));
        push_text(out, |out| out.extend(self.agent.as_bytes()));
        push_text(out, |out| out.extend(self.query.as_bytes()));
        out.extend(self.order.into_iter().flat_map(i64::to_be_bytes));
    }
}

impl<'a> PackedLine<'a> {
    #[inline]
    pub(super) fn read(packed: &'a [u8]) -> Option<Self> {
        let (status, rest) = packed.split_first()?;
        let (numbers, mut rest) = rest.split_first_chunk::<32>()?;
        let (numbers, _) = numbers.as_chunks();
        let number = |index: usize| u64::from_le_bytes(numbers[index]);
        Some(Self {
            status: *CacheStatus::ALL.get(usize::from(*status))?,
            id: number(0),
            stem: number(1),
            size: number(2),
            bytes: number(3),
            site: take_text(&mut rest)?,
            place: take_text(&mut rest)?,
            agent: take_text(&mut rest)?,
            query: take_text(&mut rest)?,
        })
    }
}

/// When some lines came. Each slot gets this from every part of the scan, under the key 0, so that it
/// knows the log's gaps before its first line.
#[derive(Debug, Default)]
pub struct Overview {
    by_period: HashMap<u64, Activity>,
}

impl Overview {
    #[inline]
    pub fn note(&mut self, time_ms: u64) {
        let second = time_ms / 1000;
        let new = Activity { first: second, last: second, requests: 0 };
        let activity = self.by_period.entry(second / TRAFFIC_PERIOD_SECONDS).or_insert(new);
        activity.first = activity.first.min(second);
        activity.last = activity.last.max(second);
        activity.requests += 1;
    }

    pub fn pack(&self, slot: usize) -> Result<Vec<u8>, PostError> {
        Ok(postcard::to_stdvec(&(slot, self.by_period.values().collect::<Vec<_>>()))?)
    }

    /// Gives the slot that it is for, and its activity.
    pub(super) fn read(packed: &[u8]) -> Result<(usize, Vec<Activity>), PostError> {
        Ok(postcard::from_bytes(packed)?)
    }
}
