//! Numbers as spreadsheets and data frames export them.

use fd_core::text::quoted;
use fd_core::trace::SIZE_LIMIT;

use crate::field::{self, integer, text};
use crate::record::Reject;

/// What exports write for a missing value, in lower case.
const NULLS: [&str; 6] = ["null", "na", "n/a", "nan", "none", "\\n"];
/// What different locales put between groups of three digits.
const GROUP_SEPARATORS: [char; 6] = [',', '.', ' ', '\'', '\u{a0}', '\u{202f}'];

#[inline(always)]
pub(super) fn cell_bytes(name: &str, cell: &[u8]) -> Result<Option<u64>, Reject> {
    let Some(number) = cell_number(name, cell)? else { return Ok(None) };
    match u64::try_from(number) {
        Ok(bytes) if bytes < SIZE_LIMIT => Ok(Some(bytes)),
        // The plain reader has the words for a number that is out of range.
        _ => field::bytes(name, cell).map(Some),
    }
}

#[inline(always)]
pub(super) fn cell_number(name: &str, cell: &[u8]) -> Result<Option<i64>, Reject> {
    if cell.is_empty() {
        return Ok(None);
    }
    match integer(cell) {
        Some(number) => Ok(Some(number)),
        None => formatted_number(name, cell),
    }
}

/// Whether it is like `1.23457E+15` or `4.6e18`, which have lost the digits that tell ids apart.
pub(super) fn is_rounded(number: &[u8]) -> bool {
    matches!(number, [b'1'..=b'9', b'.' | b',', ..])
        && number.iter().any(|byte| matches!(byte, b'E' | b'e'))
        && float(&text(number)).is_some()
}

/// Reads a whole number such as `1,234,567`, `1.234.567`, `1 234`, `1234.00` or `1.234E+03`.
#[cold]
fn formatted_number(name: &str, cell: &[u8]) -> Result<Option<i64>, Reject> {
    let shown = text(cell);
    if NULLS.contains(&shown.to_lowercase().as_str()) {
        return Ok(None);
    }
    let number = if shown.contains(['e', 'E']) {
        float(&shown).filter(|number| number.fract() == 0.0).map(|number| number as i64)
    } else {
        grouped_integer(without_zero_fraction(name, &shown)?)
    };
    number.map(Some).ok_or_else(|| Reject::field(name, cell, "a whole number"))
}

fn float(shown: &str) -> Option<f64> {
    shown.replace(',', ".").parse().ok()
}

/// Drops a fraction such as `.00`. Exactly three zeros may instead be a group of thousands.
fn without_zero_fraction<'a>(name: &str, shown: &'a str) -> Result<&'a str, Reject> {
    let Some((before, after)) = shown.rsplit_once(['.', ',']) else { return Ok(shown) };
    if after.bytes().any(|digit| digit != b'0') {
        return Ok(shown);
    }
    let is_plain = integer(before.as_bytes()).is_some();
    let is_too_long_for_a_group = is_plain && before.len() > 3;
    if after.len() != 3 || is_too_long_for_a_group {
        return Ok(before);
    }
    if is_plain && shown.contains('.') {
        return Err(Reject::Fatal(format!(
            "{name} {} could be {before} or {before}000; save the numbers without separators",
            quoted(shown)
        )));
    }
    Ok(shown)
}

fn grouped_integer(shown: &str) -> Option<i64> {
    let mut groups = shown.split(GROUP_SEPARATORS);
    let first = groups.next().unwrap_or("");
    let is_grouped =
        first.len() <= 3 && !first.starts_with('0') && groups.all(|group| group.len() == 3);
    if !is_grouped {
        return integer(shown.as_bytes());
    }
    let digits = shown.replace(|letter: char| !letter.is_alphanumeric() && letter != '-', "");
    integer(digits.as_bytes())
}
