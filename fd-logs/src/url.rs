//! The parts of a request line and of a URL.

use fd_core::text::is_opaque;
use itertools::Itertools;

use crate::field::{present, split_once, text};

#[derive(Clone, Copy, Default)]
pub(crate) struct Url<'a> {
    pub(crate) host: &'a [u8],
    pub(crate) path: &'a [u8],
    pub(crate) query: &'a [u8],
}

impl<'a> Url<'a> {
    /// Splits `/path?query` or `scheme://host/path?query`; the second form overrides `host`.
    #[inline(always)]
    pub(crate) fn new(host: &'a [u8], target: &'a [u8]) -> Self {
        let (target, query) = split_once(target, b'?').unwrap_or((target, b""));
        let after_scheme = split_once(target, b'/')
            .filter(|(scheme, _)| scheme.ends_with(b":"))
            .and_then(|(_, rest)| rest.strip_prefix(b"/"));
        let (host, path) = match after_scheme {
            Some(rest) => rest.split_at(memchr::memchr(b'/', rest).unwrap_or(rest.len())),
            None => (host_alone(present(host)), target),
        };
        Self { host: without_usual_port(host), path, query }
    }

    /// Takes the query from a field of its own, unless the URL had one.
    #[inline(always)]
    pub(crate) fn with_query(self, query: &'a [u8]) -> Self {
        match present(query) {
            _ if !self.query.is_empty() => self,
            [b'?', query @ ..] | query => Self { query, ..self },
        }
    }
}

/// A log may have the host only in a field that holds the whole URL.
#[inline(always)]
fn host_alone(field: &[u8]) -> &[u8] {
    match field {
        [b'h', b't', b't', b'p', b':', b'/', b'/', rest @ ..]
        | [b'h', b't', b't', b'p', b's', b':', b'/', b'/', rest @ ..] => {
            split_once(rest, b'/').map_or(rest, |(host, _)| host)
        }
        _ => field,
    }
}

fn without_usual_port(host: &[u8]) -> &[u8] {
    host.strip_suffix(b":443").or(host.strip_suffix(b":80")).unwrap_or(host)
}

/// The method and the target of `GET /path HTTP/1.1`. The oldest requests have no version.
#[inline(always)]
pub(crate) fn split_request(line: &[u8]) -> Option<(&[u8], &[u8])> {
    let (method, rest) = split_once(line, b' ')?;
    if let [target @ .., b' ', b'H', b'T', b'T', b'P', b'/', b'1'..=b'3', b'.', b'0' | b'1'] = rest
    {
        return Some((method, target));
    }
    match memchr::memrchr(b' ', rest) {
        Some(at) if rest[at + 1..].starts_with(b"HTTP/") => Some((method, &rest[..at])),
        _ => Some((method, rest)),
    }
}

/// A value as a message may show it: without its query, or any part of a path that may be a live token.
pub(crate) fn without_secrets(value: &[u8]) -> String {
    let path = split_once(value, b'?').map_or(value, |(path, _)| path);
    let is_secret = |part: &[u8]| {
        let is_number = part.iter().all(u8::is_ascii_digit);
        part.contains(&b'=') || (is_opaque(part) && !is_number)
    };
    let shown = |part| if is_secret(part) { "…".into() } else { text(part) };
    path.split(|byte| *byte == b'/').map(shown).join("/")
}
