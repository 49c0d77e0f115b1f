//! Simulated caches: what one [`Model`] does at one size, use by use.
//!
//! Only plain LRU has a stack that answers for every size at once, so any other cache is simulated.
//! The work is cut in two, so that many sizes can share the first half:
//!
//! ```text
//! uses ─► AdmissionFilter ─► accesses ─┬─► a Simulator of 1 GiB ─► hits and misses
//!                                      └─► a Simulator of 2 GiB ─► hits and misses
//! ```
//!
//! The `admission` filter applies every rule that does not depend on the cache's size, and has any `ram`.
//! A `simulator` holds its objects in `queues`, and leaves their order to a `policy`.

mod access;
mod admission;
mod entry;
mod index;
mod ladder;
mod model;
mod policy;
mod queues;
mod ram;
mod servers;
mod simulator;
mod single;
mod unlimited;

pub(crate) use access::{Access, AccessKind, Served};
pub(crate) use admission::AdmissionFilter;
pub use admission::RunRules;
pub use ladder::Ladder;
pub use model::{BadModel, Model};
pub(crate) use model::{Ranges, Stale};
pub use policy::PolicyName;
pub(crate) use queues::{BYTES_PER_ENTRY, BYTES_PER_SLOT};
pub use servers::{SERVERS, Server};
pub(crate) use simulator::{Cache, Evictions};
pub use single::{SingleCache, Verdict};
pub(crate) use unlimited::Unlimited;
