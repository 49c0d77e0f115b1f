//! Simulated caches: what one [`Model`] does at one size, request by request.
//!
//! Only plain LRU has a stack that answers for every size at once, so any other cache is simulated.
//! The work is cut in two, so that many sizes can share the first half:
//!
//! ```text
//! requests ─► Gate ─► accesses ─┬─► a Simulator of 1 GiB ─► outcomes
//!                               └─► a Simulator of 2 GiB ─► outcomes
//! ```
//!
//! The `gate` applies every rule that does not depend on the cache's size. A `simulator` holds its
//! objects in `queues`, and leaves their order to a `policy`.

mod entry;
mod gate;
mod ladder;
mod model;
mod policy;
mod queues;
mod servers;
mod simulator;

pub(crate) use gate::{Access, Gate};
pub use ladder::Ladder;
pub(crate) use ladder::quarter_doublings;
pub use model::{BadModel, Model};
pub use policy::PolicyName;
pub(crate) use queues::{BYTES_PER_ENTRY, BYTES_PER_SLOT, MAX_SIMULATED_OBJECTS};
pub use servers::{SERVERS, Server};
pub(crate) use simulator::{Cache, Served};
