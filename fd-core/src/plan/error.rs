//! Why there is no plan.

use crate::post::PostError;
use crate::trace::ReplayError;

pub(super) const MAX_EDGES: usize = 4096;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum PlanError {
    #[error("a plan has at most {MAX_EDGES} edges; join some with --groups")]
    TooManyEdges,
    #[error("a plan's requests must be of one stream, and sampled at one rate")]
    SeveralRates,
    #[error(
        "the warm part has under 5% of the requests, too few to price a month by. Begin it earlier with \
         --after or --prewarm"
    )]
    NoWarmPart,
    #[error("--today names {name}, which is no edge; the edges are {known}")]
    NoSuchEdge { name: String, known: String },
    #[error("--today has no size for the edge {0}; a size with no name is for all the others")]
    NoSizeToday(String),
    #[error(transparent)]
    Post(#[from] PostError),
    #[error(transparent)]
    Replay(#[from] ReplayError),
}
