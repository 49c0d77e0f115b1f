//! A plan in words and tables, for the terminal and the page alike.

mod headline;
mod machines;
mod notes;

use fd_core::curve::Answer;
use fd_core::plan::{Costed, Goal, PARENT, Plan};
use fd_core::traffic::Metric;
use fd_run::{Manifest, PlanRecord};
use itertools::Itertools;

use crate::cells::{peak, ratio, ratio_if_any};
use crate::legend::{NEGATIVE_BYTES, basis};
use crate::note::Note;
use crate::table::{Cell, Rows};
use crate::units::{money, sentence};

#[derive(Clone, Copy, Debug)]
pub struct Planned<'a> {
    pub plan: &'a Plan,
    /// The hit ratio that the real caches logged, if nearly all of the requests say.
    logged_hit_ratio: Option<f64>,
}

impl<'a> Planned<'a> {
    pub fn new(plan: &'a Plan) -> Self {
        Self { plan, logged_hit_ratio: None }
    }

    /// The plan's run has the logs' own hits, against which today's design is then checked.
    pub fn beside(self, run: &Manifest) -> Self {
        Self { logged_hit_ratio: notes::logged_hit_ratio(run), ..self }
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
            self.admission().map(Note::from),
            self.flatness().map(Note::from),
            Some(self.method().into()),
            self.failures_method().map(Note::from),
            negative.map(Note::from),
        ];
        let notes = notes.into_iter().flatten().chain(self.cautions());
        let doubt = self.doubt_about_today().map(|doubt| doubt.to_string());
        format!(
            "{}\n\n{}\n\n{}\n",
            [self.headline(), self.outcome()].into_iter().chain(doubt).format("\n"),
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
    pub(crate) fn a_month(&self) -> String {
        self.plan
            .spec
            .currency
            .as_ref()
            .map_or("A month".into(), |currency| format!("{currency} a month"))
    }

    pub(crate) fn purchase(&self) -> Rows {
        // The list to order has the machines' writes.
        let has_machines = !self.plan.best.machines.is_empty();
        let last = if has_machines { "From RAM" } else { "Writes a day" };
        let row = |name: &str, answer: &Answer| {
            let of_hardware = match has_machines {
                true => answer.ram_hit_ratio().map(Cell::ratio),
                false => answer.writes_per_day().map(machines::writes),
            };
            vec![
                name.into(),
                Cell::size(answer.cache_bytes()),
                Cell::count(answer.demand.requests),
                ratio_if_any(answer, Metric::Requests),
                ratio_if_any(answer, Metric::Bytes),
                of_hardware.into(),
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
        let Plan { best, spec, .. } = self.plan;
        let prices = spec.prices?;
        // These are in the order of the cost's parts.
        let unit_prices = [
            (prices.edge_storage, "TiB a month"),
            (prices.parent_storage.unwrap_or(0.0), "TiB a month"),
            (prices.parent_transfer, "GB"),
            (prices.parent_requests, "million"),
            (prices.origin_transfer, "GB"),
            (prices.origin_requests, "million"),
            (prices.origin_p95, "Mbit/s of the 95th percentile"),
        ];
        let row = |((name, cost), (price, unit)): ((&str, f64), (f64, &str))| {
            let tier = name.strip_suffix("storage").filter(|_| !best.machines.is_empty());
            let [name, price, unit] = match tier {
                Some(tier) => [format!("{tier}machines").into(), Cell::default(), Cell::default()],
                None => [name.into(), Cell::number(price, price.to_string()), unit.into()],
            };
            vec![name, price, unit, Cell::money(cost)]
        };
        let parts =
            best.cost.parts().into_iter().zip(unit_prices).filter(|((_, cost), _)| *cost > 0.0);
        let total = vec![
            "Total".into(),
            Cell::default(),
            Cell::default(),
            Cell::money(best.monthly_cost()),
        ];
        let price = spec
            .currency
            .as_ref()
            .map_or("Price".into(), |currency| format!("Price in {currency}"));
        Some(Rows::new(&["Cost", &price, "Per", &self.a_month()], parts.map(row)).with_total(total))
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

    /// Says how a design fails the plan's goal or its limits, as in `over budget`.
    pub(crate) fn fault_of(&self, design: &Costed) -> Option<String> {
        match (&design.breach, self.plan.spec.goal) {
            _ if design.meets_goal => None,
            (Some(breach), _) => Some(machines::in_short(breach)),
            (None, Goal::Budget(_)) => Some("over budget".into()),
            (None, Goal::Reach(_) | Goal::LeastCost) => Some("misses the target".into()),
        }
    }

    pub(crate) fn alternatives(&self) -> Rows {
        let row = |(name, design): (&str, &Costed)| {
            let fault = self.fault_of(design).map_or(String::new(), |fault| format!(" ({fault})"));
            let mut cells = vec![format!("{name}{fault}").into()];
            cells.extend(design_cells(design));
            cells.extend(self.is_priced().then(|| self.cost_against_best(design)));
            cells
        };
        let a_month = self.a_month();
        let mut headings = [&["Design"][..], &DESIGN_HEADINGS].concat();
        headings.extend(self.is_priced().then_some(a_month.as_str()));
        Rows::new(&headings, self.designs().map(row))
    }

    pub(crate) fn cost_against_best(&self, design: &Costed) -> Cell {
        let mut cost = Cell::money(design.monthly_cost()).within(design.cost_interval);
        cost.text += &self.change_from_best(design);
        cost
    }

    /// The share by which a design's cost differs from the plan's, in brackets. It is empty if they are the same.
    pub(crate) fn change_from_best(&self, design: &Costed) -> String {
        let change = self.plan.extra_cost_of(design).filter(|share| share.abs() >= SAME_COST);
        change.map_or(String::new(), |share| format!(" ({:+.1}%)", 100.0 * share))
    }
}

/// Two costs that differ by a smaller share are the same to a reader.
const SAME_COST: f64 = 0.0005;

pub(crate) const DESIGN_HEADINGS: [&str; 6] =
    ["All edges", "Parent", "Hit ratio", "Byte hit ratio", "Origin peak", "Basis"];

/// It has a cell for each of [`DESIGN_HEADINGS`].
pub(crate) fn design_cells(design: &Costed) -> [Cell; 6] {
    let parent = Cell::size(design.parent_bytes);
    [
        Cell::size(design.edge_bytes()),
        if design.parent_bytes > 0 { parent } else { parent.shown_as("none".into()) },
        ratio(&design.overall, Metric::Requests),
        ratio(&design.overall, Metric::Bytes),
        peak(&design.overall),
        basis(design.overall.basis).into(),
    ]
}
