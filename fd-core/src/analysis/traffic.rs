//! Requests and bytes in each five minutes of UTC.

use crate::analysis::interface::{Analysis, Batch, ReplaySummary, Start};
use crate::outcome::{Outcome, ReplayError};
use crate::overflow::{TooLarge, checked_sum};
use crate::periods::TrafficPeriod;
use crate::request::Request;
use crate::table::{ColumnSchema, Kind, Table, TableSchema, Values};

pub const TRAFFIC_PERIOD_SECONDS: u64 = 300;
const PERIOD_MS: u64 = TRAFFIC_PERIOD_SECONDS * 1000;

/// A row for each period that has a counted request, by rising time.
pub static TRAFFIC: TableSchema = TableSchema {
    name: "traffic",
    columns: &[
        ColumnSchema { name: "start", kind: Kind::Time },
        ColumnSchema { name: "requests", kind: Kind::Number },
        ColumnSchema { name: "bytes", kind: Kind::Number },
    ],
};

pub(super) fn start(_: &Start<'_>) -> Option<Box<dyn Analysis>> {
    Some(Box::new(TrafficAnalysis::default()))
}

#[derive(Debug, Default)]
struct TrafficAnalysis {
    periods: Vec<TrafficPeriod>,
}

impl TrafficAnalysis {
    /// Adds requests that all lie in the period that begins at the second `start`.
    fn add(&mut self, start: u64, requests: &[Request]) -> Result<(), TooLarge> {
        let unfinished = self.periods.pop_if(|last| last.start == start);
        let mut period = unfinished.unwrap_or(TrafficPeriod { start, requests: 0, bytes: 0 });
        for request in requests.iter().filter(|request| request.has_size()) {
            period.requests += 1;
            period.bytes = checked_sum(period.bytes, request.bytes)?;
        }
        if period.requests > 0 {
            self.periods.push(period);
        }
        Ok(())
    }
}

impl Analysis for TrafficAnalysis {
    fn push(&mut self, batch: &Batch<'_>) -> Result<(), ReplayError> {
        if !batch.is_counted {
            return Ok(());
        }
        let mut rest = batch.requests;
        while let Some(first) = rest.first() {
            let start_ms = first.time_ms / PERIOD_MS * PERIOD_MS;
            let count = rest.iter().take_while(|next| next.time_ms - start_ms < PERIOD_MS).count();
            let (in_period, later) = rest.split_at(count);
            self.add(start_ms / 1000, in_period)?;
            rest = later;
        }
        Ok(())
    }

    /// Periods follow the clock and not the requests, so room for more is not worth reserving.
    fn memory_with(&self, _more: usize) -> usize {
        self.periods.capacity() * size_of::<TrafficPeriod>()
    }

    fn finish(
        self: Box<Self>,
        summary: &ReplaySummary,
        outcome: &mut Outcome,
    ) -> Result<(), ReplayError> {
        let weight = summary.sample_weight;
        let periods = || self.periods.iter();
        let columns = vec![
            Values::Times(periods().map(|period| period.start * 1000).collect()),
            Values::Numbers(weight.of_each(periods().map(|period| period.requests))?),
            Values::Numbers(weight.of_each(periods().map(|period| period.bytes))?),
        ];
        outcome.tables.push(Table::new(&TRAFFIC, columns)?);
        Ok(())
    }
}
