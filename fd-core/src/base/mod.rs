//! Numbers, hashes, text and threads. Nothing here knows what a cache is.

pub(crate) mod chunks;
pub(crate) mod factor;
mod hash;
mod interval;
pub(crate) mod overflow;
pub(crate) mod packed_numbers;
pub(crate) mod percent;
pub(crate) mod sizes;
pub mod text;
pub(crate) mod threads;

pub use factor::{BadFactor, Factor};
pub(crate) use hash::unit_fraction;
pub use hash::{name_hash, scramble};
pub use interval::Interval;
pub use overflow::TooLarge;
pub use percent::{Percent, Target};
pub use sizes::{edge_at_or_above, is_same_size, lower_edge, total_size};
pub use threads::Threads;
