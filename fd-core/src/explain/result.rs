//! Why a log's caches miss, and what some changes would save.

use serde::{Deserialize, Serialize};

use super::cause::Cause;
use super::changes::Changes;
use super::fit::Fit;
use crate::base::Interval;
use crate::plan::Prices;
use crate::traffic::{Metric, Traffic};

/// A forecast has one figure only if both ends of its interval are within this of it.
const MAX_ERROR: Traffic<f64> = Traffic { requests: 0.004, bytes: 0.01 };

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Explanation {
    pub fit: Fit,
    pub prices: Option<Prices>,
    /// These two are of all the requests that have a verdict.
    pub demand: Traffic,
    pub origin: Traffic,
    pub warm_demand: Traffic,
    pub warm_origin: Traffic,
    /// How many lines were left out for having none.
    pub without_verdict: u64,
    /// How many requests the log calls hits, though they made their site fetch a new copy.
    pub refreshing_hits: u64,
    /// What the origin sent beyond what the clients of those requests took.
    pub unsent_bytes: u64,
    /// There is one for each cause, in their order.
    pub causes: Vec<Misses>,
    /// Those that the user named are in that order. The job's own go by what they save, single changes first.
    pub tried: Vec<Tried>,
}

/// The requests that reached the origin for one cause.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Misses {
    pub cause: Cause,
    pub traffic: Traffic,
    pub monthly_cost: Option<f64>,
    /// Each of these has the worst few, by their requests.
    pub folders: Vec<Blamed>,
    pub hosts: Vec<Blamed>,
    pub parameters: Vec<Blamed>,
    pub agents: Vec<Blamed>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Blamed {
    pub name: String,
    pub traffic: Traffic,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Tried {
    pub changes: Changes,
    /// It is `None` where the fit does not explain the log.
    pub forecast: Option<Forecast>,
}

/// What the warm part would have been. The intervals hold what the log leaves open.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Forecast {
    pub hit_ratios: Traffic<Interval>,
    /// What a month would cost less, after any shield has been paid for.
    pub monthly_saving: Option<Interval>,
    pub monthly_shield_cost: Option<f64>,
}

impl Forecast {
    /// `None` if the log leaves too much open for one figure.
    pub fn ratio(&self, metric: Metric) -> Option<f64> {
        let Interval { low, high } = self.hit_ratios[metric];
        (high - low <= 2.0 * MAX_ERROR[metric]).then_some(low.midpoint(high))
    }

    /// The least that it saves beside these hit ratios: money if there are prices, and otherwise a share of the requests.
    pub fn sure_gain(&self, today: Traffic<f64>) -> f64 {
        self.monthly_saving
            .map_or(self.hit_ratios.requests.low - today.requests, |saving| saving.low)
    }

    /// The most that it may gain, in the same unit as its [sure gain](Self::sure_gain).
    pub fn most_gain(&self, today: Traffic<f64>) -> f64 {
        self.monthly_saving
            .map_or(self.hit_ratios.requests.high - today.requests, |saving| saving.high)
    }

    /// The one figure for what a month would cost less, if both ratios have one.
    pub fn saving(&self) -> Option<f64> {
        self.ratio(Metric::Requests).and(self.ratio(Metric::Bytes))?;
        self.monthly_saving.map(|Interval { low, high }| low.midpoint(high))
    }
}

impl Explanation {
    /// A method or a status alone says that a request was uncacheable, even in a log that has no verdicts.
    pub fn has_verdicts(&self) -> bool {
        self.demand.requests > self.causes[Cause::Uncacheable as usize].traffic.requests
            || self.without_verdict == 0
    }

    pub fn hit_ratios(&self) -> Traffic<f64> {
        self.demand.as_floats().hit_ratios(self.origin.as_floats())
    }

    pub fn warm_hit_ratios(&self) -> Traffic<f64> {
        self.warm_demand.as_floats().hit_ratios(self.warm_origin.as_floats())
    }

    /// What all the misses cost in a month, if there are prices.
    pub fn monthly_cost(&self) -> Option<f64> {
        self.causes.iter().map(|misses| misses.monthly_cost).sum()
    }
}
