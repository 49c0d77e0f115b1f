//! Counts the lines that a scan kept, skipped or found malformed, and records what it learnt of the files.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use crate::copies::Copies;
use crate::record::Skip;

pub(crate) const MAX_EXAMPLES: usize = 5;
const MAX_UNKNOWN_VERDICTS: usize = 10;

/// Counts lines by their outcome, so `read` is the sum of the other fields. Blank lines, comments and
/// headers are not requests, and are not counted.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Lines {
    pub read: u64,
    pub kept: u64,
    pub malformed: u64,
    /// The number of well-formed lines that were left out for each reason.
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
    /// For each file that was left out, the reason that it could not be read.
    pub unreadable: BTreeMap<String, String>,
    /// The sites and servers of the lines that were kept.
    pub sites: BTreeSet<String>,
    pub servers: BTreeSet<String>,
    /// The columns that were chosen in files with named columns, so that the user can check the choice.
    pub columns: BTreeSet<String>,
    /// The first such file's fields that have no part in a request's time, id or size.
    pub other_fields: Vec<String>,
    /// The number of range requests that were cut into slices whose size the log does not give.
    pub hidden_sizes: u64,
    /// Whether the ids of some file are made of paths with no host.
    pub lacks_hosts: bool,
    /// The fields that were asked for and that some file has.
    pub fields: BTreeSet<String>,
    /// The number of requests for each value that the `--groups` file does not list.
    pub ungrouped: BTreeMap<String, u64>,
    /// The number of requests for each of the first cache words, by their spelling, that are not known.
    pub unknown_verdicts: BTreeMap<String, u64>,
    /// What the surveys did about the ids, and what they doubt.
    pub notes: BTreeSet<String>,
    pub doubts: BTreeSet<String>,
    pub(crate) copies: Copies,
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
        if self.other_fields.is_empty() {
            self.other_fields = other.other_fields;
        }
        self.hidden_sizes += other.hidden_sizes;
        self.lacks_hosts |= other.lacks_hosts;
        self.fields.extend(other.fields);
        for (value, requests) in other.ungrouped {
            *self.ungrouped.entry(value).or_default() += requests;
        }
        for (word, requests) in other.unknown_verdicts {
            self.count_unknown_verdict(word, requests);
        }
        self.notes.extend(other.notes);
        self.doubts.extend(other.doubts);
        self.copies.merge(other.copies);
        self.bytes_read += other.bytes_read;
    }

    pub(crate) fn count_unknown_verdict(&mut self, word: String, requests: u64) {
        *self.unknown_verdicts.entry(word).or_default() += requests;
        // Keeping those that sort first gives the same ones, with whole counts, in any order of lines.
        if self.unknown_verdicts.len() > MAX_UNKNOWN_VERDICTS {
            self.unknown_verdicts.pop_last();
        }
    }

    /// Lists the examples of malformed lines, one to a line, for use in a message.
    pub fn malformed_examples(&self) -> String {
        self.examples
            .iter()
            .map(|MalformedLine { file, line, cause }| format!("  {file}: line {line}: {cause}"))
            .join("\n")
    }
}

impl Lines {
    /// Returns a sentence of advice for each kind of skipped line that a user may want counted.
    pub fn advice(&self) -> Vec<String> {
        let kinds = [
            (
                Skip::Shield,
                "a shield's or parent's lines, which repeat the edges' misses; --tier shield sizes that tier",
            ),
            (
                Skip::Subrequest,
                "a Worker's subrequests; --tier subrequest sizes the cache behind the Worker",
            ),
            (
                Skip::QueryStripped,
                "URLs whose query Squid removed, so their objects are unknown; log with strip_query_terms off",
            ),
            (
                Skip::NoVerdict,
                "requests that do not say whether they hit; if any missed, the misses are too few",
            ),
        ];
        let sentence = |(reason, words): (Skip, &str)| {
            Some(format!(
                "Skipped {} of {} lines as {words}.",
                self.skipped.get(reason.name())?,
                self.read
            ))
        };
        kinds.into_iter().filter_map(sentence).collect()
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
