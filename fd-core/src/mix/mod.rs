//! Several classes that share one cache.
//!
//! A class's distance is a step function of the gap. A [`Mix`] sums the steps, in whole numbers, so
//! its result is the same for any order and grouping of the classes.

mod steps;

use std::str::FromStr;

use serde::{Deserialize, Serialize};

use self::steps::Steps;
use crate::descriptor::narrow;
use crate::text::quoted;
use crate::{Descriptor, Factor, Header, Row, TooLarge};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Operation {
    #[default]
    Add,
    Sub,
}

/// What to do when the classes' logs span very different times.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Durations {
    #[default]
    Check,
    AsIs,
    /// Multiply each class's traffic up to the longest duration.
    Equalize,
}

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
    #[error(transparent)]
    TooLarge(#[from] TooLarge),
}

/// One class as it enters a mix, already resized and scaled.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Term {
    /// How errors name it.
    pub label: String,
    pub operation: Operation,
    pub descriptor: Descriptor,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Mix {
    durations: Durations,
    /// Every term, without its rows once they are in `sum`. Equalizing has to wait for the last.
    terms: Vec<Term>,
    sum: Steps,
}

impl Mix {
    pub fn add(&mut self, mut term: Term, durations: Durations) {
        self.durations = durations;
        if durations != Durations::Equalize {
            self.sum.add(&std::mem::take(&mut term.descriptor.rows), term.operation);
        }
        self.terms.push(term);
    }

    pub fn merge(&mut self, other: Self) {
        if !other.terms.is_empty() {
            self.durations = other.durations;
        }
        self.terms.extend(other.terms);
        self.sum.merge(other.sum);
    }

    pub fn is_empty(&self) -> bool {
        self.terms.is_empty()
    }

    pub fn memory(&self) -> usize {
        let held: usize = match self.durations {
            Durations::Equalize => self.terms.iter().map(|term| term.descriptor.rows.len()).sum(),
            _ => 0,
        };
        self.sum.memory() + self.terms.capacity() * size_of::<Term>() + held * size_of::<Row>()
    }

    pub fn finish(mut self) -> Result<Descriptor, MixError> {
        self.terms.sort_by(|a, b| a.label.cmp(&b.label));
        let added = self.terms.iter().filter(|term| term.operation == Operation::Add);
        let longest = added.map(|term| term.descriptor.header.duration).max().unwrap_or(0);
        match self.durations {
            Durations::Check => self.check_durations(longest)?,
            Durations::AsIs => {}
            Durations::Equalize => self.equalize(longest)?,
        }
        let mut sums = [0; 8];
        for term in &self.terms {
            let header = Header { duration: 0, ..term.descriptor.header };
            add_into(&mut sums, header.numbers().map(|n| term.operation.sign() * i128::from(n)));
        }
        let header = Header { duration: longest, ..Header::from_numbers(at_least_zero(sums)?) };
        if header.requests == 0 || header.bytes == 0 {
            let labels: Vec<_> = self.terms.iter().take(5).map(|term| &*term.label).collect();
            let more = if self.terms.len() > labels.len() { " and others" } else { "" };
            return Err(MixError::Empty(labels.join(", ") + more));
        }
        Ok(Descriptor { header, rows: self.sum.rows()? })
    }

    fn check_durations(&self, longest: u64) -> Result<(), MixError> {
        let bytes = |term: &Term| u128::from(term.descriptor.header.bytes);
        let added = self.terms.iter().filter(|term| term.operation == Operation::Add);
        let all_bytes: u128 = added.map(bytes).sum();
        for term in &self.terms {
            let duration = term.descriptor.header.duration;
            if all_bytes > 0 && bytes(term) * 20 >= all_bytes && duration < longest.div_ceil(2) {
                return Err(MixError::ShortClass { label: term.label.clone(), duration, longest });
            }
        }
        Ok(())
    }

    fn equalize(&mut self, longest: u64) -> Result<(), MixError> {
        for term in &mut self.terms {
            let duration = term.descriptor.header.duration;
            if duration != longest {
                let factor = Factor::ratio(longest.into(), duration.into())
                    .ok_or_else(|| MixError::NoDuration(term.label.clone()))?;
                term.descriptor =
                    std::mem::take(&mut term.descriptor).with_traffic_times(factor)?;
            }
            self.sum.add(&term.descriptor.rows, term.operation);
        }
        Ok(())
    }
}

fn add_into<const N: usize>(sums: &mut [i128; N], more: [i128; N]) {
    for (sum, more) in sums.iter_mut().zip(more) {
        *sum += more;
    }
}

fn at_least_zero<const N: usize>(signed: [i128; N]) -> Result<[u64; N], TooLarge> {
    let mut numbers = [0; N];
    for (number, signed) in numbers.iter_mut().zip(signed) {
        *number = narrow(signed.max(0))?;
    }
    Ok(numbers)
}

impl Operation {
    fn sign(self) -> i128 {
        match self {
            Self::Add => 1,
            Self::Sub => -1,
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Add => "add",
            Self::Sub => "sub",
        }
    }
}

impl FromStr for Operation {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        [Self::Add, Self::Sub]
            .into_iter()
            .find(|operation| operation.name().eq_ignore_ascii_case(text))
            .ok_or_else(|| format!("{} is neither add nor sub", quoted(text)))
    }
}

impl FromStr for Durations {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text {
            "check" => Ok(Self::Check),
            "as-is" => Ok(Self::AsIs),
            "equalize" => Ok(Self::Equalize),
            _ => Err(format!("{} is not one of check, as-is and equalize", quoted(text))),
        }
    }
}
