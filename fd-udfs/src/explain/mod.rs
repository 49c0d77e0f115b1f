//! The functions that read a cache's own verdicts. `miss_causes` gives each row back with why it
//! reached the origin, and `cache_explain` gives the sums of those causes and what some changes would save.
//!
//! ```sql
//! SELECT cause, count(*) FROM miss_causes((SELECT * FROM cdn_logs('logs', explain => true))) GROUP BY 1;
//! ```
//!
//! ```text
//! relation ─► PackLines ─► repartition by path ─► sort by path and time ─► RecordLines ─► an ExplainStage for each stage
//! ```

mod pack;
mod plan;
mod record;
mod rows;
mod stage;

pub(crate) use pack::PackLines;
pub(crate) use plan::{cache_explain, miss_causes};
pub(crate) use record::RecordLines;
pub(crate) use stage::ExplainStage;
pub use stage::explain_output;
