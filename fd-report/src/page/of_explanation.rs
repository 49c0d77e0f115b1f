//! The sections of an explanation's page.

use fd_core::traffic::Metric;
use itertools::Itertools;

use super::section::{Fact, Section};
use crate::explained::{Explained, cause_in_words, changes_in_words};
use crate::note::Note;
use crate::units::{count, money, percent, period, sentence};

/// `cautions` are what the scan found amiss in the logs.
pub(super) fn sections(explained: Explained<'_>, cautions: &[String]) -> Vec<Section> {
    let titled = |title: &str| Section { title: title.into(), ..Section::default() };
    let mut notes = explained.notes_on_logs();
    if !cautions.is_empty() {
        notes.push(
            "Reading the logs raised a caution, which is in the technical details at the end."
                .into(),
        );
    }
    notes.extend(cautions.iter().map(Note::technical));
    let mut sections = vec![Section { facts: facts(explained), notes, ..Section::default() }];
    if explained.commonest().next().is_some() {
        let notes = explained.meanings().map(Note::from).collect();
        sections.push(Section {
            table: Some(explained.causes()),
            notes,
            ..titled("Why requests reached the origin")
        });
    }
    let table = explained.cures();
    let paragraphs = table.iter().map(|_| explained.cures_title()).collect();
    let notes = explained.notes_on_cures();
    if table.is_some() || !notes.is_empty() {
        sections.push(Section { paragraphs, table, notes, ..titled("What each cure would save") });
    }
    if let Some(culprits) = explained.culprits() {
        let paragraphs = vec!["Each name has its share of that cause's requests.".into()];
        sections.push(Section {
            paragraphs,
            table: Some(culprits),
            ..titled("Where the misses are")
        });
    }
    sections.push(Section {
        notes: explained.notes_on_fit(),
        table: explained.ttls(),
        ..titled("What the logs show of the caches")
    });
    sections
}

fn facts(explained: Explained<'_>) -> Vec<Fact> {
    let explanation = explained.explanation;
    let ratios = explanation.hit_ratios();
    let time = period(explanation.fit.coverage.seconds() as f64);
    let about = format!(
        "Of {} requests in {time}, and {} of their bytes.",
        count(explanation.demand.requests),
        percent(ratios.bytes)
    );
    let mut facts =
        vec![Fact::new("Served", percent(ratios.requests), about).showing(ratios.bytes)];
    if let Some(misses) = explained.commonest().next() {
        let (name, meaning) = cause_in_words(misses.cause);
        facts.push(Fact::new("Commonest cause", name, sentence(meaning)));
    }
    if let Some((changes, forecast)) = explained.best_cure() {
        let today = explanation.warm_hit_ratios().requests;
        let points = |ratio: f64| format!("{:+.1} points", 100.0 * (ratio - today));
        let at_least = || format!("At least {}", points(forecast.hit_ratios.requests.low));
        let gain = forecast.ratio(Metric::Requests).map_or_else(at_least, points);
        let name = if explained.may_be_beaten(changes, forecast) {
            "Surest single cure"
        } else {
            "Best single cure"
        };
        facts.push(Fact::new(name, gain, sentence(&changes_in_words(changes))));
    }
    facts.extend(
        explanation
            .monthly_cost()
            .map(|cost| {
                [money(cost)].into_iter().chain(explained.currency.map(String::from)).join(" ")
            })
            .map(|cost| Fact::new("Misses cost", cost, "A month, at these logs' traffic.")),
    );
    facts
}
