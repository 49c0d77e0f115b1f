//! Finds the format of a job's logs from the starts of a few of them.

use std::io;

use datafusion::error::Result;
use fd_logs::formats::{Detected, Options, advice_for_unknown, read_head};
use fd_logs::{Format, unpack};
use fd_store::{Cause, Storage, StoredFile};
use itertools::Itertools;

use crate::error::failure;

/// A few files may be fresh, damaged or no logs, so several are tried.
const MAX_FILES_TRIED: usize = 8;

pub(super) fn format(storage: &Storage, files: &[StoredFile], options: &Options) -> Result<Format> {
    let step = files.len().div_ceil(MAX_FILES_TRIED).max(1);
    // The largest file has requests if any has.
    let largest = files.iter().max_by_key(|file| file.size);
    let tried =
        largest.into_iter().chain(files.iter().step_by(step)).unique_by(|file| &file.location);
    let mut likely = None;
    let mut unknown = None;
    for file in tried {
        let head = head(storage, file)?;
        match Detected::of(&head, options) {
            Detected::Certain(format) => return Ok(format),
            Detected::Likely(format) => likely = likely.or(Some(format)),
            Detected::Unknown => unknown = unknown.or(Some((file, advice_for_unknown(&head)))),
            Detected::Empty => {}
        }
    }
    match (likely, unknown) {
        (Some(format), _) => Ok(format),
        (None, Some((file, advice))) => {
            Err(failure(format!("{}: no format fits it; {advice}", file.location)))
        }
        // These files have no requests, so any format that takes the settings will do.
        (None, None) if options.describes_a_table() => Ok(Format::Csv),
        (None, None) => Ok(Format::Storelog),
    }
}

/// The start of a log, unpacked. Of a damaged one it is what can be read, since the scan reports those.
pub(super) fn head(storage: &Storage, file: &StoredFile) -> Result<Vec<u8>> {
    let mut head = Vec::new();
    let stored = storage.look_at_log(file).map_err(|error| io::Error::other(error.cause));
    let read = stored.and_then(unpack).and_then(|mut content| read_head(&mut content, &mut head));
    match read.map_err(io::Error::downcast::<Cause>) {
        Err(Ok(cause)) if !cause.is_file_fault() => Err(failure(cause.at(&file.location))),
        Ok(()) | Err(_) => Ok(head),
    }
}
