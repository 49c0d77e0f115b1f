//! The cache models of a run, side by side.

use fd_core::sizing::Metric;
use itertools::Itertools;

use super::charts::{Curve, MAX_LINES, compared};
use super::section::{Section, Table};
use crate::answers::{AnswerRow, rows};
use crate::fleet::Fleet;
use crate::legend::legend;
use crate::question::Question;
use crate::table::{WARM_HEADINGS, warm_cells};
use crate::units::{percent, size};

/// What each needs for the hit ratio of the headline.
pub(super) fn section(fleet: &Fleet<'_>, target: f64) -> Option<Section> {
    let models = fleet
        .each_model()
        .map(|model| Some(model.warmest()).filter(|warm| warm.window().is_some()))
        .collect::<Option<Vec<_>>>()?;
    if models.len() < 2 {
        return None;
    }
    let mut needs = Vec::new();
    let mut answers: Vec<AnswerRow> = Vec::new();
    for model in &models {
        let enough = model.smallest_for(Metric::Requests, target);
        needs.push(match enough {
            Some(each) => format!("{} needs {}", model.spec(), size(model.at(each).cache_bytes)),
            None => format!("{} cannot, and is shown at its best", model.spec()),
        });
        answers
            .extend(rows(model, &Question::At(vec![enough.unwrap_or_else(|| model.saturation())])));
    }
    let warm =
        answers.iter().filter_map(|row| Some((&row.cache, row.warm.as_ref()?))).collect_vec();
    let cells = warm
        .iter()
        .map(|(spec, row)| [(*spec).clone()].into_iter().chain(warm_cells(row)).collect());
    let sizes = fleet.useful_sizes();
    let curves = models
        .iter()
        .take(MAX_LINES)
        .map(|model| Curve::over(model.spec(), model, &sizes))
        .collect_vec();
    Some(Section {
        title: "Cache models".into(),
        paragraphs: vec![format!("To reach {} when warm: {}.", percent(target), needs.join("; "))],
        table: Some(Table::new(&[&["Cache"][..], &WARM_HEADINGS].concat(), cells)),
        charts: compared(&curves),
        notes: legend(&[], &warm.iter().map(|(_, row)| *row).collect_vec()),
    })
}
