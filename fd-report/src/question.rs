//! What can be asked about a subject.

use bytesize::ByteSize;
use fd_core::Percent;
use fd_core::sizing::Metric;
use fd_settings::Value;

#[derive(Clone, Debug)]
pub enum Question {
    /// These sizes, for each cache.
    At(Vec<u64>),
    /// The smallest size that reaches each ratio.
    Reach(Metric, Vec<f64>),
    UsefulSizes,
}

impl Question {
    /// `None` if more than one of the three lists has items.
    pub fn of(sizes: &[ByteSize], by_requests: &[Target], by_bytes: &[Target]) -> Option<Self> {
        let ratios = |targets: &[Target]| targets.iter().map(|target| target.0).collect();
        match (sizes, by_requests, by_bytes) {
            ([], [], []) => Some(Self::UsefulSizes),
            (_, [], []) => Some(Self::At(sizes.iter().map(|size| size.0).collect())),
            ([], _, []) => Some(Self::Reach(Metric::Requests, ratios(by_requests))),
            ([], [], _) => Some(Self::Reach(Metric::Bytes, ratios(by_bytes))),
            _ => None,
        }
    }
}

/// A hit ratio from 0 to 1, written as a percentage.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Target(pub f64);

impl Value for Target {
    const PLACEHOLDER: &str = "PCT";

    /// `0.9` with no sign is refused, since it may well mean 90%.
    fn parse(text: &str) -> Result<Self, String> {
        let ratio = text.parse::<Percent>()?.ratio();
        if ratio > 0.0 && ratio <= 0.01 && !text.contains('%') {
            let percentage = (ratio * 1e10).round() / 1e6;
            return Err(format!(
                "it could be a ratio or a percentage; write {percentage}% or {text}%"
            ));
        }
        Ok(Self(ratio))
    }

    fn text(&self) -> String {
        format!("{}%", self.0 * 100.0)
    }
}
