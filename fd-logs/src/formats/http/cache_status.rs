//! What the cache that wrote a log did with a request.

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum CacheStatus {
    #[default]
    Unknown,
    Hit,
    Miss,
    Uncacheable,
}

const HIT: &[&str] =
    &["hit", "1", "true", "refreshhit", "revalidated", "stale", "updating", "stream_hit"];
/// A hit in a shield or in part of an object is a miss for the edge.
const MISS: &[&str] =
    &["miss", "0", "false", "expired", "originshieldhit", "remote_hit", "partial_hit"];
const UNCACHEABLE: &[&str] = &[
    "dynamic",
    "bypass",
    "pass",
    "hitpass",
    "pipe",
    "synth",
    "private_nostore",
    "config_nocache",
    "cache_noconfig",
];

impl CacheStatus {
    /// Reads the words of the CDNs and cache servers, which do not clash. Only the first word counts,
    /// so Fastly's `HIT-STALE` is a hit.
    #[inline]
    pub(crate) fn of_word(field: &[u8]) -> Self {
        match field {
            b"hit" | b"Hit" | b"HIT" => Self::Hit,
            b"miss" | b"Miss" | b"MISS" => Self::Miss,
            _ => Self::of_rarer_word(field),
        }
    }

    fn of_rarer_word(field: &[u8]) -> Self {
        // Each cache on the way adds its word to a list, so the last is the edge's.
        let field =
            memchr::memrchr(b',', field).map_or(field, |at| field[at + 1..].trim_ascii_start());
        if field.starts_with(b"TCP_") {
            return Self::of_squid_result(field);
        }
        let is_first_word = |word: &&str| {
            field.split_at_checked(word.len()).is_some_and(|(start, rest)| {
                start.eq_ignore_ascii_case(word.as_bytes())
                    && !rest.first().is_some_and(u8::is_ascii_alphanumeric)
            })
        };
        if HIT.iter().any(is_first_word) {
            Self::Hit
        } else if MISS.iter().any(is_first_word) {
            Self::Miss
        } else if UNCACHEABLE.iter().any(is_first_word) {
            Self::Uncacheable
        } else {
            Self::Unknown
        }
    }

    /// A result is tags joined by `_`, such as `TCP_REFRESH_UNMODIFIED`.
    pub(crate) fn of_squid_result(result: &[u8]) -> Self {
        let is_from_cache = |tag: &[u8]| matches!(tag, b"HIT" | b"UNMODIFIED" | b"OLD");
        let mut tags = result.split(|byte| matches!(byte, b'_' | b' '));
        if tags.any(is_from_cache) { Self::Hit } else { Self::Miss }
    }
}
