//! The start of a log, for a quick look.

use std::io::Read;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use datafusion::arrow::array::RecordBatch;
use datafusion::error::Result;
use fd_logs::formats::HEAD_BYTES;
use fd_logs::{Column, Format, LogFile, Rows, Rules, ScanError, Scanner, Sink, Tally};
use fd_store::{Location, StoredFile};

use super::read::{Counted, Opened, unpacked};
use super::{batches, parquet};
use crate::{Host, failure};

const MOST_BYTES: u64 = 8 << 20;
const MOST_PARQUET_ROWS: usize = 100_000;

/// The first megabytes of a file, unpacked.
pub struct LogSample {
    file: StoredFile,
    start: Vec<u8>,
    /// What share of the file that is; `None` if its size is unknown.
    share: Option<f64>,
}

pub struct Parsed {
    pub requests: RecordBatch,
    pub tally: Tally,
    pub share_of_file: Option<f64>,
}

impl LogSample {
    pub fn read(host: &Host, file: &StoredFile) -> Result<Self> {
        let (packed_bytes, mut start) = (AtomicU64::new(0), Vec::new());
        let counted =
            Counted { reader: host.storage.open(file).map_err(failure)?, total: &packed_bytes };
        (unpacked(&file.location, counted)
            .and_then(|reader| reader.take(MOST_BYTES).read_to_end(&mut start)))
        .map_err(|error| failure(format!("{}: {error}", file.location)))?;
        let share = match (start.len() as u64) < MOST_BYTES {
            true => Some(1.0),
            false => (file.size > 0).then(|| packed_bytes.load(Relaxed) as f64 / file.size as f64),
        };
        Ok(Self { file: file.clone(), start, share })
    }

    pub fn format(&self, rules: &Rules) -> Option<Format> {
        let head = &self.start[..self.start.len().min(HEAD_BYTES)];
        Format::detect(head, &rules.options)
            .or_else(|| Format::detect(fd_core::text::decode(head).as_bytes(), &rules.options))
    }

    pub fn parse(&self, host: &Host, rules: &Rules) -> Result<Parsed> {
        let (columns, name) =
            (Column::ALL.map(|(column, _)| column), self.file.location.to_string());
        let mut gathered = Gathered::default();
        let mut scanner = Scanner::new(rules, &columns, MOST_PARQUET_ROWS, &mut gathered);
        let log = LogFile { path: &name, place: 0 };
        let read = match rules.format {
            Format::Parquet if self.file.location == Location::Standard => {
                parquet::read_stream(&mut &self.start[..], &host.scratch, log, &mut scanner, rules)
            }
            Format::Parquet => {
                scanner.stop_after(MOST_PARQUET_ROWS as u64);
                Opened::new(host, 0, &self.file, rules.format).read_into(&mut scanner, rules)
            }
            _ => scanner.read(log, &mut self.whole_records(rules.format)),
        };
        let share_of_file = match (&read, rules.format) {
            (Err(ScanError::Stopped), _) => parquet::rows_of(&host.storage, &self.file)
                .map(|rows| MOST_PARQUET_ROWS as f64 / rows as f64),
            (Err(error), _) => return Err(failure(format!("{name}: {error}"))),
            (Ok(()), Format::Parquet) => Some(1.0),
            (Ok(()), _) => self.share,
        };
        let tally = scanner.finish().map_err(failure)?;
        let schema = batches::schema(&columns, rules);
        let batches: Vec<_> = gathered
            .0
            .into_iter()
            .map(|rows| batches::batch(rows, &schema))
            .collect::<Result<_>>()?;
        Ok(Parsed {
            requests: datafusion::arrow::compute::concat_batches(&schema, &batches)?,
            tally,
            share_of_file,
        })
    }

    /// Less the record that the sample's end cut.
    fn whole_records(&self, format: Format) -> &[u8] {
        let end = match format {
            _ if self.share == Some(1.0) => self.start.len(),
            Format::OracleGeneral => self.start.len() / 24 * 24,
            _ => self
                .start
                .iter()
                .rposition(|byte| matches!(byte, b'\n' | b'\r'))
                .unwrap_or(self.start.len()),
        };
        &self.start[..end]
    }
}

#[derive(Default)]
struct Gathered(Vec<Rows>);

impl Sink for Gathered {
    fn take(&mut self, rows: Rows) -> Result<Option<Vec<bool>>, ScanError> {
        self.0.push(rows);
        Ok(None)
    }
}
