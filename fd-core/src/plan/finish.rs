//! The stage that prices what each finalist did on every request, and makes the plan of the best.

use super::error::PlanError;
use super::fetched::Fetched;
use super::finalists::Finalists;
use super::grid::Rank;
use super::pricing::{Design, Flows, Pricing};
use super::result::{Costed, Plan};
use super::run::EdgeOutcomes;
use super::spec::PlanSpec;
use super::stage::Label;
use crate::curve::{Answer, Errors, Fleet, MissCurve};
use crate::post::Post;
use crate::replay::{Options, Outcome};
use crate::trace::{Provenance, Shards};
use crate::traffic::{Series, Traffic, Window};

/// A plan, and the way to what a run keeps of each of its edges.
pub struct Finished<'a> {
    pub plan: Plan,
    pub provenance: Provenance,
    post: &'a dyn Post,
}

impl Finished<'_> {
    /// It is what `compute` gives for that class.
    pub fn outcome_of(&self, edge: &str) -> Result<Outcome, PlanError> {
        Ok(self.post.open_value(&Label::Outcome(edge.into()))?)
    }
}

/// What the finalists' figures are made from.
struct Figures<'a> {
    finalists: &'a Finalists,
    window: &'a Window,
    shards: Shards,
    /// There is one for each design.
    fetched: Vec<Fetched>,
    /// If the logs were sampled, the edges' figures are read off the same curves as those of `size`.
    estimates: Option<Fleet<'a>>,
}

struct Priced {
    costed: Costed,
    rank: Rank,
    /// What the origin gets in each period, before any growth.
    by_period: Series,
}

pub(super) fn run<'a>(
    options: &Options,
    spec: &PlanSpec,
    post: &'a dyn Post,
) -> Result<Option<Finished<'a>>, PlanError> {
    let labels: Vec<Label> = post.sorted_labels()?;
    let Some(outcomes) = EdgeOutcomes::gather(&labels, post)? else { return Ok(None) };
    let finalists: Finalists = post.open_value(&Label::Finalists)?;
    let mut fetched = vec![Fetched::default(); finalists.designs.len()];
    for label in labels.iter().filter(|label| matches!(label, Label::Fetched(..))) {
        let of_slot: Vec<Fetched> = post.open_value(label)?;
        fetched.iter_mut().zip(&of_slot).for_each(|(sums, more)| sums.add(more));
    }
    let sample_weight = finalists.provenance.weight().get();
    let run = outcomes.as_run(options, sample_weight, spec)?;
    let curves = (sample_weight > 1).then(|| run.curves(spec));
    let estimates =
        curves.as_ref().map(|curves| Fleet::new(curves.iter().collect(), Errors::Alike));
    let figures = Figures {
        finalists: &finalists,
        window: &run.window,
        shards: options.shards,
        fetched,
        estimates,
    };

    let (uncached, demand_by_period) = figures.at_edges(0);
    let pricing = Pricing::new(spec, &run.measurements, uncached.origin, &demand_by_period);
    let priced: Vec<_> =
        (0..finalists.designs.len()).map(|index| figures.priced(index, &pricing)).collect();
    let best_of = |passes: &dyn Fn(&Design) -> bool| {
        let passing = (0..priced.len()).filter(|index| passes(&finalists.designs[*index]));
        passing.min_by(|a, b| priced[*a].rank.order(&priced[*b].rank))
    };
    let costed = |index: usize| priced[index].costed.clone();
    let best = best_of(&|_| true).unwrap_or(0);
    let mut scaled = finalists.scaled.clone();
    if !scaled.contains(&best) {
        scaled.push(best);
        scaled.sort_by_key(|index| priced[*index].costed.total_bytes());
    }
    let over_time = scaled.iter().map(|index| {
        let mut moments = priced[*index].by_period.moments(&demand_by_period);
        moments.iter_mut().for_each(|moment| moment.peak_bits_per_second *= spec.growth);
        moments
    });
    let of_edge = |(edge, name): (usize, &String)| {
        (name.clone(), figures.of_edge(edge, best).grown(spec.growth))
    };
    let plan = Plan {
        spec: spec.clone(),
        best: costed(best),
        each_edge: finalists.names.iter().enumerate().map(of_edge).collect(),
        without_parent: best_of(&|design| spec.parent.is_some() && design.parent == 0).map(costed),
        equal_edges: best_of(&Design::has_equal_edges).map(costed),
        today: finalists.today.map(costed),
        over_time: over_time.collect(),
        scaled: scaled.into_iter().map(costed).collect(),
        is_priced_by_whole_day: pricing.is_by_whole_day,
        gap_seconds: run.window.clock.coverage.gap_seconds_from(0),
    };
    Ok(Some(Finished { plan, provenance: finalists.provenance, post }))
}

impl Figures<'_> {
    /// The full answer for all the edges together, and what they fetch in each period.
    fn at_edges(&self, design: usize) -> (Answer, Series) {
        let sizes = &self.finalists.designs[design].edges;
        if let Some(fleet) = &self.estimates
            && let Some((by_period, _)) = fleet.origin_by_period(sizes)
        {
            return (fleet.answer(sizes), by_period);
        }
        let Fetched { from_edges, filling_requests, .. } = &self.fetched[design];
        let demand = self.fetched[0].from_edges.total();
        let by_period = from_edges.series(self.window);
        let mut answer = Answer::replayed(
            sizes.clone(),
            demand.as_floats(),
            from_edges.total().as_floats(),
            &by_period,
        );
        if let Some(warm) = &mut answer.warm {
            warm.still_filling = 2 * filling_requests >= demand.requests;
        }
        (answer, by_period)
    }

    /// The totals of one edge alone.
    fn of_edge(&self, edge: usize, design: usize) -> Answer {
        let size = self.finalists.designs[design].edges[edge];
        let answer = match &self.estimates {
            Some(fleet) => Fleet::of_one(fleet.curves()[edge]).at(size),
            None => {
                let [demand, fetched] = [0, design].map(|design| {
                    self.fetched[design].from_each_edge.get(&edge).copied().unwrap_or_default()
                });
                let points = [(0, demand)].into_iter().chain((size > 0).then_some((size, fetched)));
                Fleet::of_one(&MissCurve::through(demand, points)).at(size)
            }
        };
        Answer { seconds: self.window.seconds(), gap_seconds: self.window.gap_seconds(), ..answer }
    }

    fn priced(&self, index: usize, pricing: &Pricing<'_>) -> Priced {
        let design = &self.finalists.designs[index];
        let (at_edges, mut by_period) = self.at_edges(index);
        let mut overall = at_edges.clone();
        if design.parent > 0 {
            let Fetched { from_edges, at_parent, .. } = &self.fetched[index];
            let unseen: Traffic<f64> = at_edges.origin - from_edges.total().as_floats();
            by_period = at_parent.series(unseen, self.window);
            let sizes = [&design.edges[..], &[design.parent]].concat();
            overall =
                Answer::replayed(sizes, at_edges.demand, at_parent.fetched(unseen), &by_period);
            overall.basis = at_edges.basis;
            if let Some((warm, of_edges)) = overall.warm.as_mut().zip(at_edges.warm) {
                warm.still_filling =
                    of_edges.still_filling || 2 * at_parent.filling_shards >= self.shards.count();
            }
        }
        let p95_bits_per_second = overall.warm.map_or(0.0, |warm| warm.p95_bits_per_second);
        let flows =
            Flows { from_edges: at_edges.origin, origin: overall.origin, p95_bits_per_second };
        let rank = pricing.rank(design, &flows);
        let growth = pricing.spec.growth;
        let costed = Costed {
            edges: self.finalists.names.iter().cloned().zip(design.edges.iter().copied()).collect(),
            parent_bytes: design.parent,
            cost: pricing.cost(design, &flows),
            meets_goal: rank.shortfall == 0.0,
            overall: overall.grown(growth),
            at_edges: at_edges.grown(growth),
        };
        Priced { costed, rank, by_period }
    }
}
