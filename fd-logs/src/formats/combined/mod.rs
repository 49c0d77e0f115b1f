//! `[vhost] client ident user [time] "request" status bytes …`, from nginx, Apache and Varnish, or
//! whatever `--layout` says in its place.
//!
//! Nothing after the bytes is read, so a user agent may be cut off.

mod layout_parser;
mod matcher;
mod suggest;
mod vhost;

use std::io::{self, Write};
use std::num::NonZeroU64;

use fd_core::text::quoted;

use self::layout_parser::LayoutParser;
use self::vhost::{possible_host, vhost};
use super::capabilities::Capabilities;
use super::http::{Identity, Response, Url, split_request};
use super::options::Options;
use super::spec::{Encoding, FormatSpec, LineParser, TextFormat};
use super::text::{uncommented, whole_lines, words};
use crate::clock::Clock;
use crate::field::{integer, optional_bytes, text};
use crate::generate::{Generated, USER_AGENT};
use crate::record::{Record, Reject, Skip};
use crate::tally::Tally;

pub(super) const SPEC: FormatSpec = FormatSpec {
    encoding: Encoding::Lines(TextFormat {
        resembles: Some(most_have_a_request),
        ..TextFormat::new(open)
    }),
    capabilities: Capabilities { cache_status: false, ..Capabilities::HTTP },
    header: "",
    write,
};

#[derive(Clone)]
struct Combined {
    clock: Clock,
    identity: Identity,
    slice: Option<NonZeroU64>,
}

/// The parts of a line.
struct Line<'a> {
    before_time: &'a [u8],
    time: &'a [u8],
    request: &'a [u8],
    status: &'a [u8],
    sent: &'a [u8],
    /// The rest of the line, starting with the status, which may hold a host in an unusual place.
    after_request: &'a [u8],
}

fn open(head: &[u8], options: &Options) -> Result<Box<dyn LineParser>, String> {
    if let Some(layout) = &options.layout {
        return Ok(Box::new(LayoutParser::open(layout, head, options)?));
    }
    let lines = whole_lines(head);
    check_layout(&lines)?;
    if !options.ignore_host {
        check_hosts(&lines)?;
    }
    let clock = Clock::new(options.now_ms);
    let mut identity = Identity::new(options);
    let has_vhost =
        |line: &&[u8]| Line::split(line).is_ok_and(|line| !vhost(line.before_time).is_empty());
    if lines.iter().any(has_vhost) {
        identity = identity
            .doubting_the_host("that the first word is the host", "pass a --layout with $host");
    }
    Ok(Box::new(Combined { clock, identity, slice: options.slice }))
}

impl LineParser for Combined {
    fn parse<'a>(&'a mut self, line: &'a [u8], record: &mut Record<'a>) -> Result<(), Reject> {
        let line = Line::split(uncommented(line)?)?;
        record.time_ms = self.clock.read("time", line.time)?;
        // Clients send anything as a request line, and servers log it.
        let (method, target) = split_request(line.request).ok_or(Skip::Method)?;
        let response = Response {
            method,
            status: line.status,
            url: Url::new(vhost(line.before_time), target),
            sent: optional_bytes("bytes", line.sent)?,
            ..Response::default()
        };
        response.fill_all_but_id(self.slice, record)?;
        self.identity.fill_id(response.url, record)
    }

    fn report(&self, tally: &mut Tally) {
        self.identity.report(tally);
    }
}

impl<'a> Line<'a> {
    #[inline]
    fn split(line: &'a [u8]) -> Result<Self, Reject> {
        let lacks = |part: &str| Reject::Malformed(format!("it has no {part}"));
        let (before_request, rest) =
            split_at_request(line).ok_or_else(|| lacks("[time] \"request\""))?;
        let open = memchr::memrchr(b'[', before_request).ok_or_else(|| lacks("[time]"))?;
        let end = closing_quote(rest).ok_or_else(|| lacks("quote after the request"))?;
        let after_request = &rest[end + 1..];
        let mut after = words(after_request);
        let (status, sent) =
            after.next().zip(after.next()).ok_or_else(|| lacks("status and bytes"))?;
        Ok(Self {
            before_time: &before_request[..open],
            time: &before_request[open + 1..],
            request: &rest[..end],
            status,
            sent,
            after_request,
        })
    }

    fn possible_host(&self) -> Option<&'a [u8]> {
        let (_, target) = split_request(self.request)?;
        if !Url::new(vhost(self.before_time), target).host.is_empty() {
            return None;
        }
        let after_status =
            self.after_request.trim_ascii_start()[self.status.len()..].trim_ascii_start();
        possible_host(self.before_time, &after_status[self.sent.len()..])
    }
}

fn has_a_request(line: &[u8]) -> bool {
    let has = |text: &[u8]| memchr::memmem::find(line, text).is_some();
    let is_table = line.starts_with(b"{") || has(b",\"GET ");
    !is_table && (has(b"\"GET ") || has(b" HTTP/1.") || has(b" HTTP/2"))
}

fn most_have_a_request(lines: &[&[u8]]) -> bool {
    lines.iter().filter(|line| has_a_request(line)).count() * 2 > lines.len()
}

/// Fails if these are a web server's lines in some other layout.
fn check_layout(lines: &[&[u8]]) -> Result<(), String> {
    let fits = |line: &&[u8]| {
        Line::split(line).is_ok_and(|line| {
            line.status.len() == 3 && (line.sent == b"-" || integer(line.sent).is_some())
        })
    };
    let example = lines.iter().find(|line| has_a_request(line));
    match example.filter(|_| most_have_a_request(lines) && !lines.iter().any(fits)) {
        Some(line) => Err(format!(
            "its lines are not in the combined format. Pass the log format from the server's config, \
             which is something like {}",
            suggest::flag(line, None)
        )),
        None => Ok(()),
    }
}

/// Fails if most lines have what may be a host in an unusual place. Without it, one path on two hosts
/// would pass for one object.
fn check_hosts(lines: &[&[u8]]) -> Result<(), String> {
    let doubts: Vec<_> = lines
        .iter()
        .filter_map(|line| Some((*line, Line::split(line).ok()?.possible_host()?)))
        .collect();
    match doubts.first().filter(|_| doubts.len() * 2 > lines.len()) {
        Some((line, host)) => Err(format!(
            "{} may be the host, but the combined format has none there. Pass the log format from the \
             server's config, which is something like {}; or --ignore-host, if the path alone names an object",
            quoted(&text(host)),
            suggest::flag(line, Some(host))
        )),
        None => Ok(()),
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
