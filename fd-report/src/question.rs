//! What can be asked about a subject.

use bytesize::ByteSize;
use fd_core::Target;
use fd_core::curve::HitTarget;
use fd_core::traffic::Metric;

#[derive(Clone, Debug)]
pub enum Question {
    /// What do the caches do if each has one of these sizes?
    At(Vec<u64>),
    /// What is the least storage that reaches each of these?
    Reach(Vec<HitTarget>),
    UsefulSizes,
}

impl Question {
    /// `None` if more than one of the three lists has items.
    pub fn of(sizes: &[ByteSize], by_requests: &[Target], by_bytes: &[Target]) -> Option<Self> {
        let reach = |metric, targets: &[Target]| {
            Self::Reach(targets.iter().map(|&Target(ratio)| HitTarget { metric, ratio }).collect())
        };
        match (sizes, by_requests, by_bytes) {
            ([], [], []) => Some(Self::UsefulSizes),
            (_, [], []) => Some(Self::At(sizes.iter().map(|size| size.0).collect())),
            ([], _, []) => Some(reach(Metric::Requests, by_requests)),
            ([], [], _) => Some(reach(Metric::Bytes, by_bytes)),
            _ => None,
        }
    }
}
