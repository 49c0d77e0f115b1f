//! Traffic over the periods of a window.
//!
//! Only the changes are kept, so its cost follows the periods that have traffic and not the window's length.

use std::ops::Range;

use super::amount::Traffic;
use super::periods::DAY_SECONDS;
use super::window::Window;

/// A chart cannot show more moments than this.
const MAX_MOMENTS: u64 = 400;
/// Sums of floats may leave a trace where they should cancel. Less than this in a period is nothing.
const ROUNDING_TRACE: f64 = 1e-3;

#[derive(Clone, Debug)]
pub struct Series {
    window: Window,
    periods: Range<u64>,
    /// Each says by how much the traffic of a period changes, from the period with that number on.
    changes: Vec<(u64, Traffic<f64>)>,
}

/// Some periods that all have the same traffic.
struct Level {
    periods: Range<u64>,
    each: Traffic<f64>,
}

/// One point of a chart over time, which stands for one or more periods.
#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Moment {
    /// The Unix second at which it begins.
    pub start: u64,
    /// The origin's load in the busiest of its periods.
    pub peak_bits_per_second: f64,
    /// `None` if it has no request.
    pub hit_ratio: Option<f64>,
}

impl Series {
    pub fn new(window: &Window) -> Self {
        Self { window: window.clone(), periods: window.periods(), changes: Vec::new() }
    }

    pub fn window(&self) -> &Window {
        &self.window
    }

    /// Spreads the traffic evenly over the covered periods of these seconds, and keeps what falls in
    /// the window. Stray lines are in no such period.
    pub(crate) fn add(&mut self, seconds: Range<u64>, traffic: Traffic<f64>) {
        let periods = self.window.clock.periods_in(seconds.clone());
        let inside = periods.start.max(self.periods.start)..periods.end;
        if inside.is_empty() || seconds.end <= self.window.start {
            return;
        }
        let each = traffic * (1.0 / (periods.end - periods.start) as f64);
        self.changes.extend([(inside.start, each), (inside.end, each * -1.0)]);
    }

    pub(crate) fn scaled(mut self, factors: Traffic<f64>) -> Self {
        for (_, change) in &mut self.changes {
            *change = *change * factors;
        }
        self
    }

    /// The bits a second of the busiest period, and of the busiest that is left after the busiest 5%
    /// are dropped, as links are billed. A period that is covered only in part counts as a whole one.
    pub fn peak_and_p95(&self) -> (f64, f64) {
        let mut levels = self.levels();
        levels.sort_unstable_by(|a, b| b.each.bytes.total_cmp(&a.each.bytes));
        let dropped = (self.periods.end - self.periods.start) / 20;
        let mut passed = 0;
        let p95 = levels.iter().find(|level| {
            passed += level.periods.end - level.periods.start;
            passed > dropped
        });
        let rate = |level: Option<&Level>| level.map_or(0.0, |level| self.bit_rate(level.each));
        (rate(levels.first()), rate(p95))
    }

    /// The first second and the bytes of each period that has any, in time order.
    pub(crate) fn bytes_by_period(&self) -> impl Iterator<Item = (u64, f64)> {
        let levels = self.levels().into_iter().filter(|level| level.each.bytes > 0.0);
        levels.flat_map(move |Level { periods, each }| {
            periods.map(move |period| (self.window.clock.start_of(period), each.bytes))
        })
    }

    /// The lowest of the peaks of the window's whole days. `None` unless it has two.
    pub(crate) fn lowest_daily_peak(&self) -> Option<f64> {
        let length = DAY_SECONDS / self.window.clock.period_seconds;
        let days = (self.periods.end - self.periods.start) / length;
        let whole_days =
            (days >= 2).then(|| self.by_moment(length))?.into_iter().take(days as usize);
        whole_days.map(|day| day.peak_bits_per_second).reduce(f64::min)
    }

    /// The mean over the window's covered time, which unlike an answer's leaves out stray lines.
    pub(crate) fn mean_bits_per_second(&self) -> f64 {
        let levels = self.levels();
        let total: Traffic<f64> = levels
            .iter()
            .map(|level| level.each * (level.periods.end - level.periods.start) as f64)
            .sum();
        total.bits_per_second(self.window.seconds()).unwrap_or(0.0)
    }

    /// Sets what the origin gets, which is this series, against what clients asked for in the same window.
    pub fn moments(&self, demand: &Self) -> Vec<Moment> {
        let length = periods_in_a_moment(self.periods.end - self.periods.start);
        let starts = self.periods.clone().step_by(length as usize);
        let sums = self.by_moment(length).into_iter().zip(demand.by_moment(length));
        let moment = |(first, (origin, demand)): (u64, (MomentSums, MomentSums))| Moment {
            start: self.window.clock.start_of(first),
            peak_bits_per_second: origin.peak_bits_per_second,
            hit_ratio: (demand.total.requests > 0.0)
                .then(|| demand.total.hit_ratios(origin.total).requests),
        };
        starts.zip(sums).map(moment).collect()
    }

    fn by_moment(&self, length: u64) -> Vec<MomentSums> {
        let first = self.periods.start;
        let count = (self.periods.end - first).div_ceil(length);
        let mut moments = vec![MomentSums::default(); count as usize];
        for Level { periods, each } in self.levels() {
            for index in (periods.start - first) / length..(periods.end - first).div_ceil(length) {
                let start = first + index * length;
                let inside = periods.end.min(start + length) - periods.start.max(start);
                let moment = &mut moments[index as usize];
                moment.total += each * inside as f64;
                moment.peak_bits_per_second = moment.peak_bits_per_second.max(self.bit_rate(each));
            }
        }
        moments
    }

    /// They are in time order, and leave out the periods before the first traffic and after the last.
    fn levels(&self) -> Vec<Level> {
        let mut changes = self.changes.clone();
        changes.sort_by_key(|(period, _)| *period);
        let mut levels = Vec::new();
        let mut sum = Traffic::default();
        for pair in changes.windows(2) {
            sum += pair[0].1;
            let periods = pair[0].0..pair[1].0.min(self.periods.end);
            if !periods.is_empty() {
                let each = sum.map(|amount| if amount < ROUNDING_TRACE { 0.0 } else { amount });
                levels.push(Level { periods, each });
            }
        }
        levels
    }

    fn bit_rate(&self, in_a_period: Traffic<f64>) -> f64 {
        in_a_period.bits_per_second(self.window.clock.period_seconds).unwrap_or(0.0)
    }
}

#[derive(Clone, Copy, Default)]
struct MomentSums {
    total: Traffic<f64>,
    peak_bits_per_second: f64,
}

/// These counts make round times of periods that are five minutes long.
fn periods_in_a_moment(periods: u64) -> u64 {
    let least = periods.div_ceil(MAX_MOMENTS);
    let round = [1, 2, 3, 6, 12, 24, 36, 72, 144].into_iter().find(|count| *count >= least);
    round.unwrap_or(least.next_multiple_of(288))
}
