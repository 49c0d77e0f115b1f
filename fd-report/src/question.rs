//! What can be asked about a subject.

use bytesize::ByteSize;
use fd_core::Target;
use fd_core::sizing::Metric;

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
