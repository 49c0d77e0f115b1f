//! The cache models of a run, side by side.

use itertools::Itertools;

use super::charts::{ChartedAnswers, MAX_LINES, compared};
use super::goal::Goal;
use super::section::Section;
use crate::cells::{WARM_HEADINGS, cells};
use crate::group::Group;
use crate::legend::legend;
use crate::sentences::needs;
use crate::table::Rows;

/// `caches` says in words what the group is.
pub(super) fn section(group: &Group<'_>, goal: &Goal, caches: &str) -> Option<Section> {
    let models = group.to_decide_on().each_model().collect_vec();
    if models.len() < 2 || models[0].fleet.window().is_none() {
        return None;
    }
    let answers = models.iter().map(|model| model.fleet.reaching(goal.target)).collect_vec();
    let by_spec = || models.iter().map(Group::spec).zip(&answers);
    let needs = by_spec().map(|(spec, answer)| format!("{spec} {}", needs(answer)));
    let cells = by_spec().map(|(spec, answer)| [vec![spec.into()], cells(answer)].concat());
    let sizes = group.fleet.useful_sizes();
    let curves = models
        .iter()
        .take(MAX_LINES)
        .map(|model| ChartedAnswers::over(model.spec(), &model.fleet, &sizes))
        .collect_vec();
    Some(Section {
        title: "Cache models".into(),
        paragraphs: vec![format!(
            "Caches differ in what they let in and what they drop, so they need different sizes. For {caches} to serve {goal}: {}.",
            needs.format("; ")
        )],
        table: Some(Rows::new(&[&["Cache"][..], &WARM_HEADINGS].concat(), cells)),
        charts: compared(&curves),
        notes: legend(&answers.iter().collect_vec()),
        ..Section::default()
    })
}
