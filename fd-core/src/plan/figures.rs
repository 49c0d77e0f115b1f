//! What each finalist did on every request, as answers: on the logs as they are, and in the long run.

use super::design::{Design, Site};
use super::fetched::Fetched;
use super::finalists::Finalists;
use super::forecasts::{Forecasts, IntervalEnd};
use super::servers::Layout;
use super::spec::PlanSpec;
use crate::base::Interval;
use crate::curve::{Answer, Basis, Devices, Errors, Fleet, MissCurve, Reach};
use crate::trace::Shards;
use crate::traffic::{DeviceUse, Series, Traffic, Window};

pub(super) struct FinalistFigures<'a> {
    pub(super) spec: &'a PlanSpec,
    pub(super) finalists: &'a Finalists,
    pub(super) window: &'a Window,
    pub(super) shards: Shards,
    /// There is one for each design.
    pub(super) fetched: Vec<Fetched>,
    /// If the logs were sampled, the edges' figures are read off the same curves as those of `size`.
    pub(super) estimates: Option<&'a [MissCurve]>,
    pub(super) forecasts: &'a Forecasts,
}

/// What one design does.
#[derive(Clone)]
pub(super) struct Tiers {
    /// Each edge's answer, with totals only.
    pub(super) each_edge: Vec<Answer>,
    pub(super) at_edges: Answer,
    pub(super) overall: Answer,
    pub(super) parent_devices: Option<Devices>,
    is_parent_filling: bool,
}

pub(super) struct Replayed {
    pub(super) tiers: Tiers,
    /// What the edges fetch and what the origin gets, in each period.
    pub(super) from_edges: Series,
    pub(super) origin: Series,
}

impl FinalistFigures<'_> {
    pub(super) fn replayed(&self, index: usize) -> Replayed {
        let design = &self.finalists.designs[index];
        let each_edge: Vec<_> =
            (0..design.edges.len()).map(|edge| self.of_edge(edge, index)).collect();
        let (mut at_edges, from_edges) = self.at_edges(index, &each_edge);
        at_edges.devices = all_devices(each_edge.iter().map(|edge| edge.devices));
        if design.parent == 0 {
            let tiers = Tiers {
                each_edge,
                overall: at_edges.clone(),
                at_edges,
                parent_devices: None,
                is_parent_filling: false,
            };
            return Replayed { tiers, origin: from_edges.clone(), from_edges };
        }
        let Fetched { from_edges: of_replay, at_parent, .. } = &self.fetched[index];
        let unseen: Traffic<f64> = at_edges.origin - of_replay.total().as_floats();
        let origin = at_parent.series(unseen, self.window);
        let sizes = [&design.edges[..], &[design.parent]].concat();
        let mut overall =
            Answer::replayed(sizes, at_edges.demand, at_parent.fetched(unseen), &origin);
        overall.basis = at_edges.basis.and(self.basis_of(design, Site::Parent));
        let is_parent_filling = 2 * at_parent.filling_shards >= self.shards.count();
        overall.set_still_filling(at_edges.is_still_filling() || is_parent_filling);
        let parent_devices = Some(self.devices(design, Site::Parent, at_parent.device_use));
        overall.devices = all_devices([at_edges.devices, parent_devices]);
        Replayed {
            tiers: Tiers { each_edge, at_edges, overall, parent_devices, is_parent_filling },
            from_edges,
            origin,
        }
    }

    /// A machine is replayed as it is, unless it lies across several of the job's shards.
    fn basis_of(&self, design: &Design, site: Site) -> Basis {
        match design.order_of(site) {
            Some(order) if !order.count.is_multiple_of(self.shards.count()) => Basis::Estimated,
            Some(_) if self.estimates.is_some() => Basis::Sampled,
            Some(_) | None => Basis::Simulated,
        }
    }

    fn devices(&self, design: &Design, site: Site, sums: DeviceUse) -> Devices {
        let layout = Layout::of(design, site, self.spec, self.shards);
        Devices::of(sums, layout.is_some_and(|layout| layout.model.ram > 0))
    }

    /// The curves know nothing of machines, so a sample of those has its own misses and the true demand.
    fn curves_for(&self, design: &Design) -> Option<&[MissCurve]> {
        self.estimates.filter(|_| design.orders.is_empty())
    }

    /// The full answer for all the edges together, and what they fetch in each period.
    fn at_edges(&self, index: usize, each_edge: &[Answer]) -> (Answer, Series) {
        let design = &self.finalists.designs[index];
        let fleet = self
            .curves_for(design)
            .map(|curves| Fleet::new(curves.iter().collect(), Errors::Alike));
        if let Some(fleet) = fleet
            && let Some((by_period, _)) = fleet.origin_by_period(&design.edges)
        {
            return (fleet.answer(&design.edges), by_period);
        }
        let Fetched { from_edges, filling_requests, .. } = &self.fetched[index];
        let demand = each_edge.iter().map(|edge| edge.demand).sum();
        let by_period = from_edges.series(self.window);
        let mut answer = Answer::replayed(
            design.edges.clone(),
            demand,
            from_edges.total().as_floats(),
            &by_period,
        );
        answer.basis = each_edge.iter().map(|edge| edge.basis).fold(answer.basis, Basis::and);
        answer
            .set_still_filling(2 * filling_requests >= self.fetched[0].from_edges.total().requests);
        (answer, by_period)
    }

    fn of_edge(&self, edge: usize, index: usize) -> Answer {
        let design = &self.finalists.designs[index];
        let size = design.edges[edge];
        let fetched_in = |index: usize| {
            self.fetched[index].from_each_edge.get(&edge).copied().unwrap_or_default()
        };
        let answer = match self.curves_for(design) {
            Some(curves) => Fleet::of_one(&curves[edge]).at(size),
            None => Answer {
                sizes: vec![size],
                demand: self
                    .estimates
                    .map_or(fetched_in(0).as_floats(), |curves| curves[edge].demand),
                origin: fetched_in(index).as_floats(),
                basis: self.basis_of(design, Site::Edge(edge)),
                ..Answer::default()
            },
        };
        let device_use =
            self.fetched[index].device_use_of_each_edge.get(&edge).copied().unwrap_or_default();
        Answer {
            seconds: self.window.seconds(),
            gap_seconds: self.window.gap_seconds(),
            devices: Some(self.devices(design, Site::Edge(edge), device_use)),
            ..answer
        }
    }

    /// What the design does once it has run for long.
    pub(super) fn steady(&self, design: &Design, replayed: &Tiers) -> Tiers {
        let reach_of = |site: Site| self.forecasts.reach(site, design.size_of(site));
        let asked = || {
            replayed.each_edge.iter().enumerate().filter(|(_, answer)| answer.demand.requests > 0.0)
        };
        let of_edges =
            asked().filter_map(|(edge, _)| reach_of(Site::Edge(edge))).reduce(Reach::and);
        let of_both =
            of_edges.into_iter().chain(reach_of(Site::Parent).filter(|_| design.parent > 0));
        let of_edge = |edge: usize, end: IntervalEnd| {
            replayed.each_edge[edge].origin
                * self.forecasts.factor(Site::Edge(edge), design.edges[edge], end)
        };
        let measured =
            || design.edges.iter().copied().zip(replayed.each_edge.iter().map(|edge| edge.origin));
        let from_edges = |end: IntervalEnd| self.forecasts.of_edges(measured(), end);
        let origin = |end: IntervalEnd| {
            self.forecasts.origin(from_edges(end), design.parent, replayed.overall.origin, end)
        };
        let steady_edge =
            |(edge, answer)| forecast(answer, reach_of(Site::Edge(edge)), |end| of_edge(edge, end));
        let each_edge: Vec<_> = replayed.each_edge.iter().enumerate().map(steady_edge).collect();
        let mut at_edges = forecast(&replayed.at_edges, of_edges, |end| from_edges(end).steady);
        let mut overall = forecast(&replayed.overall, of_both.reduce(Reach::and), origin);

        let fewer_writes = overall.origin.factor_from(replayed.overall.origin).bytes;
        let parent_devices =
            replayed.parent_devices.map(|devices| devices.with_writes_times(fewer_writes));
        at_edges.devices = all_devices(each_edge.iter().map(|edge| edge.devices));
        overall.devices = all_devices([at_edges.devices, parent_devices]);

        // A cache that was filling and has no forecast is still understated.
        let are_forecast = each_edge.iter().filter(|edge| edge.reach.is_some());
        let forecast_requests: f64 = are_forecast.map(|edge| edge.demand.requests).sum();
        at_edges.set_still_filling(
            at_edges.is_still_filling() && 2.0 * forecast_requests < at_edges.demand.requests,
        );
        let is_parent_filling = replayed.is_parent_filling && reach_of(Site::Parent).is_none();
        overall.set_still_filling(at_edges.is_still_filling() || is_parent_filling);
        Tiers { each_edge, at_edges, overall, parent_devices, is_parent_filling }
    }
}

fn all_devices(each: impl IntoIterator<Item = Option<Devices>>) -> Option<Devices> {
    each.into_iter().flatten().reduce(Devices::and)
}

/// With no reach, nothing is forecast, and it is the measured answer.
fn forecast(
    measured: &Answer,
    reach: Option<Reach>,
    origin_at: impl Fn(IntervalEnd) -> Traffic<f64>,
) -> Answer {
    if reach.is_none() {
        return measured.clone();
    }
    let [low, origin, high] =
        [IntervalEnd::Low, IntervalEnd::Middle, IntervalEnd::High].map(origin_at);
    let interval = |metric| Interval {
        low: low[metric].min(origin[metric]),
        high: high[metric].max(origin[metric]),
    };
    let factor = origin.factor_from(measured.origin).bytes;
    let answer = Answer {
        origin,
        origin_interval: Some(Traffic::from_fn(interval)),
        basis: Basis::Forecast,
        devices: measured.devices.map(|devices| devices.with_writes_times(factor)),
        reach,
        ..measured.clone()
    };
    answer.with_forecast_load(factor)
}
