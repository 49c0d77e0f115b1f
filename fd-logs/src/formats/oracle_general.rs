//! libCacheSim's `oracleGeneral` traces.
//!
//! A record is packed and little-endian: u32 seconds, u64 id, u32 size, and the i64 place of the
//! next request for the id, or -1 for none.

use std::io::{self, Write};

use super::capabilities::Capabilities;
use super::spec::{Encoding, FixedRecords, FormatSpec};
use crate::generate::Generated;
use crate::id::Id;
use crate::record::Record;

const RECORD_BYTES: usize = 24;

pub(super) const SPEC: FormatSpec = FormatSpec {
    encoding: Encoding::Records(FixedRecords {
        description: "an oracle-general trace",
        length: RECORD_BYTES,
        is_plausible,
        decode,
    }),
    capabilities: Capabilities::NONE,
    header: "",
    write,
};

fn decode(bytes: &[u8], record: &mut Record<'_>) {
    let Some(bytes) = bytes.first_chunk() else { return };
    let size = u32::from_le_bytes(field(bytes, 12));
    record.time_ms = u64::from(u32::from_le_bytes(field(bytes, 0))) * 1000;
    record.id = Id::known(u64::from_le_bytes(field(bytes, 4)));
    record.id_is_number = true;
    record.size = size.into();
    record.bytes = size.into();
}

/// In a real trace, the place of the next request is small, or an extreme that stands for none.
fn is_plausible(head: &[u8]) -> bool {
    let (records, _) = head.as_chunks::<RECORD_BYTES>();
    let next = |record| i64::from_le_bytes(field(record, 16));
    !records.is_empty()
        && records.iter().all(|record| matches!(next(record), -2..0x1_0000_0000_0000 | i64::MAX))
}

#[inline]
fn field<const N: usize>(record: &[u8; RECORD_BYTES], offset: usize) -> [u8; N] {
    std::array::from_fn(|place| record[offset + place])
}

fn write(request: &Generated, out: &mut dyn Write) -> io::Result<()> {
    out.write_all(&((request.time_ms / 1000) as u32).to_le_bytes())?;
    out.write_all(&request.id.to_le_bytes())?;
    out.write_all(&(request.size as u32).to_le_bytes())?;
    out.write_all(&(-1_i64).to_le_bytes())
}
