//! The totals of each cache that was simulated, or estimated from a sample.

use std::sync::Arc;

use crate::analysis::origin::Fetches;
use crate::sample::Margins;
use crate::table::{ColumnSchema, Kind, Table, TableError, TableSchema, Values};

/// A row for each model and size, by rising size. A model's last row stands for every larger size too.
pub static SIMULATED: TableSchema = TableSchema {
    name: "simulated",
    columns: &[
        ColumnSchema { name: "cache", kind: Kind::Text },
        ColumnSchema { name: "cache_bytes", kind: Kind::Number },
        ColumnSchema { name: "origin_requests", kind: Kind::Number },
        ColumnSchema { name: "origin_bytes", kind: Kind::Number },
        // Each of the rest is 0 where there is none.
        ColumnSchema { name: "age_ms", kind: Kind::Number },
        ColumnSchema { name: "filled_at", kind: Kind::Time },
        ColumnSchema { name: "requests_margin", kind: Kind::Number },
        ColumnSchema { name: "bytes_margin", kind: Kind::Number },
        ColumnSchema { name: "cache_bytes_margin", kind: Kind::Number },
    ],
};

/// A row of [`SIMULATED`].
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct SimulatedRow {
    pub(crate) cache_bytes: u64,
    pub(crate) origin: Fetches,
    pub(crate) age_ms: Option<u64>,
    pub(crate) filled_ms: Option<u64>,
    pub(crate) margins: Option<Margins>,
}

impl SimulatedRow {
    pub(crate) fn table(cache: &str, rows: &[Self]) -> Result<Table, TableError> {
        let column = |field: &dyn Fn(&Self) -> u64| rows.iter().map(field).collect();
        let or_zero = |number: Option<u64>| number.map_or(0, |number| number.max(1));
        let margin = |field: fn(Margins) -> f64| {
            Values::Numbers(column(&|row| {
                or_zero(row.margins.map(|margins| field(margins) as u64))
            }))
        };
        let columns = vec![
            Values::Texts(vec![Arc::from(cache); rows.len()]),
            Values::Numbers(column(&|row| row.cache_bytes)),
            Values::Numbers(column(&|row| row.origin.requests)),
            Values::Numbers(column(&|row| row.origin.bytes)),
            Values::Numbers(column(&|row| or_zero(row.age_ms))),
            Values::Times(column(&|row| or_zero(row.filled_ms))),
            margin(|margins| margins.requests),
            margin(|margins| margins.bytes),
            margin(|margins| margins.cache_bytes),
        ];
        Table::new(&SIMULATED, columns)
    }

    /// The rows of one cache.
    pub(crate) fn all(table: &Table, cache: &str) -> Result<Vec<Self>, TableError> {
        let caches = table.texts("cache")?;
        let sizes = table.numbers("cache_bytes")?;
        let requests = table.numbers("origin_requests")?;
        let bytes = table.numbers("origin_bytes")?;
        let ages_ms = table.numbers("age_ms")?;
        let filled_ms = table.times("filled_at")?;
        let requests_margins = table.numbers("requests_margin")?;
        let bytes_margins = table.numbers("bytes_margin")?;
        let size_margins = table.numbers("cache_bytes_margin")?;
        let unless_zero = |number: u64| (number > 0).then_some(number);
        let read = |row: usize| Self {
            cache_bytes: sizes[row],
            origin: Fetches { requests: requests[row], bytes: bytes[row] },
            age_ms: unless_zero(ages_ms[row]),
            filled_ms: unless_zero(filled_ms[row]),
            margins: unless_zero(requests_margins[row]).map(|requests| Margins {
                requests: requests as f64,
                bytes: bytes_margins[row] as f64,
                cache_bytes: size_margins[row] as f64,
            }),
        };
        Ok((0..table.len()).filter(|row| &*caches[*row] == cache).map(read).collect())
    }
}
