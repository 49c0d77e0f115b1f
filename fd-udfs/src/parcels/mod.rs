//! Large values that one step hands to a later one, through DataFusion's own repartition.
//!
//! The engine sizes its batches by rows, so a parcel travels in small pieces, one to a row. The step
//! that it is for puts it together again on disk, and a step before that passes it on.

mod inbox;
mod office;
mod pieces;
mod routes;
mod sender;

pub(crate) use self::inbox::{FOR_SUBMITTER, Inbox};
pub(crate) use self::office::PostOffice;
pub(crate) use self::pieces::schema;
pub(crate) use self::routes::{ROUTE, Routes, layout};
pub(crate) use self::sender::Sender;
