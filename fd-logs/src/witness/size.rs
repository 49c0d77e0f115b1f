//! Finds the field that has the response's size, among all the numbers of a line.
//!
//! A size is the number that stays the same for one object, and differs widely between objects.

use foldhash::{HashMap, HashSet};
use itertools::Itertools;

use super::kind::Kind;
use super::name::Rank;
use super::response::whole_responses;
use super::sample::{Field, share};
use super::witnesses::Witnesses;
use crate::roles::Role;
use crate::sizes::is_same_size;

/// No request, and no response's headers, are usually larger than this.
const MAX_HEADER_BYTES: u64 = 2000;
const MIN_REPEATS: usize = 3;
/// Each of so many fields is tried as the id with each of so many as the size.
const MAX_PROPOSED: usize = 30;

/// A field's numbers in the rows that are whole responses.
struct Counts<'a> {
    field: &'a Field<'a>,
    by_row: Vec<Option<u64>>,
    least: u64,
    most: u64,
    mean: f64,
}

impl<'a> Counts<'a> {
    /// `None` unless most of those rows have a number above 0.
    fn of(field: &'a Field<'a>, is_whole: &[bool]) -> Option<Self> {
        let by_row = (0..is_whole.len())
            .map(|row| field.count_at(row).filter(|_| is_whole[row]))
            .collect_vec();
        let counts = by_row.iter().flatten().copied().collect_vec();
        let (least, most) = counts.iter().copied().minmax().into_option()?;
        let mean = counts.iter().map(|count| *count as f64).sum::<f64>() / counts.len() as f64;
        let is_filled = 2 * counts.len() > is_whole.iter().filter(|is_whole| **is_whole).count();
        is_filled.then_some(Self { field, by_row, least, most, mean })
    }

    /// Whether it behaves as the size of the objects that these fields name.
    fn is_size_of(&self, object: &[&Field<'_>]) -> bool {
        let mut earlier: HashMap<Vec<&[u8]>, Vec<u64>> = HashMap::default();
        let mut repeats = Vec::new();
        for (row, count) in self.by_row.iter().enumerate() {
            let Some(count) = *count else { continue };
            let sizes =
                earlier.entry(object.iter().map(|field| field.values[row]).collect()).or_default();
            if !sizes.is_empty() {
                // An object may have a few sizes, as its packed and plain copies do.
                repeats.push(sizes.iter().rev().take(3).any(|size| is_same_size(*size, count)));
            }
            sizes.push(count);
        }
        let is_wide = self.most > MAX_HEADER_BYTES && self.most >= 2 * self.least;
        is_wide && repeats.len() >= MIN_REPEATS && share(repeats.into_iter()) >= Some(0.6)
    }

    /// Of several counts of one response, the smallest is its body's.
    fn without_headers<'c>(&'c self, others: impl Iterator<Item = &'c Self>) -> &'c Self {
        let alike = others.filter(|other| {
            other.mean < self.mean && other.most > MAX_HEADER_BYTES && other.agrees_with(self)
        });
        alike.min_by(|a, b| a.mean.total_cmp(&b.mean)).unwrap_or(self)
    }

    /// Whether both count the same thing, as the bytes with and without headers do.
    fn agrees_with(&self, other: &Self) -> bool {
        let pairs = self.by_row.iter().zip(&other.by_row).filter_map(|(a, b)| a.zip(*b));
        share(pairs.map(|(a, b)| a.abs_diff(b) <= MAX_HEADER_BYTES)) >= Some(0.9)
    }
}

/// A whole number may have its digits in groups, as in `1,500`.
fn is_whole_number(field: &Field<'_>) -> bool {
    let is_grouped = |value: &[u8]| {
        let mut groups = value.split(|byte| b",. ".contains(byte));
        !value.starts_with(b"0.")
            && groups.all(|group| group.iter().all(u8::is_ascii_digit))
            && value.split(|byte| !byte.is_ascii_digit()).skip(1).all(|group| group.len() == 3)
    };
    matches!(field.kind, Kind::Integer | Kind::Status) || field.present().all(is_grouped)
}

fn object_fields<'a>(witnesses: &Witnesses<'a>) -> Vec<&'a Field<'a>> {
    let roles = if witnesses.of(Role::Id).is_some() {
        &[Role::Id][..]
    } else {
        &[Role::Host, Role::Request, Role::Path, Role::Query]
    };
    roles.iter().flat_map(|role| witnesses.all_of(*role)).collect()
}

fn unclaimed_counts<'a>(witnesses: &Witnesses<'a>, is_whole: &[bool]) -> Vec<Counts<'a>> {
    let numbers = witnesses
        .candidates(Role::Bytes, |field, _| matches!(field.kind, Kind::Integer | Kind::Status));
    numbers.into_iter().filter_map(|field| Counts::of(field, is_whole)).collect()
}

pub(super) fn find<'a>(witnesses: &mut Witnesses<'a>) {
    let is_whole = whole_responses(witnesses);
    if witnesses.header.is_positional() {
        return find_by_values(witnesses, &is_whole);
    }
    // A number may be formatted, as in `1,500`. nginx's `content_length` is the request's, so it is empty.
    let has_digits = |field: &Field<'_>| {
        let values = field.values.iter().zip(&is_whole).filter(|(_, is_whole)| **is_whole);
        share(values.map(|(value, _)| value.iter().any(|byte| matches!(byte, b'1'..=b'9'))))
            .is_none_or(|share| share > 0.5)
    };
    let is_size_given = witnesses.is_given(Role::Size);
    let mut bytes = witnesses.candidates(Role::Bytes, |field, rank| {
        let is_other_count =
            rank == Rank::Suggests && !is_size_given && !field.rank(Role::Size).is_usual();
        rank.is_usual() || (is_other_count && is_whole_number(field) && has_digits(field))
    });
    bytes.sort_by_key(|field| {
        (
            !has_digits(field),
            !field.rank(Role::Bytes).is_usual(),
            !field.name.has("response resp sent out sc body"),
            // Beside `resBytesSent`, `reqBytesSent` is what the client sent.
            field.name.has("request req") && !field.name.has("response resp res"),
        )
    });
    // A length is what was to be sent, and not what was.
    let of_sent = bytes.iter().filter(|field| !field.name.has("length len"));
    let counts = of_sent.filter_map(|field| Counts::of(field, &is_whole)).collect_vec();
    if let Some(first) = counts.first().filter(|first| first.field.column == bytes[0].column) {
        let body = first.without_headers(counts.iter()).field;
        bytes.sort_by_key(|field| field.column != body.column);
    }
    let sizes = witnesses.candidates(Role::Size, |_, rank| rank.is_usual());
    let mean = |field| Counts::of(field, &is_whole).map(|counts| counts.mean);
    let sent = witnesses.of(Role::Bytes).or(bytes.first().copied());
    // No object is much smaller than what is sent of it, so such a `size` is of something else.
    let is_the_objects = |size: &&'a Field<'a>| match (sent.and_then(mean), mean(size)) {
        (Some(sent), Some(size)) => 2.0 * size + MAX_HEADER_BYTES as f64 >= sent,
        (Some(_), None)
            if size.kind == Kind::Integer && !has_digits(size) && size.name.is("size") =>
        {
            false
        }
        (Some(_), None) => {
            size.kind == Kind::Empty || has_digits(size) || size.kind == Kind::Integer
        }
        (None, _) => true,
    };
    let size = sizes.into_iter().find(is_the_objects);
    witnesses.take(Role::Size, size);
    let object = object_fields(witnesses);
    let is_convincing = |field: &Field<'_>| {
        Counts::of(field, &is_whole).is_some_and(|counts| counts.is_size_of(&object))
    };
    let rival = bytes.iter().copied().skip(1).find(|field| is_convincing(field));
    match bytes.first().copied().zip(rival) {
        Some((first, rival)) if !first.rank(Role::Bytes).is_usual() && !is_convincing(first) => {
            witnesses.take(Role::Bytes, Some(rival));
        }
        _ => witnesses.take(Role::Bytes, bytes.first().copied()),
    }
    // The response's length gives the whole size of a download that was cut off.
    let lengths = witnesses.candidates(Role::Length, |field, _| {
        field.name.is_responses_length() && is_convincing(field)
    });
    witnesses.take(Role::Length, lengths.first().copied());
}

/// A log that is known by its other fields may have the object's own size too, apart from any headers.
pub(super) fn find_beside_a_vendors(witnesses: &mut Witnesses<'_>) {
    let is_whole = whole_responses(witnesses);
    let object = object_fields(witnesses);
    let sent = witnesses.of(Role::Bytes).and_then(|field| Counts::of(field, &is_whole));
    let sizes = witnesses.candidates(Role::Size, |field, rank| {
        let is_convincing = |size: Counts<'_>| {
            size.is_size_of(&object) && sent.as_ref().is_some_and(|sent| sent.agrees_with(&size))
        };
        rank.is_usual() && Counts::of(field, &is_whole).is_some_and(is_convincing)
    });
    witnesses.take(Role::Size, sizes.first().copied());
}

/// Settles it for a line with no names. The size usually follows the status.
fn find_by_values(witnesses: &mut Witnesses<'_>, is_whole: &[bool]) {
    if witnesses.is_settled(Role::Size) {
        return;
    }
    let object = object_fields(witnesses);
    let after_status = witnesses.of(Role::Status).map(|status| status.column + 1);
    let mut numbers = unclaimed_counts(witnesses, is_whole);
    numbers.sort_by_key(|counts| {
        (counts.field.rank(Role::Bytes), Some(counts.field.column) != after_status)
    });
    let convincing = numbers.iter().filter(|counts| counts.is_size_of(&object)).collect_vec();
    let is_favoured = |counts: &Counts<'_>| {
        let is_next = |other: &&Counts<'_>| other.field.column == counts.field.column + 1;
        let is_before_larger = numbers
            .iter()
            .find(is_next)
            .is_some_and(|next| next.mean > counts.mean && !next.agrees_with(counts));
        counts.field.rank(Role::Bytes) <= Rank::Suggests
            || (Some(counts.field.column) == after_status && !is_before_larger)
    };
    let body = convincing.first().map(|first| {
        let is_alike =
            |other: &&Counts<'_>| other.field.rank(Role::Bytes) == first.field.rank(Role::Bytes);
        first.without_headers(convincing.iter().copied().filter(is_alike))
    });
    let mut rivals = if convincing.is_empty() { numbers.iter().collect() } else { convincing };
    let Some(&first) = rivals.first() else {
        // The first lines may all be errors or 304s, which have no size.
        let empty = witnesses.candidates(Role::Bytes, |field, _| {
            Some(field.column) == after_status
                && matches!(field.kind, Kind::Empty | Kind::Integer | Kind::Status)
        });
        return witnesses.take(Role::Bytes, empty.first().copied());
    };
    if is_favoured(first)
        || rivals.iter().all(|other| other.agrees_with(first))
            && (rivals.len() == 1 || first.most > MAX_HEADER_BYTES)
    {
        return witnesses.take(Role::Bytes, Some(body.unwrap_or(first).field));
    }
    rivals.sort_by(|a, b| b.mean.total_cmp(&a.mean));
    let second = rivals.iter().find(|other| !other.agrees_with(rivals[0])).unwrap_or(&rivals[1]);
    witnesses.take_in_doubt(Role::Bytes, [rivals[0].field, second.field]);
}

/// Where no name gives the id or the size, looks for two fields that behave as those would. That is
/// too little to go by, so the user is asked.
pub(super) fn propose_what_is_missing(witnesses: &mut Witnesses<'_>) {
    let is_whole = whole_responses(witnesses);
    let size =
        [Role::Size, Role::Bytes, Role::Length].into_iter().find_map(|role| witnesses.of(role));
    let counts = match size {
        Some(size) => Vec::from_iter(Counts::of(size, &is_whole)),
        None if witnesses.given.needs_size => {
            // A number of kilobytes would be right in all but its scale.
            let is_free = |field: &&Field<'_>| {
                field.kind == Kind::Integer
                    && !witnesses.has_role(field)
                    && !field.name.has("kb mb gb kib mib")
            };
            let numbers = witnesses
                .fields
                .iter()
                .filter(is_free)
                .sorted_by_key(|field| field.rank(Role::Bytes));
            numbers.filter_map(|field| Counts::of(field, &is_whole)).take(MAX_PROPOSED).collect()
        }
        None => return,
    };
    let object = object_fields(witnesses);
    let never_repeats = |id: &Field<'_>| id.filled > 20 && id.distinct == id.filled;
    let has_false_id =
        !witnesses.is_given(Role::Id) && witnesses.of(Role::Id).is_some_and(never_repeats);
    if !object.is_empty() && !has_false_id {
        if let Some(counts) =
            counts.iter().find(|counts| size.is_none() && counts.is_size_of(&object))
        {
            witnesses.propose(Role::Bytes, counts.field);
        }
        return;
    }
    let is_measure = |field: &Field<'_>| {
        matches!(field.kind, Kind::Time | Kind::Decimal)
            || field.rank(Role::Bytes) <= Rank::Suggests
    };
    let names =
        witnesses.fields.iter().filter(|field| !witnesses.has_role(field) && !is_measure(field));
    let pairs = names.take(MAX_PROPOSED).cartesian_product(&counts).filter(|(id, counts)| {
        let sizes: HashSet<_> = counts.by_row.iter().flatten().collect();
        id.column != counts.field.column
            && 2 * id.distinct >= sizes.len()
            && counts.is_size_of(&[id])
    });
    // Objects may share a size, so of two numbers the id is the one that has more values.
    let Some((id, counts)) = pairs.min_by_key(|(id, _)| std::cmp::Reverse(id.distinct)) else {
        return;
    };
    witnesses.found.roles.retain(|(role, _)| *role != Role::Id);
    witnesses.propose(Role::Id, id);
    if size.is_none() {
        witnesses.propose(Role::Bytes, counts.field);
    }
}
