//! What one cache asked of the origin, in each period and at each size that was measured.

use std::ops::Range;
use std::sync::Arc;

use crate::tables::{ClassTimes, OriginRow, Phase, SimulatedRow, Tables};
use crate::traffic::Traffic;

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

    /// Gives one cache's points at these rising sizes. The table leaves out a row that is like the
    /// one before it, and this fills those in.
    pub(super) fn read_points(
        &self,
        tables: &Tables,
        cache: &str,
        mut points: Vec<Point>,
    ) -> Vec<Point> {
        let rows_of = |phase: Phase| {
            let own = tables.rows(&phase.tables().origin).filter(|row| &*row.cache == cache);
            own.map(move |row| (phase, row))
        };
        let mut rows = Phase::BOTH.into_iter().flat_map(rows_of).peekable();
        let mut columns = vec![Vec::with_capacity(self.periods.len()); points.len()];
        for period in &self.periods {
            let is_its_own = |(phase, row): &(Phase, OriginRow)| {
                (*phase, row.start.second()) <= (period.phase, period.seconds.start)
            };
            let mut fetched = Traffic::default();
            for (point, column) in points.iter().zip(&mut columns) {
                while let Some((_, row)) =
                    rows.next_if(|next| is_its_own(next) && next.1.cache_bytes <= point.cache_bytes)
                {
                    fetched = row.traffic();
                }
                column.push(fetched);
            }
            while rows.next_if(is_its_own).is_some() {}
        }
        let mut previous: Arc<[Traffic]> = Arc::default();
        for (point, column) in points.iter_mut().zip(columns) {
            if *previous != *column {
                previous = column.into();
            }
            point.fetched = previous.clone();
        }
        points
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
