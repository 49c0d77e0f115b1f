//! What the origin is asked for, by cache, period and size. The stack and the simulations both write it.

use std::ops::AddAssign;
use std::sync::Arc;

use crate::table::{ColumnSchema, Kind, Table, TableError, TableSchema, Values};

/// The `cache` of the rows that come from the LRU stack. No model has this name.
pub const STACK: &str = "stack";

/// Each cache's rows go by time, and then by size. A period starts with the size 0, and has a row
/// for a larger size only where the numbers differ from the row before.
pub static ORIGIN: TableSchema = TableSchema {
    name: "origin",
    columns: &[
        ColumnSchema { name: "cache", kind: Kind::Text },
        ColumnSchema { name: "start", kind: Kind::Time },
        ColumnSchema { name: "cache_bytes", kind: Kind::Number },
        ColumnSchema { name: "requests", kind: Kind::Number },
        ColumnSchema { name: "bytes", kind: Kind::Number },
    ],
};

/// Requests and bytes that reach the origin, or that a cache spares it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Fetches {
    pub requests: u64,
    pub bytes: u64,
}

/// It wraps, so that a difference can be kept as a sum that is below 0 for a while.
impl AddAssign for Fetches {
    #[inline(always)]
    fn add_assign(&mut self, other: Self) {
        self.requests = self.requests.wrapping_add(other.requests);
        self.bytes = self.bytes.wrapping_add(other.bytes);
    }
}

impl std::ops::Neg for Fetches {
    type Output = Self;

    #[inline(always)]
    fn neg(self) -> Self {
        Self { requests: self.requests.wrapping_neg(), bytes: self.bytes.wrapping_neg() }
    }
}

impl std::iter::Sum for Fetches {
    fn sum<I: Iterator<Item = Self>>(all: I) -> Self {
        let mut sum = Self::default();
        all.for_each(|one| sum += one);
        sum
    }
}

/// Builds the rows of one cache.
#[derive(Debug, Default)]
pub(super) struct OriginRows {
    starts_ms: Vec<u64>,
    sizes: Vec<u64>,
    fetches: Vec<Fetches>,
}

impl OriginRows {
    /// Begins the period that starts at this second, with what the origin gets if there is no cache.
    pub(super) fn begin(&mut self, start: u64, uncached: Fetches) {
        self.starts_ms.push(start * 1000);
        self.sizes.push(0);
        self.fetches.push(uncached);
    }

    /// Adds the period's next larger size.
    pub(super) fn add(&mut self, cache_bytes: u64, fetches: Fetches) {
        if self.fetches.last() != Some(&fetches) {
            self.starts_ms.extend(self.starts_ms.last().copied());
            self.sizes.push(cache_bytes);
            self.fetches.push(fetches);
        }
    }

    pub(super) fn table(self, cache: &str) -> Result<Table, TableError> {
        let columns = vec![
            Values::Texts(vec![Arc::from(cache); self.sizes.len()]),
            Values::Times(self.starts_ms),
            Values::Numbers(self.sizes),
            Values::Numbers(self.fetches.iter().map(|row| row.requests).collect()),
            Values::Numbers(self.fetches.iter().map(|row| row.bytes).collect()),
        ];
        Table::new(&ORIGIN, columns)
    }
}
