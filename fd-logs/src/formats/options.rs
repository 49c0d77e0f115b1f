//! The settings that parsers need.

use serde::{Deserialize, Serialize};

use crate::clock::TimeUnit;
use crate::date::DateOrder;
use crate::roles::ColumnChoice;

/// What the user says about the logs' layout.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Options {
    pub columns: ColumnChoice,
    pub object_size: Option<u64>,
    pub time_unit: Option<TimeUnit>,
    pub date_order: Option<DateOrder>,
    pub ignore_query: bool,
    /// This is fixed once for a job, so that a task that runs again keeps the same lines.
    pub now_ms: u64,
}
