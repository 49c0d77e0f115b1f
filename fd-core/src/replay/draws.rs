//! The sequence of glibc's `random()` seeded with 123456789, which descriptors have always used.

#[derive(Clone, Debug)]
pub(super) struct Draws {
    /// The latest terms of `r[i] = r[i-31] + r[i-3]`, at `i % 32`.
    terms: [u32; 32],
    next: usize,
}

impl Draws {
    pub(super) fn new() -> Self {
        let mut terms = [123_456_789; 32];
        for i in 1..31 {
            terms[i] = (16_807 * u64::from(terms[i - 1]) % 2_147_483_647) as u32;
        }
        for i in 31..34 {
            terms[i % 32] = terms[i - 31];
        }
        let mut draws = Self { terms, next: 34 };
        while draws.next < 344 {
            draws.take();
        }
        draws
    }

    #[inline]
    pub(super) fn take(&mut self) -> u32 {
        let i = self.next;
        let term = self.terms[(i - 31) % 32].wrapping_add(self.terms[(i - 3) % 32]);
        self.terms[i % 32] = term;
        self.next += 1;
        term >> 1
    }
}

#[test]
fn the_sequence_is_glibcs() {
    let mut draws = Draws::new();
    assert_eq!([(); 3].map(|()| draws.take()), [1_965_102_536, 1_639_725_855, 706_684_578]);
}
