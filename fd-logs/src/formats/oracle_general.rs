//! libCacheSim's `oracleGeneral` traces: packed little-endian records of u32 seconds, u64 id,
//! u32 size and the i64 place of the next request for the id (-1 for none).

use crate::record::Record;

pub(crate) const RECORD_BYTES: usize = 24;

#[inline]
pub(crate) fn record(bytes: &[u8; RECORD_BYTES]) -> Record<'static> {
    let size = u32::from_le_bytes(field(bytes, 12));
    Record {
        time_ms: u64::from(u32::from_le_bytes(field(bytes, 0))) * 1000,
        id: u64::from_le_bytes(field(bytes, 4)),
        size: size.into(),
        bytes: size.into(),
        ..Record::default()
    }
}

/// Any bytes are records, but in a real trace the last field is small or an extreme.
pub(crate) fn fits(head: &[u8]) -> bool {
    let (records, _) = head.as_chunks::<RECORD_BYTES>();
    let next = |record| i64::from_le_bytes(field(record, 16));
    !records.is_empty()
        && records.iter().all(|record| matches!(next(record), -2..0x1_0000_0000_0000 | i64::MAX))
}

#[inline]
fn field<const N: usize>(record: &[u8; RECORD_BYTES], at: usize) -> [u8; N] {
    std::array::from_fn(|place| record[at + place])
}

/// Whether the bytes are plainly text, an archive or Parquet, which would read as nonsense.
pub(crate) fn is_something_else(head: &[u8]) -> bool {
    let is_known = head.starts_with(b"PAR1")
        || crate::Compression::of_content(head) != crate::Compression::None;
    !fits(head) && (is_known || !head.contains(&0))
}
