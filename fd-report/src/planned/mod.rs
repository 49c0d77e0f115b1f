//! A plan in words and tables, for the terminal and the page alike.

mod machines;
mod notes;

use fd_core::curve::Answer;
use fd_core::plan::{Costed, Goal, PARENT, Plan};
use fd_core::traffic::Metric;
use fd_run::PlanRecord;
use itertools::Itertools;

use crate::cells::{ratio, ratio_if_any};
use crate::legend::{NEGATIVE_BYTES, basis, hedge, load, when};
use crate::table::Rows;
use crate::units::{count, counted, money, percent, sentence, size};

#[derive(Clone, Copy, Debug)]
pub struct Planned<'a> {
    pub plan: &'a Plan,
}

impl<'a> Planned<'a> {
    pub fn new(plan: &'a Plan) -> Self {
        Self { plan }
    }

    pub fn json(&self) -> serde_json::Result<String> {
        serde_json::to_string_pretty(&PlanRecord::to_print(self.plan))
    }

    pub fn text(&self) -> String {
        let tables = [
            self.order(),
            Some(self.purchase()),
            self.costs(),
            Some(self.alternatives()),
            self.failures(),
        ];
        let negative = self.has_negative_ratio().then(|| sentence(NEGATIVE_BYTES));
        let notes = [
            self.as_replayed(),
            self.admission(),
            self.flatness(),
            Some(self.method()),
            self.failures_method(),
            negative,
        ];
        let notes = notes.into_iter().flatten().chain(self.cautions());
        format!(
            "{}\n\n{}\n\n{}\n",
            self.headline(),
            tables.into_iter().flatten().map(|rows| rows.text(1..usize::MAX)).join("\n\n"),
            notes.format("\n")
        )
    }

    /// Whether any byte hit ratio in its tables is below 0. A parent's is if it adds to what the edges fetch.
    fn has_negative_ratio(&self) -> bool {
        let at_parent = self.plan.best.at_parent();
        let overall = self.designs().map(|(_, design)| &design.overall);
        overall
            .chain(self.plan.each_edge.values())
            .chain(&at_parent)
            .any(|answer| answer.byte_hit_ratio() < 0.0)
    }

    pub(crate) fn is_priced(&self) -> bool {
        self.plan.spec.prices.is_some()
    }

    /// An amount, with the currency if the prices name one.
    pub(crate) fn money(&self, amount: f64) -> String {
        let currency = self.plan.spec.currency.iter().map(|currency| format!(" {currency}"));
        money(amount) + &currency.collect::<String>()
    }

    /// The heading of a column of amounts.
    fn a_month(&self) -> String {
        self.plan
            .spec
            .currency
            .as_ref()
            .map_or("A month".into(), |currency| format!("{currency} a month"))
    }

    pub(crate) fn headline(&self) -> String {
        let best = &self.plan.best;
        let buy = match (best.edge_bytes(), best.parent_bytes) {
            _ if !best.machines.is_empty() => format!("Order {}", machines::in_words(best)),
            (0, 0) => "Buy no cache".into(),
            (0, parent) => format!("Buy a parent of {} and no edge storage", size(parent)),
            (edges, 0) => format!("Buy {}", self.edges_in_words(edges)),
            (edges, parent) => {
                format!("Buy {}, and a parent of {}", self.edges_in_words(edges), size(parent))
            }
        };
        let about = hedge(&best.overall);
        let when = best.overall.reach.map_or("", |_| when(&best.overall));
        let cost = if self.is_priced() {
            format!(", for {} a month{}", self.money(best.monthly_cost()), cost_ends(best))
        } else {
            String::new()
        };
        format!(
            "{buy}. That keeps {about}{} of requests and {} of bytes from the origin{when}{cost}.",
            ratio(&best.overall, Metric::Requests),
            ratio(&best.overall, Metric::Bytes)
        )
    }

    fn edges_in_words(&self, bytes: u64) -> String {
        let bought = self.plan.best.edges.iter().filter(|(_, size)| **size > 0).collect_vec();
        let named = |(edge, bytes): (&String, &u64)| {
            let noun = if edge.parse::<u64>().is_ok() { "edge " } else { "" };
            format!("{} for {noun}{edge}", size(*bytes))
        };
        match bought[..] {
            _ if self.plan.best.edges.len() == 1 => format!("a cache of {}", size(bytes)),
            [only] => named(only),
            [first, second] => format!("{} and {}", named(first), named(second)),
            _ => format!("{} in all for {}", size(bytes), counted(bought.len(), "edge")),
        }
    }

    /// Why this design, and no other.
    pub(crate) fn reason(&self) -> String {
        let least = if self.is_priced() { "The cheapest design" } else { "The least storage" };
        match self.plan.spec.goal {
            Goal::LeastCost => format!("{least} that was found, counting storage and traffic."),
            Goal::Reach(target) => format!(
                "{least} that was found to keep {} of {} from the origin.",
                percent(target.ratio),
                target.metric.noun()
            ),
            Goal::Budget(budget) => {
                format!("The highest hit ratio that was found for {} a month.", self.money(budget))
            }
        }
    }

    pub(crate) fn purchase(&self) -> Rows {
        // The list to order has the machines' writes.
        let has_machines = !self.plan.best.machines.is_empty();
        let last = if has_machines { "From RAM" } else { "Writes a day" };
        let row = |name: &str, answer: &Answer| {
            vec![
                name.into(),
                size(answer.cache_bytes()),
                count(answer.demand.requests.round() as u64),
                ratio_if_any(answer, Metric::Requests),
                ratio_if_any(answer, Metric::Bytes),
                match has_machines {
                    true => answer.ram_hit_ratio().map_or("-".into(), percent),
                    false => answer.writes_per_day().map_or("-".into(), machines::writes),
                },
            ]
        };
        let parent = self.plan.best.at_parent().map(|answer| row(PARENT, &answer));
        let edges = self
            .plan
            .each_edge
            .iter()
            .sorted_by_key(|(_, answer)| std::cmp::Reverse(answer.cache_bytes()));
        Rows::new(
            &["Cache", "Size", "Requests", "Hit ratio", "Byte hit ratio", last],
            parent.into_iter().chain(edges.map(|(name, answer)| row(name, answer))),
        )
    }

    pub(crate) fn costs(&self) -> Option<Rows> {
        let best = &self.plan.best;
        let parts = best
            .cost
            .parts()
            .into_iter()
            .filter(|(_, cost)| *cost > 0.0)
            .chain([("Total", best.monthly_cost())]);
        let row = |(name, cost): (&str, f64)| {
            let name = if best.machines.is_empty() {
                name.into()
            } else {
                name.replace("storage", "machines")
            };
            vec![name, money(cost)]
        };
        self.is_priced().then(|| Rows::new(&["Cost", &self.a_month()], parts.map(row)))
    }

    /// The plan and those that it is compared with, each with its name.
    fn designs(&self) -> impl Iterator<Item = (&'static str, &'a Costed)> {
        let Plan { best, without_parent, equal_edges, without_admission, today, .. } = self.plan;
        let designs = [
            ("This plan", Some(best)),
            ("Today", today.as_ref()),
            ("Best with no parent", without_parent.as_ref()),
            ("Best with equal edges", equal_edges.as_ref()),
            ("Best with no admission", without_admission.as_ref()),
            ("Half the storage", self.plan.scaled_by(0.5)),
            ("Twice the storage", self.plan.scaled_by(2.0)),
        ];
        designs.into_iter().filter_map(|(name, design)| Some((name, design?)))
    }

    pub(crate) fn alternatives(&self) -> Rows {
        let row = |(name, design): (&str, &Costed)| {
            let verdict = match (&design.breach, self.plan.spec.goal) {
                _ if design.meets_goal => String::new(),
                (Some(breach), _) => format!(" ({})", machines::in_short(breach)),
                (None, Goal::Budget(_)) => " (over budget)".into(),
                (None, Goal::Reach(_) | Goal::LeastCost) => " (misses the target)".into(),
            };
            let mut cells = vec![
                format!("{name}{verdict}"),
                size(design.edge_bytes()),
                Some(design.parent_bytes).filter(|bytes| *bytes > 0).map_or("none".into(), size),
                percent(design.overall.hit_ratio()),
                percent(design.overall.byte_hit_ratio()),
                design
                    .overall
                    .warm
                    .map_or("-".into(), |warm| load(&warm, warm.peak_bits_per_second)),
            ];
            cells.push(basis(design.overall.basis).into());
            cells.extend(self.is_priced().then(|| self.cost_against_best(design)));
            cells
        };
        let headings = [
            "Design",
            "All edges",
            "Parent",
            "Hit ratio",
            "Byte hit ratio",
            "Origin peak",
            "Basis",
            &self.a_month(),
        ];
        Rows::new(&headings[..7 + usize::from(self.is_priced())], self.designs().map(row))
    }

    pub(crate) fn cost_against_best(&self, design: &Costed) -> String {
        let change = self.plan.extra_cost_of(design).filter(|share| share.abs() >= 0.0005);
        let change = change.map_or(String::new(), |share| format!(" ({:+.1}%)", 100.0 * share));
        money(design.monthly_cost()) + &change
    }
}

/// The interval of a design's cost in brackets, if it has one.
fn cost_ends(design: &Costed) -> String {
    let ends = design.cost_interval.map(|ends| [ends.low, ends.high].map(money));
    ends.filter(|[low, high]| low != high)
        .map_or(String::new(), |[low, high]| format!(" ({low} to {high})"))
}
