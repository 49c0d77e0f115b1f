//! The start of a log, for a quick look before a long job.

use std::io::Read;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::compute::concat_batches;
use datafusion::error::Result;
use fd_logs::{Format, LogFile, Rows, Rules, ScanError, Scanner, Sink, Skips, Tally, unpack};
use fd_store::{Location, StoredFile};

use super::compile;
use super::open::{Counted, OpenLog};
use super::sieve::Sieve;
use super::{batches, parquet};
use crate::error::{failure, message};
use crate::host::Host;

const MAX_BYTES: u64 = 8 << 20;
const MAX_PARQUET_ROWS: usize = 100_000;

/// The first megabytes of a file, unpacked.
pub struct Preview {
    file: StoredFile,
    start: Vec<u8>,
    is_whole: bool,
    /// What share of the file that is; `None` if its size is unknown.
    share: Option<f64>,
}

pub struct PreviewedRows {
    pub requests: RecordBatch,
    pub tally: Tally,
    /// `None` if the file's size is unknown.
    pub share_of_file: Option<f64>,
}

impl Preview {
    pub fn read(host: &Host, file: &StoredFile) -> Result<Self> {
        let packed_bytes = AtomicU64::new(0);
        let reader = host.storage.open_log(file).map_err(failure)?;
        let mut start = Vec::new();
        unpack(Counted { reader, total: &packed_bytes })
            .and_then(|reader| reader.take(MAX_BYTES).read_to_end(&mut start))
            .map_err(|error| failure(format!("{}: {error}", file.location)))?;
        let is_whole = (start.len() as u64) < MAX_BYTES;
        let share = if is_whole {
            Some(1.0)
        } else {
            (file.size > 0).then(|| packed_bytes.load(Relaxed) as f64 / file.size as f64)
        };
        Ok(Self { file: file.clone(), start, is_whole, share })
    }

    /// The requests that the rules keep and that meet the SQL condition, with every column.
    pub fn parse(
        &self,
        host: &Host,
        rules: &Rules,
        condition: Option<&str>,
    ) -> Result<PreviewedRows> {
        let columns = rules.columns();
        let schema = batches::schema(&columns, rules);
        let condition = condition.map(|sql| compile::parse(sql, &schema)).transpose()?;
        let mut collector =
            Collector { sieve: Sieve::new(rules, schema, condition)?, batches: Vec::new() };
        let mut scanner = Scanner::new(rules, &columns, MAX_PARQUET_ROWS, &mut collector);
        let name = self.file.location.to_string();
        let in_file = |error: ScanError| failure(format!("{name}: {error}"));
        let log = LogFile { path: &name, place: 0, has_grown: &|| !self.is_whole };
        let share_of_file = self.scan(host, rules, log, &mut scanner).map_err(in_file)?;
        let tally = scanner.finish().map_err(in_file)?;
        let requests = concat_batches(&collector.sieve.schema, &collector.batches)?;
        Ok(PreviewedRows { requests, tally, share_of_file })
    }

    /// Returns the share of the file that it read.
    fn scan(
        &self,
        host: &Host,
        rules: &Rules,
        log: LogFile<'_>,
        scanner: &mut Scanner<'_>,
    ) -> Result<Option<f64>, ScanError> {
        if rules.format != Format::Parquet {
            return match scanner.read(log, &mut self.whole_records(rules.format)) {
                // The preview's end may cut an archive.
                Err(ScanError::Io(_)) if !self.is_whole => Ok(self.share),
                read => read.map(|()| self.share),
            };
        }
        if self.file.location == Location::Standard {
            parquet::read_stream(&mut &self.start[..], &host.scratch, log, scanner, rules)?;
            return Ok(Some(1.0));
        }
        // Parquet is read from its end, so its first bytes are of no use.
        scanner.stop_after(MAX_PARQUET_ROWS as u64);
        match OpenLog::new(host, 0, &self.file, rules.format).read_into(scanner, rules) {
            Err(ScanError::Stopped) => {
                let rows = parquet::row_count(&host.storage, &self.file);
                Ok(rows.map(|rows| MAX_PARQUET_ROWS as f64 / rows as f64))
            }
            read => read.map(|()| Some(1.0)),
        }
    }

    /// Without the record that the preview's end cut.
    fn whole_records(&self, format: Format) -> &[u8] {
        if self.is_whole {
            return &self.start;
        }
        let end = match format.record_bytes() {
            Some(length) => Some(self.start.len() / length * length),
            None => self.start.iter().rposition(|byte| matches!(byte, b'\n' | b'\r')),
        };
        &self.start[..end.unwrap_or(self.start.len())]
    }
}

struct Collector {
    sieve: Sieve,
    batches: Vec<RecordBatch>,
}

impl Sink for Collector {
    fn take(&mut self, rows: Rows, tally: &mut Tally) -> Result<Skips, ScanError> {
        let all: Vec<_> = (0..self.sieve.schema.fields().len()).collect();
        let sifted = self.sieve.sift(rows, &all, tally);
        let (batch, skips) = sifted.map_err(|error| ScanError::invalid(message(&error)))?;
        self.batches.push(batch);
        Ok(skips)
    }
}
