//! The parts of the page, as its template takes them. Each is shown in the order of its fields.

use serde::Serialize;

use super::charts::Chart;
use crate::note::Note;
use crate::table::Rows;

#[derive(Debug, Default, Serialize)]
pub(super) struct Section {
    pub(super) title: String,
    pub(super) paragraphs: Vec<String>,
    pub(super) facts: Vec<Fact>,
    pub(super) slider: Option<Slider>,
    pub(super) table: Option<Rows>,
    pub(super) charts: Vec<Chart>,
    pub(super) notes: Vec<Note>,
    /// Whether it goes in the folded part at the end, where commands and flags may be named.
    pub(super) is_technical: bool,
}

/// The sizes that a reader can try.
#[derive(Debug, Serialize)]
pub(super) struct Slider {
    /// They go by rising size.
    pub(super) stops: Vec<Stop>,
    /// The index of the headline's.
    pub(super) chosen: usize,
    /// The indices of the stops whose sizes are written under the slider.
    pub(super) labelled: Vec<usize>,
}

#[derive(Debug, Serialize)]
pub(super) struct Stop {
    pub(super) size: String,
    /// The first is its storage.
    pub(super) facts: Vec<Fact>,
    /// Says whether it is the headline's size, or how it fails the goal. It may be empty.
    pub(super) verdict: String,
    pub(super) fails_goal: bool,
    /// These have an item for each moment: its Unix second, the origin's bits a second, and the hit ratio.
    pub(super) starts: Vec<u64>,
    pub(super) origin: Vec<f32>,
    pub(super) hit_ratios: Vec<Option<f32>>,
}

/// One figure, large, with what it means below it.
#[derive(Clone, Debug, Serialize)]
pub(super) struct Fact {
    pub(super) name: &'static str,
    pub(super) value: String,
    pub(super) about: String,
    #[serde(skip)]
    pub(super) has_negative_ratio: bool,
}

impl Fact {
    pub(super) fn new(
        name: &'static str,
        value: impl Into<String>,
        about: impl Into<String>,
    ) -> Self {
        Self { name, value: value.into(), about: about.into(), has_negative_ratio: false }
    }

    /// It shows this byte hit ratio, which its section must explain if it is below 0.
    pub(super) fn showing(self, byte_hit_ratio: f64) -> Self {
        Self { has_negative_ratio: byte_hit_ratio < 0.0, ..self }
    }
}
