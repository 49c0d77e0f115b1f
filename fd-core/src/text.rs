//! What the small text files have in common: decoding, numbered lines, and errors that name one.

use std::borrow::Cow;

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

/// UTF-8, or whatever a byte order mark says.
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

/// The lines of a config or list, less comments: a `#` that starts a word starts one.
pub fn entries(text: &str) -> impl Iterator<Item = Result<Line<'_>, LineError>> {
    lines(text).filter_map(|line| {
        let starts_word = |at: &usize| *at == 0 || line.text[..*at].ends_with(char::is_whitespace);
        let comment = line.text.match_indices('#').map(|(at, _)| at).find(starts_word);
        let text = line.text[..comment.unwrap_or(line.text.len())].trim_end();
        if text.contains([char::REPLACEMENT_CHARACTER, '\0']) {
            return Some(Err(line.error("the text is not UTF-8; save the file as UTF-8")));
        }
        (!text.is_empty()).then_some(Ok(Line { text, ..line }))
    })
}

/// Users' text made fit for a message: short, and with no control characters.
pub fn quoted(text: &str) -> String {
    const MOST: usize = 60;
    let shown: String = text.chars().take(MOST).collect();
    let more = if shown.len() < text.len() { "…" } else { "" };
    format!("{shown:?}{more}")
}
