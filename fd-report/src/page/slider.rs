//! The sizes that a reader can try. Every figure is worked out here, so the page's script only picks one.

use fd_core::forecast::Moment;
use serde::Serialize;

use super::section::{Fact, Section};
use crate::units::period;

#[derive(Debug, Serialize)]
pub(super) struct Slider {
    /// By rising size.
    stops: Vec<Stop>,
    /// The place of the headline's.
    chosen: usize,
}

#[derive(Debug, Serialize)]
pub(super) struct Stop {
    /// The first is its size.
    facts: Vec<Fact>,
    /// For each moment: Unix seconds, the origin's bits a second, and the hit ratio.
    starts: Vec<u64>,
    origin: Vec<f32>,
    hit_ratios: Vec<Option<f32>>,
}

impl Stop {
    pub(super) fn new(facts: Vec<Fact>, moments: &[Moment]) -> Self {
        Self {
            facts,
            starts: moments.iter().map(|moment| moment.start).collect(),
            origin: moments.iter().map(|moment| moment.peak_bits_per_second as f32).collect(),
            hit_ratios: moments
                .iter()
                .map(|moment| moment.hit_ratio.map(|ratio| ratio as f32))
                .collect(),
        }
    }
}

pub(super) fn section(stops: Vec<Stop>, chosen: usize, period_seconds: Option<u64>) -> Section {
    let step = stops.first().and_then(|stop| Some(stop.starts.get(1)? - stop.starts.first()?));
    let note = step.zip(period_seconds).map(|(step, seconds)| {
        let busiest = if step > seconds {
            format!(", and the load is that of its busiest {}", period(seconds as f64))
        } else {
            String::new()
        };
        format!("In these charts a point is {}{busiest}. Times are UTC.", period(step as f64))
    });
    Section {
        title: "Try another size".into(),
        slider: Some(Slider { stops, chosen }),
        notes: note.into_iter().collect(),
        ..Section::default()
    }
}
