//! All that an estimate needs to know of one class of a run.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::curve::CurveSums;
use super::distinct::DistinctBytes;
use super::slices::Placement;
use super::{MEASURED_SHARE, sizes_for};
use crate::analysis::lru::cells::Cell;
use crate::exact::edge_at_or_above;
use crate::forecast::Forecast;
use crate::periods::TrafficPeriod;

/// The error is looked for at sizes that are this factor apart.
const CHECK_STEP: f64 = 1.03;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Profile {
    /// The Unix seconds of its whole run, which all of that run's classes have in common.
    pub log: Range<u64>,
    pub is_prewarmed: bool,
    pub first_second: u64,
    pub counted_from: u64,
    /// The seconds from then to its last request.
    pub duration: u64,
    pub largest_object: u64,
    /// Of the cells' periods.
    pub period_seconds: u64,
    pub cells: Vec<Cell>,
    /// What clients asked for, by the same periods or by shorter ones.
    pub traffic: Vec<TrafficPeriod>,
    /// How far its cells can be from its true hit ratio and byte hit ratio.
    pub error: [f64; 2],
}

impl Profile {
    /// Joins its traffic into the cells' periods, and measures its error against its run's own curve.
    ///
    /// A mix finds what other classes add to a distance from their cells' bytes and gaps alone. So
    /// this finds the class's own distances in that way, and sees how far off their curve is.
    pub fn checked_against(mut self, measured: &Forecast) -> Self {
        let seconds = self.period_seconds.max(1);
        let joined = |periods: &[TrafficPeriod]| TrafficPeriod {
            start: periods[0].start / seconds * seconds,
            requests: periods.iter().map(|period| period.requests).fold(0, u64::saturating_add),
            bytes: periods.iter().map(|period| period.bytes).fold(0, u64::saturating_add),
        };
        self.traffic = self
            .traffic
            .chunk_by(|a, b| a.start / seconds == b.start / seconds)
            .map(joined)
            .collect();

        let placement = Placement::as_it_is(&self);
        let slices = placement.slices(&self);
        let own = DistinctBytes::of_one(&slices);
        let footprint = placement.footprint(&self).max(1.0);
        let sizes = sizes_for(footprint);
        let mut sums = CurveSums::new(&sizes);
        sums.add(&slices, |cell, moments| {
            moments.map(|(second, gap)| cell.mean_size() + own.in_window(second, gap))
        });
        let Some(rebuilt) = sums.curve(seconds, 1) else { return self };

        // In a mix, a class may get less than its share of the cache.
        let smallest = (footprint * MEASURED_SHARE / 2.0)
            .max(self.largest_object as f64)
            .clamp(1.0, footprint);
        let checked = std::iter::successors(Some(smallest), |size| Some(size * CHECK_STEP));
        let demand = [measured.demand.requests, measured.demand.bytes];
        for size in checked
            .take_while(|size| *size <= footprint * CHECK_STEP)
            .map(|size| edge_at_or_above(size as u64))
        {
            let answer = measured.at(size);
            let truth = measured
                .bounds(size)
                .unwrap_or([[answer.origin_requests; 2], [answer.origin_bytes; 2]]);
            let estimate = rebuilt.origin_at(size);
            for metric in 0..2 {
                let [low, high] = truth[metric];
                let furthest = (estimate[metric] - low).max(high - estimate[metric]);
                self.error[metric] = self.error[metric].max(furthest / demand[metric].max(1.0));
            }
        }
        self
    }

    /// Its counted requests and bytes.
    pub(super) fn demand(&self) -> [f64; 2] {
        let sum = |number: fn(&TrafficPeriod) -> u64| {
            self.traffic.iter().map(|period| number(period) as f64).sum()
        };
        [sum(|period| period.requests), sum(|period| period.bytes)]
    }
}
