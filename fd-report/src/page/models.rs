//! The cache models of a run, side by side.

use itertools::Itertools;

use super::charts::{Curve, MAX_LINES, compared};
use super::goal::Goal;
use super::section::Section;
use crate::answers::rows;
use crate::fleet::Fleet;
use crate::legend::legend;
use crate::question::Question;
use crate::table::{Rows, WARM_HEADINGS, warm_cells};
use crate::units::size;

/// `caches` says in words what the fleet is.
pub(super) fn section(fleet: &Fleet<'_>, goal: &Goal, caches: &str) -> Option<Section> {
    let models = fleet.each_model().collect_vec();
    if models.len() < 2 {
        return None;
    }
    fleet.warmest().window()?;
    let question = Question::Reach(goal.metric, vec![goal.ratio]);
    let warm: Vec<_> = models
        .iter()
        .map(|model| Some((model.spec(), rows(model, &question).pop()?.warm?)))
        .collect::<Option<_>>()?;
    let needs = warm.iter().map(|(spec, row)| match row.figures.cache_bytes {
        Some(bytes) => format!("{spec} needs {}", size(bytes)),
        None => format!("{spec} cannot, and is shown at its best"),
    });
    let cells = warm
        .iter()
        .map(|(spec, row)| [(*spec).to_owned()].into_iter().chain(warm_cells(row)).collect());
    let sizes = fleet.useful_sizes();
    let curves = models
        .iter()
        .take(MAX_LINES)
        .map(|model| Curve::over(model.spec(), &model.warmest(), &sizes))
        .collect_vec();
    Some(Section {
        title: "Cache models".into(),
        paragraphs: vec![format!(
            "Caches differ in what they let in and what they drop, so they need different sizes. For {caches} to serve {goal} when warm: {}.",
            needs.format("; ")
        )],
        table: Some(Rows::new(&[&["Cache"][..], &WARM_HEADINGS].concat(), cells)),
        charts: compared(&curves),
        notes: legend(&[], &warm.iter().map(|(_, row)| row).collect_vec()),
        ..Section::default()
    })
}
