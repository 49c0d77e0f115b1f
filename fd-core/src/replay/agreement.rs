//! How many of a log's own hits and misses each of some caches would have given.
//!
//! The real cache was warm when the log began, and nothing says what it held. So an object's first
//! request is never judged. Its later ones are, once it has missed or the misses of all objects would
//! have filled the cache: by then, what was there before the log has either gone or been seen.

use rayon::prelude::*;

use super::analysis::{Analysis, Batch, End, Purpose, Start};
use super::outcome::Outcome;
use super::simulation::USES_IN_A_ROUND;
use super::trials::{Agreement, Trial, Trials};
use crate::cache::{Access, AdmissionFilter, Cache, Served};
use crate::trace::{ReplayError, Use};

pub(super) fn start(start: &Start<'_>) -> Option<Box<dyn Analysis>> {
    let candidate = |Trial { model, sizes }: &Trial| {
        let cache = |size: &u64| model.empty_cache(model.capacity(*size));
        Candidate {
            filter: AdmissionFilter::new(model, start.options.run_rules()),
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
        are_judged: Vec::new(),
    }))
}

#[derive(Debug)]
struct Judge {
    candidates: Vec<Candidate>,
    /// It has an entry for each object.
    known: Vec<Known>,
    /// What is left of the real cache's size after the logged misses so far.
    bytes_to_turn_over: u64,
    /// For each waiting request, whether it is to be judged.
    are_judged: Vec<bool>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Known {
    Nothing,
    Requested,
    Missed,
}

#[derive(Debug)]
struct Candidate {
    filter: AdmissionFilter,
    waiting: Vec<Access>,
    caches: Vec<(Box<dyn Cache>, Agreement)>,
}

impl Judge {
    /// Notes the request, and returns whether it has a verdict that a model could know.
    fn note(&mut self, one: &Use) -> bool {
        let known = &mut self.known[one.object.index()];
        let enough = if self.bytes_to_turn_over == 0 { Known::Requested } else { Known::Missed };
        let can_be_known = one.logged_hit.is_some() && *known >= enough;
        if one.logged_hit == Some(false) {
            *known = Known::Missed;
            self.bytes_to_turn_over = self.bytes_to_turn_over.saturating_sub(one.size);
        } else {
            *known = Known::Requested.max(*known);
        }
        can_be_known
    }

    fn serve_waiting(&mut self) {
        let are_judged = &self.are_judged;
        self.candidates.par_iter_mut().for_each(|Candidate { filter, waiting, caches }| {
            caches.par_iter_mut().for_each(|(cache, agreement)| {
                let mut served = Vec::new();
                cache.follow(waiting, filter.object_bound(), &mut served);
                let of_requests =
                    served.iter().zip(&*waiting).filter(|(_, access)| access.is_request());
                for ((served, access), is_judged) in of_requests.zip(are_judged) {
                    if *is_judged {
                        agreement.count(*served == Served::Hit, access.is_logged_as_fresh());
                    }
                }
                agreement.fills = cache.evictions().first_ms.is_some();
            });
            waiting.clear();
        });
        self.are_judged.clear();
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
        let object_bound = batch.objects.object_bound();
        self.known.resize(object_bound, Known::Nothing);
        for one in batch.uses.iter().filter(|one| one.counts()) {
            let can_be_known = self.note(one);
            self.are_judged.push(can_be_known && batch.is_counted());
        }
        for Candidate { filter, waiting, .. } in &mut self.candidates {
            filter.pass(batch.uses, object_bound, waiting)?;
        }
        if self.are_judged.len() >= USES_IN_A_ROUND {
            self.serve_waiting();
        }
        Ok(())
    }

    fn memory_with(&self, more: usize) -> usize {
        let objects = self.known.len() + more;
        let requests = self.are_judged.len() + more;
        let of_candidate = |candidate: &Candidate| {
            let caches =
                candidate.caches.iter().map(|(cache, _)| cache.memory_with(objects, requests));
            let accesses = candidate.waiting.capacity().max(2 * requests);
            candidate.filter.memory_with(more)
                + accesses * size_of::<Access>()
                + caches.sum::<usize>()
        };
        2 * objects + self.candidates.iter().map(of_candidate).sum::<usize>()
    }

    fn finish(mut self: Box<Self>, _: &End, outcome: &mut Outcome) -> Result<(), ReplayError> {
        self.serve_waiting();
        for candidate in self.candidates {
            outcome
                .agreements
                .push(candidate.caches.into_iter().map(|(_, agreement)| agreement).collect());
        }
        Ok(())
    }
}
