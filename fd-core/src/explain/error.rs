//! Why there is no explanation.

use crate::post::PostError;

pub(super) const MAX_SITES: usize = 4096;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ExplainError {
    #[error("at most {MAX_SITES} caches can be explained at once; choose some with --where")]
    TooManySites,
    #[error("the sizes of these requests add up to 16 EiB or more")]
    TooManyBytes,
    #[error("--after is past the end of the logs")]
    NoWarmPart,
    #[error("--try {change} changes nothing: {why}")]
    NoEffect { change: String, why: String },
    #[error(transparent)]
    Post(#[from] PostError),
}
