//! Some accesses, and the caches of one model that are to serve them.

use std::ops::Range;

use crate::cache::{Access, Cache, Evictions, Served};
use crate::replay::margins::MissSketch;
use crate::traffic::{DeviceUse, Traffic};

/// So few are still near the processor when their verdicts are summed.
const ACCESSES_AT_ONCE: usize = 2048;

/// A model at one size.
#[derive(Debug)]
pub(super) struct SizedCache {
    pub(super) cache_bytes: u64,
    pub(super) cache: Box<dyn Cache>,
    pub(super) sums: Sums,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Sums {
    /// What the origin got in each step so far.
    pub(super) fetched: Vec<Traffic>,
    /// What its hardware did in each.
    pub(super) device_use: Vec<DeviceUse>,
    /// It is there only in a sample.
    pub(super) sample: Option<Box<SampleSums>>,
    /// These evictions were of an earlier night's objects, at made-up times.
    pub(super) while_warming: Evictions,
}

#[derive(Clone, Debug, Default)]
pub(super) struct SampleSums {
    pub(super) misses: MissSketch,
    pub(super) bypassed: Traffic,
}

#[derive(Debug)]
pub(super) struct Round {
    pub(super) caches: Vec<SizedCache>,
    pub(super) accesses: Vec<Access>,
    /// These are the indexes of each step's accesses. Those that only warm the caches come before any step.
    pub(super) steps: Vec<Range<usize>>,
    pub(super) object_bound: usize,
}

/// One cache's part of a round.
pub(super) struct Job<'a> {
    sized: &'a mut SizedCache,
    accesses: &'a [Access],
    steps: &'a [Range<usize>],
    object_bound: usize,
}

impl Round {
    pub(super) fn jobs(&mut self) -> impl Iterator<Item = Job<'_>> {
        let Self { caches, accesses, steps, object_bound } = self;
        caches.iter_mut().map(|sized| Job { sized, accesses, steps, object_bound: *object_bound })
    }
}

impl Job<'_> {
    pub(super) fn run(self) {
        let Self { sized, accesses, steps, object_bound } = self;
        let mut served = Vec::new();
        let first_counted = steps.first().map_or(accesses.len(), |step| step.start);
        for warming in accesses[..first_counted].chunks(ACCESSES_AT_ONCE) {
            sized.cache.serve(warming, object_bound, &mut served);
        }
        sized.cache.take_device_use();
        for step in steps {
            let mut fetched = Traffic::default();
            for accesses in accesses[step.clone()].chunks(ACCESSES_AT_ONCE) {
                sized.cache.serve(accesses, object_bound, &mut served);
                let pairs = accesses.iter().zip(&served);
                fetched += pairs.map(|(access, served)| access.fetched(*served)).sum();
                sized.sums.add_to_sample(accesses, &served);
            }
            sized.sums.fetched.push(fetched);
            sized.sums.device_use.push(sized.cache.take_device_use());
        }
    }
}

impl Sums {
    fn add_to_sample(&mut self, accesses: &[Access], served: &[Served]) {
        let pairs = accesses.iter().zip(served.iter().copied());
        let Some(sample) = &mut self.sample else { return };
        for (access, served) in pairs.filter(|(access, _)| access.is_request()) {
            if served != Served::Hit {
                sample.misses.add(access.object, access.weight.into(), access.miss_bytes);
            }
            if served == Served::Bypassed {
                sample.bypassed += access.fetched(served);
            }
        }
    }
}
