//! What a plan was asked for, as its `brief` has it.

use fd_core::cache::Model;
use fd_core::curve::HitTarget;
use fd_core::plan::{Goal, Machine, Order, PlanSpec, Prices, Today};
use fd_core::traffic::Metric;
use serde::{Deserialize, Serialize};

use super::stored;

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
stored!(StoredOrder for Order { machine: usize, adds_admission: bool, count: u64 });
stored!(with text StoredMachine for Machine {
    name: String,
    monthly: f64,
    disk_bytes: u64,
    ram_bytes: Option<u64>,
    link_bits_per_second: Option<f64>,
    writes_per_day: Option<f64>,
});

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct StoredSpec {
    prices: Option<StoredPrices>,
    /// A model is stored as its spec.
    edge: Model,
    parent: Option<Model>,
    step_bytes: Option<u64>,
    goal: StoredGoal,
    pub(super) growth: f64,
    today: Vec<StoredToday>,
    today_parent_bytes: u64,
    after_seconds: Option<u64>,
    /// Version 2 lacks the rest.
    #[serde(default)]
    today_parent_order: Option<StoredOrder>,
    #[serde(default)]
    currency: Option<String>,
    #[serde(default)]
    catalogue_growth: Option<f64>,
    #[serde(default)]
    forecast: bool,
    #[serde(default)]
    min_edge_bytes: u64,
    #[serde(default)]
    min_edge_hit_ratio: Option<f64>,
    #[serde(default)]
    machines: Vec<StoredMachine>,
    #[serde(default)]
    survive_server: bool,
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
    #[serde(default)]
    order: Option<StoredOrder>,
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
                .map(|Today { edge, bytes, order, .. }| StoredToday {
                    edge,
                    bytes,
                    order: order.map(Into::into),
                })
                .collect(),
            today_parent_bytes: spec.today_parent_bytes,
            after_seconds: spec.after_seconds,
            today_parent_order: spec.today_parent_order.map(Into::into),
            currency: spec.currency,
            catalogue_growth: Some(spec.catalogue_growth),
            forecast: spec.forecasts,
            min_edge_bytes: spec.least_edge_bytes,
            min_edge_hit_ratio: spec.least_edge_hit_ratio,
            machines: spec.machines.into_iter().map(Into::into).collect(),
            survive_server: spec.survives_server,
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
                .map(|StoredToday { edge, bytes, order }| Today {
                    edge,
                    bytes,
                    order: order.map(Into::into),
                    may_be_gone: false,
                })
                .collect(),
            today_parent_bytes: stored.today_parent_bytes,
            after_seconds: stored.after_seconds,
            today_parent_order: stored.today_parent_order.map(Into::into),
            currency: stored.currency,
            catalogue_growth: stored.catalogue_growth.unwrap_or(1.0),
            forecasts: stored.forecast,
            least_edge_bytes: stored.min_edge_bytes,
            least_edge_hit_ratio: stored.min_edge_hit_ratio,
            machines: stored.machines.into_iter().map(Into::into).collect(),
            survives_server: stored.survive_server,
        }
    }
}
