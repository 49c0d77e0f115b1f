//! Cloudflare Logpush, the HTTP requests data set.

use super::LineFormat;
use super::http::{Cache, Http, Response, Url};
use super::json::Picker;
use crate::clock::Clock;
use crate::record::{Record, Reject};
use crate::value::optional_bytes;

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

pub(super) struct Cloudflare {
    clock: Clock,
    http: Http,
    picker: Picker,
}

impl Cloudflare {
    pub(super) fn new(clock: Clock, http: Http) -> Self {
        Self { clock, http, picker: Picker::new(FIELDS) }
    }
}

impl LineFormat for Cloudflare {
    fn parse<'a>(&'a mut self, line: &'a [u8], record: &mut Record<'a>) -> Result<(), Reject> {
        let picked = self.picker.pick(line)?;
        let [time, host, target, method, status, cache, size, body, with_headers, site] =
            std::array::from_fn(|place| picked.get(place));
        record.time_ms = self.clock.read("EdgeStartTimestamp", time)?;
        record.site = site;
        if target.is_empty() {
            return Err(Reject::field("ClientRequestURI", target, ""));
        }
        let sent = optional_bytes("EdgeResponseBodyBytes", body)?;
        let response = Response {
            method,
            status,
            // Cloudflare made such a response itself, as for a Worker, whose own fetch is another line.
            cache: if cache == b"unknown" { Cache::Uncacheable } else { Cache::of_word(cache) },
            url: Url::new(host, target),
            // 0 says that the cache returned nothing, not that the object is empty.
            size: optional_bytes("CacheResponseBytes", size)?.filter(|size| *size > 0),
            sent: sent.or(optional_bytes("EdgeResponseBytes", with_headers)?),
            ..Response::default()
        };
        self.http.fill(&response, record)
    }
}
