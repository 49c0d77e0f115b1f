//! An explanation as `explain --json` prints it.

use std::collections::BTreeMap;

use fd_core::base::Interval;
use fd_core::explain::{Blamed, Cause, Expiry, Misses, Tried};
use fd_core::traffic::{Metric, Traffic};
use serde::Serialize;

use super::Explained;

#[derive(Serialize)]
struct ExplanationJson<'a> {
    #[serde(flatten)]
    whole: Served,
    warm: WarmJson,
    covered_seconds: u64,
    gap_seconds: u64,
    lines_without_verdict: u64,
    monthly_cost: Option<f64>,
    /// A cause that the logs cannot give in full is null.
    causes: BTreeMap<&'static str, Option<MissesJson<'a>>>,
    /// It has the part of each such cause that is sure.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    causes_at_least: BTreeMap<&'static str, MissesJson<'a>>,
    explained: bool,
    agreement: Option<f64>,
    ttls: BTreeMap<String, Option<u64>>,
    retention_seconds: BTreeMap<&'a str, Option<f64>>,
    tried: Vec<TriedJson>,
    notes: Vec<String>,
}

#[derive(Serialize)]
struct Served {
    requests: u64,
    bytes: u64,
    hit_ratio: f64,
    byte_hit_ratio: f64,
}

#[derive(Serialize)]
struct WarmJson {
    start: u64,
    #[serde(flatten)]
    served: Served,
}

#[derive(Serialize)]
struct MissesJson<'a> {
    requests: u64,
    bytes: u64,
    monthly_cost: Option<f64>,
    folders: Vec<BlamedJson<'a>>,
    hosts: Vec<BlamedJson<'a>>,
    parameters: Vec<BlamedJson<'a>>,
    user_agents: Vec<BlamedJson<'a>>,
}

#[derive(Serialize)]
struct BlamedJson<'a> {
    name: &'a str,
    requests: u64,
    bytes: u64,
}

#[derive(Serialize)]
struct TriedJson {
    changes: String,
    hit_ratio: Option<f64>,
    byte_hit_ratio: Option<f64>,
    monthly_saving: Option<f64>,
    hit_ratio_interval: Option<[f64; 2]>,
    byte_hit_ratio_interval: Option<[f64; 2]>,
    monthly_saving_interval: Option<[f64; 2]>,
    monthly_shield_cost: Option<f64>,
}

impl<'a> MissesJson<'a> {
    fn of(misses: &'a Misses) -> Self {
        let one = |Blamed { name, traffic }: &'a Blamed| BlamedJson {
            name,
            requests: traffic.requests,
            bytes: traffic.bytes,
        };
        let all = |blamed: &'a [Blamed]| blamed.iter().map(one).collect();
        Self {
            requests: misses.traffic.requests,
            bytes: misses.traffic.bytes,
            monthly_cost: misses.monthly_cost,
            folders: all(&misses.folders),
            hosts: all(&misses.hosts),
            parameters: all(&misses.parameters),
            user_agents: all(&misses.agents),
        }
    }
}

impl TriedJson {
    fn of(Tried { changes, forecast }: &Tried) -> Self {
        let ends = |Interval { low, high }| [low, high];
        Self {
            changes: changes.to_string(),
            hit_ratio: forecast.and_then(|forecast| forecast.ratio(Metric::Requests)),
            byte_hit_ratio: forecast.and_then(|forecast| forecast.ratio(Metric::Bytes)),
            monthly_saving: forecast.and_then(|forecast| forecast.saving()),
            hit_ratio_interval: forecast.map(|forecast| ends(forecast.hit_ratios.requests)),
            byte_hit_ratio_interval: forecast.map(|forecast| ends(forecast.hit_ratios.bytes)),
            monthly_saving_interval: forecast
                .and_then(|forecast| forecast.monthly_saving)
                .map(ends),
            monthly_shield_cost: forecast.and_then(|forecast| forecast.monthly_shield_cost),
        }
    }
}

impl Explained<'_> {
    pub fn json(&self) -> serde_json::Result<String> {
        let explanation = self.explanation;
        let fit = &explanation.fit;
        let served = |demand: Traffic, ratios: Traffic<f64>| Served {
            requests: demand.requests,
            bytes: demand.bytes,
            hit_ratio: ratios.requests,
            byte_hit_ratio: ratios.bytes,
        };
        let seconds = |expiry: Expiry| match expiry {
            Expiry::After(ttl) => Some(ttl.seconds),
            Expiry::NeverCached => Some(0),
            Expiry::Unseen { .. } => None,
        };
        let is_explained = fit.unexplained.is_none();
        let retentions = fit.retentions.iter().filter(|_| is_explained);
        let mut by_name = BTreeMap::new();
        let mut at_least = BTreeMap::new();
        for misses in &explanation.causes {
            let is_in_doubt = !fit.tells_expiry_from_eviction();
            match misses.cause {
                Cause::ExpiredOrEvicted if !is_in_doubt => {}
                Cause::Expired | Cause::Evicted if is_in_doubt => {
                    by_name.insert(misses.cause.name(), None);
                    at_least.insert(misses.cause.name(), MissesJson::of(misses));
                }
                _ => _ = by_name.insert(misses.cause.name(), Some(MissesJson::of(misses))),
            }
        }
        serde_json::to_string_pretty(&ExplanationJson {
            whole: served(explanation.demand, explanation.hit_ratios()),
            warm: WarmJson {
                start: fit.warm_start,
                served: served(explanation.warm_demand, explanation.warm_hit_ratios()),
            },
            covered_seconds: fit.coverage.seconds(),
            gap_seconds: fit.coverage.gap_seconds_from(0),
            lines_without_verdict: explanation.without_verdict,
            monthly_cost: explanation.monthly_cost(),
            causes: by_name,
            causes_at_least: at_least,
            explained: is_explained,
            agreement: fit.agreement(),
            ttls: fit
                .groups()
                .filter(|_| is_explained)
                .map(|group| (group.name(), seconds(group.expiry)))
                .collect(),
            retention_seconds: retentions
                .map(|(site, kept)| (site.as_str(), kept.unused_ms.map(|ms| ms as f64 / 1000.0)))
                .collect(),
            tried: explanation.tried.iter().map(TriedJson::of).collect(),
            notes: [self.notes_on_fit(), self.notes_on_cures(), self.notes_on_logs()]
                .concat()
                .iter()
                .map(ToString::to_string)
                .collect(),
        })
    }
}
