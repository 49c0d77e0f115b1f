//! Logs with all that real ones have: a daily cycle, missing days, stray lines, simultaneous requests,
//! objects that grow, 304s, ranges, TTLs, and sites that come and go.

use std::f64::consts::TAU;
use std::fmt::Write;

use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

pub const HOUR: u64 = 3600;
pub const DAY: u64 = 24 * HOUR;
/// The flags that read such a log, beside its `--input`.
pub const FLAGS: &str = "--columns order=order";
/// The second site stops early, and the third comes up late.
pub const SITES: [&str; 3] = ["always", "early", "late"];

const MIDNIGHT: u64 = 1_700_006_400;
const OBJECTS: f64 = 4000.0;
const LINES_A_DAY: f64 = 7000.0;

#[derive(Clone, Copy, Debug)]
pub struct Line {
    pub time_ms: u64,
    pub site: usize,
    pub object: u64,
    pub status: u16,
    /// A 304 gives none.
    pub size: Option<u64>,
    pub sent: u64,
    pub ttl_seconds: Option<u64>,
}

impl Line {
    pub fn second(&self) -> u64 {
        self.time_ms / 1000
    }
}

/// Its lines are in the order in which they happened.
#[derive(Clone, Debug)]
pub struct Log {
    pub lines: Vec<Line>,
    /// The whole hour at which it begins, strays aside.
    pub start: u64,
}

impl Log {
    /// So many days with no gap and no stray line. The seed also chooses the hour at which they begin.
    pub fn of_days(seed: u64, days: u64) -> Self {
        let mut random = ChaCha8Rng::seed_from_u64(seed);
        let start = MIDNIGHT + random.random_range(0..24) * HOUR;
        let mut lines = Vec::new();
        for second in start..start + days * DAY {
            let of_cycle = 1.0 + 0.7 * (TAU * (second % DAY) as f64 / DAY as f64).sin();
            // Lines come in twos on average, and those of one second are simultaneous.
            if random.random_bool(of_cycle * LINES_A_DAY / 2.0 / DAY as f64) {
                let progress = (second - start) as f64 / (days * DAY) as f64;
                for _ in 0..random.random_range(1..=3) {
                    lines.push(any_line(&mut random, second, progress));
                }
            }
        }
        Self { lines, start }
    }

    /// Four days, with a stray line at each end. Three more are missing, from an hour that the seed
    /// chooses, which is as often in the warm part as before it.
    pub fn messy(seed: u64) -> Self {
        Self::of_days(seed, 4).with_gap((6 + seed * 29 % 84) * HOUR, 3 * DAY).with_strays()
    }

    /// Everything from so many seconds after the start comes later by `length`.
    pub fn with_gap(mut self, after: u64, length: u64) -> Self {
        for line in self.lines.iter_mut().filter(|line| line.second() >= self.start + after) {
            line.time_ms += length * 1000;
        }
        self
    }

    /// Adds a line from a month before the log, and one from ten days after it.
    pub fn with_strays(mut self) -> Self {
        let stray = |second: u64| Line {
            time_ms: second * 1000,
            site: 0,
            object: 1 << 40,
            status: 200,
            size: Some(1000),
            sent: 1000,
            ttl_seconds: None,
        };
        let last = self.lines[self.lines.len() - 1].second();
        self.lines.insert(0, stray(self.start - 30 * DAY));
        self.lines.push(stray(last + 10 * DAY));
        self
    }

    /// A CSV file of the lines that pass. Each has its number in the whole log, which orders ties.
    pub fn csv(&self, passes: impl Fn(&Line) -> bool) -> String {
        let mut text = String::from("time,order,site,url,status,size,bytes,ttl\n");
        let or_empty =
            |number: Option<u64>| number.map_or(String::new(), |number| number.to_string());
        for (number, line) in self.lines.iter().enumerate().filter(|(_, line)| passes(line)) {
            let Line { object, status, sent, .. } = line;
            let (second, site) = (line.second(), SITES[line.site]);
            let (size, ttl) = (or_empty(line.size), or_empty(line.ttl_seconds));
            writeln!(text, "{second},{number},{site},/{object},{status},{size},{sent},{ttl}")
                .unwrap();
        }
        text
    }
}

/// `progress` runs from 0 to 1 over the log.
fn any_line(random: &mut ChaCha8Rng, second: u64, progress: f64) -> Line {
    let site = match random.random_range(0..3) {
        1 if progress < 0.6 => 1,
        2 if progress > 0.7 => 2,
        _ => 0,
    };
    // The catalogue drifts, so new objects keep coming.
    let rank = (random.random::<f64>().powi(4) * OBJECTS) as u64;
    let object = if rank < 200 { rank } else { rank + (progress * OBJECTS / 4.0) as u64 };
    let whole = 1000 + (object * 7919 % 300).pow(2);
    let (status, size, sent) = match random.random_range(0..20) {
        0 | 1 => (304, None, 0),
        2 | 3 => (206, Some(whole), random.random_range(1..whole)),
        // A response that was cut short shows less than the object, which grows later.
        4 => (200, Some(whole / 3), whole / 3),
        _ => (200, Some(whole), whole),
    };
    let ttl_seconds = [None, Some(600), Some(6 * HOUR)][object as usize % 3];
    Line { time_ms: second * 1000, site, object, status, size, sent, ttl_seconds }
}
