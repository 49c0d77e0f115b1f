//! The objects that a cache holds, and the index that real servers need for them.

use fd_core::curve::Answer;

use crate::units::{counted, size};

/// nginx's manual gives about 8,000 keys for a megabyte of `keys_zone`.
const KEYS_IN_A_MEGABYTE: f64 = 8000.0;
/// Traffic Server's directory has an entry for each so many bytes of storage, unless it is told otherwise.
const STOCK_AVERAGE_OBJECT_BYTES: f64 = 8000.0;

/// In whole megabytes, as nginx counts them.
pub(crate) fn keys_zone_bytes(answer: &Answer) -> Option<u64> {
    Some(((answer.objects? / KEYS_IN_A_MEGABYTE).ceil() as u64).saturating_mul(1 << 20))
}

/// Says how many objects the answer's caches hold, and what their index needs. It is `None` if they hold none.
pub(crate) fn needs(answer: &Answer) -> Option<String> {
    let objects = answer.objects.filter(|objects| *objects >= 1.0)?;
    let bytes = answer.needed_bytes()?;
    let mean_size = bytes as f64 / objects;
    let mut note = format!(
        "{} holds about {}, and its index must have room for them: {} of nginx's keys_zone",
        size(bytes),
        counted(objects.round() as usize, "object"),
        size(keys_zone_bytes(answer)?)
    );
    if mean_size < STOCK_AVERAGE_OBJECT_BYTES {
        note += &format!(
            ", or a min_average_object_size of at most {} in Traffic Server",
            mean_size as u64
        );
    }
    Some(note + ".")
}
