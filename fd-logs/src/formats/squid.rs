//! Squid's native `access.log`: `time elapsed client result/status bytes method URL …`

use super::combined::words;
use super::http::{Cache, Http, Response, Url};
use super::{LineFormat, uncommented};
use crate::clock::Clock;
use crate::record::{Record, Reject};
use crate::value::{cut, optional_bytes};

pub(super) struct Squid {
    pub(super) clock: Clock,
    pub(super) http: Http,
}

impl LineFormat for Squid {
    fn parse<'a>(&'a mut self, line: &'a [u8], record: &mut Record<'a>) -> Result<(), Reject> {
        let mut words = words(uncommented(line)?);
        let [time, _elapsed, _client, outcome, sent, method, url] =
            [(); 7].map(|()| words.next().unwrap_or(b""));
        record.time_ms = self.clock.read_seconds("time", time)?;
        let (result, status) = cut(outcome, b'/')
            .ok_or_else(|| Reject::field("column 4", outcome, "like TCP_HIT/200"))?;
        if url.is_empty() {
            return Err(Reject::field("the URL", url, ""));
        }
        let from_cache = |tag: &[u8]| matches!(tag, b"HIT" | b"UNMODIFIED" | b"OLD");
        let response = Response {
            method,
            status,
            cache: if result.split(|byte| *byte == b'_').any(from_cache) {
                Cache::Hit
            } else {
                Cache::Miss
            },
            url: Url::new(b"", url),
            sent: optional_bytes("bytes", sent)?,
            ..Response::default()
        };
        self.http.fill(&response, record)
    }
}
