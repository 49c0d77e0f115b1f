//! Seeded, realistic traffic: several classes, Zipf popularity, a daily cycle, heavy-tailed sizes
//! and range requests.

mod request;

use std::f64::consts::TAU;

use fd_core::base::scramble;
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rand_distr::{Distribution, Zipf};

pub use request::Generated;
pub(crate) use request::USER_AGENT;

/// Monday 2024-01-01. It is in the past, since a time in the future makes a line malformed.
const START_MS: u64 = 1_704_067_200_000;
const DAY_MS: f64 = 86_400_000.0;
pub const SERVERS: usize = 4;

struct TrafficClass {
    name: &'static str,
    share_of_requests: f64,
    objects_per_request: f64,
    zipf_exponent: f64,
    /// Sizes follow a Pareto distribution from `min_size`, cut off at `max_size`.
    min_size: f64,
    max_size: f64,
    size_exponent: f64,
    share_of_ranges: f64,
    peak_hour: f64,
}

const CLASSES: [TrafficClass; 3] = [
    TrafficClass {
        name: "web",
        share_of_requests: 0.55,
        objects_per_request: 0.5,
        zipf_exponent: 0.95,
        min_size: 4e3,
        max_size: 2e7,
        size_exponent: 0.8,
        share_of_ranges: 0.0,
        peak_hour: 15.0,
    },
    TrafficClass {
        name: "video",
        share_of_requests: 0.42,
        objects_per_request: 0.4,
        zipf_exponent: 0.8,
        min_size: 8e5,
        max_size: 1.6e7,
        size_exponent: 2.0,
        share_of_ranges: 0.05,
        peak_hour: 20.0,
    },
    TrafficClass {
        name: "download",
        share_of_requests: 0.03,
        objects_per_request: 0.2,
        zipf_exponent: 1.05,
        min_size: 2e6,
        max_size: 5e8,
        size_exponent: 1.1,
        share_of_ranges: 0.3,
        peak_hour: 17.0,
    },
];

#[derive(Clone, Copy, Debug)]
pub struct Workload {
    pub requests: u64,
    pub seed: u64,
    pub seconds: u64,
    /// Leaves out the daily cycle.
    pub steady: bool,
}

impl TrafficClass {
    /// An object's size follows from its id, so every request for it agrees.
    fn size_of(&self, id: u64) -> u64 {
        let pareto = self.min_size / (1.0 - uniform(id, 1)).powf(1.0 / self.size_exponent);
        pareto.min(self.max_size) as u64
    }
}

/// A number from 0 up to 1 that is fixed for each object and salt.
fn uniform(id: u64, salt: u64) -> f64 {
    (scramble(id ^ salt) >> 11) as f64 / (1_u64 << 53) as f64
}

impl Workload {
    /// The requests, in time order.
    pub fn generate(self) -> impl Iterator<Item = Generated> {
        let mut random = ChaCha8Rng::seed_from_u64(self.seed);
        let popularity = CLASSES.each_ref().map(|class| {
            let objects =
                (self.requests as f64 * class.share_of_requests * class.objects_per_request).ceil();
            Zipf::new(objects.max(1.0), class.zipf_exponent).expect("both arguments are positive")
        });
        // A direct-mapped cache decides what the log calls a hit.
        let mut cached = vec![0; (self.requests / 16).clamp(1, 1 << 24) as usize];
        self.times().map(move |time_ms| {
            let place = self.draw_class(time_ms, &mut random);
            let class = &CLASSES[place];
            let rank = popularity[place].sample(&mut random) as u64;
            let id = scramble(scramble(self.seed) ^ (rank << 2 | place as u64));
            let size = class.size_of(id);
            let is_range = random.random_bool(class.share_of_ranges);
            let slot = id as usize % cached.len();
            Generated {
                time_ms: START_MS + time_ms,
                class: class.name,
                id,
                size,
                bytes: if is_range { random.random_range(1..size) } else { size },
                // Each class has eight customers, of which the first are the largest.
                cpcode: 1000 * (place as u64 + 1) + (uniform(id, 2).powi(3) * 8.0) as u64,
                server: random.random_range(0..SERVERS),
                hit: std::mem::replace(&mut cached[slot], id) == id,
            }
        })
    }

    /// Draws a place in `CLASSES`, in proportion to their rates at this time.
    fn draw_class(self, time_ms: u64, random: &mut impl Rng) -> usize {
        let rates = CLASSES.each_ref().map(|class| self.rate(class, time_ms as f64));
        let mut draw = random.random::<f64>() * rates.iter().sum::<f64>();
        for (place, rate) in rates.iter().enumerate() {
            draw -= rate;
            if draw < 0.0 {
                return place;
            }
        }
        0
    }

    /// Each request's milliseconds from the start. They are closer together where the rate is higher,
    /// since they are equal steps along the cumulative rate.
    fn times(self) -> impl Iterator<Item = u64> {
        const STEPS: usize = 4096;
        let step_ms = self.seconds as f64 * 1000.0 / STEPS as f64;
        let mut cumulative = vec![0.0];
        for step in 0..STEPS {
            let rate: f64 =
                CLASSES.iter().map(|class| self.rate(class, step as f64 * step_ms)).sum();
            cumulative.push(cumulative[step] + rate);
        }
        (0..self.requests).map(move |request| {
            let due = request as f64 / self.requests as f64 * cumulative[STEPS];
            let step = cumulative.partition_point(|sum| *sum <= due).min(STEPS) - 1;
            let within = (due - cumulative[step]) / (cumulative[step + 1] - cumulative[step]);
            ((step as f64 + within) * step_ms) as u64
        })
    }

    /// A class's relative rate of requests, which follows a cosine over the day.
    fn rate(self, class: &TrafficClass, time_ms: f64) -> f64 {
        let swing = if self.steady { 0.0 } else { 0.6 };
        class.share_of_requests
            * (1.0 + swing * (TAU * (time_ms / DAY_MS - class.peak_hour / 24.0)).cos())
    }
}
