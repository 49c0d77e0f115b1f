//! Everything that is computed from a cache's requests, in one pass over them.
//!
//! To add an analysis:
//!
//! 1. Write a file in this folder with a [`TableSchema`] for each of its tables, a type that
//!    implements [`Analysis`], and a function `start`. `traffic.rs` is a short example.
//! 2. Declare the module below, and give it a line in `analyses!`.
//! 3. If it has a flag, add that to `CountingSettings` and `Options` in `counting.rs`, and have
//!    `start` return `None` when it is off.

mod interface;
pub(crate) mod lru;
mod serials;
pub(crate) mod traffic;

pub use interface::{Analysis, Batch, ReplaySummary};
pub use lru::bypass::BYPASS;
pub use lru::histogram::HISTOGRAM;
pub use traffic::TRAFFIC;

use crate::counting::Options;
use crate::table::TableSchema;

/// Makes both `TABLES` and `start_all` from one list, so that they cannot disagree.
macro_rules! analyses {
    ($($start:path => [$($table:path),*],)+) => {
        /// Every table that a replay can give, in the order that it gives them.
        pub static TABLES: &[&TableSchema] = &[$($(&$table,)*)+];

        /// The analyses that the options switch on.
        pub(crate) fn start_all(options: &Options) -> Vec<Box<dyn Analysis>> {
            [$($start(options)),+].into_iter().flatten().collect()
        }
    };
}

analyses! {
    lru::start => [HISTOGRAM, BYPASS],
    traffic::start => [TRAFFIC],
    serials::start => [],
}
