//! A log's requests, and the one pass that turns them into uses of objects.
//!
//! ```text
//! requests in time order ─► TieBuffer ─► requests in their final order ─► ObjectPass ─► uses
//! ```
//!
//! Every cache takes [`Use`]s: the LRU stack, the stack of a sample, each simulation, and both tiers
//! of a plan. So an object's size, its growth, a 304 and a sample's weights are each decided once.

mod error;
mod numbering;
mod objects;
pub(crate) mod request;
pub(crate) mod sample;
pub(crate) mod shards;
pub(crate) mod stripes;
mod ties;
mod uses;

pub use error::ReplayError;
pub(crate) use objects::ObjectPass;
pub use request::{Request, SIZE_LIMIT, TIME_BITS, TIME_LIMIT_MS, Ties, looks_like_a_range};
pub use sample::{Provenance, TrueTotal, is_extra};
pub use shards::{Server, Shards};
pub use ties::settle_by;
pub(crate) use ties::{TieBuffer, final_order, settle};
pub use uses::{ObjectNumber, Use};
