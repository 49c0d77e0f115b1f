//! The stages of an explanation, and the labels of the parcels between them.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Stage {
    Groups,
    Review,
    Fit,
    Causes,
    Finish,
}

impl Stage {
    pub const ALL: [Self; 5] = [Self::Groups, Self::Review, Self::Fit, Self::Causes, Self::Finish];
}

impl From<Stage> for u8 {
    fn from(stage: Stage) -> Self {
        stage as Self
    }
}

/// A task is known by the first bucket of paths that it got, and it numbers its streams.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) struct StreamId {
    pub(super) task: u64,
    pub(super) number: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) enum Label {
    Header(StreamId),
    Chunk(StreamId, u64),
    /// Some of the user's own rows of one task, numbered in the order of its lines.
    Rows(u64, u64),
    /// What a stage counted in one stream.
    Sums(StreamId),
    Groups,
    Fit,
}

pub(super) fn streams_with_headers(labels: &[Label]) -> impl Iterator<Item = StreamId> {
    labels.iter().filter_map(|label| match label {
        Label::Header(stream) => Some(*stream),
        _ => None,
    })
}

pub(super) fn sums_among(labels: &[Label]) -> impl Iterator<Item = &Label> {
    labels.iter().filter(|label| matches!(label, Label::Sums(_)))
}
