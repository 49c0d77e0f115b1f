//! The report: one HTML file that needs no network.

mod charts;
mod facts;
mod goal;
mod models;
mod of_plan;
mod of_run;
mod section;
mod side_by_side;
mod slider;
mod sureness;
mod terms;
mod what_if;

use fd_core::sizing::Metric;
use itertools::Itertools;
use minijinja::{AutoEscape, Environment, Value, context};

use crate::answers::NEGATIVE_BYTES;
use crate::fleet::Fleet;
use crate::subject::Subject;
use crate::units::sentence;
use charts::Chart;
use goal::Goal;
use section::Section;

/// What a page's reader has asked for.
#[derive(Clone, Debug, Default)]
pub struct Choices {
    /// For each cache. With none, the page chooses.
    pub sizes: Vec<u64>,
    pub target: Option<(Metric, f64)>,
}

/// The first subject gives the headline.
pub fn page(subjects: &[Subject], choices: &Choices) -> Result<String, minijinja::Error> {
    let (headline, mut sections) = content(subjects, choices).unwrap_or_default();
    let negative = sentence(NEGATIVE_BYTES);
    for section in &mut sections {
        let is_negative = section.charts.iter().any(Chart::falls_below_zero)
            || section.facts.iter().any(|fact| fact.has_negative_ratio);
        if is_negative && !section.notes.contains(&negative) {
            section.notes.push(negative.clone());
        }
    }
    terms::explain(&mut sections);

    // The library's second script typesets TeX, which would make a formula of a name with dollar signs.
    let library = plotly::Plot::offline_js_sources();
    let library = library.split_inclusive("</script>").next().unwrap_or_default();
    let mut templates = Environment::new();
    templates.set_auto_escape_callback(|_| AutoEscape::Html);
    templates.add_filter("json", |value: Value| serde_json::to_string(&value).unwrap_or_default());
    let trusted = |text: &str| Value::from_safe_string(text.into());
    templates.render_str(
        include_str!("page.html"),
        context! {
            headline,
            sections,
            sources => subjects.iter().map(|subject| &subject.label).join(", "),
            library => trusted(library),
            style => trusted(include_str!("page.css")),
            script => trusted(concat!(include_str!("charts.js"), include_str!("slider.js"), include_str!("tables.js"))),
        },
    )
}

fn content(subjects: &[Subject], choices: &Choices) -> Option<(String, Vec<Section>)> {
    let first = subjects.first()?;
    let leading = first.leading()?;
    let chosen = chosen_model(first, &leading);
    let warm = chosen.warmest();
    let goal = match (choices.target, &first.planned) {
        (Some((metric, ratio)), _) => Goal::given(metric, ratio),
        (None, Some(planned)) if planned.plan.best.edge_hit_ratio > 0.0 => {
            Goal::given(Metric::Requests, planned.plan.best.edge_hit_ratio)
        }
        (None, _) => Goal::worthwhile(&warm),
    };
    let (headline, mut sections) = match &first.planned {
        Some(planned) => (planned.headline(), of_plan::sections(first, planned)),
        None => {
            let sizes = goal.nearest_in(&warm);
            (
                of_run::headline(&warm, &sizes, &goal),
                of_run::sections(first, &chosen, &sizes, &goal, &choices.sizes),
            )
        }
    };
    sections[0].notes.extend(subjects[1..].iter().filter_map(Subject::left_out));
    let caches = if first.planned.is_some() { "the edges alone" } else { "this traffic's cache" };
    sections.extend(models::section(&leading, &goal, caches));
    // A mix is one cache, so it stands for both tiers of a plan.
    let planned = first.planned.as_ref().filter(|_| choices.target.is_none());
    let overall = planned.map(|planned| planned.plan.best.hit_ratio).filter(|ratio| *ratio > 0.0);
    let overall = overall.map(|ratio| Goal::given(Metric::Requests, ratio));
    sections.extend(what_if::sections(subjects, &choices.sizes, overall.as_ref().unwrap_or(&goal)));

    let fleets = subjects
        .iter()
        .flat_map(|subject| subject.fleets().into_iter().map(move |fleet| (subject, fleet)))
        .collect_vec();
    let named = |(subject, fleet): &(&Subject, _)| {
        (facts::label(subject, fleet), chosen_model(subject, fleet).warmest())
    };
    let runs =
        fleets.iter().filter(|(subject, _)| subject.manifest.is_some()).map(named).collect_vec();
    sections.extend(side_by_side::runs(&runs, &goal));
    for fleet in fleets
        .iter()
        .filter(|(subject, fleet)| fleet.has_several() && subject.planned.is_none())
        .map(named)
    {
        sections.push(side_by_side::caches(&fleet, &goal.nearest_in(&fleet.1), &goal));
    }
    sections.extend(facts::traffic(&leading));
    sections.extend(facts::observed(&fleets));
    sections.extend(subjects.iter().filter_map(facts::run));
    Some((headline, sections))
}

/// A plan is about its edges' model, and a run that was given one model about that. Any other is about LRU.
fn chosen_model<'a>(subject: &Subject, fleet: &Fleet<'a>) -> Fleet<'a> {
    let chosen = match &subject.planned {
        Some(planned) => {
            fleet.each_model().find(|model| model.spec() == planned.plan.brief.edge.spec())
        }
        None => fleet.each_model().skip(1).exactly_one().ok(),
    };
    chosen.unwrap_or_else(|| fleet.clone())
}
