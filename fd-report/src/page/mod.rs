//! The report: one HTML file that needs no network.

mod cards;
mod charts;
mod drift;
mod facts;
mod goal;
mod models;
mod of_explanation;
mod of_plan;
mod of_run;
mod plans;
mod section;
mod side_by_side;
mod slider;
mod terms;
mod what_if;

use fd_core::curve::{Answer, HitTarget};
use itertools::Itertools;
use minijinja::{AutoEscape, Environment, Value, context};

use crate::explained::Explained;
use crate::group::Group;
use crate::legend::NEGATIVE_BYTES;
use crate::note::Note;
use crate::planned::Planned;
use crate::subject::Subject;
use crate::units::sentence;
use charts::Chart;
use goal::Goal;
use section::Section;

/// The page names so many of its subjects, and gives each of those sections of its own.
const MAX_DESCRIBED: usize = 4;

/// What a page's reader has asked for.
#[derive(Clone, Debug, Default)]
pub struct Choices {
    /// These are for each cache. With none, the page chooses.
    pub sizes: Vec<u64>,
    pub target: Option<HitTarget>,
    pub title: Option<String>,
}

/// The first subject gives the headline.
pub fn page(subjects: &[Subject], choices: &Choices) -> Result<String, minijinja::Error> {
    let (headline, sections) = content(subjects, choices).unwrap_or_default();
    let mut sources = subjects.iter().take(MAX_DESCRIBED).map(|subject| &subject.label).join(", ");
    if subjects.len() > MAX_DESCRIBED {
        sources += &format!(" and {} more", subjects.len() - MAX_DESCRIBED);
    }
    let title = choices.title.clone().unwrap_or_else(|| format!("Cache sizing: {sources}"));
    let has_doubts = subjects.iter().any(|subject| !subject.doubts.is_empty());
    render(&title, &headline, sections, has_doubts)
}

/// `sources` names the logs, and `cautions` are what the scan found amiss in them.
pub fn page_of_explanation(
    explained: Explained<'_>,
    sources: &str,
    cautions: &[String],
) -> Result<String, minijinja::Error> {
    let title = format!("Why the cache misses: {sources}");
    render(
        &title,
        &explained.headline(),
        of_explanation::sections(explained, cautions),
        !cautions.is_empty(),
    )
}

/// With `has_doubts`, the technical details are unfolded from the start, and so are printed too.
fn render(
    title: &str,
    headline: &str,
    mut sections: Vec<Section>,
    has_doubts: bool,
) -> Result<String, minijinja::Error> {
    let negative = Note::from(sentence(NEGATIVE_BYTES));
    for section in &mut sections {
        let is_negative = section.charts.iter().any(Chart::falls_below_zero)
            || section.facts.iter().any(|fact| fact.has_negative_ratio);
        if is_negative && !section.notes.contains(&negative) {
            section.notes.push(negative.clone());
        }
    }
    let with_advice =
        sections.iter().flat_map(|section| &section.notes).filter(|note| !note.advice.is_empty());
    let advice = with_advice.unique().map(Note::to_string).collect_vec();
    terms::explain(&mut sections);

    // The library's second script typesets TeX, which would make a formula of a name with dollar signs.
    let has_charts =
        sections.iter().any(|section| !section.charts.is_empty() || section.slider.is_some());
    let library = if has_charts { plotly::Plot::offline_js_sources() } else { String::new() };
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
            title,
            advice,
            has_doubts,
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
    let best = first.plan.as_ref().map(|plan| &plan.best);
    let goal = match choices.target.or(best.and_then(|best| target_of(&best.at_edges))) {
        Some(target) => Goal::given(target),
        None => Goal { target: chosen.to_decide_on().fleet.worthwhile_target(), is_given: false },
    };
    let (headline, mut sections) = match first.plan.as_ref().zip(first.manifest.as_ref()) {
        Some((plan, run)) => {
            let planned = Planned::new(plan).beside(run);
            (planned.headline(), of_plan::sections(first, planned))
        }
        None => of_run::content(first, &chosen, &goal, &choices.sizes),
    };
    for other in &subjects[1..] {
        let doubts =
            other.doubts.iter().map(|doubt| Note::technical(format!("{}: {doubt}", other.label)));
        sections[0].notes.extend(other.left_out().into_iter().chain(doubts));
    }
    // Whoever names several runs or plans wants them compared, so that comes right after the summary.
    sections.splice(1..1, comparisons(subjects, &goal));
    let caches = if best.is_some() { "the edges alone" } else { "this traffic's cache" };
    if !first.has_grown_plan() {
        sections.extend(models::section(&leading, &goal, caches));
    }
    // A mix is one cache, so it stands for both tiers of a plan.
    let overall = choices.target.or(best.and_then(|best| target_of(&best.overall)));
    sections.extend(what_if::sections(
        subjects,
        &choices.sizes,
        &overall.map_or(goal, Goal::given),
    ));

    let described = if subjects.len() > MAX_DESCRIBED { &subjects[..1] } else { subjects };
    let groups = groups_of(described);
    let fleets = groups
        .iter()
        .filter(|(subject, group)| group.fleet.has_several() && subject.plan.is_none());
    sections.extend(fleets.map(|fleet| side_by_side::caches(&named(fleet), &goal)));
    sections.extend(facts::traffic(first, &leading));
    sections.extend(facts::observed(&groups));
    sections.extend(described.iter().filter_map(facts::run));
    sections.extend(described.iter().filter_map(facts::settings));
    Some((headline, sections))
}

/// Plans are compared as designs. Runs are compared over time if they follow one another, and else side by side.
fn comparisons(subjects: &[Subject], goal: &Goal) -> Vec<Section> {
    let mut sections = plans::sections(subjects);
    let is_run = |subject: &&Subject| subject.manifest.is_some() && !subject.has_grown_plan();
    let runs = subjects.iter().filter(is_run).collect_vec();
    if !sections.is_empty() && runs.iter().all(|run| run.plan.is_some()) {
        return sections;
    }
    let nights = runs
        .iter()
        .filter_map(|run| Some((*run, chosen_model(run, &run.leading()?).to_decide_on())))
        .collect_vec();
    if drift::are_a_series(&nights) {
        sections.extend(drift::section(&nights, goal));
    } else {
        sections.extend(side_by_side::runs(&groups_of(runs).iter().map(named).collect_vec(), goal));
    }
    sections
}

/// Gives each subject once for each of its streams.
fn groups_of<'a>(subjects: impl IntoIterator<Item = &'a Subject>) -> Vec<(&'a Subject, Group<'a>)> {
    let with_subject =
        |subject: &'a Subject| subject.groups().into_iter().map(move |group| (subject, group));
    subjects.into_iter().flat_map(with_subject).collect()
}

fn named<'a>((subject, group): &(&Subject, Group<'a>)) -> side_by_side::Named<'a> {
    (facts::label(subject, group), chosen_model(subject, group).to_decide_on())
}

/// The hit ratio that a plan reaches, if it has any hits.
fn target_of(planned: &Answer) -> Option<HitTarget> {
    Some(HitTarget::of_requests(planned.hit_ratio())).filter(|target| target.ratio > 0.0)
}

/// A plan is about its edges' model, and a run that was given one model about that. Any other is about LRU.
fn chosen_model<'a>(subject: &Subject, group: &Group<'a>) -> Group<'a> {
    let chosen = match &subject.plan {
        Some(plan) => group.each_model().find(|model| model.spec() == plan.spec.edge.spec()),
        None => group.each_model().skip(1).exactly_one().ok(),
    };
    chosen.unwrap_or_else(|| group.clone())
}
