//! The buckets by which the table of reuses keeps gaps.

/// Gaps up to 8 ms have a bucket each, and each doubling above that has four. The last takes the rest.
pub(crate) const GAP_BUCKETS: usize = 168;

#[inline(always)]
pub(crate) fn gap_bucket(gap_ms: u64) -> usize {
    let width_bits = (gap_ms | 4).ilog2() - 2;
    (4 * width_bits as usize + (gap_ms >> width_bits) as usize).min(GAP_BUCKETS - 1)
}

/// The shortest gap of the bucket.
pub(crate) fn gap_edge_ms(bucket: usize) -> u64 {
    let width_bits = (bucket / 4).saturating_sub(1);
    ((bucket - 4 * width_bits) as u64) << width_bits
}

#[test]
fn each_gap_lies_between_its_buckets_edges() {
    for gap_ms in (0..5000).chain([3_600_000, 1 << 41]) {
        let bucket = gap_bucket(gap_ms);
        assert!((gap_edge_ms(bucket)..gap_edge_ms(bucket + 1)).contains(&gap_ms), "{gap_ms}");
    }
    assert_eq!(gap_bucket(2048) - gap_bucket(1024), 4);
}
