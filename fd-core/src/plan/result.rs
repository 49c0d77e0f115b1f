//! A plan: the design to buy, and the others that it is compared with.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::limits::Limit;
use super::prices::Cost;
use super::spec::{Goal, PlanSpec};
use crate::base::Interval;
use crate::base::sizes::total_size;
use crate::curve::{Answer, Devices};
use crate::traffic::Moment;

/// The name of the parent among the sites.
pub const PARENT: &str = "(parent)";
/// A design that costs at most this many times the least is about as good.
const NEARLY_AS_CHEAP: f64 = 1.05;
/// A design has some multiple of the plan's storage if it is within this share of that.
const NEAR_IN_SIZE: f64 = 0.05;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Plan {
    pub spec: PlanSpec,
    /// If it does not meet the goal, no design does, and this one comes nearest.
    pub best: Costed,
    /// What each edge does in the best design.
    pub each_edge: BTreeMap<String, Answer>,
    /// The best design that has no parent, or `None` if no parent was considered.
    pub without_parent: Option<Costed>,
    pub equal_edges: Option<Costed>,
    /// The best design without admission, if `best` adds admission to spare some disks.
    pub without_admission: Option<Costed>,
    pub today: Option<Costed>,
    /// What happens to the best design when a server, a site or the parent is lost.
    pub failures: Failures,
    /// The best design with less storage and with more, by rising size.
    pub scaled: Vec<Costed>,
    /// For each design in `scaled`, its origin peak and hit ratio over time.
    pub over_time: Vec<Vec<Moment>>,
    /// Whether the month is priced at a whole day's demand, since the warm part is shorter than a day or
    /// gaps have thinned some of its hours.
    pub is_priced_by_whole_day: bool,
    /// The lowest and the highest of what all clients were sent in each day's busiest period, over the whole
    /// log. It is `None` unless that has two whole days.
    pub daily_client_peaks: Option<Interval>,
    /// The time that the whole log leaves out as gaps.
    pub gap_seconds: u64,
}

/// A design, with what it costs and what it does in the warm part, once it has run for long and its traffic has grown.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Costed {
    pub edges: BTreeMap<String, u64>,
    /// The parent's size, or 0 if there is no parent.
    pub parent_bytes: u64,
    pub cost: Cost,
    /// The least and the most that the total may be, if what the origin gets has an interval.
    pub cost_interval: Option<Interval>,
    /// In a plan of machines, what is bought for each edge and for any [parent](PARENT).
    pub machines: BTreeMap<String, Bought>,
    /// False if any site is past a limit, in which case `breach` has the worst.
    pub meets_goal: bool,
    pub breach: Option<Breach>,
    /// What both tiers together keep from the origin.
    pub overall: Answer,
    /// What the edges alone keep from the next tier.
    pub at_edges: Answer,
    /// What the parent alone asks of its hardware.
    pub parent_devices: Option<Devices>,
    /// The same design on the logs as they are. An older plan lacks it, and so does that design itself.
    pub replayed: Option<Box<Costed>>,
}

/// The machines of one site, and their load.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Bought {
    pub machine: String,
    pub count: u64,
    /// Whether the disks are to take an object only from its second request.
    pub adds_admission: bool,
    /// What they send together in the busiest period.
    pub peak_bits_per_second: f64,
    /// How many times a day their disks are written.
    pub writes_per_day: f64,
    pub monthly_cost: f64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Breach {
    pub site: String,
    pub limit: Limit,
}

/// The worst loss of each kind that was replayed. Each is `None` if the design has no such thing to lose.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Failures {
    pub server: Option<Failure>,
    pub site: Option<Failure>,
    pub parent: Option<Failure>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Failure {
    /// The edge that was lost. If it has several servers, `server` says which of them.
    pub edge: Option<String>,
    pub server: Option<u64>,
    /// The Unix second at which the period begins that has this load.
    pub start: u64,
    pub origin_peak_bits_per_second: f64,
}

impl Costed {
    pub fn edge_bytes(&self) -> u64 {
        total_size(self.edges.values().copied())
    }

    pub fn total_bytes(&self) -> u64 {
        self.edge_bytes().saturating_add(self.parent_bytes)
    }

    pub fn monthly_cost(&self) -> f64 {
        self.cost.total()
    }

    /// What the parent does with what the edges fetch. `None` if there is no parent.
    pub fn at_parent(&self) -> Option<Answer> {
        (self.parent_bytes > 0).then(|| Answer {
            sizes: vec![self.parent_bytes],
            demand: self.at_edges.origin,
            devices: self.parent_devices,
            ..self.overall.clone()
        })
    }
}

impl Plan {
    /// By what share a design costs more than the best. `None` if the best is free.
    pub fn extra_cost_of(&self, design: &Costed) -> Option<f64> {
        Some(design.monthly_cost() / self.best.monthly_cost() - 1.0)
            .filter(|share| share.is_finite())
    }

    /// The design that has about this many times the best one's storage, if one was replayed.
    pub fn scaled_by(&self, factor: f64) -> Option<&Costed> {
        let wanted = factor * self.best.total_bytes() as f64;
        let distance = |design: &Costed| (design.total_bytes() as f64 / wanted).ln().abs();
        let near = self.scaled.iter().filter(|design| distance(design) < NEAR_IN_SIZE);
        near.min_by(|a, b| distance(a).total_cmp(&distance(b)))
    }

    /// The least and the most storage around the best design that costs within 5% of it. `None`
    /// unless the plan is for the least cost.
    pub fn flat_range(&self) -> Option<(u64, u64)> {
        if self.spec.goal != Goal::LeastCost || self.scaled.len() < 2 {
            return None;
        }
        let is_near =
            |design: &&Costed| design.monthly_cost() <= NEARLY_AS_CHEAP * self.best.monthly_cost();
        let index = self.index_of_best()?;
        let least = self.scaled[..=index].iter().rev().take_while(is_near).last()?;
        let most = self.scaled[index..].iter().take_while(is_near).last()?;
        Some((least.total_bytes(), most.total_bytes()))
    }

    /// The index of the best design among the scaled ones.
    pub fn index_of_best(&self) -> Option<usize> {
        self.scaled.iter().position(|design| *design == self.best)
    }
}
