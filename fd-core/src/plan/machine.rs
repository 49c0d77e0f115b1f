//! The machines that a plan may buy.

use serde::{Deserialize, Serialize};

use crate::trace::shards::MAX_SHARDS;

/// A site's machines are shards, so it can have as many.
pub const MAX_MACHINES: u64 = MAX_SHARDS;
/// The `admit` that is tried where a disk's endurance binds.
pub const ADMIT: u8 = 2;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Machine {
    pub name: String,
    /// Its price for a month.
    pub monthly: f64,
    pub disk_bytes: u64,
    pub ram_bytes: Option<u64>,
    pub link_bits_per_second: Option<f64>,
    /// How many times a day its whole disk may be written.
    pub writes_per_day: Option<f64>,
}

impl Machine {
    /// How many of its links this load fills. It is 0 if they have no limit.
    pub fn links_for(&self, bits_per_second: f64) -> f64 {
        self.link_bits_per_second.map_or(0.0, |link| bits_per_second / link)
    }
}

/// What one site has.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Order {
    /// It is an index among the plan's machines.
    pub machine: usize,
    /// Whether the disks take an object only from its second request, to spare their endurance.
    pub adds_admission: bool,
    pub count: u64,
}

impl Order {
    pub(super) fn bytes(self, machines: &[Machine]) -> u64 {
        machines[self.machine].disk_bytes.saturating_mul(self.count)
    }

    pub(super) fn monthly_cost(self, machines: &[Machine]) -> f64 {
        machines[self.machine].monthly * self.count as f64
    }

    /// It keeps at least one machine.
    pub(super) fn with_count(self, count: u64) -> Self {
        Self { count: count.clamp(1, MAX_MACHINES), ..self }
    }
}
