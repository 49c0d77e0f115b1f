//! The least size that passes a test, such as reaching a hit ratio.

use crate::base::sizes::{bucket_of, least_passing, upper_edge};

/// Finds the first of these rising sizes that passes, and then looks between it and the one before.
/// There it tries only the sizes at which the stack is exact, which are at most a 64th apart.
pub(super) fn least_size(
    sizes: impl IntoIterator<Item = u64>,
    passes: impl Fn(u64) -> bool,
) -> Option<u64> {
    let mut too_small = 0;
    for size in sizes {
        if !passes(size) {
            too_small = size;
            continue;
        }
        if size <= too_small.saturating_add(1) {
            return Some(size);
        }
        // Buckets are counted from 1 here, so that 0 can stand for those that are too small.
        let first = bucket_of(too_small + 1) as u64;
        let last = bucket_of(size) as u64 + 1;
        let size_of = |bucket: u64| upper_edge(bucket as usize - 1).min(size);
        return Some(size_of(least_passing(first, last, |bucket| passes(size_of(bucket)))));
    }
    None
}

#[test]
fn it_gives_a_round_size_or_one_that_it_was_given() {
    let least_from = |needed: u64| least_size([0, 1000, 1 << 20], |size| size >= needed);
    let needs = [0, 1, 100, 999, 1001, 65_537, (1 << 20) + 1];
    let sizes = [Some(0), Some(1), Some(100), Some(1000), Some(1008), Some(66_560), None];
    assert_eq!(needs.map(least_from), sizes);
}
