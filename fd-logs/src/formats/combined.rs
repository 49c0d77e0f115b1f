//! `[vhost] client ident user [time] "request" status bytes …`, from nginx, Apache and Varnish.
//!
//! Nothing after the bytes is read, so a user agent may be cut off.

use std::io::{self, Write};

use super::capabilities::Capabilities;
use super::http::{Response, Url, UrlHasher};
use super::options::Options;
use super::spec::{Encoding, FormatSpec, LineParser};
use super::text::{uncommented, words};
use crate::clock::Clock;
use crate::field::{optional_bytes, split_once};
use crate::generate::{Generated, USER_AGENT};
use crate::record::{Record, Reject, Skip};

pub(super) const SPEC: FormatSpec = FormatSpec {
    encoding: Encoding::Lines { open: Combined::open, resembles: None },
    capabilities: Capabilities { cache_status: false, ..Capabilities::HTTP },
    header: "",
    write,
};

struct Combined {
    clock: Clock,
    urls: UrlHasher,
}

impl Combined {
    fn open(_head: &[u8], options: &Options) -> Result<Box<dyn LineParser>, String> {
        Ok(Box::new(Self {
            clock: Clock::new(options.now_ms),
            urls: UrlHasher::new(options.ignore_query),
        }))
    }
}

impl LineParser for Combined {
    fn parse<'a>(&'a mut self, line: &'a [u8], record: &mut Record<'a>) -> Result<(), Reject> {
        let lacks = |part: &str| Reject::Malformed(format!("it has no {part}"));
        let (before_request, rest) =
            split_at_request(uncommented(line)?).ok_or_else(|| lacks("[time] \"request\""))?;
        let open = memchr::memrchr(b'[', before_request).ok_or_else(|| lacks("[time]"))?;
        record.time_ms = self.clock.read("time", &before_request[open + 1..])?;
        let end = closing_quote(rest).ok_or_else(|| lacks("quote after the request"))?;
        let mut after = words(&rest[end + 1..]);
        let (status, sent) =
            after.next().zip(after.next()).ok_or_else(|| lacks("status and bytes"))?;

        // Clients send anything as a request line, and servers log it.
        let (method, target) = split_once(&rest[..end], b' ').ok_or(Skip::Method)?;
        let response = Response {
            method,
            status,
            url: Url::new(vhost(&before_request[..open]), without_version(target)),
            sent: optional_bytes("bytes", sent)?,
            ..Response::default()
        };
        self.urls.fill(&response, record)
    }
}

/// Splits at `] "`, which ends the time and starts the request.
fn split_at_request(line: &[u8]) -> Option<(&[u8], &[u8])> {
    memchr::memchr_iter(b']', line)
        .find_map(|at| Some((&line[..at], line[at + 1..].trim_ascii_start().strip_prefix(b"\"")?)))
}

/// Finds the first quote that no backslash escapes.
fn closing_quote(text: &[u8]) -> Option<usize> {
    let backslashes =
        |at: usize| text[..at].iter().rev().take_while(|byte| **byte == b'\\').count();
    memchr::memchr_iter(b'"', text).find(|at| backslashes(*at) % 2 == 0)
}

/// The host of a `host:port` before the client. The third word is then the ident, which is `-`.
fn vhost(start: &[u8]) -> &[u8] {
    let mut words = words(start);
    match std::array::from_fn(|_| words.next()) {
        [Some(host), Some(client), Some(b"-"), Some(_)]
            if client != b"-" && !host.ends_with(b",") =>
        {
            split_once(host, b':').map_or(host, |(name, _port)| name)
        }
        _ => b"",
    }
}

/// Drops the ` HTTP/1.1` that follows the target in all but the oldest requests.
fn without_version(target: &[u8]) -> &[u8] {
    match memchr::memrchr(b' ', target) {
        Some(at) if target[at + 1..].starts_with(b"HTTP/") => &target[..at],
        _ => target,
    }
}

fn write(request: &Generated, out: &mut dyn Write) -> io::Result<()> {
    writeln!(
        out,
        r#"{host}:443 192.0.2.9 - - [{date}] "GET {path} HTTP/1.1" {status} {bytes} "-" "{USER_AGENT}""#,
        host = request.host(),
        date = request.date().format("%d/%b/%Y:%H:%M:%S %z"),
        path = request.path(),
        status = request.status(),
        bytes = request.bytes,
    )
}
