//! The stage that searches on the sample, and sends the finalists on.

use super::census::Census;
use super::design::Design;
use super::edges::Edges;
use super::error::PlanError;
use super::fetched::WarmPart;
use super::finalists::Finalists;
use super::forecasts::Forecasts;
use super::machine_options::MachineOptions;
use super::machine_search::MachineSearch;
use super::parent::Parent;
use super::pooled::Pooled;
use super::pricing::Pricing;
use super::run::EdgeOutcomes;
use super::sample::Thinning;
use super::search::Search;
use super::spec::PlanSpec;
use super::stage::{Label, Stage};
use super::today::todays_design;
use super::trace::{Recipe, Trace};
use crate::post::Post;
use crate::replay::Options;
use crate::traffic::MIN_WARM_SHARE;

pub(super) fn run(options: &Options, spec: &PlanSpec, post: &dyn Post) -> Result<(), PlanError> {
    let labels: Vec<Label> = post.sorted_labels()?;
    let census = Census::gather(post, &labels)?;
    let Some(outcomes) = EdgeOutcomes::gather(&labels, post)? else { return Ok(()) };
    let today = todays_design(spec, &outcomes.names)?;
    let provenance = census.provenance();
    let run = outcomes.as_run(options, provenance.weight().get(), spec)?;
    let recipe = Recipe {
        names: &outcomes.names,
        model: &spec.edge,
        rules: options.run_rules(),
        shards: options.shards,
        has_machines: !spec.machines.is_empty(),
        weights: options.weights(provenance.weight()),
        thinning: Thinning::of(&census),
    };
    let trace = Trace::gather(&recipe, &labels, post)?;

    let curves = run.curves(spec);
    let mut forecasts = run.forecasts(spec, &curves);
    if let Some(model) = spec.parent.as_ref().filter(|_| spec.forecasts) {
        let no_forecast = Forecasts::default();
        let pooled = Pooled::simulate(
            &Edges::new(&trace, &run.window, &spec.edge, None, &no_forecast),
            model,
        )?;
        forecasts.add_parent(pooled.curves(model, &run.window));
        post.send_value(Stage::Choose, 0, &Label::Pooled, &pooled)?;
    }
    let is_estimate = trace.is_sample || options.shards.are_several();
    let edges =
        Edges::new(&trace, &run.window, &spec.edge, is_estimate.then_some(&curves), &forecasts);
    let demand = edges.fetched(&edges.no_storage());
    if demand.requests <= MIN_WARM_SHARE * run.measurements.total_demand().requests {
        return Err(PlanError::NoWarmPart);
    }
    let by_period = edges.fetched_by_period(&edges.no_storage());
    let pricing = Pricing::new(spec, &run.measurements, demand, &by_period);

    let never_full = |edge: &String| census.never_full_size(edge, &spec.edge, options.shards);
    let full_parent =
        spec.parent.as_ref().map_or(0, |model| Parent::never_full_size(&trace, model));
    let mut finalists = Finalists {
        provenance,
        names: outcomes.names.clone(),
        warm: WarmPart::of(&run.window),
        never_full: outcomes.names.iter().map(never_full).collect(),
        ample_parent: full_parent.saturating_add(full_parent / 16),
        lines: census.lines(),
        objects: census.most_objects(),
        designs: vec![Design::of_sizes(edges.no_storage(), 0)],
        scaled: Vec::new(),
        today: None,
    };
    finalists.today = today.clone().map(|design| finalists.add(design));
    if recipe.has_machines {
        let mut search =
            MachineSearch::new(MachineOptions::new(edges, pricing, run.client_peaks()), post);
        search.run()?;
        finalists.choose_machines(&mut search)?;
    } else {
        let mut search = Search::new(edges, pricing, post);
        search.run(today.as_ref())?;
        finalists.choose_sizes(&mut search, is_estimate)?;
    }

    for stage in [Stage::Edges, Stage::Parent, Stage::Failures] {
        post.broadcast(stage, &Label::Finalists, &finalists)?;
    }
    Ok(post.send_value(Stage::Choose, 0, &Label::Finalists, &finalists)?)
}
