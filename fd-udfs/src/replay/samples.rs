//! Refuses a replay whose requests have been parted from their sample's weight.
//!
//! The weight is a column, and nothing here changes a result. But a query can leave that column out, or
//! take it from the other side of a join, and its numbers would then be wrong by the sampling rate.

use datafusion::error::Result;
use datafusion::logical_expr::LogicalPlan;

use super::pack::input;
use crate::call::Call;
use crate::lineage::is_from_logs;
use crate::logs::LogTable;

/// `requests` is the input of the packing step.
pub(super) fn check(call: &Call<'_>, requests: &LogicalPlan) -> Result<()> {
    let place = |name| requests.schema().index_of_column_by_name(None, name);
    let is_sampled = |name| is_from_logs(requests, place(name)?, LogTable::is_sampled);
    let cause = match (is_sampled(input::ID), place(input::WEIGHT)) {
        (Some(true), None) => "these rows are a sample, so select sample_weight too",
        (Some(false), Some(_)) if is_sampled(input::WEIGHT) == Some(true) => {
            "these rows are not a sample, but their sample_weight is from one"
        }
        _ => return Ok(()),
    };
    Err(call.error(format!("{cause}; or, to scale nothing, pass weight => 1")))
}
