//! A site's tables that go by the size of its cache.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use crate::tables::{
    BYPASS, BypassRow, HISTOGRAM, HistogramRow, Phase, SIMULATED, STACK, SimulatedRow, Tables,
};
use crate::traffic::{Metric, Traffic};

/// For each cache that was simulated, the sizes at which every shard was, in rising order.
pub(super) type SimulatedSizes = BTreeMap<Arc<str>, Vec<u64>>;

#[derive(Debug, Default)]
pub(super) struct BySize {
    histogram: BTreeMap<(Arc<str>, u64), HistogramRow>,
    gains: BTreeMap<u64, Traffic>,
    /// For each cache, in the order that a shard has them, there are the rows of each shard.
    simulated: Vec<Vec<ShardRows>>,
    lost_share: f64,
}

/// One shard's rows for one cache, by rising size. The last stands for every larger size.
#[derive(Clone, Debug)]
struct ShardRows {
    rows: Vec<SimulatedRow>,
    /// A sample may have none of a shard's objects. That shard then does the same at every size.
    has_objects: bool,
}

impl ShardRows {
    fn at(&self, size: u64) -> Option<&SimulatedRow> {
        let last = self.rows.last().filter(|last| last.cache_bytes <= size);
        let exact = || self.rows.iter().find(|row| row.cache_bytes == size);
        last.or_else(exact).or(self.rows.first().filter(|_| !self.has_objects))
    }
}

impl BySize {
    pub(super) fn add(&mut self, tables: &Tables, lost_share: f64) {
        self.lost_share = self.lost_share.max(lost_share);
        for row in tables.rows(&HISTOGRAM) {
            let sums = self.histogram.entry((row.unit, row.distance)).or_default();
            sums.requests += row.requests;
            sums.bytes += row.bytes;
            sums.reuses += row.reuses;
            sums.gap_ms_sum += row.gap_ms_sum;
        }
        for row in tables.rows(&BYPASS) {
            *self.gains.entry(row.cache_bytes).or_default() += row.traffic();
        }
        let has_objects =
            Phase::BOTH.iter().any(|phase| tables.rows(&phase.tables().origin).next().is_some());
        let rows: Vec<_> = tables.rows(&SIMULATED).collect();
        for (index, of_cache) in rows.chunk_by(|a, b| a.cache == b.cache).enumerate() {
            self.simulated.resize(self.simulated.len().max(index + 1), Vec::new());
            self.simulated[index].push(ShardRows { rows: of_cache.into(), has_objects });
        }
    }

    pub(super) fn memory(&self) -> usize {
        let rows: usize = self.simulated.iter().flatten().map(|shard| shard.rows.len()).sum();
        rows * size_of::<SimulatedRow>()
    }

    pub(super) fn finish(self, tables: &mut Tables) -> SimulatedSizes {
        tables.extend(
            &HISTOGRAM,
            self.histogram.into_iter().map(|((unit, distance), sums)| HistogramRow {
                unit,
                distance,
                age_ms: (sums.gap_ms_sum / sums.reuses as f64) as u64,
                ..sums
            }),
        );
        let gain =
            |(cache_bytes, Traffic { requests, bytes })| BypassRow { cache_bytes, requests, bytes };
        tables.extend(&BYPASS, self.gains.into_iter().map(gain));

        let mut sizes = SimulatedSizes::new();
        for shards in &self.simulated {
            let rows = rows_of_site(shards, self.lost_share);
            let cache = shards[0].rows[0].cache.clone();
            sizes.insert(cache, rows.iter().map(|row| row.cache_bytes).collect());
            tables.extend(&SIMULATED, rows);
        }
        sizes
    }
}

/// A size that some shard has no row for is left out.
fn rows_of_site(shards: &[ShardRows], lost_share: f64) -> Vec<SimulatedRow> {
    let sizes: BTreeSet<_> =
        shards.iter().flat_map(|shard| &shard.rows).map(|row| row.cache_bytes).collect();
    let at_size = |size: u64| {
        let rows: Option<Vec<_>> = shards.iter().map(|shard| shard.at(size)).collect();
        Some(sum(&rows?, size, lost_share))
    };
    let mut rows: Vec<_> = sizes.into_iter().filter_map(at_size).collect();
    // A sample's stack has a row for every size, however small. One of those that have no hit is enough.
    if let Some(first) = rows.first().filter(|row| &*row.cache == STACK) {
        let has_hit = |row: &SimulatedRow| row.origin_requests != first.origin_requests;
        let first_with_margin = rows.iter().position(|row| row.requests_margin > 0);
        let first_useful = rows.iter().position(has_hit).into_iter().chain(first_with_margin).min();
        rows.drain(..first_useful.unwrap_or(rows.len()).saturating_sub(1));
    }
    rows
}

fn sum(rows: &[&SimulatedRow], cache_bytes: u64, lost_share: f64) -> SimulatedRow {
    let total = |column: fn(&SimulatedRow) -> u64| rows.iter().map(|row| column(row)).sum::<u64>();
    let filled = rows.iter().map(|row| row.filled_at).filter(|time| time.unix_ms > 0);
    let mut site = SimulatedRow {
        cache: rows[0].cache.clone(),
        cache_bytes,
        origin_requests: total(|row| row.origin_requests),
        origin_bytes: total(|row| row.origin_bytes),
        filled_at: filled.min().unwrap_or_default(),
        bypassed_requests: total(|row| row.bypassed_requests),
        bypassed_bytes: total(|row| row.bypassed_bytes),
        most_objects: total(|row| row.most_objects),
        ..SimulatedRow::default()
    };
    let stays_ms: f64 = rows.iter().map(|row| row.age_ms_sum).sum();
    site.set_age(total(|row| row.ages), stays_ms as u128);
    if rows.iter().all(|row| row.requests_margin > 0) {
        // The shards draw different objects, so they err apart, but the lines that they lose bias them alike.
        let margins = Traffic::from_fn(|metric| {
            let (origin, margin): (u64, fn(&SimulatedRow) -> u64) = match metric {
                Metric::Requests => (site.origin_requests, |row| row.requests_margin),
                Metric::Bytes => (site.origin_bytes, |row| row.bytes_margin),
            };
            let margins = rows.iter().map(|row| margin(row) as f64);
            margins.fold(lost_share * origin as f64, f64::hypot) as u64
        });
        site.requests_margin = margins.requests;
        site.bytes_margin = margins.bytes;
        site.cache_bytes_margin = rows.iter().map(|row| row.cache_bytes_margin).max().unwrap_or(0);
    }
    site
}
