//! Seeded, realistic traffic: several classes, Zipf popularity, a daily cycle, heavy-tailed sizes
//! and range requests.

mod write;

use std::f64::consts::TAU;

use fd_core::replay::scramble;
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rand_distr::{Distribution, Zipf};

/// Monday 2024-01-01, in the past so that its times are believed.
const START_MS: u64 = 1_704_067_200_000;
const DAY_MS: f64 = 86_400_000.0;
pub const SERVERS: usize = 4;

struct Class {
    name: &'static str,
    share_of_requests: f64,
    objects_per_request: f64,
    zipf_exponent: f64,
    /// Sizes follow a Pareto distribution from the first number, cut off at the second.
    sizes: (f64, f64),
    size_exponent: f64,
    share_of_ranges: f64,
    peak_hour: f64,
}

const CLASSES: [Class; 3] = [
    Class {
        name: "web",
        share_of_requests: 0.55,
        objects_per_request: 0.5,
        zipf_exponent: 0.95,
        sizes: (4e3, 2e7),
        size_exponent: 0.8,
        share_of_ranges: 0.0,
        peak_hour: 15.0,
    },
    Class {
        name: "video",
        share_of_requests: 0.42,
        objects_per_request: 0.4,
        zipf_exponent: 0.8,
        sizes: (8e5, 1.6e7),
        size_exponent: 2.0,
        share_of_ranges: 0.05,
        peak_hour: 20.0,
    },
    Class {
        name: "download",
        share_of_requests: 0.03,
        objects_per_request: 0.2,
        zipf_exponent: 1.05,
        sizes: (2e6, 5e8),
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
    /// No daily cycle.
    pub steady: bool,
}

#[derive(Clone, Copy, Debug)]
pub struct Generated {
    pub time_ms: u64,
    pub class: &'static str,
    pub id: u64,
    pub size: u64,
    pub bytes: u64,
    pub cpcode: u64,
    pub server: usize,
    pub hit: bool,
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
        let times = self.times();
        times.map(move |time_ms| {
            let weights = CLASSES.each_ref().map(|class| self.rate(class, time_ms as f64));
            let mut draw = random.random::<f64>() * weights.iter().sum::<f64>();
            let is_drawn = |weight: &f64| {
                draw -= weight;
                draw < 0.0
            };
            let number = weights.iter().position(is_drawn).unwrap_or(0);
            let class = &CLASSES[number];
            let rank = popularity[number].sample(&mut random) as u64;
            let id = scramble(scramble(self.seed) ^ (rank << 2 | number as u64));
            let unit = |salt: u64| (scramble(id ^ salt) >> 11) as f64 / (1_u64 << 53) as f64;
            let size = (class.sizes.0 / (1.0 - unit(1)).powf(1.0 / class.size_exponent))
                .min(class.sizes.1) as u64;
            let slot = id as usize % cached.len();
            Generated {
                time_ms: START_MS + time_ms,
                class: class.name,
                id,
                size,
                bytes: if random.random_bool(class.share_of_ranges) {
                    random.random_range(1..size)
                } else {
                    size
                },
                cpcode: 1000 * (number as u64 + 1) + (unit(2).powi(3) * 8.0) as u64,
                server: random.random_range(0..SERVERS),
                hit: std::mem::replace(&mut cached[slot], id) == id,
            }
        })
    }

    /// Milliseconds from the start, closer together where the rate is higher.
    fn times(self) -> impl Iterator<Item = u64> {
        const STEPS: usize = 4096;
        let step_ms = self.seconds as f64 * 1000.0 / STEPS as f64;
        let mut through_step = vec![0.0];
        for step in 0..STEPS {
            let rate: f64 =
                CLASSES.iter().map(|class| self.rate(class, step as f64 * step_ms)).sum();
            through_step.push(through_step[step] + rate);
        }
        (0..self.requests).map(move |request| {
            let due = request as f64 / self.requests as f64 * through_step[STEPS];
            let step = through_step.partition_point(|sum| *sum <= due).min(STEPS) - 1;
            let within = (due - through_step[step]) / (through_step[step + 1] - through_step[step]);
            ((step as f64 + within) * step_ms) as u64
        })
    }

    fn rate(self, class: &Class, time_ms: f64) -> f64 {
        let swing = if self.steady { 0.0 } else { 0.6 };
        class.share_of_requests
            * (1.0 + swing * (TAU * (time_ms / DAY_MS - class.peak_hour / 24.0)).cos())
    }
}
