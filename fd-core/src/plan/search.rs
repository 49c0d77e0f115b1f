//! Looks for good designs. Each one that it thinks of is tried on the trace, and kept with its rank there.
//!
//! For a total of edge storage, the edges' own curves say how best to share it out. That leaves two
//! numbers to search: the total, and the parent's size. Single edges are then moved too, in `moves`.

use rayon::prelude::*;

use super::design::Design;
use super::edges::Edges;
use super::error::PlanError;
use super::forecasts::FromEdges;
use super::grid::{Grid, Rank};
use super::parent::Parent;
use super::pricing::{Flows, Pricing, Tried};
use crate::base::sizes::total_size;
use crate::cache::Model;
use crate::curve::HitTarget;
use crate::curve::sharing::Sharing;
use crate::post::Post;

/// A first look at a cache's sizes reaches down to this share of the size at which it never fills.
const SMALLEST_SHARE: u64 = 4096;
/// A grid of sizes reaches down so many halvings from its largest, at most.
const MAX_HALVINGS: u32 = 20;
/// In a trace of at least this many lines, the sizes of a first look are a whole doubling apart.
const LINES_FOR_A_DOUBLING: f64 = 250_000.0;
/// Below this spacing, replays are so cheap that each set of edges gets a parent search of its own.
const FINE_SPACING: f64 = 0.25;
/// However short the trace is, its spacing is at least this many doublings.
const MIN_SPACING: f64 = 0.125;
/// The most doublings between the sizes of a first look at one edge.
const MAX_EDGE_SPACING: f64 = 0.7;
/// A try with no parent is far cheaper than one with a parent, by about this factor, but is not free.
const SPEEDUP_WITHOUT_PARENT: usize = 8;

/// What trying designs on this many lines in all counts against a search's limit on work.
pub(super) fn work_of_replay(lines: usize, parent: Option<&Model>) -> usize {
    if parent.is_some() { lines } else { lines / SPEEDUP_WITHOUT_PARENT }
}

/// How a total of storage is shared among the edges.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Split {
    Equal,
    /// Aims for the fewest misses, weighing requests by `of_requests` and bytes by the rest.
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
    /// A parent gains nothing past this size.
    largest_parent: u64,
    /// The least that each edge may have.
    pub(super) least_sizes: Vec<u64>,
    /// The doublings between the sizes of a first look. A small trace has cliffs, and is cheap to replay.
    spacing: f64,
    pub(super) tried: Tried,
}

impl<'a> Search<'a> {
    pub(super) fn new(mut edges: Edges<'a>, pricing: Pricing<'a>, post: &'a dyn Post) -> Self {
        let spec = pricing.spec;
        let largest_parent =
            spec.parent.as_ref().map_or(0, |model| Parent::largest_useful(&edges, model));
        edges.largest_useful.iter_mut().for_each(|size| *size = spec.least_edge_bytes.max(*size));
        let largest =
            total_size(edges.largest_useful.iter().copied()).max(largest_parent).min(1 << 60);
        let of_smallest_edge =
            edges.largest_useful.iter().min().map_or(1, |size| size / SMALLEST_SHARE);
        let smallest = of_smallest_edge.max(largest >> MAX_HALVINGS);
        let length = edges.trace.arrivals.len() as f64 / LINES_FOR_A_DOUBLING;
        Self {
            least_sizes: edges.no_storage(),
            pricing,
            edges,
            grid: Grid::new(smallest, largest, spec.step_bytes.unwrap_or(1)),
            post,
            largest_parent,
            spacing: length.sqrt().clamp(MIN_SPACING, 1.0),
            tried: Tried::default(),
        }
    }

    /// Today's design is one more to start from.
    pub(super) fn run(&mut self, today: Option<&Design>) -> Result<(), PlanError> {
        self.measure_edges();
        self.least_sizes = (0..self.edges.count()).map(|edge| self.least_size(edge)).collect();
        self.try_all(today.map_or(&[], std::slice::from_ref))?;
        for parent in [None].into_iter().chain(self.pricing.spec.parent.iter().map(Some)) {
            for split in self.splits(parent) {
                self.search_totals(split, parent)?;
            }
            self.move_edges(parent)?;
        }
        Ok(())
    }

    /// An edge that cannot reach its least hit ratio gets the size at which it comes nearest.
    fn least_size(&mut self, edge: usize) -> u64 {
        let spec = self.pricing.spec;
        let mut too_small = self.grid.index_of(spec.least_edge_bytes);
        let Some(target) = spec.least_edge_hit_ratio.map(HitTarget::of_requests) else {
            return self.grid.size(too_small);
        };
        let mut enough = self.grid.index_of(self.edges.largest_useful[edge]);
        let demand = self.edges.fetched_at(edge, 0);
        let mut passes = |index: usize| {
            let size = self.grid.size(index);
            self.edges.measure([(edge, size)].into_iter());
            demand.requests == 0.0 || target.is_met(demand, self.edges.steady_at(edge, size))
        };
        if passes(too_small) {
            enough = too_small;
        }
        while enough - too_small > 1 {
            let middle = too_small.midpoint(enough);
            *(if passes(middle) { &mut enough } else { &mut too_small }) = middle;
        }
        self.grid.size(enough)
    }

    /// Raises each size to the least that its edge may have.
    pub(super) fn at_least(&self, sizes: &[u64]) -> Vec<u64> {
        sizes.iter().zip(&self.least_sizes).map(|(size, least)| *size.max(least)).collect()
    }

    fn rank(&self, design: &Design, flows: &Flows) -> Rank {
        let too_small =
            design.edges.iter().zip(&self.least_sizes).filter(|(size, least)| size < least);
        self.pricing.rank(design, flows, too_small.count() as f64)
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
            Ok(self.flows_behind(
                self.edges.fetched_and_steady(&design.edges),
                &parent,
                design.parent,
            ))
        };
        let all = designs
            .par_iter()
            .with_max_len(1)
            .map(flows_of)
            .collect::<Result<Vec<_>, PlanError>>()?;
        for (design, flows) in designs.iter().zip(&all) {
            self.tried.0.insert(design.clone(), self.rank(design, flows));
        }
        Ok(all)
    }

    fn flows_of_edges(&self, sizes: &[u64]) -> Flows {
        let from_edges = self.edges.fetched_and_steady(sizes);
        let p95 = self.pricing.p95_if_priced(|| self.edges.fetched_by_period(sizes));
        self.edges.forecasts.flows(from_edges, 0, from_edges.measured, p95)
    }

    fn flows_behind(&self, from_edges: FromEdges, parent: &Parent<'_>, cache_bytes: u64) -> Flows {
        let run = parent.run(cache_bytes);
        let p95 = self.pricing.p95_if_priced(|| run.series(parent.unseen, self.edges.window));
        self.edges.forecasts.flows(from_edges, cache_bytes, run.fetched(parent.unseen), p95)
    }

    /// A size above 0 that a parent may have.
    pub(super) fn parent_size_near(&self, wanted: u64) -> u64 {
        self.grid.size(self.grid.index_of(wanted.clamp(1, self.largest_parent.max(1))))
    }

    /// One edge is far cheaper to replay than a design, so its first look is finer, and the more so the
    /// smaller the trace is.
    fn measure_edges(&mut self) {
        let doublings = MAX_EDGE_SPACING * self.spacing.powi(2);
        let mut wanted = Vec::new();
        for (edge, useful) in self.edges.largest_useful.iter().enumerate() {
            let indexes = self.grid.coarse(useful / SMALLEST_SHARE, *useful, doublings);
            wanted.extend(indexes.into_iter().map(|index| (edge, self.grid.size(index))));
        }
        self.edges.measure(wanted.into_iter());
    }

    fn splits(&self, parent: Option<&Model>) -> Vec<Split> {
        let shares = self.pricing.shares_of_requests(parent.is_some());
        let by_misses = shares.into_iter().map(|of_requests| Split::ByMisses { of_requests });
        [Split::Equal].into_iter().chain(by_misses.filter(|_| self.edges.count() > 1)).collect()
    }

    fn search_totals(&mut self, split: Split, parent: Option<&'a Model>) -> Result<(), PlanError> {
        let useful =
            self.edges.largest_useful.iter().map(|size| self.grid.size(self.grid.index_of(*size)));
        let largest = match split {
            Split::Equal => useful.max().unwrap_or(0),
            Split::ByMisses { .. } => total_size(useful),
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
        let least_equal = self.least_sizes.iter().copied().max().unwrap_or(0);
        let mut rank = |index: &usize| {
            let sizes = match split {
                Split::Equal => vec![totals.size(*index).max(least_equal); self.edges.count()],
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
        let worth = self.pricing.worth(of_requests);
        let curves: Vec<_> = (0..self.edges.count()).map(|edge| self.edges.curve(edge)).collect();
        let allowed = |(useful, least): (&u64, &u64)| {
            let sizes = self.grid.up_to(total.min(*useful).max(*least));
            sizes[sizes.partition_point(|size| size < least)..].to_vec()
        };
        let sizes = self.edges.largest_useful.iter().zip(&self.least_sizes).map(allowed);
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
        let sizes = self.at_least(&sizes);
        let Some(model) = parent else {
            let design = [Design::of_sizes(sizes, 0)];
            self.try_all(&design)?;
            return Ok(self.tried.0[&design[0]]);
        };
        self.edges.simulate_design(&sizes);
        let from_edges = self.edges.fetched_and_steady(&sizes);
        let parent = Parent::behind(&self.edges, &sizes, model)?;
        let design_at = |index: usize| Design::of_sizes(sizes.clone(), self.grid.size(index));
        let rank_at = |index: &usize| {
            let design = design_at(*index);
            self.rank(&design, &self.flows_behind(from_edges, &parent, design.parent))
        };
        let rank_all = |indexes: &[usize]| {
            self.post.check_wanted()?;
            Ok::<_, PlanError>(indexes.par_iter().with_max_len(1).map(rank_at).collect())
        };
        let indexes = 1..=self.grid.index_of(self.largest_parent);
        let (index, rank) = self.grid.minimize(indexes, self.parent_starts(start), rank_all)?;
        self.tried.0.insert(design_at(index), rank);
        Ok(rank)
    }

    fn parent_starts(&self, start: ParentStart) -> Vec<usize> {
        match self
            .tried
            .best(|design| design.parent > 0)
            .filter(|_| start == ParentStart::BestSoFar)
        {
            Some((Design { parent, .. }, _)) => [parent - parent / 16, parent + parent / 16]
                .map(|size| self.grid.index_of(size))
                .into(),
            None => self.grid.coarse(
                self.largest_parent / SMALLEST_SHARE,
                self.largest_parent,
                self.spacing,
            ),
        }
    }
}
