//! What chance decides, by the sequence of glibc's `random()` seeded with 123456789.
//!
//! The C++ tools choose replicas and admit objects by it, so the same files need the same draws.

use crate::replay::analysis::Batch;

const SEED: u32 = 123_456_789;
/// glibc throws away the terms before this one.
const FIRST_DRAWN_TERM: usize = 344;

/// What chance decides for one use.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Draw {
    /// It does not count, so nothing is drawn for it.
    NoUse,
    /// The entry probability keeps its object out of the stack.
    Refused,
    /// Its object goes to the top. If it is counted, this one of two replicas serves it.
    Replica(u8),
}

/// Which number a use gets depends on all before it, so this alone is never shared among threads.
#[derive(Debug, Default)]
pub(super) struct Chance {
    random: GlibcRandom,
    /// It has an entry for each object, and is kept only under an entry probability.
    has_entered: Vec<bool>,
    draws: Vec<Draw>,
}

impl Chance {
    /// Gives a draw for each use.
    pub(super) fn draw(&mut self, batch: &Batch<'_>, entry_percent: Option<u32>) -> &[Draw] {
        if entry_percent.is_some() {
            self.has_entered.resize(batch.objects.object_bound(), false);
        }
        self.draws.clear();
        self.draws.extend(batch.uses.iter().map(|one| {
            if !one.counts() {
                return Draw::NoUse;
            }
            if let Some(percent) = entry_percent
                && !self.has_entered[one.object.index()]
            {
                if self.random.take() % 100 >= percent {
                    return Draw::Refused;
                }
                self.has_entered[one.object.index()] = true;
            }
            Draw::Replica(if batch.is_counted() { self.random.take() as u8 & 1 } else { 0 })
        }));
        &self.draws
    }

    pub(super) fn memory(&self) -> usize {
        2 * self.has_entered.len()
    }
}

/// The additive generator `r[i] = r[i-31] + r[i-3]`.
#[derive(Clone, Debug)]
struct GlibcRandom {
    /// The latest terms, with `r[i]` at `i % 32`.
    terms: [u32; 32],
    next: usize,
}

impl Default for GlibcRandom {
    /// The first 31 terms come from a multiplicative generator, and the next three repeat them.
    fn default() -> Self {
        let mut terms = [SEED; 32];
        for i in 1..31 {
            terms[i] = (16_807 * u64::from(terms[i - 1]) % 2_147_483_647) as u32;
        }
        for i in 31..34 {
            terms[i % 32] = terms[i - 31];
        }
        let mut draws = Self { terms, next: 34 };
        while draws.next < FIRST_DRAWN_TERM {
            draws.take();
        }
        draws
    }
}

impl GlibcRandom {
    #[inline]
    fn take(&mut self) -> u32 {
        let i = self.next;
        let term = self.terms[(i - 31) % 32].wrapping_add(self.terms[(i - 3) % 32]);
        self.terms[i % 32] = term;
        self.next += 1;
        term >> 1
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_sequence_is_glibcs() {
        let mut draws = GlibcRandom::default();
        let first = [draws.take(), draws.take(), draws.take()];
        assert_eq!(first, [1_965_102_536, 1_639_725_855, 706_684_578]);
    }
}
