//! The stages of a plan, and the labels of the parcels between them.

use serde::{Deserialize, Serialize};

use crate::trace::Server;

/// The stages that follow the recording, in their order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Stage {
    Sample,
    Search,
    Edges,
    Parent,
    Choose,
    Failures,
    Finish,
}

impl Stage {
    pub const ALL: [Self; 7] = [
        Self::Sample,
        Self::Search,
        Self::Edges,
        Self::Parent,
        Self::Choose,
        Self::Failures,
        Self::Finish,
    ];
}

impl From<Stage> for u8 {
    fn from(stage: Stage) -> Self {
        stage as Self
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) enum Label {
    /// What one task recorded. It is named for the first of that task's servers.
    Census(Server),
    /// What the replay of one server left, and what all of an edge's add up to.
    Sums(Server),
    Outcome(String),
    /// Some of a server's lines, numbered in time order.
    Chunk(Server, u64),
    Sample(Server),
    Finalists,
    Pooled,
    /// What a server did with a chunk, under the designs of one wave.
    Verdicts(Server, u64, usize),
    /// What one slot's edges, or its shards of the parent, fetched. It is named for the first of its servers.
    Fetched(Stage, Server),
    Plan,
    /// The best design, with the losses to try on it.
    Losses,
    /// What the origin got after each of those, from one slot's shards. It is named for the first of its servers.
    AfterLosses(Server),
}

/// Each server that has chunks among these sorted labels, with how many.
pub(super) fn servers_with_chunks(labels: &[Label]) -> Vec<(Server, u64)> {
    let mut servers: Vec<(Server, u64)> = Vec::new();
    for label in labels {
        let Label::Chunk(server, _) = label else { continue };
        match servers.last_mut().filter(|(last, _)| last == server) {
            Some((_, count)) => *count += 1,
            None => servers.push((server.clone(), 1)),
        }
    }
    servers
}
