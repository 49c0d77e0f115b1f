//! Several runs, or the caches of one, in one table.

use fd_core::curve::Basis;
use fd_core::traffic::Metric;
use itertools::Itertools;

use super::charts::{self, Chart, MAX_LINES};
use super::goal::Goal;
use super::section::Section;
use crate::cells::{ratio, ratio_if_any, storage};
use crate::group::Group;
use crate::legend::basis;
use crate::note::Note;
use crate::sentences::no_size_serves;
use crate::table::{Cell, Rows};
use crate::units::{count, size};

/// A group, of the part of its logs that decisions rest on, with its label.
pub(super) type Named<'a> = (String, Group<'a>);

/// Runs are all measured, so they compare as they are.
pub(super) fn runs(runs: &[Named<'_>], goal: &Goal) -> Option<Section> {
    let row = |(name, group): &Named<'_>| {
        let fleet = &group.fleet;
        let answer = fleet.reaching(goal.target);
        vec![
            name.clone().into(),
            group.spec().into(),
            Cell::count(fleet.curves().len() as f64),
            Cell::count(fleet.demand().requests),
            ratio(&fleet.ceiling(), Metric::Requests),
            storage(&answer),
            basis(answer.basis).into(),
        ]
    };
    let why = format!(
        "The least storage with which each serves {goal}, with no parent. The same requests need more where \
         they are divided among several caches, since those share neither room nor objects."
    );
    (runs.len() > 1).then(|| Section {
        title: "Runs side by side".into(),
        paragraphs: vec![why],
        table: Some(Rows::new(
            &["Run", "Model", "Caches", "Requests", "Best hit ratio", "Size", "Basis"],
            runs.iter().map(row),
        )),
        charts: charts_of(runs),
        notes: limits(runs),
        ..Section::default()
    })
}

/// Shows each cache at the size with which the fleet comes nearest to the goal.
pub(super) fn caches((label, group): &Named<'_>, goal: &Goal) -> Section {
    let answer = group.fleet.least_storage(goal.target).unwrap_or_else(|| group.fleet.ceiling());
    let sizes = &answer.sizes;
    let sent = |one: &Group<'_>| one.fleet.demand().bytes;
    let sized = group
        .each_cache()
        .zip(sizes)
        .sorted_by(|a, b| sent(&b.0).total_cmp(&sent(&a.0)))
        .collect_vec();
    let row = |(one, bytes): &(Group<'_>, &u64)| {
        let answer = one.fleet.at(**bytes);
        vec![
            one.name().into(),
            Cell::size(**bytes),
            Cell::count(answer.demand.requests),
            Cell::size(answer.demand.bytes as u64),
            ratio_if_any(&answer, Metric::Requests),
            ratio_if_any(&one.fleet.ceiling(), Metric::Requests),
            basis(answer.basis).into(),
        ]
    };
    let sum = if !answer.reaches(goal.target) {
        format!("{}, so each cache is shown at its best.", no_size_serves(&answer, goal.target))
    } else if answer.basis == Basis::Rough {
        format!(
            "No sizes near these were simulated, so what serves {goal} overall may be far from them."
        )
    } else {
        format!(
            "These sizes add up to {}, the least that was found to serve {goal} overall. Storage goes where it gains most{}.",
            size(answer.cache_bytes()),
            if sizes.contains(&0) { ", so some caches get none" } else { "" }
        )
    };
    let named = sized.iter().map(|(one, _)| (one.name(), one.clone())).collect_vec();
    let headings = ["Cache", "Size", "Requests", "Sent", "Hit ratio", "Best hit ratio", "Basis"];
    Section {
        title: format!("Each cache of {label}"),
        paragraphs: vec![sum],
        table: Some(Rows::new(&headings, sized.iter().map(row))),
        charts: charts_of(&named),
        notes: limits(&named),
        ..Section::default()
    }
}

fn charts_of(named: &[Named<'_>]) -> Vec<Chart> {
    charts::compared(
        &named
            .iter()
            .take(MAX_LINES)
            .map(|(name, group)| charts::ChartedAnswers::of(name, &group.fleet))
            .collect_vec(),
    )
}

fn limits(named: &[Named<'_>]) -> Vec<Note> {
    let warm = named
        .iter()
        .any(|(_, group)| group.fleet.window().is_some())
        .then(|| "The figures are of the warm part, where that is known, and are forecast at the sizes that the logs do not fill.".to_owned());
    let charted = (named.len() > MAX_LINES).then(|| {
        format!(
            "The charts show the first {MAX_LINES} of the table's {}.",
            count(named.len() as u64)
        )
    });
    warm.into_iter().chain(charted).map(Note::from).collect()
}
