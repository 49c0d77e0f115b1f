//! `[vhost] client ident user [time] "request" status bytes …`, from nginx, Apache and Varnish.
//!
//! Nothing after the bytes is read, so a user agent may be cut off.

use super::http::{Http, Response, Url};
use super::{LineFormat, uncommented};
use crate::clock::Clock;
use crate::record::{Record, Reject, Skip};
use crate::value::{cut, optional_bytes};

pub(super) struct Combined {
    pub(super) clock: Clock,
    pub(super) http: Http,
}

impl LineFormat for Combined {
    fn parse<'a>(&'a mut self, line: &'a [u8], record: &mut Record<'a>) -> Result<(), Reject> {
        let lacks = |part: &str| Reject::Malformed(format!("it has no {part}"));
        let (before_request, rest) =
            before_request(uncommented(line)?).ok_or_else(|| lacks("[time] \"request\""))?;
        let open = memchr::memrchr(b'[', before_request).ok_or_else(|| lacks("[time]"))?;
        record.time_ms = self.clock.read("time", &before_request[open + 1..])?;
        let end = closing_quote(rest).ok_or_else(|| lacks("quote after the request"))?;
        let mut after = words(&rest[end + 1..]);
        let (status, sent) =
            after.next().zip(after.next()).ok_or_else(|| lacks("status and bytes"))?;

        // Clients send anything as a request line, and servers log it.
        let (method, target) = cut(&rest[..end], b' ').ok_or(Skip::Method)?;
        let version =
            memchr::memrchr(b' ', target).filter(|at| target[at + 1..].starts_with(b"HTTP/"));
        let response = Response {
            method,
            status,
            url: Url::new(
                vhost(&before_request[..open]),
                &target[..version.unwrap_or(target.len())],
            ),
            sent: optional_bytes("bytes", sent)?,
            ..Response::default()
        };
        self.http.fill(&response, record)
    }
}

/// Splits at `] "`.
fn before_request(line: &[u8]) -> Option<(&[u8], &[u8])> {
    memchr::memchr_iter(b']', line)
        .find_map(|at| Some((&line[..at], line[at + 1..].trim_ascii_start().strip_prefix(b"\"")?)))
}

fn closing_quote(text: &[u8]) -> Option<usize> {
    let backslashes =
        |at: usize| text[..at].iter().rev().take_while(|byte| **byte == b'\\').count();
    memchr::memchr_iter(b'"', text).find(|at| backslashes(*at) % 2 == 0)
}

/// `host:port`, if it comes before the client. The third word is then the ident, which is `-`.
fn vhost(start: &[u8]) -> &[u8] {
    let mut words = words(start);
    match [(); 4].map(|()| words.next()) {
        [Some(host), Some(client), Some(b"-"), Some(_)]
            if client != b"-" && !host.ends_with(b",") =>
        {
            cut(host, b':').map_or(host, |(name, _port)| name)
        }
        _ => b"",
    }
}

pub(super) fn words(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    text.split(u8::is_ascii_whitespace).filter(|word| !word.is_empty())
}
