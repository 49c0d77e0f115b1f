//! The jobs. Each checks what it was asked, fills in the parameters of its file in `sql/`, and commits
//! what comes back. A session needs Tokio's multi-threaded runtime.

mod calibrate;
mod combine;
mod compute;
mod config_batches;
mod convert;
mod debug;
mod error;
mod explain;
mod inspect;
mod local_copies;
mod mix_records;
mod plan;
mod runner;
mod scan;
mod shared_objects;

pub use calibrate::CalibrationOutcome;
pub use combine::{Combination, Combined, ConcatSpec, MixSpec};
pub use compute::{ComputeOptions, Computed};
pub use convert::{Conversion, ConvertSpec, Converted};
pub use debug::{Dump, DumpStage};
pub use error::SessionError;
pub use explain::{ExplainOptions, ExplainOutcome, UNUSED_BY_EXPLAIN};
pub use inspect::{Inspection, Needs};
pub use runner::{Cleanup, Executed, Session, SessionSettings};
