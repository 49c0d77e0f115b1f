//! Thinning: fewer rows, the same totals.

use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::text::quoted;
use crate::{Descriptor, Row, TooLarge, Traffic};

/// From 0 to 100.
#[derive(Clone, Copy, Debug, Default, PartialEq, PartialOrd, Serialize, Deserialize)]
pub struct Percent(f64);

impl Percent {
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
            _ => Err(format!("{} is not a percentage from 0 to 100", quoted(text))),
        }
    }
}

impl std::fmt::Display for Percent {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}%", self.0)
    }
}

/// How far a gap must move to earn a row. The two differ because users compare files with `diff`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum GapRule {
    /// In `compute`.
    MoreThan,
    /// In `mix` and `concat`.
    AtLeast,
}

impl Descriptor {
    /// Keeps the first and last rows, and those that moved by `jump` since the last one kept.
    pub fn thinned(mut self, Percent(jump): Percent, rule: GapRule) -> Result<Self, TooLarge> {
        let count = self.rows.len();
        let mut kept: Vec<Row> = Vec::new();
        let mut carried = Traffic::default();
        for (place, row) in self.rows.into_iter().enumerate() {
            carried = carried.plus(row.traffic)?;
            let moved = kept.last().is_none_or(|last| {
                let gap = percent_moved(last.gap, row.gap);
                gap > jump
                    || (gap == jump && rule == GapRule::AtLeast)
                    || percent_moved(last.distance_mib, row.distance_mib) >= jump
            });
            if moved || place + 1 == count {
                kept.push(Row { traffic: std::mem::take(&mut carried), ..row });
            }
        }
        self.rows = kept;
        Ok(self)
    }
}

fn percent_moved(old: u64, new: u64) -> f64 {
    if old == new { 0.0 } else { old.abs_diff(new) as f64 * 100.0 / old as f64 }
}

fd_settings::value_as_text!("PCT": Percent);
