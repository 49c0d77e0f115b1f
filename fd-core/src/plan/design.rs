//! What a plan chooses.

use serde::{Deserialize, Serialize};

use super::machine::{Machine, Order};
use crate::base::sizes::total_size;

/// A size for each edge, and one for the parent, which is 0 if there is none.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) struct Design {
    pub(super) edges: Vec<u64>,
    pub(super) parent: u64,
    /// In a plan of machines, each edge's order, and then the parent's if there is a parent.
    pub(super) orders: Vec<Order>,
}

/// An edge by its number, or the parent.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Site {
    Edge(usize),
    Parent,
}

impl Design {
    pub(super) fn of_sizes(edges: Vec<u64>, parent: u64) -> Self {
        Self { edges, parent, orders: Vec::new() }
    }

    pub(super) fn of_orders(edges: &[Order], parent: Option<Order>, machines: &[Machine]) -> Self {
        Self {
            edges: edges.iter().map(|order| order.bytes(machines)).collect(),
            parent: parent.map_or(0, |order| order.bytes(machines)),
            orders: edges.iter().copied().chain(parent).collect(),
        }
    }

    pub(super) fn sites(&self) -> impl Iterator<Item = Site> + use<> {
        (0..self.edges.len()).map(Site::Edge).chain((self.parent > 0).then_some(Site::Parent))
    }

    pub(super) fn size_of(&self, site: Site) -> u64 {
        match site {
            Site::Edge(edge) => self.edges[edge],
            Site::Parent => self.parent,
        }
    }

    pub(super) fn order_of(&self, site: Site) -> Option<Order> {
        match site {
            Site::Edge(edge) => self.orders.get(edge).copied(),
            Site::Parent => self.orders.get(self.edges.len()).copied(),
        }
    }

    pub(super) fn edge_orders(&self) -> &[Order] {
        self.orders.get(..self.edges.len()).unwrap_or_default()
    }

    /// A copy of the design in which `change` has been applied to each site's order.
    pub(super) fn reordered(
        &self,
        machines: &[Machine],
        change: impl Fn(Site, Order) -> Order,
    ) -> Self {
        let orders: Vec<_> =
            self.sites().zip(&self.orders).map(|(site, order)| change(site, *order)).collect();
        let (edges, parent) = orders.split_at(self.edges.len());
        Self::of_orders(edges, parent.first().copied(), machines)
    }

    pub(super) fn total_bytes(&self) -> u64 {
        total_size(self.edges.iter().copied().chain([self.parent]))
    }

    pub(super) fn has_equal_edges(&self) -> bool {
        let orders = self.edge_orders();
        self.edges.len() > 1
            && self.edges.iter().all(|size| *size == self.edges[0])
            && orders.iter().all(|order| order.machine == orders[0].machine)
    }

    pub(super) fn adds_admission(&self) -> bool {
        self.orders.iter().any(|order| order.adds_admission)
    }

    /// Scales a design of sizes by `factor`. A cache that has any storage keeps at least one step
    /// of it.
    pub(super) fn scaled(&self, factor: f64, step_bytes: u64) -> Self {
        if factor == 1.0 {
            return self.clone();
        }
        let scaled = |size: u64| {
            let steps = (size as f64 * factor / step_bytes as f64).round() as u64;
            steps.max(size.min(1)).saturating_mul(step_bytes)
        };
        Self::of_sizes(self.edges.iter().copied().map(scaled).collect(), scaled(self.parent))
    }
}
