//! Writes a `--layout` to start from, for a line that no known format reads with certainty.

use crate::date::parse_date;
use crate::field::{integer, split_once, text, thousandths};
use crate::formats::http::{CacheStatus, split_request};
use crate::simd::has_only_host_characters;

/// A word, or text in quotes or brackets.
#[derive(Clone, Copy)]
pub(super) struct Token<'a> {
    open: &'static str,
    /// The `key=` of a token written as `key=value`. It is empty for any other token.
    key: &'a [u8],
    pub(super) value: &'a [u8],
    close: &'static str,
}

pub(super) fn tokens(line: &[u8]) -> Vec<Token<'_>> {
    let mut tokens = Vec::new();
    let mut rest = line.trim_ascii();
    while !rest.is_empty() {
        let name_length =
            rest.iter().take_while(|byte| byte.is_ascii_alphabetic() || **byte == b'_').count();
        let key_length = if rest.get(name_length) == Some(&b'=') { name_length + 1 } else { 0 };
        let (key, after_key) = rest.split_at(key_length);
        let (open, close) = match after_key.first() {
            Some(b'"') => ("\"", "\""),
            Some(b'[') => ("[", "]"),
            _ => ("", ""),
        };
        let inner = &after_key[open.len()..];
        let is_end = |at: &usize| match close.as_bytes() {
            [close] => inner[*at] == *close && !inner[..*at].ends_with(b"\\"),
            _ => inner[*at].is_ascii_whitespace(),
        };
        let length = (0..inner.len()).find(is_end).unwrap_or(inner.len());
        tokens.push(Token { open, key, value: &inner[..length], close });
        rest = inner.get(length + close.len()..).unwrap_or_default().trim_ascii_start();
    }
    tokens
}

/// Whether the word looks like `www.example.com` or `www.example.com:443`.
pub(super) fn is_host_name(word: &[u8]) -> bool {
    let name = split_once(word, b':').map_or(word, |(name, _)| name);
    let is_top_level = |label: &[u8]| label.len() >= 2 && label.iter().all(u8::is_ascii_lowercase);
    let last_point = name.iter().rposition(|byte| *byte == b'.');
    has_only_host_characters(name) && last_point.is_some_and(|at| is_top_level(&name[at + 1..]))
}

/// Returns a `--layout` flag that fits lines like this one. If `host` is given, the token with that
/// value is named `$host`; otherwise the first that looks like a host name is.
pub(super) fn flag(line: &[u8], host: Option<&[u8]>) -> String {
    let mut names: Vec<&str> = Vec::new();
    let mut parts = Vec::new();
    for Token { open, key, value, close } in tokens(line) {
        let is_host = host.map_or(is_host_name(value), |host| host == value);
        let name = if is_host { "host" } else { guess_name(value, names.last().copied()) };
        let name = if names.contains(&name) { "other" } else { name };
        names.push(name);
        parts.push(format!("{}{open}${name}{close}", text(key)));
    }
    let separator = if line.contains(&b'\t') { "\\t" } else { " " };
    format!("--layout '{}'", parts.join(separator))
}

fn guess_name(value: &[u8], previous: Option<&str>) -> &'static str {
    let is_number = integer(value).is_some();
    let is_request =
        split_request(value).is_some_and(|(method, _)| method.iter().all(u8::is_ascii_uppercase));
    if previous == Some("status") && (is_number || value == b"-") {
        "body_bytes_sent"
    } else if is_number && value.len() == 3 && previous == Some("request") {
        "status"
    } else if thousandths(value).is_some() {
        if value.iter().take_while(|byte| byte.is_ascii_digit()).count() == 10 {
            "msec"
        } else {
            "other"
        }
    } else if text(value).parse::<std::net::IpAddr>().is_ok() {
        "remote_addr"
    } else if parse_date(&text(value), None).is_some() {
        "time_local"
    } else if is_request {
        "request"
    } else if CacheStatus::of_word(value) != CacheStatus::Unknown {
        "upstream_cache_status"
    } else {
        "other"
    }
}
