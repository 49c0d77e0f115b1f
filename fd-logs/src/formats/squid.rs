//! Squid's native `access.log`: `time elapsed client result/status bytes method URL …`

use std::io::{self, Write};

use super::capabilities::Capabilities;
use super::http::{CacheStatus, Response, Url, UrlHasher};
use super::options::Options;
use super::spec::{Encoding, FormatSpec, LineParser};
use super::text::{uncommented, words};
use crate::clock::Clock;
use crate::field::{optional_bytes, split_once};
use crate::generate::Generated;
use crate::record::{Record, Reject};

pub(super) const SPEC: FormatSpec = FormatSpec {
    encoding: Encoding::Lines { open: Squid::open, resembles: None },
    capabilities: Capabilities::HTTP,
    header: "",
    write,
};

struct Squid {
    clock: Clock,
    urls: UrlHasher,
}

impl Squid {
    fn open(_head: &[u8], options: &Options) -> Result<Box<dyn LineParser>, String> {
        Ok(Box::new(Self {
            clock: Clock::new(options.now_ms),
            urls: UrlHasher::new(options.ignore_query),
        }))
    }
}

impl LineParser for Squid {
    fn parse<'a>(&'a mut self, line: &'a [u8], record: &mut Record<'a>) -> Result<(), Reject> {
        let mut words = words(uncommented(line)?);
        let [time, _elapsed, _client, outcome, sent, method, url] =
            std::array::from_fn(|_| words.next().unwrap_or(b""));
        record.time_ms = self.clock.read_seconds("time", time)?;
        let (result, status) = split_once(outcome, b'/')
            .ok_or_else(|| Reject::field("column 4", outcome, "like TCP_HIT/200"))?;
        if url.is_empty() {
            return Err(Reject::missing("the URL"));
        }
        let response = Response {
            method,
            status,
            cache: cache_status(result),
            url: Url::new(b"", url),
            sent: optional_bytes("bytes", sent)?,
            ..Response::default()
        };
        self.urls.fill(&response, record)
    }
}

/// A result is tags joined by `_`, such as `TCP_REFRESH_UNMODIFIED`.
fn cache_status(result: &[u8]) -> CacheStatus {
    let is_from_cache = |tag: &[u8]| matches!(tag, b"HIT" | b"UNMODIFIED" | b"OLD");
    let mut tags = result.split(|byte| *byte == b'_');
    if tags.any(is_from_cache) { CacheStatus::Hit } else { CacheStatus::Miss }
}

fn write(request: &Generated, out: &mut dyn Write) -> io::Result<()> {
    writeln!(
        out,
        "{time}     12 192.0.2.9 {result}/{status} {bytes} GET http://{host}{path} - HIER_NONE/- application/octet-stream",
        time = request.seconds(),
        result = if request.hit { "TCP_HIT" } else { "TCP_MISS" },
        status = request.status(),
        bytes = request.bytes,
        host = request.host(),
        path = request.path(),
    )
}
