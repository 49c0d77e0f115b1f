//! Requests as they travel through the shuffle and the sort, in as few columns as they can.
//!
//! ```text
//! key     class, or its name's hash, and shard (22 bits) │ milliseconds since 1970 (42 bits)
//! id      the object
//! size    flags                                          │ the object's size (50 bits)
//! ```
//!
//! One 64-bit key sorts five times as fast as class and time apart. The other columns are there only
//! if the replay needs them.

use std::ops::Range;

use datafusion::arrow::array::{AsArray, RecordBatch, StringArray};
use datafusion::arrow::datatypes::{ArrowPrimitiveType, Int64Type, UInt64Type};
use datafusion::error::Result;
use fd_core::Threads;
use fd_core::trace::{
    Request, SIZE_LIMIT, Server, Shards, TIME_BITS, TIME_LIMIT_MS, Ties, TrueTotal,
};
use fd_core::traffic::Traffic;
use rayon::prelude::*;

use crate::error::failure;
use crate::parcels::ROUTE;

pub(crate) const KEY: &str = "key";
pub(crate) const ID: &str = "id";
pub(crate) const SIZE: &str = "size";
pub(crate) const BYTES: &str = "bytes";
pub(crate) const TIEBREAK: &str = "tiebreak";
pub(crate) const SERIAL: &str = "serial";
pub(crate) const MAX_AGE: &str = "max_age";
pub(crate) const WEIGHT: &str = "weight";
/// The class, where the key has only its hash.
pub(crate) const NAME: &str = "name";

/// This starts the name of a column that only `--keep-requests` needs.
pub(crate) const DETAIL: &str = "detail:";

pub(crate) const NO_MAX_AGE: i64 = -1;
pub(crate) const NOT_SAMPLED: i64 = 0;

pub(crate) const HAS_VERDICT: u64 = SIZE_LIMIT;
pub(crate) const HIT: u64 = SIZE_LIMIT << 1;
pub(crate) const MAY_GROW: u64 = SIZE_LIMIT << 2;
pub(crate) const TIES_AS_TEXT: u64 = SIZE_LIMIT << 3;
pub(crate) const IS_MISS: u64 = SIZE_LIMIT << 4;
pub(crate) const IS_EXTRA: u64 = SIZE_LIMIT << 5;
/// The row is no request, but a [`Notice`].
pub(crate) const IS_NOTICE: u64 = SIZE_LIMIT << 6;
pub(crate) const IS_TOP_UP: u64 = SIZE_LIMIT << 7;
pub(crate) const REVALIDATED: u64 = SIZE_LIMIT << 8;
pub(crate) const SIZE_IS_A_PART: u64 = SIZE_LIMIT << 9;
pub(crate) const IS_CLASS_START: u64 = SIZE_LIMIT << 10;
pub(crate) const IS_RANGE: u64 = SIZE_LIMIT << 11;

/// How many values the key has room for above its time.
pub(super) const GROUPS: u64 = 1 << (u64::BITS - TIME_BITS);

/// What the scan tells a replay, beside its requests.
pub(super) enum Notice {
    /// It is [a total](super::draw) of a sample's log.
    Total(TrueTotal),
    /// The shard's class [had a line](super::class_starts) at this time.
    ClassStart { time_ms: u64 },
}

pub(super) struct Packed<'a> {
    pub(super) key: &'a [u64],
    pub(super) id: &'a [u64],
    pub(super) size: &'a [u64],
    bytes: Option<&'a [i64]>,
    tiebreak: Option<&'a [i64]>,
    serial: Option<&'a [i64]>,
    max_age: Option<&'a [i64]>,
    pub(super) weight: Option<&'a [i64]>,
    pub(super) name: Option<&'a StringArray>,
    /// Only a sample or a class in shards has notices.
    pub(super) may_have_notices: bool,
}

impl<'a> Packed<'a> {
    pub(super) fn of(batch: &'a RecordBatch) -> Result<Self> {
        Self::find_columns(batch).ok_or_else(|| failure("a replay's input is not packed requests"))
    }

    fn find_columns(batch: &'a RecordBatch) -> Option<Self> {
        fn values<'a, T: ArrowPrimitiveType>(
            batch: &'a RecordBatch,
            name: &str,
        ) -> Option<&'a [T::Native]> {
            Some(batch.column_by_name(name)?.as_primitive_opt::<T>()?.values())
        }
        let signed = |name| values::<Int64Type>(batch, name);
        Some(Self {
            key: values::<UInt64Type>(batch, KEY)?,
            id: values::<UInt64Type>(batch, ID)?,
            size: values::<UInt64Type>(batch, SIZE)?,
            bytes: signed(BYTES),
            tiebreak: signed(TIEBREAK),
            serial: signed(SERIAL),
            max_age: signed(MAX_AGE),
            weight: signed(WEIGHT),
            name: batch.column_by_name(NAME).and_then(|names| names.as_string_opt()),
            may_have_notices: [WEIGHT, ROUTE]
                .iter()
                .any(|name| batch.column_by_name(name).is_some()),
        })
    }

    /// The bits of the row's key that have its class and its shard.
    pub(super) fn group(&self, row: usize) -> u64 {
        self.key[row] >> TIME_BITS
    }

    pub(super) fn server(&self, row: usize, shards: Shards) -> Server {
        let class = match self.name {
            Some(names) => names.value(row).to_owned(),
            None => (self.group(row) / shards.count()).to_string(),
        };
        Server { class, shard: self.group(row) % shards.count() }
    }

    /// The first row that has the last row's class bits and time.
    pub(super) fn start_of_last_key(&self) -> usize {
        self.key.partition_point(|key| Some(key) < self.key.last())
    }

    /// The leading part of `rows` that has one class. They are sorted.
    pub(super) fn first_class(&self, rows: Range<usize>) -> Range<usize> {
        let group = self.group(rows.start);
        let end =
            rows.start + self.key[rows.clone()].partition_point(|key| key >> TIME_BITS == group);
        let another = |names: &StringArray| {
            (rows.start..end).find(|row| names.value(*row) != names.value(rows.start))
        };
        rows.start..self.name.and_then(another).unwrap_or(end)
    }

    /// `None` if the rows differ in it.
    pub(super) fn weight(&self, rows: Range<usize>) -> Option<i64> {
        let Some(weights) = self.weight else { return Some(NOT_SAMPLED) };
        let first = weights[rows.start];
        weights[rows].iter().all(|weight| *weight == first).then_some(first)
    }

    /// `None` if the rows differ in it.
    pub(super) fn is_miss(&self, rows: Range<usize>) -> Option<bool> {
        let misses = self.size[rows.clone()].iter().filter(|size| *size & IS_MISS != 0).count();
        (misses == 0 || misses == rows.len()).then_some(misses > 0)
    }

    pub(super) fn notices(&self, rows: Range<usize>) -> impl Iterator<Item = Notice> {
        let rows = if self.may_have_notices { rows } else { 0..0 };
        rows.filter(|row| self.size[*row] & IS_NOTICE != 0).map(|row| self.notice(row))
    }

    /// Replaces `requests` with those among the rows.
    pub(super) fn requests(&self, rows: Range<usize>, requests: &mut Vec<Request>) {
        let threads = Threads::for_requests(rows.len());
        threads.share(rows.clone()).map(|row| self.request(row)).collect_into_vec(requests);
        if self.may_have_notices {
            let mut flags = self.size[rows].iter();
            requests.retain(|_| flags.next().is_some_and(|flags| flags & IS_NOTICE == 0));
        }
    }

    fn notice(&self, row: usize) -> Notice {
        let Request { time_ms, id, size, bytes, .. } = self.request(row);
        if self.size[row] & IS_CLASS_START != 0 {
            return Notice::ClassStart { time_ms };
        }
        let demand = Traffic { requests: id, bytes };
        Notice::Total(TrueTotal {
            first_ms: time_ms,
            last_ms: time_ms + size.unsigned_abs(),
            demand,
        })
    }

    #[inline]
    pub(super) fn request(&self, row: usize) -> Request {
        let has = |flag: u64| self.size[row] & flag != 0;
        let size = self.size[row] % SIZE_LIMIT;
        Request {
            time_ms: self.key[row] % TIME_LIMIT_MS,
            id: self.id[row],
            size: size.cast_signed(),
            bytes: self.bytes.map_or(size, |values| values[row].cast_unsigned()),
            tiebreak: self.tiebreak.map_or(0, |values| values[row]),
            serial: self.serial.map_or(0, |values| values[row]),
            max_age: self.max_age.map_or(NO_MAX_AGE, |values| values[row]),
            hit: has(HAS_VERDICT).then_some(has(HIT)),
            may_grow: has(MAY_GROW),
            ties: if has(TIES_AS_TEXT) { Ties::Storelog } else { Ties::Order },
            is_extra: has(IS_EXTRA),
            is_top_up: has(IS_TOP_UP),
            is_revalidated: has(REVALIDATED),
            size_is_a_part: has(SIZE_IS_A_PART),
            is_range: has(IS_RANGE),
        }
    }
}
