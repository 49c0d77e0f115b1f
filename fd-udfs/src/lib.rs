//! The DataFusion side: table functions, plan nodes, their codec, and the one place that builds a
//! session. The rules of parsing and counting belong in the crates that need no DataFusion.

mod codec;
pub mod columns;
mod descriptors;
mod engine;
mod error;
pub mod exact_files;
mod files;
mod functions;
mod host;
mod ledger;
mod logs;
mod memory;
mod replay;
pub mod session;
mod spool;
mod sql;
mod step;

pub use codec::Codec;
pub use descriptors::configs::{Config, ConfigKind, read_configs};
pub use engine::{Engine, Outcome, Remote};
pub use error::{WrongCall, failure, is_wrong_call, message};
pub use host::{Host, Tuning};
pub use ledger::Ledger;
pub use logs::{LogSample, find_logs};
pub use replay::ReplaySettings;
pub use spool::Spool;
pub use sql::{
    Parameter, Parameters, table_function_names, with_optional_switch_values, write_csv,
};
