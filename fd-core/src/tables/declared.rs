//! Every table of a run. `docs/formats.md` describes the same columns for those who read the files.
//!
//! Counts and sums of the same key add up across the shards and the days of a class. Where a table
//! also has a mean, that is for people who query it, and answers are made from the sums.

use std::iter::Sum;
use std::ops::{AddAssign, Neg};
use std::sync::Arc;

use super::table::{Cell, ColumnSchema, Row, TableOf, TableSchema, Tables, Time, Values, rows};
use crate::traffic::{Activity, DeviceUse, Traffic};

/// The `cache` of the rows that come from the LRU stack. No model has this name.
pub const STACK: &str = "stack";
/// The two values of a histogram's `unit`.
pub const BY_BYTES: &str = "bytes";
pub const BY_OBJECTS: &str = "objects";

/// It has a row for each bucket that is not empty, by rising distance: first in bytes, then in objects.
pub static HISTOGRAM: TableOf<HistogramRow> = TableOf::named("histogram");
/// It has a row for each edge of the histogram at which a cache gains. These are not running totals.
pub static BYPASS: TableOf<BypassRow> = TableOf::named("bypass");
/// It has a row for each model and size, by rising size. A model's last row stands for larger sizes too.
pub static SIMULATED: TableOf<SimulatedRow> = TableOf::named("simulated");
/// Its rows go by time. A period has one for its first requests, and one for each gap bucket that has
/// a reuse. If pre-warming ends in it, it has both twice.
pub static REUSES: TableOf<ReuseRow> = TableOf::named("reuses");
/// It is a sample of the class's objects, by rising hash, in which busy objects are likelier to be.
pub static OBJECTS: TableOf<ObjectRow> = TableOf::named("objects");

/// The tables by time of the requests that a class counts, and of those that only pre-warm it.
pub static COUNTED: TimeTables = TimeTables {
    traffic: TableOf::named("traffic"),
    periods: TableOf::named("periods"),
    origin: TableOf::named("origin"),
    devices: TableOf::named("devices"),
};
pub static PREWARM: TimeTables = TimeTables {
    traffic: TableOf::named("prewarm_traffic"),
    periods: TableOf::named("prewarm_periods"),
    origin: TableOf::named("prewarm_origin"),
    devices: TableOf::named("prewarm_devices"),
};

pub static TABLES: &[&TableSchema] = &[
    &COUNTED.periods.schema,
    &COUNTED.traffic.schema,
    &HISTOGRAM.schema,
    &BYPASS.schema,
    &COUNTED.origin.schema,
    &REUSES.schema,
    &SIMULATED.schema,
    &OBJECTS.schema,
    &PREWARM.periods.schema,
    &PREWARM.traffic.schema,
    &PREWARM.origin.schema,
    &COUNTED.devices.schema,
    &PREWARM.devices.schema,
];

#[derive(Debug)]
pub struct TimeTables {
    /// It has a row for each five minutes that have a request, by rising time.
    pub traffic: TableOf<TrafficRow>,
    /// It has the same requests by the class's own periods.
    pub periods: TableOf<PeriodRow>,
    /// Each cache's rows go by those periods, and then by size. A period starts with the size 0, and
    /// has a row for a larger size only where the numbers differ from the row before.
    pub origin: TableOf<OriginRow>,
    /// Its rows go as those do. Only a simulated cache has any.
    pub devices: TableOf<DeviceRow>,
}

/// A class's requests first pre-warm its cache, if the run asks for that, and then are counted.
///
/// Each class pre-warms from its own first request, as its descriptor must. The warm part of a run
/// begins at one time for all, so it can have requests of both phases.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Phase {
    Prewarm,
    Counted,
}

impl Phase {
    pub const BOTH: [Self; 2] = [Self::Prewarm, Self::Counted];

    pub fn tables(self) -> &'static TimeTables {
        match self {
            Self::Prewarm => &PREWARM,
            Self::Counted => &COUNTED,
        }
    }
}

rows! {
    /// The reuses whose stack distance is above the previous edge, and at most `distance`.
    pub struct HistogramRow {
        pub unit: Arc<str>,
        pub distance: u64,
        /// The reuses that a large enough cache serves without asking the origin.
        pub requests: u64,
        /// What the origin is spared: `max(size, bytes)` for each, less what the object grew by.
        pub bytes: u64,
        /// All the reuses, stale ones too.
        pub reuses: u64,
        /// Their mean gap, which is how long a cache of this size keeps an unused object.
        pub age_ms: u64,
        pub gap_ms_sum: f64,
    }

    /// The hits that a cache of exactly this size gains by passing on larger objects.
    pub struct BypassRow {
        pub cache_bytes: u64,
        pub requests: u64,
        pub bytes: u64,
    }

    /// What clients asked for in five minutes.
    pub struct TrafficRow {
        pub start: Time,
        pub requests: u64,
        pub bytes: u64,
        /// The seconds from `start` to the first of the requests, and to the last.
        pub first_offset: u64,
        pub last_offset: u64,
    }

    /// What clients asked for in one of the class's own periods.
    pub struct PeriodRow {
        pub start: Time,
        pub requests: u64,
        pub bytes: u64,
    }

    /// What a cache of one size asked of the origin in one period. The row of the size 0 is of a cache
    /// that holds nothing, and so fetches the whole object for every request.
    pub struct OriginRow {
        pub cache: Arc<str>,
        pub start: Time,
        pub cache_bytes: u64,
        pub requests: u64,
        pub bytes: u64,
    }

    /// What a cache of one size wrote to its disk in one period, and how many requests its RAM served.
    pub struct DeviceRow {
        pub cache: Arc<str>,
        pub start: Time,
        pub cache_bytes: u64,
        pub written_bytes: u64,
        pub ram_hits: u64,
    }

    /// The totals of a cache that was simulated, or estimated from a sample.
    pub struct SimulatedRow {
        pub cache: Arc<str>,
        pub cache_bytes: u64,
        pub origin_requests: u64,
        pub origin_bytes: u64,
        /// How long an object stays if nobody asks for it again. It is 0 if that is not known.
        pub age_ms: u64,
        /// The time of the first eviction, or 0 if there was none.
        pub filled_at: Time,
        /// Half the width of a sample's 95% intervals. They are 0 where they are not known.
        pub requests_margin: u64,
        pub bytes_margin: u64,
        pub cache_bytes_margin: u64,
        /// `age_ms` is the mean of so many times, which have this sum.
        pub ages: u64,
        pub age_ms_sum: f64,
        /// What the origin gets in both phases for objects that this cache can never hold. It is
        /// counted only in a sample.
        pub bypassed_requests: u64,
        pub bypassed_bytes: u64,
        /// The most objects that it held at once. It is 0 if that is not known.
        pub most_objects: u64,
    }

    /// The first requests of one period, or its reuses of one bucket of gaps.
    pub struct ReuseRow {
        pub start: Time,
        pub counted: bool,
        pub requests: u64,
        /// What an object grows by is new content, so it is with the first requests.
        pub object_bytes: u64,
        /// What was sent beyond the objects' sizes, such as headers.
        pub excess_bytes: u64,
        /// These are means, and are 0 for first requests.
        pub gap_ms: u64,
        pub distance: u64,
        pub gap_ms_sum: f64,
        pub distance_sum: f64,
    }

    /// One object of a class. The same object has the same hash in every class and run.
    pub struct ObjectRow {
        pub hash: u64,
        pub requests: u64,
        pub size: u64,
        /// An object had this chance to be listed for each of its requests.
        pub chance_per_request: f64,
    }
}

macro_rules! with_traffic {
    ($($row:ty),+) => {$(
        impl $row {
            pub fn traffic(&self) -> Traffic {
                Traffic { requests: self.requests, bytes: self.bytes }
            }
        }
    )+};
}
with_traffic!(HistogramRow, BypassRow, TrafficRow, PeriodRow, OriginRow);

/// Which cache, period and size a row of [`SizedSums`] is of.
#[derive(Clone, Debug)]
pub(crate) struct RowKey {
    pub(crate) cache: Arc<str>,
    pub(crate) start: Time,
    pub(crate) cache_bytes: u64,
}

/// The sums that a table keeps for each cache, period and size.
pub(crate) trait SizedSums:
    Copy + Default + PartialEq + AddAssign + Neg<Output = Self> + Sum + 'static
{
    type Row: Row;

    fn table(phase: Phase) -> &'static TableOf<Self::Row>;
    fn as_row(self, key: RowKey) -> Self::Row;
    fn of_row(row: Self::Row) -> (RowKey, Self);

    fn read(tables: &Tables, phase: Phase) -> impl Iterator<Item = (RowKey, Self)> {
        tables.rows(Self::table(phase)).map(Self::of_row)
    }
}

macro_rules! sized_sums {
    ($sums:ident { $($field:ident),+ } in $table:ident as $row:ident) => {
        impl SizedSums for $sums {
            type Row = $row;

            fn table(phase: Phase) -> &'static TableOf<$row> {
                &phase.tables().$table
            }

            fn as_row(self, RowKey { cache, start, cache_bytes }: RowKey) -> $row {
                $row { cache, start, cache_bytes, $($field: self.$field),+ }
            }

            fn of_row($row { cache, start, cache_bytes, $($field),+ }: $row) -> (RowKey, Self) {
                (RowKey { cache, start, cache_bytes }, Self { $($field),+ })
            }
        }
    };
}
sized_sums!(Traffic { requests, bytes } in origin as OriginRow);
sized_sums!(DeviceUse { written_bytes, ram_hits } in devices as DeviceRow);

impl TrafficRow {
    pub fn activity(&self) -> Activity {
        let start = self.start.second();
        Activity {
            first: start.saturating_add(self.first_offset),
            last: start.saturating_add(self.last_offset),
            requests: self.requests,
        }
    }
}

impl SimulatedRow {
    /// A time of 0 stands for none, so one that is known is never that.
    pub(crate) fn known_time(unix_ms: u64) -> Time {
        Time { unix_ms: unix_ms.max(1) }
    }

    /// Sets the cache's age from so many times that have this sum.
    pub(crate) fn set_age(&mut self, ages: u64, sum_ms: u128) {
        self.ages = ages;
        self.age_ms_sum = sum_ms as f64;
        self.age_ms = sum_ms.checked_div(ages.into()).map_or(0, |mean| mean.max(1) as u64);
    }
}
