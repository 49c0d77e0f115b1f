//! Stack distance, footprint descriptors, their calculus and their text formats.
//!
//! Nothing here does I/O or knows Arrow, so it builds and tests in seconds.

pub mod concat;
pub mod config;
pub mod curve;
mod descriptor;
pub mod exact;
mod factor;
pub mod mix;
pub mod replay;
mod scale;
pub mod sizing;
mod stdtime;
pub mod text;
mod thin;

pub use descriptor::{Descriptor, Header, MISS_SUFFIX, Row, TooLarge, Traffic};
pub use factor::{BadFactor, Factor};
pub use scale::{Scale, ScaleError, Share};
pub use thin::{GapRule, Percent};
