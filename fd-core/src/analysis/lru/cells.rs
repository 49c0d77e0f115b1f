//! Requests summed by when they came and by their gap: what a mix needs to know of a class.
//!
//! A descriptor has the gaps, but averages over the whole log. This also has the pre-warming period,
//! since a window that ends in a counted request may begin there.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use crate::analysis::interface::ReplaySummary;
use crate::analysis::lru::reuse::Reuse;
use crate::outcome::ReplayError;
use crate::overflow::narrow;
use crate::periods::{Classes, longer_period};
use crate::table::{ColumnSchema, Kind, Table, TableError, TableSchema, Values};

/// By rising time. A period has a row for its first requests, and one for each gap bucket that has a
/// reuse. If pre-warming ends in it, it has both twice.
pub static REUSES: TableSchema = TableSchema {
    name: "reuses",
    columns: &[
        ColumnSchema { name: "start", kind: Kind::Time },
        ColumnSchema { name: "counted", kind: Kind::Number },
        ColumnSchema { name: "requests", kind: Kind::Number },
        ColumnSchema { name: "object_bytes", kind: Kind::Number },
        ColumnSchema { name: "excess_bytes", kind: Kind::Number },
        ColumnSchema { name: "gap_ms", kind: Kind::Number },
        ColumnSchema { name: "distance", kind: Kind::Number },
    ],
};

/// A row of [`REUSES`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Cell {
    /// Unix seconds.
    pub start: u64,
    pub is_counted: bool,
    pub requests: u64,
    /// What an object grows by is new content, so it is with the first requests.
    pub object_bytes: u64,
    /// What was sent beyond the objects' sizes, such as headers.
    pub excess_bytes: u64,
    /// Both are means. The distance is 0 for first requests.
    pub gap_ms: u64,
    pub distance: u64,
}

impl Cell {
    pub fn all(table: &Table) -> Result<Vec<Self>, TableError> {
        let starts_ms = table.times("start")?;
        let counted = table.numbers("counted")?;
        let requests = table.numbers("requests")?;
        let object_bytes = table.numbers("object_bytes")?;
        let excess_bytes = table.numbers("excess_bytes")?;
        let gaps_ms = table.numbers("gap_ms")?;
        let distances = table.numbers("distance")?;
        let cell = |row: usize| Self {
            start: starts_ms[row] / 1000,
            is_counted: counted[row] > 0,
            requests: requests[row],
            object_bytes: object_bytes[row],
            excess_bytes: excess_bytes[row],
            gap_ms: gaps_ms[row],
            distance: distances[row],
        };
        Ok((0..table.len()).map(cell).collect())
    }
}

/// Gaps up to 8 ms have a bucket each, and each doubling above that has four. The last takes the rest.
pub(crate) const GAP_BUCKETS: usize = 168;
/// The place of first requests among the open sums.
const FIRST: usize = GAP_BUCKETS;

#[inline(always)]
pub(crate) fn gap_bucket(gap_ms: u64) -> usize {
    let width_bits = (gap_ms | 4).ilog2() - 2;
    (4 * width_bits as usize + (gap_ms >> width_bits) as usize).min(GAP_BUCKETS - 1)
}

/// The shortest gap of the bucket.
pub(crate) fn gap_edge_ms(bucket: usize) -> u64 {
    let width_bits = (bucket / 4).saturating_sub(1);
    ((bucket - 4 * width_bits) as u64) << width_bits
}

#[derive(Clone, Copy, Debug, Default)]
struct Sums {
    gap_ms: u128,
    distance: u128,
    requests: u64,
    object_bytes: u64,
    excess_bytes: u64,
}

impl Sums {
    #[inline(always)]
    fn add(&mut self, other: &Self) {
        self.gap_ms += other.gap_ms;
        self.distance += other.distance;
        self.requests += other.requests;
        self.object_bytes += other.object_bytes;
        self.excess_bytes += other.excess_bytes;
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Period {
    start: u64,
    is_counted: bool,
}

/// Its periods begin as seconds, and are joined whenever there are too many.
#[derive(Debug, Default)]
pub(super) struct Cells {
    classes: Classes,
    period_seconds: u64,
    requests: u64,
    open: Option<Period>,
    end_ms: u64,
    /// The open period's, by bucket, and which of them are in use.
    sums: Vec<Sums>,
    touched: [u64; 3],
    closed: VecDeque<(Period, u8, Sums)>,
    closed_periods: u64,
}

impl Cells {
    pub(super) fn new(classes: Classes) -> Self {
        Self {
            classes,
            period_seconds: 1,
            sums: vec![Sums::default(); FIRST + 1],
            ..Self::default()
        }
    }

    /// Call it for each request, before that is added.
    #[inline(always)]
    pub(super) fn advance(&mut self, time_ms: u64, is_counted: bool) {
        self.requests += 1;
        if time_ms >= self.end_ms || self.open.is_some_and(|open| open.is_counted != is_counted) {
            self.open_period(time_ms / 1000, is_counted);
        }
    }

    fn open_period(&mut self, second: u64, is_counted: bool) {
        self.close();
        if self.closed_periods > self.classes.most_cell_periods(self.requests) {
            self.lengthen();
        }
        let start = second - second % self.period_seconds;
        self.open = Some(Period { start, is_counted });
        self.end_ms = (start + self.period_seconds) * 1000;
    }

    /// `weight` is how many requests this one stands for.
    #[inline(always)]
    pub(super) fn add_first(&mut self, size: u64, miss_bytes: u64, weight: u64) {
        let excess_bytes = weight * (miss_bytes - size);
        self.add(
            FIRST,
            &Sums {
                requests: weight,
                object_bytes: weight * size,
                excess_bytes,
                ..Sums::default()
            },
        );
    }

    #[inline(always)]
    pub(super) fn add_reuse(&mut self, size: u64, reuse: &Reuse, weight: u64) {
        let sums = Sums {
            gap_ms: u128::from(weight) * u128::from(reuse.gap_ms),
            distance: u128::from(weight) * u128::from(reuse.distance.bytes),
            requests: weight,
            object_bytes: weight * (size - reuse.growth),
            excess_bytes: weight * (reuse.miss_bytes - size),
        };
        self.add(gap_bucket(reuse.gap_ms), &sums);
        if reuse.growth > 0 {
            self.add(FIRST, &Sums { object_bytes: weight * reuse.growth, ..Sums::default() });
        }
    }

    #[inline(always)]
    fn add(&mut self, bucket: usize, sums: &Sums) {
        self.sums[bucket].add(sums);
        self.touched[bucket / 64] |= 1 << (bucket % 64);
    }

    fn close(&mut self) {
        let Some(period) = self.open.take() else { return };
        // Doubling would leave too much unused, in each of many classes.
        if self.closed.capacity() - self.closed.len() <= FIRST {
            self.closed.reserve_exact(FIRST + 1 + self.closed.len() / 4);
        }
        for (index, mut word) in std::mem::take(&mut self.touched).into_iter().enumerate() {
            while word != 0 {
                let bucket = 64 * index + word.trailing_zeros() as usize;
                self.closed.push_back((
                    period,
                    bucket as u8,
                    std::mem::take(&mut self.sums[bucket]),
                ));
                word &= word - 1;
            }
        }
        self.closed_periods += 1;
    }

    fn lengthen(&mut self) {
        if let Some(longer) = longer_period(self.period_seconds) {
            self.period_seconds = longer;
            self.rejoin();
        }
    }

    /// Sums the closed cells again, by periods of the present length. The new ones queue behind the old.
    fn rejoin(&mut self) {
        self.closed_periods = 0;
        for _ in 0..self.closed.len() {
            let Some((period, bucket, sums)) = self.closed.pop_front() else { break };
            let period =
                Period { start: period.start - period.start % self.period_seconds, ..period };
            if self.open != Some(period) {
                self.close();
                self.open = Some(period);
            }
            self.add(bucket.into(), &sums);
        }
        self.close();
    }

    pub(super) fn memory(&self) -> usize {
        self.closed.capacity() * size_of::<(Period, u8, Sums)>()
    }

    /// With the length of its periods, each of which is made of whole periods of the other tables.
    pub(super) fn table(mut self, summary: &ReplaySummary) -> Result<(Table, u64), ReplayError> {
        self.close();
        self.period_seconds = self.period_seconds.max(summary.period_seconds);
        self.rejoin();
        let affordable = self.classes.affordable_cell_periods(self.requests);
        while self.closed_periods > affordable && longer_period(self.period_seconds).is_some() {
            self.lengthen();
        }
        let cells = || self.closed.iter();
        let column = |field: fn(&Sums) -> u64| {
            Values::Numbers(cells().map(|(.., sums)| field(sums)).collect())
        };
        let means = |field: fn(&Sums) -> u128| {
            let mean = |(.., sums): &(Period, u8, Sums)| {
                narrow(field(sums) / u128::from(sums.requests.max(1)))
            };
            cells().map(mean).collect::<Result<_, _>>().map(Values::Numbers)
        };
        let columns = vec![
            Values::Times(cells().map(|(period, ..)| period.start * 1000).collect()),
            Values::Numbers(cells().map(|(period, ..)| period.is_counted.into()).collect()),
            column(|sums| sums.requests),
            column(|sums| sums.object_bytes),
            column(|sums| sums.excess_bytes),
            means(|sums| sums.gap_ms)?,
            means(|sums| sums.distance)?,
        ];
        Ok((Table::new(&REUSES, columns)?, self.period_seconds))
    }
}

#[test]
fn each_gap_lies_between_its_buckets_edges() {
    for gap_ms in (0..5000).chain([3_600_000, 1 << 41]) {
        let bucket = gap_bucket(gap_ms);
        assert!((gap_edge_ms(bucket)..gap_edge_ms(bucket + 1)).contains(&gap_ms), "{gap_ms}");
    }
    assert_eq!(gap_bucket(2048) - gap_bucket(1024), 4);
}
