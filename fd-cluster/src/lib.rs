//! Footprint on Ballista.
//!
//! Ballista cuts a plan into stages, tracks and retries their tasks, and writes and serves shuffle
//! files. Its own network services have no authentication and take any plan or path, so none is
//! exposed: the calls in [`wire`] wrap them, and add what a right result needs after a lost executor.

mod client;
pub mod executor;
mod link;
mod machine;
mod monitor;
mod rewrite;
pub mod scheduler;
mod shuffle;
pub mod wire;

pub use client::{Cluster, ClusterSettings, Watcher};
pub use link::{Address, LinkSettings};
pub use machine::{MachineSettings, stop_signal};
pub use monitor::LoggingSettings;
