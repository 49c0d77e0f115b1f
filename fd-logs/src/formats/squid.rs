//! Squid's native `access.log`, which Traffic Server writes too:
//! `time elapsed client result/status bytes method URL …`

use std::io::{self, Write};

use super::capabilities::Capabilities;
use super::http::{Identity, Keeping, Response};
use super::options::Options;
use super::spec::{Encoding, FormatSpec, LineParser, TextFormat};
use crate::clock::Clock;
use crate::field::{optional_bytes, split_once};
use crate::generate::Generated;
use crate::head::{uncommented, words};
use crate::key::IgnoredQuery;
use crate::record::{Record, Reject, Skip};
use crate::tally::Tally;
use crate::url::Url;
use crate::witness::Kind;

pub(super) const SPEC: FormatSpec = FormatSpec {
    encoding: Encoding::Lines(TextFormat {
        claims: has_methods_in_place,
        ..TextFormat::new(Squid::open)
    }),
    capabilities: Capabilities::HTTP,
    header: "",
    write,
};

#[derive(Clone)]
struct Squid {
    clock: Clock,
    identity: Identity,
    keeping: Keeping,
}

impl Squid {
    fn open(_head: &[u8], options: &Options) -> Result<Box<dyn LineParser>, String> {
        Ok(Box::new(Self {
            clock: Clock::new(options.now_ms),
            identity: Identity::new(options),
            keeping: Keeping::new(options),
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
            verdict: result,
            url: Url::new(b"", url),
            sent: optional_bytes("bytes", sent)?,
            ..Response::default()
        };
        response.fill_all_but_id(self.keeping, record)?;
        // Squid logs `/search?` for every search, unless `strip_query_terms` is off.
        if url.ends_with(b"?") && self.identity.key.ignored_query != IgnoredQuery::All {
            return Err(Skip::QueryStripped.into());
        }
        self.identity.fill_id(response.url, b"", record)
    }

    fn report(&self, tally: &mut Tally) {
        self.identity.report(tally);
    }

    fn header_state(&self) -> u64 {
        self.identity.watched() as u64
    }
}

/// A `logformat` of the user's own may start as the native one does.
fn has_methods_in_place(lines: &[&[u8]]) -> bool {
    lines
        .iter()
        .filter_map(|line| words(line).nth(5))
        .any(|method| Kind::of(method) == Kind::Method)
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
