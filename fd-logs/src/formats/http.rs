//! What all HTTP logs share: which responses a cache could serve, and what the object is.

use md5::{Digest, Md5};

use crate::field::{integer, present, split_once};
use crate::record::{Record, Reject, Skip};

/// What a log says about one response. Text that it lacks is empty.
#[derive(Default)]
pub(super) struct Response<'a> {
    pub(super) method: &'a [u8],
    pub(super) status: &'a [u8],
    pub(super) cache: CacheStatus,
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

/// What the cache that wrote the log did with the request.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum CacheStatus {
    #[default]
    Unknown,
    Hit,
    Miss,
    Uncacheable,
}

/// Gives each URL its id.
pub(super) struct UrlHasher {
    pub(super) ignore_query: bool,
    /// A buffer for the text that is hashed.
    name: Vec<u8>,
}

impl UrlHasher {
    pub(super) fn new(ignore_query: bool) -> Self {
        Self { ignore_query, name: Vec::new() }
    }

    /// Fills the record from a response whose object is named by its URL.
    pub(super) fn fill<'a>(
        &mut self,
        response: &Response<'a>,
        record: &mut Record<'a>,
    ) -> Result<(), Reject> {
        response.fill_all_but_id(record)?;
        if response.url.path.is_empty() && response.url.host.is_empty() {
            return Err(Reject::missing("the URL"));
        }
        record.id = self.id(response.url, response.range);
        Ok(())
    }

    /// Hashes `host/path?query`, and then each end of the range on a line of its own.
    fn id(&mut self, url: Url<'_>, range: [&[u8]; 2]) -> u64 {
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

/// The first 64 bits of the MD5.
pub(super) fn digest(name: &[u8]) -> u64 {
    (u128::from_be_bytes(Md5::digest(name).into()) >> 64) as u64
}

impl<'a> Response<'a> {
    /// Keeps a cacheable `GET` with status 200 or 206, or 304 if its size is known.
    pub(super) fn fill_all_but_id(&self, record: &mut Record<'a>) -> Result<(), Reject> {
        if !self.status.is_empty() {
            let invalid = || Reject::field("status", self.status, "an HTTP status");
            record.status = Some(status_code(self.status).ok_or_else(invalid)?);
        }
        if !self.method.is_empty() && !self.method.eq_ignore_ascii_case(b"GET") {
            return Err(Skip::Method.into());
        }
        if !matches!(record.status, None | Some(200 | 206 | 304)) {
            return Err(Skip::Status.into());
        }
        record.hit = match self.cache {
            CacheStatus::Uncacheable => return Err(Skip::Uncacheable.into()),
            CacheStatus::Unknown => None,
            CacheStatus::Hit => Some(true),
            CacheStatus::Miss => Some(false),
        };
        // A 304 has no body, so what it sent says nothing about the object's size.
        let has_body = record.status != Some(304);
        let size =
            if has_body { self.size.or(self.sent) } else { self.size.filter(|size| *size > 0) };
        let size = size.ok_or(Skip::NoSize)?;
        record.size = size.cast_signed();
        record.bytes = self.sent.unwrap_or(if has_body { size } else { 0 });
        record.size_may_grow = self.size.is_none();
        record.host = self.url.host;
        record.path = self.url.path;
        Ok(())
    }
}

pub(super) fn status_code(status: &[u8]) -> Option<u16> {
    integer(status).and_then(|code| code.try_into().ok()).filter(|code| *code < 1000)
}

impl<'a> Url<'a> {
    /// Splits `/path?query` or `scheme://host/path?query`; the second form overrides `host`.
    pub(super) fn new(host: &'a [u8], target: &'a [u8]) -> Self {
        let (target, query) = split_once(target, b'?').unwrap_or((target, b""));
        let after_scheme = split_once(target, b'/')
            .filter(|(scheme, _)| scheme.ends_with(b":"))
            .and_then(|(_, rest)| rest.strip_prefix(b"/"));
        let (host, path) = match after_scheme {
            Some(rest) => rest.split_at(memchr::memchr(b'/', rest).unwrap_or(rest.len())),
            None => (present(host), target),
        };
        Self { host, path, query }
    }

    /// Takes the query from a field of its own, for the logs that have one.
    pub(super) fn with_query(self, query: &'a [u8]) -> Self {
        match present(query) {
            [] => self,
            [b'?', query @ ..] | query => Self { query, ..self },
        }
    }
}

impl CacheStatus {
    /// Reads the words of Cloudflare, CloudFront, Fastly, nginx and Varnish, which do not clash.
    /// Only the first word counts, so Fastly's `HIT-STALE` is a hit.
    pub(super) fn of_word(field: &[u8]) -> Self {
        const UNCACHEABLE: &[&str] = &["dynamic", "bypass", "pass", "hitpass", "pipe"];
        const HIT: &[&str] =
            &["hit", "refreshhit", "revalidated", "stale", "updating", "stream_hit", "true", "1"];
        const MISS: &[&str] = &["miss", "originshieldhit", "expired", "false", "0"];
        let is_first_word = |word: &&str| {
            field.split_at_checked(word.len()).is_some_and(|(start, rest)| {
                start.eq_ignore_ascii_case(word.as_bytes())
                    && !rest.first().is_some_and(u8::is_ascii_alphanumeric)
            })
        };
        if UNCACHEABLE.iter().any(is_first_word) {
            Self::Uncacheable
        } else if HIT.iter().any(is_first_word) {
            Self::Hit
        } else if MISS.iter().any(is_first_word) {
            Self::Miss
        } else {
            Self::Unknown
        }
    }
}
