//! The range in which the truth behind an estimate lies.

#[derive(Clone, Copy, Debug, Default, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Interval {
    pub low: f64,
    pub high: f64,
}

impl Interval {
    pub fn point(value: f64) -> Self {
        Self { low: value, high: value }
    }

    pub(crate) fn scaled(self, factor: f64) -> Self {
        Self { low: self.low * factor, high: self.high * factor }
    }

    /// The distance from `value` to the end that is further from it.
    pub fn furthest_from(self, value: f64) -> f64 {
        (value - self.low).max(self.high - value)
    }
}
