//! What became of every line.

use std::collections::{BTreeMap, BTreeSet};

use fd_core::Percent;
use itertools::Itertools;
use serde::{Deserialize, Serialize};

pub(crate) const EXAMPLES: usize = 5;

/// `read` is the sum of the rest. Blank lines, comments and headers are in none.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Lines {
    pub read: u64,
    pub kept: u64,
    pub malformed: u64,
    pub skipped: BTreeMap<String, u64>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Tally {
    pub lines: Lines,
    /// The first few malformed lines: file, line and cause.
    pub examples: BTreeSet<(String, u64, String)>,
    /// The files left out, and why.
    pub unreadable: BTreeMap<String, String>,
    /// Of the lines kept.
    pub sites: BTreeSet<String>,
    pub servers: BTreeSet<String>,
    /// The columns chosen in the files that had a choice.
    pub columns: BTreeSet<String>,
    /// As stored, before they are unpacked.
    pub bytes_read: u64,
}

impl Tally {
    pub fn merge(&mut self, other: Self) {
        self.lines.read += other.lines.read;
        self.lines.kept += other.lines.kept;
        self.lines.malformed += other.lines.malformed;
        for (reason, count) in other.lines.skipped {
            *self.lines.skipped.entry(reason).or_default() += count;
        }
        self.examples.extend(other.examples);
        while self.examples.len() > EXAMPLES {
            self.examples.pop_last();
        }
        self.unreadable.extend(other.unreadable);
        self.sites.extend(other.sites);
        self.servers.extend(other.servers);
        self.columns.extend(other.columns);
        self.bytes_read += other.bytes_read;
    }

    /// A line for each example.
    pub fn malformed_examples(&self) -> String {
        self.examples
            .iter()
            .map(|(file, line, cause)| format!("  {file}: line {line}: {cause}"))
            .join("\n")
    }

    pub fn check_malformed(&self, most: Percent) -> Result<(), String> {
        let Lines { read, malformed, .. } = self.lines;
        let always_allowed = if most == Percent::default() { 0 } else { 10 };
        if malformed > always_allowed && most.is_exceeded(malformed, read) {
            return Err(format!(
                "{malformed} of {read} lines are malformed, which is over --max-malformed {most}:\n{}",
                self.malformed_examples()
            ));
        }
        Ok(())
    }
}

impl std::fmt::Display for Lines {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let skipped: u64 = self.skipped.values().sum();
        write!(
            f,
            "{} read, {} kept, {} malformed, {skipped} skipped",
            self.read, self.kept, self.malformed
        )?;
        if skipped > 0 {
            write!(
                f,
                " ({})",
                self.skipped.iter().map(|(reason, count)| format!("{reason}: {count}")).join(", ")
            )?;
        }
        Ok(())
    }
}
