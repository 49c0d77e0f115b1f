//! What a design costs for a month, and how it ranks against the goal.

use std::collections::BTreeMap;

use super::design::{Design, Site};
use super::grid::Rank;
use super::prices::{Cost, Usage};
use super::spec::{Goal, PlanSpec};
use crate::curve::Measurements;
use crate::curve::knapsack::{Choice, cheapest};
use crate::traffic::{DAY_SECONDS, Metric, Series, Traffic};

/// What a design moves in the warm part.
#[derive(Clone, Copy, Debug)]
pub(super) struct Flows {
    pub(super) from_edges: Traffic<f64>,
    pub(super) origin: Traffic<f64>,
    /// The 95th percentile of the bandwidth. It may be left at 0 if it has no price.
    pub(super) p95_bits_per_second: f64,
}

/// The designs that a search has tried, each with its rank on the trace.
#[derive(Default)]
pub(super) struct Tried(pub(super) BTreeMap<Design, Rank>);

impl Tried {
    /// The best of those that pass the test.
    pub(super) fn best(&self, test: impl Fn(&Design) -> bool) -> Option<(Design, Rank)> {
        let passing = self.0.iter().filter(|(design, _)| test(design));
        passing.min_by(|a, b| a.1.order(b.1)).map(|(design, rank)| (design.clone(), *rank))
    }
}

pub(super) struct Pricing<'a> {
    pub(super) spec: &'a PlanSpec,
    /// The flows with no cache at all, which are what clients ask for.
    pub(super) uncached: Flows,
    /// Whether the month is priced at a whole day's demand, and not at the warm part's own.
    pub(super) is_by_whole_day: bool,
    /// Turns the warm part's traffic into a month's mean rate.
    per_second: Traffic<f64>,
    /// Turns the warm part's 95th percentile into a month's.
    p95_factor: f64,
}

impl<'a> Pricing<'a> {
    /// `demand` is the warm part's, in all and by period.
    pub(super) fn new(
        spec: &'a PlanSpec,
        run: &Measurements<'_>,
        demand: Traffic<f64>,
        by_period: &Series,
    ) -> Self {
        let window = by_period.window();
        let (_, p95_bits_per_second) = by_period.peak_and_p95();
        let mut per_second = Traffic::from_fn(|_| 1.0 / window.seconds() as f64);
        let mut p95_factor = 1.0;
        // Some hours of a day say how well the caches do, but not how much they are asked for.
        let whole_day = window.whole_day_if_shorter();
        if let Some(day) = &whole_day {
            let (day_demand, day_by_period) = run.demand_in(day);
            per_second = day_demand.share_of(demand) * (1.0 / day.seconds() as f64);
            p95_factor = match p95_bits_per_second {
                0.0 => per_second.bytes * window.seconds() as f64,
                of_window => day_by_period.peak_and_p95().1 / of_window,
            };
        }
        let priced_at = whole_day.as_ref().unwrap_or(window);
        let by_hour = priced_at.mean_by_hour(run.demand_by_second(priced_at));
        if let Some(mean) = by_hour {
            per_second = mean.share_of(demand);
        }
        Self {
            spec,
            uncached: Flows { from_edges: demand, origin: demand, p95_bits_per_second },
            is_by_whole_day: whole_day.is_some() || by_hour.is_some(),
            per_second: per_second * spec.growth,
            p95_factor: p95_factor * spec.growth,
        }
    }

    pub(super) fn demand(&self) -> Traffic<f64> {
        self.uncached.origin
    }

    /// Finding a 95th percentile takes time, so it is spared unless it has a price.
    pub(super) fn p95_if_priced(&self, by_period: impl FnOnce() -> Series) -> f64 {
        let is_priced = self.spec.prices.is_some_and(|prices| prices.origin_p95 > 0.0);
        if is_priced { by_period().peak_and_p95().1 } else { 0.0 }
    }

    pub(super) fn cost(&self, design: &Design, flows: &Flows) -> Cost {
        let from_parent = if design.parent > 0 { flows.from_edges } else { Traffic::default() };
        let cost = self.spec.prices.unwrap_or_default().cost(&Usage {
            edge_bytes: design.edges.iter().map(|size| *size as f64).sum(),
            parent_bytes: design.parent as f64,
            parent_per_second: from_parent * self.per_second,
            origin_per_second: flows.origin * self.per_second,
            origin_p95_bits_per_second: flows.p95_bits_per_second * self.p95_factor,
        });
        if design.orders.is_empty() {
            return cost;
        }
        let machines = &self.spec.machines;
        Cost {
            edge_storage: design
                .edge_orders()
                .iter()
                .map(|order| order.monthly_cost(machines))
                .sum(),
            parent_storage: design
                .order_of(Site::Parent)
                .map_or(0.0, |order| order.monthly_cost(machines)),
            ..cost
        }
    }

    /// How many times a day a cache writes all of its storage, if it writes so much in the warm part.
    pub(super) fn writes_per_day(&self, written_bytes: f64, cache_bytes: u64) -> f64 {
        let bought_bytes = cache_bytes as f64 * self.spec.catalogue_growth;
        written_bytes * self.per_second.bytes * DAY_SECONDS as f64 / bought_bytes
    }

    /// With no prices, storage stands in for the cost.
    pub(super) fn cost_or_storage(&self, design: &Design, flows: &Flows) -> f64 {
        self.spec.prices.map_or(design.total_bytes() as f64, |_| self.cost(design, flows).total())
    }

    /// `overload` is how far the design's sites are past their limits.
    pub(super) fn rank(&self, design: &Design, flows: &Flows, overload: f64) -> Rank {
        let bytes = design.total_bytes() as f64;
        let cost = self.cost_or_storage(design, flows);
        let (shortfall, value) = match self.spec.goal {
            Goal::LeastCost => (0.0, cost),
            Goal::Reach(target) => (target.shortfall(self.demand(), flows.origin), cost),
            Goal::Budget(budget) => {
                // This is below one request, so it only prefers the cheaper of equals.
                let of_cost = cost / (cost + budget).max(f64::MIN_POSITIVE);
                ((cost - budget).max(0.0), flows.origin.requests + of_cost)
            }
        };
        Rank { overload, shortfall, value, bytes }
    }

    /// Gives ways to weigh an edge's misses, each as the share that requests count for; bytes count for
    /// the rest. What a miss costs decides that, unless a target does.
    pub(super) fn shares_of_requests(&self, has_parent: bool) -> Vec<f64> {
        let uncached = self.cost(&Design::default(), &self.uncached);
        let link = self.cost(&Design::of_sizes(Vec::new(), has_parent.into()), &self.uncached);
        let link_cost = link.parent_transfer + link.parent_requests;
        let by_prices = match uncached.total() {
            _ if link_cost > 0.0 => Some(link.parent_requests / link_cost),
            0.0 => None,
            total => Some(uncached.origin_requests / total),
        };
        let by_goal = match self.spec.goal {
            Goal::LeastCost => None,
            Goal::Reach(target) => Some(f64::from(target.metric == Metric::Requests)),
            Goal::Budget(_) => Some(1.0),
        };
        let between =
            by_prices.zip(by_goal).filter(|_| !has_parent).map(|(one, other)| one.midpoint(other));
        let mut shares: Vec<_> = [by_prices, between, by_goal].into_iter().flatten().collect();
        shares.dedup();
        if shares.is_empty() { vec![1.0] } else { shares }
    }

    /// The loss of one missed request and of one missed byte, where requests count for this share.
    pub(super) fn worth(&self, of_requests: f64) -> Traffic<f64> {
        Traffic { requests: of_requests, bytes: 1.0 - of_requests }.share_of(self.demand())
    }

    /// Each group has some designs that differ from `now` in one way. Taking those changes to add up,
    /// this gives the best ones to make together, which is at most one from each group.
    pub(super) fn best_changes<'d>(
        &self,
        now: (&Design, &Flows),
        groups: &[Vec<(&'d Design, Flows)>],
    ) -> Vec<&'d Design> {
        let now = self.as_choice(now.0, now.1);
        let change = |(design, flows): &(&Design, Flows)| {
            let other = self.as_choice(design, flows);
            Choice { cost: other.cost - now.cost, load: other.load - now.load }
        };
        let unchanged = Choice { cost: 0.0, load: 0.0 };
        let changes: Vec<Vec<_>> = groups
            .iter()
            .map(|group| [unchanged].into_iter().chain(group.iter().map(change)).collect())
            .collect();
        let chosen = cheapest(&changes, self.most_load() - now.load).unwrap_or_default();
        let changed = groups.iter().zip(chosen).filter(|(_, index)| *index > 0);
        changed.map(|(group, index)| group[index - 1].0).collect()
    }

    /// What the goal wants to be least, and what it sets a limit on.
    fn as_choice(&self, design: &Design, flows: &Flows) -> Choice {
        let cost = self.cost_or_storage(design, flows);
        match self.spec.goal {
            Goal::LeastCost => Choice { cost, load: 0.0 },
            Goal::Reach(target) => Choice { cost, load: flows.origin[target.metric] },
            Goal::Budget(_) => Choice { cost: flows.origin.requests, load: cost },
        }
    }

    fn most_load(&self) -> f64 {
        match self.spec.goal {
            Goal::LeastCost => 0.0,
            Goal::Reach(target) => target.most_for_origin(self.demand()),
            Goal::Budget(budget) => budget,
        }
    }
}
