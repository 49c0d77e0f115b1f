//! What all HTTP logs share: which responses a cache could serve, and what the object is.

use md5::{Digest, Md5};

use crate::record::{Record, Reject, Skip};
use crate::value::{cut, present, whole};

/// What a log says about one response. Text that it lacks is empty.
#[derive(Default)]
pub(super) struct Response<'a> {
    pub(super) method: &'a [u8],
    pub(super) status: &'a [u8],
    pub(super) cache: Cache,
    pub(super) url: Url<'a>,
    /// The whole object's size.
    pub(super) size: Option<u64>,
    pub(super) sent: Option<u64>,
    /// The two ends of a range that is an object of its own, since the whole's size is unknown.
    pub(super) range: [&'a [u8]; 2],
}

#[derive(Clone, Copy, Default)]
pub(super) struct Url<'a> {
    pub(super) host: &'a [u8],
    pub(super) path: &'a [u8],
    pub(super) query: &'a [u8],
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Cache {
    #[default]
    Unknown,
    Hit,
    Miss,
    Uncacheable,
}

pub(super) struct Http {
    pub(super) ignore_query: bool,
    name: Vec<u8>,
}

impl Http {
    pub(super) fn new(ignore_query: bool) -> Self {
        Self { ignore_query, name: Vec::new() }
    }

    pub(super) fn fill<'a>(
        &mut self,
        response: &Response<'a>,
        record: &mut Record<'a>,
    ) -> Result<(), Reject> {
        response.fill_all_but_id(record)?;
        if response.url.path.is_empty() && response.url.host.is_empty() {
            return Err(Reject::Malformed("the URL is missing".into()));
        }
        record.id = self.id(response.url, response.range);
        Ok(())
    }

    /// The first 64 bits of the MD5 of `host/path?query`.
    pub(super) fn id(&mut self, url: Url<'_>, range: [&[u8]; 2]) -> u64 {
        self.name.clear();
        self.name.extend(url.host.iter().map(u8::to_ascii_lowercase));
        if !url.path.starts_with(b"/") {
            self.name.push(b'/');
        }
        self.name.extend_from_slice(url.path);
        if !self.ignore_query && !url.query.is_empty() {
            self.name.push(b'?');
            self.name.extend_from_slice(url.query);
        }
        for end in range.iter().filter(|end| !end.is_empty()) {
            self.name.push(b'\n');
            self.name.extend_from_slice(end);
        }
        digest(&self.name)
    }
}

pub(super) fn digest(name: &[u8]) -> u64 {
    (u128::from_be_bytes(Md5::digest(name).into()) >> 64) as u64
}

impl<'a> Response<'a> {
    /// Keeps a cacheable `GET` with status 200 or 206, or 304 if its size is known.
    pub(super) fn fill_all_but_id(&self, record: &mut Record<'a>) -> Result<(), Reject> {
        record.status = match self.status {
            [] => None,
            status => Some(
                status_code(status)
                    .ok_or_else(|| Reject::field("status", status, "an HTTP status"))?,
            ),
        };
        if !self.method.is_empty() && !self.method.eq_ignore_ascii_case(b"GET") {
            return Err(Skip::Method.into());
        }
        if !matches!(record.status, None | Some(200 | 206 | 304)) {
            return Err(Skip::Status.into());
        }
        record.hit = match self.cache {
            Cache::Uncacheable => return Err(Skip::Uncacheable.into()),
            Cache::Unknown => None,
            cache => Some(cache == Cache::Hit),
        };
        let (size, sent) = match (record.status, self.size, self.sent) {
            (Some(304), None | Some(0), _) | (_, None, None) => return Err(Skip::NoSize.into()),
            (Some(304), Some(size), sent) => (size, sent.unwrap_or(0)),
            (_, Some(size), sent) => (size, sent.unwrap_or(size)),
            (_, None, Some(sent)) => (sent, sent),
        };
        (record.size, record.bytes, record.may_grow) =
            (size.cast_signed(), sent, self.size.is_none());
        (record.host, record.path) = (self.url.host, self.url.path);
        Ok(())
    }
}

pub(super) fn status_code(status: &[u8]) -> Option<u16> {
    whole(status).and_then(|code| code.try_into().ok()).filter(|code| *code < 1000)
}

impl<'a> Url<'a> {
    /// Splits `/path?query` or `scheme://host/path?query`; the second form overrides `host`.
    pub(super) fn new(host: &'a [u8], target: &'a [u8]) -> Self {
        let (target, query) = cut(target, b'?').unwrap_or((target, b""));
        let after_scheme = cut(target, b'/')
            .filter(|(scheme, _)| scheme.ends_with(b":"))
            .and_then(|(_, rest)| rest.strip_prefix(b"/"));
        let (host, path) = match after_scheme {
            Some(rest) => rest.split_at(memchr::memchr(b'/', rest).unwrap_or(rest.len())),
            None => (present(host), target),
        };
        Self { host, path, query }
    }

    /// For logs that have the query in a field of its own.
    pub(super) fn with_query(self, query: &'a [u8]) -> Self {
        match present(query) {
            [] => self,
            [b'?', query @ ..] | query => Self { query, ..self },
        }
    }
}

impl Cache {
    /// The words of Cloudflare, CloudFront, Fastly, nginx and Varnish, which do not clash.
    pub(super) fn of_word(word: &[u8]) -> Self {
        const WORDS: [(Cache, &[&str]); 3] = [
            (Cache::Uncacheable, &["dynamic", "bypass", "pass", "hitpass", "pipe"]),
            (
                Cache::Hit,
                &[
                    "hit",
                    "refreshhit",
                    "revalidated",
                    "stale",
                    "updating",
                    "stream_hit",
                    "true",
                    "1",
                ],
            ),
            (Cache::Miss, &["miss", "originshieldhit", "expired", "false", "0"]),
        ];
        let starts_word = |known: &&str| {
            word.get(..known.len())
                .is_some_and(|start| start.eq_ignore_ascii_case(known.as_bytes()))
                && !word.get(known.len()).is_some_and(u8::is_ascii_alphanumeric)
        };
        WORDS
            .iter()
            .find(|(_, words)| words.iter().any(starts_word))
            .map_or(Self::Unknown, |(cache, _)| *cache)
    }
}
