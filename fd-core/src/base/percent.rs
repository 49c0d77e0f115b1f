//! A percentage, as a setting gives it.

use std::fmt;
use std::str::FromStr;

use fd_settings::Value;
use serde::{Deserialize, Serialize};

use crate::base::text::quoted;

/// A number from 0 to 100, written `2.5` or `2.5%`.
#[derive(Clone, Copy, Debug, Default, PartialEq, PartialOrd, Serialize, Deserialize)]
pub struct Percent(pub(crate) f64);

impl Percent {
    /// The same share, from 0 to 1.
    pub fn ratio(self) -> f64 {
        self.0 / 100.0
    }

    /// Whether `part` is more than this share of `whole`.
    pub fn is_exceeded(self, part: u64, whole: u64) -> bool {
        part as f64 * 100.0 > self.0 * whole as f64
    }
}

impl FromStr for Percent {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.trim().trim_end_matches('%').parse() {
            Ok(percent) if (0.0..=100.0).contains(&percent) => Ok(Self(percent)),
            Ok(_) | Err(_) => Err(format!("{} is not a percentage from 0 to 100", quoted(text))),
        }
    }
}

impl fmt::Display for Percent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}%", self.0)
    }
}

fd_settings::value_as_text!("PCT": Percent);

/// A hit ratio from 0 to 1, written as a percentage.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Target(pub f64);

impl Value for Target {
    const PLACEHOLDER: &str = "PCT";

    /// `0.9` with no sign is refused, since it may well mean 90%.
    fn parse(text: &str) -> Result<Self, String> {
        let ratio = text.parse::<Percent>()?.ratio();
        if ratio > 0.0 && ratio <= 0.01 && !text.contains('%') {
            let percentage = (ratio * 1e10).round() / 1e6;
            return Err(format!(
                "it could be a ratio or a percentage; write {percentage}% or {text}%"
            ));
        }
        Ok(Self(ratio))
    }

    fn text(&self) -> String {
        format!("{}%", self.0 * 100.0)
    }
}
