//! A file of objects in order of last use. The last of a server's files has its growths as a note.

use std::sync::Arc;

use arrow::array::{ArrayRef, BooleanArray, TimestampMillisecondArray, UInt64Array};
use bytes::Bytes;
use fd_core::replay::{Growths, LastUse};
use serde::{Deserialize, Serialize};

use super::encoding::{self, column, times};
use crate::fault::RunFault;

const ID: &str = "id";
const SIZE: &str = "size";
const TIME: &str = "time";
/// This is nearly always 0 for the objects that are used once, which are most of them.
const AGE_MS: &str = "age_ms";
const IS_EXTRA: &str = "is_extra";
const HAS_ONLY_RANGES: &str = "has_only_ranges";

#[derive(Serialize, Deserialize)]
struct StoredGrowths {
    floor: u64,
    largest_grown: u64,
    old_bytes: Vec<(u32, u64)>,
}

pub fn encode(objects: &[LastUse], growths: Option<Growths>) -> Result<Vec<u8>, RunFault> {
    let numbers = |of: fn(&LastUse) -> u64| -> ArrayRef {
        Arc::new(UInt64Array::from_iter_values(objects.iter().map(of)))
    };
    let flags = |of: fn(&LastUse) -> bool| -> ArrayRef {
        Arc::new(BooleanArray::from(objects.iter().map(of).collect::<Vec<_>>()))
    };
    let columns = vec![
        (ID, numbers(|object| object.id)),
        (SIZE, numbers(|object| object.size)),
        (TIME, times(objects.iter().map(|object| object.time_ms))),
        (AGE_MS, numbers(|object| object.time_ms.saturating_sub(object.fetched_ms))),
        (IS_EXTRA, flags(|object| object.is_extra)),
        (HAS_ONLY_RANGES, flags(|object| object.has_only_ranges)),
    ];
    let stored = |Growths { floor, largest_grown, old_bytes }| StoredGrowths {
        floor,
        largest_grown,
        old_bytes,
    };
    let note = growths.map(stored).as_ref().map(serde_json::to_string).transpose();
    encoding::encode(columns, &[], note.map_err(RunFault::NotAKeptList)?)
}

pub(super) fn decode(file: Bytes) -> Result<(Vec<LastUse>, Option<Growths>), RunFault> {
    let (batches, note) = encoding::decode(file)?;
    let mut objects = Vec::new();
    for rows in batches {
        let rows = rows?;
        let ids = column::<UInt64Array>(&rows, ID)?;
        let sizes = column::<UInt64Array>(&rows, SIZE)?;
        let times = column::<TimestampMillisecondArray>(&rows, TIME)?;
        let ages = column::<UInt64Array>(&rows, AGE_MS)?;
        let are_extra = column::<BooleanArray>(&rows, IS_EXTRA)?;
        let have_only_ranges = column::<BooleanArray>(&rows, HAS_ONLY_RANGES)?;
        objects.extend((0..rows.num_rows()).map(|row| {
            let time_ms = times.value(row).cast_unsigned();
            LastUse {
                id: ids.value(row),
                size: sizes.value(row),
                time_ms,
                fetched_ms: time_ms.saturating_sub(ages.value(row)),
                is_extra: are_extra.value(row),
                has_only_ranges: have_only_ranges.value(row),
            }
        }));
    }
    let stored =
        note.as_deref().map(serde_json::from_str).transpose().map_err(RunFault::NotAKeptList)?;
    let growths = |StoredGrowths { floor, largest_grown, old_bytes }| Growths {
        floor,
        largest_grown,
        old_bytes,
    };
    Ok((objects, stored.map(growths)))
}
