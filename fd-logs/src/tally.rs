//! What became of every line.

use std::collections::{BTreeMap, BTreeSet};

use fd_core::Percent;
use itertools::Itertools;
use serde::{Deserialize, Serialize};

pub(crate) const MAX_EXAMPLES: usize = 5;
/// A few lines cut by log rotation must not fail a small job, whatever their share.
const MALFORMED_ALWAYS_ALLOWED: u64 = 10;

/// `read` is the sum of the rest. Blank lines, comments and headers are in none.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Lines {
    pub read: u64,
    pub kept: u64,
    pub malformed: u64,
    /// The good lines that were left out, by reason.
    pub skipped: BTreeMap<String, u64>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct MalformedLine {
    pub file: String,
    /// Lines are numbered from 1.
    pub line: u64,
    pub cause: String,
}

/// What a scan saw. Each task has its own, and they are merged into the job's.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Tally {
    pub lines: Lines,
    /// The first few malformed lines.
    pub examples: BTreeSet<MalformedLine>,
    /// The files left out, and why.
    pub unreadable: BTreeMap<String, String>,
    /// The sites and servers of the lines that were kept.
    pub sites: BTreeSet<String>,
    pub servers: BTreeSet<String>,
    /// The columns chosen in the files that had a choice.
    pub columns: BTreeSet<String>,
    /// The size of the files as stored, before they are unpacked.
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
        while self.examples.len() > MAX_EXAMPLES {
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
            .map(|MalformedLine { file, line, cause }| format!("  {file}: line {line}: {cause}"))
            .join("\n")
    }

    /// Fails if too many lines are malformed. A limit of 0% allows none.
    pub fn check_malformed(&self, limit: Percent) -> Result<(), String> {
        let Lines { read, malformed, .. } = self.lines;
        let always_allowed = if limit == Percent::default() { 0 } else { MALFORMED_ALWAYS_ALLOWED };
        if malformed > always_allowed && limit.is_exceeded(malformed, read) {
            return Err(format!(
                "{malformed} of {read} lines are malformed, which is over --max-malformed {limit}:\n{}",
                self.malformed_examples()
            ));
        }
        Ok(())
    }
}

impl std::fmt::Display for Lines {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Self { read, kept, malformed, skipped } = self;
        let total: u64 = skipped.values().sum();
        write!(f, "{read} read, {kept} kept, {malformed} malformed, {total} skipped")?;
        if total > 0 {
            let reasons = skipped.iter().map(|(reason, count)| format!("{reason}: {count}"));
            write!(f, " ({})", reasons.format(", "))?;
        }
        Ok(())
    }
}
