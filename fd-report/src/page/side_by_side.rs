//! Several runs, or the caches of one, in one table.

use itertools::Itertools;

use super::charts::{self, Chart, MAX_LINES};
use super::goal::Goal;
use super::section::Section;
use crate::fleet::Fleet;
use crate::legend::basis;
use crate::table::Rows;
use crate::units::{count, percent, size};

/// A fleet, of the part of its logs that decisions rest on, with its label.
pub(super) type Named<'a> = (String, Fleet<'a>);

/// Runs are all measured, so they compare as they are.
pub(super) fn runs(runs: &[Named<'_>], goal: &Goal) -> Option<Section> {
    let row = |(name, fleet): &Named<'_>| {
        let answer = goal.sizes_in(fleet).map(|sizes| fleet.sized(&sizes));
        vec![
            name.clone(),
            count(fleet.caches().len() as u64),
            count(fleet.demand().requests as u64),
            percent(fleet.ceiling().hit_ratio),
            answer.map_or("out of reach".into(), |answer| size(answer.cache_bytes)),
            basis(answer.unwrap_or_else(|| fleet.ceiling()).basis).into(),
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
            &["Run", "Caches", "Requests", "Best hit ratio", "Size", "Basis"],
            runs.iter().map(row),
        )),
        charts: charts_of(runs),
        notes: limits(runs),
        ..Section::default()
    })
}

/// `sizes` are those with which the fleet comes nearest to the goal.
pub(super) fn caches((label, fleet): &Named<'_>, sizes: &[u64], goal: &Goal) -> Section {
    let sized = fleet
        .each_cache()
        .zip(sizes)
        .sorted_by(|a, b| b.0.demand().bytes.total_cmp(&a.0.demand().bytes))
        .collect_vec();
    let row = |(one, bytes): &(Fleet<'_>, &u64)| {
        let answer = one.at(**bytes);
        let if_any =
            |ratio: f64| if one.demand().requests > 0.0 { percent(ratio) } else { "-".into() };
        vec![
            one.name(),
            size(**bytes),
            count(one.demand().requests as u64),
            size(one.demand().bytes as u64),
            if_any(answer.hit_ratio),
            if_any(one.ceiling().hit_ratio),
            basis(answer.basis).into(),
        ]
    };
    let answer = fleet.sized(sizes);
    let sum = if answer.reaches(goal.metric, goal.ratio) {
        format!(
            "These sizes add up to {}, the least that serves {goal} overall. Storage goes where it gains most, so some caches get none.",
            size(answer.cache_bytes)
        )
    } else {
        format!("These caches cannot serve {goal} overall, so each is shown at its best.")
    };
    let sum = if sizes.contains(&0) { sum } else { sum.replace(", so some caches get none", "") };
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
            .map(|(name, fleet)| charts::Curve::of(name, fleet))
            .collect_vec(),
    )
}

fn limits(named: &[Named<'_>]) -> Vec<String> {
    let warm = named
        .iter()
        .any(|(_, fleet)| fleet.window().is_some())
        .then(|| "The figures are of the warm part, where that is known.".into());
    let charted = (named.len() > MAX_LINES).then(|| {
        format!(
            "The charts show the first {MAX_LINES} of the table's {}.",
            count(named.len() as u64)
        )
    });
    warm.into_iter().chain(charted).collect()
}
