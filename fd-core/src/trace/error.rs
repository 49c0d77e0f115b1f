//! Why requests cannot be replayed.

use crate::base::TooLarge;

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ReplayError {
    #[error("requests reached the stack out of time order")]
    OutOfOrder,
    #[error("one cache has more than {limit} distinct objects")]
    TooManyObjects { limit: usize },
    #[error("a simulated cache takes at most {limit} distinct objects; use --sample")]
    TooManyToSimulate { limit: usize },
    #[error(
        "a sampled object stands for 16 PiB or more, which is too much to simulate; lower --sample"
    )]
    TooLargeToSimulate,
    #[error(transparent)]
    TooLarge(#[from] TooLarge),
}
