//! Moves single edges, which finds what their own curves cannot know of the parent and the peak.
//!
//! Each edge is tried at a few other sizes while the rest stay. Taking those changes to add up makes a
//! knapsack problem, whose solution moves all the edges at once and is then tried in its turn. So a round
//! costs a few replays for each edge, and not one for each pair.

use super::design::{Design, Site};
use super::error::PlanError;
use super::grid::Rank;
use super::search::{ParentStart, Search, work_of_replay};
use crate::cache::Model;

/// More edges than this move in groups.
const MAX_GROUPS: usize = 16;
/// The factors by which each round tries sizes around the best so far.
const SPREADS: [f64; 4] = [2.0, 1.5, 1.2, 1.07];
/// The factors by which each round tries the parent's size around the best so far.
const PARENT_FACTORS: [f64; 6] = [0.7, 0.85, 0.95, 1.05, 1.2, 1.4];
/// The rounds end once their designs have had the parent serve so many requests in all.
const MAX_WORK: usize = 60_000_000;
/// Pairs of edges are moved too if they are this few, and their requests times their number below the other.
const MAX_PAIRED_EDGES: usize = 8;
const MAX_PAIRED_WORK: usize = 500_000;
const MAX_PAIRED_TRIES: usize = 2000;

impl<'a> Search<'a> {
    pub(super) fn move_edges(&mut self, parent: Option<&'a Model>) -> Result<(), PlanError> {
        let count = self.edges.count();
        let lines = self.edges.trace.arrivals.len();
        if count == 1 {
            return Ok(());
        }
        let groups = self.groups();
        let mut work = 0;
        for (round, spread) in SPREADS.into_iter().enumerate() {
            let mut has_improved = true;
            while has_improved && work < MAX_WORK {
                let Some((best, rank)) = self.best_behind(parent) else { return Ok(()) };
                let tries: Vec<_> = groups
                    .iter()
                    .map(|group| self.tries(&best, group, spread, round == 0))
                    .collect();
                work += work_of_replay(tries.iter().map(Vec::len).sum::<usize>() * lines, parent);
                self.combine(&best, &tries, parent)?;
                has_improved =
                    self.best_behind(parent).is_some_and(|(_, now)| now.is_much_better_than(&rank));
            }
        }
        if count <= MAX_PAIRED_EDGES && count * lines <= MAX_PAIRED_WORK {
            self.move_pairs(parent)?;
        }
        Ok(())
    }

    fn best_behind(&self, parent: Option<&Model>) -> Option<(Design, Rank)> {
        self.tried.best(|design| (design.parent > 0) == parent.is_some())
    }

    /// An edge's worth depends most on whether other edges ask for its objects, so groups go by that.
    fn groups(&self) -> Vec<Vec<usize>> {
        const SEVERAL: u32 = u32::MAX;
        let trace = self.edges.trace;
        let mut owners = vec![None; trace.object_bound];
        for arrival in &trace.arrivals {
            let edge = u32::from(arrival.edge);
            let owner = owners[arrival.object.index()].get_or_insert(edge);
            *owner = if *owner == edge { edge } else { SEVERAL };
        }
        let mut own_lines = vec![0; trace.edges.len()];
        for arrival in
            trace.arrivals.iter().filter(|one| owners[one.object.index()] != Some(SEVERAL))
        {
            own_lines[usize::from(arrival.edge)] += 1;
        }
        let own_share = |edge: &usize| {
            f64::from(own_lines[*edge]) / trace.edges[*edge].accesses.len().max(1) as f64
        };
        let mut edges: Vec<_> = (0..trace.edges.len()).collect();
        edges.sort_by(|a, b| own_share(a).total_cmp(&own_share(b)));
        edges.chunks(edges.len().div_ceil(MAX_GROUPS)).map(Vec::from).collect()
    }

    /// The designs that differ from the best in this group's sizes. If `goes_far`, some are far from it.
    fn tries(&self, best: &Design, group: &[usize], spread: f64, goes_far: bool) -> Vec<Design> {
        let moved = |wanted: &dyn Fn(usize) -> f64| {
            let mut design = best.clone();
            for &edge in group {
                let index =
                    self.grid.index_of((wanted(edge) as u64).min(self.edges.largest_useful[edge]));
                design.edges[edge] = self.grid.size(index).max(self.least_sizes[edge]);
            }
            design
        };
        let mut designs = [1.0 / spread, spread]
            .map(|factor| moved(&|edge| factor * best.edges[edge] as f64))
            .to_vec();
        let is_empty = group.iter().all(|edge| best.edges[*edge] == 0);
        let shares_of_all: &[f64] = match (goes_far, is_empty) {
            (true, true) => &[0.02, 0.2, 1.0],
            (true, false) => &[0.0, 1.0],
            (false, _) => &[],
        };
        for share in shares_of_all {
            designs.push(moved(&|edge| share * self.edges.largest_useful[edge] as f64));
        }
        // A forecast may reach far past the size at which an edge's misses all but end.
        if goes_far && best.parent > 0 {
            let filled = |edge: usize| self.edges.forecasts.filled_by_log(Site::Edge(edge));
            designs.push(moved(&|edge| filled(edge).unwrap_or(f64::INFINITY)));
        }
        designs.sort();
        designs.dedup();
        designs.retain(|design| design != best);
        if !goes_far || best.parent == 0 {
            return designs;
        }
        // Objects that only this group asks for need room either there or in the parent.
        let in_exchange = |design: &Design| {
            let wanted = best.total_bytes().saturating_sub(design.total_bytes() - design.parent);
            Design { parent: self.parent_size_near(wanted), ..design.clone() }
        };
        let is_far =
            |design: &&Design| design.total_bytes().abs_diff(best.total_bytes()) > best.parent / 8;
        let exchanged: Vec<_> = designs.iter().filter(is_far).map(in_exchange).collect();
        [designs, exchanged].concat()
    }

    /// Tries the changes to `best` and combines them. `tries` has the changed designs of each group
    /// of edges.
    fn combine(
        &mut self,
        best: &Design,
        tries: &[Vec<Design>],
        parent: Option<&'a Model>,
    ) -> Result<(), PlanError> {
        // The parent is one more group, whose changes pay for the edges' under a target or a budget.
        let of_parent =
            PARENT_FACTORS.into_iter().filter(|_| parent.is_some()).map(|factor| Design {
                parent: self.parent_size_near((best.parent as f64 * factor) as u64),
                ..best.clone()
            });
        let groups = [tries, &[of_parent.collect()]].concat();
        let all = [&[best.clone()][..], &groups.concat()].concat();
        let flows = self.try_all(&all)?;
        let mut of_tries = flows[1..].iter().copied();
        let groups: Vec<Vec<_>> =
            groups.iter().map(|designs| designs.iter().zip(of_tries.by_ref()).collect()).collect();
        let moves = self.pricing.best_changes((best, &flows[0]), &groups);
        let mut sizes = best.edges.clone();
        for moved in moves {
            for edge in (0..sizes.len()).filter(|edge| moved.edges[*edge] != best.edges[*edge]) {
                sizes[edge] = moved.edges[edge];
            }
        }
        // The changes do not quite add up, so going half of the way may be better.
        let half_way = sizes
            .iter()
            .zip(&best.edges)
            .map(|(new, old)| self.grid.size(self.grid.index_of(new.midpoint(*old))));
        let best_single = self.best_behind(parent).map(|(design, _)| design.edges);
        let mut combined =
            [sizes.clone(), half_way.collect()].into_iter().chain(best_single).collect::<Vec<_>>();
        combined.dedup();
        for sizes in combined.into_iter().filter(|sizes| *sizes != best.edges) {
            self.rank_edges(sizes, parent, ParentStart::BestSoFar)?;
        }
        Ok(())
    }

    /// Moves each edge, and each pair against each other, by ever shorter strides. A short log has cliffs that this finds.
    fn move_pairs(&mut self, parent: Option<&'a Model>) -> Result<(), PlanError> {
        let count = self.edges.count();
        let mut tries = 0;
        let mut stride = 64;
        while stride > 0 && tries < MAX_PAIRED_TRIES {
            let Some((best, rank)) = self.best_behind(parent) else { break };
            let mut has_improved = false;
            // The number past the last edge stands for none.
            let pairs = (0..=count).flat_map(|up| (0..=count).map(move |down| (up, down)));
            for (up, down) in pairs.filter(|(up, down)| up != down).take(MAX_PAIRED_TRIES - tries) {
                let moved = |(edge, size): (usize, &u64)| {
                    let raised = self.grid.index_of(*size) + stride * usize::from(edge == up);
                    let index = raised.saturating_sub(stride * usize::from(edge == down));
                    self.grid.size(index.min(self.grid.index_of(self.edges.largest_useful[edge])))
                };
                let sizes = best.edges.iter().enumerate().map(moved).collect();
                has_improved |= self.rank_edges(sizes, parent, ParentStart::BestSoFar)? < rank;
                tries += 1;
            }
            if !has_improved {
                stride /= 2;
            }
        }
        Ok(())
    }
}
