//! A plan as `_plan.json` has it, and as `plan --json` prints it.
//!
//! Its ratios and rates are for those who read the JSON. A plan is read back from the sums beside
//! them, which version 2 did not have, and which are then worked out from the ratios.

use std::collections::BTreeMap;

use fd_core::base::Interval;
use fd_core::curve::{Answer, Basis, Devices, Reach, WarmFigures};
use fd_core::plan::{Bought, Breach, Cost, Costed, Failure, Failures, Limit, Plan};
use fd_core::traffic::{Metric, Moment, Traffic};
use serde::{Deserialize, Serialize};

use super::plan_spec::StoredSpec;
use super::stored;

stored!(Sums for Traffic<f64> { requests: f64, bytes: f64 });
stored!(StoredMoment for Moment { start: u64, peak_bits_per_second: f64, hit_ratio: Option<f64> });
stored!(StoredDevices for Devices { written_bytes: f64, ram_hits: Option<f64> });
stored!(with text StoredBought for Bought {
    machine: String,
    count: u64,
    adds_admission: bool,
    peak_bits_per_second: f64,
    writes_per_day: f64,
    monthly_cost: f64,
});
stored!(with text StoredFailure for Failure {
    edge: Option<String>,
    server: Option<u64>,
    start: u64,
    origin_peak_bits_per_second: f64,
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
    #[serde(default)]
    without_admission: Option<StoredDesign>,
    today: Option<StoredDesign>,
    #[serde(default)]
    failures: StoredFailures,
    #[serde(default)]
    daily_client_peaks_bits_per_second: Option<[f64; 2]>,
    scaled: Vec<StoredDesign>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    over_time: Vec<Vec<StoredMoment>>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct StoredDesign {
    edges: BTreeMap<String, u64>,
    parent_bytes: u64,
    monthly_cost: f64,
    #[serde(default)]
    monthly_cost_interval: Option<[f64; 2]>,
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
    #[serde(default)]
    origin_lowest_daily_peak_bits_per_second: Option<f64>,
    still_filling: bool,
    /// Only the run knows what its requests are worth, so a stored design has this only if it is less sure than any run.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    basis: Option<Basis>,
    #[serde(default)]
    forecast: Option<StoredReach>,
    #[serde(default)]
    written_bytes: Option<f64>,
    #[serde(default)]
    ram_hit_ratio: Option<f64>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    machines: BTreeMap<String, StoredBought>,
    #[serde(default)]
    past_limit: Option<StoredBreach>,
    #[serde(default)]
    sums: Option<DesignSums>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    replayed: Option<Box<StoredDesign>>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
struct StoredReach {
    reach_seconds: f64,
    at_limit: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct StoredBreach {
    site: String,
    #[serde(with = "StoredLimit")]
    limit: Limit,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Limit", rename_all = "snake_case")]
enum StoredLimit {
    Link,
    Endurance,
    LeastSize,
    LeastHitRatio,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
struct StoredFailures {
    server: Option<StoredFailure>,
    site: Option<StoredFailure>,
    parent: Option<StoredFailure>,
}

/// What clients ask for in the warm part, what the edges fetch, and what the origin gets.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
struct DesignSums {
    demand: Sums,
    from_edges: Sums,
    origin: Sums,
    #[serde(default)]
    devices: Option<StoredDevices>,
    #[serde(default)]
    parent_devices: Option<StoredDevices>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
struct StoredEdge {
    /// Unlike the sums, it is the logs' own, whatever the growth.
    requests: u64,
    hit_ratio: f64,
    byte_hit_ratio: f64,
    #[serde(default)]
    writes_per_day: Option<f64>,
    #[serde(default)]
    ram_hit_ratio: Option<f64>,
    #[serde(default)]
    sums: Option<EdgeSums>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
struct EdgeSums {
    demand: Sums,
    fetched: Sums,
    #[serde(default)]
    devices: Option<StoredDevices>,
}

impl PlanRecord {
    /// The record that a run keeps.
    pub fn to_store(plan: &Plan) -> Self {
        Self::of(plan, Basis::Estimated)
    }

    /// The record to print. It has every design's basis, and leaves out the traffic over time,
    /// which only the page draws.
    pub fn to_print(plan: &Plan) -> Self {
        Self { over_time: Vec::new(), ..Self::of(plan, Basis::Simulated) }
    }

    /// A design's basis is recorded only from `named_from` on.
    fn of(plan: &Plan, named_from: Basis) -> Self {
        let design = |design: &Costed| StoredDesign::of(design, named_from);
        let Failures { server, site, parent } = plan.failures.clone();
        let [server, site, parent] = [server, site, parent].map(|failure| failure.map(Into::into));
        let overall = &plan.best.overall;
        let edge = |(name, answer): (&String, &Answer)| {
            let stored = StoredEdge {
                requests: (answer.demand.requests / plan.spec.growth).round() as u64,
                hit_ratio: answer.hit_ratio(),
                byte_hit_ratio: answer.byte_hit_ratio(),
                writes_per_day: answer.writes_per_day(),
                ram_hit_ratio: answer.ram_hit_ratio(),
                sums: Some(EdgeSums {
                    devices: answer.devices.map(Into::into),
                    demand: answer.demand.into(),
                    fetched: answer.origin.into(),
                }),
            };
            (name.clone(), stored)
        };
        let moments = |moments: &Vec<Moment>| moments.iter().copied().map(Into::into).collect();
        Self {
            best: design(&plan.best),
            brief: plan.spec.clone().into(),
            warm_start: overall.warm.map_or(0, |warm| warm.start),
            warm_seconds: overall.seconds,
            warm_gap_seconds: overall.gap_seconds,
            gap_seconds: plan.gap_seconds,
            priced_by_whole_day: plan.is_priced_by_whole_day,
            origin_period_seconds: overall.warm.map_or(0, |warm| warm.period_seconds),
            origin_peak_days: overall.days(),
            edge_traffic: plan.each_edge.iter().map(edge).collect(),
            without_parent: plan.without_parent.as_ref().map(design),
            equal_edges: plan.equal_edges.as_ref().map(design),
            today: plan.today.as_ref().map(design),
            scaled: plan.scaled.iter().map(design).collect(),
            without_admission: plan.without_admission.as_ref().map(design),
            failures: StoredFailures { server, site, parent },
            daily_client_peaks_bits_per_second: plan
                .daily_client_peaks
                .map(|peaks| [peaks.low, peaks.high]),
            over_time: plan.over_time.iter().map(moments).collect(),
        }
    }
}

impl StoredDesign {
    fn of(design: &Costed, named_from: Basis) -> Self {
        let Costed { overall, at_edges, .. } = design;
        let interval =
            |metric| overall.ratio_interval(metric).map(|Interval { low, high }| [low, high]);
        Self {
            edges: design.edges.clone(),
            parent_bytes: design.parent_bytes,
            monthly_cost: design.monthly_cost(),
            monthly_cost_interval: design.cost_interval.map(|Interval { low, high }| [low, high]),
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
            origin_lowest_daily_peak_bits_per_second: overall
                .warm
                .and_then(|warm| warm.lowest_daily_peak_bits_per_second),
            basis: Some(overall.basis).filter(|basis| *basis >= named_from),
            forecast: overall.reach.map(|reach| StoredReach {
                reach_seconds: reach.seconds,
                at_limit: reach.is_at_limit,
            }),
            written_bytes: overall.devices.map(|devices| devices.written_bytes.round()),
            ram_hit_ratio: overall.ram_hit_ratio(),
            machines: design
                .machines
                .iter()
                .map(|(site, bought)| (site.clone(), bought.clone().into()))
                .collect(),
            past_limit: design
                .breach
                .clone()
                .map(|Breach { site, limit }| StoredBreach { site, limit }),
            replayed: design
                .replayed
                .as_ref()
                .map(|replayed| Self::of(replayed, named_from).into()),
            sums: Some(DesignSums {
                devices: overall.devices.map(Into::into),
                parent_devices: design.parent_devices.map(Into::into),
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
            let answer = self.answer(sizes, sums.demand, sums.fetched, best.overall.basis);
            (name.clone(), Answer { devices: sums.devices.map(Into::into), ..answer })
        };
        let moments =
            |moments: &Vec<StoredMoment>| moments.iter().copied().map(Into::into).collect();
        let StoredFailures { server, site, parent } = self.failures.clone();
        let [server, site, parent] = [server, site, parent].map(|failure| failure.map(Into::into));
        Plan {
            spec: self.brief.clone().into(),
            each_edge: self.edge_traffic.iter().map(edge).collect(),
            best,
            without_parent: self.without_parent.as_ref().map(design),
            equal_edges: self.equal_edges.as_ref().map(design),
            without_admission: self.without_admission.as_ref().map(design),
            today: self.today.as_ref().map(design),
            failures: Failures { server, site, parent },
            daily_client_peaks: self
                .daily_client_peaks_bits_per_second
                .map(|[low, high]| Interval { low, high }),
            scaled: self.scaled.iter().map(design).collect(),
            over_time: self.over_time.iter().map(moments).collect(),
            is_priced_by_whole_day: self.priced_by_whole_day,
            gap_seconds: self.gap_seconds,
        }
    }

    fn design(&self, stored: &StoredDesign, of_replay: Basis) -> Costed {
        let basis = stored.basis.unwrap_or(of_replay);
        let sums = stored.sums.unwrap_or_else(|| self.design_sums_from_ratios(stored));
        let edge_sizes: Vec<_> = stored.edges.values().copied().collect();
        let parent_size = Some(stored.parent_bytes).filter(|bytes| *bytes > 0);
        let all_sizes = edge_sizes.iter().copied().chain(parent_size).collect();
        let mut overall = self.answer(all_sizes, sums.demand, sums.origin, basis);
        overall.devices = sums.devices.map(Into::into);
        overall.reach = stored.forecast.map(|reach| Reach {
            seconds: reach.reach_seconds,
            is_at_limit: reach.at_limit,
            log_seconds_needed: None,
        });
        overall.warm = Some(WarmFigures {
            lowest_daily_peak_bits_per_second: stored.origin_lowest_daily_peak_bits_per_second,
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
            cost_interval: stored.monthly_cost_interval.map(|[low, high]| Interval { low, high }),
            machines: stored
                .machines
                .iter()
                .map(|(site, bought)| (site.clone(), bought.clone().into()))
                .collect(),
            meets_goal: stored.meets_goal,
            breach: stored
                .past_limit
                .clone()
                .map(|StoredBreach { site, limit }| Breach { site, limit }),
            parent_devices: sums.parent_devices.map(Into::into),
            replayed: stored
                .replayed
                .as_ref()
                .map(|replayed| self.design(replayed, of_replay).into()),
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
            devices: None,
            parent_devices: None,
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
            devices: None,
        }
    }
}

fn missed(demand: Traffic<f64>, hit_ratio: f64, byte_hit_ratio: f64) -> Sums {
    (demand * Traffic { requests: 1.0 - hit_ratio, bytes: 1.0 - byte_hit_ratio }).into()
}
