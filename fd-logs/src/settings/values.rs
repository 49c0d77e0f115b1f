//! The types of the selection and routing settings, and their text forms.

use chrono::{DateTime, SecondsFormat};
use fd_settings::{Value, choices};
use serde::{Deserialize, Serialize};

use crate::date::{compact_date, parse_date};
use crate::field::thousandths;

choices! {
    /// A field of the log whose every value gets a descriptor.
    #[derive(Serialize, Deserialize)]
    #[serde(rename_all = "lowercase")]
    pub enum Split as "WHAT" {
        Site = "site",
        Server = "server",
        Host = "host",
        Map = "map",
        Cpcode = "cpcode",
    }
}

/// What gives each request its class.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum SplitBy {
    Field(Split),
    /// Columns or expressions, with commas between them.
    Sql(String),
}

impl Value for SplitBy {
    const PLACEHOLDER: &str = "WHAT";

    fn parse(text: &str) -> Result<Self, String> {
        let text = text.trim();
        if text.is_empty() {
            return Err("expected a column, such as site".into());
        }
        if [".csv", ".tsv", ".txt"].iter().any(|ending| text.ends_with(ending)) {
            return Err(format!(
                "to group values by a file, name their column too: --split-by site --groups {text}"
            ));
        }
        Ok(Split::parse(text).map_or_else(|_| Self::Sql(text.into()), Self::Field))
    }

    fn text(&self) -> String {
        match self {
            Self::Field(split) => split.text(),
            Self::Sql(sql) => sql.clone(),
        }
    }
}

choices! {
    /// One of the CDN's networks. Each folds serials into keys in its own way.
    #[derive(Serialize, Deserialize)]
    pub enum Network as "NETWORK" {
        Ff = "ff" | "freeflow",
        Cw = "cw",
        Essl = "essl",
    }
}

choices! {
    /// Whether a line must match every list that is set, or only one.
    #[derive(Serialize, Deserialize)]
    pub enum Combine as "HOW" {
        And = "and",
        Or = "or",
    }
}

/// The value of `--sample-on-attempt`. Launch scripts write it as a number or as a switch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Attempt(pub i64);

impl Attempt {
    /// The only value that turns sampling on.
    pub const SAMPLED: Self = Self(0);
}

impl Value for Attempt {
    const PLACEHOLDER: &str = "N";

    fn parse(text: &str) -> Result<Self, String> {
        if let Ok(switch) = text.to_lowercase().parse::<bool>() {
            return Ok(Self(switch.into()));
        }
        text.parse().map(Self).map_err(|_| "expected a whole number".into())
    }

    fn text(&self) -> String {
        self.0.to_string()
    }
}

/// A moment, written as Unix seconds or as a date.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct UnixTime {
    milliseconds: u64,
}

impl UnixTime {
    /// A larger number is not seconds. It is a date with no separators, or a mistake.
    const YEAR_3000_MS: u64 = 32_503_680_000_000;
    /// The end of the year 9999, which is the last moment that RFC 3339 can write.
    const MAX_MS: u64 = 253_402_300_799_999;

    pub fn milliseconds(self) -> u64 {
        self.milliseconds
    }
}

impl Value for UnixTime {
    const PLACEHOLDER: &str = "TIME";

    fn parse(text: &str) -> Result<Self, String> {
        let text = text.trim();
        let number = thousandths(text.as_bytes()).filter(|ms| *ms < Self::YEAR_3000_MS);
        let milliseconds =
            compact_date(text.as_bytes()).or(number).or_else(|| parse_date(text, None)).ok_or(
                "expected Unix seconds, or a date such as 2024-12-31 or 2024-12-31T18:00+01:00",
            )?;
        Ok(Self { milliseconds: milliseconds.min(Self::MAX_MS) })
    }

    fn text(&self) -> String {
        if self.milliseconds >= Self::YEAR_3000_MS {
            let date = DateTime::from_timestamp_millis(self.milliseconds.cast_signed());
            return date.unwrap_or_default().to_rfc3339_opts(SecondsFormat::AutoSi, true);
        }
        let seconds = self.milliseconds / 1000;
        match self.milliseconds % 1000 {
            // With a fraction, such a number is not taken for a date.
            0 if compact_date(seconds.to_string().as_bytes()).is_none() => seconds.to_string(),
            fraction => format!("{seconds}.{fraction:03}"),
        }
    }
}
