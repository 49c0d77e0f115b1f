//! What storage and traffic cost, and what a design costs by those prices.

use serde::{Deserialize, Serialize};

use crate::traffic::{DAY_SECONDS, Traffic};

const TIB: f64 = (1_u64 << 40) as f64;
const MONTH_SECONDS: f64 = 30.0 * DAY_SECONDS as f64;

/// All are in one currency, whichever that is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Prices {
    /// The price of a TiB at an edge, for a month.
    pub edge_storage: f64,
    /// The same in the parent, or `None` if there is to be none.
    pub parent_storage: Option<f64>,
    /// The price of 10^9 bytes from the parent to an edge.
    pub parent_transfer: f64,
    /// The price of a million requests to the parent, as vendors bill a shield.
    pub parent_requests: f64,
    /// The price of 10^9 bytes from the origin.
    pub origin_transfer: f64,
    /// The price of a million requests.
    pub origin_requests: f64,
    /// The price of a Mbit/s for a month.
    pub origin_p95: f64,
}

/// What a file of prices has.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct PriceList {
    pub prices: Prices,
    /// It is only shown, so it may be any word or sign.
    pub currency: Option<String>,
}

/// What a design holds and moves. Its traffic is by the second.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Usage {
    pub edge_bytes: f64,
    pub parent_bytes: f64,
    pub parent_per_second: Traffic<f64>,
    pub origin_per_second: Traffic<f64>,
    pub origin_p95_bits_per_second: f64,
}

/// The cost of a month of 30 days, by the price that each part comes from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Cost {
    pub edge_storage: f64,
    pub parent_storage: f64,
    pub parent_transfer: f64,
    pub parent_requests: f64,
    pub origin_transfer: f64,
    pub origin_requests: f64,
    pub origin_p95: f64,
}

impl Prices {
    pub(crate) fn cost(&self, usage: &Usage) -> Cost {
        let monthly_gigabytes = |bytes_per_second: f64| bytes_per_second * MONTH_SECONDS / 1e9;
        let monthly_millions = |per_second: f64| per_second * MONTH_SECONDS / 1e6;
        Cost {
            edge_storage: self.edge_storage * usage.edge_bytes / TIB,
            parent_storage: self.parent_storage.unwrap_or(0.0) * usage.parent_bytes / TIB,
            parent_transfer: self.parent_transfer
                * monthly_gigabytes(usage.parent_per_second.bytes),
            parent_requests: self.parent_requests
                * monthly_millions(usage.parent_per_second.requests),
            origin_transfer: self.origin_transfer
                * monthly_gigabytes(usage.origin_per_second.bytes),
            origin_requests: self.origin_requests
                * monthly_millions(usage.origin_per_second.requests),
            origin_p95: self.origin_p95 * usage.origin_p95_bits_per_second / 1e6,
        }
    }

    /// Whether a miss at the origin costs anything.
    pub fn charge_for_misses(&self) -> bool {
        self.origin_transfer + self.origin_requests + self.origin_p95 > 0.0
    }
}

impl Cost {
    /// Gives each part with its name in words.
    pub fn parts(&self) -> [(&'static str, f64); 7] {
        [
            ("Edge storage", self.edge_storage),
            ("Parent storage", self.parent_storage),
            ("Transfer from the parent", self.parent_transfer),
            ("Requests to the parent", self.parent_requests),
            ("Transfer from the origin", self.origin_transfer),
            ("Requests to the origin", self.origin_requests),
            ("Origin bandwidth", self.origin_p95),
        ]
    }

    pub fn storage(&self) -> f64 {
        self.edge_storage + self.parent_storage
    }

    pub fn traffic(&self) -> f64 {
        self.parent_transfer
            + self.parent_requests
            + self.origin_transfer
            + self.origin_requests
            + self.origin_p95
    }

    pub fn total(&self) -> f64 {
        self.parts().iter().map(|(_, cost)| cost).sum()
    }
}
