//! The step that turns a slice of files into batches of requests.

use std::sync::Arc;

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::{Schema, SchemaRef};
use datafusion::error::{DataFusionError, Result};
use datafusion::logical_expr::Expr;
use datafusion_proto::bytes::Serializeable;
use fd_logs::{Column, Rows, Rules, ScanError, Scanner, Sink, Skips, Tally};
use fd_run::kept::{InputFile, Kind, totals};
use fd_settings::Unused;
use fd_store::{Cause, Location, StoredFile};
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::open::{OpenLog, open_ahead};
use super::sieve::Sieve;
use super::{batches, kept};
use crate::error::failure;
use crate::ledger::Ledger;
use crate::spool::Spool;
use crate::step::{Step, Task, slices};

/// Of the rows of a file that may yet be left out, this much waits in memory and the rest on disk.
const HELD_IN_MEMORY: usize = 8 << 20;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct ParseLogs {
    pub(super) rules: Arc<Rules>,
    pub(super) input: Input,
    /// The columns that the output and the filter need. The rules' fields are read besides.
    pub(super) columns: Vec<Column>,
    /// The names of the output's columns.
    pub(super) output: Vec<String>,
    /// A logical expression, as protobuf.
    pub(super) filter: Option<Vec<u8>>,
    pub(super) batch_rows: usize,
    /// The size of all the logs, which `threads` threads are to read.
    pub(super) bytes: u64,
    pub(super) threads: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum Input {
    Logs,
    KeptRequests,
    /// Its output has one more column, at the end, which tells the two apart.
    KeptRequestsAndTotals,
}

impl Step for ParseLogs {
    fn name(&self) -> &'static str {
        Self::NAME
    }

    fn detail(&self) -> String {
        let columns = self.columns.iter().join(", ");
        let filtered = if self.filter.is_some() { ", filtered" } else { "" };
        format!("format={}, columns=[{columns}]{filtered}", self.rules.format)
    }

    fn schema(&self, _: &Schema) -> Result<SchemaRef> {
        let mut fields = batches::schema(&self.columns, &self.rules)
            .project(&self.projection()?)?
            .fields()
            .to_vec();
        fields.extend(
            (self.input == Input::KeptRequestsAndTotals).then(|| kept::total_field().into()),
        );
        Ok(Schema::new(fields).into())
    }

    fn run(&self, task: &mut Task) -> Result<Ledger> {
        if self.input != Input::Logs {
            return self.read_kept(task);
        }
        let files = slices::take::<StoredFile>(task)?;
        let mut sink = BatchSink::new(self, task)?;
        let logs = open_ahead(&task.host, &files, self.rules.format);
        let mut ledger = if self.rules.skip_unreadable {
            self.scan_skipping_damage(logs, &mut sink)?
        } else {
            let tally = self.scan(logs, &mut sink).map_err(|fault| sink.explain(fault))?;
            Ledger { tally, ..Ledger::default() }
        };
        ledger.tally.bytes_read = files.iter().map(|(_, file)| file.size).sum();
        Ok(ledger)
    }

    fn review(&self, ledger: &Ledger) -> Result<Vec<Unused>> {
        ledger.tally.check(&self.rules).map_err(failure)?;
        Ok(Vec::new())
    }
}

/// What went wrong, and in which file.
struct FileError {
    file: String,
    error: ScanError,
}

impl FileError {
    /// Whether the file itself is damaged or gone, which is all that `--skip-unreadable` may skip.
    /// Refused credentials or a stalled store would hit good files just as well.
    fn is_damage(&self) -> bool {
        matches!(self.error, ScanError::Io(_))
            && self.storage_cause().is_none_or(Cause::is_file_fault)
    }

    /// Every error from storage has a cause. Any other I/O error came from decoding its bytes.
    fn storage_cause(&self) -> Option<&Cause> {
        let ScanError::Io(error) = &self.error else { return None };
        error.get_ref()?.downcast_ref()
    }
}

impl ParseLogs {
    pub(crate) const NAME: &str = "ParseLogsExec";

    /// The places of the output's columns among all that are read.
    fn projection(&self) -> Result<Vec<usize>> {
        let read = batches::schema(&self.columns, &self.rules);
        Ok(self.output.iter().map(|name| read.index_of(name)).try_collect()?)
    }

    /// A file gets its share of the threads, so one that is most of the logs leaves none idle.
    fn threads_for(&self, file: &StoredFile) -> usize {
        let share = match file.location {
            Location::Standard => 1.0,
            Location::Local(_) | Location::Cloud { .. } => {
                file.size as f64 / self.bytes.max(1) as f64
            }
        };
        ((share * self.threads as f64).ceil() as usize).min(rayon::current_num_threads())
    }

    fn scan<'a>(
        &self,
        logs: impl Iterator<Item = OpenLog<'a>>,
        sink: &mut BatchSink<'_>,
    ) -> Result<Tally, FileError> {
        let mut scanner = Scanner::new(&self.rules, &self.columns, self.batch_rows.max(1), sink);
        for log in logs {
            let file = log.name();
            scanner.share_among(self.threads_for(log.file));
            log.read_into(&mut scanner, &self.rules).map_err(|error| FileError { file, error })?;
        }
        scanner.finish().map_err(|error| FileError { file: String::new(), error })
    }

    fn read_kept(&self, task: &mut Task) -> Result<Ledger> {
        let files = slices::take::<InputFile>(task)?;
        let of_kind = |kind| {
            files.iter().map(|(_, input)| input).filter(move |input| input.part.kind == kind)
        };
        let in_file =
            |input: &InputFile, error| FileError { file: input.file.location.to_string(), error };
        let mut sink = BatchSink::new(self, task)?;
        for input in of_kind(Kind::Totals).filter(|_| self.input == Input::KeptRequestsAndTotals) {
            let totals = kept::read(&task.host, input)
                .and_then(|file| totals::decode(file).map_err(ScanError::invalid));
            let totals = totals.map_err(|error| sink.explain(in_file(input, error)))?;
            task.send(kept::rows_of_totals(&totals, &input.part, &self.rules, &task.schema)?)?;
        }
        let mut scanner =
            Scanner::new(&self.rules, &self.columns, self.batch_rows.max(1), &mut sink);
        let scanned = of_kind(Kind::Requests)
            .try_for_each(|input| {
                kept::scan_requests(&task.host, input, &mut scanner)
                    .map_err(|error| in_file(input, error))
            })
            .and_then(|()| {
                scanner.finish().map_err(|error| FileError { file: String::new(), error })
            });
        let mut tally = scanned.map_err(|fault| sink.explain(fault))?;
        tally.bytes_read = files.iter().map(|(_, input)| input.file.size).sum();
        Ok(Ledger { tally, ..Ledger::default() })
    }

    /// Holds each file's rows back until its end, so that a damaged one is left out whole.
    fn scan_skipping_damage<'a>(
        &self,
        logs: impl Iterator<Item = OpenLog<'a>>,
        sink: &mut BatchSink<'_>,
    ) -> Result<Ledger> {
        let mut ledger = Ledger::default();
        for log in logs {
            let listed = log.file;
            sink.hold();
            match self.scan(std::iter::once(log), sink) {
                Ok(of_file) => {
                    ledger.tally.merge(of_file);
                    sink.release()?;
                }
                Err(fault) if fault.is_damage() => {
                    if fault.storage_cause().is_some() {
                        ledger.gone.push(listed.clone());
                    }
                    ledger.tally.unreadable.insert(fault.file, fault.error.to_string());
                }
                Err(fault) => return Err(sink.explain(fault)),
            }
        }
        Ok(ledger)
    }
}

/// Takes the scanner's rows, filters them, and sends them up the plan.
struct BatchSink<'a> {
    task: &'a Task,
    input: Input,
    sieve: Sieve,
    projection: Vec<usize>,
    held: Option<Spool>,
    /// Why it stopped the scan.
    error: Option<DataFusionError>,
}

impl<'a> BatchSink<'a> {
    fn new(step: &ParseLogs, task: &'a Task) -> Result<Self> {
        let schema = batches::schema(&step.columns, &step.rules);
        let decode = |bytes: &Vec<u8>| Expr::from_bytes_with_ctx(bytes, &task.context);
        let condition = step.filter.as_ref().map(decode).transpose()?;
        Ok(Self {
            task,
            input: step.input,
            sieve: Sieve::new(&step.rules, schema, condition)?,
            projection: step.projection()?,
            held: None,
            error: None,
        })
    }

    /// Drops any rows that are held, and holds those that follow.
    fn hold(&mut self) {
        let scratch = self.task.host.scratch.clone();
        self.held = Some(Spool::new(self.task.schema.clone(), scratch, HELD_IN_MEMORY));
    }

    fn release(&mut self) -> Result<()> {
        let Some(held) = self.held.take() else { return Ok(()) };
        held.iter().try_for_each(|batch| self.task.send(batch?))
    }

    fn pass_on(&mut self, rows: Rows, tally: &mut Tally) -> Result<Skips> {
        let (batch, skips) = self.sieve.sift(rows, &self.projection, tally)?;
        self.deliver(batch)?;
        Ok(skips)
    }

    fn deliver(&mut self, batch: RecordBatch) -> Result<()> {
        match &mut self.held {
            Some(spool) => spool.push(batch),
            None if self.input == Input::KeptRequestsAndTotals => {
                self.task.send(kept::with_total_column(&batch, &self.task.schema)?)
            }
            None => self.task.send(batch),
        }
    }

    fn explain(&mut self, fault: FileError) -> DataFusionError {
        if let Some(own) = self.error.take() {
            return own;
        }
        let advice =
            if fault.is_damage() { " (--skip-unreadable leaves such files out)" } else { "" };
        failure(format!("{}: {}{advice}", fault.file, fault.error))
    }
}

impl Sink for BatchSink<'_> {
    fn take(&mut self, rows: Rows, tally: &mut Tally) -> Result<Skips, ScanError> {
        self.pass_on(rows, tally).map_err(|error| {
            self.error = Some(error);
            ScanError::Stopped
        })
    }
}

#[cfg(test)]
mod tests {
    use std::io::{self, Read};

    use fd_logs::unpack;

    use super::*;

    struct Failing(Option<Cause>);

    impl Read for Failing {
        fn read(&mut self, _: &mut [u8]) -> io::Result<usize> {
            self.0.take().map_or(Ok(0), |cause| Err(io::Error::other(cause)))
        }
    }

    /// Unpacks the start of an archive, after which its source fails with `cause` or just ends.
    fn is_damage(start: &[u8], cause: Option<Cause>) -> bool {
        let source = io::BufReader::new(start.chain(Failing(cause)));
        let error =
            unpack(source).and_then(|mut reader| reader.read_to_end(&mut Vec::new())).unwrap_err();
        FileError { file: String::new(), error: error.into() }.is_damage()
    }

    #[test]
    fn a_fault_of_the_store_is_not_damage_whatever_unpacks_the_file() {
        let starts: [&[u8]; 4] =
            [b"\x1F\x8B\x08\0\0\0", b"\x28\xB5\x2F\xFD\0\0", b"BZh91A", b"\xFD7zXZ\0"];
        for start in starts {
            assert!(is_damage(start, None));
            assert!(is_damage(start, Some(Cause::NotFound)));
            assert!(!is_damage(start, Some(Cause::TokenExpired)));
        }
    }
}
