//! Connections between processes: loopback, or mutual TLS, or plain only when told so.

mod address;
mod certificates;
mod dial;
mod security;
mod serve;

pub use address::Address;
pub(crate) use dial::{CallError, MAX_SILENCE, Peer};
pub(crate) use security::Link;
pub use security::LinkSettings;
pub(crate) use serve::{Listeners, Reply, route};
