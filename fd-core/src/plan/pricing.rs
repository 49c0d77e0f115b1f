//! What a design costs for a month, and how it ranks against the goal.

use serde::{Deserialize, Serialize};

use super::grid::Rank;
use super::prices::{Cost, Usage};
use super::spec::{Goal, PlanSpec};
use crate::base::sizes::total_size;
use crate::curve::Measurements;
use crate::traffic::{Series, Traffic};

/// A size for each edge, and one for the parent, which is 0 if there is none.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) struct Design {
    pub(super) edges: Vec<u64>,
    pub(super) parent: u64,
}

impl Design {
    pub(super) fn total_bytes(&self) -> u64 {
        total_size(self.edges.iter().copied().chain([self.parent]))
    }

    pub(super) fn has_equal_edges(&self) -> bool {
        self.edges.len() > 1 && self.edges.iter().all(|size| *size == self.edges[0])
    }

    /// A cache that has any storage keeps at least one step of it.
    pub(super) fn scaled(&self, factor: f64, step_bytes: u64) -> Self {
        if factor == 1.0 {
            return self.clone();
        }
        let scaled = |size: u64| {
            let steps = (size as f64 * factor / step_bytes as f64).round() as u64;
            steps.max(size.min(1)).saturating_mul(step_bytes)
        };
        Self {
            edges: self.edges.iter().copied().map(scaled).collect(),
            parent: scaled(self.parent),
        }
    }
}

/// What a design moves in the warm part.
#[derive(Clone, Copy, Debug)]
pub(super) struct Flows {
    pub(super) from_edges: Traffic<f64>,
    pub(super) origin: Traffic<f64>,
    /// It may be left at 0 if it has no price.
    pub(super) p95_bits_per_second: f64,
}

pub(super) struct Pricing<'a> {
    pub(super) spec: &'a PlanSpec,
    /// These are the flows with no cache at all, which are what clients ask for.
    pub(super) uncached: Flows,
    /// Whether the month is priced at a whole day's demand, and not at the warm part's own.
    pub(super) is_by_whole_day: bool,
    /// They turn the warm part's traffic into a month's mean rate, and its 95th percentile into a month's.
    per_second: Traffic<f64>,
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
        self.spec.prices.unwrap_or_default().cost(&Usage {
            edge_bytes: design.edges.iter().map(|size| *size as f64).sum(),
            parent_bytes: design.parent as f64,
            parent_per_second: from_parent * self.per_second,
            origin_per_second: flows.origin * self.per_second,
            origin_p95_bits_per_second: flows.p95_bits_per_second * self.p95_factor,
        })
    }

    /// With no prices, storage stands in for the cost.
    pub(super) fn cost_or_storage(&self, design: &Design, flows: &Flows) -> f64 {
        self.spec.prices.map_or(design.total_bytes() as f64, |_| self.cost(design, flows).total())
    }

    pub(super) fn rank(&self, design: &Design, flows: &Flows) -> Rank {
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
        Rank { shortfall, value, bytes }
    }
}
