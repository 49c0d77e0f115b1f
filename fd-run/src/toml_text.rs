//! A TOML file that people write, with errors that name its lines.

use fd_core::text::LineError;
use toml::Spanned;
use toml::de::{DeTable, DeValue};

/// Far above any real price or rate, and low enough that no cost overflows.
const MAX_NUMBER: f64 = 1e15;

pub(crate) struct TomlText(String);

impl TomlText {
    pub(crate) fn new(text: &str) -> Self {
        Self(text.replace("\r\n", "\n").replace('\r', "\n"))
    }

    /// `hint` says what a line should be like.
    pub(crate) fn parse(&self, hint: &str) -> Result<DeTable<'_>, LineError> {
        DeTable::parse(&self.0).map(Spanned::into_inner).map_err(|error| {
            self.error_at(
                error.span().map_or(0, |span| span.start),
                format!("{}; {hint}", error.message()),
            )
        })
    }

    pub(crate) fn error_at(&self, offset: usize, cause: String) -> LineError {
        LineError {
            line: 1 + self.0.bytes().take(offset).filter(|byte| *byte == b'\n').count(),
            cause,
        }
    }
}

/// A number from 0 up. The error is a sentence about the key with this name.
pub(crate) fn plain_number(name: &str, value: &DeValue<'_>) -> Result<f64, String> {
    let number = match value {
        DeValue::Integer(number) if number.radix() == 10 => number.as_str().parse::<f64>().ok(),
        DeValue::Float(number) => number.as_str().parse().ok(),
        _ => None,
    };
    match number {
        Some(number @ 0.0..=MAX_NUMBER) => Ok(number.abs()),
        Some(..0.0) => Err(format!("{name} is negative")),
        Some(_) | None => Err(format!("{name} must be a plain number, such as 0.5")),
    }
}

/// A short text that can be shown as it is.
pub(crate) fn label(name: &str, value: &DeValue<'_>, example: &str) -> Result<String, String> {
    const MAX_LETTERS: usize = 60;
    let is_fit = |text: &&str| {
        (1..=MAX_LETTERS).contains(&text.chars().count()) && !text.contains(char::is_control)
    };
    let text = value.as_str().map(str::trim).filter(is_fit);
    text.map(String::from)
        .ok_or_else(|| format!("{name} must be a short text in quotes, such as \"{example}\""))
}
