//! Looks for good designs of machines.
//!
//! Each edge has a few [options](MachineOptions). For a sum of money, a knapsack says how best to share it out
//! among the edges, which leaves that sum and the parent's machines to search. Single edges are then
//! moved too, and pairs of them if the trace is short.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use rayon::prelude::*;

use super::design::{Design, Site};
use super::error::PlanError;
use super::grid::{Grid, Rank};
use super::limits::{TOLERANCE, Utilisation};
use super::machine::Order;
use super::machine_options::{MachineOptions, exceeds_endurance};
use super::machine_parent::{EdgeTier, ParentChoices, TriedOrder};
use super::pricing::Tried;
use super::search::work_of_replay;
use super::spec::Goal;
use crate::cache::Model;
use crate::curve::knapsack::{Choice, cheapest};
use crate::post::Post;

/// The edges' money is cut into so many steps between the least and the most that they can use, and a
/// first look tries one in so many of those.
const SUMS: u64 = 96;
const SUMS_APART: usize = 16;
/// An edge is moved to so many cheaper orders, and so many dearer ones.
const NEIGHBOURS: usize = 4;
/// Once every machine has been tried as the parent, a search goes on with so many of them.
const KINDS_OF_PARENT: usize = 2;
/// With more edges than this, one hardly matters, and none is moved alone.
const MAX_MOVED_EDGES: usize = 64;
/// The moves of one search end once their parents have been tried behind so many requests in all.
const MAX_WORK: usize = 20_000_000;
/// Each move gets a parent search of its own, and pairs are moved too, if a round of that is no more work than this.
const MAX_THOROUGH_WORK: usize = 4_000_000;

pub(super) struct MachineSearch<'a> {
    pub(super) options: MachineOptions<'a>,
    pub(super) tried: Tried,
    /// The parent's utilisation in each design that has been tried with a parent.
    parent_utilisations: BTreeMap<Design, Utilisation>,
    /// The edges' orders for which the current search has already looked for a parent.
    searched: BTreeMap<Vec<Order>, Rank>,
    with_admission: bool,
    post: &'a dyn Post,
}

impl<'a> MachineSearch<'a> {
    pub(super) fn new(options: MachineOptions<'a>, post: &'a dyn Post) -> Self {
        Self {
            options,
            tried: Tried::default(),
            parent_utilisations: BTreeMap::new(),
            searched: BTreeMap::new(),
            with_admission: false,
            post,
        }
    }

    /// Searches without admission first, so that the plan can say what admission saves.
    pub(super) fn run(&mut self) -> Result<(), PlanError> {
        self.options.add_first_look()?;
        self.search_both_ways()?;
        let is_parent_worn = self.parent_utilisations.values().copied().any(exceeds_endurance);
        if self.options.add_admission()? || is_parent_worn {
            self.with_admission = true;
            self.search_both_ways()?;
        }
        Ok(())
    }

    fn search_both_ways(&mut self) -> Result<(), PlanError> {
        for parent in [None].into_iter().chain(self.options.pricing.spec.parent.iter().map(Some)) {
            self.searched.clear();
            for of_requests in self.options.pricing.shares_of_requests(parent.is_some()) {
                self.search_sums(of_requests, parent)?;
            }
            self.move_edges(parent)?;
            if self.search_parent_anew(parent)? {
                self.move_edges(parent)?;
            }
            self.try_equal_edges(parent)?;
        }
        Ok(())
    }

    fn best_behind(&self, parent: Option<&Model>) -> Option<(Design, Rank)> {
        self.tried.best(|design| (design.parent > 0) == parent.is_some())
    }

    fn allowed(&self) -> Vec<Vec<Order>> {
        let edges = 0..self.options.edges.count();
        edges.map(|edge| self.options.allowed(edge, self.with_admission)).collect()
    }

    fn search_sums(&mut self, of_requests: f64, parent: Option<&Model>) -> Result<(), PlanError> {
        let worth = self.options.pricing.worth(of_requests);
        let allowed = self.allowed();
        let choices_of = |(edge, orders): (usize, &Vec<Order>)| {
            let choice = |order: &Order| {
                let loss = self.options.get(edge, *order).steady * worth;
                let load = order.monthly_cost(&self.options.pricing.spec.machines);
                Choice { cost: loss.requests + loss.bytes, load }
            };
            orders.iter().map(choice).collect_vec()
        };
        let groups = allowed.iter().enumerate().map(choices_of).collect_vec();
        let least: f64 = groups.iter().map(|choices| choices[0].load).sum();
        let most: f64 = groups.iter().map(|choices| choices[choices.len() - 1].load).sum();
        let mut rank = |step: &usize| {
            // The steps are shortest near the least, where each machine matters most.
            let sum = least + (most - least) * (*step as f64 / SUMS as f64).powi(3);
            let chosen =
                cheapest(&groups, sum * (1.0 + TOLERANCE)).unwrap_or_else(|| vec![0; groups.len()]);
            self.rank_edges(
                allowed.iter().zip(chosen).map(|(orders, index)| orders[index]).collect(),
                parent,
            )
        };
        let starts = (0..=SUMS as usize).step_by(SUMS_APART).collect();
        Grid::new(1, SUMS, 1)
            .minimize(0..=SUMS as usize, starts, |steps| steps.iter().map(&mut rank).collect())?;
        Ok(())
    }

    /// Ranks these edges with the best parent for them, if there is to be one.
    fn rank_edges(
        &mut self,
        orders: Vec<Order>,
        parent: Option<&Model>,
    ) -> Result<Rank, PlanError> {
        if let Some(rank) = self.searched.get(&orders) {
            return Ok(*rank);
        }
        self.post.check_wanted()?;
        let tier = EdgeTier::new(&self.options, &orders);
        let trials = match parent {
            None => vec![tier.alone()],
            Some(model) => {
                let best = self.best_behind(parent).filter(|_| !self.searched.is_empty());
                let near = best.and_then(|(design, _)| design.order_of(Site::Parent));
                tier.for_a_parent()?.search_parent(&ParentChoices {
                    model,
                    machines: self.machines_for_the_parent(),
                    near,
                    with_admission: self.with_admission,
                    most_monthly: self.most_monthly(),
                })?
            }
        };
        let rank = trials
            .iter()
            .map(|trial| trial.rank)
            .min_by(Rank::order)
            .expect("a search tries its start");
        self.searched.insert(orders, rank);
        self.keep(&trials);
        Ok(rank)
    }

    /// The most that the machines of a better design than the best so far can cost.
    fn most_monthly(&self) -> f64 {
        let pricing = &self.options.pricing;
        let Some((_, best)) = self.tried.best(|_| true).filter(|(_, rank)| rank.meets_goal())
        else {
            return f64::INFINITY;
        };
        match pricing.spec.goal {
            Goal::Budget(budget) => budget,
            Goal::LeastCost | Goal::Reach(_) => best.value,
        }
    }

    /// The first edges of a search get a parent of every machine, and later ones only of those that did best.
    fn machines_for_the_parent(&self) -> Vec<usize> {
        let mut best_of: Vec<Option<Rank>> = vec![None; self.options.pricing.spec.machines.len()];
        if self.searched.is_empty() || best_of.len() <= KINDS_OF_PARENT {
            return (0..best_of.len()).collect();
        }
        for (design, rank) in &self.tried.0 {
            if let Some(best) =
                design.order_of(Site::Parent).map(|order| &mut best_of[order.machine])
            {
                *best = best.iter().copied().chain([*rank]).min_by(Rank::order);
            }
        }
        let known =
            best_of.into_iter().enumerate().filter_map(|(machine, rank)| Some((machine, rank?)));
        known
            .k_smallest_by(KINDS_OF_PARENT, |a, b| a.1.order(&b.1))
            .map(|(machine, _)| machine)
            .collect()
    }

    /// Gives the best edges a parent of every machine once more. Gives whether that found a better design.
    fn search_parent_anew(&mut self, parent: Option<&Model>) -> Result<bool, PlanError> {
        let Some((best, rank)) = self.best_behind(parent).filter(|_| parent.is_some()) else {
            return Ok(false);
        };
        self.searched.clear();
        Ok(self.rank_edges(best.edge_orders().into(), parent)? < rank)
    }

    /// Tries each design just as it is.
    pub(super) fn try_all(&mut self, designs: &[Design]) -> Result<Vec<TriedOrder>, PlanError> {
        let orders =
            designs.iter().flat_map(|design| design.edge_orders().iter().copied().enumerate());
        self.options.add(orders.collect())?;
        let trial_of = |design: &Design| {
            self.post.check_wanted()?;
            let tier = EdgeTier::new(&self.options, design.edge_orders());
            Ok(match design.order_of(Site::Parent).zip(self.options.pricing.spec.parent.as_ref()) {
                Some((order, model)) => tier.for_a_parent()?.behind(order, model)?,
                None => tier.alone(),
            })
        };
        let trials: Vec<_> =
            designs.par_iter().with_max_len(1).map(trial_of).collect::<Result<_, PlanError>>()?;
        self.keep(&trials);
        Ok(trials)
    }

    fn keep(&mut self, trials: &[TriedOrder]) {
        for TriedOrder { design, rank, parent_utilisation, .. } in trials {
            self.tried.0.insert(design.clone(), *rank);
            self.parent_utilisations
                .extend(parent_utilisation.map(|utilisation| (design.clone(), utilisation)));
        }
    }

    /// The design must have been tried.
    pub(super) fn utilisation(&self, design: &Design, site: Site) -> Option<Utilisation> {
        match site {
            Site::Edge(edge) => Some(self.options.get(edge, design.order_of(site)?).utilisation),
            Site::Parent => self.parent_utilisations.get(design).copied(),
        }
    }

    fn move_edges(&mut self, parent: Option<&Model>) -> Result<(), PlanError> {
        let count = self.options.edges.count();
        let work_of_try = work_of_replay(self.options.edges.trace.arrivals.len(), parent);
        let mut work = 0;
        while let Some((best, rank)) =
            self.best_behind(parent).filter(|_| work < MAX_WORK && count <= MAX_MOVED_EDGES)
        {
            let has_new_options = self.options.add_around(best.edge_orders())?;
            let neighbours = self.neighbours(best.edge_orders());
            let singles: usize = neighbours.iter().map(Vec::len).sum();
            work += singles.max(1) * work_of_try;
            self.combine(&best, &neighbours, parent)?;
            let has_improved =
                |search: &Self| search.best_behind(parent).is_some_and(|(_, now)| now < rank);
            let pairs = singles * singles / 2;
            if !has_improved(self) && pairs * work_of_try <= MAX_THOROUGH_WORK {
                work += pairs * work_of_try;
                self.move_pairs(best.edge_orders(), &neighbours, parent)?;
            }
            if !has_improved(self) && !has_new_options {
                break;
            }
        }
        Ok(())
    }

    /// For each edge, the orders that are nearest in price to its own and miss less than any cheaper one.
    fn neighbours(&self, orders: &[Order]) -> Vec<Vec<Order>> {
        let price = |order: &Order| order.monthly_cost(&self.options.pricing.spec.machines);
        let of_edge = |(edge, mut allowed): (usize, Vec<Order>)| {
            let mut least = [f64::INFINITY; 2];
            allowed.retain(|order| {
                let fetched = self.options.get(edge, *order).steady;
                let is_better = fetched.requests < least[0] || fetched.bytes < least[1];
                least = [least[0].min(fetched.requests), least[1].min(fetched.bytes)];
                is_better && *order != orders[edge]
            });
            let dearer = allowed.partition_point(|order| price(order) < price(&orders[edge]));
            allowed
                .into_iter()
                .take(dearer + NEIGHBOURS)
                .skip(dearer.saturating_sub(NEIGHBOURS))
                .collect()
        };
        self.allowed().into_iter().enumerate().map(of_edge).collect()
    }

    /// Tries each move alone, and then the best ones together.
    fn combine(
        &mut self,
        best: &Design,
        neighbours: &[Vec<Order>],
        parent: Option<&Model>,
    ) -> Result<(), PlanError> {
        let machines = &self.options.pricing.spec.machines;
        let moved = |site: Site, new: Order| {
            best.reordered(machines, |other, old| if other == site { new } else { old })
        };
        let of_edge = |(edge, orders): (usize, &Vec<Order>)| {
            orders.iter().map(|order| moved(Site::Edge(edge), *order)).collect_vec()
        };
        let mut groups = neighbours.iter().enumerate().map(of_edge).collect_vec();
        // The parent is one more group, whose changes pay for the edges' under a target or a budget.
        groups.extend(best.order_of(Site::Parent).map(|order| {
            let step = order.count.div_ceil(10);
            let counts = [order.count.saturating_sub(step), order.count + step];
            counts.map(|count| moved(Site::Parent, order.with_count(count))).into()
        }));
        let trials = self.try_all(&[&[best.clone()][..], &groups.concat()].concat())?;
        let mut of_moves = trials[1..].iter();
        let within_limits = |designs: &Vec<Design>| {
            let own = of_moves.by_ref().take(designs.len());
            own.filter(|trial| trial.rank.overload <= trials[0].rank.overload)
                .map(|trial| (&trial.design, trial.flows))
                .collect_vec()
        };
        let groups = groups.iter().map(within_limits).collect_vec();
        let mut orders = best.edge_orders().to_vec();
        for moved in self.options.pricing.best_changes((best, &trials[0].flows), &groups) {
            let changed = moved
                .edge_orders()
                .iter()
                .zip(best.edge_orders())
                .positions(|(new, old)| new != old);
            changed.for_each(|edge| orders[edge] = moved.orders[edge]);
        }
        self.rank_edges(orders, parent)?;
        if let Some((single, _)) = self.best_behind(parent) {
            self.rank_edges(single.edge_orders().into(), parent)?;
        }
        Ok(())
    }

    /// Makes each move, and each pair of moves, with the best parent for it.
    fn move_pairs(
        &mut self,
        orders: &[Order],
        neighbours: &[Vec<Order>],
        parent: Option<&Model>,
    ) -> Result<(), PlanError> {
        let edges = neighbours.iter().enumerate();
        let moves = edges.flat_map(|(edge, orders)| orders.iter().map(move |order| (edge, *order)));
        for pair in moves.combinations_with_replacement(2) {
            let mut moved = orders.to_vec();
            pair.into_iter().for_each(|(edge, order)| moved[edge] = order);
            self.rank_edges(moved, parent)?;
        }
        Ok(())
    }

    /// Gives all edges the order that one of them has in the best design, for each such that suits them all.
    fn try_equal_edges(&mut self, parent: Option<&Model>) -> Result<(), PlanError> {
        let Some((best, _)) = self.best_behind(parent) else { return Ok(()) };
        let count = self.options.edges.count();
        let orders: BTreeSet<_> = best.edge_orders().iter().copied().collect();
        let machines = &self.options.pricing.spec.machines;
        let by_price = orders
            .into_iter()
            .sorted_by(|a, b| b.monthly_cost(machines).total_cmp(&a.monthly_cost(machines)));
        for order in by_price.take(NEIGHBOURS) {
            self.options.add((0..count).map(|edge| (edge, order)).collect())?;
            if (0..count).all(|edge| self.options.get(edge, order).utilisation.overload() == 0.0) {
                self.rank_edges(vec![order; count], parent)?;
            }
        }
        Ok(())
    }
}
