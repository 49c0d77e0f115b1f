//! Splits a stream into lines, in bounded memory and with no allocation per line.

use std::io::{self, Read};

use crate::words::marks;

pub(crate) const LONGEST: usize = 1 << 20;
/// Small enough that the text is still in the processor's cache when it is parsed.
const READ_SIZE: usize = 1 << 17;

pub(crate) struct TooLong;

#[derive(Default)]
pub(crate) struct Splitter {
    buffer: Vec<u8>,
}

impl Splitter {
    /// Gives each line that is not blank, and its number. A line ends at LF, CRLF or CR.
    pub(crate) fn for_each<E: From<io::Error>>(
        &mut self,
        mut reader: impl Read,
        mut take: impl FnMut(u64, Result<&[u8], TooLong>) -> Result<(), E>,
    ) -> Result<(), E> {
        self.buffer.resize(LONGEST + READ_SIZE, 0);
        let buffer = &mut self.buffer[..];
        let (mut held, mut number) = (0, 0);
        let (mut too_long, mut after_cr) = (false, false);
        loop {
            let read = match reader.read(&mut buffer[held..held + READ_SIZE]) {
                Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
                read => read?,
            };
            if read == 0 {
                buffer[held] = b'\n';
            }
            let filled = held + read.max(1);
            let mut start = 0;
            for block in (held..filled).step_by(64) {
                let mut ends = marks(&buffer[..filled], block, [b'\n', b'\r']);
                while ends != 0 {
                    let end = block + ends.trailing_zeros() as usize;
                    ends &= ends - 1;
                    let line = &buffer[start..end];
                    let ends_crlf =
                        after_cr && line.is_empty() && !too_long && buffer[end] == b'\n';
                    number += u64::from(!ends_crlf);
                    let is_too_long = std::mem::take(&mut too_long) || line.len() > LONGEST;
                    if is_too_long || !line.iter().all(u8::is_ascii_whitespace) {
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
            if held > LONGEST {
                (too_long, held) = (true, 0);
            } else if start > 0 {
                buffer.copy_within(start..filled, 0);
            }
        }
    }
}
