//! What the cache that wrote a log did with a request, in the words of every CDN and cache server.

use fd_core::explain::CacheStatus;

use crate::field::{split_once, switch};

/// The words for a response that the edge made itself.
const MADE_AT_EDGE: &[&str] =
    &["synth", "constructed", "functiongeneratedresponse", "lambdageneratedresponse"];
/// The words for a request that the edge turned away.
const TURNED_AWAY: &[&str] = &["redirect", "denied", "limitexceeded", "capacityexceeded"];

/// Each phrase has its words in lower case, with spaces between. A value has the verdict of the first
/// phrase that it starts with, so a longer phrase stands before a shorter one.
const PHRASES: &[(CacheStatus, &[&str])] = &[
    (
        CacheStatus::Revalidated,
        &[
            "revalidated",
            "revalidate",
            "refreshhit",
            "refresh hit",
            "refresh unmodified",
            "hit refresh",
            "miss refresh",
            "miss cluster refresh",
            "conditional cache hit",
            "response from cache validated",
        ],
    ),
    (
        CacheStatus::Stale,
        &[
            "stale",
            "updating",
            "hitstale",
            "hit stale",
            "refresh fail old",
            "refresh fail hit",
            "ref fail hit",
        ],
    ),
    (
        CacheStatus::Expired,
        &["expired", "refresh miss", "refresh modified", "conditional cache miss"],
    ),
    (
        CacheStatus::Uncacheable,
        &[
            "bypass",
            "dynamic",
            "pass",
            "pipe",
            "uncacheable",
            "disabled",
            "nocache",
            "nc miss",
            "private nostore",
            "config nocache",
            "cache noconfig",
            // Varnish remembers that it may not store these.
            "hitpass",
            "hitmiss",
            "hit for pass",
            "hit for miss",
            // The edge made this itself, though the phrase starts as a hit does.
            "hit synth",
            // Apache gives only its reason for these.
            "cache miss cache unwilling",
            "cache control no store present",
            "cache control private present",
            "authorization required",
            "query string present but",
            "no last modified",
            "expires header already expired",
            "s maxage or max age zero",
            "vary header contains",
        ],
    ),
    (CacheStatus::Uncacheable, MADE_AT_EDGE),
    (
        CacheStatus::Hit,
        &[
            "hit",
            "cached",
            "cache hit",
            "mem hit",
            "ims hit",
            "inm hit",
            "cf hit",
            "negative hit",
            "offline hit",
            "stream hit",
            "prerender",
            "response from cache",
        ],
    ),
    (
        CacheStatus::Miss,
        &[
            "miss",
            "cache miss",
            "ims miss",
            "cf miss",
            "client refresh",
            "swapfail",
            "refresh",
            // A hit in a shield, or in a part of the object, is a miss for the edge.
            "originshieldhit",
            "remote hit",
            "partial hit",
        ],
    ),
    (CacheStatus::Unknown, &["error", "err", "none", "tag none", "n a", "unknown", "tunnel"]),
    (CacheStatus::Unknown, TURNED_AWAY),
];

/// `None` for a word that is not in the table.
#[inline(always)]
pub(crate) fn status_of(field: &[u8]) -> Option<CacheStatus> {
    match field {
        b"" => Some(CacheStatus::Unknown),
        b"hit" | b"Hit" | b"HIT" | b"TCP_HIT" | b"1" => Some(CacheStatus::Hit),
        b"miss" | b"Miss" | b"MISS" | b"TCP_MISS" | b"0" => Some(CacheStatus::Miss),
        _ => of_list(field),
    }
}

/// Each cache on the way adds its word to a list, so the last is the edge's. Only Akamai puts the
/// edge first, as in `Miss from child, Hit from parent`.
fn of_list(field: &[u8]) -> Option<CacheStatus> {
    if let Some(is_hit) = switch(field) {
        return Some(if is_hit { CacheStatus::Hit } else { CacheStatus::Miss });
    }
    let mut members = field.split(|byte| *byte == b',');
    let member =
        if field.ends_with(b"from parent") { members.next()? } else { members.next_back()? };
    let parameters = split_once(member, b';').map(|(_, parameters)| parameters);
    parameters.and_then(of_rfc_9211).or_else(|| of_phrase(member))
}

/// Reads what follows a cache's name in a `Cache-Status` header, such as `fwd=stale; fwd-status=304`.
fn of_rfc_9211(parameters: &[u8]) -> Option<CacheStatus> {
    let all = || parameters.split(|byte| *byte == b';').map(<[u8]>::trim_ascii);
    let value = |name: &[u8]| all().find_map(|parameter| parameter.strip_prefix(name));
    if all().any(|parameter| matches!(parameter, b"hit" | b"hit=?1")) {
        let is_past_its_ttl = value(b"ttl=-").is_some();
        return Some(if is_past_its_ttl { CacheStatus::Stale } else { CacheStatus::Hit });
    }
    Some(match value(b"fwd=")? {
        b"bypass" | b"method" => CacheStatus::Uncacheable,
        b"stale" | b"request" if value(b"fwd-status=") == Some(b"304") => CacheStatus::Revalidated,
        b"stale" => CacheStatus::Expired,
        _ => CacheStatus::Miss,
    })
}

fn of_phrase(value: &[u8]) -> Option<CacheStatus> {
    // A phrase is at most this long, and a comparison of bytes is much faster than one of words.
    let mut buffer = [b' '; 40];
    let mut length = 0;
    let value = value.trim_ascii();
    let value = value.strip_prefix(b"TCP_").unwrap_or(value);
    for word in value.split(|byte| !byte.is_ascii_alphanumeric()).filter(|word| !word.is_empty()) {
        let Some(room) = buffer.get_mut(length..length + word.len() + 1) else { break };
        room[..word.len()].copy_from_slice(word);
        length += word.len() + 1;
    }
    buffer.make_ascii_lowercase();
    let starts_with =
        |phrase: &&str| buffer[phrase.len()] == b' ' && buffer.starts_with(phrase.as_bytes());
    PHRASES.iter().find(|(_, phrases)| phrases.iter().any(starts_with)).map(|(verdict, _)| *verdict)
}

/// Whether the word says that the edge turned the request away or made the answer, so that the origin never saw it.
pub(crate) fn is_edges_own_answer(word: &[u8]) -> bool {
    let word = word.strip_prefix(b"TCP_").unwrap_or(word);
    let starts_with = |start: &&str| {
        word.get(..start.len()).is_some_and(|own| own.eq_ignore_ascii_case(start.as_bytes()))
    };
    TURNED_AWAY.iter().chain(MADE_AT_EDGE).chain(&["hit-synth"]).any(starts_with)
}

/// Whether a `Cache-Control` header has one of these directives, which have spaces between them.
pub(crate) fn has_directive(header: &[u8], directives: &str) -> bool {
    header.split(|byte| *byte == b',').any(|directive| {
        let name = split_once(directive, b'=').map_or(directive, |(name, _)| name).trim_ascii();
        directives.split(' ').any(|wanted| name.eq_ignore_ascii_case(wanted.as_bytes()))
    })
}

/// Whether this `Cache-Control` header keeps a response out of a shared cache, as RFC 9111 has it.
/// `private="Set-Cookie"` keeps out only that header.
pub(crate) fn forbids_storing(header: &[u8]) -> bool {
    header.split(|byte| *byte == b',').map(<[u8]>::trim_ascii).any(|directive| {
        directive.eq_ignore_ascii_case(b"private") || directive.eq_ignore_ascii_case(b"no-store")
    })
}

#[test]
fn each_caches_words_have_their_documented_meaning() {
    use CacheStatus::*;
    let cases: [(CacheStatus, &[&str]); 7] = [
        (
            Hit,
            &[
                "HIT-CLUSTER",
                "Hit from cloudfront",
                "MISS, HIT",
                "TCP_MEM_HIT",
                "cache hit",
                "a; fwd=miss, \"Edge\"; hit",
            ],
        ),
        (
            Miss,
            &[
                "TCP_REMOTE_HIT",
                "TCP_CLIENT_REFRESH_MISS",
                "Miss from child, Hit from parent",
                "cache miss: attempting entity save",
                "E; fwd=uri-miss; stored",
            ],
        ),
        (
            Expired,
            &[
                "EXPIRED",
                "TCP_REFRESH_MODIFIED",
                "TCP_REFRESH_MISS",
                "E; fwd=stale; fwd-status=200",
            ],
        ),
        (
            Revalidated,
            &[
                "RefreshHit",
                "TCP_REFRESH_UNMODIFIED",
                "conditional cache hit: entity refreshed",
                "E; fwd=stale; fwd-status=304",
            ],
        ),
        (Stale, &["UPDATING", "HIT-STALE", "TCP_REFRESH_FAIL_OLD", "E; hit; ttl=-5"]),
        (
            Uncacheable,
            &[
                "hitmiss",
                "HIT-SYNTH",
                "PRIVATE_NOSTORE",
                "Cache-Control: private present",
                "E; fwd=bypass",
            ],
        ),
        (Unknown, &["Error", "N/A", ""]),
    ];
    for (verdict, words) in cases {
        for word in words {
            assert_eq!(status_of(word.as_bytes()), Some(verdict), "{word}");
        }
    }
    for word in ["SIDESTEP", "hitch", "12", "?"] {
        assert_eq!(status_of(word.as_bytes()), None, "{word}");
    }
}
