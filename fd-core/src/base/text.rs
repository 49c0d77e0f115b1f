//! What the small text files have in common: decoding, numbered lines, and errors that name one.

use itertools::Itertools;
use std::borrow::Cow;

/// `quoted` cuts a text to this many characters.
const MAX_QUOTED_CHARS: usize = 60;

/// What is wrong with a line. The caller adds the file's name.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("line {line}: {cause}")]
pub struct LineError {
    pub line: usize,
    pub cause: String,
}

/// A line without its padding, numbered from 1.
#[derive(Clone, Copy, Debug)]
pub struct Line<'a> {
    pub number: usize,
    pub text: &'a str,
}

impl Line<'_> {
    pub fn error(&self, cause: impl ToString) -> LineError {
        LineError { line: self.number, cause: cause.to_string() }
    }

    /// An error that shows the line beside the form it should have.
    pub fn expected(&self, form: &str) -> LineError {
        self.error(format!("expected `{form}`, found {}", quoted(self.text)))
    }
}

/// Decodes UTF-8, or what a byte order mark names. Bad bytes become the replacement character.
pub fn decode(bytes: &[u8]) -> Cow<'_, str> {
    encoding_rs::UTF_8.decode(bytes).0
}

/// The lines that are not blank, whether they end in LF, CRLF or CR.
pub fn lines(text: &str) -> impl Iterator<Item = Line<'_>> {
    text.lines()
        .flat_map(|line| line.split('\r'))
        .zip(1..)
        .map(|(text, number)| Line { number, text: text.trim() })
        .filter(|line| !line.text.is_empty())
}

/// The lines of a config or a list, without their comments.
pub fn entries(text: &str) -> impl Iterator<Item = Result<Line<'_>, LineError>> {
    lines(text).filter_map(|line| {
        let text = without_comment(line.text);
        if text.is_empty() {
            return None;
        }
        // UTF-16 with no byte order mark decodes as valid UTF-8 that is full of NULs.
        if text.contains([char::REPLACEMENT_CHARACTER, '\0']) {
            return Some(Err(line.error("the text is not UTF-8; save the file as UTF-8")));
        }
        Some(Ok(Line { text, ..line }))
    })
}

/// A `#` starts a comment only at the start of a word, so that a name may have one in it.
fn without_comment(text: &str) -> &str {
    for (at, _) in text.match_indices('#') {
        let before = &text[..at];
        if before.is_empty() || before.ends_with(char::is_whitespace) {
            return before.trim_end();
        }
    }
    text
}

/// Users' text made fit for a message: short, and with no control characters.
pub fn quoted(text: &str) -> String {
    let shown: String = text.chars().take(MAX_QUOTED_CHARS).collect();
    let more = if shown.len() < text.len() { "…" } else { "" };
    format!("{shown:?}{more}")
}

/// Whether it looks like a hash, a signature or a time, and not like a name that someone chose.
pub fn is_opaque(value: &[u8]) -> bool {
    let is_a_stamp = value.len() >= 8
        && value.iter().all(u8::is_ascii_hexdigit)
        && value.iter().any(u8::is_ascii_digit);
    is_a_stamp || (value.len() >= 12 && changes_kind_often(value))
}

/// Whether it goes back and forth between digits, capitals and small letters, as random text does.
pub(crate) fn changes_kind_often(value: &[u8]) -> bool {
    let kind = |byte: &u8| (byte.is_ascii_digit(), byte.is_ascii_uppercase());
    value.iter().filter(|byte| byte.is_ascii_alphanumeric()).map(kind).dedup().count() >= 6
}
