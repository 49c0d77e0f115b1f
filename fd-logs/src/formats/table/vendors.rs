//! The logs whose columns are known, from their vendors' own documentation.
//!
//! A table is a vendor's if its header has that vendor's `signature`, whether it is JSON, W3C text, CSV or
//! Parquet. To add one, add an entry to `RECOGNISED`.

use fd_core::explain::CacheStatus::{self, Hit, Miss, Revalidated, Uncacheable};

use self::Meaning::{Cache, FixedSize, NotARequest, PartOfSize, Sample, TiesAsText};
use self::Test::{Absent, Is, IsNot};
use crate::field::switch;
use crate::key::Tier::{self, Shield, Subrequest};
use crate::roles::Role::{self, *};
use crate::verdict::forbids_storing;

pub(crate) struct Vendor {
    pub(super) name: &'static str,
    pub(super) signature: &'static [&'static str],
    /// For each role, its columns with spaces between, best first. A row takes the first that has a value.
    pub(super) columns: &'static [(Role, &'static str)],
    /// Of those that give a cache status, the first that applies to a row counts.
    pub(super) marks: &'static [Mark],
    /// Cuts the site out of the text of its column.
    pub(super) site: fn(&[u8]) -> &[u8],
    /// Whether users choose the columns' names, so that the other roles are guessed.
    pub(super) has_own_columns: bool,
    /// Whether `--columns` is about these names.
    pub(super) takes_choice: bool,
}

/// A column, a test of it, and what a row that passes is.
pub(super) type Mark = (&'static str, Test, Meaning);

#[derive(Clone, Copy, Debug)]
pub(super) enum Test {
    Is(&'static [&'static str]),
    Switch(bool),
    /// It has a value, and none of these.
    IsNot(&'static [&'static str]),
    /// The row lacks it, though the file's first rows have it.
    Absent,
    /// It is a `Cache-Control` header that says so.
    ForbidsStoring,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Meaning {
    Tier(Tier),
    Cache(CacheStatus),
    NotARequest,
    FixedSize,
    PartOfSize,
    IsRange(bool),
    TiesAsText,
    Sample,
}

const TRUE: Test = Test::Switch(true);
const FALSE: Test = Test::Switch(false);

/// The roles that are marks, in anyone's log.
pub(super) const SWITCHES: [(Role, Test, Meaning); 5] = [
    (Role::Cacheable, FALSE, Cache(Uncacheable)),
    (Role::Uncacheable, TRUE, Cache(Uncacheable)),
    (Role::Uncacheable, Test::ForbidsStoring, Cache(Uncacheable)),
    (Role::Shield, TRUE, Meaning::Tier(Shield)),
    (Role::Edge, FALSE, Meaning::Tier(Shield)),
];

/// What a table that is no vendor's has.
pub(super) const UNKNOWN: Vendor = Vendor {
    name: "",
    signature: &[],
    columns: &[],
    marks: &[],
    site: |text| text,
    has_own_columns: true,
    takes_choice: true,
};
/// The fields of a layout that was inferred. `--columns` knows them by the names that they get afterwards.
pub(crate) const INFERRED: Vendor = Vendor { takes_choice: false, ..UNKNOWN };
const FIXED: Vendor = Vendor { has_own_columns: false, ..UNKNOWN };

pub(super) const RECOGNISED: &[&Vendor] =
    &[&W3C, &DATASTREAM, &CLOUDFLARE, &FASTLY, &CADDY, &GOOGLE, &AZURE, &ELASTIC, &FOOTPRINT];

/// CloudFront keeps these names when it delivers JSON or Parquet.
pub(crate) const W3C: Vendor = Vendor {
    name: "the W3C format, as CloudFront and IIS write it",
    signature: &["cs-uri-stem"],
    columns: &[
        (Time, "timestamp(ms) date+time timestamp"),
        (Host, "x-host-header cs(Host) cs-host s-dns s-sitename"),
        (Path, "cs-uri c-uri cs-uri-stem cs-uri-path"),
        (Query, "cs-uri-query"),
        (Method, "cs-method"),
        (Status, "sc-status"),
        (Bytes, "sc-bytes bytes"),
        (Length, "sc-content-len sc(Content-Length)"),
        (Range, "sc-range-start sc(Content-Range) cs(Range)"),
        (RangeEnd, "sc-range-end"),
        (Role::Cache, "x-edge-result-type s-cachestatus s-action cached"),
        (Site, "x-edge-location"),
        (Server, "s-computername"),
    ],
    ..FIXED
};

pub(crate) const DATASTREAM: Vendor = Vendor {
    name: "Akamai DataStream 2",
    signature: &["reqTimeSec", "reqPath"],
    columns: &[
        (Time, "reqTimeSec"),
        (Host, "reqHost"),
        (Path, "reqPath"),
        (Query, "queryStr"),
        (Method, "reqMethod"),
        (Status, "statusCode"),
        (Size, "objSize"),
        (Bytes, "bytes"),
        (Range, "range"),
        (Role::Cache, "cacheStatus"),
        (Ttl, "maxAgeSec"),
        (Cpcode, "cp"),
        (Server, "edgeIP"),
    ],
    marks: &[
        ("isMidgress", IsNot(&["0", "false"]), Meaning::Tier(Shield)),
        ("cacheable", FALSE, Cache(Uncacheable)),
    ],
    ..FIXED
};

pub(crate) const CLOUDFLARE: Vendor = Vendor {
    name: "Cloudflare Logpush",
    signature: &["EdgeStartTimestamp"],
    columns: &[
        (Time, "EdgeStartTimestamp"),
        (Host, "ClientRequestHost"),
        (Path, "ClientRequestURI ClientRequestPath"),
        (Method, "ClientRequestMethod"),
        (Status, "EdgeResponseStatus"),
        // The edge may compress what the cache gave it, so the cache's own count comes first.
        (Bytes, "CacheResponseBytes EdgeResponseBodyBytes EdgeResponseBytes"),
        (Role::Cache, "CacheCacheStatus"),
        (Site, "EdgeColoCode"),
    ],
    marks: &[
        ("WorkerSubrequest", TRUE, Meaning::Tier(Subrequest)),
        ("ParentRayID", IsNot(&["00", "0"]), Meaning::Tier(Subrequest)),
        (
            "ClientRequestSource",
            Is(&[
                "edgeWorkerFetch",
                "edgeWorkerCacheAPI",
                "edgeWorkerKV",
                "imageResizing",
                "earlyHintsCache",
            ]),
            Meaning::Tier(Subrequest),
        ),
        // Cloudflare made such a response itself, as a Worker does.
        ("CacheCacheStatus", Is(&["unknown"]), Cache(Uncacheable)),
    ],
    ..FIXED
};

/// The usual names of its default format are guessed like any others.
const FASTLY: Vendor = Vendor {
    name: "Fastly",
    signature: &["fastly_is_edge"],
    columns: &[(Site, "fastly_server"), (Server, "fastly_server")],
    marks: &[("fastly_is_edge", FALSE, Meaning::Tier(Shield))],
    // A server is named like `cache-ams21040-AMS`.
    site: |server| server.rsplit(|byte| *byte == b'-').next().unwrap_or(server),
    ..UNKNOWN
};

const CADDY: Vendor = Vendor {
    name: "Caddy",
    signature: &["ts", "request.uri", "request.host", "size"],
    columns: &[
        (Time, "ts"),
        (Host, "request.host"),
        (Path, "request.uri"),
        (Method, "request.method"),
        (Status, "status"),
        (Bytes, "size"),
        (Length, "resp_headers.Content-Length"),
        (Range, "resp_headers.Content-Range"),
    ],
    // Its other messages may go to the same file.
    marks: &[("size", Absent, NotARequest)],
    ..FIXED
};

const GOOGLE: Vendor = Vendor {
    name: "Google Cloud CDN",
    signature: &["timestamp", "httpRequest.requestUrl"],
    columns: &[
        (Time, "timestamp"),
        (Path, "httpRequest.requestUrl"),
        (Method, "httpRequest.requestMethod"),
        (Status, "httpRequest.status"),
        (Bytes, "httpRequest.responseSize"),
        (Site, "jsonPayload.cacheId"),
    ],
    // It leaves out what is false.
    marks: &[
        // It logs its own fills of a large object beside the client's request.
        ("jsonPayload.parentInsertId", IsNot(&[]), Meaning::Tier(Shield)),
        (
            "httpRequest.userAgent",
            Is(&["Cloud-CDN-Google", "Cloud-CDN-Google (GFE/2.0)"]),
            Meaning::Tier(Shield),
        ),
        ("httpRequest.cacheValidatedWithOriginServer", TRUE, Cache(Revalidated)),
        ("httpRequest.cacheHit", TRUE, Cache(Hit)),
        ("httpRequest.cacheLookup", TRUE, Cache(Miss)),
        ("httpRequest.cacheLookup", FALSE, Cache(Uncacheable)),
        ("httpRequest.cacheLookup", Absent, Cache(Uncacheable)),
    ],
    // A cache is named like `SFO-fbae48ad`.
    site: |cache| cache.split(|byte| *byte == b'-').next().unwrap_or(cache),
    ..FIXED
};

const AZURE: Vendor = Vendor {
    name: "Azure Front Door",
    signature: &["time", "properties.requestUri"],
    columns: &[
        (Time, "time"),
        (Path, "properties.requestUri"),
        (Method, "properties.httpMethod"),
        (Status, "properties.httpStatusCode"),
        (Bytes, "properties.responseBytes"),
        (Role::Cache, "properties.cacheStatus"),
        (Site, "properties.pop"),
    ],
    marks: &[("properties.isReceivedFromClient", FALSE, Meaning::Tier(Shield))],
    ..FIXED
};

/// Shippers fill different parts of it, and add fields of their own, so the rest is found by its values.
const ELASTIC: Vendor = Vendor {
    name: "Elastic's common schema",
    signature: &["@timestamp", "url.original", "http.response.status_code"],
    columns: &[
        (Path, "url.original"),
        (Status, "http.response.status_code"),
        (Method, "http.request.method"),
    ],
    ..UNKNOWN
};

/// The rows of `cdn_logs`, saved with `COPY`.
const FOOTPRINT: Vendor = Vendor {
    name: "Footprint's own export",
    signature: &["id", "size_may_grow"],
    columns: &[(Id, "id"), (Order, "log_order")],
    marks: &[
        ("size_may_grow", FALSE, FixedSize),
        ("size_is_a_part", TRUE, PartOfSize),
        ("is_range", TRUE, Meaning::IsRange(true)),
        ("is_range", FALSE, Meaning::IsRange(false)),
        ("revalidated", TRUE, Cache(Revalidated)),
        ("ties_as_text", TRUE, TiesAsText),
        ("sample_weight", IsNot(&[]), Sample),
    ],
    ..UNKNOWN
};

/// The variables of a `--layout`, by nginx's names.
pub(crate) const NGINX: Vendor = Vendor {
    name: "the layout",
    columns: &[
        (Time, "msec time_iso8601 time_local"),
        (Host, "host http_host server_name http_x_forwarded_host"),
        (Request, "request"),
        (Path, "request_uri uri document_uri"),
        (Query, "args query_string"),
        (Method, "request_method"),
        (Status, "status"),
        (Size, "object_size"),
        (Bytes, "body_bytes_sent bytes_sent"),
        (Length, "sent_http_content_length"),
        (Range, "sent_http_content_range http_range"),
        (Role::Cache, "upstream_cache_status sent_http_x_cache sent_http_x_cache_status"),
        (Server, "hostname"),
    ],
    marks: &[("varnish_side", Is(&["b"]), NotARequest)],
    ..FIXED
};

impl Test {
    /// Most of a vendor's marks are in fields that a log lacks, so that case costs no call.
    #[inline(always)]
    pub(super) fn passes(self, value: &[u8]) -> bool {
        if value.is_empty() { matches!(self, Absent) } else { self.passes_filled(value) }
    }

    fn passes_filled(self, value: &[u8]) -> bool {
        let is_among =
            |words: &[&str]| words.iter().any(|word| value.eq_ignore_ascii_case(word.as_bytes()));
        match self {
            Is(words) => is_among(words),
            IsNot(words) => !is_among(words),
            Absent => false,
            Self::Switch(wanted) => switch(value) == Some(wanted),
            Self::ForbidsStoring => forbids_storing(value),
        }
    }
}
