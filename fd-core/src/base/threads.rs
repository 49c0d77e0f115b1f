//! How many threads share a batch. With one, all runs on the caller's, so a small class costs no
//! hand-over, and the code is the same either way.

use multiversion::multiversion;
use rayon::prelude::*;

/// A thread that got fewer requests would spend more on waking than on them.
const MIN_REQUESTS_EACH: usize = 4096;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Threads(usize);

impl Threads {
    pub fn for_requests(count: usize) -> Self {
        Self((count / MIN_REQUESTS_EACH).clamp(1, rayon::current_num_threads()))
    }

    pub(crate) fn count(self) -> usize {
        self.0
    }

    /// The items, to be worked on by these threads.
    pub fn share<I: IntoParallelIterator<Iter: IndexedParallelIterator>>(
        self,
        items: I,
    ) -> impl IndexedParallelIterator<Item = I::Item> {
        items.into_par_iter().with_min_len(if self.0 == 1 { usize::MAX } else { 1 })
    }

    pub(crate) fn join(self, one: impl FnOnce() + Send, other: impl FnOnce() + Send) {
        if self.0 == 1 {
            one();
            other();
        } else {
            rayon::join(one, other);
        }
    }

    /// Runs work that shares several things in turn, so that no thread falls asleep between them.
    pub(crate) fn run<T: Send>(self, work: impl FnOnce() -> T + Send) -> T {
        if self.0 == 1 { work() } else { rayon::scope(|_| work()) }
    }
}

/// This is compiled for each of these kinds of processor, and one is chosen at run time. Only what
/// is inlined into it gains, so `work` and all that it calls must be `inline(always)`.
#[multiversion(targets(
    "x86_64+avx512f+avx512vl+avx2+bmi1+bmi2+lzcnt+popcnt",
    "x86_64+avx2+bmi1+bmi2+lzcnt+popcnt"
))]
pub(crate) fn on_this_processor<F: FnOnce()>(work: F) {
    work();
}
