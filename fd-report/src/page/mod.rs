//! The report: one HTML file that needs no network.

mod charts;
mod facts;
mod section;
mod what_if;

use fd_core::sizing::{Basis, Metric};
use itertools::Itertools;
use minijinja::{AutoEscape, Environment, Value, context};

use crate::answers::{Question, rows};
use crate::fleet::Fleet;
use crate::subject::Subject;
use crate::table::{HEADINGS, basis, cells, legend};
use crate::units::{count, counted, percent, size};
use charts::MAX_LINES;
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
    if let Some((subject, fleet)) = fleets.first() {
        headline = sentence(fleet);
        let mut top = answer(subject, fleet, sizes);
        top.notes.extend(subjects[1..].iter().filter_map(Subject::left_out));
        sections.push(top);
        sections.extend(curves(subject, fleet));
        sections.extend(facts::traffic(fleet));
    }
    sections.extend(what_if::section(subjects, sizes));
    sections.extend(runs(&fleets));
    sections.extend(
        fleets
            .iter()
            .filter(|(_, fleet)| fleet.has_several())
            .map(|(subject, fleet)| classes(subject, fleet)),
    );
    sections.extend(facts::observed(&fleets));
    sections.extend(subjects.iter().filter_map(facts::run));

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

fn worthwhile_size(fleet: &Fleet<'_>) -> u64 {
    fleet.smallest_for(Metric::Requests, fleet.ceiling().hit_ratio * WORTHWHILE).unwrap_or(0)
}

fn sentence(fleet: &Fleet<'_>) -> String {
    let each = worthwhile_size(fleet);
    let ceiling = fleet.ceiling().hit_ratio;
    if ceiling <= 0.0 {
        return "No object in these logs is requested twice, so no cache of any size would serve a request.".into();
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
    format!(
        "{caches} {about}{requests} of requests and {bytes} of bytes. No size serves more than {} of these requests.",
        percent(ceiling)
    )
}

fn answer(subject: &Subject, fleet: &Fleet<'_>, sizes: &[u64]) -> Section {
    let question =
        if sizes.is_empty() { Question::UsefulSizes } else { Question::At(sizes.into()) };
    let rows = rows(fleet, &question);
    let mut notes = vec![HEADLINE_NOTE.to_owned()];
    if fleet.has_several() {
        notes.push(format!(
            "Each size is the sum of {} of equal size.",
            counted(fleet.caches().len(), "cache")
        ));
    }
    notes.extend(legend(&rows));
    notes.extend(subject.cautions());
    Section {
        table: Some(Table::new(&HEADINGS[1..], rows.iter().map(|row| cells(row)[1..].into()))),
        notes,
        ..Section::default()
    }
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
            charts: vec![charts::origin(&curve), charts::age(&curve)],
            ..Section::default()
        },
    ]
}

/// Runs are all measured, so they compare as they are.
fn runs(fleets: &[(&Subject, Fleet<'_>)]) -> Option<Section> {
    let runs = fleets.iter().filter(|(subject, _)| subject.manifest.is_some()).collect_vec();
    let named = runs
        .iter()
        .map(|(subject, fleet)| (facts::label(subject, fleet), fleet.clone()))
        .collect_vec();
    (named.len() > 1).then(|| side_by_side("Runs side by side".into(), &named))
}

fn classes(subject: &Subject, fleet: &Fleet<'_>) -> Section {
    let by_bytes =
        fleet.caches().iter().sorted_by_key(|cache| std::cmp::Reverse(cache.sizing.header.bytes));
    let named = by_bytes.map(|cache| (cache.name.clone(), Fleet::of_one(cache))).collect_vec();
    side_by_side(format!("Each descriptor of {}", facts::label(subject, fleet)), &named)
}

fn side_by_side(title: String, named: &[(String, Fleet<'_>)]) -> Section {
    let row = |(name, fleet): &(String, Fleet<'_>)| {
        let answer = fleet.at(worthwhile_size(fleet));
        vec![
            name.clone(),
            count(fleet.sum(|header| header.requests) as u64),
            size(fleet.sum(|header| header.bytes) as u64),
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
