//! Finds the model that explains a cache's own log.
//!
//! With a free choice of `usable`, any model can give the log's hit ratio. So each is first fitted
//! to give it, and they are then ranked by how many single verdicts they get right.

use std::collections::BTreeMap;

use crate::cache::{Model, PolicyName, SERVERS};
use crate::replay::{Agreement, Trial, Trials};

/// The values of `usable`, in percent, that are tried first.
const FIRST_TRIES: [u8; 4] = [25, 60, 85, 100];
/// Later rounds try the best guess, and so many on each side of it.
const NEIGHBOURS: u8 = 2;
const MAX_ROUNDS: usize = 4;
/// It takes this many judged hits, and as many judged misses, to tell models apart.
pub const MIN_VERDICTS: u64 = 100;
/// A model must avoid this share of the errors that "always a hit" or "always a miss" makes.
pub const MIN_SKILL: f64 = 0.8;

/// A fit may have this much less of a hit ratio than the log, as nginx is over its size at times.
const MAX_SHORTFALL: f64 = 0.015;

#[derive(Debug)]
pub struct Calibration {
    cache_bytes: u64,
    candidates: Vec<Candidate>,
    rounds: usize,
}

#[derive(Debug)]
struct Candidate {
    model: Model,
    server: Option<&'static str>,
    /// By `usable`, in percent.
    tried: BTreeMap<u8, Agreement>,
}

/// A model, with the `usable` at which it hits as often as the log does.
#[derive(Clone, Debug, PartialEq)]
pub struct Fit {
    pub model: Model,
    /// The server that stores objects in this way.
    pub server: Option<&'static str>,
    pub usable_percent: u8,
    pub agreement: Agreement,
}

/// Why no model is named.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unexplained {
    TooFewVerdicts,
    /// Even with all of its size, the best model hits less than the log does.
    LargerThanSaid,
    /// The best model never evicts, though the log has misses that it cannot explain.
    SmallerThanSaid,
    NoneAgrees,
}

impl Agreement {
    pub fn errors(&self) -> u64 {
        self.false_hits + self.false_misses
    }

    /// The share of the judged verdicts that it gives.
    pub fn ratio(&self) -> f64 {
        1.0 - self.errors() as f64 / self.judged.max(1) as f64
    }

    /// The errors of always giving the commoner verdict.
    pub fn rarer_verdicts(&self) -> u64 {
        self.logged_hits.min(self.judged - self.logged_hits)
    }

    /// The share of those errors that it avoids: 1 is perfect, and 0 no better.
    pub fn skill(&self) -> f64 {
        1.0 - self.errors() as f64 / self.rarer_verdicts().max(1) as f64
    }

    /// Its hits, less the log's.
    pub fn surplus(&self) -> i64 {
        self.false_hits.cast_signed() - self.false_misses.cast_signed()
    }
}

impl Calibration {
    /// With no models given, it tries each policy and server, and the usual kinds of admission.
    pub fn new(cache_bytes: u64, given: &[Model]) -> Self {
        let models = match given {
            [] => usual_models(),
            _ => given.iter().map(|model| (model.clone(), None)).collect(),
        };
        let candidate = |(model, server)| Candidate { model, server, tried: BTreeMap::new() };
        Self { cache_bytes, candidates: models.into_iter().map(candidate).collect(), rounds: 0 }
    }

    /// What the next pass over the log should try. `None` once the best model's fit is settled.
    pub fn next_trials(&self) -> Option<Trials> {
        let errors = |candidate: &&Candidate| candidate.fit().map(|fit| fit.agreement.errors());
        let leader = self.candidates.iter().min_by_key(errors)?;
        let is_hopeless =
            leader.fit().is_some_and(|fit| fit.agreement.rarer_verdicts() < MIN_VERDICTS);
        let is_settled = self.rounds > 1 && leader.untried().is_empty();
        if is_hopeless || is_settled || self.rounds == MAX_ROUNDS {
            return None;
        }
        let trial = |candidate: &Candidate| {
            let size = |percent| candidate.model.with_usable(percent).capacity(self.cache_bytes);
            Trial {
                model: candidate.model.with_usable(100),
                sizes: candidate.untried().into_iter().map(size).collect(),
            }
        };
        let trials: Vec<_> = self.candidates.iter().map(trial).collect();
        let has_work = trials.iter().any(|trial| !trial.sizes.is_empty());
        has_work.then_some(Trials { cache_bytes: self.cache_bytes, trials })
    }

    /// Takes what came of the last [`Calibration::next_trials`].
    pub fn record(&mut self, agreements: Vec<Vec<Agreement>>) {
        for (candidate, agreements) in self.candidates.iter_mut().zip(agreements) {
            let tried = candidate.untried();
            candidate.tried.extend(tried.into_iter().zip(agreements));
        }
        self.rounds += 1;
    }

    /// The best first. Of equals, the simpler.
    pub fn ranking(&self) -> Vec<Fit> {
        let mut fits: Vec<_> = self.candidates.iter().filter_map(Candidate::fit).collect();
        fits.sort_by_key(|fit| fit.agreement.errors());
        fits
    }
}

impl Fit {
    /// Whether the log is explained, if this is the best fit.
    pub fn explains(&self) -> Result<(), Unexplained> {
        let agreement = &self.agreement;
        let lacks_hits = -agreement.surplus() as f64 > MAX_SHORTFALL * agreement.judged as f64;
        let is_skilled = agreement.skill() >= MIN_SKILL;
        if agreement.rarer_verdicts() < MIN_VERDICTS {
            Err(Unexplained::TooFewVerdicts)
        } else if !agreement.fills && !is_skilled {
            Err(Unexplained::SmallerThanSaid)
        } else if lacks_hits && self.usable_percent == 100 {
            Err(Unexplained::LargerThanSaid)
        } else if is_skilled {
            Ok(())
        } else {
            Err(Unexplained::NoneAgrees)
        }
    }

    /// Whether it can long keep objects from before the log, whose room the fit takes for unusable.
    pub fn may_hide_objects(&self) -> bool {
        match self.model.policy {
            PolicyName::Sieve | PolicyName::S3Fifo => self.usable_percent < 100,
            PolicyName::Lru | PolicyName::Fifo => false,
        }
    }
}

impl Candidate {
    /// Of equal fits, the largest share.
    fn fit(&self) -> Option<Fit> {
        let nearest =
            self.tried.iter().rev().min_by_key(|(_, agreement)| agreement.surplus().abs());
        nearest.map(|(&usable_percent, &agreement)| Fit {
            model: self.model.with_usable(usable_percent),
            server: self.server,
            usable_percent,
            agreement,
        })
    }

    /// The percentages around where a line between the two nearest tries gives the log's hits.
    fn untried(&self) -> Vec<u8> {
        if self.tried.is_empty() {
            return FIRST_TRIES.into();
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
        let guess = low + (f64::from(high - low) * share).round() as u8;
        let around = guess.saturating_sub(NEIGHBOURS)..=guess + NEIGHBOURS;
        around.filter(|percent| low < *percent && *percent < high).collect()
    }
}

fn usual_models() -> Vec<(Model, Option<&'static str>)> {
    let mut specs: Vec<_> =
        PolicyName::ALL.iter().map(|policy| (policy.to_string(), None)).collect();
    specs.extend(["lru,admit=2", "fifo,admit=2"].map(|spec| (spec.into(), None)));
    for server in &SERVERS {
        let with = |options: &&str| (format!("{}{options}", server.storage), Some(server.name));
        specs.extend([""].iter().chain(server.usual_options).map(with));
    }
    specs.into_iter().filter_map(|(spec, server)| Some((spec.parse().ok()?, server))).collect()
}

#[test]
fn every_usual_model_is_a_valid_spec() {
    let of_servers: usize = SERVERS.iter().map(|server| 1 + server.usual_options.len()).sum();
    assert_eq!(usual_models().len(), PolicyName::ALL.len() + 2 + of_servers);
}
