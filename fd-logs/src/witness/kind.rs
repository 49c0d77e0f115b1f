//! What a value is, by its looks alone.

use std::net::{IpAddr, SocketAddr};

use fd_core::explain::CacheStatus;

use crate::date::{DateOrder, parse_date};
use crate::field::{integer, present, split_once, switch, text, thousandths};
use crate::simd::has_only_host_characters;
use crate::url::split_request;
use crate::verdict::status_of;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Kind {
    Empty,
    /// A date with a time of day, or a Unix time in any unit.
    Time,
    Date,
    TimeOfDay,
    /// A request line, such as `GET /a HTTP/1.1`.
    Request,
    Method,
    /// A URL with a scheme.
    Url,
    /// A path, perhaps with a host before it or a query after it.
    Path,
    Query,
    Host,
    Address,
    /// An HTTP status, alone or in Squid's `TCP_HIT/200`.
    Status,
    Verdict,
    Range,
    /// The code of a CDN's point of presence, such as `AMS` or `FRA56-C1`.
    Site,
    Boolean,
    Integer,
    Decimal,
    /// Anything else that has no space in it.
    Word,
    Text,
}

const METHODS: &str = "GET HEAD POST PUT DELETE OPTIONS PATCH CONNECT TRACE PURGE PROPFIND";
/// What exports write for a missing value.
const NULLS: &str = "null NULL None NA NaN nil (null) \\N";
/// The endings of host names, besides those of two letters.
const DOMAIN_ENDINGS: &str = "com net org edu gov mil int info biz dev app xyz top site online shop store cloud tech \
    blog news live media video page link network digital club pro name wiki space website fun art world today \
    systems services host zone email games studio agency example test invalid local localhost localdomain internal lan corp home intra";
/// The endings of two letters that are more often a file's than a country's.
const FILE_ENDINGS: &str = "js gz ts py rb md sh db xz go rs";
/// The airports after which most CDNs name their busiest sites.
const AIRPORTS: &str = "AMS ARN ATL BOM CDG DEN DFW DUB EWR FRA GRU HKG IAD ICN JFK JNB LAX LHR MAD MIA MXP NRT ORD SEA SFO SIN SJC SYD WAW YYZ";

/// Whether the value is one of these words, which have spaces between them.
pub(crate) fn is_among(value: &[u8], words: &str) -> bool {
    let Some(first) = value.first() else { return false };
    let words = words.as_bytes();
    // A survey asks this so often that it pays to look only where a word has the right initial.
    let mut starts =
        memchr::memchr2_iter(first.to_ascii_lowercase(), first.to_ascii_uppercase(), words);
    !value.contains(&b' ')
        && starts.any(|start| {
            let end = start + value.len();
            let is_whole = (start == 0 || words[start - 1] == b' ')
                && words.get(end).is_none_or(|next| *next == b' ');
            is_whole && words.get(start..end).is_some_and(|word| word.eq_ignore_ascii_case(value))
        })
}

impl Kind {
    pub(crate) fn of(value: &[u8]) -> Self {
        let value = present(value);
        match value {
            [] => Self::Empty,
            [b'/', ..] => Self::Path,
            [b'?', ..] => Self::Query,
            [b'[', inner @ .., b']'] if Self::of_address_or_date(inner) == Some(Self::Time) => {
                Self::Time
            }
            _ => Self::of_number(value)
                .or_else(|| Self::of_address_or_date(value))
                .or_else(|| Self::of_http(value))
                .unwrap_or_else(|| Self::of_name(value)),
        }
    }

    fn of_number(value: &[u8]) -> Option<Self> {
        let digits = value.iter().take_while(|byte| byte.is_ascii_digit()).count();
        let fraction = &value[digits..];
        let is_decimal = digits > 0
            && fraction.starts_with(b".")
            && fraction[1..].iter().all(u8::is_ascii_digit);
        if !is_decimal && (digits == 0 || !fraction.is_empty()) {
            return integer(value)
                .map(|_| Self::Integer)
                .or(thousandths(value).map(|_| Self::Decimal));
        }
        // A Unix time lies in the years from 2001 to 2036, in seconds, milli-, micro- or nanoseconds.
        let is_unix_time =
            matches!(digits, 10 | 13 | 16 | 19) && matches!(value, [b'1', ..] | [b'2', b'0', ..]);
        // A data frame writes `200.0` for a column of whole numbers that has gaps.
        let is_whole = matches!(fraction, b"" | b".0");
        let is_compact_date =
            digits == 14 && value.starts_with(b"20") && parse_date(&text(value), None).is_some();
        Some(if is_unix_time || is_compact_date {
            Self::Time
        } else if is_whole && is_status(&value[..digits]) {
            Self::Status
        } else if is_whole {
            Self::Integer
        } else {
            Self::Decimal
        })
    }

    fn of_address_or_date(value: &[u8]) -> Option<Self> {
        if !value.iter().take(12).any(u8::is_ascii_digit) || value.len() > 200 {
            return None;
        }
        let shown = text(value);
        if matches!(
            value,
            [_, _, b':', _, _, b':', _, _]
                | [_, _, b':', _, _, b':', _, _, b'.' | b',' | b' ' | b'Z' | b'+' | b'-', ..]
                | [_, _, b':', _, _, b':', _, _, b':', _, _, _]
        ) {
            return Some(Self::TimeOfDay);
        }
        // A proxy's list of addresses starts with the client's.
        let first = shown.split(',').next().unwrap_or_default();
        if first.parse::<IpAddr>().is_ok() || first.parse::<SocketAddr>().is_ok() {
            return Some(Self::Address);
        }
        let may_be_date =
            (8..=45).contains(&value.len()) && value.iter().any(|byte| b"-/. T".contains(byte));
        let is_date = |order| parse_date(&shown, Some(order)).is_some();
        let kind = if value.contains(&b':') || value.len() > 14 { Self::Time } else { Self::Date };
        (may_be_date && (is_date(DateOrder::Dmy) || is_date(DateOrder::Mdy))).then_some(kind)
    }

    fn of_http(value: &[u8]) -> Option<Self> {
        let is_request = |(method, target): (&[u8], &[u8])| {
            is_among(method, METHODS)
                && !target.contains(&b' ')
                && (target.contains(&b'/') || target == b"*")
        };
        let is_squids =
            |(result, status): (&[u8], &[u8])| result.starts_with(b"TCP_") && status.len() == 3;
        let is_word = |word: &[u8]| !word.contains(&b' ');
        let has_reason =
            matches!(value, [_, _, _, b' ', b'A'..=b'Z', ..]) && is_status(&value[..3]);
        if verb_of(value).is_some() && !is_host_name(value) {
            Some(Self::Method)
        } else if split_request(value).is_some_and(is_request) {
            Some(Self::Request)
        } else if (value.starts_with(b"http://") || value.starts_with(b"https://"))
            && is_word(value)
        {
            Some(Self::Url)
        } else if matches!(
            value.strip_prefix(b"bytes"),
            Some([b'=' | b' ', b'0'..=b'9' | b'-', ..])
        ) {
            Some(Self::Range)
        } else if split_once(value, b'/').is_some_and(is_squids) || has_reason {
            Some(Self::Status)
        } else if split_once(value, b'/')
            .is_some_and(|(host, path)| is_host_name(host) && is_word(path))
        {
            Some(Self::Path)
        } else {
            None
        }
    }

    fn of_name(value: &[u8]) -> Self {
        let is_parameter = |(name, _): (&[u8], &[u8])| {
            !name.is_empty()
                && name.iter().all(|byte| byte.is_ascii_alphanumeric() || b"_-.%[]".contains(byte))
        };
        let has_spaces = value.contains(&b' ');
        if is_among(value, "true false") {
            Self::Boolean
        } else if NULLS.split(' ').any(|null| null.as_bytes() == value) {
            Self::Empty
        } else if is_host_name(value) || matches!(value, b"localhost" | b"_") {
            Self::Host
        } else if is_verdict(value) {
            Self::Verdict
        } else if is_site(value) {
            Self::Site
        } else if has_spaces {
            Self::Text
        } else if !value.contains(&b';') && split_once(value, b'=').is_some_and(is_parameter) {
            Self::Query
        } else {
            Self::Word
        }
    }

    /// The kind of a column that has these values. A few of any other kind do not change it.
    pub(crate) fn of_column(kinds: &[Self]) -> Self {
        let filled = kinds.iter().filter(|kind| **kind != Self::Empty).count();
        let count = |wanted: &[Self]| kinds.iter().filter(|kind| wanted.contains(kind)).count();
        let has = |percent: usize, wanted: &[Self]| 100 * count(wanted) >= percent * filled;
        if filled == 0 {
            return Self::Empty;
        }
        // Clients send anything as a request line or a host, and caches have words that we lack.
        let lenient = [Self::Request, Self::Host, Self::Verdict, Self::Query, Self::Site];
        let strict = [
            Self::Time,
            Self::Date,
            Self::TimeOfDay,
            Self::Method,
            Self::Url,
            Self::Address,
            Self::Status,
            Self::Range,
            Self::Boolean,
        ];
        let found = lenient.into_iter().find(|kind| has(50, &[*kind]));
        if let Some(kind) = strict.into_iter().find(|kind| has(90, &[*kind])).or(found) {
            kind
        } else if has(80, &[Self::Path, Self::Url]) {
            Self::Path
        } else if has(95, &[Self::Integer, Self::Status, Self::Time]) {
            Self::Integer
        } else if has(95, &[Self::Decimal, Self::Integer, Self::Status]) {
            Self::Decimal
        } else if has(10, &[Self::Text]) {
            Self::Text
        } else {
            Self::Word
        }
    }

    /// Whether values of this kind seldom occur by chance among the words of a sentence or a user agent.
    pub(crate) fn is_telling(self) -> bool {
        !matches!(self, Self::Empty | Self::Word | Self::Text | Self::Query)
    }
}

fn is_status(digits: &[u8]) -> bool {
    let code = integer(digits).filter(|_| digits.len() == 3);
    matches!(
        code,
        Some(
            0
            | 101
            | 200..=207
            | 300..=308
            | 400..=431
            | 444
            | 451
            | 460..=464
            | 494..=511
            | 520..=530,
        )
    )
}

/// The words of a line of any layout, without their quotes, brackets and labels.
fn loose_words(line: &[u8]) -> impl Iterator<Item = &[u8]> {
    line.split(|byte| b" \t|,;\"'[]={}".contains(byte))
        .map(|word| word.strip_prefix(b":").unwrap_or(word))
        .filter(|word| !word.is_empty())
}

/// Whether some word of the line is a URL or a path, with enough beside it for an access log.
pub(crate) fn has_a_request(line: &[u8]) -> bool {
    let kinds = || loose_words(line).map(Kind::of);
    let is_outcome = |kind| matches!(kind, Kind::Status | Kind::Integer);
    kinds().any(|kind| matches!(kind, Kind::Path | Kind::Url))
        && kinds().any(is_outcome)
        && kinds().count() >= 4
}

/// The host in a list such as `{www.example.com|curl/8}`. Any other value is given as it is.
#[inline]
pub(crate) fn host_among(value: &[u8]) -> &[u8] {
    match value {
        [b'{' | b'[', ..] => loose_words(value).find(|word| is_host_name(word)).unwrap_or(value),
        _ => value,
    }
}

/// The verb of an object store's operation, such as `GetObject` or `REST.GET.OBJECT`.
fn verb_of(operation: &[u8]) -> Option<&[u8]> {
    let operation = operation.strip_prefix(b"REST.").unwrap_or(operation);
    let is_word =
        |verb: &&[u8]| is_among(verb, METHODS) || is_among(verb, "list copy create complete");
    let length = match operation {
        [b'A'..=b'Z', b'a'..=b'z', ..] => {
            1 + operation[1..].iter().take_while(|byte| byte.is_ascii_lowercase()).count()
        }
        _ => operation.iter().take_while(|byte| byte.is_ascii_alphabetic()).count(),
    };
    let is_one_name =
        operation.iter().all(|byte| byte.is_ascii_alphanumeric() || b"._".contains(byte));
    Some(&operation[..length]).filter(is_word).filter(|_| is_one_name)
}

#[inline]
pub(crate) fn is_get(method: &[u8]) -> bool {
    method == b"GET" || verb_of(method).is_some_and(|verb| verb.eq_ignore_ascii_case(b"GET"))
}

/// The first word of the line that is a time, or else a date with the time of day that follows it.
pub(crate) fn time_in(line: &[u8]) -> Option<&[u8]> {
    let mut words =
        loose_words(line).skip_while(|word| !matches!(Kind::of(word), Kind::Time | Kind::Date));
    let first = words.next()?;
    let Some(time_of_day) = words.next().filter(|word| Kind::of(word) == Kind::TimeOfDay) else {
        return Some(first);
    };
    let start = memchr::memmem::find(line, first)?;
    line.get(start..start + first.len() + 1 + time_of_day.len())
}

/// Whether the word looks like `www.example.com` or `www.example.com:443`.
pub(crate) fn is_host_name(word: &[u8]) -> bool {
    let (name, port) = split_once(word, b':').unwrap_or((word, b""));
    let Some(point) = memchr::memrchr(b'.', name) else { return false };
    let ending = &name[point + 1..];
    let is_a_countrys = ending.len() == 2
        && ending.iter().all(u8::is_ascii_alphabetic)
        && !is_among(ending, FILE_ENDINGS);
    point > 0
        && has_only_host_characters(name)
        && port.iter().all(u8::is_ascii_digit)
        && (is_a_countrys || is_among(ending, DOMAIN_ENDINGS))
}

/// A user agent or a path may well start with such a word, but has a slash soon after it.
fn is_verdict(value: &[u8]) -> bool {
    // `cache=MISS` is a label and a verdict.
    if switch(value).is_some() || (value.contains(&b'=') && !value.contains(&b';')) {
        return false;
    }
    let is_known = status_of(value).is_some_and(|verdict| verdict != CacheStatus::Unknown);
    is_known
        && value.first().is_some_and(|first| !first.is_ascii_digit())
        && !value.iter().take(12).any(|byte| b"/.".contains(byte))
}

fn is_site(value: &[u8]) -> bool {
    let Some((code, rest)) = value.split_at_checked(3) else { return false };
    is_among(code, AIRPORTS)
        && value.len() <= 10
        && rest.first().is_none_or(|next| next.is_ascii_digit())
}

#[test]
fn values_are_known_by_their_looks() {
    let cases: [(Kind, &[&str]); 13] = [
        (
            Kind::Time,
            &[
                "1772359200.120",
                "1772359200123",
                "[01/Mar/2026:10:00:00 +0000]",
                "2026-03-01 10:00:00",
            ],
        ),
        (Kind::Address, &["192.0.2.1:80", "::1", "192.0.2.1, 192.0.2.2"]),
        (Kind::Request, &["GET /a HTTP/1.1", "GET https://a.example/"]),
        (Kind::Path, &["/", "a.example/b"]),
        (Kind::Query, &["a=1&b=2", "?a"]),
        (Kind::Host, &["a.example:8080", "shop.co.uk"]),
        (Kind::Status, &["200", "000", "TCP_HIT/200", "404.0"]),
        (Kind::Integer, &["250", "9012", "-1"]),
        (Kind::Verdict, &["HIT", "Edge; fwd=bypass"]),
        (Kind::Range, &["bytes=0-", "bytes 0-1/2"]),
        (Kind::Site, &["FRA56-C1", "ams"]),
        (Kind::Word, &["app.js", "jo.smith", "HTTP/1.1", "web-01"]),
        (Kind::Empty, &["-", " ", "null"]),
    ];
    for (kind, values) in cases {
        for value in values {
            assert_eq!(Kind::of(value.as_bytes()), kind, "{value}");
        }
    }
}
