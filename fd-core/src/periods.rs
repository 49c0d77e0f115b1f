//! The periods of time by which a run keeps what happened.
//!
//! They are five minutes of UTC, as links are billed. A short log has shorter ones, and a class with
//! few requests longer ones. That is known only at the end, so a replay sums by [`step_of`], and
//! then joins steps into periods.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::factor::Factor;
use crate::outcome::ReplayError;
use crate::overflow::{TooLarge, checked_sum};
use crate::table::{ColumnSchema, Kind, Table, TableError, TableSchema, Values};

/// In seconds. Each divides the next, so periods can be joined.
const LENGTHS: [u64; 10] =
    [1, 5, 15, 60, TRAFFIC_PERIOD_SECONDS, 900, 3600, 21_600, 86_400, 604_800];
pub const TRAFFIC_PERIOD_SECONDS: u64 = 300;
/// A log that spans fewer periods than this has shorter ones.
const MIN_PERIODS: u64 = 10;
/// With this many requests to a period, its rows are a few percent of its packed lines.
const AMPLE_REQUESTS: u64 = 128;
/// The same for the table of reuses, which has more rows to a period. It has hours for up to 96 days.
const REQUESTS_IN_A_CELL_PERIOD: u64 = 1024;
const MAX_CELL_PERIODS: u64 = 96 * 24;
const MIN_CELL_PERIODS: u64 = 6;

/// A row for each period that has a counted request, by rising time.
pub static PERIODS: TableSchema = TableSchema { name: "periods", columns: COLUMNS };
/// The same, but always by five minutes.
pub static TRAFFIC: TableSchema = TableSchema { name: "traffic", columns: COLUMNS };
const COLUMNS: &[ColumnSchema] = &[
    ColumnSchema { name: "start", kind: Kind::Time },
    ColumnSchema { name: "requests", kind: Kind::Number },
    ColumnSchema { name: "bytes", kind: Kind::Number },
];

/// A row of [`PERIODS`], or of [`TRAFFIC`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct TrafficPeriod {
    /// Unix seconds.
    pub start: u64,
    pub requests: u64,
    pub bytes: u64,
}

impl TrafficPeriod {
    pub fn all(table: &Table) -> Result<Vec<Self>, TableError> {
        let starts_ms = table.times("start")?;
        let requests = table.numbers("requests")?;
        let bytes = table.numbers("bytes")?;
        let period = |row: usize| Self {
            start: starts_ms[row] / 1000,
            requests: requests[row],
            bytes: bytes[row],
        };
        Ok((0..table.len()).map(period).collect())
    }
}

/// The length of a log's periods in seconds, where it has requests enough.
pub fn period_for_span(seconds: u64) -> u64 {
    let fits = |length: &u64| *length <= TRAFFIC_PERIOD_SECONDS && length * MIN_PERIODS <= seconds;
    LENGTHS.into_iter().rfind(fits).unwrap_or(1)
}

/// The next length after this one, if there is any.
pub(crate) fn longer_period(seconds: u64) -> Option<u64> {
    LENGTHS.into_iter().find(|length| *length > seconds)
}

/// The milliseconds of the step that holds a counted request. Steps are seconds for as long as the
/// log could still be a short one.
#[inline]
pub(crate) fn step_of(time_ms: u64, counted_from: u64) -> Range<u64> {
    let is_early = time_ms / 1000 < counted_from + TRAFFIC_PERIOD_SECONDS * MIN_PERIODS;
    let length_ms = if is_early { 1000 } else { TRAFFIC_PERIOD_SECONDS * 1000 };
    let start_ms = time_ms - time_ms % length_ms;
    start_ms..start_ms + length_ms
}

/// How many classes a run may have, which decides how many periods each can afford.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Classes {
    #[default]
    One,
    Numbered(u64),
    /// One for each value of a field, so any number.
    Named,
}

impl Classes {
    /// A sample's true totals are kept by this many seconds. Where classes are many, totals by the
    /// second would be as many as the requests.
    pub fn total_seconds(self) -> u64 {
        match self {
            Self::One => 1,
            Self::Numbered(_) | Self::Named => 60,
        }
    }

    /// The most periods of a class's table of reuses, after so many of its requests.
    pub(crate) fn most_cell_periods(self, requests: u64) -> u64 {
        let however_few_requests = match self {
            Self::One | Self::Named => MAX_CELL_PERIODS,
            Self::Numbered(classes) => MAX_CELL_PERIODS / classes.max(1),
        };
        however_few_requests
            .max(requests / REQUESTS_IN_A_CELL_PERIOD)
            .clamp(MIN_CELL_PERIODS, MAX_CELL_PERIODS)
    }

    /// The same, once all of its requests are known.
    pub(crate) fn affordable_cell_periods(self, requests: u64) -> u64 {
        match self {
            Self::One | Self::Numbered(_) => self.most_cell_periods(requests),
            Self::Named => (requests / AMPLE_REQUESTS).clamp(MIN_CELL_PERIODS, MAX_CELL_PERIODS),
        }
    }

    fn max_periods(self, requests: u64) -> u64 {
        const EIGHT_WEEKS: u64 = 56 * 288;
        const EIGHT_DAYS: u64 = 8 * 288;
        let however_few_requests = match self {
            Self::One => EIGHT_WEEKS,
            Self::Numbered(classes) => EIGHT_WEEKS / classes.max(1),
            Self::Named => EIGHT_DAYS.min(requests / 8),
        };
        however_few_requests.max(requests / AMPLE_REQUESTS).max(MIN_PERIODS)
    }
}

/// A replay's counted traffic, by step.
#[derive(Debug, Default)]
pub(crate) struct Steps {
    steps: Vec<TrafficPeriod>,
    end_ms: u64,
}

impl Steps {
    #[inline]
    pub(crate) fn add(
        &mut self,
        time_ms: u64,
        [requests, bytes]: [u64; 2],
        counted_from: u64,
    ) -> Result<(), TooLarge> {
        if time_ms >= self.end_ms {
            let step = step_of(time_ms, counted_from);
            self.steps.push(TrafficPeriod { start: step.start / 1000, requests: 0, bytes: 0 });
            self.end_ms = step.end;
        }
        if let Some(step) = self.steps.last_mut() {
            step.requests += requests;
            step.bytes = checked_sum(step.bytes, bytes)?;
        }
        Ok(())
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.steps.is_empty()
    }

    /// Of requests and of bytes.
    pub(crate) fn sums(&self) -> Result<[u64; 2], TooLarge> {
        let sum = |number: fn(&TrafficPeriod) -> u64| {
            self.steps.iter().map(number).try_fold(0, checked_sum)
        };
        Ok([sum(|step| step.requests)?, sum(|step| step.bytes)?])
    }

    pub(crate) fn memory(&self) -> usize {
        self.steps.capacity() * size_of::<TrafficPeriod>()
    }

    fn by_period(&self, seconds: u64) -> impl Iterator<Item = &[TrafficPeriod]> {
        self.steps.chunk_by(move |a, b| a.start / seconds == b.start / seconds)
    }

    /// The length that its periods get.
    pub(crate) fn period_seconds(&self, shortest: u64, classes: Classes) -> u64 {
        let most = classes.max_periods(self.steps.iter().map(|step| step.requests).sum());
        let fits =
            |length: &u64| *length >= shortest && self.by_period(*length).count() as u64 <= most;
        LENGTHS.into_iter().find(fits).unwrap_or(LENGTHS[LENGTHS.len() - 1])
    }

    pub(crate) fn table(
        &self,
        schema: &'static TableSchema,
        seconds: u64,
        weight: Factor,
    ) -> Result<Table, ReplayError> {
        let sums = |number: fn(&TrafficPeriod) -> u64| {
            weight.of_each(self.by_period(seconds).map(|steps| steps.iter().map(number).sum()))
        };
        let starts = self.by_period(seconds).map(|steps| steps[0].start / seconds * seconds * 1000);
        let columns = vec![
            Values::Times(starts.collect()),
            Values::Numbers(sums(|step| step.requests)?),
            Values::Numbers(sums(|step| step.bytes)?),
        ];
        Ok(Table::new(schema, columns)?)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_short_log_has_at_least_ten_periods() {
        let spans = [0, 49, 50, 600, 2999, 3000, 1 << 30];
        assert_eq!(spans.map(period_for_span), [1, 1, 5, 60, 60, 300, 300]);
    }

    #[test]
    fn a_sparse_class_has_longer_periods_only_among_many() {
        let mut steps = Steps::default();
        (0..4800).for_each(|place| steps.add(place * 18_000, [1, 1], 0).unwrap());
        let lengths = [Classes::One, Classes::Named, Classes::Numbered(2048)];
        assert_eq!(lengths.map(|classes| steps.period_seconds(300, classes)), [300, 300, 3600]);
    }
}
