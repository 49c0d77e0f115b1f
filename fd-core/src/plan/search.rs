//! Looks for good designs. Each one that it thinks of is tried on the trace, and kept with its rank there.
//!
//! For a total of edge storage, the edges' own curves say how best to share it out. That leaves two
//! numbers to search: the total, and the parent's size. Single edges are then moved too, in `moves`.

use std::collections::BTreeMap;

use rayon::prelude::*;

use super::edges::Edges;
use super::error::PlanError;
use super::grid::{Grid, Rank};
use super::parent::Parent;
use super::pricing::{Design, Flows, Pricing};
use super::spec::Goal;
use crate::base::sizes::total_size;
use crate::cache::Model;
use crate::curve::sharing::Sharing;
use crate::post::Post;
use crate::traffic::{Metric, Traffic};

/// A first look at a cache's sizes reaches down to this share of the size at which it never fills.
const SMALLEST_SHARE: u64 = 4096;
/// A grid of sizes reaches down so many halvings from its largest, at most.
const MAX_HALVINGS: u32 = 20;
/// From so many lines up, the sizes of a first look are a whole doubling apart.
const LINES_FOR_A_DOUBLING: f64 = 250_000.0;
/// Below this spacing, replays are so cheap that each set of edges gets a parent search of its own.
const FINE_SPACING: f64 = 0.25;

/// How a total of storage is shared among the edges.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Split {
    Equal,
    /// It goes for the fewest misses, where requests count for this share and bytes for the rest.
    ByMisses {
        of_requests: f64,
    },
}

/// Where the search for a parent's size begins.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum ParentStart {
    AllSizes,
    BestSoFar,
}

pub(super) struct Search<'a> {
    pub(super) pricing: Pricing<'a>,
    pub(super) edges: Edges<'a>,
    pub(super) grid: Grid,
    post: &'a dyn Post,
    pub(super) never_full_parent: u64,
    /// The doublings between the sizes of a first look. A small trace has cliffs, and is cheap to replay.
    spacing: f64,
    tried: BTreeMap<Design, Rank>,
}

impl<'a> Search<'a> {
    pub(super) fn new(edges: Edges<'a>, pricing: Pricing<'a>, post: &'a dyn Post) -> Self {
        let spec = pricing.spec;
        let never_full_parent =
            spec.parent.as_ref().map_or(0, |model| Parent::never_full_size(edges.trace, model));
        let largest =
            total_size(edges.never_full.iter().copied()).max(never_full_parent).min(1 << 60);
        let of_smallest_edge =
            edges.never_full.iter().min().map_or(1, |size| size / SMALLEST_SHARE);
        let smallest = of_smallest_edge.max(largest >> MAX_HALVINGS);
        let length = edges.trace.arrivals.len() as f64 / LINES_FOR_A_DOUBLING;
        Self {
            pricing,
            edges,
            grid: Grid::new(smallest, largest, spec.step_bytes.unwrap_or(1)),
            post,
            never_full_parent,
            spacing: length.sqrt().clamp(0.125, 1.0),
            tried: BTreeMap::new(),
        }
    }

    /// Today's design is one more to start from.
    pub(super) fn run(&mut self, today: Option<&Design>) -> Result<(), PlanError> {
        self.measure_edges();
        self.try_all(today.map_or(&[], std::slice::from_ref))?;
        for parent in [None].into_iter().chain(self.pricing.spec.parent.iter().map(Some)) {
            for split in self.splits(parent) {
                self.search_totals(split, parent)?;
            }
            self.move_edges(parent)?;
        }
        Ok(())
    }

    /// The best of those that were tried and pass the test.
    pub(super) fn best(&self, test: impl Fn(&Design) -> bool) -> Option<(Design, Rank)> {
        let passing = self.tried.iter().filter(|(design, _)| test(design));
        passing.min_by(|a, b| a.1.order(b.1)).map(|(design, rank)| (design.clone(), *rank))
    }

    /// Tries each design just as it is, and gives what it moves.
    pub(super) fn try_all(&mut self, designs: &[Design]) -> Result<Vec<Flows>, PlanError> {
        let sizes_where = |has_parent: bool| {
            let wanted = designs.iter().filter(move |design| (design.parent > 0) == has_parent);
            wanted.flat_map(|design| design.edges.iter().copied().enumerate())
        };
        self.edges.measure(sizes_where(false));
        self.edges.simulate_all(sizes_where(true));
        let flows_of = |design: &Design| {
            self.post.check_wanted()?;
            let Some(model) = self.pricing.spec.parent.as_ref().filter(|_| design.parent > 0)
            else {
                return Ok(self.flows_of_edges(&design.edges));
            };
            let parent = Parent::behind(&self.edges, &design.edges, model)?;
            Ok(self.flows_behind(self.edges.fetched(&design.edges), &parent, design.parent))
        };
        let all = designs
            .par_iter()
            .with_max_len(1)
            .map(flows_of)
            .collect::<Result<Vec<_>, PlanError>>()?;
        for (design, flows) in designs.iter().zip(&all) {
            self.tried.insert(design.clone(), self.pricing.rank(design, flows));
        }
        Ok(all)
    }

    fn flows_of_edges(&self, sizes: &[u64]) -> Flows {
        let from_edges = self.edges.fetched(sizes);
        let p95_bits_per_second =
            self.pricing.p95_if_priced(|| self.edges.fetched_by_period(sizes));
        Flows { from_edges, origin: from_edges, p95_bits_per_second }
    }

    fn flows_behind(
        &self,
        from_edges: Traffic<f64>,
        parent: &Parent<'_>,
        cache_bytes: u64,
    ) -> Flows {
        let run = parent.run(cache_bytes);
        let p95_bits_per_second =
            self.pricing.p95_if_priced(|| run.series(parent.unseen, self.edges.window));
        Flows { from_edges, origin: run.fetched(parent.unseen), p95_bits_per_second }
    }

    /// A size above 0 that a parent may have.
    pub(super) fn parent_size_near(&self, wanted: u64) -> u64 {
        self.grid.size(self.grid.index_of(wanted.clamp(1, self.never_full_parent.max(1))))
    }

    /// One edge is far cheaper to replay than a design, so its first look is finer: at most 0.7
    /// doublings between sizes, and less the smaller the trace is.
    fn measure_edges(&mut self) {
        let doublings = 0.7 * self.spacing.powi(2);
        let mut wanted = Vec::new();
        for (edge, never_full) in self.edges.never_full.iter().enumerate() {
            let indexes = self.grid.coarse(never_full / SMALLEST_SHARE, *never_full, doublings);
            wanted.extend(indexes.into_iter().map(|index| (edge, self.grid.size(index))));
        }
        self.edges.measure(wanted.into_iter());
    }

    /// What a miss costs decides whether requests or bytes matter, unless a target does.
    fn splits(&self, parent: Option<&Model>) -> Vec<Split> {
        let mut splits = vec![Split::Equal];
        if self.edges.count() == 1 {
            return splits;
        }
        let spec = self.pricing.spec;
        let uncached = self.pricing.cost(&Design::default(), &self.pricing.uncached);
        let behind_parent = Design { parent: u64::from(parent.is_some()), ..Design::default() };
        let link = self.pricing.cost(&behind_parent, &self.pricing.uncached);
        let link_cost = link.parent_transfer + link.parent_requests;
        let by_prices = match uncached.total() {
            _ if link_cost > 0.0 => Some(link.parent_requests / link_cost),
            0.0 => None,
            total => Some(uncached.origin_requests / total),
        };
        let by_goal = match spec.goal {
            Goal::LeastCost => None,
            Goal::Reach(target) => Some(f64::from(target.metric == Metric::Requests)),
            Goal::Budget(_) => Some(1.0),
        };
        let between = by_prices
            .zip(by_goal)
            .filter(|_| parent.is_none())
            .map(|(one, other)| one.midpoint(other));
        let shares = [by_prices, between, by_goal].into_iter().flatten();
        splits.extend(shares.map(|of_requests| Split::ByMisses { of_requests }));
        splits.dedup();
        splits
    }

    fn search_totals(&mut self, split: Split, parent: Option<&'a Model>) -> Result<(), PlanError> {
        let never_full =
            self.edges.never_full.iter().map(|size| self.grid.size(self.grid.index_of(*size)));
        let largest = match split {
            Split::Equal => never_full.max().unwrap_or(0),
            Split::ByMisses { .. } => total_size(never_full),
        };
        // The sum of sizes that were each rounded up may lie beyond the grid.
        let smallest = self.grid.size(1).max(largest >> MAX_HALVINGS);
        let totals = Grid::new(smallest, largest, self.pricing.spec.step_bytes.unwrap_or(1));
        let mut starts = totals.coarse(largest / SMALLEST_SHARE, largest, 2.0 * self.spacing);
        starts.push(0);
        let start = if self.spacing < FINE_SPACING {
            ParentStart::AllSizes
        } else {
            ParentStart::BestSoFar
        };
        let mut rank = |index: &usize| {
            let sizes = match split {
                Split::Equal => vec![totals.size(*index); self.edges.count()],
                Split::ByMisses { of_requests } => {
                    self.shared_out(totals.size(*index), of_requests)
                }
            };
            self.rank_edges(sizes, parent, start)
        };
        totals.minimize(0..=totals.last_index(), starts, |indexes| {
            indexes.iter().map(&mut rank).collect()
        })?;
        Ok(())
    }

    fn shared_out(&self, total: u64, of_requests: f64) -> Vec<u64> {
        let worth = Traffic { requests: of_requests, bytes: 1.0 - of_requests }
            .share_of(self.pricing.demand());
        let curves: Vec<_> = (0..self.edges.count()).map(|edge| self.edges.curve(edge)).collect();
        let sizes = self
            .edges
            .never_full
            .iter()
            .map(|never_full| self.grid.up_to(total.min(*never_full)).to_vec());
        let sharing = Sharing::new(curves.iter().map(|curve| &**curve).zip(sizes), worth);
        sharing.least_loss(total).unwrap_or_else(|| self.edges.no_storage())
    }

    /// Ranks these edges with the best parent for them, if there is to be one.
    pub(super) fn rank_edges(
        &mut self,
        sizes: Vec<u64>,
        parent: Option<&'a Model>,
        start: ParentStart,
    ) -> Result<Rank, PlanError> {
        let Some(model) = parent else {
            let design = [Design { edges: sizes, parent: 0 }];
            self.try_all(&design)?;
            return Ok(self.tried[&design[0]]);
        };
        self.edges.simulate_design(&sizes);
        let from_edges = self.edges.fetched(&sizes);
        let parent = Parent::behind(&self.edges, &sizes, model)?;
        let design_at =
            |index: usize| Design { edges: sizes.clone(), parent: self.grid.size(index) };
        let rank_at = |index: &usize| {
            let design = design_at(*index);
            self.pricing.rank(&design, &self.flows_behind(from_edges, &parent, design.parent))
        };
        let rank_all = |indexes: &[usize]| {
            self.post.check_wanted()?;
            Ok::<_, PlanError>(indexes.par_iter().with_max_len(1).map(rank_at).collect())
        };
        let indexes = 1..=self.grid.index_of(self.never_full_parent);
        let (index, rank) = self.grid.minimize(indexes, self.parent_starts(start), rank_all)?;
        self.tried.insert(design_at(index), rank);
        Ok(rank)
    }

    fn parent_starts(&self, start: ParentStart) -> Vec<usize> {
        match self.best(|design| design.parent > 0).filter(|_| start == ParentStart::BestSoFar) {
            Some((Design { parent, .. }, _)) => [parent - parent / 16, parent + parent / 16]
                .map(|size| self.grid.index_of(size))
                .into(),
            None => self.grid.coarse(
                self.never_full_parent / SMALLEST_SHARE,
                self.never_full_parent,
                self.spacing,
            ),
        }
    }
}
