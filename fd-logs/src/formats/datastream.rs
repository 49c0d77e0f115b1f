//! Akamai DataStream 2, as JSON. Numbers are strings, and empty fields are left out.

use std::io::{self, Write};

use super::capabilities::Capabilities;
use super::http::{CacheStatus, Response, Url, UrlHasher};
use super::json::FieldExtractor;
use super::options::Options;
use super::spec::{Encoding, FormatSpec, LineParser};
use crate::clock::Clock;
use crate::field::{optional_bytes, optional_number};
use crate::generate::{Generated, USER_AGENT};
use crate::record::{Record, Reject};

pub(super) const SPEC: FormatSpec = FormatSpec {
    encoding: Encoding::Lines { open: Datastream::open, resembles: None },
    capabilities: Capabilities { ttl: true, ..Capabilities::HTTP },
    header: "",
    write,
};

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

struct Datastream {
    clock: Clock,
    urls: UrlHasher,
    extractor: FieldExtractor,
}

impl Datastream {
    fn open(_head: &[u8], options: &Options) -> Result<Box<dyn LineParser>, String> {
        Ok(Box::new(Self {
            clock: Clock::new(options.now_ms),
            urls: UrlHasher::new(options.ignore_query),
            extractor: FieldExtractor::new(FIELDS),
        }))
    }
}

impl LineParser for Datastream {
    fn parse<'a>(&'a mut self, line: &'a [u8], record: &mut Record<'a>) -> Result<(), Reject> {
        let fields = self.extractor.extract(line)?;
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
        ] = std::array::from_fn(|place| fields.get(place));
        record.time_ms = self.clock.read_seconds("reqTimeSec", time)?;
        record.max_age = optional_number("maxAgeSec", max_age)?;
        record.cpcode = optional_number("cp", cpcode)?;
        record.server = server;
        let size = optional_bytes("objSize", size)?;
        let cache = match cacheable {
            b"0" | b"false" => CacheStatus::Uncacheable,
            _ => CacheStatus::of_word(hit),
        };
        let is_part_of_unknown_whole = size.is_none() && status == b"206";
        let response = Response {
            method,
            status,
            cache,
            url: Url::new(host, path).with_query(query),
            size,
            sent: optional_bytes("bytes", sent)?,
            range: [if is_part_of_unknown_whole { range } else { b"" }, b""],
        };
        self.urls.fill(&response, record)
    }
}

fn write(request: &Generated, out: &mut dyn Write) -> io::Result<()> {
    let Generated { size, bytes, cpcode, server, .. } = request;
    writeln!(
        out,
        r#"{{"cp":"{cpcode}","reqTimeSec":"{time}","bytes":"{bytes}","statusCode":"{status}","reqHost":"{host}","reqMethod":"GET","reqPath":"{path}","UA":"{USER_AGENT}","objSize":"{size}","cacheStatus":"{hit}","edgeIP":"192.0.2.{server}"}}"#,
        time = request.seconds(),
        status = request.status(),
        host = request.host(),
        path = request.path(),
        hit = u8::from(request.hit),
    )
}
