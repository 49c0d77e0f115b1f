//! What each site of a design must hold to, whatever the goal.

use serde::{Deserialize, Serialize};

use super::design::Site;
use super::machine::{Machine, Order};
use super::spec::PlanSpec;
use crate::traffic::Traffic;

/// Sums of floats may pass a limit that they only just meet by this share.
pub(super) const TOLERANCE: f64 = 1e-9;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Limit {
    Link,
    Endurance,
    LeastSize,
    LeastHitRatio,
}

/// What one site does.
#[derive(Clone, Copy, Debug)]
pub(super) struct SiteLoad {
    pub(super) site: Site,
    pub(super) cache_bytes: u64,
    pub(super) order: Option<Order>,
    pub(super) demand: Traffic<f64>,
    pub(super) fetched: Traffic<f64>,
    /// What it sends in its busiest period.
    pub(super) peak_bits_per_second: f64,
    pub(super) writes_per_day: f64,
}

/// How much of one limit a site takes. Above 1, it is past that.
#[derive(Clone, Copy, Debug)]
pub(super) struct Utilisation {
    pub(super) limit: Limit,
    pub(super) share: f64,
}

impl Utilisation {
    /// How far the site is past the limit: 0 within it, and approaching 1 far past it.
    pub(super) fn overload(self) -> f64 {
        if self.share > 1.0 + TOLERANCE { 1.0 - 1.0 / self.share } else { 0.0 }
    }
}

impl PlanSpec {
    /// The fewest of these machines whose links carry this peak, with one to spare if that is asked for.
    pub(super) fn fewest_for(&self, machine: &Machine, peak_bits_per_second: f64) -> u64 {
        let links = machine.links_for(peak_bits_per_second);
        ((links * (1.0 - TOLERANCE)).ceil() as u64)
            .max(1)
            .saturating_add(self.survives_server.into())
    }

    /// The utilisation of the limit that the site comes nearest to, or is furthest past.
    pub(super) fn utilisation(&self, load: &SiteLoad) -> Utilisation {
        let mut utilisations = vec![Utilisation { limit: Limit::LeastSize, share: 0.0 }];
        let mut add = |limit, share| utilisations.push(Utilisation { limit, share });
        if let Some(order) = load.order {
            let machine = &self.machines[order.machine];
            let links = machine.links_for(load.peak_bits_per_second);
            let spare = f64::from(self.survives_server);
            add(Limit::Link, (links + spare) / order.count as f64);
            if order.count < self.fewest_machines() {
                add(Limit::Link, 2.0);
            }
            add(
                Limit::Endurance,
                machine.writes_per_day.map_or(0.0, |most| load.writes_per_day / most),
            );
        }
        if load.site != Site::Parent {
            if load.cache_bytes < self.least_edge_bytes {
                add(
                    Limit::LeastSize,
                    self.least_edge_bytes as f64 / (load.cache_bytes as f64).max(0.5),
                );
            }
            if let Some(ratio) = self.least_edge_hit_ratio {
                let most_misses = load.demand.requests * (1.0 - ratio);
                add(Limit::LeastHitRatio, load.fetched.requests / most_misses.max(TOLERANCE));
            }
        }
        utilisations
            .into_iter()
            .max_by(|a, b| a.share.total_cmp(&b.share))
            .expect("the list begins with one")
    }
}
