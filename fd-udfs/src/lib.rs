//! The DataFusion side: table functions, plan nodes, and the [`Engine`] that runs SQL with them.
//!
//! The rules of parsing and counting belong in the crates that need no DataFusion. From the bottom
//! up, the modules here are:
//!
//! - `step`, our kind of plan node, and `audit`, which checks that each one did all its work;
//! - `call`, the arguments of a table function;
//! - `logs`, `replay`, `explain`, `curve`, `descriptors`, `files` and `functions`, which are what SQL can call;
//! - `registry`, which lists them, and `engine`, which runs statements.

mod audit;
mod call;
pub mod columns;
mod curve;
mod descriptors;
mod engine;
mod error;
mod explain;
mod files;
mod functions;
mod host;
mod ledger;
mod lineage;
mod logs;
mod memory;
mod parameters;
mod parcels;
mod registry;
mod replay;
pub mod session;
mod sources;
mod spool;
mod sql;
mod step;

pub use audit::Audit;
pub use curve::answers_as_rows;
pub use descriptors::configs::{Config, ConfigKind, read_configs};
pub use engine::{Engine, Outcome, Remote};
pub use error::{UsageError, failure, is_usage_error, message};
pub use explain::explain_output;
pub use host::{Host, Tuning};
pub use ledger::Ledger;
pub use logs::{Filter, Logs, Preview, PreviewedRows, TOTAL_OF_SHARD, refused};
pub use parameters::{Parameter, Parameters, Statement};
pub use registry::{decode_step, encode_step, table_function_names};
pub use replay::{ClassRows, agreements, read_plan_spec, read_prices};
pub use sources::Sources;
pub use spool::Spool;
pub use sql::{MAX_JOB_BYTES, STACK_BYTES, write_csv};
