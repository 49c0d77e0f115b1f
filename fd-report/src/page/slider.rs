//! The sizes that a reader can try. Every figure is in the page, so the page's script only picks one.

use fd_core::traffic::Moment;

use super::section::{Fact, Section, Slider, Stop};
use crate::units::period;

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
    // Two points are further apart than usual where there is a gap between them.
    let step =
        stops.first().and_then(|stop| stop.starts.windows(2).map(|pair| pair[1] - pair[0]).min());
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
