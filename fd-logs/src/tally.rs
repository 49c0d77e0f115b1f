//! What became of every line.

use std::collections::{BTreeMap, BTreeSet};

use fd_core::Percent;
use fd_core::text::quoted;
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use crate::overlap::Overlap;
use crate::record::Skip;
use crate::rules::{Rules, UNGROUPED};
use crate::trial::Trial;

pub(crate) const MAX_EXAMPLES: usize = 5;
const MAX_UNGROUPED_SHOWN: usize = 10;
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
    /// The lines that were kept, though they are for ranges of objects whose size they do not give.
    pub hidden_sizes: u64,
    /// Whether the ids of some file are made of paths with no host.
    pub lacks_hosts: bool,
    /// The fields that were asked for and that some file has.
    pub fields: BTreeSet<String>,
    /// The requests of each value that `--groups` lacks.
    pub ungrouped: BTreeMap<String, u64>,
    /// Only where the classes are split by SQL.
    pub overlap: Overlap,
    pub(crate) trials: Vec<Trial>,
    /// The name of each file, by the digest of its start.
    pub(crate) starts: BTreeMap<u64, String>,
    /// The first two files, by name, that start alike.
    pub(crate) copies: Option<[String; 2]>,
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
        self.hidden_sizes += other.hidden_sizes;
        self.lacks_hosts |= other.lacks_hosts;
        self.fields.extend(other.fields);
        for (value, requests) in other.ungrouped {
            *self.ungrouped.entry(value).or_default() += requests;
        }
        self.overlap.merge(other.overlap);
        other.trials.into_iter().for_each(|trial| trial.add_to(&mut self.trials));
        other.copies.into_iter().for_each(|pair| self.note_copies(pair));
        other.starts.into_iter().for_each(|(digest, file)| self.note_start(digest, file));
        self.bytes_read += other.bytes_read;
    }

    pub(crate) fn note_start(&mut self, digest: u64, file: String) {
        let earlier = self.starts.entry(digest).or_insert_with(|| file.clone()).clone();
        // A query may read one file twice.
        if earlier != file {
            self.note_copies([earlier, file]);
        }
    }

    fn note_copies(&mut self, mut pair: [String; 2]) {
        pair.sort();
        self.copies = self.copies.take().into_iter().chain([pair]).min();
    }

    /// Fails if the logs as a whole show that they were misread, or that some were read twice.
    pub fn check(&self, rules: &Rules) -> Result<(), String> {
        self.check_malformed(rules.max_malformed)?;
        if let Some([one, other]) = &self.copies {
            return Err(format!(
                "{one} and {other} start with the same lines. Requests that are read twice look like \
                 hits, so leave one of them out"
            ));
        }
        self.trials.iter().try_for_each(Trial::check)?;
        match rules.options.fields.iter().find(|name| !self.fields.contains(*name)) {
            Some(name) if self.lines.read > 0 => Err(format!("no line has a field named {name}")),
            Some(_) | None => Ok(()),
        }
    }

    /// What speaks against the ids, though not enough to stop the job.
    pub fn doubts(&self) -> Vec<String> {
        self.trials.iter().filter_map(Trial::finding).map(|finding| finding + ".").collect()
    }

    /// Says which values `--groups` lacks, if any.
    pub fn ungrouped(&self) -> Option<String> {
        let by_requests =
            self.ungrouped.iter().sorted_by_key(|(_, requests)| std::cmp::Reverse(**requests));
        let most = by_requests
            .take(MAX_UNGROUPED_SHOWN)
            .map(|(value, requests)| format!("{} ({requests})", quoted(value)));
        let more = if self.ungrouped.len() > MAX_UNGROUPED_SHOWN { ", …" } else { "" };
        (!self.ungrouped.is_empty()).then(|| format!(
"--groups lacks {} of the values, so their {} requests are in the class {UNGROUPED}: {}{more}",
self.ungrouped.len(), self.ungrouped.values().sum::<u64>(), most.format(", ")))
    }

    /// A line for each example.
    pub fn malformed_examples(&self) -> String {
        self.examples
            .iter()
            .map(|MalformedLine { file, line, cause }| format!("  {file}: line {line}: {cause}"))
            .join("\n")
    }

    /// Fails if too many lines are malformed. A limit of 0% allows none.
    pub(crate) fn check_malformed(&self, limit: Percent) -> Result<(), String> {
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

impl Lines {
    /// A sentence for each kind of line that was skipped, and that a user may want counted.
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
