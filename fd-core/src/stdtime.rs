//! The `stdtime` text of a descriptor.

use std::fmt;
use std::str::FromStr;

use crate::descriptor::one_row_per_gap;
use crate::text::{Line, LineError, lines, quoted};
use crate::{Descriptor, Header, Row};

impl fmt::Display for Descriptor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut text = String::from("# ");
        push_line(&mut text, &self.header.numbers());
        for row in &self.rows {
            push_line(&mut text, &row.numbers());
        }
        f.write_str(&text)
    }
}

/// Appends the numbers, with single spaces between and a newline after.
pub(crate) fn push_line(text: &mut String, numbers: &[u64]) {
    let mut digits = itoa::Buffer::new();
    for (place, &number) in numbers.iter().enumerate() {
        text.push_str(digits.format(number));
        text.push(if place + 1 < numbers.len() { ' ' } else { '\n' });
    }
}

impl FromStr for Descriptor {
    type Err = LineError;

    fn from_str(text: &str) -> Result<Self, LineError> {
        if let Some(descriptor) = as_written(text) {
            return Ok(descriptor);
        }
        let mut header = None;
        let mut rows = Vec::new();
        let mut last = Line { number: 1, text: "" };
        for line in lines(text) {
            last = line;
            match (is_header(line), &header) {
                (true, None) => header = Some(parse_header(line)?),
                (true, Some(_)) => {
                    return Err(line.error("a second header; a file holds one descriptor"));
                }
                (false, _) if line.text.starts_with('#') => {}
                (false, None) => return Err(line.expected(HEADER_FORM)),
                (false, Some(_)) => rows.push(parse_row(line)?),
            }
        }
        Ok(Self {
            header: header.ok_or_else(|| last.error(format!("no `{HEADER_FORM}` header")))?,
            rows: one_row_per_gap(rows).map_err(|error| last.error(error))?,
        })
    }
}

/// Reads a text that is exactly as `Display` writes it, several times as fast as any other.
fn as_written(text: &str) -> Option<Descriptor> {
    let (header, rest) = text.split_once('\n').filter(|(header, _)| !header.contains('\r'))?;
    let (header, mut rest, mut rows) = (Header::of_text(header).ok()?, rest.as_bytes(), Vec::new());
    while !rest.is_empty() {
        let mut numbers = [0; 7];
        for (number, end) in numbers.iter_mut().zip(b"      \n") {
            let digits;
            (*number, digits) = atoi_simd::parse_prefix_pos::<u64, false>(rest).ok()?;
            rest = rest[digits..].strip_prefix(&[*end])?;
        }
        rows.push(Row::from_numbers(numbers));
    }
    Some(Descriptor { header, rows: one_row_per_gap(rows).ok()? })
}

const HEADER_FORM: &str = "# requests bytes duration …";

impl Header {
    /// The header of a descriptor's text, without reading its rows.
    pub fn of_text(text: &str) -> Result<Self, LineError> {
        let first = lines(text).find(|line| is_header(*line) || !line.text.starts_with('#'));
        match first {
            Some(line) if is_header(line) => parse_header(line),
            line => Err(line.unwrap_or(Line { number: 1, text: "" }).expected(HEADER_FORM)),
        }
    }
}

/// A `#` line that starts with a number; any other is a comment.
fn is_header(line: Line<'_>) -> bool {
    let first_word = line.text.strip_prefix('#').and_then(|rest| rest.split_whitespace().next());
    first_word.is_some_and(|word| word.bytes().all(|b| b.is_ascii_digit() || b == b'.'))
}

fn parse_header(line: Line<'_>) -> Result<Header, LineError> {
    match numbers(Line { text: &line.text[1..], ..line })? {
        (numbers, 3 | 4 | 6 | 8) => Ok(Header::from_numbers(numbers)),
        (_, count) => Err(line.error(format!("a header has 3, 4, 6 or 8 numbers, not {count}"))),
    }
}

fn parse_row(line: Line<'_>) -> Result<Row, LineError> {
    match numbers(line)? {
        (numbers, 7) => Ok(Row::from_numbers(numbers)),
        (_, count) => Err(line.error(format!("a row has 7 numbers, not {count}"))),
    }
}

/// The first `N` numbers of the line, and how many it has.
fn numbers<const N: usize>(line: Line<'_>) -> Result<([u64; N], usize), LineError> {
    let mut numbers = [0; N];
    let mut count = 0;
    for word in line.text.split_ascii_whitespace() {
        let number = word.parse().map_err(|_| {
            line.error(format!("{} is not a whole number from 0 to 2^64 - 1", quoted(word)))
        })?;
        if let Some(slot) = numbers.get_mut(count) {
            *slot = number;
        }
        count += 1;
    }
    Ok((numbers, count))
}
