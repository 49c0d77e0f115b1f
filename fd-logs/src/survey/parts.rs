//! Finds the parameters, or the piece of the path, that the sizes allow to be left out of the ids.

use std::cmp::Reverse;

use fd_core::text::is_opaque;
use fd_settings::Value;
use itertools::Itertools;

use super::fault::Cure;
use super::joining::{Joining, MIN_SHARE, Objects, hash};
use crate::field::{split_once, text};
use crate::key::IgnoredPath;
use crate::witness::Kind;

const MAX_PARAMETERS: usize = 12;
const NAMELESS: &[u8] = b"*";
const MAX_DEPTH: usize = 5;
/// A session's number has at least so many digits, and a segment's fewer.
const MIN_SESSION_DIGITS: usize = 7;
/// The renditions of a stream may each have segments of one size, so a number in a file's name needs more.
const MIN_SIZES_FOR_A_NUMBER: usize = 10;

pub(super) struct Part {
    pub(super) joining: Joining,
    pub(super) cure: Cure,
    /// The part's name, or empty if it has none. Its values are never shown, since they may be live
    /// tokens.
    pub(super) name: String,
    /// Whether its values look like hashes, and whether they have a time, as a token's expiry is.
    pub(super) is_random: bool,
    pub(super) has_time: bool,
}

/// Leaves out all the parameters, puts back those that the sizes need, and then those that join nothing.
pub(super) fn in_query(objects: &Objects<'_>) -> Option<Part> {
    let all = || objects.all.iter().flat_map(|object| parameters(object.url.query));
    let by_count = all()
        .map(|(name, _)| name)
        .counts()
        .into_iter()
        .sorted_by_key(|(name, count)| (Reverse(*count), *name));
    let names = by_count.map(|(name, _)| name).collect_vec();
    // The name that matches all stands for those that have none, so it must be alone.
    let is_sayable = |name: &&[u8]| is_a_name(name) || names == [NAMELESS];
    let mut dropped = names.iter().copied().filter(is_sayable).take(MAX_PARAMETERS).collect_vec();
    if dropped.is_empty() {
        return None;
    }
    let without = |dropped: &[&[u8]], put_back: &[u8]| {
        Joining::of(objects, |url| {
            let kept = parameters(url.query)
                .filter(|(name, _)| *name == put_back || !dropped.contains(name));
            kept.fold(hash((url.host, url.path)), |so_far, parameter| hash((so_far, parameter)))
        })
    };
    let mut joining = without(&dropped, b"");
    while !joining.is_allowed_by_sizes() && objects.has_share(joining.agreed, MIN_SHARE) {
        let merit = |joining: &Joining| {
            2 * joining.agreed.cast_signed() - 5 * (joining.compared - joining.agreed).cast_signed()
        };
        let choices = dropped.iter().map(|name| without(&dropped, name)).enumerate();
        let (index, best) = choices.max_by_key(|(_, joining)| merit(joining))?;
        dropped.remove(index);
        joining = best;
    }
    if !joining.is_allowed_by_sizes() || !objects.has_share(joining.joined, MIN_SHARE) {
        return None;
    }
    for index in (0..dropped.len()).rev() {
        let with_it = without(&dropped, dropped[index]);
        let joined_by_it = joining.joined - with_it.joined;
        // A parameter that joins ids of different sizes names the content, however few those are.
        let names_content = joining.compared > 0
            && 2 * joining.agreed.saturating_sub(with_it.agreed) <= joined_by_it;
        if joined_by_it == 0 || names_content {
            dropped.remove(index);
            joining = with_it;
        }
    }
    let values = all()
        .filter(|(name, _)| dropped.contains(name))
        .take(20)
        .map(|(_, value)| value)
        .collect_vec();
    let names = dropped.iter().map(|name| text(name).into_owned()).sorted().collect_vec();
    let is_random = values.iter().any(|value| is_opaque(value));
    // A file's time of change is a common version, but comes with no hash.
    let has_time = values.iter().any(|value| has_time(value))
        && values.iter().any(|value| is_opaque(value) && Kind::of(value) != Kind::Time);
    Some(Part {
        joining,
        name: names.join(","),
        cure: Cure::IgnoreParameters(names),
        is_random,
        has_time,
    })
}

/// A regular expression for a piece of the path, and one such piece.
struct Candidate<'a> {
    pattern: String,
    example: &'a [u8],
    min_sizes: usize,
}

pub(super) fn in_path(objects: &Objects<'_>) -> Option<Part> {
    let candidates = (0..MAX_DEPTH)
        .flat_map(|depth| folders_at(objects, depth))
        .chain(path_parameter(objects))
        .chain(encoded_query(objects))
        .chain(number_in_name(objects));
    let part = |Candidate { pattern, example, min_sizes }| {
        let pattern = IgnoredPath::parse(&pattern).ok()?;
        let joining =
            Joining::of(objects, |url| hash((url.host, pattern.rest_of(url.path), url.query)));
        let name = split_once(example, b'=')
            .filter(|(name, value)| value.len() > 1 && is_a_name(name))
            .map_or(&b""[..], |(name, _)| name);
        let is_allowed = joining.is_allowed_by_sizes() && joining.sizes >= min_sizes;
        is_allowed.then(|| Part {
            joining,
            cure: Cure::IgnorePath(pattern),
            name: text(name).into(),
            is_random: true,
            has_time: has_time(example) && min_sizes == 0,
        })
    };
    candidates.filter_map(part).min_by_key(|part| Reverse(part.joining.joined))
}

/// The folder at this depth, and that with the next one, where their names look random.
fn folders_at<'a>(objects: &Objects<'a>, depth: usize) -> Vec<Candidate<'a>> {
    let shortest_at = |depth: usize| {
        let names = objects.all.iter().filter_map(|object| folders(object.url.path).nth(depth));
        let opaque = names.filter(|name| is_opaque(name)).collect_vec();
        opaque
            .iter()
            .copied()
            .min_by_key(|name| name.len())
            .filter(|_| objects.has_share(opaque.len(), MIN_SHARE))
    };
    let Some(example) = shortest_at(depth) else { return Vec::new() };
    let before = "/[^/]*".repeat(depth);
    // A later token may be a little shorter than any so far.
    let folder = |shortest: &[u8]| format!("/[^/]{{{},}}", shortest.len() - shortest.len() / 8);
    let both = shortest_at(depth + 1).map(|next| folder(example) + &folder(next));
    let candidate =
        |folders| Candidate { pattern: format!("^{before}({folders})/"), example, min_sizes: 0 };
    [folder(example)].into_iter().chain(both).map(candidate).collect()
}

/// Java's servers put a session after a semicolon.
fn path_parameter<'a>(objects: &Objects<'a>) -> Option<Candidate<'a>> {
    let found =
        objects.all.iter().filter_map(|object| split_once(object.url.path, b';')).collect_vec();
    let (_, example) = found.first().filter(|_| objects.has_share(found.len(), MIN_SHARE))?;
    Some(Candidate { pattern: ";[^/]*".into(), example, min_sizes: 0 })
}

/// Some servers encode the whole URL for their log, so that its query looks like the end of its path.
fn encoded_query<'a>(objects: &Objects<'a>) -> Option<Candidate<'a>> {
    let query_in = |path: &'a [u8]| Some(&path[memchr::memmem::find(path, b"%3F")?..]);
    let found = objects.all.iter().filter_map(|object| query_in(object.url.path)).collect_vec();
    let example = found.first().filter(|_| objects.has_share(found.len(), MIN_SHARE))?;
    Some(Candidate { pattern: "%3F.*".into(), example, min_sizes: 0 })
}

/// Some streaming servers put a session's number in each file's name, as in `media_w123456789_7.ts`.
fn number_in_name<'a>(objects: &Objects<'a>) -> Option<Candidate<'a>> {
    let before_number = |path: &'a [u8]| {
        let name = path.rsplit(|byte| *byte == b'/').next()?;
        let at =
            name.windows(MIN_SESSION_DIGITS).position(|run| run.iter().all(u8::is_ascii_digit))?;
        name.get(at.checked_sub(2)?..at)
            .filter(|before| before.iter().any(|byte| b"_-.".contains(byte)))
    };
    let counts = objects.all.iter().filter_map(|object| before_number(object.url.path)).counts();
    let (before, _) = counts
        .into_iter()
        .filter(|(_, count)| objects.has_share(*count, MIN_SHARE))
        .max_by_key(|(before, count)| (*count, *before))?;
    let pattern =
        format!("{}([0-9]{{{},}})[^/]*$", regex::escape(&text(before)), MIN_SESSION_DIGITS - 2);
    Some(Candidate { pattern, example: b"", min_sizes: MIN_SIZES_FOR_A_NUMBER })
}

/// Each parameter's name and value.
fn parameters(query: &[u8]) -> impl Iterator<Item = (&[u8], &[u8])> {
    let parameters = query.split(|byte| *byte == b'&').filter(|parameter| !parameter.is_empty());
    parameters.map(|parameter| match split_once(parameter, b'=') {
        Some((name, value)) if !is_random(name) => (name, value),
        None if !is_random(parameter) => (parameter, &b""[..]),
        Some(_) | None => (NAMELESS, parameter),
    })
}

fn is_a_name(name: &[u8]) -> bool {
    let is_plain = |byte: &u8| byte.is_ascii_alphanumeric() || b"_-.%".contains(byte);
    !name.is_empty() && name.iter().all(is_plain) && !is_random(name)
}

/// A name such as `PlaySessionId` changes its case as often as a hash does, but has no digits.
fn is_random(name: &[u8]) -> bool {
    is_opaque(name) && name.iter().any(u8::is_ascii_digit)
}

fn folders(path: &[u8]) -> impl Iterator<Item = &[u8]> {
    let end = memchr::memrchr(b'/', path).unwrap_or(0);
    path[..end].split(|byte| *byte == b'/').skip(1)
}

fn has_time(value: &[u8]) -> bool {
    value
        .split(|byte| !byte.is_ascii_alphanumeric())
        // An encoded equals sign may stand before it.
        .map(|word| word.strip_prefix(b"3D").unwrap_or(word))
        .any(|word| word.len() == 10 && Kind::of(word) == Kind::Time)
}
