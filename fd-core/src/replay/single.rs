//! One cache of one size, for a caller that wants its verdict on each request.

use std::num::NonZeroU64;

use crate::cache::{Cache, Gate, Model, Served};
use crate::counting::Options;
use crate::outcome::ReplayError;
use crate::replay::numbering::Numbering;
use crate::replay::sizeless::Sizeless;
use crate::request::Request;

#[derive(Debug)]
pub struct SingleCache {
    numbering: Numbering,
    sizeless: Sizeless,
    gate: Gate,
    cache: Box<dyn Cache>,
    last_ms: u64,
}

impl SingleCache {
    /// Of the options, it uses the TTL and the entry probability.
    pub fn new(
        model: &Model,
        cache_bytes: u64,
        options: &Options,
        sample_weight: NonZeroU64,
    ) -> Self {
        Self {
            numbering: Numbering::new(),
            sizeless: Sizeless::default(),
            gate: Gate::new(model, options, sample_weight),
            cache: model.empty_cache(model.capacity(cache_bytes)),
            last_ms: 0,
        }
    }

    /// Appends whether each request was a hit; `None` for one with no size. They must be in their
    /// final order, as [`settle_by`](super::settle_by) leaves them.
    pub fn serve(
        &mut self,
        requests: &mut [Request],
        hits: &mut Vec<Option<bool>>,
    ) -> Result<(), ReplayError> {
        let times = requests.iter().map(|request| request.time_ms);
        if !std::iter::once(self.last_ms).chain(times).is_sorted() {
            return Err(ReplayError::OutOfOrder);
        }
        self.last_ms = requests.last().map_or(self.last_ms, |last| last.time_ms);

        let mut objects = Vec::new();
        self.numbering.number_all(requests, &mut objects)?;
        let bound = self.numbering.bound();
        self.sizeless.resolve(requests, &objects, self.numbering.sharding());
        let mut accesses = Vec::with_capacity(requests.len());
        self.gate.pass(requests, &objects, bound, &mut accesses)?;
        let mut served = Vec::new();
        self.cache.serve(&accesses, bound, &mut served);

        let of_requests = served.iter().zip(&accesses).filter(|(_, access)| access.is_request());
        let mut verdicts = of_requests.map(|(served, _)| *served == Served::Hit);
        hits.extend(
            requests.iter().map(|request| if request.has_size() { verdicts.next() } else { None }),
        );
        Ok(())
    }

    /// The most memory that it holds during and after serving `more` requests.
    pub fn memory_with(&self, more: usize) -> usize {
        self.numbering.memory_with(more)
            + self.sizeless.memory()
            + self.gate.memory_with(more)
            + self.cache.memory_with(self.numbering.bound() + more, more)
    }
}
