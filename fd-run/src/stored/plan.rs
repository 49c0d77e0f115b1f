//! A plan as `_plan.json` has it, and as `plan --json` prints it.
//!
//! Its ratios and rates are for those who read the JSON. A plan is read back from the sums beside
//! them, which version 2 did not have, and which are then worked out from the ratios.

use std::collections::BTreeMap;

use fd_core::base::Interval;
use fd_core::cache::Model;
use fd_core::curve::{Answer, Basis, HitTarget, WarmFigures};
use fd_core::plan::{Cost, Costed, Goal, Plan, PlanSpec, Prices, Today};
use fd_core::traffic::{Metric, Moment, Traffic};
use serde::{Deserialize, Serialize};

use super::stored;

stored!(Sums for Traffic<f64> { requests: f64, bytes: f64 });
stored!(StoredMoment for Moment { start: u64, peak_bits_per_second: f64, hit_ratio: Option<f64> });
stored!(StoredPrices for Prices {
    edge_storage: f64,
    parent_storage: Option<f64>,
    parent_transfer: f64,
    #[serde(default)]
    parent_requests: f64,
    origin_transfer: f64,
    origin_requests: f64,
    origin_p95: f64,
});
stored!(StoredCost for Cost {
    edge_storage: f64,
    parent_storage: f64,
    parent_transfer: f64,
    #[serde(default)]
    parent_requests: f64,
    origin_transfer: f64,
    origin_requests: f64,
    origin_p95: f64,
});

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PlanRecord {
    #[serde(flatten)]
    best: StoredDesign,
    brief: StoredSpec,
    warm_start: u64,
    warm_seconds: u64,
    #[serde(default)]
    warm_gap_seconds: u64,
    #[serde(default)]
    gap_seconds: u64,
    #[serde(default)]
    priced_by_whole_day: bool,
    origin_period_seconds: u64,
    #[serde(default)]
    origin_peak_days: f64,
    edge_traffic: BTreeMap<String, StoredEdge>,
    without_parent: Option<StoredDesign>,
    equal_edges: Option<StoredDesign>,
    today: Option<StoredDesign>,
    scaled: Vec<StoredDesign>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    over_time: Vec<Vec<StoredMoment>>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct StoredDesign {
    edges: BTreeMap<String, u64>,
    parent_bytes: u64,
    monthly_cost: f64,
    cost: StoredCost,
    meets_goal: bool,
    hit_ratio: f64,
    byte_hit_ratio: f64,
    #[serde(default)]
    hit_ratio_interval: Option<[f64; 2]>,
    #[serde(default)]
    byte_hit_ratio_interval: Option<[f64; 2]>,
    edge_hit_ratio: f64,
    edge_byte_hit_ratio: f64,
    origin_bits_per_second: f64,
    origin_p95_bits_per_second: f64,
    origin_peak_bits_per_second: f64,
    still_filling: bool,
    #[serde(default)]
    sums: Option<DesignSums>,
}

/// What clients ask for in the warm part, what the edges fetch, and what the origin gets.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
struct DesignSums {
    demand: Sums,
    from_edges: Sums,
    origin: Sums,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
struct StoredEdge {
    /// Unlike the sums, it is the logs' own, whatever the growth.
    requests: u64,
    hit_ratio: f64,
    byte_hit_ratio: f64,
    #[serde(default)]
    sums: Option<EdgeSums>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
struct EdgeSums {
    demand: Sums,
    fetched: Sums,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct StoredSpec {
    prices: Option<StoredPrices>,
    /// A model is stored as its spec.
    edge: Model,
    parent: Option<Model>,
    step_bytes: Option<u64>,
    goal: StoredGoal,
    growth: f64,
    today: Vec<StoredToday>,
    today_parent_bytes: u64,
    after_seconds: Option<u64>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum StoredGoal {
    LeastCost,
    Reach(#[serde(with = "StoredMetric")] Metric, f64),
    Budget(f64),
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Metric", rename_all = "lowercase")]
enum StoredMetric {
    Requests,
    Bytes,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct StoredToday {
    edge: Option<String>,
    bytes: u64,
}

impl From<&Plan> for PlanRecord {
    fn from(plan: &Plan) -> Self {
        let overall = &plan.best.overall;
        let edge = |(name, answer): (&String, &Answer)| {
            let stored = StoredEdge {
                requests: (answer.demand.requests / plan.spec.growth).round() as u64,
                hit_ratio: answer.hit_ratio(),
                byte_hit_ratio: answer.byte_hit_ratio(),
                sums: Some(EdgeSums {
                    demand: answer.demand.into(),
                    fetched: answer.origin.into(),
                }),
            };
            (name.clone(), stored)
        };
        let moments = |moments: &Vec<Moment>| moments.iter().copied().map(Into::into).collect();
        Self {
            best: (&plan.best).into(),
            brief: plan.spec.clone().into(),
            warm_start: overall.warm.map_or(0, |warm| warm.start),
            warm_seconds: overall.seconds,
            warm_gap_seconds: overall.gap_seconds,
            gap_seconds: plan.gap_seconds,
            priced_by_whole_day: plan.is_priced_by_whole_day,
            origin_period_seconds: overall.warm.map_or(0, |warm| warm.period_seconds),
            origin_peak_days: overall.days(),
            edge_traffic: plan.each_edge.iter().map(edge).collect(),
            without_parent: plan.without_parent.as_ref().map(Into::into),
            equal_edges: plan.equal_edges.as_ref().map(Into::into),
            today: plan.today.as_ref().map(Into::into),
            scaled: plan.scaled.iter().map(Into::into).collect(),
            over_time: plan.over_time.iter().map(moments).collect(),
        }
    }
}

impl From<&Costed> for StoredDesign {
    fn from(design: &Costed) -> Self {
        let Costed { overall, at_edges, .. } = design;
        let interval =
            |metric| overall.ratio_interval(metric).map(|Interval { low, high }| [low, high]);
        Self {
            edges: design.edges.clone(),
            parent_bytes: design.parent_bytes,
            monthly_cost: design.monthly_cost(),
            cost: design.cost.into(),
            meets_goal: design.meets_goal,
            hit_ratio: overall.hit_ratio(),
            byte_hit_ratio: overall.byte_hit_ratio(),
            hit_ratio_interval: interval(Metric::Requests),
            byte_hit_ratio_interval: interval(Metric::Bytes),
            edge_hit_ratio: at_edges.hit_ratio(),
            edge_byte_hit_ratio: at_edges.byte_hit_ratio(),
            origin_bits_per_second: overall.origin_bits_per_second().unwrap_or(0.0),
            origin_p95_bits_per_second: overall.warm.map_or(0.0, |warm| warm.p95_bits_per_second),
            origin_peak_bits_per_second: overall.warm.map_or(0.0, |warm| warm.peak_bits_per_second),
            still_filling: overall.warm.is_some_and(|warm| warm.still_filling),
            sums: Some(DesignSums {
                demand: overall.demand.into(),
                from_edges: at_edges.origin.into(),
                origin: overall.origin.into(),
            }),
        }
    }
}

impl PlanRecord {
    /// `of_run` is what the requests of the plan's run are worth.
    pub(crate) fn to_plan(&self, of_run: Basis) -> Plan {
        let basis = Basis::Simulated.in_run(of_run);
        let design = |stored: &StoredDesign| self.design(stored, basis);
        let best = design(&self.best);
        let edge = |(name, stored): (&String, &StoredEdge)| {
            let sums = stored
                .sums
                .unwrap_or_else(|| self.edge_sums_from_ratios(stored, best.overall.demand));
            let sizes = best.edges.get(name).into_iter().copied().collect();
            (name.clone(), self.answer(sizes, sums.demand, sums.fetched, basis))
        };
        let moments =
            |moments: &Vec<StoredMoment>| moments.iter().copied().map(Into::into).collect();
        Plan {
            spec: self.brief.clone().into(),
            each_edge: self.edge_traffic.iter().map(edge).collect(),
            best,
            without_parent: self.without_parent.as_ref().map(design),
            equal_edges: self.equal_edges.as_ref().map(design),
            today: self.today.as_ref().map(design),
            scaled: self.scaled.iter().map(design).collect(),
            over_time: self.over_time.iter().map(moments).collect(),
            is_priced_by_whole_day: self.priced_by_whole_day,
            gap_seconds: self.gap_seconds,
        }
    }

    fn design(&self, stored: &StoredDesign, basis: Basis) -> Costed {
        let sums = stored.sums.unwrap_or_else(|| self.design_sums_from_ratios(stored));
        let edge_sizes: Vec<_> = stored.edges.values().copied().collect();
        let parent_size = Some(stored.parent_bytes).filter(|bytes| *bytes > 0);
        let all_sizes = edge_sizes.iter().copied().chain(parent_size).collect();
        let mut overall = self.answer(all_sizes, sums.demand, sums.origin, basis);
        overall.warm = Some(WarmFigures {
            start: self.warm_start,
            still_filling: stored.still_filling,
            peak_bits_per_second: stored.origin_peak_bits_per_second,
            p95_bits_per_second: stored.origin_p95_bits_per_second,
            period_seconds: self.origin_period_seconds,
            is_smoothed: false,
            load_basis: basis,
        });
        let origin_interval = |[low, high]: [f64; 2], demand: f64| Interval {
            low: demand * (1.0 - high),
            high: demand * (1.0 - low),
        };
        overall.origin_interval = stored
            .hit_ratio_interval
            .zip(stored.byte_hit_ratio_interval)
            .map(|(requests, bytes)| Traffic {
                requests: origin_interval(requests, overall.demand.requests),
                bytes: origin_interval(bytes, overall.demand.bytes),
            });
        Costed {
            edges: stored.edges.clone(),
            parent_bytes: stored.parent_bytes,
            cost: stored.cost.into(),
            meets_goal: stored.meets_goal,
            overall,
            at_edges: self.answer(edge_sizes, sums.demand, sums.from_edges, basis),
        }
    }

    fn answer(&self, sizes: Vec<u64>, demand: Sums, origin: Sums, basis: Basis) -> Answer {
        Answer {
            sizes,
            demand: demand.into(),
            origin: origin.into(),
            basis,
            seconds: self.warm_seconds,
            gap_seconds: self.warm_gap_seconds,
            ..Answer::default()
        }
    }

    fn design_sums_from_ratios(&self, stored: &StoredDesign) -> DesignSums {
        let logged_requests: f64 =
            self.edge_traffic.values().map(|edge| edge.requests as f64).sum();
        let requests = logged_requests * self.brief.growth;
        let origin_bytes = stored.origin_bits_per_second * self.warm_seconds as f64 / 8.0;
        // Where the origin sends nothing, its rate does not say what clients took, and only ratios are shown.
        let bytes = if origin_bytes > 0.0 {
            origin_bytes / (1.0 - stored.byte_hit_ratio)
        } else {
            requests
        };
        let demand = Traffic { requests, bytes };
        DesignSums {
            demand: demand.into(),
            from_edges: missed(demand, stored.edge_hit_ratio, stored.edge_byte_hit_ratio),
            origin: missed(demand, stored.hit_ratio, stored.byte_hit_ratio),
        }
    }

    /// Version 2 did not keep an edge's bytes, which only its ratio is shown of. They are taken to
    /// be in proportion to its requests.
    fn edge_sums_from_ratios(&self, stored: &StoredEdge, all_demand: Traffic<f64>) -> EdgeSums {
        let demand =
            all_demand * (stored.requests as f64 * self.brief.growth / all_demand.requests);
        EdgeSums {
            demand: demand.into(),
            fetched: missed(demand, stored.hit_ratio, stored.byte_hit_ratio),
        }
    }

    /// Leaves out the traffic over time, which only the page draws.
    pub fn without_charts(self) -> Self {
        Self { over_time: Vec::new(), ..self }
    }
}

fn missed(demand: Traffic<f64>, hit_ratio: f64, byte_hit_ratio: f64) -> Sums {
    (demand * Traffic { requests: 1.0 - hit_ratio, bytes: 1.0 - byte_hit_ratio }).into()
}

impl From<PlanSpec> for StoredSpec {
    fn from(spec: PlanSpec) -> Self {
        Self {
            prices: spec.prices.map(Into::into),
            edge: spec.edge,
            parent: spec.parent,
            step_bytes: spec.step_bytes,
            goal: match spec.goal {
                Goal::LeastCost => StoredGoal::LeastCost,
                Goal::Reach(HitTarget { metric, ratio }) => StoredGoal::Reach(metric, ratio),
                Goal::Budget(budget) => StoredGoal::Budget(budget),
            },
            growth: spec.growth,
            today: spec
                .today
                .into_iter()
                .map(|Today { edge, bytes, .. }| StoredToday { edge, bytes })
                .collect(),
            today_parent_bytes: spec.today_parent_bytes,
            after_seconds: spec.after_seconds,
        }
    }
}

impl From<StoredSpec> for PlanSpec {
    fn from(stored: StoredSpec) -> Self {
        Self {
            prices: stored.prices.map(Into::into),
            edge: stored.edge,
            parent: stored.parent,
            step_bytes: stored.step_bytes,
            goal: match stored.goal {
                StoredGoal::LeastCost => Goal::LeastCost,
                StoredGoal::Reach(metric, ratio) => Goal::Reach(HitTarget { metric, ratio }),
                StoredGoal::Budget(budget) => Goal::Budget(budget),
            },
            growth: stored.growth,
            today: stored
                .today
                .into_iter()
                .map(|StoredToday { edge, bytes }| Today { edge, bytes, may_be_gone: false })
                .collect(),
            today_parent_bytes: stored.today_parent_bytes,
            after_seconds: stored.after_seconds,
        }
    }
}
