//! Everything that is computed from a cache's requests, in one pass over them.
//!
//! To add an analysis:
//!
//! 1. Write a file in this folder with a [`TableSchema`] for each of its tables, a type that
//!    implements [`Analysis`], and a function `start`. `serials.rs` is a short example.
//! 2. Declare the module below, and give it a line in `analyses!`.
//! 3. If it has a flag, add that to `CountingSettings` and `Options` in `counting.rs`, and have
//!    `start` return `None` when it is off.

pub(crate) mod agreement;
mod interface;
pub(crate) mod lru;
pub(crate) mod origin;
mod serials;
pub(crate) mod simulated;
mod simulation;

pub use interface::{Analysis, Batch, Purpose, ReplaySummary, Start};
pub use lru::bypass::BYPASS;
pub use lru::cells::REUSES;
pub use lru::histogram::HISTOGRAM;
pub use origin::{ORIGIN, STACK};
pub use simulated::SIMULATED;

pub use crate::periods::{PERIODS, TRAFFIC};
use crate::table::TableSchema;

/// Makes both `TABLES` and `start_all` from one list, so that they cannot disagree.
macro_rules! analyses {
    ($($start:path => [$($table:path),*],)+) => {
        /// Every table that a replay can give, of which the replay itself makes the first two.
        pub static TABLES: &[&TableSchema] = &[&PERIODS, &TRAFFIC, $($(&$table,)*)+];

        /// The analyses that the options switch on.
        pub(crate) fn start_all(start: &Start<'_>) -> Vec<Box<dyn Analysis>> {
            [$($start(start)),+].into_iter().flatten().collect()
        }
    };
}

analyses! {
    lru::start => [HISTOGRAM, BYPASS, ORIGIN, REUSES],
    lru::sampled::start => [],
    simulation::start => [SIMULATED],
    agreement::start => [],
    serials::start => [],
}
