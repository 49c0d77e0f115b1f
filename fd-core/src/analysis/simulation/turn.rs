//! Some requests, and the caches of one model that are to serve them.

use std::ops::Range;

use crate::analysis::origin::Fetches;
use crate::cache::{Access, Cache, Served};
use crate::sample::MissSketch;

/// So few are still near the processor when their verdicts are summed.
const ACCESSES_AT_ONCE: usize = 2048;

#[derive(Debug)]
pub(super) struct Rung {
    pub(super) cache_bytes: u64,
    pub(super) cache: Box<dyn Cache>,
    /// What it spared the origin in each step so far.
    pub(super) spared: Vec<Fetches>,
    /// Only in a sample.
    pub(super) misses: Option<Box<MissSketch>>,
}

#[derive(Debug)]
pub(super) struct Turn {
    pub(super) rungs: Vec<Rung>,
    pub(super) accesses: Vec<Access>,
    /// The counted ones among those, cut by step.
    pub(super) steps: Vec<Range<usize>>,
    pub(super) objects: usize,
}

/// One cache's part of a turn.
pub(super) struct Job<'a> {
    rung: &'a mut Rung,
    accesses: &'a [Access],
    steps: &'a [Range<usize>],
    objects: usize,
}

impl Turn {
    pub(super) fn jobs(&mut self) -> impl Iterator<Item = Job<'_>> {
        let Self { rungs, accesses, steps, objects } = self;
        rungs.iter_mut().map(|rung| Job { rung, accesses, steps, objects: *objects })
    }
}

impl Job<'_> {
    pub(super) fn run(self) {
        let Self { rung, accesses, steps, objects } = self;
        let mut served = Vec::new();
        let first_sum = rung.spared.len();
        rung.spared.resize(first_sum + steps.len(), Fetches::default());
        for first in (0..accesses.len()).step_by(ACCESSES_AT_ONCE) {
            let end = accesses.len().min(first + ACCESSES_AT_ONCE);
            let accesses = &accesses[first..end];
            rung.cache.serve(accesses, objects, &mut served);
            let earlier = steps.partition_point(|step| step.end <= first);
            let overlapping = steps[earlier..].iter().take_while(|step| step.start < end);
            for (sum, step) in (first_sum + earlier..).zip(overlapping) {
                let part = step.start.saturating_sub(first)..step.end.min(end) - first;
                rung.count(sum, &accesses[part.clone()], &served[part]);
            }
        }
    }
}

impl Rung {
    fn count(&mut self, step: usize, accesses: &[Access], served: &[Served]) {
        let pairs = accesses.iter().zip(served);
        self.spared[step] += pairs.clone().map(|(access, served)| spared(access, *served)).sum();
        if let Some(misses) = &mut self.misses {
            for (access, _) in
                pairs.filter(|(access, served)| access.is_request() && **served != Served::Hit)
            {
                misses.add(access.object, access.weight.into(), access.miss_bytes);
            }
        }
    }
}

/// A revalidation asks the origin, but fetches no body.
#[inline(always)]
fn spared(access: &Access, served: Served) -> Fetches {
    let weight = u64::from(access.weight);
    Fetches {
        requests: weight * u64::from(served == Served::Hit),
        bytes: weight * u64::from(served != Served::Miss) * (access.miss_bytes - access.growth),
    }
}
