//! Reads files, one at a time, into batches of selected and routed requests.

mod batcher;
mod locations;
mod sink;

use std::io::{self, Read};

use encoding_rs_io::DecodeReaderBytesBuilder;

pub use sink::{LogFile, ScanError, Sink, Skips};

use crate::column::Column;
use crate::formats::detect::is_not_raw_records;
use crate::formats::{
    Encoding, FixedRecords, Format, HEAD_BYTES, OpenParser, Table, read_head, whole_lines,
};
use crate::lines::{LineSplitter, TooLong};
use crate::not_logs::is_rotation_notice;
use crate::record::{Record, Reject};
use crate::rules::Rules;
use crate::tally::Tally;
use batcher::{Batcher, OpenFile};

pub struct Scanner<'a> {
    rules: &'a Rules,
    splitter: LineSplitter,
    /// The start of the current file. For binary records it is also the read buffer.
    head: Vec<u8>,
    batcher: Batcher<'a>,
    max_table_rows: u64,
}

impl<'a> Scanner<'a> {
    pub fn new(
        rules: &'a Rules,
        columns: &'a [Column],
        batch_rows: usize,
        sink: &'a mut dyn Sink,
    ) -> Self {
        Self {
            rules,
            splitter: LineSplitter::default(),
            head: Vec::new(),
            batcher: Batcher::new(rules, columns, batch_rows, sink),
            max_table_rows: u64::MAX,
        }
    }

    /// Ends each table with [`ScanError::Stopped`] after this many rows.
    pub fn stop_after(&mut self, rows: u64) {
        self.max_table_rows = rows;
    }

    /// Reads an unpacked file. One that the caller must decode, as Parquet, goes to [`Self::rows`].
    pub fn read(&mut self, file: LogFile<'_>, reader: &mut dyn Read) -> Result<(), ScanError> {
        let file = OpenFile::new(file, self.rules);
        let format = self.rules.format;
        match &format.spec().encoding {
            Encoding::Lines(text) => self.read_lines(text.open, file, reader),
            Encoding::Records(records) => self.read_records(records, file, reader),
            Encoding::External { .. } => Err(ScanError::Invalid(format!("{format} is not text"))),
        }
    }

    fn read_lines(
        &mut self,
        open: OpenParser,
        mut file: OpenFile<'_>,
        reader: &mut dyn Read,
    ) -> Result<(), ScanError> {
        // This decodes UTF-16 if a byte order mark says so, and leaves all other bytes as they are.
        let mut text =
            DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(reader);
        read_head(&mut text, &mut self.head)?;
        if self.head.len() < HEAD_BYTES
            && whole_lines(&self.head).into_iter().all(is_rotation_notice)
        {
            return Ok(());
        }
        let mut parser =
            open(&self.head, &self.rules.options).map_err(|cause| self.wrong_format(&cause))?;
        self.splitter.for_each(self.head.chain(text), file.log.has_grown, |number, line| {
            let mut record = Record::default();
            let parsed = match line {
                Ok(line) => match parser.parse(line, &mut record) {
                    Err(Reject::Malformed(_)) if is_rotation_notice(line) => {
                        Err(Reject::NotARequest)
                    }
                    parsed => parsed,
                },
                Err(TooLong) => Err(Reject::Malformed("it is longer than 1 MiB".into())),
            };
            self.batcher.take(&mut file, number, parsed, &mut record)
        })?;
        parser.report(&mut self.batcher.tally);
        self.batcher.note_start(&file, &self.head);
        file.check(self.rules.format).map_err(|cause| self.wrong_format(&cause))
    }

    fn read_records(
        &mut self,
        records: &FixedRecords,
        mut file: OpenFile<'_>,
        reader: &mut dyn Read,
    ) -> Result<(), ScanError> {
        let FixedRecords { description, length, is_plausible, decode } = *records;
        self.head.clear();
        reader.take(HEAD_BYTES as u64).read_to_end(&mut self.head)?;
        if self.head.len() >= length && !is_plausible(&self.head) && is_not_raw_records(&self.head)
        {
            return Err(self.wrong_format(&format!("it is not {description}")));
        }
        let mut record = Record::default();
        let mut number = 0;
        loop {
            for bytes in self.head.chunks_exact(length) {
                number += 1;
                decode(bytes, &mut record);
                self.batcher.take(&mut file, number, Ok(()), &mut record)?;
            }
            self.head.drain(..self.head.len() / length * length);
            if reader.take(HEAD_BYTES as u64).read_to_end(&mut self.head)? == 0 {
                break;
            }
        }
        let left = self.head.len();
        if left > 0 {
            let cause =
                format!("record {} is cut off after {left} of its {length} bytes", number + 1);
            return Err(io::Error::other(cause).into());
        }
        Ok(())
    }

    /// Adds to `cause` what the current file looks like instead.
    fn wrong_format(&self, cause: &str) -> ScanError {
        let advice = self.rules.format.advice(&self.head, &self.rules.options);
        ScanError::Invalid(format!("{cause}{advice}"))
    }

    /// Starts a file whose rows the caller decodes.
    pub fn rows<'s>(&'s mut self, file: LogFile<'s>, table: Table) -> TableRows<'s, 'a> {
        TableRows {
            file: OpenFile::new(file, self.rules),
            format: self.rules.format,
            batcher: &mut self.batcher,
            table,
            rows_taken: 0,
            max_rows: self.max_table_rows,
        }
    }

    /// Sends the last batch, and says what became of every line.
    pub fn finish(self) -> Result<Tally, ScanError> {
        self.batcher.finish()
    }
}

/// Takes the rows of one file that the caller decodes.
pub struct TableRows<'s, 'a> {
    batcher: &'s mut Batcher<'a>,
    file: OpenFile<'s>,
    format: Format,
    table: Table,
    rows_taken: u64,
    max_rows: u64,
}

impl TableRows<'_, '_> {
    /// `row` gives the text of a column.
    pub fn take<'r>(&mut self, row: &dyn Fn(usize) -> &'r [u8]) -> Result<(), ScanError> {
        if self.rows_taken == self.max_rows {
            return Err(ScanError::Stopped);
        }
        self.rows_taken += 1;
        let mut record = Record::default();
        let parsed = self.table.fill(|column| row(column), &mut record);
        self.batcher.take(&mut self.file, self.rows_taken, parsed, &mut record)
    }

    pub fn finish(self) -> Result<(), ScanError> {
        self.table.report(&mut self.batcher.tally);
        self.file.check(self.format).map_err(ScanError::Invalid)
    }
}
