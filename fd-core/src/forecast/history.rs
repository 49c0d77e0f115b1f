//! What one cache asked of the origin, in each period and at each size that was measured.

use std::collections::BTreeMap;

use crate::analysis::origin::{Fetches, STACK};
use crate::analysis::simulated::SimulatedRow;
use crate::cache::Model;
use crate::periods::TrafficPeriod;
use crate::sample::Margins;
use crate::table::{Table, TableError};

/// One class's tables of the same names.
#[derive(Clone, Copy, Debug)]
pub struct TimeTables<'a> {
    pub periods: &'a Table,
    pub origin: &'a Table,
    pub simulated: &'a Table,
    pub period_seconds: u64,
    /// Of its first request.
    pub first_second: u64,
    pub counted_from: u64,
}

#[derive(Debug)]
pub struct History {
    pub(super) period_seconds: u64,
    pub(super) periods: Vec<TrafficPeriod>,
    /// The second from which idle objects leave. A cache of any size is as full then as it gets.
    pub(super) expires_from: Option<u64>,
    pub(super) counted_from: u64,
    /// By rising size, from 0. The last stands for every larger size too.
    pub(super) rungs: Vec<Rung>,
}

#[derive(Debug, Default)]
pub(super) struct Rung {
    pub(super) cache_bytes: u64,
    /// For each period.
    pub(super) fetches: Vec<Fetches>,
    /// `None` if it is from the stack.
    pub(super) simulation: Option<Simulation>,
}

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Simulation {
    pub(super) age_seconds: Option<f64>,
    /// The second of its first eviction.
    pub(super) filled_at: Option<f64>,
    pub(super) margins: Option<Margins>,
}

impl History {
    /// Of a mix. Each rung comes with its fetches in each period.
    pub(crate) fn estimated(
        period_seconds: u64,
        counted_from: u64,
        periods: Vec<TrafficPeriod>,
        rungs: impl Iterator<Item = (SimulatedRow, Vec<Fetches>)>,
    ) -> Self {
        let rung = |(row, fetches): (SimulatedRow, _)| {
            (
                row.cache_bytes,
                Rung { cache_bytes: row.cache_bytes, fetches, simulation: Some(row.into()) },
            )
        };
        let mut rungs: BTreeMap<_, _> = rungs.map(rung).collect();
        rungs.entry(0).or_default();
        let rungs = rungs.into_values().collect();
        Self {
            period_seconds: period_seconds.max(1),
            periods,
            expires_from: None,
            counted_from,
            rungs,
        }
    }

    /// The requests and bytes of all its periods.
    pub fn traffic(&self) -> [f64; 2] {
        let sum = |number: fn(&TrafficPeriod) -> u64| {
            self.periods.iter().map(|period| number(period) as f64).sum()
        };
        [sum(|period| period.requests), sum(|period| period.bytes)]
    }

    /// Of the model with this spec, if it was simulated, and of the stack too if it is `with_stack`.
    pub fn read(tables: TimeTables<'_>, spec: &str, with_stack: bool) -> Result<Self, TableError> {
        let periods = TrafficPeriod::all(tables.periods)?;
        let rows = SimulatedRow::all(tables.simulated, spec)?;
        let simulated: BTreeMap<u64, Simulation> =
            rows.into_iter().map(|row| (row.cache_bytes, row.into())).collect();
        let ample = simulated.last_key_value().map_or(u64::MAX, |(size, _)| *size);
        let mut rungs = BTreeMap::new();
        if with_stack {
            let rows = Rows::of(tables.origin, STACK)?;
            let sizes = rows.sizes.iter().filter(|size| **size < ample).map(|size| (*size, None));
            rungs.extend(rows.rungs(sizes.collect(), &periods));
        }
        if !simulated.is_empty() {
            let sizes = simulated.into_iter().map(|(size, simulation)| (size, Some(simulation)));
            let empty = (0, Some(Simulation { filled_at: Some(0.0), ..Simulation::default() }));
            rungs.extend(
                Rows::of(tables.origin, spec)?.rungs(sizes.chain([empty]).collect(), &periods),
            );
        }
        rungs.entry(0).or_default();
        let period_seconds = tables.period_seconds.max(1);
        let idle = spec.parse::<Model>().ok().and_then(|model| model.idle_seconds());
        let expires_from = idle.map(|seconds| tables.first_second.saturating_add(seconds));
        Ok(Self {
            period_seconds,
            expires_from,
            counted_from: tables.counted_from,
            periods,
            rungs: rungs.into_values().collect(),
        })
    }
}

impl From<SimulatedRow> for Simulation {
    fn from(row: SimulatedRow) -> Self {
        let seconds = |ms: u64| ms as f64 / 1000.0;
        Self {
            age_seconds: row.age_ms.map(seconds),
            filled_at: row.filled_ms.map(seconds),
            margins: row.margins,
        }
    }
}

/// One cache's rows of the origin table, which lie together.
struct Rows<'a> {
    starts_ms: &'a [u64],
    sizes: &'a [u64],
    requests: &'a [u64],
    bytes: &'a [u64],
}

impl<'a> Rows<'a> {
    fn of(table: &'a Table, cache: &str) -> Result<Self, TableError> {
        let caches = table.texts("cache")?;
        let first = caches.iter().take_while(|other| &***other != cache).count();
        let rows =
            first..first + caches[first..].iter().take_while(|other| &***other == cache).count();
        Ok(Self {
            starts_ms: &table.times("start")?[rows.clone()],
            sizes: &table.numbers("cache_bytes")?[rows.clone()],
            requests: &table.numbers("requests")?[rows.clone()],
            bytes: &table.numbers("bytes")?[rows],
        })
    }

    /// Fills in the rows that were left out for being like the one before.
    fn rungs(
        &self,
        sizes: BTreeMap<u64, Option<Simulation>>,
        periods: &[TrafficPeriod],
    ) -> impl Iterator<Item = (u64, Rung)> + use<> {
        let rung = |(cache_bytes, simulation)| Rung {
            cache_bytes,
            fetches: Vec::with_capacity(periods.len()),
            simulation,
        };
        let mut rungs: Vec<_> = sizes.into_iter().map(rung).collect();
        let mut row = 0;
        for period in periods {
            let mut fetches = Fetches::default();
            for rung in &mut rungs {
                let place = (period.start * 1000, rung.cache_bytes);
                while row < self.sizes.len() && (self.starts_ms[row], self.sizes[row]) <= place {
                    fetches = Fetches { requests: self.requests[row], bytes: self.bytes[row] };
                    row += 1;
                }
                rung.fetches.push(fetches);
            }
        }
        rungs.into_iter().map(|rung| (rung.cache_bytes, rung))
    }
}
