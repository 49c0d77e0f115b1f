//! What a plan is asked for, as it is given.

use bytesize::ByteSize;
use fd_settings::{Period, Value, choices, settings};

use super::growth::Growth;
use super::machine::Machine;
use super::prices::{PriceList, Prices};
use super::result::{Costed, PARENT};
use super::spec::{BadPlanSpec, Goal, PlanSpec, Today};
use super::today::{Capacity, TodayGiven};
use crate::base::percent::Target;
use crate::cache::{Model, PolicyName};
use crate::curve::HitTarget;
use crate::traffic::{DAY_SECONDS, Metric};

choices! {
    /// What a site may lose and still carry its peak.
    pub enum Survive as "WHAT" {
        /// Any one of its machines
        Server = "server",
    }
}

settings! {
    /// Everything that decides a plan, but for the logs.
    #[heading = "Plan"]
    pub struct PlanSettings {
        /// A TOML file of prices [default: find the least storage that meets the target]
        #[setting(placeholder = "LOC")]
        prices: Option<String>,
        /// A TOML file of the machines that can be ordered [default: buy storage of any size]
        #[setting(placeholder = "LOC")]
        machines: Option<String>,
        /// With --machines, each site's links must carry its peak without this
        survive: Option<Survive>,
        /// The edges' cache model
        edge: Model = Model::plain(PolicyName::Lru),
        /// The parent's cache model [default: lru, if the prices have parent_storage]
        parent: Option<Model>,
        /// Every size is a multiple of this, such as one disk
        step: Option<ByteSize>,
        /// Keep at least this share of the requests from the origin
        hit_ratio: Option<Target>,
        /// The same for bytes
        byte_hit_ratio: Option<Target>,
        /// Find the highest hit ratio that this much a month buys
        budget: Option<Amount>,
        /// Give each edge at least this much
        min_edge: Option<ByteSize>,
        /// Have each edge serve at least this share of its own requests
        min_edge_hit_ratio: Option<Target>,
        /// Plan for this much more traffic, such as 50%, 2x or 30%/year
        growth: Growth,
        /// Plan for this many more objects, in the same way
        catalogue_growth: Growth,
        /// How far ahead a yearly growth is taken, such as 3y or 18months
        horizon: Option<Period>,
        /// Decide on the logs alone, even where they are too short to fill the caches
        no_forecast: bool,
        /// Today's size of every edge, EDGE=SIZE for one, or an earlier plan's folder, to compare with. With --machines, a size is like 3xsmall
        today: Vec<TodayGiven>,
        /// Today's size of the parent
        today_parent: Option<Capacity>,
        /// Begin the warm part after this much of the log [default: after --prewarm, or else about half way]
        after: Option<Period>,
    }
}

impl PlanSettings {
    /// Puts an earlier plan's design in the place of its folder. Sizes that were given beside it still count.
    pub fn take_earlier_plan(&mut self, earlier: &Costed) {
        let capacity = |site: &str, bytes: u64| match earlier.machines.get(site) {
            Some(bought) if self.machines.is_some() => Capacity::Machines {
                name: bought.machine.clone(),
                count: bought.count,
                adds_admission: bought.adds_admission,
            },
            Some(_) | None => Capacity::Bytes(bytes),
        };
        let of_edge = |(edge, bytes): (&String, &u64)| TodayGiven::Edge {
            edge: Some(edge.clone()),
            capacity: capacity(edge, *bytes),
            may_be_gone: true,
        };
        let edges: Vec<_> = earlier.edges.iter().map(of_edge).collect();
        let parent = (earlier.parent_bytes > 0).then(|| capacity(PARENT, earlier.parent_bytes));
        self.today.retain(|given| given.earlier_plan().is_none());
        self.today.splice(..0, edges);
        self.today_parent = self.today_parent.take().or(parent);
    }

    /// It takes what the files of prices and of machines have. Any earlier plan must have been
    /// [taken](Self::take_earlier_plan).
    pub fn spec(
        &self,
        list: Option<PriceList>,
        machines: Vec<Machine>,
    ) -> Result<PlanSpec, BadPlanSpec> {
        let listed = list.as_ref().map(|list| list.prices);
        // Machines have prices of their own, so a plan of them is always priced.
        let prices = listed.or((!machines.is_empty()).then(Prices::default));
        let goal = self.goal(prices)?;
        let names_parent = self.parent.is_some() || self.today_parent.is_some();
        let has_parent = listed.is_some_and(|prices| prices.parent_storage.is_some())
            || names_parent && (listed.is_none() || !machines.is_empty());
        if names_parent && !has_parent {
            return Err(BadPlanSpec::UnpricedParent);
        }
        if self.today_parent.is_some() && self.today.is_empty() {
            return Err(BadPlanSpec::ParentAlone);
        }
        let (today_parent_bytes, today_parent_order) = match &self.today_parent {
            None | Some(Capacity::Bytes(0)) => (0, None),
            Some(capacity) => capacity.among(&machines)?,
        };
        let (growth, catalogue_growth) = self.growths()?;
        let spec = PlanSpec {
            prices,
            currency: list.and_then(|list| list.currency),
            edge: self.edge.clone(),
            parent: has_parent
                .then(|| self.parent.clone().unwrap_or(Model::plain(PolicyName::Lru))),
            step_bytes: self.step.map(|size| size.0),
            goal,
            growth,
            catalogue_growth,
            forecasts: !self.no_forecast,
            least_edge_bytes: self.min_edge.map_or(0, |size| size.0),
            least_edge_hit_ratio: self.min_edge_hit_ratio.map(|Target(ratio)| ratio),
            survives_server: self.survive.is_some(),
            today: self.todays_edges(&machines)?,
            today_parent_bytes,
            today_parent_order,
            after_seconds: self.after.map(Period::seconds),
            machines,
        };
        spec.check_sizes()?;
        spec.check_machines()?;
        Ok(spec)
    }

    fn goal(&self, prices: Option<Prices>) -> Result<Goal, BadPlanSpec> {
        let has_least = self.min_edge.is_some() || self.min_edge_hit_ratio.is_some();
        let has_limits = has_least || self.machines.is_some();
        Ok(match (self.hit_ratio, self.byte_hit_ratio, self.budget, prices) {
            (None, None, None, _) if has_limits => Goal::LeastCost,
            (None, None, None, None) => return Err(BadPlanSpec::NoGoal),
            (None, None, None, Some(prices)) if !prices.charge_for_misses() => {
                return Err(BadPlanSpec::FreeOrigin);
            }
            (None, None, None, Some(_)) => Goal::LeastCost,
            (Some(Target(ratio)), None, None, _) => Goal::Reach(HitTarget::of_requests(ratio)),
            (None, Some(Target(ratio)), None, _) => {
                Goal::Reach(HitTarget { metric: Metric::Bytes, ratio })
            }
            (None, None, Some(_), None) => return Err(BadPlanSpec::BudgetWithoutPrices),
            (None, None, Some(Amount(budget)), Some(_)) => Goal::Budget(budget),
            _ => return Err(BadPlanSpec::SeveralGoals),
        })
    }

    /// The factors of the traffic and of the catalogue.
    fn growths(&self) -> Result<(f64, f64), BadPlanSpec> {
        if (self.growth.is_yearly || self.catalogue_growth.is_yearly) != self.horizon.is_some() {
            return Err(BadPlanSpec::RateAndHorizon);
        }
        if self.horizon.is_some_and(|horizon| horizon.seconds() < DAY_SECONDS) {
            return Err(BadPlanSpec::ShortHorizon);
        }
        let factors =
            self.growth.factor(self.horizon).zip(self.catalogue_growth.factor(self.horizon));
        factors.ok_or(BadPlanSpec::Growth)
    }

    fn todays_edges(&self, machines: &[Machine]) -> Result<Vec<Today>, BadPlanSpec> {
        let mut edges = Vec::new();
        for given in &self.today {
            let TodayGiven::Edge { edge, capacity, may_be_gone } = given else { continue };
            let (bytes, order) = capacity.among(machines)?;
            edges.push(Today { edge: edge.clone(), bytes, order, may_be_gone: *may_be_gone });
        }
        Ok(edges)
    }
}

/// Money, in the currency of the prices.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Amount(f64);

impl Value for Amount {
    const PLACEHOLDER: &str = "AMOUNT";

    fn parse(text: &str) -> Result<Self, String> {
        let amount = text.parse().ok().filter(|amount: &f64| amount.is_finite() && *amount >= 0.0);
        amount
            .map(Self)
            .ok_or_else(|| "expected a number from 0 up, with no currency or separators".into())
    }

    fn text(&self) -> String {
        self.0.to_string()
    }
}
