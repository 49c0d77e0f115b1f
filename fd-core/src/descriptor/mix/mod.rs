//! Several classes that share one cache.
//!
//! During any gap, the cache sees the distinct content of all its classes. So at each gap, the
//! mix's distance is the sum of the classes' distances, and its traffic the sum of their traffic.
//!
//! A [`Mix`] is the state of a SQL aggregate, whose rows come in any order and any grouping. Its
//! sums are exact, and every check waits for [`Mix::finish`], so the same terms always give the
//! same result or the same refusal.

mod durations;
mod operation;
mod row_sum;
mod signed;

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

pub use self::durations::Durations;
pub use self::operation::Operation;
use self::row_sum::RowSum;
use self::signed::{add_into, at_least_zero};
use crate::base::factor::Factor;
use crate::base::overflow::TooLarge;
use crate::descriptor::model::{Descriptor, Header, Row};

/// A class with less than this share of the bytes weighs too little for its duration to matter.
const MIN_CHECKED_PERCENT: u128 = 5;
const MAX_LABELS_SHOWN: usize = 5;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum MixError {
    #[error("the mix of {0} has no requests or no bytes")]
    Empty(String),
    #[error(
        "{label} spans {duration} s, under half of the longest class's {longest} s, so its weight \
         is ambiguous; pass --durations as-is or --durations equalize"
    )]
    ShortClass { label: String, duration: u64, longest: u64 },
    #[error("{0} has a duration of 0, so its traffic cannot be equalized")]
    NoDuration(String),
    #[error("the classes of one mix must have the same rule for durations, not both {0} and {1}")]
    ConflictingDurations(Durations, Durations),
    #[error(transparent)]
    TooLarge(#[from] TooLarge),
}

/// One class as it enters a mix, already resized and scaled.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Term {
    /// How errors name it. Several terms may have the same label.
    pub label: String,
    pub operation: Operation,
    pub descriptor: Descriptor,
}

impl Term {
    fn duration(&self) -> u64 {
        self.descriptor.header.duration
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Mix {
    /// Every rule that a term came with. `finish` refuses more than one.
    rules: BTreeSet<Durations>,
    /// A term gives its rows to `row_sum` at once, unless it is to be equalized. Then it keeps
    /// them, since the longest duration is not known until the end.
    terms: Vec<Term>,
    row_sum: RowSum,
}

impl Mix {
    pub fn add(&mut self, mut term: Term, durations: Durations) {
        self.rules.insert(durations);
        match durations {
            Durations::Check | Durations::AsIs => {
                let rows = std::mem::take(&mut term.descriptor.rows);
                self.row_sum.add(&rows, term.operation);
            }
            Durations::Equalize => {}
        }
        self.terms.push(term);
    }

    pub fn merge(&mut self, other: Self) {
        self.rules.extend(other.rules);
        self.terms.extend(other.terms);
        self.row_sum.merge(other.row_sum);
    }

    pub fn is_empty(&self) -> bool {
        self.terms.is_empty()
    }

    /// The bytes that it holds.
    pub fn memory(&self) -> usize {
        let mut memory = self.row_sum.memory() + self.terms.capacity() * size_of::<Term>();
        if self.rules.contains(&Durations::Equalize) {
            let rows: usize = self.terms.iter().map(|term| term.descriptor.rows.len()).sum();
            memory += rows * size_of::<Row>();
        }
        memory
    }

    pub fn finish(mut self) -> Result<Descriptor, MixError> {
        let rule = self.rule()?;
        // A refusal is about the first term at fault. Faulty terms that agree on both of these
        // give the same refusal, so their order among themselves does not show.
        self.terms.sort_by(|a, b| a.label.cmp(&b.label).then(a.duration().cmp(&b.duration())));
        let longest = self.added_terms().map(Term::duration).max().unwrap_or(0);
        match rule {
            Durations::Check => self.check_durations(longest)?,
            Durations::AsIs => {}
            Durations::Equalize => self.equalize(longest)?,
        }
        let header = self.header(longest)?;
        if header.requests == 0 || header.bytes == 0 {
            return Err(MixError::Empty(self.first_labels()));
        }
        Ok(Descriptor { header, rows: self.row_sum.into_rows()? })
    }

    /// The one rule for durations that all terms came with.
    fn rule(&self) -> Result<Durations, MixError> {
        let mut rules = self.rules.iter().copied();
        let rule = rules.next().unwrap_or_default();
        match rules.next() {
            Some(other) => Err(MixError::ConflictingDurations(rule, other)),
            None => Ok(rule),
        }
    }

    fn added_terms(&self) -> impl Iterator<Item = &Term> {
        self.terms.iter().filter(|term| term.operation == Operation::Add)
    }

    fn check_durations(&self, longest: u64) -> Result<(), MixError> {
        let bytes = |term: &Term| u128::from(term.descriptor.header.bytes);
        let all_bytes: u128 = self.added_terms().map(bytes).sum();
        for term in &self.terms {
            let duration = term.duration();
            let is_large = all_bytes > 0 && bytes(term) * 100 >= all_bytes * MIN_CHECKED_PERCENT;
            if is_large && duration < longest.div_ceil(2) {
                return Err(MixError::ShortClass { label: term.label.clone(), duration, longest });
            }
        }
        Ok(())
    }

    fn equalize(&mut self, longest: u64) -> Result<(), MixError> {
        for term in &mut self.terms {
            if term.duration() != longest {
                let factor = Factor::ratio(longest.into(), term.duration().into())
                    .ok_or_else(|| MixError::NoDuration(term.label.clone()))?;
                let descriptor = std::mem::take(&mut term.descriptor);
                term.descriptor = descriptor.with_traffic_times(factor)?;
            }
            self.row_sum.add(&term.descriptor.rows, term.operation);
        }
        Ok(())
    }

    /// Every number but the duration is a sum.
    fn header(&self, duration: u64) -> Result<Header, TooLarge> {
        let mut sums = [0; Header::NAMES.len()];
        for term in &self.terms {
            let numbers = Header { duration: 0, ..term.descriptor.header }.numbers();
            add_into(&mut sums, numbers.map(|number| term.operation.signed(number)));
        }
        Ok(Header { duration, ..Header::from_numbers(at_least_zero(sums)?) })
    }

    fn first_labels(&self) -> String {
        let shown = self.terms.iter().take(MAX_LABELS_SHOWN);
        let labels: Vec<_> = shown.map(|term| term.label.as_str()).collect();
        let more = if self.terms.len() > labels.len() { " and others" } else { "" };
        labels.join(", ") + more
    }
}
