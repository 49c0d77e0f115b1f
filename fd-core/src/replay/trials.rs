//! The caches that `calibrate` holds against a real one's log, and how well each does.

use serde::{Deserialize, Serialize};

use crate::cache::Model;

/// The caches to hold against the log of a real one.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Trials {
    /// The real one's size.
    pub cache_bytes: u64,
    pub trials: Vec<Trial>,
}

/// A model, and the sizes to try it at.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Trial {
    pub model: Model,
    pub sizes: Vec<u64>,
}

/// One cache's verdicts against the log's. A sample's are not scaled up.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Agreement {
    pub judged: u64,
    pub logged_hits: u64,
    /// These count where it would have hit though the log has a miss, and the other way round.
    pub false_hits: u64,
    pub false_misses: u64,
    /// Whether it ever had to evict.
    pub fills: bool,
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
