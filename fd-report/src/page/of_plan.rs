//! The top of the page for a plan.

use fd_core::plan::Costed;
use itertools::Itertools;

use super::charts::{Series, by_size};
use super::section::{Fact, Section};
use super::slider::{self, Stop};
use super::sureness::how_sure;
use crate::planned::Planned;
use crate::subject::Subject;
use crate::units::{bit_rate, money, percent, size};

pub(super) fn sections(subject: &Subject, planned: &Planned) -> Vec<Section> {
    let plan = &planned.plan;
    let mut facts = facts(planned, &plan.best);
    facts[0].about = format!("{} {}", facts[0].about, planned.reason());
    facts.push(how_sure(subject, planned.basis, plan.brief.edge.spec(), plan.best.still_filling));
    let notes = [planned.method()].into_iter().chain(planned.cautions()).chain(subject.cautions());
    let stops = plan
        .scaled
        .iter()
        .zip(&plan.over_time)
        .map(|(design, moments)| Stop::new(self::facts(planned, design), moments));
    let chosen = plan.scaled.iter().position(|design| *design == plan.best).unwrap_or(0);
    let alternatives =
        "Each is the same traffic in another design, which is why their sizes differ.";
    let sections = [
        Some(Section { facts, notes: notes.collect(), ..Section::default() }),
        Some(Section {
            title: "What to buy".into(),
            table: Some(planned.purchase()),
            notes: vec![
                "Each row is of the requests that reach that cache in the warm part.".into(),
            ],
            ..Section::default()
        }),
        planned.costs().map(|costs| Section {
            title: "What it costs".into(),
            paragraphs: planned.flatness().into_iter().collect(),
            table: Some(costs),
            charts: vec![by_size(
                "Monthly cost by total storage",
                ",~r",
                "",
                cost_lines(&plan.scaled),
            )],
            notes: vec!["Costs are in the currency of the prices.".into()],
            ..Section::default()
        }),
        Some(slider::section(stops.collect(), chosen, Some(plan.origin_period_seconds))),
        Some(Section {
            title: "Other designs".into(),
            paragraphs: vec![alternatives.into()],
            table: Some(planned.alternatives()),
            ..Section::default()
        }),
    ];
    sections.into_iter().flatten().collect()
}

fn facts(planned: &Planned, design: &Costed) -> Vec<Fact> {
    let tiers = match design.parent_bytes {
        0 if design.edges.len() == 1 => "In one cache.".into(),
        0 => "At the edges, with no parent.".into(),
        parent => format!(
            "{} at the edges, and {} in the parent.",
            size(design.edge_bytes()),
            size(parent)
        ),
    };
    let at_edges = if design.parent_bytes > 0 {
        format!(" The edges alone serve {} of requests.", percent(design.edge_hit_ratio))
    } else {
        String::new()
    };
    let storage = design.cost.edge_storage + design.cost.parent_storage;
    vec![
        Fact::new("Storage", size(design.total_bytes()), tiers),
        Fact::new(
            "Served when warm",
            percent(design.hit_ratio),
            format!("Of requests, and {} of bytes.{at_edges}", percent(design.byte_hit_ratio)),
        )
        .showing(design.byte_hit_ratio),
        Fact::new(
            "Origin peak",
            bit_rate(design.origin_peak_bits_per_second),
            format!(
                "The mean is {}, and 95% of the time it is at most {}.",
                bit_rate(design.origin_bits_per_second),
                bit_rate(design.origin_p95_bits_per_second)
            ),
        ),
        if planned.is_priced() {
            let about = format!(
                "{} for storage, and {} for traffic.",
                money(storage),
                money(design.monthly_cost - storage)
            );
            Fact::new("Monthly cost", planned.cost_against_best(design), about)
        } else {
            Fact::new("Monthly cost", "Not priced", "Give footprint plan --prices for that.")
        },
    ]
}

fn cost_lines(designs: &[Costed]) -> Vec<Series> {
    let storage = |design: &Costed| design.cost.edge_storage + design.cost.parent_storage;
    let line = |name: &str, cost: &dyn Fn(&Costed) -> f64| {
        let point = |design: &Costed| {
            (
                design.total_bytes() as f64,
                cost(design),
                format!("{} at {}", money(cost(design)), size(design.total_bytes())),
            )
        };
        Series { name: name.into(), points: designs.iter().map(point).collect_vec() }
    };
    vec![
        line("Total", &|design| design.monthly_cost),
        line("Storage", &storage),
        line("Traffic", &|design| design.monthly_cost - storage(design)),
    ]
}
