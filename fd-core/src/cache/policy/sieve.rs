//! SIEVE (Zhang et al., NSDI 2024). A hit marks an object. A hand goes from the oldest object to the
//! newest and round again, clears marks, and evicts the first object that has none.
//!
//! The list is kept as two queues, cut at the hand: the objects that it has passed, and those ahead.

use super::Policy;
use crate::cache::entry::Entry;
use crate::cache::queues::{Place, Queue, Queues};

#[derive(Clone, Debug)]
pub(in crate::cache) struct Sieve {
    passed: Queue,
    ahead: Queue,
}

impl Default for Sieve {
    fn default() -> Self {
        Self { passed: Queue::First, ahead: Queue::Second }
    }
}

impl Sieve {
    /// A hand that is past the newest object starts again at the oldest.
    #[inline(always)]
    fn wrap(&mut self, queues: &Queues) {
        if queues.is_empty(self.ahead) {
            std::mem::swap(&mut self.ahead, &mut self.passed);
        }
    }
}

impl Policy for Sieve {
    #[inline(always)]
    fn hit(&mut self, queues: &mut Queues, place: Place) {
        let entry = queues.entry(place);
        *entry = entry.with_hits(1);
    }

    #[inline(always)]
    fn insert(&mut self, queues: &mut Queues, entry: Entry, _capacity: u64, is_known: bool) {
        self.wrap(queues);
        queues.push(self.ahead, entry.with_hits(is_known.into()));
    }

    #[inline(always)]
    fn evict(&mut self, queues: &mut Queues, _capacity: u64) -> Option<Entry> {
        self.wrap(queues);
        let entry = queues.pop(self.ahead)?;
        if entry.hits() == 0 {
            return Some(entry);
        }
        queues.push(self.passed, entry.with_hits(0));
        None
    }
}
