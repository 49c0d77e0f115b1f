//! A request as every format gives it, and the reasons why a line gives none.

use fd_core::base::scramble;
use fd_core::explain::CacheStatus;
use fd_core::text::quoted;
use fd_core::trace::looks_like_a_range;
use fd_settings::choices;

use crate::id::Id;
use crate::slices::Slices;

/// One request. Text that the log lacks is empty.
#[derive(Clone, Debug, Default)]
pub struct Record<'a> {
    pub time_ms: u64,
    pub(crate) id: Id<'a>,
    /// The id is a number from the log, and not a digest, so its bits may be far from random.
    pub id_is_number: bool,
    /// The size of the whole object. Logs give 0 or less when they do not know it.
    pub size: i64,
    /// What this request was sent.
    pub bytes: u64,
    /// A later request may show that the object is larger. With a size of 0, an earlier one gives it.
    pub size_may_grow: bool,
    /// The request is for a range, and the log does not tell how large its slices are.
    pub hides_size: bool,
    /// The request is for a range, and `size` is only that range's. Another line may give the whole.
    pub size_is_a_part: bool,
    /// Whether it asked for a range, if the line has a status or a header that says so.
    pub is_range: Option<bool>,
    /// What looks like a signature was left out of its id, though that may name the content.
    pub(crate) lost_doubtful_signature: bool,
    /// If the cache keeps the object in slices, it is a request for each of these.
    pub(crate) slices: Option<Slices>,
    /// The number of the slice that its id is of.
    pub(crate) slice: u64,
    /// Its place among simultaneous requests, if that is not its place in the logs.
    pub order: Option<i64>,
    /// The record came from storelog, though it is now in a table.
    pub ties_as_text: bool,
    /// Whether the cache that wrote the log had the object.
    pub hit: Option<bool>,
    /// The cache had it, but asked the origin whether it was still good.
    pub is_revalidated: bool,
    /// The log's own word, where that says more than those two do.
    pub verdict: CacheStatus,
    /// The cache's word for what it did, if that is not a word that we know.
    pub(crate) unknown_verdict: &'a [u8],
    pub is_from_peer: bool,
    pub is_prefetch: bool,
    pub status: Option<u16>,
    /// The CDN's shard of its content.
    pub serial: Option<i64>,
    /// The customer's number.
    pub cpcode: Option<i64>,
    /// The configuration's number.
    pub arlid: Option<i64>,
    pub region: Option<i64>,
    /// The delivery configuration's number.
    pub vcd: Option<i64>,
    /// For how many seconds the object stays fresh.
    pub max_age: Option<i64>,
    /// The traffic class, as a name or a number.
    pub map: &'a [u8],
    pub mapname: &'a [u8],
    pub network: &'a [u8],
    pub host: &'a [u8],
    pub path: &'a [u8],
    pub(crate) agent: &'a [u8],
    pub site: &'a [u8],
    pub server: &'a [u8],
    /// The class that it had in the run that kept it.
    pub kept_class: &'a [u8],
    pub(crate) fields: Option<&'a Fields>,
}

/// The values of the log's own fields that a job asked for, in that order.
#[derive(Clone, Debug, Default)]
pub(crate) struct Fields {
    values: Vec<u8>,
    ends: Vec<usize>,
}

impl Fields {
    pub(crate) fn clear(&mut self) {
        self.values.clear();
        self.ends.clear();
    }

    pub(crate) fn push(&mut self, value: &[u8]) {
        self.values.extend_from_slice(value);
        self.ends.push(self.values.len());
    }

    pub(crate) fn get(&self, place: usize) -> &[u8] {
        let start = place.checked_sub(1).map_or(0, |before| self.ends[before]);
        &self.values[start..self.ends[place]]
    }
}

impl Record<'_> {
    pub fn with_id(id: u64) -> Self {
        Self { id: Id::known(id), ..Self::default() }
    }

    #[inline]
    pub(crate) fn cache_status(&self) -> CacheStatus {
        match (self.verdict, self.hit) {
            (CacheStatus::Unknown, Some(true)) if self.is_revalidated => CacheStatus::Revalidated,
            (CacheStatus::Unknown, Some(true)) => CacheStatus::Hit,
            (CacheStatus::Unknown, Some(false)) => CacheStatus::Miss,
            (verdict, _) => verdict,
        }
    }

    #[inline]
    pub(crate) fn asks_for_a_range(&self) -> bool {
        self.is_range
            .unwrap_or_else(|| looks_like_a_range(self.size.max(0).cast_unsigned(), self.bytes))
    }

    /// The size of the whole object, if the line shows that.
    pub(crate) fn whole_size(&self) -> Option<u64> {
        let is_whole =
            self.size > 0 && !self.size_is_a_part && !self.hides_size && self.slices.is_none();
        is_whole.then_some(self.size.unsigned_abs())
    }

    /// The bits that spread objects over URL buckets and over a hot serial's keys, highest first.
    ///
    /// A digest is used as it is. A number is scrambled, since small or neighbouring numbers share
    /// their high bits. The salt keeps the result apart from `scramble(id)`, whose two halves the
    /// default sharding and the stack's table use.
    #[inline(always)]
    pub(crate) fn bucket_bits(&self) -> u64 {
        const SALT: u64 = 0x9E37_79B9_7F4A_7C15;
        let id = self.id.get();
        if self.id_is_number { scramble(id ^ SALT) } else { id }
    }
}

/// Why a line gives no request.
#[derive(Debug, PartialEq, Eq)]
pub enum Reject {
    /// A header, a comment or an empty row.
    NotARequest,
    Skip(Skip),
    /// The line is counted and left out. The text is the cause, to be shown.
    Malformed(String),
    /// No guess is safe, so the job stops.
    Fatal(String),
}

impl Reject {
    #[cold]
    pub(crate) fn missing(name: &str) -> Self {
        Self::Malformed(format!("{name} is missing"))
    }

    /// The field called `name` has a value that is not what it should be.
    #[cold]
    pub(crate) fn field(name: &str, value: &[u8], should_be: &str) -> Self {
        if value.is_empty() {
            return Self::missing(name);
        }
        let value = quoted(&String::from_utf8_lossy(value));
        Self::Malformed(format!("{name} {value} is not {should_be}"))
    }
}

choices! {
    /// Why a good line is left out. Manifests keep these words, so they must not change.
    pub enum Skip as "REASON" {
        Message = "not a request",
        Method = "method",
        Status = "status",
        Uncacheable = "uncacheable",
        NoSize = "no size",
        Edge = "edge",
        Shield = "shield",
        Subrequest = "subrequest",
        QueryStripped = "query stripped",
        Serial = "serial",
        Sample = "sample",
        Peer = "peer",
        Window = "window",
        Maps = "maprules",
        Cpcodes = "cpcodes",
        Vcds = "vcds",
        Regions = "regions",
        NoList = "lists",
        Prefetch = "prefetch",
        NotAMiss = "not a miss",
        NoVerdict = "no cache word",
        Unlisted = "unlisted",
        NothingToSplitBy = "nothing to split by",
        NotRehashed = "rehash only",
        Where = "where",
    }
}

impl From<Skip> for Reject {
    fn from(skip: Skip) -> Self {
        Self::Skip(skip)
    }
}
