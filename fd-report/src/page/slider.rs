//! The sizes that a reader can try. Every figure is in the page, so the page's script only picks one.

use std::cmp::Ordering;

use fd_core::curve::Answer;
use fd_core::traffic::Moment;
use itertools::Itertools;

use super::section::{Fact, Section, Slider, Stop};
use crate::units::{period, size};

/// So many sizes fit side by side on a phone.
const MAX_LABELS: usize = 5;

impl Stop {
    /// `fault` says how it fails the goal, if it does.
    pub(super) fn new(
        bytes: u64,
        facts: Vec<Fact>,
        fault: Option<String>,
        moments: &[Moment],
    ) -> Self {
        Self {
            size: size(bytes),
            facts,
            fails_goal: fault.is_some(),
            verdict: fault.unwrap_or_default(),
            starts: moments.iter().map(|moment| moment.start).collect(),
            origin: moments.iter().map(|moment| moment.peak_bits_per_second as f32).collect(),
            hit_ratios: moments
                .iter()
                .map(|moment| moment.hit_ratio.map(|ratio| ratio as f32))
                .collect(),
        }
    }
}

/// `chosen` is the index of the headline's stop, and `answer` is that stop's.
pub(super) fn section(mut stops: Vec<Stop>, chosen: usize, answer: &Answer) -> Section {
    if let Some(stop) = stops.get_mut(chosen).filter(|stop| !stop.fails_goal) {
        stop.verdict = "This is the size in the headline.".into();
    }
    // Two points are further apart than usual where there is a gap between them.
    let step =
        stops.first().and_then(|stop| stop.starts.windows(2).map(|pair| pair[1] - pair[0]).min());
    let note = step.zip(answer.warm).map(|(step, warm)| {
        let load_period = period(warm.period_seconds as f64);
        let load = match step.cmp(&warm.period_seconds) {
            Ordering::Greater => format!(", and the load is that of its busiest {load_period}"),
            Ordering::Less => format!(", but the load is known only for each {load_period}"),
            Ordering::Equal => String::new(),
        };
        format!("In these charts a point is {}{load}. Times are UTC.", period(step as f64)).into()
    });
    let last = stops.len().saturating_sub(1);
    let labelled = (0..=last).step_by(last.div_ceil(MAX_LABELS - 1).max(1)).collect_vec();
    Section {
        title: "Try another size".into(),
        slider: Some(Slider { stops, chosen, labelled }),
        notes: note.into_iter().collect(),
        ..Section::default()
    }
}
