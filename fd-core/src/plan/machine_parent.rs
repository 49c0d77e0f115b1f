//! The parent of a design of machines, on the search's trace.

use rayon::prelude::*;

use super::design::{Design, Site};
use super::edges::EdgeRun;
use super::error::PlanError;
use super::fetched::{Meter, WarmPart};
use super::forecasts::{FromEdges, IntervalEnd};
use super::grid::{Grid, Rank};
use super::limits::{SiteLoad, Utilisation};
use super::machine::{MAX_MACHINES, Order};
use super::machine_options::{
    MachineOptions, can_add_admission, exceeds_endurance, most_to_try, spaced,
};
use super::parent::{ACCESSES_AT_ONCE, Parent, pass_on};
use super::pricing::Flows;
use super::servers::{Layout, Outcomes};
use crate::cache::Model;
use crate::trace::{ReplayError, Use};
use crate::traffic::{Series, Traffic};

/// What a design does on the trace.
#[derive(Clone, Debug)]
pub(super) struct TriedOrder {
    pub(super) design: Design,
    pub(super) flows: Flows,
    pub(super) rank: Rank,
    pub(super) parent_utilisation: Option<Utilisation>,
}

/// What the search for a parent may try.
pub(super) struct ParentChoices<'a> {
    pub(super) model: &'a Model,
    /// The machines to try, as indexes among the plan's machines.
    pub(super) machines: Vec<usize>,
    /// The search begins with as much storage as this order has. With `None`, it first looks at all
    /// counts.
    pub(super) near: Option<Order>,
    pub(super) with_admission: bool,
    /// A design whose machines cost more than this cannot be the best.
    pub(super) most_monthly: f64,
}

/// Some edges, with what they ask of any parent.
pub(super) struct EdgeTier<'a> {
    options: &'a MachineOptions<'a>,
    orders: &'a [Order],
    fetched: FromEdges,
    /// This is what they are estimated to fetch beyond what the trace's own do.
    unseen: Traffic<f64>,
    overload: f64,
    /// The uses that reach the parent. Like the peak below, they are worked out only if there is a
    /// parent.
    uses: Vec<Use>,
    peak_bits_per_second: f64,
}

impl<'a> EdgeTier<'a> {
    /// Each edge must have its order among the options.
    pub(super) fn new(options: &'a MachineOptions<'a>, orders: &'a [Order]) -> Self {
        let each = || orders.iter().enumerate().map(|(edge, order)| options.get(edge, *order));
        let measured = each().map(|option| (option.run.cache_bytes, option.measured));
        let fetched = options.edges.forecasts.of_edges(measured, IntervalEnd::Middle);
        Self {
            options,
            orders,
            fetched,
            unseen: fetched.measured - each().map(|option| option.run.fetched.as_floats()).sum(),
            overload: each().map(|option| option.utilisation.overload()).sum(),
            uses: Vec::new(),
            peak_bits_per_second: 0.0,
        }
    }

    pub(super) fn for_a_parent(mut self) -> Result<Self, ReplayError> {
        let spec = self.options.pricing.spec;
        if spec.machines.iter().any(|machine| machine.link_bits_per_second.is_some()) {
            self.peak_bits_per_second = self.by_period().peak_and_p95().0 * spec.growth;
        }
        let runs = self.runs();
        pass_on(&self.options.edges, &runs, |uses| {
            self.uses.extend(uses);
            Ok(())
        })?;
        Ok(self)
    }

    fn runs(&self) -> Vec<&'a EdgeRun> {
        let each = self.orders.iter().enumerate();
        each.map(|(edge, order)| &self.options.get(edge, *order).run).collect()
    }

    /// A sample's own periods are too noisy for a peak, so the edges' curves stand in for those.
    fn by_period(&self) -> Series {
        let MachineOptions { edges, .. } = self.options;
        let runs = self.runs();
        let sizes: Vec<_> = runs.iter().map(|run| run.cache_bytes).collect();
        match edges.trace.is_sample.then(|| edges.estimated_by_period(&sizes)).flatten() {
            Some(series) => series.scaled(self.fetched.measured.factor_from(edges.fetched(&sizes))),
            None => edges.by_period(&runs),
        }
    }

    pub(super) fn alone(&self) -> TriedOrder {
        let MachineOptions { edges, pricing, .. } = self.options;
        let design = Design::of_orders(self.orders, None, &pricing.spec.machines);
        let p95 = pricing.p95_if_priced(|| self.by_period());
        let flows = edges.forecasts.flows(self.fetched, 0, self.fetched.measured, p95);
        TriedOrder {
            rank: pricing.rank(&design, &flows, self.overload),
            design,
            flows,
            parent_utilisation: None,
        }
    }

    pub(super) fn behind(&self, order: Order, model: &Model) -> Result<TriedOrder, ReplayError> {
        let MachineOptions { edges, pricing, .. } = self.options;
        let mut servers = self.options.servers(order, model);
        let mut meter = Meter::new(WarmPart::of(edges.window), edges.trace.is_sample);
        let mut outcomes = Outcomes::default();
        for uses in self.uses.chunks(ACCESSES_AT_ONCE) {
            servers.serve(uses, edges.trace.object_bound, &edges.trace.ids, &mut outcomes)?;
            meter.add(&outcomes.accesses, &outcomes.served);
        }
        let run = meter.finish();
        let design = Design::of_orders(self.orders, Some(order), &pricing.spec.machines);
        let p95 = pricing.p95_if_priced(|| run.series(self.unseen, edges.window));
        let flows =
            edges.forecasts.flows(self.fetched, design.parent, run.fetched(self.unseen), p95);
        let written_bytes = servers.device_use.written_bytes as f64;
        let model = Layout::of_order(order, model, pricing.spec).model;
        let written_bytes = edges.forecasts.most_written(Site::Parent, &model, written_bytes);
        let utilisation = pricing.spec.utilisation(&SiteLoad {
            site: Site::Parent,
            cache_bytes: design.parent,
            order: Some(order),
            demand: flows.from_edges,
            fetched: flows.origin,
            peak_bits_per_second: self.peak_bits_per_second,
            writes_per_day: pricing.writes_per_day(written_bytes, design.parent),
        });
        let rank = pricing.rank(&design, &flows, self.overload + utilisation.overload());
        Ok(TriedOrder { design, flows, rank, parent_utilisation: Some(utilisation) })
    }

    /// Looks for the best count of each machine, and gives all that it tried.
    pub(super) fn search_parent(
        &self,
        choices: &ParentChoices<'_>,
    ) -> Result<Vec<TriedOrder>, PlanError> {
        let of_machine = |machine: &usize| {
            let plain = Order { machine: *machine, adds_admission: false, count: 1 };
            let mut trials = self.search_count(plain, choices)?;
            let is_any_worn =
                trials.iter().any(|trial| trial.parent_utilisation.is_some_and(exceeds_endurance));
            if choices.with_admission && is_any_worn && can_add_admission(choices.model) {
                trials.extend(self.search_count(Order { adds_admission: true, ..plain }, choices)?);
            }
            Ok::<_, PlanError>(trials)
        };
        let trials = choices.machines.par_iter().map(of_machine).collect::<Result<Vec<_>, _>>()?;
        Ok(trials.concat())
    }

    fn search_count(
        &self,
        order: Order,
        choices: &ParentChoices<'_>,
    ) -> Result<Vec<TriedOrder>, PlanError> {
        let ParentChoices { model, near, most_monthly, .. } = *choices;
        let MachineOptions { edges, pricing, .. } = self.options;
        let machines = &pricing.spec.machines;
        let machine = &machines[order.machine];
        let fewest = pricing.spec.fewest_for(machine, self.peak_bits_per_second).min(MAX_MACHINES);
        let for_room = Parent::largest_useful(edges, model).div_ceil(machine.disk_bytes);
        let if_all_written =
            pricing.writes_per_day(self.fetched.measured.bytes, machine.disk_bytes);
        let for_writes =
            machine.writes_per_day.map_or(0.0, |most| if_all_written / most).ceil() as u64;
        let of_edges: f64 = self.orders.iter().map(|order| order.monthly_cost(machines)).sum();
        let affordable = ((most_monthly - of_edges) / machine.monthly) as u64;
        let most = most_to_try(fewest, for_room.max(for_writes).min(affordable));
        let starts: Vec<_> = match near {
            Some(near) => vec![near.bytes(machines).div_ceil(machine.disk_bytes)],
            None => spaced(fewest, most).step_by(2).chain([most]).collect(),
        };
        let counts = Grid::new(1, most, 1);
        let starts = starts.into_iter().map(|count| counts.index_of(count)).collect();
        let mut trials = Vec::new();
        counts.minimize(counts.index_of(fewest)..=counts.last_index(), starts, |indexes| {
            let behind = |index: &usize| self.behind(order.with_count(counts.size(*index)), model);
            let new: Vec<_> =
                indexes.par_iter().with_max_len(1).map(behind).collect::<Result<_, _>>()?;
            let ranks = new.iter().map(|trial| trial.rank).collect();
            trials.extend(new);
            Ok::<_, PlanError>(ranks)
        })?;
        Ok(trials)
    }
}
