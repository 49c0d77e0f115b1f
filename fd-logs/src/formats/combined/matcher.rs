//! Cuts a line into the fields of a layout.
//!
//! A field ends where the layout's next text is found. That text may also be inside a value, as a space
//! is in a time, so each value must have its field's shape, and a later end is tried if it has not.

use std::ops::Range;

use memchr::memmem::Finder;

use crate::date::looks_like_a_time;
use crate::formats::layout::Piece;
use crate::record::Reject;

/// Bounds the work on a line that does not fit.
const MAX_TRIES: u32 = 2000;
const MAX_FIELDS: usize = 200;

#[derive(Clone)]
pub(super) struct Matcher {
    /// Every line must start with this literal text.
    start: Vec<u8>,
    /// The fields stop at the last one that is read, so the rest of a line may be anything, or be cut off.
    fields: Vec<Field>,
}

#[derive(Clone)]
struct Field {
    name: String,
    shape: Shape,
    end: End,
}

#[derive(Clone)]
enum End {
    Line,
    Text(Box<Finder<'static>>),
    /// A path follows at once, as in `$host$request_uri`.
    BeforeSlash,
    /// Another field follows at once. Neither is read, so that one takes both values.
    AtOnce,
}

#[derive(Clone, Copy)]
enum Shape {
    Status,
    Number,
    Time,
    Request,
    Range,
    Word,
    Any,
}

/// Returns the fields' names. A repeated name gets a number, so that only its first field is read.
pub(super) fn names(pieces: &[Piece]) -> Vec<String> {
    let mut names: Vec<String> = Vec::new();
    for piece in pieces {
        if let Piece::Field(name) = piece {
            names.push(if names.contains(name) {
                format!("{name}_{}", names.len())
            } else {
                name.clone()
            });
        }
    }
    names
}

impl Matcher {
    /// `used` holds the indices of the fields that are read, in ascending order.
    pub(super) fn new(pieces: &[Piece], used: &[usize]) -> Result<Self, String> {
        let mut fields = Vec::new();
        for (index, piece) in pieces.iter().enumerate() {
            let Piece::Field(name) = piece else { continue };
            let is_read = |offset| used.contains(&(fields.len() + offset));
            let end = match pieces.get(index + 1) {
                None => End::Line,
                Some(Piece::Text(text)) => End::Text(Finder::new(text).into_owned().into()),
                Some(Piece::Field(next)) if next.ends_with("uri") => End::BeforeSlash,
                Some(Piece::Field(next)) if is_read(0) || is_read(1) => {
                    return Err(format!(
                        "nothing between {name} and {next}, so they cannot be told apart"
                    ));
                }
                Some(Piece::Field(_)) => End::AtOnce,
            };
            fields.push(Field { name: name.clone(), shape: Shape::of(name), end });
        }
        let needed = used.last().map_or(0, |last| last + 1);
        if needed > fields.len().min(MAX_FIELDS) {
            return Err(format!(
                "{} fields, and one past those or past {MAX_FIELDS} is asked for",
                fields.len()
            ));
        }
        fields.truncate(needed);
        let start =
            if let Some(Piece::Text(text)) = pieces.first() { text.trim_start() } else { "" };
        Ok(Self { start: start.into(), fields })
    }

    pub(super) fn split(&self, line: &[u8], spans: &mut [Range<usize>]) -> Result<(), Reject> {
        let mut search = Search { fields: &self.fields, line, spans, tries: 0, furthest: 0 };
        if line.starts_with(&self.start) && search.fits(0, self.start.len()) {
            return Ok(());
        }
        let name = self.fields.get(search.furthest).map_or("", |field| &field.name);
        Err(Reject::Malformed(format!("it does not fit --layout, from {name} on")))
    }
}

struct Search<'a> {
    fields: &'a [Field],
    line: &'a [u8],
    spans: &'a mut [Range<usize>],
    tries: u32,
    /// The index of the furthest field that was reached, which the error names if the line does not fit.
    furthest: usize,
}

impl Search<'_> {
    /// Whether the fields from this one on fit the line from `start` on.
    fn fits(&mut self, number: usize, start: usize) -> bool {
        let Some(field) = self.fields.get(number) else { return true };
        self.furthest = self.furthest.max(number);
        let rest = &self.line[start..];
        let finder = match &field.end {
            End::Line => {
                // The layout may stop short of the line's end.
                let word = memchr::memchr(b' ', rest).unwrap_or(rest.len());
                return [rest.len(), word]
                    .into_iter()
                    .any(|length| self.ends_at(number, start..start + length, 0));
            }
            End::AtOnce => return self.fits(number + 1, start),
            End::BeforeSlash => {
                let length = memchr::memchr(b'/', rest);
                return length.is_some_and(|length| self.ends_at(number, start..start + length, 0));
            }
            End::Text(finder) => finder,
        };
        let text = finder.needle();
        for length in finder.find_iter(rest) {
            if self.tries > MAX_TRIES {
                return false;
            }
            let value = &rest[..length];
            if !continues(value, text) && self.ends_at(number, start..start + length, text.len()) {
                return true;
            }
        }
        // The line's padding was trimmed, and with it any that the layout ends with.
        text.trim_ascii().is_empty() && self.ends_at(number, start..self.line.len(), 0)
    }

    /// `gap` is the length of the layout's text after the field.
    fn ends_at(&mut self, number: usize, span: Range<usize>, gap: usize) -> bool {
        self.tries += 1;
        let has_shape =
            self.fields[number].shape.fits(&self.line[span.clone()], &self.line[span.end..]);
        let next = span.end + gap;
        self.spans[number] = span;
        has_shape && self.fits(number + 1, next)
    }
}

/// Whether the text that follows a value is part of it: an escaped quote, or the space in a list.
fn continues(value: &[u8], text: &[u8]) -> bool {
    let backslashes = value.iter().rev().take_while(|byte| **byte == b'\\').count();
    (text.starts_with(b"\"") && backslashes % 2 == 1)
        || (text.starts_with(b" ") && value.ends_with(b","))
}

impl Shape {
    fn of(name: &str) -> Self {
        match name {
            "status" => Self::Status,
            "body_bytes_sent" | "bytes_sent" | "request_length" | "sent_http_content_length" => {
                Self::Number
            }
            "time_local" | "time_iso8601" | "msec" => Self::Time,
            "request" => Self::Request,
            "sent_http_content_range" => Self::Range,
            "host" | "server_name" | "request_method" | "remote_addr" | "request_time" => {
                Self::Word
            }
            _ => Self::Any,
        }
    }

    /// `rest` is what follows the value in its line.
    #[inline]
    fn fits(self, value: &[u8], rest: &[u8]) -> bool {
        let is_digits = || value.iter().all(u8::is_ascii_digit);
        match self {
            Self::Status => value.len() == 3 && is_digits(),
            Self::Number => value == b"-" || is_digits(),
            Self::Time => {
                let has_zone_next =
                    matches!(rest, [b' ', b'+' | b'-', b'0'..=b'1', b'0'..=b'9', _, _, ..]);
                looks_like_a_time(value) && !has_zone_next
            }
            // Without quotes, a space could end it after its method or its target.
            Self::Request => !matches!(value, b"GET" | b"HEAD" | b"POST"),
            Self::Range => value != b"bytes",
            Self::Word => !value.contains(&b' '),
            Self::Any => true,
        }
    }
}
