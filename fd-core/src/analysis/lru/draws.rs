//! The sequence of glibc's `random()` seeded with 123456789.
//!
//! The C++ tools choose replicas and admit objects by it, so the same files need the same draws.

const SEED: u32 = 123_456_789;
/// glibc throws away the terms before this one.
const FIRST_DRAWN_TERM: usize = 344;

/// The additive generator `r[i] = r[i-31] + r[i-3]`.
#[derive(Clone, Debug)]
pub(super) struct Draws {
    /// The latest terms, with `r[i]` at `i % 32`.
    terms: [u32; 32],
    next: usize,
}

impl Default for Draws {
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

impl Draws {
    #[inline]
    pub(super) fn take(&mut self) -> u32 {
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
        let mut draws = Draws::default();
        let first = [draws.take(), draws.take(), draws.take()];
        assert_eq!(first, [1_965_102_536, 1_639_725_855, 706_684_578]);
    }
}
