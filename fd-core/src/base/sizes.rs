//! The round sizes at which curves are measured.
//!
//! Distances up to 128 have a bucket each. Above that, each doubling is cut into 64 equal buckets,
//! as in an HDR histogram. A bucket includes its upper edge, and round sizes such as 768 MiB are
//! edges, so the hit ratio at such a size is exact.

/// Each doubling of the distance has 2^6 buckets.
const PRECISION_BITS: u32 = 6;
/// 4 EiB, which leaves room to add objects to a full cache in 64 bits.
pub(crate) const MAX_CACHE_BYTES: u64 = 1 << 62;

/// The index of the bucket that holds a distance of at least 1.
#[inline]
pub(crate) fn bucket_of(distance: u64) -> usize {
    // Taking 1 away puts a round distance at the top of a bucket, not at the bottom of the next.
    let below = distance - 1;
    let width_bits = (below | (1 << PRECISION_BITS)).ilog2() - PRECISION_BITS;
    (u64::from(width_bits << PRECISION_BITS) + (below >> width_bits)) as usize
}

pub(crate) fn upper_edge(bucket: usize) -> u64 {
    let width_bits = (bucket >> PRECISION_BITS).saturating_sub(1);
    let widths = (bucket - (width_bits << PRECISION_BITS)) as u64 + 1;
    widths.saturating_mul(1 << width_bits)
}

/// The edge below the bucket that holds `distance`.
pub fn lower_edge(distance: u64) -> u64 {
    match bucket_of(distance.max(1)) {
        0 => 0,
        bucket => upper_edge(bucket - 1),
    }
}

/// The upper edge of the bucket that holds `distance`.
pub fn edge_at_or_above(distance: u64) -> u64 {
    upper_edge(bucket_of(distance.max(1)))
}

pub(crate) fn powers_of_two() -> impl Iterator<Item = u64> {
    (0..u64::BITS).map(|power| 1 << power)
}

/// Gives 1, 2 and 3, and then four even steps to each doubling.
pub(crate) fn quarter_doublings() -> impl Iterator<Item = u64> {
    let powers = 0..MAX_CACHE_BYTES.ilog2() - 2;
    (1..4).chain(powers.flat_map(|power| (4..8).map(move |steps| steps << power)))
}

/// Adds sizes up. A total that does not fit in 64 bits is given as the largest number.
pub fn total_size(sizes: impl IntoIterator<Item = u64>) -> u64 {
    sizes.into_iter().fold(0, u64::saturating_add)
}

/// Bisects for the least size above `too_small` that passes a test which `enough` passes.
pub(crate) fn least_passing(
    mut too_small: u64,
    mut enough: u64,
    passes: impl Fn(u64) -> bool,
) -> u64 {
    while enough - too_small > 1 {
        let middle = too_small.midpoint(enough);
        if passes(middle) {
            enough = middle;
        } else {
            too_small = middle;
        }
    }
    enough
}

/// A log that counts headers adds up to so many bytes that vary.
pub(crate) const HEADER_NOISE: u64 = 96;

/// Whether two sizes may be one object's in such a log.
pub fn is_same_size(one: u64, other: u64) -> bool {
    one.abs_diff(other) <= (one.max(other) / 12).min(HEADER_NOISE)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn round_sizes_are_upper_edges() {
        for size in [1, 64, 65, 128, 16 << 20, 768 << 20, 100 << 30, 3 << 40] {
            assert_eq!(upper_edge(bucket_of(size)), size);
            assert_eq!(bucket_of(size + 1), bucket_of(size) + 1);
        }
    }

    #[test]
    fn a_doubling_has_64_equal_steps() {
        let first = bucket_of((1 << 30) + 1);
        for step in 0..64 {
            assert_eq!(upper_edge(first + step), (1 << 30) + ((step as u64 + 1) << 24));
        }
        assert_eq!(lower_edge(2 << 30), (2 << 30) - (1 << 24));
    }

    #[test]
    fn the_last_bucket_ends_at_the_largest_distance() {
        assert_eq!(upper_edge(bucket_of(u64::MAX)), u64::MAX);
    }
}
