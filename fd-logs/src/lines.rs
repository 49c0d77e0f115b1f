//! Splits a stream into lines, in bounded memory and with no allocation per line.

use std::io::{self, Read};

use crate::simd::match_mask;

const MAX_LINE_BYTES: usize = 1 << 20;
/// This is small enough that the text is still in the processor's cache when it is parsed.
const READ_SIZE: usize = 1 << 17;

/// Stands for a line over `MAX_LINE_BYTES`, whose text is not kept.
pub(crate) struct TooLong;

#[derive(Default)]
pub(crate) struct LineSplitter {
    buffer: Vec<u8>,
}

impl LineSplitter {
    /// Gives each line that is not blank, and its number. A line ends at LF, CRLF or CR.
    ///
    /// A last line with no end is left out if `is_unfinished` says that its writer is still at work.
    pub(crate) fn for_each<E: From<io::Error>>(
        &mut self,
        mut reader: impl Read,
        is_unfinished: impl Fn() -> bool,
        mut take: impl FnMut(u64, Result<&[u8], TooLong>) -> Result<(), E>,
    ) -> Result<(), E> {
        self.buffer.resize(MAX_LINE_BYTES + READ_SIZE, 0);
        let buffer = &mut self.buffer[..];
        // The buffer starts with this many bytes of a line whose end has not been read.
        let mut held = 0;
        let mut number = 0;
        let mut start_was_dropped = false;
        let mut after_cr = false;
        loop {
            let read = match reader.read(&mut buffer[held..held + READ_SIZE]) {
                Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
                read => read?,
            };
            if read == 0 && held > 0 && is_unfinished() {
                return Ok(());
            }
            if read == 0 {
                // The last line may have no end of its own.
                buffer[held] = b'\n';
            }
            let filled = held + read.max(1);
            let mut start = 0;
            for block in (held..filled).step_by(64) {
                let mut ends = match_mask(&buffer[..filled], block, [b'\n', b'\r']);
                while ends != 0 {
                    let end = block + ends.trailing_zeros() as usize;
                    ends &= ends - 1;
                    let line = &buffer[start..end];
                    let ends_crlf =
                        after_cr && line.is_empty() && !start_was_dropped && buffer[end] == b'\n';
                    number += u64::from(!ends_crlf);
                    let is_too_long =
                        std::mem::take(&mut start_was_dropped) || line.len() > MAX_LINE_BYTES;
                    if is_too_long || !line.iter().all(u8::is_ascii_whitespace) {
                        // One call site lets the compiler inline `take`.
                        take(number, if is_too_long { Err(TooLong) } else { Ok(line) })?;
                    }
                    after_cr = buffer[end] == b'\r';
                    start = end + 1;
                }
            }
            if read == 0 {
                return Ok(());
            }
            held = filled - start;
            if held > MAX_LINE_BYTES {
                start_was_dropped = true;
                held = 0;
            } else if start > 0 {
                buffer.copy_within(start..filled, 0);
            }
        }
    }
}
