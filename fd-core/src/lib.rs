//! Stack distance, footprint descriptors, their calculus and their text formats.
//!
//! Start at [`replay`], which feeds one cache's requests to every [`analysis`]. Its outcome is a
//! [`Descriptor`] and some [`table`]s, from which a [`forecast`] says what a [`cache`] of any size
//! would do. Descriptors can be scaled, [`mix`]ed in one cache, or given a machine each
//! ([`mod@concat`]). An [`estimate`] mixes them better, from a run's tables. A [`plan`] finds the
//! cheapest sizes for two tiers.
//!
//! Nothing here does I/O or knows Arrow, so it builds and tests in seconds.

pub mod allocation;
pub mod analysis;
pub mod cache;
pub mod calibration;
mod chunks;
pub mod concat;
pub mod config;
mod counting;
pub mod curve;
mod descriptor;
pub mod estimate;
pub mod exact;
mod factor;
pub mod forecast;
pub mod mix;
mod outcome;
mod overflow;
mod percent;
mod periods;
pub mod plan;
pub mod replay;
mod request;
pub mod sample;
mod scale;
mod shards;
pub mod sizing;
mod stdtime;
pub mod table;
pub mod text;
mod thin;
mod threads;

pub use descriptor::{Descriptor, Header, MISS_SUFFIX, Row, Traffic};
pub use factor::{BadFactor, Factor};
pub use overflow::TooLarge;
pub use percent::{Percent, Target};
pub use scale::{Scale, ScaleError, Share};
pub use thin::GapRule;
pub use threads::Threads;
