//! The orders that each edge may have, and what it does with each on the search's trace.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use rayon::prelude::*;

use super::design::Site;
use super::edges::{EdgeRun, Edges};
use super::error::PlanError;
use super::fetched::WarmPart;
use super::forecasts::IntervalEnd;
use super::limits::{Limit, SiteLoad, Utilisation};
use super::machine::{MAX_MACHINES, Order};
use super::parent::ACCESSES_AT_ONCE;
use super::pricing::Pricing;
use super::servers::{Layout, Outcomes, ReplayScope, Servers};
use crate::cache::{Model, Served};
use crate::trace::{ReplayError, Shards};
use crate::traffic::Traffic;

/// A first look has counts that rise by this share, and so has all the small ones.
const COUNT_SPACING: f64 = 0.3;

pub(super) struct EdgeOption {
    pub(super) run: EdgeRun,
    /// What it fetches in the warm part, and in the long run.
    pub(super) measured: Traffic<f64>,
    pub(super) steady: Traffic<f64>,
    pub(super) utilisation: Utilisation,
}

pub(super) struct MachineOptions<'a> {
    pub(super) edges: Edges<'a>,
    pub(super) pricing: Pricing<'a>,
    /// There is one of each of these for each edge.
    client_peaks: Vec<f64>,
    options: Vec<BTreeMap<Order, EdgeOption>>,
}

impl<'a> MachineOptions<'a> {
    pub(super) fn new(edges: Edges<'a>, pricing: Pricing<'a>, client_peaks: Vec<f64>) -> Self {
        let options = client_peaks.iter().map(|_| BTreeMap::new()).collect();
        Self { edges, pricing, client_peaks, options }
    }

    /// The option must have been [added](Self::add).
    pub(super) fn get(&self, edge: usize, order: Order) -> &EdgeOption {
        &self.options[edge][&order]
    }

    /// The edge's orders that are within its limits, by rising price. If none is, it gives the nearest.
    pub(super) fn allowed(&self, edge: usize, with_admission: bool) -> Vec<Order> {
        let options =
            self.options[edge].iter().filter(|(order, _)| with_admission || !order.adds_admission);
        let least =
            options.clone().map(|(_, option)| option.utilisation.overload()).fold(1.0, f64::min);
        let allowed = options.filter(|(_, option)| option.utilisation.overload() <= least);
        let price = |order: &Order| order.monthly_cost(&self.pricing.spec.machines);
        allowed.map(|(order, _)| *order).sorted_by(|a, b| price(a).total_cmp(&price(b))).collect()
    }

    /// Gives each edge some counts of each machine, from the fewest that carry its peak to the most that
    /// are of any use.
    pub(super) fn add_first_look(&mut self) -> Result<(), PlanError> {
        let spec = self.pricing.spec;
        let mut wanted = Vec::new();
        for edge in 0..self.edges.count() {
            for (index, machine) in spec.machines.iter().enumerate() {
                let by_link = spec.fewest_for(machine, self.client_peaks[edge] * spec.growth);
                let fewest = by_link.max(spec.least_edge_bytes.div_ceil(machine.disk_bytes));
                let for_room = self.edges.largest_useful[edge].div_ceil(machine.disk_bytes);
                let most = most_to_try(fewest, for_room);
                let first = Order { machine: index, adds_admission: false, count: 1 };
                wanted.extend(
                    spaced(fewest.min(most), most).map(|count| (edge, first.with_count(count))),
                );
            }
        }
        self.add(wanted)?;
        self.add_thresholds()
    }

    /// Tries admission wherever an order would wear its disks out. Gives whether there is any such.
    pub(super) fn add_admission(&mut self) -> Result<bool, PlanError> {
        if !can_add_admission(self.edges.model) {
            return Ok(false);
        }
        let worn = self.all().filter(|(.., option)| exceeds_endurance(option.utilisation));
        let wanted = worn
            .map(|(edge, order, _)| (edge, Order { adds_admission: true, ..order }))
            .collect_vec();
        let is_any = !wanted.is_empty();
        self.add(wanted)?;
        self.add_thresholds()?;
        Ok(is_any)
    }

    fn all(&self) -> impl Iterator<Item = (usize, Order, &EdgeOption)> + Clone {
        let edges = self.options.iter().enumerate();
        edges.flat_map(|(edge, options)| {
            options.iter().map(move |(order, option)| (edge, *order, option))
        })
    }

    /// Finds, for each edge and machine, the count from which that is within the limits.
    fn add_thresholds(&mut self) -> Result<(), PlanError> {
        loop {
            let mut wanted = Vec::new();
            let mut options = self.all().peekable();
            while let Some((edge, order, option)) = options.next() {
                let next = options
                    .peek()
                    .filter(|next| (next.0, next.1.with_count(order.count)) == (edge, order));
                let count = match next {
                    _ if option.utilisation.overload() == 0.0 => continue,
                    Some((_, more, next)) if next.utilisation.overload() == 0.0 => {
                        order.count.midpoint(more.count)
                    }
                    // More machines share the writes, even where their room is of no use.
                    None if exceeds_endurance(option.utilisation) && !order.adds_admission => {
                        (order.count as f64 * option.utilisation.share).ceil() as u64
                    }
                    Some(_) | None => continue,
                };
                wanted.push((edge, order.with_count(count)));
            }
            drop(options);
            if !self.add(wanted)? {
                return Ok(());
            }
        }
    }

    /// Adds the counts half way from each of these orders to those on both sides. Gives whether any is new.
    pub(super) fn add_around(&mut self, orders: &[Order]) -> Result<bool, PlanError> {
        let mut wanted = Vec::new();
        for (edge, order) in orders.iter().enumerate() {
            let known = &self.options[edge];
            let fewer = known.range(order.with_count(1)..*order).next_back();
            let more = known.range(*order..=order.with_count(MAX_MACHINES)).nth(1);
            let between =
                fewer.into_iter().chain(more).map(|(other, _)| order.count.midpoint(other.count));
            wanted.extend(between.map(|count| (edge, order.with_count(count))));
        }
        self.add(wanted)
    }

    /// Gives whether any of them is new.
    pub(super) fn add(&mut self, wanted: Vec<(usize, Order)>) -> Result<bool, PlanError> {
        let new =
            wanted.into_iter().filter(|(edge, order)| !self.options[*edge].contains_key(order));
        let new = Vec::from_iter(new.collect::<BTreeSet<_>>());
        if self.edges.trace.is_sample {
            let machines = &self.pricing.spec.machines;
            self.edges.simulate_all(new.iter().map(|(edge, order)| (*edge, order.bytes(machines))));
        }
        let simulate = |(edge, order): &(usize, Order)| self.simulate(*edge, *order);
        let options: Vec<_> =
            new.par_iter().with_max_len(1).map(simulate).collect::<Result<_, _>>()?;
        for ((edge, order), option) in new.iter().zip(options) {
            self.options[*edge].insert(*order, option);
        }
        Ok(!new.is_empty())
    }

    /// The machines of an order, as near as the trace can show them.
    pub(super) fn servers(&self, order: Order, model: &Model) -> Servers {
        let trace = self.edges.trace;
        let layout = Layout::of_order(order, model, self.pricing.spec);
        let warm = WarmPart::of(self.edges.window);
        let scope = ReplayScope { shard: 0, shards: Shards::ONE, rules: trace.rules, warm };
        Servers::new(&if trace.is_sample { layout.pooled() } else { layout }, scope)
    }

    fn simulate(&self, number: usize, order: Order) -> Result<EdgeOption, ReplayError> {
        let spec = self.pricing.spec;
        let edge = &self.edges.trace.edges[number];
        let mut servers = self.servers(order, self.edges.model);
        let mut outcomes = Outcomes::default();
        let mut verdicts = Vec::with_capacity(edge.uses.len());
        for uses in edge.uses.chunks(ACCESSES_AT_ONCE) {
            servers.serve(uses, edge.object_bound, &edge.ids, &mut outcomes)?;
            verdicts.extend(&outcomes.served);
        }
        let mut verdicts = verdicts.into_iter();
        let cache_bytes = order.bytes(&spec.machines);
        let run = self.edges.run_of(edge, cache_bytes, |accesses, served| {
            let next = accesses.iter().map(|access| access.is_request().then(|| verdicts.next()));
            *served = next.map(|verdict| verdict.flatten().unwrap_or(Served::Bypassed)).collect();
        });

        // A sample errs for these machines as it does for one cache of their size, whose truth is known.
        let mut correction = Traffic::from_fn(|_| 1.0);
        if self.edges.trace.is_sample {
            let of_sample = self.edges.run(number, cache_bytes).fetched.as_floats();
            correction = self.edges.fetched_at(number, cache_bytes).factor_from(of_sample);
        }
        let site = Site::Edge(number);
        let measured = run.fetched.as_floats() * correction;
        let steady = measured * self.edges.forecasts.factor(site, cache_bytes, IntervalEnd::Middle);
        let written_bytes = servers.device_use.written_bytes as f64 * correction.bytes;
        let model = Layout::of_order(order, self.edges.model, spec).model;
        let written_bytes = self.edges.forecasts.most_written(site, &model, written_bytes);
        let utilisation = spec.utilisation(&SiteLoad {
            site,
            cache_bytes,
            order: Some(order),
            demand: self.edges.fetched_at(number, 0),
            fetched: steady,
            peak_bits_per_second: self.client_peaks[number] * spec.growth,
            writes_per_day: self.pricing.writes_per_day(written_bytes, cache_bytes),
        });
        Ok(EdgeOption { run, measured, steady, utilisation })
    }
}

pub(super) fn exceeds_endurance(utilisation: Utilisation) -> bool {
    utilisation.limit == Limit::Endurance && utilisation.overload() > 0.0
}

/// A model that already turns first requests away gains nothing by it.
pub(super) fn can_add_admission(model: &Model) -> bool {
    model.admit.get() == 1 && model.min_uses.get() == 1
}

/// Rising counts from `fewest` to `most`, both included.
pub(super) fn spaced(fewest: u64, most: u64) -> impl Iterator<Item = u64> {
    let next = move |count: &u64| {
        let step = ((*count as f64 * COUNT_SPACING) as u64).max(1);
        (*count < most).then(|| (count + step).min(most))
    };
    std::iter::successors(Some(fewest), next)
}

/// A few more than are needed allow for the machine that the hash gives the most.
pub(super) fn most_to_try(fewest: u64, needed: u64) -> u64 {
    needed.saturating_add(needed / 8 + 1).max(fewest).min(MAX_MACHINES)
}
