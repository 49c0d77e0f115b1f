//! Akamai DataStream 2, as JSON. Numbers are strings, and empty fields are left out.

use super::LineFormat;
use super::http::{Cache, Http, Response, Url};
use super::json::Picker;
use crate::clock::Clock;
use crate::record::{Record, Reject};
use crate::value::{optional_bytes, optional_number};

const FIELDS: [&str; 14] = [
    "reqTimeSec",
    "reqHost",
    "reqPath",
    "queryStr",
    "objSize",
    "bytes",
    "range",
    "reqMethod",
    "statusCode",
    "cacheStatus",
    "cacheable",
    "maxAgeSec",
    "cp",
    "edgeIP",
];

pub(super) struct Datastream {
    clock: Clock,
    http: Http,
    picker: Picker,
}

impl Datastream {
    pub(super) fn new(clock: Clock, http: Http) -> Self {
        Self { clock, http, picker: Picker::new(FIELDS) }
    }
}

impl LineFormat for Datastream {
    fn parse<'a>(&'a mut self, line: &'a [u8], record: &mut Record<'a>) -> Result<(), Reject> {
        let picked = self.picker.pick(line)?;
        let [
            time,
            host,
            path,
            query,
            size,
            sent,
            range,
            method,
            status,
            hit,
            cacheable,
            max_age,
            cpcode,
            server,
        ] = std::array::from_fn(|place| picked.get(place));
        record.time_ms = self.clock.read_seconds("reqTimeSec", time)?;
        record.max_age = optional_number("maxAgeSec", max_age)?;
        record.cpcode = optional_number("cp", cpcode)?;
        record.server = server;
        let size = optional_bytes("objSize", size)?;
        let response = Response {
            method,
            status,
            cache: if matches!(cacheable, b"0" | b"false") {
                Cache::Uncacheable
            } else {
                Cache::of_word(hit)
            },
            url: Url::new(host, path).with_query(query),
            size,
            sent: optional_bytes("bytes", sent)?,
            range: [if size.is_none() && status == b"206" { range } else { b"" }, b""],
        };
        self.http.fill(&response, record)
    }
}
