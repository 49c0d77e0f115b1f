//! Cloudflare Logpush, the HTTP requests data set.

use std::io::{self, Write};

use super::capabilities::Capabilities;
use super::http::{CacheStatus, Response, Url, UrlHasher};
use super::json::FieldExtractor;
use super::options::Options;
use super::spec::{Encoding, FormatSpec, LineParser};
use crate::clock::Clock;
use crate::field::optional_bytes;
use crate::generate::{Generated, USER_AGENT};
use crate::record::{Record, Reject};

pub(super) const SPEC: FormatSpec = FormatSpec {
    encoding: Encoding::Lines { open: Cloudflare::open, resembles: None },
    capabilities: Capabilities::HTTP,
    header: "",
    write,
};

const FIELDS: [&str; 10] = [
    "EdgeStartTimestamp",
    "ClientRequestHost",
    "ClientRequestURI",
    "ClientRequestMethod",
    "EdgeResponseStatus",
    "CacheCacheStatus",
    "CacheResponseBytes",
    "EdgeResponseBodyBytes",
    "EdgeResponseBytes",
    "EdgeColoCode",
];

struct Cloudflare {
    clock: Clock,
    urls: UrlHasher,
    extractor: FieldExtractor,
}

impl Cloudflare {
    fn open(_head: &[u8], options: &Options) -> Result<Box<dyn LineParser>, String> {
        Ok(Box::new(Self {
            clock: Clock::new(options.now_ms),
            urls: UrlHasher::new(options.ignore_query),
            extractor: FieldExtractor::new(FIELDS),
        }))
    }
}

impl LineParser for Cloudflare {
    fn parse<'a>(&'a mut self, line: &'a [u8], record: &mut Record<'a>) -> Result<(), Reject> {
        let fields = self.extractor.extract(line)?;
        let [time, host, target, method, status, cache, size, body, with_headers, site] =
            std::array::from_fn(|place| fields.get(place));
        record.time_ms = self.clock.read("EdgeStartTimestamp", time)?;
        record.site = site;
        if target.is_empty() {
            return Err(Reject::missing("ClientRequestURI"));
        }
        let sent = optional_bytes("EdgeResponseBodyBytes", body)?;
        let cache = match cache {
            // Cloudflare made such a response itself, as for a Worker, whose fetch is another line.
            b"unknown" => CacheStatus::Uncacheable,
            word => CacheStatus::of_word(word),
        };
        let response = Response {
            method,
            status,
            cache,
            url: Url::new(host, target),
            // 0 says that the cache returned nothing, not that the object is empty.
            size: optional_bytes("CacheResponseBytes", size)?.filter(|size| *size > 0),
            sent: sent.or(optional_bytes("EdgeResponseBytes", with_headers)?),
            ..Response::default()
        };
        self.urls.fill(&response, record)
    }
}

fn write(request: &Generated, out: &mut dyn Write) -> io::Result<()> {
    let Generated { time_ms, size, bytes, .. } = request;
    writeln!(
        out,
        r#"{{"CacheCacheStatus":"{cache}","CacheResponseBytes":{size},"ClientRequestHost":"{host}","ClientRequestMethod":"GET","ClientRequestURI":"{path}","ClientRequestUserAgent":"{USER_AGENT}","EdgeColoCode":"SITE{site}","EdgeResponseBodyBytes":{bytes},"EdgeResponseStatus":{status},"EdgeStartTimestamp":{time_ms}000000}}"#,
        cache = if request.hit { "hit" } else { "miss" },
        host = request.host(),
        path = request.path(),
        site = request.site(),
        status = request.status(),
    )
}
