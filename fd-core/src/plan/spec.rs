//! What a plan is asked for, once that has been checked.

use serde::{Deserialize, Serialize};

use super::machine::{MAX_MACHINES, Machine, Order};
use super::prices::Prices;
use crate::base::text::quoted;
use crate::cache::{Ladder, Model, PolicyName};
use crate::curve::HitTarget;
use crate::replay::Options;

/// No size may be larger, so that those of all edges can be added up.
const MAX_SIZE: u64 = 1 << 56;

/// Today's size of one edge, or of all that are not named.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Today {
    pub edge: Option<String>,
    pub bytes: u64,
    /// The machines that the edge has today, in a plan of machines.
    pub order: Option<Order>,
    /// An earlier plan may have an edge that these logs have not. That is then left out.
    pub may_be_gone: bool,
}

/// [`PlanSettings`](super::PlanSettings), checked, with their prices and machines.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PlanSpec {
    pub prices: Option<Prices>,
    pub currency: Option<String>,
    /// The machines that the plan may buy. If there are none, it buys storage of any size.
    pub machines: Vec<Machine>,
    pub survives_server: bool,
    pub edge: Model,
    /// The parent's cache model, or `None` if there is to be no parent.
    pub parent: Option<Model>,
    pub step_bytes: Option<u64>,
    pub goal: Goal,
    pub least_edge_bytes: u64,
    pub least_edge_hit_ratio: Option<f64>,
    /// What the traffic and the number of objects are multiplied by.
    pub growth: f64,
    pub catalogue_growth: f64,
    /// Whether it decides on what the caches do once they have run for long.
    pub forecasts: bool,
    pub today: Vec<Today>,
    pub today_parent_bytes: u64,
    pub today_parent_order: Option<Order>,
    pub after_seconds: Option<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Goal {
    LeastCost,
    /// The least cost, or else the least storage, that keeps this ratio from the origin.
    Reach(HitTarget),
    /// The highest hit ratio for this much a month.
    Budget(f64),
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum BadPlanSpec {
    #[error("give only one of --hit-ratio, --byte-hit-ratio and --budget")]
    SeveralGoals,
    #[error("a plan needs --prices, or a target such as --hit-ratio 90%")]
    NoGoal,
    #[error("--budget needs --prices")]
    BudgetWithoutPrices,
    #[error(
        "by these prices the origin is free, so no cache would pay for itself; give origin_transfer, \
         origin_requests or origin_p95, or a target such as --hit-ratio 90%"
    )]
    FreeOrigin,
    #[error("--parent and --today-parent need parent_storage in the prices")]
    UnpricedParent,
    #[error("--today-parent needs --today; if there are no edge caches today, pass --today 0")]
    ParentAlone,
    #[error("--step must be above 0, and no size above 64 PiB")]
    Size,
    #[error("a yearly growth and --horizon go together, as in --growth 30%/year --horizon 3y")]
    RateAndHorizon,
    #[error("--horizon is under a day; write it as 3y or 18months")]
    ShortHorizon,
    #[error("that growth is over a million times")]
    Growth,
    #[error("{0} needs --machines")]
    NeedsMachines(&'static str),
    #[error("--step and --machines do not go together, since a machine's disk is the step")]
    StepOfMachines,
    #[error(
        "with --machines, today's caches are machines too, as in --today 3xsmall or --today europe=2xlarge; \
         add what you have today to that file"
    )]
    TodayInBytes,
    #[error("today's design has the machine {name}, but --machines has only {known}")]
    NoSuchMachine { name: String, known: String },
    #[error("the disk of the machine {name} is too small to hold any object as {model}")]
    DiskTooSmall { name: String, model: String },
    #[error("the machines are too small: {MAX_MACHINES} of the largest have less than --min-edge")]
    MachinesTooSmall,
    #[error("--budget is below the price of the fewest machines that one edge can have")]
    BudgetBelowMachines,
}

impl PlanSpec {
    pub(super) fn check_sizes(&self) -> Result<(), BadPlanSpec> {
        let others = [self.step_bytes.unwrap_or(0), self.today_parent_bytes, self.least_edge_bytes];
        let mut sizes = self.today.iter().map(|today| today.bytes).chain(others);
        let is_bad =
            self.step_bytes == Some(0) || sizes.any(|size| self.in_log(size).max(size) > MAX_SIZE);
        if is_bad { Err(BadPlanSpec::Size) } else { Ok(()) }
    }

    pub(super) fn check_machines(&self) -> Result<(), BadPlanSpec> {
        let Some(largest) = self.machines.iter().map(|machine| machine.disk_bytes).max() else {
            return match self.survives_server {
                true => Err(BadPlanSpec::NeedsMachines("--survive")),
                false => Ok(()),
            };
        };
        if self.step_bytes.is_some() {
            return Err(BadPlanSpec::StepOfMachines);
        }
        if largest.saturating_mul(MAX_MACHINES) < self.least_edge_bytes {
            return Err(BadPlanSpec::MachinesTooSmall);
        }
        for machine in &self.machines {
            let holds_nothing = |model: &Model| {
                model.largest_room(self.in_log(machine.disk_bytes)) < model.room_for(1)
            };
            if let Some(model) =
                [&self.edge].into_iter().chain(&self.parent).find(|model| holds_nothing(model))
            {
                let (name, model) = (quoted(&machine.name), model.to_string());
                return Err(BadPlanSpec::DiskTooSmall { name, model });
            }
        }
        let cheapest =
            self.machines.iter().map(|machine| machine.monthly).fold(f64::INFINITY, f64::min);
        match self.goal {
            Goal::Budget(budget) if budget < cheapest * self.fewest_machines() as f64 => {
                Err(BadPlanSpec::BudgetBelowMachines)
            }
            Goal::Budget(_) | Goal::Reach(_) | Goal::LeastCost => Ok(()),
        }
    }

    /// What any site has at least.
    pub(super) fn fewest_machines(&self) -> u64 {
        1 + u64::from(self.survives_server)
    }

    pub fn has_growth(&self) -> bool {
        self.growth != 1.0 || self.catalogue_growth != 1.0
    }

    /// A catalogue that is twice as large is two such catalogues, each in half of the cache. So this is
    /// the size that does for the log's own objects what the given one does for all.
    fn in_log(&self, cache_bytes: u64) -> u64 {
        match self.catalogue_growth {
            1.0 => cache_bytes,
            growth => ((cache_bytes as f64 / growth) as u64).max(cache_bytes.min(1)),
        }
    }

    /// The same question with each size [as the log's objects need it](Self::in_log), and priced as the whole.
    /// All the stages work in those sizes.
    pub(super) fn for_replay(&self) -> Self {
        let growth = self.catalogue_growth;
        let dearer = |prices: Prices| Prices {
            edge_storage: prices.edge_storage * growth,
            parent_storage: prices.parent_storage.map(|price| price * growth),
            ..prices
        };
        let smaller = |machine: &Machine| Machine {
            disk_bytes: self.in_log(machine.disk_bytes),
            ram_bytes: machine.ram_bytes.map(|bytes| self.in_log(bytes)),
            ..machine.clone()
        };
        let today = |today: &Today| Today { bytes: self.in_log(today.bytes), ..today.clone() };
        Self {
            prices: self.prices.map(dearer),
            edge: self.edge.of_servers(1.0 / growth),
            parent: self.parent.as_ref().map(|model| model.of_servers(1.0 / growth)),
            step_bytes: self.step_bytes.map(|bytes| self.in_log(bytes)),
            least_edge_bytes: (self.least_edge_bytes as f64 / growth).ceil() as u64,
            machines: self.machines.iter().map(smaller).collect(),
            today: self.today.iter().map(today).collect(),
            today_parent_bytes: self.in_log(self.today_parent_bytes),
            ..self.clone()
        }
    }

    /// The size to buy, for one that was [replayed](Self::for_replay).
    pub(super) fn size_to_buy(&self, replayed_bytes: u64) -> u64 {
        match self.step_bytes.filter(|step| replayed_bytes.is_multiple_of(self.in_log(*step))) {
            Some(step) => (replayed_bytes / self.in_log(step)).saturating_mul(step),
            None if self.catalogue_growth == 1.0 => replayed_bytes,
            None => (replayed_bytes as f64 * self.catalogue_growth).ceil() as u64,
        }
    }

    /// Makes the edges' replay give a curve for their model, since a search reads that.
    pub fn fit(&self, options: &mut Options) {
        if options.is_plain_lru() && self.edge == Model::plain(PolicyName::Lru) {
            return;
        }
        if !options.models.contains(&self.edge) {
            options.models.push(self.edge.clone());
        }
        options.ladder = Some(match options.ladder.take() {
            Some(Ladder::Given(sizes) | Ladder::AutomaticWith(sizes)) => {
                Ladder::AutomaticWith(sizes)
            }
            Some(Ladder::Automatic) | None => Ladder::Automatic,
        });
    }
}
