//! Finds the virtual host among the words before the time, where servers also put the client.

use std::net::IpAddr;

use super::suggest::{is_host_name, tokens};
use crate::field::{split_once, text};
use crate::formats::text::words;

const WEB_PORTS: [&[u8]; 4] = [b"80", b"443", b"8080", b"8443"];

/// Returns the host if the line starts with `host[:port] client …`, and an empty slice otherwise.
#[inline]
pub(super) fn vhost(before_time: &[u8]) -> &[u8] {
    let mut words = words(without_prefix(before_time));
    let [Some(first), Some(client), ident] = std::array::from_fn(|_| words.next()) else {
        return b"";
    };
    if client == b"-" {
        return b"";
    }
    let (name, port) = split_once(first, b':').unwrap_or((first, b""));
    let is_name = is_host_name(name) || matches!(name, b"localhost" | b"_");
    let has_ident_and_user = ident == Some(b"-") && words.next().is_some();
    let can_be_host = is_name || WEB_PORTS.contains(&port);
    if can_be_host && (has_ident_and_user || is_address(client)) { name } else { b"" }
}

/// Looks for a word that may be the host, in a line where [`vhost`] found none.
pub(super) fn possible_host<'a>(before_time: &'a [u8], after_bytes: &'a [u8]) -> Option<&'a [u8]> {
    let mut before = tokens(without_prefix(before_time));
    // The first word is the client, unless an address follows it.
    if let [first, second, ..] = before[..]
        && is_address(second.value)
        && first.value.first().is_some_and(u8::is_ascii_alphabetic)
        && !first.value.contains(&b':')
    {
        return Some(first.value);
    }
    // A name like `jo.smith` looks like a host, but in the user field it is more likely a user.
    if let [_, ident, user] = before[..]
        && ident.value == b"-"
        && !has_a_common_ending(user.value)
    {
        before.pop();
    }
    let mut after = tokens(after_bytes);
    if after.len() >= 2 {
        // The user agent can be anything, so it is no evidence of a host.
        after.remove(1);
    }
    before
        .into_iter()
        .skip(1)
        .chain(after)
        .map(|token| token.value)
        .find(|value| is_host_name(value))
}

/// Drops what syslog or a container's log put first, which ends in `nginx:`, `httpd[7]:` or `|`.
#[inline]
fn without_prefix(before_time: &[u8]) -> &[u8] {
    let ends_prefix =
        |at: &usize| before_time.get(at + 1) == Some(&b' ') && !before_time[..*at].ends_with(b":");
    match memchr::memchr2_iter(b':', b'|', before_time).find(ends_prefix) {
        Some(at) => &before_time[at + 1..],
        None => before_time,
    }
}

fn has_a_common_ending(name: &[u8]) -> bool {
    let ending = name.rsplit(|byte| *byte == b'.').next().unwrap_or(name);
    let common: [&[u8]; 9] =
        [b"com", b"net", b"org", b"edu", b"gov", b"info", b"dev", b"app", b"example"];
    ending.len() == 2 || common.contains(&ending)
}

fn is_address(word: &[u8]) -> bool {
    text(word).trim_end_matches(',').parse::<IpAddr>().is_ok()
}
