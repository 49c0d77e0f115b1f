//! The report: one HTML file that needs no network.

mod charts;
mod facts;
mod models;
mod section;
mod what_if;

use fd_core::sizing::{Basis, Metric};
use fd_run::LRU;
use itertools::Itertools;
use minijinja::{AutoEscape, Environment, Value, context};

use crate::answers::{NEGATIVE_BYTES, rows};
use crate::fleet::Fleet;
use crate::legend::{basis, legend};
use crate::question::Question;
use crate::subject::Subject;
use crate::table::{HEADINGS, WARM_HEADINGS, cells, warm_cells};
use crate::units::{clock, count, counted, percent, sentence, size};
use charts::{Chart, MAX_LINES};
use section::{Section, Table};

/// The headline size gets this share of the hits that an unlimited cache would.
const WORTHWHILE: f64 = 0.9;
const HEADLINE_NOTE: &str = "The size in the headline is the smallest that gets nine tenths of the \
                             hits that an unlimited cache would.";

/// The first subject gives the headline. `sizes` are for each cache; with none, it chooses.
pub fn page(subjects: &[Subject], sizes: &[u64]) -> Result<String, minijinja::Error> {
    let fleets = subjects
        .iter()
        .flat_map(|subject| subject.fleets().into_iter().map(move |fleet| (subject, fleet)))
        .collect_vec();
    let mut sections = Vec::new();
    let mut headline = String::new();
    if let Some((subject, fleet)) =
        subjects.first().and_then(|subject| Some((subject, subject.leading()?)))
    {
        let fleet = &fleet;
        let chosen = &chosen_model(fleet);
        let warm = &chosen.warmest();
        headline = headline_of(warm);
        let mut top = answer(subject, chosen, sizes);
        top.notes.extend(subjects[1..].iter().filter_map(Subject::left_out));
        sections.push(top);
        sections.extend(curves(subject, warm));
        sections.extend(models::section(fleet, warm.ceiling().hit_ratio * WORTHWHILE));
        sections.extend(facts::traffic(fleet));
    }
    sections.extend(what_if::sections(subjects, sizes));
    sections.extend(runs(&fleets));
    sections.extend(
        fleets
            .iter()
            .filter(|(_, fleet)| fleet.has_several())
            .map(|(subject, fleet)| classes(subject, fleet)),
    );
    sections.extend(facts::observed(&fleets));
    sections.extend(subjects.iter().filter_map(facts::run));
    let negative = sentence(NEGATIVE_BYTES);
    for section in &mut sections {
        if section.charts.iter().any(Chart::falls_below_zero) && !section.notes.contains(&negative)
        {
            section.notes.push(negative.clone());
        }
    }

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
            script => trusted(include_str!("page.js")),
        },
    )
}

/// A run that was given one model is about that cache. Any other is about LRU.
fn chosen_model<'a>(fleet: &Fleet<'a>) -> Fleet<'a> {
    fleet.each_model().skip(1).exactly_one().unwrap_or_else(|_| fleet.clone())
}

fn worthwhile_size(fleet: &Fleet<'_>) -> u64 {
    fleet.smallest_for(Metric::Requests, fleet.ceiling().hit_ratio * WORTHWHILE).unwrap_or(0)
}

fn headline_of(fleet: &Fleet<'_>) -> String {
    let each = worthwhile_size(fleet);
    let ceiling = fleet.ceiling().hit_ratio;
    if ceiling <= 0.0 {
        return "No cache of any size would serve any of these requests.".into();
    }
    let answer = fleet.at(each);
    let caches = match fleet.caches().len() {
        1 => format!("A cache of {} serves", size(each)),
        caches => format!(
            "{} of {} each, {} in all, serve",
            counted(caches, "cache"),
            size(each),
            size(answer.cache_bytes)
        ),
    };
    let about = if answer.basis > Basis::Interpolated { "an estimated " } else { "" };
    let requests = percent(answer.hit_ratio);
    let bytes = percent(answer.byte_hit_ratio);
    let when = if fleet.window().is_some() { " when warm" } else { "" };
    let model = if fleet.spec() == LRU { String::new() } else { format!(", as {}", fleet.spec()) };
    format!(
        "{caches} {about}{requests} of requests and {bytes} of bytes{when}{model}. No size serves more than {} of these requests.",
        percent(ceiling)
    )
}

fn answer(subject: &Subject, fleet: &Fleet<'_>, sizes: &[u64]) -> Section {
    let sizes = if sizes.is_empty() { subject.usual_sizes(fleet) } else { sizes.into() };
    let rows = rows(fleet, &Question::At(sizes));
    let warm = rows
        .iter()
        .filter_map(|row| row.warm.as_ref().filter(|_| fleet.warmest().window().is_some()))
        .collect_vec();
    let whole = rows.iter().filter(|_| warm.is_empty()).map(|row| &row.whole).collect_vec();
    let mut notes = vec![HEADLINE_NOTE.to_owned()];
    let table = match warm.first() {
        Some(first) => {
            notes.push(format!(
                "These figures are of the warm part of the logs, from {} UTC. What came before only fills the cache.",
                clock(first.start)
            ));
            Table::new(&WARM_HEADINGS, warm.iter().map(|row| warm_cells(row).into()))
        }
        None => Table::new(&HEADINGS, whole.iter().map(|row| cells(row).into())),
    };
    if fleet.has_several() {
        notes.push(format!(
            "Each size is the sum of {} of equal size.",
            counted(fleet.caches().len(), "cache")
        ));
    }
    notes.extend(legend(&whole, &warm));
    notes.extend(subject.cautions());
    Section { table: Some(table), notes, ..Section::default() }
}

fn curves(subject: &Subject, fleet: &Fleet<'_>) -> [Section; 2] {
    let curve = charts::Curve::of(&subject.label, fleet);
    [
        Section {
            title: "Hit ratio by cache size".into(),
            charts: vec![charts::both_ratios(&curve)],
            ..Section::default()
        },
        Section {
            title: "Origin traffic and cache age".into(),
            paragraphs: vec![
                "Cache age is how long an object stays if nobody asks for it again.".into(),
            ],
            charts: vec![charts::origin(&curve, fleet), charts::age(&curve)],
            ..Section::default()
        },
    ]
}

/// Runs are all measured, so they compare as they are.
fn runs(fleets: &[(&Subject, Fleet<'_>)]) -> Option<Section> {
    let runs = fleets.iter().filter(|(subject, _)| subject.manifest.is_some()).collect_vec();
    let named = runs
        .iter()
        .map(|(subject, fleet)| (facts::label(subject, fleet), chosen_model(fleet).warmest()))
        .collect_vec();
    (named.len() > 1).then(|| side_by_side("Runs side by side".into(), &named))
}

fn classes(subject: &Subject, fleet: &Fleet<'_>) -> Section {
    let chosen = chosen_model(fleet);
    let by_bytes =
        chosen.each_cache().sorted_by(|a, b| b.demand().bytes.total_cmp(&a.demand().bytes));
    let named = by_bytes.map(|one| (one.name(), one.warmest())).collect_vec();
    side_by_side(format!("Each descriptor of {}", facts::label(subject, fleet)), &named)
}

fn side_by_side(title: String, named: &[(String, Fleet<'_>)]) -> Section {
    let row = |(name, fleet): &(String, Fleet<'_>)| {
        let answer = fleet.at(worthwhile_size(fleet));
        vec![
            name.clone(),
            count(fleet.demand().requests as u64),
            size(fleet.demand().bytes as u64),
            percent(fleet.ceiling().hit_ratio),
            size(answer.cache_bytes),
            basis(answer.basis).into(),
        ]
    };
    let curves = named
        .iter()
        .take(MAX_LINES)
        .map(|(name, fleet)| charts::Curve::of(name, fleet))
        .collect_vec();
    let headings =
        ["Name", "Requests", "Sent", "Best hit ratio", "Size for nine tenths of it", "Basis"];
    let mut section = Section {
        title,
        table: Some(Table::new(&headings, named.iter().map(row))),
        charts: charts::compared(&curves),
        ..Section::default()
    };
    if named.iter().any(|(_, fleet)| fleet.window().is_some()) {
        section.notes.push(
            "The figures are of the warm part, or of all counted requests where that has none."
                .into(),
        );
    }
    if named.len() > MAX_LINES {
        let all = count(named.len() as u64);
        section
            .paragraphs
            .push(format!("The charts show the first {MAX_LINES} of the table's {all}."));
    }
    if named.iter().any(|(_, fleet)| fleet.has_several()) {
        let note = "A run of several descriptors is that many caches of equal size, and its size is \
                    their sum.";
        section.notes.push(note.into());
    }
    section
}
