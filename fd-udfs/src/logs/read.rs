//! Opens log files ahead of their turn, and unpacks them.

use std::collections::VecDeque;
use std::io::{self, BufRead, Read};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use fd_logs::{Compression, Format, LogFile, Rules, ScanError, Scanner};
use fd_store::{Cause, Location, StoreError, StoredFile};

use super::parquet;
use crate::Host;
use crate::step::slices::Placed;

/// Many small downloads hide each other's latency; a large one needs no help.
const MOST_OPEN: usize = 16;
const MOST_BYTES_AHEAD: u64 = 8 << 20;

pub(super) struct Opened<'a> {
    host: &'a Host,
    place: u32,
    file: &'a StoredFile,
    /// `None` for a file that is read by ranges.
    reader: Option<Result<Box<dyn BufRead + Send>, StoreError>>,
}

pub(super) fn open_ahead<'a>(
    host: &'a Host,
    files: &'a [Placed],
    format: Format,
) -> impl Iterator<Item = Opened<'a>> {
    let (mut files, mut open) = (files.iter(), VecDeque::<Opened<'_>>::new());
    std::iter::from_fn(move || {
        while open.len() < MOST_OPEN
            && open.iter().skip(1).map(|ahead| ahead.file.size).sum::<u64>() < MOST_BYTES_AHEAD
            && let Some((place, file)) = files.next()
        {
            open.push_back(Opened::new(host, *place, file, format));
        }
        open.pop_front()
    })
}

/// A fault of this process's settings is no reason to skip a file.
pub(super) fn scan_error(error: StoreError) -> ScanError {
    match error.cause {
        Cause::Setup(cause) => ScanError::Invalid(cause),
        cause => io::Error::other(cause).into(),
    }
}

/// Standard input has no name to go by.
pub(super) fn unpacked<'a>(
    location: &Location,
    mut packed: impl BufRead + 'a,
) -> io::Result<Box<dyn Read + 'a>> {
    let compression = match location {
        Location::Standard => Compression::of_content(packed.fill_buf()?),
        _ => Compression::of_name(location.plain_name()),
    };
    compression.reader(packed)
}

impl<'a> Opened<'a> {
    pub(super) fn new(host: &'a Host, place: u32, file: &'a StoredFile, format: Format) -> Self {
        let by_ranges = format == Format::Parquet
            && file.location != Location::Standard
            && Compression::of_name(file.location.plain_name()) == Compression::None;
        Self { host, place, file, reader: (!by_ranges).then(|| host.storage.open(file)) }
    }

    pub(super) fn name(&self) -> String {
        self.file.location.to_string()
    }

    pub(super) fn read_into(
        self,
        scanner: &mut Scanner<'_>,
        rules: &Rules,
    ) -> Result<(), ScanError> {
        let log = LogFile { path: &self.name(), place: self.place };
        let Some(reader) = self.reader else {
            parquet::read_stored(&self.host.storage, self.file, log, scanner, rules)?;
            self.host.bytes_read.fetch_add(self.file.size, Relaxed);
            return Ok(());
        };
        let counted = Counted { reader: reader.map_err(scan_error)?, total: &self.host.bytes_read };
        let mut reader = unpacked(&self.file.location, counted)?;
        match rules.format {
            Format::Parquet => {
                parquet::read_stream(&mut reader, &self.host.scratch, log, scanner, rules)
            }
            _ => scanner.read(log, &mut reader),
        }
    }
}

pub(super) struct Counted<'a, R> {
    pub(super) reader: R,
    pub(super) total: &'a AtomicU64,
}

impl<R: Read> Read for Counted<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.reader.read(buffer).inspect(|amount| _ = self.total.fetch_add(*amount as u64, Relaxed))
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
