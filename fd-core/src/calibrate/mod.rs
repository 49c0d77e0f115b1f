//! Finds the model that explains a cache's own log.
//!
//! The TTL and the largest object come from the [`Fit`] that `explain` uses too. With a free choice of
//! `usable`, or of `max-objects`, any model can then give the log's hit ratio. So each is first fitted
//! to give it, and they are ranked by how many single verdicts they get right.

mod candidate;
mod models;
mod outcome;

use self::candidate::Candidate;
pub use self::outcome::{FittedModel, MIN_SKILL, MIN_USABLE_PERCENT, MIN_VERDICTS, Unexplained};
use crate::cache::Model;
use crate::explain::Fit;
use crate::replay::{Agreement, Trials};

const MAX_ROUNDS: usize = 4;
/// A model whose fit is not settled may yet lead if it has at most so many times the leader's errors.
const WITHIN_REACH: f64 = 3.0;

#[derive(Debug)]
pub struct Calibration {
    cache_bytes: u64,
    /// Whether the replays must take each line's own TTL into account.
    pub uses_logged_ttls: bool,
    candidates: Vec<Candidate>,
    rounds: usize,
}

impl Calibration {
    /// With no models given, it tries each policy and server, and the usual kinds of admission.
    /// `is_told_of_ttls` says that the user has asked for the lines' own TTLs.
    pub fn new(
        cache_bytes: u64,
        given: &[Model],
        fit: &Fit,
        is_told_of_ttls: bool,
        sample_weight: u64,
    ) -> Self {
        let uses_logged_ttls = is_told_of_ttls || fit.obeys_logged_ttls();
        let candidates =
            models::candidates(cache_bytes, given, fit, uses_logged_ttls, sample_weight);
        Self { cache_bytes, uses_logged_ttls, candidates, rounds: 0 }
    }

    /// What the next pass over the log should try. `None` once the best model's fit is settled.
    pub fn next_trials(&self) -> Option<Trials> {
        if self.rounds == MAX_ROUNDS || self.is_decided() {
            return None;
        }
        let trials: Vec<_> = self
            .candidates
            .iter()
            .flat_map(|candidate| candidate.trials(self.cache_bytes))
            .collect();
        (!trials.is_empty()).then_some(Trials { cache_bytes: self.cache_bytes, trials })
    }

    fn is_decided(&self) -> bool {
        let fitted = || {
            self.candidates.iter().filter_map(|candidate| Some((candidate, candidate.fitted()?)))
        };
        let Some((leader, best)) =
            fitted().min_by(|(_, a), (_, b)| a.score().total_cmp(&b.score()))
        else {
            return false;
        };
        // A limit of objects may be anywhere, so it takes more rounds to find than a share does.
        let may_overtake = |(candidate, fitted): (&Candidate, FittedModel)| {
            fitted.max_objects.is_some()
                && !candidate.is_settled()
                && fitted.score() <= WITHIN_REACH * best.score()
        };
        let is_hopeless = best.agreement.rarer_verdicts() < MIN_VERDICTS;
        is_hopeless || (self.rounds > 1 && leader.is_settled() && !fitted().any(may_overtake))
    }

    /// Takes what came of the last [`Calibration::next_trials`].
    pub fn record(&mut self, agreements: Vec<Vec<Agreement>>) {
        let mut agreements = agreements.into_iter().flatten();
        self.candidates.iter_mut().for_each(|candidate| candidate.record(&mut agreements));
        self.rounds += 1;
    }

    /// The best first. Of equals, the simpler.
    pub fn ranking(&self) -> Vec<FittedModel> {
        let mut ranking: Vec<_> = self.candidates.iter().filter_map(Candidate::fitted).collect();
        ranking.sort_by(|a, b| a.score().total_cmp(&b.score()));
        ranking
    }
}
