//! The errors and warnings that follow from a scan's [`Tally`].
//!
//! Some faults show only in the logs as a whole, such as a file that was given twice, so the tallies
//! of all tasks are merged and then checked against the job's [`Rules`].

use fd_core::Percent;
use fd_core::text::quoted;
use itertools::Itertools;

use crate::rules::{Rules, UNGROUPED};
use crate::tally::{Lines, Tally};

const MAX_UNGROUPED_SHOWN: usize = 10;
/// A few lines cut by log rotation must not fail a small job, whatever their share.
const MALFORMED_ALWAYS_ALLOWED: u64 = 10;

impl Tally {
    /// Fails if the logs as a whole show that they were misread, or that some were read twice.
    pub fn check(&self, rules: &Rules) -> Result<(), String> {
        self.check_malformed(rules.max_malformed)?;
        self.copies.check()?;
        match rules.options.fields.iter().find(|name| !self.fields.contains(*name)) {
            Some(name) if self.lines.read > 0 => Err(format!("no line has a field named {name}")),
            Some(_) | None => Ok(()),
        }
    }

    /// Returns a warning for each sign that the ids or the requests are wrong, if it is too weak to stop the job.
    pub fn doubts(&self) -> Vec<String> {
        let of_verdicts = (!self.unknown_verdicts.is_empty()).then(|| {
            format!(
                "These cache words are not known, so their requests count as cacheable: {}. If one means \
                 that a response is not, leave those out with --where.",
                self.unknown_words()
            )
        });
        // Each file that is audited by itself may raise one doubt again, with other counts.
        let wording = |doubt: &&String| doubt.replace(|letter: char| letter.is_ascii_digit(), "");
        self.doubts.iter().unique_by(wording).cloned().chain(of_verdicts).collect()
    }

    /// What its skipped lines suggest, and then its doubts.
    pub fn cautions(&self) -> Vec<String> {
        [self.lines.advice(), self.doubts()].concat()
    }

    /// Lists the cache words that are not known, each with its requests.
    pub fn unknown_words(&self) -> String {
        self.unknown_verdicts
            .iter()
            .map(|(word, requests)| format!("{} ({requests})", quoted(word)))
            .join(", ")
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

    /// Fails if too many lines are malformed. A limit of 0% allows none.
    fn check_malformed(&self, limit: Percent) -> Result<(), String> {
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
