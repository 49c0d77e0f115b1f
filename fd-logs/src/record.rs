//! A request as every format gives it, and the reasons why a line gives none.

use fd_core::text::quoted;

/// Text that the log lacks is empty.
#[derive(Clone, Copy, Debug, Default)]
pub struct Record<'a> {
    pub time_ms: u64,
    pub id: u64,
    pub size: i64,
    pub bytes: u64,
    /// The size is only what was sent.
    pub may_grow: bool,
    pub hit: Option<bool>,
    pub peer: bool,
    pub prefetch: bool,
    pub status: Option<u16>,
    pub serial: Option<i64>,
    pub cpcode: Option<i64>,
    pub arlid: Option<i64>,
    pub region: Option<i64>,
    pub vcd: Option<i64>,
    pub max_age: Option<i64>,
    pub map: &'a [u8],
    pub mapname: &'a [u8],
    pub network: &'a [u8],
    pub host: &'a [u8],
    pub path: &'a [u8],
    pub site: &'a [u8],
    pub server: &'a [u8],
}

#[derive(Debug, PartialEq, Eq)]
pub enum Reject {
    /// A header, a comment or an empty row.
    NotARequest,
    Skip(Skip),
    Malformed(String),
    /// No guess is safe, so the job stops.
    Fatal(String),
}

impl Reject {
    #[cold]
    pub(crate) fn field(name: &str, value: &[u8], should_be: &str) -> Self {
        Self::Malformed(match value {
            [] => format!("{name} is missing"),
            _ => format!("{name} {} is not {should_be}", quoted(&String::from_utf8_lossy(value))),
        })
    }
}

/// Why a good line is left out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Skip {
    Method,
    Status,
    Uncacheable,
    NoSize,
    Serial,
    Sample,
    Peer,
    Window,
    Maps,
    Cpcodes,
    Vcds,
    Regions,
    NoList,
    Prefetch,
    NotAMiss,
    Unlisted,
    NothingToSplitBy,
    NotRehashed,
    Where,
}

impl Skip {
    /// In the order of the variants. The manifest keeps these words.
    pub(crate) const REASONS: [&str; 19] = [
        "method",
        "status",
        "uncacheable",
        "no size",
        "serial",
        "sample",
        "peer",
        "window",
        "maprules",
        "cpcodes",
        "vcds",
        "regions",
        "lists",
        "prefetch",
        "not a miss",
        "unlisted",
        "nothing to split by",
        "rehash only",
        "where",
    ];
}

impl From<Skip> for Reject {
    fn from(skip: Skip) -> Self {
        Self::Skip(skip)
    }
}
