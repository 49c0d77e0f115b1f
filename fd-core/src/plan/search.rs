//! Looks for good designs. Each one that it thinks of is replayed, and kept with its true traffic.
//!
//! For a total of edge storage, the edges' own curves say how best to share it out. That leaves two
//! numbers to search: the total, and the parent's size. Where a trace is small enough, single edges
//! are then moved too, which finds what those curves cannot know of the parent and the peak.

use std::collections::BTreeMap;

use rayon::prelude::*;

use super::brief::{Brief, Goal};
use super::grid::{Grid, Rank};
use super::prices::{Cost, Usage};
use super::tiers::Tiers;
use super::trace::Trace;
use super::warm::Warm;
use crate::allocation::{Choice, cheapest};
use crate::analysis::origin::Fetches;
use crate::outcome::ReplayError;
use crate::sizing::{Metric, RATIO_TOLERANCE, ratio_kept};

/// A first look at a cache's sizes reaches down to this share of its ample size.
const SMALLEST_SHARE: u64 = 4096;
/// Single edges are moved if the requests times the edges are fewer than this, for so many tries at most.
const MAX_POLISH_WORK: usize = 500_000;
const MAX_POLISH_TRIES: usize = 2000;

/// A size for each edge, and one for the parent, which is 0 if there is none.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Design {
    pub(super) edges: Vec<u64>,
    pub(super) parent: u64,
}

/// Of the warm part.
#[derive(Clone, Copy, Debug)]
pub(super) struct Traffic {
    pub(super) from_edges: Fetches,
    pub(super) origin: Fetches,
    /// It may be left at 0 if it has no price.
    pub(super) p95_bits_per_second: f64,
}

/// How a total of storage is shared among the edges.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Sharing {
    Equal,
    /// For the fewest misses, where requests count for this share and bytes for the rest.
    ByMisses(f64),
}

pub(super) struct Search<'a> {
    pub(super) brief: &'a Brief,
    pub(super) warm: &'a Warm,
    pub(super) tiers: Tiers<'a>,
    pub(super) grid: Grid,
    demand: Fetches,
    requests: usize,
    ample_parent: u64,
    /// In doublings, between the sizes of a first look. A small trace has cliffs, and is cheap to replay.
    spacing: f64,
    tried: BTreeMap<Design, Rank>,
}

impl<'a> Search<'a> {
    pub(super) fn new(trace: &'a Trace, warm: &'a Warm, brief: &'a Brief) -> Self {
        let tiers = Tiers::new(trace, warm, &brief.edge);
        let ample_parent = brief.parent.as_ref().map_or(0, |model| tiers.ample_parent(model));
        let largest =
            tiers.ample.iter().copied().fold(0, u64::saturating_add).max(ample_parent).min(1 << 60);
        let smallest =
            tiers.ample.iter().min().map_or(1, |size| size / SMALLEST_SHARE).max(largest >> 20);
        Self {
            brief,
            warm,
            tiers,
            grid: Grid::new(smallest, largest, brief.step_bytes.unwrap_or(1)),
            demand: warm.demand.total(),
            requests: trace.arrivals.len(),
            ample_parent,
            spacing: (trace.arrivals.len() as f64 / 1e6).sqrt().clamp(0.125, 1.0),
            tried: BTreeMap::new(),
        }
    }

    pub(super) fn run(&mut self) -> Result<(), ReplayError> {
        let mut first_look = Vec::new();
        for (edge, ample) in self.tiers.ample.iter().enumerate() {
            let places =
                self.grid.coarse(ample / SMALLEST_SHARE, *ample, self.spacing.powi(2) * 0.7);
            first_look
                .extend(places.into_iter().chain([0]).map(|place| (edge, self.grid.0[place])));
        }
        self.tiers.prepare(first_look.into_iter());

        for has_parent in
            [false, true].into_iter().take(1 + usize::from(self.brief.parent.is_some()))
        {
            for sharing in self.sharings(has_parent) {
                self.search_totals(sharing, has_parent)?;
            }
            if self.requests * self.tiers.ample.len() <= MAX_POLISH_WORK {
                self.polish(has_parent)?;
            }
        }
        Ok(())
    }

    /// The best of those that were tried and pass the test.
    pub(super) fn best(&self, test: impl Fn(&Design) -> bool) -> Option<(Design, Rank)> {
        let passing = self.tried.iter().filter(|(design, _)| test(design));
        passing.min_by(|a, b| a.1.order(b.1)).map(|(design, rank)| (design.clone(), *rank))
    }

    /// What a miss costs decides whether requests or bytes matter, unless a target does.
    fn sharings(&self, has_parent: bool) -> Vec<Sharing> {
        let mut sharings = vec![Sharing::Equal];
        if self.tiers.ample.len() == 1 {
            return sharings;
        }
        let uncached = Traffic {
            from_edges: self.demand,
            origin: self.demand,
            p95_bits_per_second: self.warm.peak_and_p95(&self.warm.demand)[1],
        };
        let cost = self.cost(&Design { edges: Vec::new(), parent: 0 }, &uncached);
        let has_paid_link =
            has_parent && self.brief.prices.is_some_and(|prices| prices.parent_transfer > 0.0);
        let priced = (cost.total() > 0.0 || has_paid_link)
            .then(|| if has_paid_link { 0.0 } else { cost.origin_requests / cost.total() });
        let targeted = match self.brief.goal {
            Goal::LeastCost => None,
            Goal::Reach(Metric::Requests, _) | Goal::Budget(_) => Some(1.0),
            Goal::Reach(Metric::Bytes, _) => Some(0.0),
        };
        let both =
            priced.zip(targeted).filter(|_| !has_parent).map(|(one, other)| one.midpoint(other));
        sharings.extend([priced, both, targeted].into_iter().flatten().map(Sharing::ByMisses));
        sharings.dedup();
        sharings
    }

    fn search_totals(&mut self, sharing: Sharing, has_parent: bool) -> Result<(), ReplayError> {
        let amples = self.tiers.ample.iter().map(|ample| self.grid.0[self.grid.place_of(*ample)]);
        let largest = match sharing {
            Sharing::Equal => amples.max().unwrap_or(0),
            Sharing::ByMisses(_) => amples.fold(0, u64::saturating_add),
        };
        // The sum of sizes that were each rounded up may lie beyond the grid.
        let totals = Grid::new(
            self.grid.0[1].max(largest >> 20),
            largest,
            self.brief.step_bytes.unwrap_or(1),
        );
        let mut starts = totals.coarse(largest / SMALLEST_SHARE, largest, 2.0 * self.spacing);
        starts.push(0);
        let mut rank = |place: &usize| {
            let edges = match sharing {
                Sharing::Equal => vec![totals.0[*place]; self.tiers.ample.len()],
                Sharing::ByMisses(of_requests) => self.shared_out(totals.0[*place], of_requests),
            };
            self.rank_edges(edges, has_parent, self.spacing < 0.25)
        };
        totals
            .minimize([0, totals.0.len() - 1], starts, |places| {
                places.iter().map(&mut rank).collect()
            })
            .map(drop)
    }

    /// Between the sizes that were simulated, an edge's misses are taken to fall evenly with each doubling.
    fn shared_out(&self, total: u64, of_requests: f64) -> Vec<u64> {
        let loss = |fetched: Fetches| {
            of_requests * fetched.requests as f64 / self.demand.requests as f64
                + (1.0 - of_requests) * fetched.bytes as f64 / self.demand.bytes.max(1) as f64
        };
        let choices = |(edge, ample): (usize, &u64)| {
            let known: Vec<_> =
                self.tiers.known(edge).map(|(size, fetched)| (size, loss(fetched))).collect();
            let choice = |size: &u64| {
                let size = *size.min(ample);
                let upper = known.partition_point(|(known, _)| *known < size);
                let (high, at_high) = known[upper];
                let (low, at_low) = known[upper.saturating_sub(1)];
                match low {
                    _ if high == size => at_high,
                    0 => at_low,
                    _ => {
                        at_low
                            + (at_high - at_low)
                                * (size as f64 / low as f64).log(high as f64 / low as f64)
                    }
                }
            };
            let sizes = &self.grid.0[..=self.grid.place_of(total.min(*ample))];
            sizes.iter().map(|size| Choice { cost: choice(size), load: *size as f64 }).collect()
        };
        let groups: Vec<_> = self.tiers.ample.iter().enumerate().map(choices).collect();
        let places = cheapest(&groups, total as f64).unwrap_or_else(|| vec![0; groups.len()]);
        places.into_iter().map(|place| self.grid.0[place]).collect()
    }

    /// Moves each edge, and each pair against each other, by ever shorter strides.
    fn polish(&mut self, has_parent: bool) -> Result<(), ReplayError> {
        let edges = self.tiers.ample.len();
        let mut tries = 0;
        let mut stride = 64;
        while stride > 0 && edges > 1 && tries < MAX_POLISH_TRIES {
            let Some((best, rank)) = self.best(|design| (design.parent > 0) == has_parent) else {
                break;
            };
            let mut has_improved = false;
            // The place past the last edge stands for none.
            let pairs = (0..=edges).flat_map(|up| (0..=edges).map(move |down| [up, down]));
            for [up, down] in pairs.filter(|[up, down]| up != down).take(MAX_POLISH_TRIES - tries) {
                let moved = |(edge, size): (usize, &u64)| {
                    let place = self.grid.place_of(*size) + stride * usize::from(edge == up);
                    let place = place.saturating_sub(stride * usize::from(edge == down));
                    self.grid.0[place.min(self.grid.place_of(self.tiers.ample[edge]))]
                };
                let sizes = best.edges.iter().enumerate().map(moved).collect();
                has_improved |= self.rank_edges(sizes, has_parent, false)? < rank;
                tries += 1;
            }
            if !has_improved {
                stride /= 2;
            }
        }
        Ok(())
    }

    /// With the best parent for them, if there is to be one. Unless it `looks_afresh`, the search for
    /// that begins at the best parent so far.
    fn rank_edges(
        &mut self,
        edges: Vec<u64>,
        has_parent: bool,
        looks_afresh: bool,
    ) -> Result<Rank, ReplayError> {
        let from_edges = self.tiers.runs(&edges).iter().map(|run| run.fetched).sum();
        let Some(model) = self.brief.parent.as_ref().filter(|_| has_parent) else {
            let is_priced = self.brief.prices.is_some_and(|prices| prices.origin_p95 > 0.0);
            let p95_bits_per_second =
                if is_priced { self.warm.peak_and_p95(&self.tiers.load(&edges))[1] } else { 0.0 };
            return Ok(self.keep(
                Design { edges, parent: 0 },
                &Traffic { from_edges, origin: from_edges, p95_bits_per_second },
            ));
        };
        let misses = self.tiers.misses(&edges, model)?;
        let starts = match self.best(|design| design.parent > 0).filter(|_| !looks_afresh) {
            Some((best, _)) => vec![best.parent - best.parent / 16, best.parent + best.parent / 16]
                .into_iter()
                .map(|size| self.grid.place_of(size))
                .collect(),
            None => self.grid.coarse(
                self.ample_parent / SMALLEST_SHARE,
                self.ample_parent,
                self.spacing,
            ),
        };
        let mut ranked = Vec::new();
        let rank_all = |places: &[usize]| {
            let rank = |place: &usize| {
                let design = Design { edges: edges.clone(), parent: self.grid.0[*place] };
                let (load, _) = misses.through(design.parent);
                let p95_bits_per_second = self.warm.peak_and_p95(&load)[1];
                let rank = self.rank(
                    &design,
                    &Traffic { from_edges, origin: load.total(), p95_bits_per_second },
                );
                (design, rank)
            };
            let new: Vec<_> = places.par_iter().with_max_len(1).map(rank).collect();
            ranked.extend(new.iter().cloned());
            Ok::<_, ReplayError>(new.into_iter().map(|(_, rank)| rank).collect())
        };
        let (_, rank) =
            self.grid.minimize([1, self.grid.place_of(self.ample_parent)], starts, rank_all)?;
        self.tried.extend(ranked.into_iter().min_by(|a, b| a.1.order(&b.1)));
        Ok(rank)
    }

    pub(super) fn keep(&mut self, design: Design, traffic: &Traffic) -> Rank {
        let rank = self.rank(&design, traffic);
        self.tried.insert(design, rank);
        rank
    }

    pub(super) fn cost(&self, design: &Design, traffic: &Traffic) -> Cost {
        let per_second =
            |number: u64| self.brief.growth * number as f64 / self.warm.window.seconds() as f64;
        self.brief.prices.unwrap_or_default().cost(&Usage {
            edge_bytes: design.edges.iter().map(|size| *size as f64).sum(),
            parent_bytes: design.parent as f64,
            parent_bytes_per_second: if design.parent > 0 {
                per_second(traffic.from_edges.bytes)
            } else {
                0.0
            },
            origin_bytes_per_second: per_second(traffic.origin.bytes),
            origin_requests_per_second: per_second(traffic.origin.requests),
            origin_p95_bits_per_second: self.brief.growth * traffic.p95_bits_per_second,
        })
    }

    pub(super) fn rank(&self, design: &Design, traffic: &Traffic) -> Rank {
        let bytes = design.edges.iter().chain([&design.parent]).map(|size| *size as f64).sum();
        let cost = self.brief.prices.map_or(bytes, |_| self.cost(design, traffic).total());
        let (shortfall, value) = match self.brief.goal {
            Goal::LeastCost => (0.0, cost),
            Goal::Reach(metric, target) => {
                (target - RATIO_TOLERANCE - ratio(traffic.origin, self.demand, metric), cost)
            }
            Goal::Budget(budget) => {
                // This is below one request, so it only prefers the cheaper of equals.
                let of_cost = cost / (cost + budget).max(f64::MIN_POSITIVE);
                (cost - budget, traffic.origin.requests as f64 + of_cost)
            }
        };
        Rank { shortfall: shortfall.max(0.0), value, bytes }
    }
}

/// The share of the demand that was not fetched. A sample may overstate the misses.
pub(super) fn ratio(fetched: Fetches, demand: Fetches, metric: Metric) -> f64 {
    match metric {
        Metric::Requests => {
            ratio_kept(fetched.requests.min(demand.requests) as f64, demand.requests as f64)
        }
        Metric::Bytes => ratio_kept(fetched.bytes as f64, demand.bytes as f64),
    }
}
