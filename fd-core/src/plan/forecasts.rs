//! What a design does once it has run for long, from what it did on the logs.
//!
//! Each edge's misses change by the factor that its own [steady curve](MissCurve::steady) gives, which is
//! the forecast of `size`. For the parent, the same forecast is made of one cache that gets all the requests.

use super::design::Site;
use super::pricing::Flows;
use crate::cache::Model;
use crate::curve::{BytesHeld, MissCurve, Reach};
use crate::traffic::Traffic;

/// A search ends near the largest useful size, so a size counts as that if it lacks no more than a part in this.
const NEARLY: u64 = 8;

/// The long-run curves of a plan's caches. The default has no curves and forecasts nothing.
#[derive(Debug, Default)]
pub(super) struct Forecasts {
    edges: Vec<MissCurve>,
    pooled: Option<MissCurve>,
    /// For each edge and for the parent, the most bytes of the warm part's first requests that would not have been
    /// the first in a longer log.
    known_earlier: Vec<f64>,
    known_earlier_in_all: f64,
}

/// A forecast itself, or an end of its interval.
#[derive(Clone, Copy, Debug)]
pub(super) enum IntervalEnd {
    Low,
    Middle,
    High,
}

/// What the edges of a design fetch together.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct FromEdges {
    pub(super) measured: Traffic<f64>,
    pub(super) steady: Traffic<f64>,
    held: BytesHeld,
    /// The part of `steady` that is from edges which come to hold more than they did in the log.
    of_growing: Traffic<f64>,
}

impl Forecasts {
    /// `own` has each edge's curve of the warm part in its own model, and `lru` has it in plain LRU.
    pub(super) fn of_curves(own: &[MissCurve], lru: &[MissCurve]) -> Self {
        Self {
            edges: own.iter().zip(lru).map(|(own, lru)| own.steady(lru)).collect(),
            known_earlier: lru.iter().map(|lru| lru.steady(lru).most_known_earlier()).collect(),
            ..Self::default()
        }
    }

    /// Adds the curves of one cache that gets all the requests: in its own model, and in plain LRU.
    pub(super) fn add_parent(&mut self, curves: Option<[MissCurve; 2]>) {
        let Some([own, lru]) = curves else { return };
        self.pooled = Some(own.steady(&lru));
        self.known_earlier_in_all = lru.steady(&lru).most_known_earlier();
    }

    /// The most that a site's disks are to be written with, where they were written with so much in the log.
    ///
    /// Most caches write less once they have run for long, which is not counted on. One with `admit` writes
    /// more, since ever fewer of its misses are an object's first request.
    pub(super) fn most_written(&self, site: Site, model: &Model, written_bytes: f64) -> f64 {
        let known_earlier = match site {
            _ if model.admit.get() == 1 => 0.0,
            Site::Edge(edge) => self.known_earlier.get(edge).copied().unwrap_or(0.0),
            Site::Parent => self.known_earlier_in_all,
        };
        written_bytes + known_earlier
    }

    pub(super) fn curve(&self, site: Site) -> Option<&MissCurve> {
        match site {
            Site::Edge(edge) => self.edges.get(edge),
            Site::Parent => self.pooled.as_ref(),
        }
    }

    /// The size at which the site's forecast ends, or 0 if the site has no forecast.
    pub(super) fn largest_useful(&self, site: Site) -> u64 {
        self.curve(site).and_then(MissCurve::reach_bytes).unwrap_or(0)
    }

    /// The size that the log's own objects fill. `None` if the site has no long-run curve.
    pub(super) fn filled_by_log(&self, site: Site) -> Option<f64> {
        Some(self.curve(site)?.held(u64::MAX).in_log)
    }

    /// `None` unless the figures of this size are forecast.
    pub(super) fn reach(&self, site: Site, cache_bytes: u64) -> Option<Reach> {
        let curve = self.curve(site).filter(|curve| curve.forecasts(cache_bytes))?;
        curve.reach_at(cache_bytes.saturating_add(cache_bytes / NEARLY))
    }

    /// What the misses of a cache of this size are multiplied by in the long run.
    pub(super) fn factor(&self, site: Site, cache_bytes: u64, end: IntervalEnd) -> Traffic<f64> {
        let same = Traffic::from_fn(|_| 1.0);
        let Some(curve) = self.curve(site) else { return same };
        let steady = match end {
            IntervalEnd::Middle => curve.forecasts(cache_bytes).then(|| curve.at(cache_bytes).0),
            IntervalEnd::Low => {
                curve.interval_at(cache_bytes).map(|ends| ends.map(|interval| interval.low))
            }
            IntervalEnd::High => {
                curve.interval_at(cache_bytes).map(|ends| ends.map(|interval| interval.high))
            }
        };
        steady.map_or(same, |steady| steady.factor_from(curve.measured_at(cache_bytes).0))
    }

    /// What edges of these sizes fetch together, where each fetched so much in the warm part.
    pub(super) fn of_edges(
        &self,
        each: impl Iterator<Item = (u64, Traffic<f64>)>,
        end: IntervalEnd,
    ) -> FromEdges {
        let mut sums = FromEdges::default();
        for (edge, (cache_bytes, measured)) in each.enumerate() {
            sums.measured += measured;
            let steady = measured * self.factor(Site::Edge(edge), cache_bytes, end);
            sums.steady += steady;
            let held =
                self.edges.get(edge).map(|curve| curve.held(cache_bytes)).unwrap_or_default();
            sums.held.in_log += held.in_log;
            sums.held.steady += held.steady;
            if held.steady > held.in_log {
                sums.of_growing += steady;
            }
        }
        sums
    }

    /// What the origin gets in the long run, where it got `measured` behind a parent of this size.
    ///
    /// That has two parts. What is new to all the edges falls as it does for one cache, which has the
    /// objects of the parent or those of the edges, whichever are more. Of the rest, the parent catches the
    /// share that it did in the log, or less from those edges that come to hold more objects than it can.
    pub(super) fn origin(
        &self,
        edges: FromEdges,
        parent_bytes: u64,
        measured: Traffic<f64>,
        end: IntervalEnd,
    ) -> Traffic<f64> {
        let Some(pooled) = self.pooled.as_ref().filter(|_| parent_bytes > 0) else {
            return if parent_bytes > 0 { measured } else { edges.steady };
        };
        let growth = (edges.held.steady / edges.held.in_log).max(1.0);
        if growth == 1.0 && edges.steady == edges.measured && !pooled.forecasts(parent_bytes) {
            return measured;
        }
        let all = pooled.held(u64::MAX);
        let at_edges = if growth > 1.0 { (growth * all.in_log).min(all.steady) } else { 0.0 };
        let share_held = |objects: f64| (parent_bytes as f64 / objects).min(1.0);
        let share_kept = (share_held(at_edges) / share_held(all.in_log)).min(1.0);

        let cold_of_trace = pooled.measured_at(u64::MAX).0;
        let cold_share = cold_of_trace.factor_from(pooled.measured_at(parent_bytes).0);
        let change_at = |cache_bytes: u64| {
            let (in_log, _) = pooled.measured_at(cache_bytes);
            in_log * self.factor(Site::Parent, cache_bytes, end) - in_log
        };
        let by_parent = change_at(parent_bytes);
        let by_longest = change_at(parent_bytes.max(at_edges as u64));
        // One large edge among small ones spares the origin only its own clients' requests.
        let share_growing = edges.of_growing.share_of(edges.steady);
        let change = by_parent + (by_longest - by_parent) * share_growing;
        let cold_factor = (cold_of_trace + change).at_least_zero().factor_from(cold_of_trace);
        let of_edges = edges.steady.factor_from(edges.measured);
        Traffic::from_fn(|metric| {
            // The trace may be a sample, so its own count is used only where the replay cannot tell.
            let of_replay = measured[metric] * cold_share[metric];
            let cold = of_replay.max(cold_of_trace[metric]).min(measured[metric]);
            let catchable = edges.measured[metric] - cold;
            if catchable <= 0.0 {
                return measured[metric] * cold_factor[metric].min(of_edges[metric]);
            }
            let share_caught = (edges.measured[metric] - measured[metric]) / catchable;
            let steady_cold = (cold * cold_factor[metric]).min(edges.steady[metric]);
            let rest = edges.steady[metric] - steady_cold;
            let outlasted = rest.min(edges.of_growing[metric]) * (1.0 - share_kept);
            edges.steady[metric] - (rest - outlasted) * share_caught
        })
    }

    /// What a design moves in the long run, where the origin got `measured` with this 95th percentile.
    pub(super) fn flows(
        &self,
        edges: FromEdges,
        parent_bytes: u64,
        measured: Traffic<f64>,
        p95_bits_per_second: f64,
    ) -> Flows {
        let origin = self.origin(edges, parent_bytes, measured, IntervalEnd::Middle);
        let p95_bits_per_second = p95_bits_per_second * origin.factor_from(measured).bytes;
        Flows { from_edges: edges.steady, origin, p95_bits_per_second }
    }
}
