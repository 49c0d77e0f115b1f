//! The few designs that are replayed on every request, and how a search's are chosen.

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::design::Design;
use super::error::PlanError;
use super::fetched::WarmPart;
use super::machine::Order;
use super::machine_search::MachineSearch;
use super::pricing::Tried;
use super::search::Search;
use super::spec::Goal;
use crate::trace::Provenance;

/// The best design is also replayed with all its sizes multiplied by each of these.
const SCALES: [f64; 11] = [0.125, 0.25, 0.5, 0.67, 0.8, 1.0, 1.25, 1.5, 2.0, 4.0, 8.0];
/// Machines take longer to replay, and most such steps would round to the same counts.
const SCALES_OF_MACHINES: [f64; 5] = [0.25, 0.5, 1.0, 2.0, 4.0];
/// A search on a sample may be a little off. A target or a budget is a sharp line, so the steps around it are short.
const SCALES_AT_A_LIMIT: [f64; 8] = [0.9, 0.94, 0.97, 0.985, 1.015, 1.03, 1.06, 1.12];
/// The least cost is a flat optimum, and only the parent's share of it is from the sample.
const SCALES_OF_THE_PARENT: [f64; 2] = [0.75, 1.33];
/// An edge's least hit ratio is a sharp line too, and may take a larger size than the search found.
const SCALES_OF_THE_LEAST: [f64; 4] = [1.03, 1.1, 1.3, 2.0];
/// A sample may also understate a site's load. In each pair, the sites that use at least the first number as a
/// share of some limit are replayed with the second number times as many machines.
const MARGINS_OF_MACHINES: [(f64, f64); 3] = [(0.95, 1.01), (0.85, 1.15), (0.6, 1.5)];
/// Under a target or a budget, the best design is replayed with so many times its machines too.
const SCALES_OF_MACHINES_AT_A_LIMIT: [f64; 3] = [0.9, 1.01, 1.2];
/// How many of the next best designs of machines are replayed, if the search saw only a sample.
const RUNNERS_UP: usize = 5;
/// A line's verdicts under all the designs take two bits each of one word.
pub(super) const MAX_FINALISTS: usize = 32;

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Finalists {
    pub(super) provenance: Provenance,
    /// The edges' names, in order.
    pub(super) names: Vec<String>,
    pub(super) warm: WarmPart,
    /// For each edge, the size from which it is sure never to fill.
    pub(super) never_full: Vec<u64>,
    /// The size from which the parent is thought never to fill. The replay checks that.
    pub(super) ample_parent: u64,
    /// How many lines are replayed, and at most how many objects those are for.
    pub(super) lines: u64,
    pub(super) objects: u64,
    /// The first has no storage at all, and so gives what clients asked for.
    pub(super) designs: Vec<Design>,
    /// The indexes in `designs` of the best design's smaller and larger versions.
    pub(super) scaled: Vec<usize>,
    pub(super) today: Option<usize>,
}

impl Finalists {
    /// Adds the design unless it is already a finalist, and returns its index.
    pub(super) fn add(&mut self, design: Design) -> usize {
        self.designs.iter().position(|known| *known == design).unwrap_or_else(|| {
            assert!(self.designs.len() < MAX_FINALISTS, "the lists of scales are fixed");
            self.designs.push(design);
            self.designs.len() - 1
        })
    }

    fn add_all(&mut self, designs: impl IntoIterator<Item = Design>) {
        designs.into_iter().for_each(|design| _ = self.add(design));
    }

    fn add_scaled(&mut self, designs: impl IntoIterator<Item = Design>) {
        self.scaled = designs.into_iter().map(|design| self.add(design)).dedup().collect();
    }

    /// `is_estimate` says whether the search may have misjudged a design.
    pub(super) fn choose_sizes(
        &mut self,
        search: &mut Search<'_>,
        is_estimate: bool,
    ) -> Result<(), PlanError> {
        let spec = search.pricing.spec;
        let step = spec.step_bytes.unwrap_or(1);
        // One of the scaled designs may turn out to be better, and is then scaled in its turn.
        let mut best = Design::default();
        while let Some((better, _)) =
            search.tried.best(|_| true).filter(|(design, _)| *design != best)
        {
            best = better;
            search.try_all(&SCALES.map(|factor| best.scaled(factor, step)))?;
        }
        self.add_scaled(SCALES.map(|factor| best.scaled(factor, step)));
        let others = alternatives(&search.tried);
        self.add_all(others.clone());
        if !is_estimate {
            return Ok(());
        }
        let within_limits =
            |design: Design| Design::of_sizes(search.at_least(&design.edges), design.parent);
        match spec.goal {
            Goal::LeastCost => {
                let with_parent =
                    |factor| Design { parent: best.scaled(factor, step).parent, ..best.clone() };
                self.add_all(SCALES_OF_THE_PARENT.map(with_parent));
            }
            Goal::Reach(_) | Goal::Budget(_) => {
                self.add_all(
                    SCALES_AT_A_LIMIT.map(|factor| within_limits(best.scaled(factor, step))),
                );
                let safer =
                    if matches!(spec.goal, Goal::Reach(_)) { [1.02, 1.1] } else { [0.98, 0.9] };
                for design in &others {
                    self.add_all(safer.map(|factor| within_limits(design.scaled(factor, step))));
                }
            }
        }
        if spec.least_edge_hit_ratio.is_some() {
            let least = Design::of_sizes(search.least_sizes.clone(), 0);
            for factor in SCALES_OF_THE_LEAST {
                let larger = least.scaled(factor, step).edges.into_iter().zip(&best.edges);
                self.add(Design::of_sizes(
                    larger.map(|(least, size)| least.max(*size)).collect(),
                    best.parent,
                ));
            }
        }
        Ok(())
    }

    pub(super) fn choose_machines(
        &mut self,
        search: &mut MachineSearch<'_>,
    ) -> Result<(), PlanError> {
        let spec = search.options.pricing.spec;
        let times = |order: Order, factor: f64| {
            order.with_count((order.count as f64 * factor).ceil() as u64)
        };
        let scaled = |design: &Design, factor: f64| {
            design.reordered(&spec.machines, |_, order| times(order, factor))
        };
        let mut best = Design::default();
        while let Some((better, _)) =
            search.tried.best(|_| true).filter(|(design, _)| *design != best)
        {
            best = better;
            search.try_all(&SCALES_OF_MACHINES.map(|factor| scaled(&best, factor)))?;
        }
        self.add_scaled(SCALES_OF_MACHINES.map(|factor| scaled(&best, factor)));
        self.add_all(alternatives(&search.tried));
        self.add_all(
            search.tried.best(|design| !design.adds_admission()).map(|(design, _)| design),
        );
        let trace = search.options.edges.trace;
        if !trace.is_sample && !trace.shards.are_several() {
            return Ok(());
        }
        let ranked = search.tried.0.iter().sorted_by(|a, b| a.1.order(b.1));
        self.add_all(ranked.skip(1).take(RUNNERS_UP).map(|(design, _)| design.clone()));
        for (least_share, factor) in MARGINS_OF_MACHINES {
            self.add(best.reordered(&spec.machines, |site, order| {
                let is_near = search
                    .utilisation(&best, site)
                    .is_some_and(|utilisation| utilisation.share >= least_share);
                if is_near { times(order, factor) } else { order }
            }));
        }
        if spec.goal != Goal::LeastCost {
            self.add_all(SCALES_OF_MACHINES_AT_A_LIMIT.map(|factor| scaled(&best, factor)));
        }
        Ok(())
    }
}

/// The best design with no parent, and the best with equal edges.
fn alternatives(tried: &Tried) -> Vec<Design> {
    let others = [tried.best(|design| design.parent == 0), tried.best(Design::has_equal_edges)];
    others.into_iter().flatten().map(|(design, _)| design).collect()
}
