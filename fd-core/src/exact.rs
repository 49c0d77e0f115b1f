//! Typed views of what a replay measures beyond the descriptor: every reuse's true distance,
//! traffic over time, and what the real cache did.

pub use crate::analysis::lru::bypass::Gain;
pub use crate::analysis::lru::cells::Cell;
pub use crate::analysis::lru::histogram::{Bucket, edge_at_or_above, lower_edge};
pub use crate::outcome::{Observed, Verdicts};
pub use crate::periods::{TRAFFIC_PERIOD_SECONDS, TrafficPeriod};
