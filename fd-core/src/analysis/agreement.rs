//! How many of a log's own hits and misses each of some caches would have given.
//!
//! The real cache was warm when the log began, and nothing says what it held. So an object's first
//! request is never judged. Its later ones are, once it has missed or the misses of all objects would
//! have filled the cache: by then, what was there before the log has either gone or been seen.

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::analysis::interface::{Analysis, Batch, Purpose, ReplaySummary, Start};
use crate::analysis::simulation::REQUESTS_IN_A_TURN;
use crate::cache::{Access, Cache, Gate, Model, Served};
use crate::outcome::{Outcome, ReplayError};
use crate::request::{ObjectNumber, Request};

/// The caches to hold against the log of a real one.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Trials {
    /// The real one's size.
    pub cache_bytes: u64,
    pub trials: Vec<Trial>,
}

/// A model, and the sizes to try it at.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Trial {
    pub model: Model,
    pub sizes: Vec<u64>,
}

/// One cache's verdicts against the log's. A sample's are not scaled up.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Agreement {
    pub judged: u64,
    pub logged_hits: u64,
    /// It would have hit where the log has a miss.
    pub false_hits: u64,
    pub false_misses: u64,
    /// Whether it ever had to evict.
    pub fills: bool,
}

pub(super) fn start(start: &Start<'_>) -> Option<Box<dyn Analysis>> {
    let candidate = |Trial { model, sizes }: &Trial| {
        let cache = |size: &u64| model.empty_cache(model.capacity(*size));
        Candidate {
            gate: Gate::new(model, start.options, start.sample_weight),
            waiting: Vec::new(),
            caches: sizes.iter().map(|size| (cache(size), Agreement::default())).collect(),
        }
    };
    let Trials { cache_bytes, trials } =
        start.options.trials.as_ref().filter(|_| start.purpose != Purpose::Descriptor)?;
    Some(Box::new(Judge {
        candidates: trials.iter().map(candidate).collect(),
        known: Vec::new(),
        bytes_to_turn_over: *cache_bytes / start.sample_weight,
        verdicts: Vec::new(),
    }))
}

#[derive(Debug)]
struct Judge {
    candidates: Vec<Candidate>,
    /// By object.
    known: Vec<Known>,
    /// What is left of the real cache's size after the logged misses so far.
    bytes_to_turn_over: u64,
    /// For each waiting request, its logged verdict if it is to be judged.
    verdicts: Vec<Option<bool>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Known {
    Nothing,
    Requested,
    Missed,
}

#[derive(Debug)]
struct Candidate {
    gate: Gate,
    waiting: Vec<Access>,
    caches: Vec<(Box<dyn Cache>, Agreement)>,
}

impl Judge {
    /// Notes the request, and gives its logged verdict if a model could know it.
    fn note(&mut self, request: &Request, object: ObjectNumber) -> Option<bool> {
        let known = &mut self.known[object.index()];
        let enough = if self.bytes_to_turn_over == 0 { Known::Requested } else { Known::Missed };
        let verdict = request.hit.filter(|_| *known >= enough);
        if request.hit == Some(false) {
            *known = Known::Missed;
            self.bytes_to_turn_over =
                self.bytes_to_turn_over.saturating_sub(request.size.unsigned_abs());
        } else {
            *known = Known::Requested.max(*known);
        }
        verdict
    }

    fn serve_waiting(&mut self) {
        let verdicts = &self.verdicts;
        self.candidates.par_iter_mut().for_each(|Candidate { gate, waiting, caches }| {
            caches.par_iter_mut().for_each(|(cache, agreement)| {
                let mut served = Vec::new();
                cache.follow(waiting, gate.objects(), &mut served);
                let of_requests =
                    served.iter().zip(&*waiting).filter(|(_, access)| access.is_request());
                for ((served, _), verdict) in of_requests.zip(verdicts) {
                    if let Some(logged_hit) = verdict {
                        agreement.count(*served == Served::Hit, *logged_hit);
                    }
                }
                agreement.fills = cache.evictions().first_ms.is_some();
            });
            waiting.clear();
        });
        self.verdicts.clear();
    }
}

impl Agreement {
    #[inline]
    fn count(&mut self, is_hit: bool, logged_hit: bool) {
        self.judged += 1;
        self.logged_hits += u64::from(logged_hit);
        self.false_hits += u64::from(is_hit && !logged_hit);
        self.false_misses += u64::from(!is_hit && logged_hit);
    }
}

impl Analysis for Judge {
    fn push(&mut self, batch: &Batch<'_>) -> Result<(), ReplayError> {
        self.known.resize(batch.object_bound, Known::Nothing);
        for (request, object) in batch.requests.iter().zip(batch.objects) {
            if request.has_size() {
                let verdict = self.note(request, *object);
                self.verdicts.push(verdict.filter(|_| batch.is_counted));
            }
        }
        for Candidate { gate, waiting, .. } in &mut self.candidates {
            gate.pass(batch.requests, batch.objects, batch.object_bound, waiting)?;
        }
        if self.verdicts.len() >= REQUESTS_IN_A_TURN {
            self.serve_waiting();
        }
        Ok(())
    }

    fn memory_with(&self, more: usize) -> usize {
        let objects = self.known.len() + more;
        let requests = self.verdicts.len() + more;
        let of_candidate = |candidate: &Candidate| {
            let caches =
                candidate.caches.iter().map(|(cache, _)| cache.memory_with(objects, requests));
            let accesses = candidate.waiting.capacity().max(2 * requests);
            candidate.gate.memory_with(more)
                + accesses * size_of::<Access>()
                + caches.sum::<usize>()
        };
        2 * objects + self.candidates.iter().map(of_candidate).sum::<usize>()
    }

    fn finish(
        mut self: Box<Self>,
        _: &ReplaySummary,
        outcome: &mut Outcome,
    ) -> Result<(), ReplayError> {
        self.serve_waiting();
        for candidate in self.candidates {
            outcome
                .agreements
                .push(candidate.caches.into_iter().map(|(_, agreement)| agreement).collect());
        }
        Ok(())
    }
}
