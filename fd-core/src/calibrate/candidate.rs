//! One model, and the search for the value of its one free option.

use std::collections::BTreeMap;
use std::iter::successors;

use itertools::Itertools;

use super::outcome::FittedModel;
use crate::cache::Model;
use crate::replay::{Agreement, Trial};

/// The values of `usable`, in percent, that are tried first.
const FIRST_SHARES: [u64; 4] = [25, 60, 85, 100];
/// The limits of objects that are tried first are this factor apart, down to this one.
const LIMIT_FACTOR: u64 = 4;
const LEAST_LIMIT: u64 = 16;
/// Later rounds try the best guess, and so many on each side of it.
const NEIGHBOURS: u64 = 2;
/// For a limit of objects, those are this part of the range that is left apart.
const PARTS_OF_RANGE: u64 = 12;
/// Two fits are equal if their hits differ by less than this share of the verdicts.
const SAME_HITS: f64 = 0.001;

/// The option that is fitted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Free {
    Usable,
    /// The log has so many objects.
    MaxObjects {
        of_log: u64,
    },
}

#[derive(Clone, Debug)]
pub(super) struct Candidate {
    pub(super) model: Model,
    server: Option<&'static str>,
    free: Free,
    pub(super) assumes_ttl: bool,
    /// These go by the value of the free option.
    tried: BTreeMap<u64, Agreement>,
}

impl Candidate {
    pub(super) fn new(model: Model, server: Option<&'static str>, free: Free) -> Self {
        Self { model, server, free, assumes_ttl: false, tried: BTreeMap::new() }
    }

    fn model_at(&self, value: u64) -> Model {
        match self.free {
            Free::Usable => self.model.with("usable", format!("{value}%")),
            Free::MaxObjects { .. } => self.model.with("max-objects", value),
        }
    }

    /// Together they have a size for each untried value, in that order.
    pub(super) fn trials(&self, cache_bytes: u64) -> Vec<Trial> {
        let models = self.untried().into_iter().map(|value| self.model_at(value));
        match self.free {
            _ if self.is_settled() => Vec::new(),
            Free::Usable => {
                let sizes = models.map(|model| model.capacity(cache_bytes)).collect();
                vec![Trial { model: self.model_at(100), sizes }]
            }
            Free::MaxObjects { .. } => {
                models.map(|model| Trial { model, sizes: vec![cache_bytes] }).collect()
            }
        }
    }

    /// Takes as many agreements as its trials had sizes.
    pub(super) fn record(&mut self, agreements: impl Iterator<Item = Agreement>) {
        self.tried.extend(self.untried().into_iter().zip(agreements));
    }

    pub(super) fn is_settled(&self) -> bool {
        self.untried().is_empty()
    }

    /// Of equal fits it takes the largest value, since a limit that the log does not show is none.
    pub(super) fn fitted(&self) -> Option<FittedModel> {
        let (_, nearest) =
            self.tried.iter().rev().min_by_key(|(_, agreement)| agreement.surplus().abs())?;
        let margin = SAME_HITS * nearest.judged as f64;
        let has_same_hits =
            |other: &Agreement| other.surplus().abs_diff(nearest.surplus()) as f64 <= margin;
        let is_as_good =
            |other: &Agreement| has_same_hits(other) && other.errors() <= nearest.errors();
        let (&value, &agreement) = self.tried.iter().rev().find(|(_, other)| is_as_good(other))?;
        let is_share = self.free == Free::Usable;
        Some(FittedModel {
            model: self.model_at(value),
            server: self.server,
            usable_percent: if is_share { value } else { 100 },
            max_objects: (!is_share).then_some(value),
            assumes_ttl: self.assumes_ttl,
            depends_on_size: is_share
                && (value < 100 || !self.tried.get(&FIRST_SHARES[1]).is_some_and(has_same_hits)),
            agreement,
        })
    }

    /// The values around where a line between the two nearest tries gives the log's hits.
    fn untried(&self) -> Vec<u64> {
        if self.tried.is_empty() {
            return match self.free {
                Free::Usable => FIRST_SHARES.into(),
                Free::MaxObjects { of_log } => {
                    let limits =
                        successors(Some(LEAST_LIMIT), |limit| limit.checked_mul(LIMIT_FACTOR));
                    limits.take_while_inclusive(|limit| *limit < of_log).collect()
                }
            };
        }
        let Some((&high, above)) = self.tried.iter().find(|(_, agreement)| agreement.surplus() > 0)
        else {
            return Vec::new();
        };
        let (low, shortfall) = match self.tried.range(..high).next_back() {
            Some((&low, below)) => (low, below.surplus().unsigned_abs()),
            None => (0, above.logged_hits),
        };
        let share = shortfall as f64 / (shortfall as f64 + above.surplus() as f64);
        let (guess, step) = match self.free {
            Free::Usable => (low as f64 + (high - low) as f64 * share, 1),
            // Hits rise about as the logarithm of a limit does.
            Free::MaxObjects { .. } => {
                let least = low.max(1) as f64;
                (least * (high as f64 / least).powf(share), ((high - low) / PARTS_OF_RANGE).max(1))
            }
        };
        let guess = guess.round() as u64;
        let around = (guess.saturating_sub(NEIGHBOURS * step)..=guess + NEIGHBOURS * step)
            .step_by(step as usize);
        around
            .map(with_three_digits)
            .filter(|value| low < *value && *value < high)
            .dedup()
            .collect()
    }
}

fn with_three_digits(value: u64) -> u64 {
    let unit = 10_u64.pow(value.max(100).ilog10() - 2);
    (value + unit / 2) / unit * unit
}
