//! The distinct bytes in any window of time.
//!
//! They are the bytes of the requests in the window whose previous use lies before it. A request that
//! comes `a` seconds into the window is such a one if its gap is over `a`. So a steady stretch that
//! covers the window's first `a` seconds brings in, for each of its cells, the cell's bytes a second
//! times `min(a, gap)`. That function of `a` is the stretch's *intake*, and one that covers the seconds
//! from `a` to `b` brings in `intake(b) - intake(a)`.

use std::collections::BTreeMap;
use std::ops::Range;

use super::slices::{Slice, cut, period_for};
use crate::replay::gap_buckets::{GAP_BUCKETS, gap_bucket, gap_edge_ms};

/// It has a value at the lower edge of each gap bucket, and one more.
type Intake = [f64; GAP_BUCKETS + 1];

#[derive(Debug)]
pub(super) struct DistinctBytes {
    /// They are in time order, and do not overlap.
    stretches: Vec<(Range<u64>, Intake)>,
}

fn edge(bucket: usize) -> f64 {
    gap_edge_ms(bucket) as f64 / 1000.0
}

fn intake_of(slice: &Slice) -> Intake {
    let length = (slice.seconds.end - slice.seconds.start) as f64;
    // For each bucket, its cells' bytes a second, and that times their gaps.
    let mut rates = [(0.0, 0.0); GAP_BUCKETS];
    let mut still_rising = 0.0;
    for cell in &slice.cells {
        let rate = cell.object_bytes / length;
        still_rising += rate;
        if cell.gap.is_finite() {
            let (of_bucket, when_level) = &mut rates[gap_bucket((cell.gap * 1000.0) as u64)];
            *of_bucket += rate;
            *when_level += rate * cell.gap;
        }
    }
    let mut intake = [0.0; GAP_BUCKETS + 1];
    let mut level = 0.0;
    for (bucket, (rate, when_level)) in rates.into_iter().enumerate() {
        still_rising -= rate;
        level += when_level;
        intake[bucket + 1] = level + still_rising.max(0.0) * edge(bucket + 1);
    }
    intake
}

fn intake_at(intake: &Intake, seconds: f64) -> f64 {
    let bucket = gap_bucket((seconds * 1000.0) as u64);
    let along = (seconds - edge(bucket)) / (edge(bucket + 1) - edge(bucket));
    intake[bucket] + along * (intake[bucket + 1] - intake[bucket])
}

fn add_into(sum: &mut Intake, intake: &Intake, factor: f64) {
    sum.iter_mut().zip(intake).for_each(|(sum, more)| *sum += factor * more);
}

impl DistinctBytes {
    /// Takes the slices of one class, whatever its sign.
    pub(super) fn of_one(slices: &[Slice]) -> Self {
        Self {
            stretches: slices
                .iter()
                .map(|slice| (slice.seconds.clone(), intake_of(slice)))
                .collect(),
        }
    }

    /// Sums the slices of any classes, in periods of at least `shortest` seconds, of which there are at most `most`.
    pub(super) fn summed(slices: impl Iterator<Item = Slice>, shortest: u64, most: u64) -> Self {
        // Most classes' slices are the same few periods, so those are summed before they are cut.
        let mut by_seconds: BTreeMap<(u64, u64), Intake> = BTreeMap::new();
        for slice in slices {
            let sum =
                by_seconds.entry((slice.seconds.start, slice.seconds.end)).or_insert([0.0; _]);
            add_into(sum, &intake_of(&slice), slice.sign);
        }
        let length = period_for(by_seconds.keys(), shortest, most);
        let mut by_period: BTreeMap<u64, (Range<u64>, Intake)> = BTreeMap::new();
        for (seconds, intake) in &by_seconds {
            for (period, part) in cut(*seconds, length) {
                let (covered, sum) = by_period.entry(period).or_insert((part.clone(), [0.0; _]));
                *covered = covered.start.min(part.start)..covered.end.max(part.end);
                add_into(sum, intake, (part.end - part.start) as f64);
            }
        }
        let as_rates = |(covered, sum): (Range<u64>, Intake)| {
            let length = (covered.end - covered.start) as f64;
            (covered, sum.map(|bytes| bytes / length))
        };
        Self { stretches: by_period.into_values().map(as_rates).collect() }
    }

    /// The distinct bytes in the `gap` seconds up to this moment.
    pub(super) fn in_window(&self, moment: f64, gap: f64) -> f64 {
        let from = moment - gap;
        let first = self.stretches.partition_point(|(seconds, _)| seconds.end as f64 <= from);
        let inside = self.stretches[first..]
            .iter()
            .take_while(|(seconds, _)| (seconds.start as f64) < moment);
        let of_stretch = |(seconds, intake): &(Range<u64>, Intake)| {
            let since = |second: u64| (second as f64 - from).clamp(0.0, gap);
            intake_at(intake, since(seconds.end)) - intake_at(intake, since(seconds.start))
        };
        inside.map(of_stretch).sum()
    }

    /// The second at which the first requests alone have brought in this much.
    pub(super) fn filled_at(&self, bytes: f64) -> Option<f64> {
        let mut held = 0.0;
        for (seconds, intake) in &self.stretches {
            // Only they are still rising at the longest gaps.
            let rate = (intake[GAP_BUCKETS] - intake[GAP_BUCKETS - 1])
                / (edge(GAP_BUCKETS) - edge(GAP_BUCKETS - 1));
            let more = rate * (seconds.end - seconds.start) as f64;
            if held + more > bytes {
                return Some(seconds.start as f64 + (bytes - held) / rate);
            }
            held += more;
        }
        None
    }
}

#[test]
fn a_cycle_brings_in_bytes_until_it_comes_round() {
    use super::slices::ScaledCell;

    // 64 objects of 10 bytes, one a second, for 1,000 seconds.
    let cell = ScaledCell {
        requests: 1000.0,
        object_bytes: 10_000.0,
        miss_bytes: 0.0,
        gap: 65.536,
        distance: 0.0,
    };
    let cycle = DistinctBytes::of_one(&[Slice {
        seconds: 0..1000,
        sign: 1.0,
        demand: None,
        cells: vec![cell],
    }]);
    let windows = [(500.0, 20.0), (500.0, 300.0), (1010.0, 20.0)];
    assert_eq!(
        windows.map(|(moment, gap)| cycle.in_window(moment, gap).round()),
        [200.0, 655.0, 100.0]
    );
}
