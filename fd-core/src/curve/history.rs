//! What one cache asked of the origin, in each period and at each size that was measured.

use std::ops::Range;
use std::sync::Arc;

use crate::cache::Model;
use crate::tables::{ClassTimes, Phase, RowKey, SimulatedRow, SizedSums, Tables};
use crate::traffic::{DeviceUse, Traffic};

#[derive(Debug, Default)]
pub(crate) struct History {
    /// These go by time, and leave out the periods that have no request.
    pub(crate) periods: Vec<Period>,
    /// These go by rising size. The first is a cache that holds nothing, and has the size 0. The last
    /// stands for every larger size too.
    pub(crate) points: Vec<Point>,
    /// The length of its longest periods.
    pub(crate) period_seconds: u64,
    /// The second from which idle objects leave. A cache of any size is as full then as it gets.
    pub(crate) expires_from: Option<u64>,
    /// The seconds in which the class had requests that its run kept nothing of.
    pub(crate) unrecorded: Range<u64>,
    /// In a sample, this is what a cache that holds nothing fetches for each byte that it sends.
    pub(crate) sample_inflation: Option<f64>,
    /// What the hardware did in each period, at each size that was simulated.
    pub(crate) devices: Vec<(u64, Arc<[DeviceUse]>)>,
    /// It stands for all of the class's servers, and is `None` for plain LRU.
    pub(crate) model: Option<Model>,
    /// The bytes of all its objects, if they are known better than by what its largest size fetched.
    pub(crate) footprint: Option<u64>,
    /// Whether some of those came before its first period.
    pub(crate) begins_warm: bool,
}

#[derive(Clone, Debug)]
pub(crate) struct Period {
    /// It is cut short where its phase begins or ends inside it.
    pub(crate) seconds: Range<u64>,
    pub(crate) phase: Phase,
    pub(crate) demand: Traffic,
}

/// One size at which the cache was measured.
#[derive(Clone, Debug, Default)]
pub(crate) struct Point {
    pub(crate) cache_bytes: u64,
    /// What the origin got in each period. Neighbours that are alike share it.
    pub(crate) fetched: Arc<[Traffic]>,
    /// It is `None` if the point is from the exact stack.
    pub(crate) simulation: Option<Simulation>,
}

/// What is known of a cache that was simulated or estimated, besides its misses.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Simulation {
    pub(crate) age_seconds: Option<f64>,
    /// The second of its first eviction.
    pub(crate) filled_at: Option<f64>,
    pub(crate) margins: Option<Margins>,
    /// A sample's traffic for objects that this cache can never hold.
    pub(crate) bypassed: Traffic,
    pub(crate) objects: Option<f64>,
}

/// How far the truth may be from an estimate over all of its periods.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Margins {
    pub(crate) origin: Traffic<f64>,
    /// The answer may be that of a cache that is this much larger or smaller.
    pub(crate) cache_bytes: f64,
}

impl From<&SimulatedRow> for Simulation {
    fn from(row: &SimulatedRow) -> Self {
        let margins = Margins {
            origin: Traffic { requests: row.requests_margin, bytes: row.bytes_margin }.as_floats(),
            cache_bytes: row.cache_bytes_margin as f64,
        };
        Self {
            age_seconds: (row.ages > 0).then(|| row.age_ms_sum / row.ages as f64 / 1000.0),
            filled_at: (row.filled_at.unix_ms > 0).then(|| row.filled_at.unix_ms as f64 / 1000.0),
            margins: (row.requests_margin > 0).then_some(margins),
            bypassed: Traffic { requests: row.bypassed_requests, bytes: row.bypassed_bytes },
            objects: (row.most_objects > 0).then_some(row.most_objects as f64),
        }
    }
}

impl History {
    /// Reads the class's periods. It has no points yet.
    pub(super) fn of_periods(times: &ClassTimes, tables: &Tables) -> Self {
        let mut history = Self::default();
        for phase in Phase::BOTH {
            let length = times.period_seconds_of(phase);
            let of_phase = times.seconds_of(phase);
            for row in tables.rows(&phase.tables().periods) {
                let start = row.start.second().max(of_phase.start);
                let end = row.start.second().saturating_add(length).min(of_phase.end);
                history.periods.push(Period { seconds: start..end, phase, demand: row.traffic() });
                history.period_seconds = history.period_seconds.max(length);
            }
        }
        if times.prewarm_period_seconds.is_none() {
            history.unrecorded = times.seconds_of(Phase::Prewarm);
        }
        history
    }

    /// Fills in one cache's points, whose sizes rise.
    pub(super) fn read_points(
        &self,
        tables: &Tables,
        cache: &str,
        mut points: Vec<Point>,
    ) -> Vec<Point> {
        let sizes: Vec<_> = points.iter().map(|point| point.cache_bytes).collect();
        for (point, fetched) in points.iter_mut().zip(self.read_sums(tables, cache, &sizes)) {
            point.fetched = fetched;
        }
        points
    }

    /// Gives one cache's sums in each period, at each of these rising sizes. The table leaves out a
    /// row that is like the one before it, and this fills those in.
    pub(super) fn read_sums<S: SizedSums>(
        &self,
        tables: &Tables,
        cache: &str,
        sizes: &[u64],
    ) -> Vec<Arc<[S]>> {
        let rows_of = |phase: Phase| {
            let own = S::read(tables, phase).filter(|(key, _)| &*key.cache == cache);
            own.map(move |(key, sums)| (phase, key, sums))
        };
        let mut rows = Phase::BOTH.into_iter().flat_map(rows_of).peekable();
        let mut columns = vec![Vec::with_capacity(self.periods.len()); sizes.len()];
        for period in &self.periods {
            let is_its_own = |(phase, key, _): &(Phase, RowKey, S)| {
                (*phase, key.start.second()) <= (period.phase, period.seconds.start)
            };
            let mut latest = S::default();
            for (size, column) in sizes.iter().zip(&mut columns) {
                while let Some((.., sums)) =
                    rows.next_if(|next| is_its_own(next) && next.1.cache_bytes <= *size)
                {
                    latest = sums;
                }
                column.push(latest);
            }
            while rows.next_if(is_its_own).is_some() {}
        }
        let mut previous: Arc<[S]> = Arc::default();
        let shared = |column: Vec<S>| {
            if *previous != *column {
                previous = column.into();
            }
            previous.clone()
        };
        columns.into_iter().map(shared).collect()
    }
}

/// A sample never has just its share of the traffic, mostly for having or lacking a few hot objects.
/// Such objects hit in any cache that can hold them. So the difference is taken to hit, except in
/// the same share as the sample's own traffic is for objects that the cache can never hold.
impl History {
    /// What the requests that the sample lacks would fetch if they all missed. It is below 0 where
    /// the sample has more than its share.
    pub(super) fn unseen(
        &self,
        demand: Traffic<f64>,
        sample_all_missed: Traffic<f64>,
    ) -> Traffic<f64> {
        let bytes = demand.bytes * self.sample_inflation.unwrap_or(1.0);
        Traffic { bytes, ..demand } - sample_all_missed
    }

    /// Gives that share at each point. The first point holds nothing, so there it is all of it.
    pub(super) fn bypassed_shares(&self) -> impl Iterator<Item = Traffic<f64>> {
        let all_missed: Traffic<f64> =
            self.points[0].fetched.iter().map(|one| one.as_floats()).sum();
        let share = move |point: &Point| {
            point.simulation.unwrap_or_default().bypassed.as_floats().share_of(all_missed)
        };
        [Traffic::from_fn(|_| 1.0)].into_iter().chain(self.points[1..].iter().map(share))
    }
}
