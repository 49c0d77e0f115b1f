//! Footprint descriptors: their text, their curves, and how they are scaled, mixed and concatenated.

pub mod concat;
pub mod config;
pub mod curve;
pub mod mix;
pub(crate) mod model;
pub(crate) mod scale;
mod stdtime;
pub(crate) mod thin;

pub use model::{Descriptor, Header, MISS_SUFFIX, Row, RowTraffic};
pub use scale::{Scale, ScaleError, Share};
pub use thin::GapRule;
