//! Brings the tables of format versions 1 and 2 up to date. They lack some columns, which are read as
//! zeros and filled in here.

use fd_core::tables::{
    COUNTED, HISTOGRAM, HistogramRow, REUSES, ReuseRow, Row, SIMULATED, SimulatedRow, Summary,
    TableOf, Tables, TrafficRow,
};
use fd_core::traffic::TRAFFIC_PERIOD_SECONDS;

/// The columns that came with version 3.
pub(crate) const LACKS_COLUMNS: [&str; 9] = [
    "gap_ms_sum",
    "distance_sum",
    "first_offset",
    "last_offset",
    "ages",
    "age_ms_sum",
    "bypassed_requests",
    "bypassed_bytes",
    "most_objects",
];

pub(crate) fn upgrade(tables: &mut Tables, summary: &Summary) {
    let sum = |mean: u64, count: u64| mean as f64 * count as f64;
    rewrite(tables, &HISTOGRAM, |row| HistogramRow {
        gap_ms_sum: sum(row.age_ms, row.reuses),
        ..row
    });
    rewrite(tables, &REUSES, |row| ReuseRow {
        gap_ms_sum: sum(row.gap_ms, row.requests),
        distance_sum: sum(row.distance, row.requests),
        ..row
    });
    rewrite(tables, &SIMULATED, |row| SimulatedRow {
        ages: row.age_ms.min(1),
        age_ms_sum: row.age_ms as f64,
        ..row
    });

    // The requests of five minutes are taken to fill them, as far as the class was there.
    let (first, last) =
        summary.times.map_or((0, u64::MAX), |times| (times.counted_from, times.last_second));
    rewrite(tables, &COUNTED.traffic, |row| {
        let offset =
            |second: u64| second.saturating_sub(row.start.second()).min(TRAFFIC_PERIOD_SECONDS - 1);
        TrafficRow { first_offset: offset(first), last_offset: offset(last), ..row }
    });
}

fn rewrite<R: Row>(tables: &mut Tables, table: &'static TableOf<R>, change: impl Fn(R) -> R) {
    let rows: Vec<_> = tables.rows(table).map(change).collect();
    if tables.take(&table.schema).is_some() {
        tables.add(table, rows);
    }
}
