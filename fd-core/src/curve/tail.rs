//! How an LRU cache's misses go on falling at sizes that a log cannot fill.
//!
//! An LRU cache keeps an unused object for some time, its *age*, and misses the requests whose object
//! was last used before that. Each byte that it fetches moves the others on by a byte, so a little more
//! room lengthens the age by that room over the rate of the misses (Denning, "The working set model for
//! program behavior", 1968). That turns the measured misses by size into misses by age.
//!
//! In most traffic those fall about as a power of the age (Heaps' law). A tail takes that power from
//! the last doubling of the age that the log shows, and lets it go on changing as it did since the
//! doubling before. A fixed catalogue makes it rise, and a steady flow of new objects makes it fall.
//!
//! All the sizes are measured on the same requests, so a burst on one day does not pass for a trend.

use std::f64::consts::LN_2;

use crate::traffic::Traffic;

/// The power goes on changing at this share of its pace, for this many doublings of the age. A full
/// share is better on a fixed catalogue, and worse on real logs.
const SHARE_OF_TREND: f64 = 0.5;
const DOUBLINGS_OF_TREND: f64 = 2.0;
/// The logarithm of the age grows by this much from one point to the next.
const STEP: f64 = 0.1;
/// With fewer reuses than this in the last doubling, the log shows no fall. Where objects expire, it may
/// show one in the bytes and none in the requests.
const MIN_REUSES: f64 = 10.0;
/// This stands for no misses, whose logarithm would be infinite.
const NEXT_TO_NOTHING: f64 = 1e-6;

#[derive(Clone, Copy, Debug)]
pub(super) struct TailPoint {
    pub(super) cache_bytes: f64,
    /// The cache's age, in units of the time that the measured requests took.
    pub(super) age: f64,
    pub(super) misses: Traffic<f64>,
}

#[derive(Clone, Debug)]
pub(super) struct Tail {
    /// The points by rising size and age. The measured ones come first.
    points: Vec<TailPoint>,
    last_measured_age: f64,
    /// The misses fall as this power of the age there. It changes by `trend` as the age grows by a factor of e.
    power: Traffic<f64>,
    trend: Traffic<f64>,
    most_power: Traffic<f64>,
}

impl Tail {
    /// `measured` has the misses at rising sizes, the first of which is 0. The tail ends with the last of them.
    pub(super) fn fit(measured: impl IntoIterator<Item = (f64, Traffic<f64>)>) -> Self {
        let mut points: Vec<TailPoint> = Vec::new();
        for (cache_bytes, misses) in measured {
            let misses = misses.map(|amount| amount.max(NEXT_TO_NOTHING));
            let age = points.last().map_or(0.0, |smaller| {
                let rate = (smaller.misses.bytes * misses.bytes).sqrt();
                smaller.age + (cache_bytes - smaller.cache_bytes) / rate
            });
            points.push(TailPoint { cache_bytes, age, misses });
        }
        let last_measured_age = points.last().map_or(0.0, |last| last.age);
        let flat = Traffic::default();
        let most_power = Traffic::from_fn(|_| f64::INFINITY);
        let tail = Self { points, last_measured_age, power: flat, trend: flat, most_power };
        let [now, at_half, at_quarter] =
            [1.0, 0.5, 0.25].map(|share| tail.at_age(share * last_measured_age).misses);
        let fall = at_half - now;
        let reuses = Traffic { bytes: fall.bytes * now.requests / now.bytes, ..fall };
        let is_seen = reuses.map(|reuses| f64::from(reuses >= MIN_REUSES));
        let last = Traffic::from_fn(|metric| (at_half[metric] / now[metric]).log2());
        let before = Traffic::from_fn(|metric| (at_quarter[metric] / at_half[metric]).log2());
        let trend = (last - before) * (SHARE_OF_TREND / LN_2);
        // The power of the last doubling is that of its middle.
        Self { power: (last + trend * (LN_2 / 2.0)) * is_seen, trend: trend * is_seen, ..tail }
    }

    pub(super) fn with_most_power(self, most_power: Traffic<f64>) -> Self {
        Self { most_power, ..self }
    }

    /// The last measured point is from the middle of its requests. This goes on far enough to pass their end,
    /// and that of as many more.
    pub(super) fn continue_past_the_log(&mut self) {
        self.continue_to(4.0 * self.last_measured_age);
    }

    /// Adds points until it reaches this age.
    pub(super) fn continue_to(&mut self, age: f64) {
        let mut point = self.end();
        while point.age > 0.0 && point.age * (STEP / 2.0).exp() < age {
            let beyond = (point.age / self.last_measured_age).ln() + STEP / 2.0;
            let power = self.power + self.trend * beyond.min(DOUBLINGS_OF_TREND * LN_2);
            let power =
                Traffic::from_fn(|metric| power[metric].clamp(0.0, self.most_power[metric]));
            let misses = point.misses * power.map(|power| (-power * STEP).exp());
            let longer = point.age * STEP.exp_m1();
            let more_room = longer * (point.misses.bytes * misses.bytes).sqrt();
            point = TailPoint {
                cache_bytes: point.cache_bytes + more_room,
                age: point.age + longer,
                misses,
            };
            self.points.push(point);
        }
    }

    pub(super) fn end(&self) -> TailPoint {
        self.points[self.points.len() - 1]
    }

    /// Past its end, it gives the end.
    pub(super) fn at_size(&self, cache_bytes: f64) -> TailPoint {
        self.at(cache_bytes, |point| point.cache_bytes)
    }

    /// Past its end, it gives the end.
    pub(super) fn at_age(&self, age: f64) -> TailPoint {
        self.at(age, |point| point.age)
    }

    /// Between two points it follows a power.
    fn at(&self, wanted: f64, key: fn(&TailPoint) -> f64) -> TailPoint {
        let upper = self.points.partition_point(|point| key(point) < wanted);
        let Some(high) = self.points.get(upper) else { return self.end() };
        if upper <= 1 {
            return *high;
        }
        let low = self.points[upper - 1];
        let along = (wanted / key(&low)).ln() / (key(high) / key(&low)).ln();
        let along = if along.is_finite() { along } else { 1.0 };
        let between = |low: f64, high: f64| low * (high / low).powf(along);
        TailPoint {
            cache_bytes: between(low.cache_bytes, high.cache_bytes),
            age: between(low.age, high.age),
            misses: Traffic::from_fn(|metric| between(low.misses[metric], high.misses[metric])),
        }
    }
}

#[test]
fn heaps_law_is_continued() {
    // Where the distinct bytes grow as the root of the time, the misses fall as the size rises.
    let misses_at = |size: f64| Traffic::from_fn(|_| 1e12 / size.max(1000.0));
    let sizes = [0.0].into_iter().chain((10..=20).map(|power| f64::from(1 << power)));
    let mut tail = Tail::fit(sizes.map(|size| (size, misses_at(size))));
    tail.continue_to(16.0 * tail.end().age);
    let size = f64::from(3 << 20);
    assert!((tail.at_size(size).misses.requests / misses_at(size).requests - 1.0).abs() < 0.05);
    assert!((tail.end().cache_bytes / f64::from(4 << 20) - 1.0).abs() < 0.1);
}
