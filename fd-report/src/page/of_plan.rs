//! The top of the page for a plan.

use fd_core::plan::{Costed, Goal};
use fd_core::traffic::Metric;
use itertools::Itertools;

use super::cards::{how_sure, origin_peak, served};
use super::charts::{ChartLine, by_size};
use super::section::{Fact, Section, Stop};
use super::slider;
use crate::legend::basis;
use crate::note::Note;
use crate::planned::Planned;
use crate::sentences::{share, target, when};
use crate::subject::Subject;
use crate::units::{money, size};

pub(super) fn sections(subject: &Subject, planned: Planned<'_>) -> Vec<Section> {
    let plan = planned.plan;
    let mut facts = facts(planned, &plan.best);
    facts[0].about = format!("{} {}", facts[0].about, planned.reason());
    let mut sureness = how_sure(subject, &plan.best.overall, plan.spec.edge.spec());
    let doubt = planned.doubt_about_today();
    if doubt.is_some() {
        sureness.about += " Today's caches do not act as they were described, so any saving is in doubt; see the note below.";
    }
    facts.push(sureness);
    let notes = doubt.into_iter().chain(planned.cautions()).chain(planned.as_replayed());
    let notes = notes.chain([planned.method().into()]).chain(subject.cautions()).unique();
    let stop = |(design, moments): (&Costed, &Vec<_>)| {
        Stop::new(
            design.total_bytes(),
            self::facts(planned, design),
            fault(planned, design),
            moments,
        )
    };
    let stops = plan.scaled.iter().zip(&plan.over_time).map(stop);
    let chosen = plan.index_of_best().unwrap_or(0);
    let alternatives = "Each row is another way to serve the same traffic.";
    let each_cache = format!(
        "Each row is of the requests that reach that cache{}. The least sure of them has the basis “{}”.",
        when(&plan.best.overall),
        basis(plan.best.overall.basis)
    );
    let sections = [
        Some(Section {
            paragraphs: vec![planned.outcome()],
            facts,
            notes: notes.collect(),
            ..Section::default()
        }),
        planned.order().map(|order| Section {
            title: "What to order".into(),
            table: Some(order),
            notes: planned.admission().into_iter().map(Note::from).collect(),
            ..Section::default()
        }),
        Some(Section {
            title: if plan.best.machines.is_empty() {
                "What to buy"
            } else {
                "What each site serves"
            }
            .into(),
            table: Some(planned.purchase()),
            notes: vec![each_cache.into()],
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
            notes: vec![match &plan.spec.currency {
                Some(currency) => {
                    format!("Costs are in {currency}, for a month of 30 days.").into()
                }
                None => Note::new(
                    "Costs are in the currency of the prices, for a month of 30 days.",
                    "To name it, put currency = \"EUR\" or the like in the prices.",
                ),
            }],
            ..Section::default()
        }),
        planned.failures().map(|failures| Section {
            title: "If a part is lost".into(),
            table: Some(failures),
            notes: planned.failures_method().into_iter().map(Note::from).collect(),
            ..Section::default()
        }),
        Some(slider::section(stops.collect(), chosen, &plan.best.overall)),
        Some(Section {
            title: "Other designs".into(),
            paragraphs: vec![alternatives.into()],
            table: Some(planned.alternatives()),
            ..Section::default()
        }),
    ];
    sections.into_iter().flatten().collect()
}

/// Says how the design fails the plan's goal or its limits, if it does.
fn fault(planned: Planned<'_>, design: &Costed) -> Option<String> {
    let fault = planned.fault_of(design)?;
    Some(match (&design.breach, planned.plan.spec.goal) {
        (None, Goal::Budget(budget)) => {
            format!("This is over the budget of {} a month.", planned.money(budget))
        }
        (None, Goal::Reach(goal)) => format!("This misses the target of {}.", target(goal)),
        (Some(_), _) | (None, Goal::LeastCost) => format!("This cannot be used: {fault}."),
    })
}

fn facts(planned: Planned<'_>, design: &Costed) -> Vec<Fact> {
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
        format!("The edges alone serve {}.", share(&design.at_edges, Metric::Requests))
    } else {
        String::new()
    };
    vec![
        Fact::new("Storage", size(design.total_bytes()), tiers),
        served(&design.overall, &at_edges),
        origin_peak(&design.overall),
        if planned.is_priced() {
            let about = format!(
                "{} for storage, and {} for traffic.{}",
                planned.money(design.cost.storage()),
                planned.money(design.cost.traffic()),
                design.cost_interval.map_or(String::new(), |ends| format!(
                    " In all it may be from {} to {}.",
                    money(ends.low),
                    money(ends.high)
                ))
            );
            let cost = planned.money(design.monthly_cost()) + &planned.change_from_best(design);
            Fact::new("Monthly cost", cost, about)
        } else {
            Fact::new("Monthly cost", "Not priced", "No prices were given.")
        },
    ]
}

fn cost_lines(designs: &[Costed]) -> Vec<ChartLine> {
    let line = |name: &str, cost: &dyn Fn(&Costed) -> f64| {
        let point = |design: &Costed| {
            (
                design.total_bytes() as f64,
                cost(design),
                format!("{} at {}", money(cost(design)), size(design.total_bytes())),
            )
        };
        ChartLine { name: name.into(), points: designs.iter().map(point).collect_vec() }
    };
    vec![
        line("Total", &Costed::monthly_cost),
        line("Storage", &|design| design.cost.storage()),
        line("Traffic", &|design| design.cost.traffic()),
    ]
}
