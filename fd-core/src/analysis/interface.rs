//! What a replay and an analysis promise each other.

use std::fmt::Debug;
use std::num::NonZeroU64;

use crate::counting::Options;
use crate::factor::Factor;
use crate::outcome::{Outcome, ReplayError};
use crate::request::{ObjectNumber, Request};
use crate::shards::Sharding;

/// Something that is computed from one cache's requests, in the order that they happened.
///
/// It is called once a batch, so its own loop over the requests can be inlined and can prefetch.
/// Its result must not depend on where one batch ends and the next begins.
pub trait Analysis: Debug + Send + Sync {
    /// Takes the next requests. An error ends the replay.
    fn push(&mut self, batch: &Batch<'_>) -> Result<(), ReplayError>;

    /// The most bytes that it holds during and after pushes of `more` further requests, each of
    /// which may be for a new object. The caller reserves this much before it pushes them.
    fn memory_with(&self, more: usize) -> usize;

    /// Adds its tables to the outcome. It is called only if some request was counted.
    fn finish(
        self: Box<Self>,
        summary: &ReplaySummary,
        outcome: &mut Outcome,
    ) -> Result<(), ReplayError>;
}

/// What is known of a replay before its first request.
#[derive(Clone, Copy, Debug)]
pub struct Start<'a> {
    pub options: &'a Options,
    /// How many objects each replayed object stands for: N in a sample of 1 in N.
    pub sample_weight: NonZeroU64,
    pub purpose: Purpose,
}

/// A sample is replayed twice, since its descriptor may know nothing but the plain sample.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    /// The requests are no sample.
    All,
    Descriptor,
    /// It gets the extra objects too, and counts by the true log's clock.
    Estimates,
}

/// Consecutive requests in their final order, with ties settled.
#[derive(Clone, Copy, Debug)]
pub struct Batch<'a> {
    /// From 1 to [`Batch::MAX_LEN`] requests. Those with no size are among them.
    pub requests: &'a [Request],
    /// The object of each request.
    pub objects: &'a [ObjectNumber],
    /// Every number so far is below this, which is little more than there are objects.
    pub object_bound: usize,
    pub sharding: &'a Sharding,
    /// False during pre-warming, when requests fill caches and count nowhere. A batch is never
    /// partly counted.
    pub is_counted: bool,
    /// The Unix second at which counting begins.
    pub counted_from: u64,
}

impl Batch<'_> {
    /// Threads wait for each other at the end of each stage, which costs little in a batch this long.
    pub const MAX_LEN: usize = 65_536;
}

/// What is known of a replay once it is over.
#[derive(Clone, Copy, Debug)]
pub struct ReplaySummary {
    /// The Unix second at which counting began.
    pub counted_from: u64,
    /// The seconds from then to the last request.
    pub duration: u64,
    /// The length of the periods by which tables keep time.
    pub period_seconds: u64,
    /// As in [`Start`]. Counts, bytes and distances are multiplied by it, and times are not.
    pub sample_weight: Factor,
    /// The counted requests and bytes of the log that a sample was drawn from, if they are known.
    pub true_totals: Option<[u64; 2]>,
}

impl ReplaySummary {
    /// The first second of the period that holds this one.
    pub fn period_of(&self, second: u64) -> u64 {
        second - second % self.period_seconds
    }
}
