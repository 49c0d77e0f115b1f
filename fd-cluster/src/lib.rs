//! Footprint on Ballista.
//!
//! Ballista's scheduler and its shuffle files are embedded here: it cuts a plan into stages, hands
//! out and retries their tasks, and writes what passes between them. The executor and the protocol
//! are ours. Ballista's own network services have no authentication and take any plan or path, so
//! none is exposed; the calls in [`wire`] wrap them, and add what a right result needs after an
//! executor is lost.

mod client;
mod codec;
mod config;
pub mod executor;
mod link;
mod logging;
mod machine;
mod metrics;
mod rewrite;
pub mod scheduler;
mod shuffle;
pub mod wire;

pub use client::{Capacity, Cluster, ClusterSettings, Watcher};
pub use config::session_config;
pub use link::{Address, LinkSettings};
pub use logging::LoggingSettings;
pub use machine::{MachineSettings, MemoryLimit};
