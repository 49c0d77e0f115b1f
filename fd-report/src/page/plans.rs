//! Several plans side by side: what each does and costs, and what it buys for each site.

use fd_core::plan::{Costed, PARENT};
use itertools::Itertools;

use super::section::Section;
use crate::planned::{DESIGN_HEADINGS, Planned, design_cells};
use crate::sentences::ratios;
use crate::subject::Subject;
use crate::table::{Cell, Rows};
use crate::units::{clock, count, period};

const MAX_COLUMNS: usize = 5;

/// A plan, and its subject's label.
type Named<'a> = (&'a str, Planned<'a>);

/// There are none unless the page has two plans or more.
pub(super) fn sections(subjects: &[Subject]) -> Vec<Section> {
    let named = subjects
        .iter()
        .filter_map(|subject| Some((subject.label.as_str(), Planned::new(subject.plan.as_ref()?))));
    match &named.collect_vec()[..] {
        plans @ [first, second, ..] => vec![figures(plans, *first, *second), purchases(plans)],
        _ => Vec::new(),
    }
}

/// Whether both have prices, and in one currency.
fn are_comparable(one: Planned<'_>, other: Planned<'_>) -> bool {
    one.is_priced() && other.is_priced() && one.plan.spec.currency == other.plan.spec.currency
}

fn figures(
    plans: &[Named<'_>],
    (name, first): Named<'_>,
    (other_name, second): Named<'_>,
) -> Section {
    let has_one_currency = plans.iter().map(|(_, planned)| &planned.plan.spec.currency).all_equal();
    let row = |(name, planned): &Named<'_>| {
        let best = &planned.plan.best;
        let base = if are_comparable(first, *planned) { first } else { *planned };
        let cost = planned.is_priced().then(|| base.cost_against_best(best));
        let mut cells = [&[(*name).into()][..], &design_cells(best), &[cost.into()]].concat();
        let currency = planned.plan.spec.currency.clone().map(Cell::from);
        cells.extend((!has_one_currency).then(|| currency.into()));
        cells
    };
    let [new, old] = [first, second].map(|planned| &planned.plan.best);
    let mut difference = format!(
        "The plan “{name}” keeps {} from the origin. The plan “{other_name}” keeps {}.",
        ratios(&new.overall),
        ratios(&old.overall)
    );
    if are_comparable(first, second) {
        let cost = first.cost_beside(old, &format!("“{other_name}”"));
        difference +=
            &format!(" Each month, “{name}” costs {cost}.{}", first.doubt_about_cost_beside(old));
    }
    if plans.iter().any(|(_, planned)| planned.plan.spec.prices != first.plan.spec.prices) {
        difference += " The plans have different prices.";
    }
    let a_month = first.a_month();
    let of_cost = if has_one_currency { &[&*a_month][..] } else { &["A month", "Currency"] };
    let headings = [&["Plan"][..], &DESIGN_HEADINGS, of_cost].concat();
    Section {
        title: "Plans side by side".into(),
        paragraphs: vec![difference],
        table: Some(Rows::new(&headings, plans.iter().map(row))),
        notes: plans.iter().take(MAX_COLUMNS).map(|plan| assumptions(*plan).into()).collect(),
        ..Section::default()
    }
}

fn assumptions((name, planned): Named<'_>) -> String {
    let overall = &planned.plan.best.overall;
    format!(
        "{name}: {} Its edges act as {}, and it rests on {} of logs from {} UTC.{}",
        planned.reason(),
        planned.plan.spec.edge,
        period(overall.seconds as f64),
        clock(overall.warm.map_or(0, |warm| warm.start)),
        planned.growth().unwrap_or_default()
    )
}

fn purchases(plans: &[Named<'_>]) -> Section {
    let shown = &plans[..plans.len().min(MAX_COLUMNS)];
    let designs = shown.iter().map(|(_, planned)| &planned.plan.best).collect_vec();
    let edges = designs.iter().flat_map(|design| design.edges.keys()).map(String::as_str).unique();
    let parent = designs.iter().any(|design| design.parent_bytes > 0).then_some(PARENT);
    let row = |site: &str| {
        [site.into()]
            .into_iter()
            .chain(designs.iter().map(|design| bought(design, site)))
            .collect_vec()
    };
    let totals = designs.iter().map(|design| Cell::size(design.total_bytes()));
    let headings = ["Site"].into_iter().chain(shown.iter().map(|(name, _)| *name)).collect_vec();
    let table = Rows::new(&headings, edges.chain(parent).map(row));
    let more = (plans.len() > MAX_COLUMNS)
        .then(|| format!("These are the first {MAX_COLUMNS} of {} plans.", plans.len()).into());
    Section {
        title: "What each plan buys".into(),
        table: Some(table.with_total(["Total".into()].into_iter().chain(totals).collect())),
        notes: more.into_iter().collect(),
        ..Section::default()
    }
}

/// It is a dash if the design has no such edge.
fn bought(design: &Costed, site: &str) -> Cell {
    let bytes =
        if site == PARENT { Some(design.parent_bytes) } else { design.edges.get(site).copied() };
    let mut cell = Cell::from(bytes.map(Cell::size));
    cell.text.extend(
        design
            .machines
            .get(site)
            .map(|bought| format!(" ({} × {})", count(bought.count), bought.machine)),
    );
    cell
}
