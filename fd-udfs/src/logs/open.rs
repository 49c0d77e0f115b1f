//! Opens log files ahead of their turn, and unpacks them.

use std::collections::VecDeque;
use std::io::{self, BufRead, Read};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use fd_logs::{Format, LogFile, Rules, ScanError, Scanner, unpack};
use fd_store::{Location, StoreError, StoredFile};

use super::parquet;
use crate::host::Host;
use crate::step::slices::Placed;

/// Many small downloads hide each other's latency; a large one needs no help.
const MAX_OPEN: usize = 16;
const MAX_BYTES_AHEAD: u64 = 8 << 20;

/// A log whose download may already have begun.
pub(super) struct OpenLog<'a> {
    host: &'a Host,
    place: u32,
    pub(super) file: &'a StoredFile,
    /// `None` for a file that may be read by ranges.
    reader: Option<Result<Box<dyn BufRead + Send>, StoreError>>,
}

pub(super) fn open_ahead<'a>(
    host: &'a Host,
    files: &'a [Placed<StoredFile>],
    format: Format,
) -> impl Iterator<Item = OpenLog<'a>> {
    let mut files = files.iter();
    let mut open = VecDeque::new();
    let bytes_ahead =
        |open: &VecDeque<OpenLog<'_>>| open.iter().skip(1).map(|log| log.file.size).sum::<u64>();
    std::iter::from_fn(move || {
        while open.len() < MAX_OPEN
            && bytes_ahead(&open) < MAX_BYTES_AHEAD
            && let Some((place, file)) = files.next()
        {
            open.push_back(OpenLog::new(host, *place, file, format));
        }
        open.pop_front()
    })
}

impl<'a> OpenLog<'a> {
    pub(super) fn new(host: &'a Host, place: u32, file: &'a StoredFile, format: Format) -> Self {
        let by_ranges = format == Format::Parquet && file.location != Location::Standard;
        Self { host, place, file, reader: (!by_ranges).then(|| host.storage.open_log(file)) }
    }

    pub(super) fn name(&self) -> String {
        self.file.location.to_string()
    }

    pub(super) fn read_into(
        self,
        scanner: &mut Scanner<'_>,
        rules: &Rules,
    ) -> Result<(), ScanError> {
        let storage = &self.host.storage;
        let has_grown = &|| storage.has_grown(self.file);
        let log = LogFile { path: &self.name(), place: self.place, has_grown };
        let reader = match self.reader {
            Some(reader) => reader,
            None if parquet::is_packed(storage, self.file)? => storage.open(self.file),
            None => {
                parquet::read_stored(storage, self.file, log, scanner, rules)?;
                self.host.bytes_read.fetch_add(self.file.size, Relaxed);
                return Ok(());
            }
        };
        let reader = reader.map_err(|error| io::Error::other(error.cause))?;
        let counted = Counted { reader, total: &self.host.bytes_read };
        let mut reader = unpack(counted)?;
        if rules.format == Format::Parquet {
            return parquet::read_stream(&mut reader, &self.host.scratch, log, scanner, rules);
        }
        scanner.read(log, &mut reader)
    }
}

/// Adds the bytes that pass through it to `total`.
pub(super) struct Counted<'a, R> {
    pub(super) reader: R,
    pub(super) total: &'a AtomicU64,
}

impl<R: Read> Read for Counted<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let amount = self.reader.read(buffer)?;
        self.total.fetch_add(amount as u64, Relaxed);
        Ok(amount)
    }
}

impl<R: BufRead> BufRead for Counted<'_, R> {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        self.reader.fill_buf()
    }

    fn consume(&mut self, amount: usize) {
        self.total.fetch_add(amount as u64, Relaxed);
        self.reader.consume(amount);
    }
}
