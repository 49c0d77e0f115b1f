//! The stage that searches, and chooses the few designs that are then replayed on every request.

use serde::{Deserialize, Serialize};

use super::census::Census;
use super::edges::Edges;
use super::error::PlanError;
use super::fetched::WarmPart;
use super::pricing::{Design, Pricing};
use super::run::EdgeOutcomes;
use super::sample::Thinning;
use super::search::Search;
use super::spec::{Goal, PlanSpec};
use super::stage::{Label, Stage};
use super::today::todays_sizes;
use super::trace::{Recipe, Trace};
use crate::post::Post;
use crate::replay::Options;
use crate::trace::Provenance;
use crate::traffic::MIN_WARM_SHARE;

/// The best design is also replayed with all its sizes multiplied by each of these.
const SCALES: [f64; 11] = [0.125, 0.25, 0.5, 0.67, 0.8, 1.0, 1.25, 1.5, 2.0, 4.0, 8.0];
/// A search on a sample may be a little off. A target or a budget is a sharp line, so the steps around it are short.
const SCALES_AT_A_LIMIT: [f64; 8] = [0.9, 0.94, 0.97, 0.985, 1.015, 1.03, 1.06, 1.12];
/// The least cost is a flat optimum, and only the parent's share of it is from the sample.
const SCALES_OF_THE_PARENT: [f64; 2] = [0.75, 1.33];
/// A line's verdicts under all the designs take two bits each of one word.
pub(super) const MAX_FINALISTS: usize = 32;

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Finalists {
    pub(super) provenance: Provenance,
    /// The edges' names, in order.
    pub(super) names: Vec<String>,
    pub(super) warm: WarmPart,
    /// From these sizes up, each edge is sure never to fill, and the parent is thought not to.
    pub(super) never_full: Vec<u64>,
    pub(super) ample_parent: u64,
    /// The first has no storage at all, and so gives what clients asked for.
    pub(super) designs: Vec<Design>,
    /// These are indexes among the designs.
    pub(super) scaled: Vec<usize>,
    pub(super) today: Option<usize>,
}

impl Finalists {
    /// Gives the design's index.
    fn add(&mut self, design: Design) -> usize {
        self.designs.iter().position(|known| *known == design).unwrap_or_else(|| {
            self.designs.push(design);
            self.designs.len() - 1
        })
    }
}

pub(super) fn run(options: &Options, spec: &PlanSpec, post: &dyn Post) -> Result<(), PlanError> {
    let labels: Vec<Label> = post.sorted_labels()?;
    let census = Census::gather(post, &labels)?;
    let Some(outcomes) = EdgeOutcomes::gather(&labels, post)? else { return Ok(()) };
    let today = todays_sizes(&spec.today, &outcomes.names)?;
    let today = today.map(|edges| Design { edges, parent: spec.today_parent_bytes });
    let provenance = census.provenance();
    let run = outcomes.as_run(options, provenance.weight().get(), spec)?;
    let recipe = Recipe {
        names: &outcomes.names,
        model: &spec.edge,
        rules: options.run_rules(),
        shards: options.shards,
        weights: options.weights(provenance.weight()),
        thinning: Thinning::of(&census),
    };
    let trace = Trace::gather(&recipe, &labels, post)?;

    let is_estimate = trace.is_sample || options.shards.are_several();
    let curves = is_estimate.then(|| run.curves(spec));
    let edges = Edges::new(&trace, &run.window, &spec.edge, curves.as_deref());
    let demand = edges.fetched(&edges.no_storage());
    if demand.requests <= MIN_WARM_SHARE * run.measurements.total_demand().requests {
        return Err(PlanError::NoWarmPart);
    }
    let by_period = edges.fetched_by_period(&edges.no_storage());
    let mut finalists = Finalists {
        provenance,
        names: outcomes.names.clone(),
        warm: WarmPart::of(&run.window),
        never_full: outcomes
            .names
            .iter()
            .map(|edge| census.never_full_size(edge, &spec.edge, options.shards))
            .collect(),
        ample_parent: u64::MAX,
        designs: vec![Design { edges: edges.no_storage(), parent: 0 }],
        scaled: Vec::new(),
        today: None,
    };
    let mut search =
        Search::new(edges, Pricing::new(spec, &run.measurements, demand, &by_period), post);
    search.run(today.as_ref())?;
    finalists.ample_parent = search.never_full_parent.saturating_add(search.never_full_parent / 16);
    finalists.today = today.map(|design| finalists.add(design));
    choose(&mut search, is_estimate, &mut finalists)?;

    for stage in [Stage::Edges, Stage::Parent] {
        post.broadcast(stage, &Label::Finalists, &finalists)?;
    }
    Ok(post.send_value(Stage::Finish, 0, &Label::Finalists, &finalists)?)
}

fn choose(
    search: &mut Search<'_>,
    is_estimate: bool,
    finalists: &mut Finalists,
) -> Result<(), PlanError> {
    let spec = search.pricing.spec;
    let step = spec.step_bytes.unwrap_or(1);
    // One of the scaled designs may turn out to be better, and is then scaled in its turn.
    let mut best = Design::default();
    while let Some((better, _)) = search.best(|_| true).filter(|(design, _)| *design != best) {
        best = better;
        search.try_all(&SCALES.map(|factor| best.scaled(factor, step)))?;
    }
    finalists.scaled = SCALES.map(|factor| finalists.add(best.scaled(factor, step))).into();
    finalists.scaled.dedup();

    let others = [search.best(|design| design.parent == 0), search.best(Design::has_equal_edges)];
    let others: Vec<_> = others.into_iter().flatten().map(|(design, _)| design).collect();
    let mut more = others.clone();
    match spec.goal {
        _ if !is_estimate => {}
        Goal::LeastCost => {
            let with_parent =
                |factor| Design { parent: best.scaled(factor, step).parent, ..best.clone() };
            more.extend(SCALES_OF_THE_PARENT.map(with_parent));
        }
        Goal::Reach(_) | Goal::Budget(_) => {
            more.extend(SCALES_AT_A_LIMIT.map(|factor| best.scaled(factor, step)));
            let safer = if matches!(spec.goal, Goal::Reach(_)) { [1.02, 1.1] } else { [0.98, 0.9] };
            more.extend(
                others.iter().flat_map(|design| safer.map(|factor| design.scaled(factor, step))),
            );
        }
    }
    more.into_iter().for_each(|design| _ = finalists.add(design));
    assert!(finalists.designs.len() <= MAX_FINALISTS, "the lists above are fixed");
    Ok(())
}
