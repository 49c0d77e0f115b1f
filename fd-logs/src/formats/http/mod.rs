//! What all HTTP logs share: which responses a cache could serve, and how large their objects are.

mod identity;
mod range;
mod signatures;

use std::num::NonZeroU64;

use fd_core::explain::CacheStatus;

pub(super) use self::identity::{CacheKey, Identity};
pub(super) use self::range::ByteRange;
use super::options::Options;
use crate::field::integer;
use crate::record::{Record, Reject, Skip};
use crate::slices::{DEFAULT_SLICE, MAX_SLICES, Slices};
use crate::url::Url;
use crate::verdict::{is_edges_own_answer, status_of};
use crate::witness::is_get;

/// What the user's settings say about which responses are kept, and in what form.
#[derive(Clone, Copy)]
pub(super) struct Keeping {
    slice: Option<NonZeroU64>,
    keeps_uncacheable: bool,
}

impl Keeping {
    pub(super) fn new(options: &Options) -> Self {
        Self { slice: options.slice, keeps_uncacheable: options.explains }
    }
}

/// What a log says about one response. Text that it lacks is empty.
#[derive(Default)]
pub(super) struct Response<'a> {
    pub(super) method: &'a [u8],
    pub(super) status: &'a [u8],
    /// The cache's word for what it did, which counts unless some other field has `marked` that.
    pub(super) verdict: &'a [u8],
    pub(super) marked: Option<CacheStatus>,
    pub(super) url: Url<'a>,
    /// The whole object's size.
    pub(super) size: Option<u64>,
    /// Whether a vendor says that it is, and not only a column's name.
    pub(super) is_size_sure: bool,
    /// The `Content-Length` header, which for a range is the range's length.
    pub(super) length: Option<u64>,
    pub(super) sent: Option<u64>,
    pub(super) range: Option<ByteRange>,
}

impl<'a> Response<'a> {
    /// Keeps a cacheable `GET` with status 200, 206 or 304.
    #[inline(always)]
    pub(super) fn fill_all_but_id(
        &self,
        keeping: Keeping,
        record: &mut Record<'a>,
    ) -> Result<(), Reject> {
        let slice = keeping.slice;
        if !self.status.is_empty() {
            let invalid = || Reject::field("status", self.status, "an HTTP status");
            record.status = Some(status_code(self.status).ok_or_else(invalid)?);
        }
        if !self.method.is_empty() && !is_get(self.method) {
            return self.fill_uncacheable(Skip::Method, keeping, record);
        }
        if !matches!(record.status, None | Some(200 | 206 | 304)) {
            return self.fill_uncacheable(Skip::Status, keeping, record);
        }
        let verdict = self.cache_status();
        match verdict {
            Some(CacheStatus::Uncacheable) => {
                return self.fill_uncacheable(Skip::Uncacheable, keeping, record);
            }
            Some(verdict) => record.hit = verdict.had_the_object(),
            None => record.unknown_verdict = self.verdict,
        }
        record.is_revalidated = verdict == Some(CacheStatus::Revalidated);
        record.verdict = verdict.unwrap_or_default();
        // A cache that keeps slices stores each whole, whatever its client asked for.
        let has_range = self.range.is_some().then_some(true);
        record.is_range = if slice.is_some() {
            Some(false)
        } else {
            record.status.map(|code| code == 206).or(has_range)
        };
        record.host = self.url.host;
        record.path = self.url.path;
        match record.status {
            Some(304) => self.size_as_not_modified(slice, record),
            Some(206) => self.size_as_range(slice, record)?,
            None if self.range.is_some() => self.size_as_range(slice, record)?,
            _ => self.size_as_whole(slice, record)?,
        }
        // Any line may be a range or a cut-off download, and an object may be replaced by a larger one.
        // Of the lines with no size, only a 304 is known to be a use of its object.
        record.size_may_grow = record.size > 0 || record.status == Some(304);
        if record.slices.as_ref().is_some_and(|slices| slices.count() > MAX_SLICES) {
            return Err(Reject::Fatal(format!("it has over {MAX_SLICES} slices; raise --slice")));
        }
        Ok(())
    }

    #[inline(always)]
    fn cache_status(&self) -> Option<CacheStatus> {
        if self.marked.is_some() { self.marked } else { status_of(self.verdict) }
    }

    /// Only an explanation keeps a request that is no use of an object.
    fn fill_uncacheable(
        &self,
        reason: Skip,
        keeping: Keeping,
        record: &mut Record<'a>,
    ) -> Result<(), Reject> {
        if !keeping.keeps_uncacheable
            || is_edges_own_answer(self.verdict)
            || self.url.path.is_empty()
        {
            return Err(reason.into());
        }
        let is_hit = matches!(self.cache_status(), Some(CacheStatus::Hit | CacheStatus::Stale));
        record.verdict = if is_hit { CacheStatus::OtherHit } else { CacheStatus::Uncacheable };
        record.hit = Some(is_hit);
        record.bytes = self.sent.or(self.length).or(self.size).unwrap_or(0);
        record.host = self.url.host;
        record.path = self.url.path;
        Ok(())
    }

    /// It has no body, so what it sent says nothing about the object. With a size of 0, the replay
    /// takes the size of an earlier request.
    fn size_as_not_modified(&self, slice: Option<NonZeroU64>, record: &mut Record<'_>) {
        let largest = slice.map_or(u64::MAX, NonZeroU64::get);
        record.size = self.size.unwrap_or(0).min(largest).cast_signed();
        record.bytes = self.sent.unwrap_or(0);
    }

    #[inline]
    fn size_as_whole(
        &self,
        slice: Option<NonZeroU64>,
        record: &mut Record<'_>,
    ) -> Result<(), Skip> {
        let whole = self.size.or(self.length).or(self.sent).ok_or(Skip::NoSize)?;
        record.size = whole.cast_signed();
        record.bytes = self.sent.unwrap_or(whole);
        if let Some(size) = slice.filter(|slice| whole > slice.get()) {
            let sent = 0..record.bytes.min(whole);
            record.slices = Some(Slices { size, sent, known_length: whole });
        }
        Ok(())
    }

    fn size_as_range(
        &self,
        slice: Option<NonZeroU64>,
        record: &mut Record<'_>,
    ) -> Result<(), Skip> {
        let stated_length = self.length.or(self.range.and_then(ByteRange::length));
        let sent = self.sent.or(stated_length).or(self.size).ok_or(Skip::NoSize)?;
        // A size that ends before the range does, or that is no more than was sent, is the response's own.
        let end = self.range.map_or(sent + 1, |range| range.first + stated_length.unwrap_or(1));
        let size = self.size.filter(|size| self.is_size_sure || *size >= end);
        let whole = self.range.and_then(|range| range.whole).or(size);
        record.size = whole.or(self.size).or(self.length).unwrap_or(sent).cast_signed();
        record.bytes = sent;
        let Some(range) = self.range.filter(|_| slice.is_some() || whole.is_none()) else {
            record.hides_size = slice.is_some();
            record.size_is_a_part = whole.is_none() && slice.is_none();
            return Ok(());
        };
        // The bytes sent may include headers.
        let body = stated_length.map_or(sent, |length| sent.min(length));
        let slices = Slices {
            size: slice.unwrap_or(DEFAULT_SLICE),
            sent: range.first..range.first + body,
            known_length: whole.unwrap_or(range.first + stated_length.unwrap_or(body)),
        };
        record.hides_size = whole.is_none() && (slice.is_none() || !slices.are_all_full());
        record.slices = Some(slices);
        Ok(())
    }
}

#[inline(always)]
pub(super) fn status_code(status: &[u8]) -> Option<u16> {
    if let [hundreds @ b'0'..=b'9', tens @ b'0'..=b'9', ones @ b'0'..=b'9']
    | [hundreds @ b'0'..=b'9', tens @ b'0'..=b'9', ones @ b'0'..=b'9', b' ', b'A'..=b'Z', ..] =
        status
    {
        let digit = |byte: &u8| u16::from(byte - b'0');
        return Some(100 * digit(hundreds) + 10 * digit(tens) + digit(ones));
    }
    // HAProxy writes -1 where it sent no response.
    integer(status).and_then(|code| code.max(0).try_into().ok()).filter(|code| *code < 1000)
}
