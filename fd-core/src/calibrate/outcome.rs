//! A model that has been fitted to a log, and whether it explains that.

use crate::cache::{Model, PolicyName};
use crate::replay::Agreement;

/// It takes this many judged hits, and as many judged misses, to tell models apart.
pub const MIN_VERDICTS: u64 = 100;
/// A model must avoid this share of the errors that "always a hit" or "always a miss" makes.
pub const MIN_SKILL: f64 = 0.8;
/// No cache wastes more of its size than this leaves. Such a fit stands in for something else, and
/// would forecast gains from more disk that the real cache cannot have.
pub const MIN_USABLE_PERCENT: u64 = 50;
/// A fit may have this much less of a hit ratio than the log, as nginx is over its size at times.
const MAX_SHORTFALL: f64 = 0.015;
/// So few errors tell no two models apart.
const NOISE: f64 = 10.0;

/// A model, with the `usable` or the `max-objects` at which it hits as often as the log does.
#[derive(Clone, Debug, PartialEq)]
pub struct FittedModel {
    pub model: Model,
    /// The server that stores objects in this way.
    pub server: Option<&'static str>,
    pub usable_percent: u64,
    pub max_objects: Option<u64>,
    /// Whether it has a TTL that the log's own words do not vouch for.
    pub(super) assumes_ttl: bool,
    /// Whether it would have had clearly fewer hits with little more than half of its size.
    pub depends_on_size: bool,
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
    /// The best model holds objects in too little of its size.
    AbsurdShare,
    NoneAgrees,
}

impl FittedModel {
    /// Its errors, weighed by how much it assumes. The least is the best.
    pub(super) fn score(&self) -> f64 {
        let doubts = [
            (self.assumes_ttl, 1.25),
            (self.max_objects.is_some(), 1.5),
            (self.usable_percent < MIN_USABLE_PERCENT, 2.0),
        ];
        let weight: f64 =
            doubts.into_iter().filter(|(applies, _)| *applies).map(|(_, weight)| weight).product();
        (self.agreement.errors() as f64 + NOISE) * weight
    }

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
        } else if !is_skilled {
            Err(Unexplained::NoneAgrees)
        } else if self.usable_percent < MIN_USABLE_PERCENT {
            Err(Unexplained::AbsurdShare)
        } else {
            Ok(())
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
