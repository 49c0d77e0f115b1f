//! Reads files, one at a time, into batches of selected and routed requests.

mod batcher;
mod locations;
mod parsers;
mod sharing;
mod sink;

use std::io::{self, Read};

use encoding_rs_io::DecodeReaderBytesBuilder;

pub use parsers::{TableRows, TextCells};
pub use sink::{LogFile, ScanError, Sink, Skips};

use crate::column::Column;
use crate::formats::detect::is_not_raw_records;
use crate::formats::{
    Encoding, FixedRecords, HEAD_BYTES, OpenParser, Table, read_head, whole_lines,
};
use crate::lines::Blocks;
use crate::not_logs::is_rotation_notice;
use crate::record::Record;
use crate::rules::Rules;
use crate::tally::Tally;
use batcher::{Batcher, OpenFile};
use parsers::NumberedRows;
use sharing::parse_all;

/// A block is small enough to be still in the processor's cache when it is parsed, or else large enough
/// to be worth handing to another thread.
const BLOCK_BYTES: usize = 1 << 17;
const SHARED_BLOCK_BYTES: usize = 1 << 20;

pub struct Scanner<'a> {
    rules: &'a Rules,
    threads: usize,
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
            threads: 1,
            head: Vec::new(),
            batcher: Batcher::new(rules, columns, batch_rows, sink),
            max_table_rows: u64::MAX,
        }
    }

    /// Ends each table with [`ScanError::Stopped`] after this many rows.
    pub fn stop_after(&mut self, rows: u64) {
        self.max_table_rows = rows;
    }

    /// How many threads parse each file from now on. It changes no result.
    pub fn share_among(&mut self, threads: usize) {
        self.threads = threads.max(1);
    }

    /// Reads an unpacked file. One that the caller must decode, as Parquet, goes to [`Self::read_table`].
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
        // Most files of a very long list are tiny.
        let block_bytes = match self.threads {
            _ if self.head.len() < HEAD_BYTES => self.head.len() + 1,
            1 => BLOCK_BYTES,
            _ => SHARED_BLOCK_BYTES,
        };
        let mut blocks = Blocks::new(self.head.chain(text), block_bytes, file.log.has_grown);
        parse_all(&mut parser, || Ok(blocks.next()?), self.threads, &mut file, &mut self.batcher)?;
        parser.report(&mut self.batcher.gathered.tally);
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

    /// Reads a file whose rows the caller decodes. `next` gives them, a batch at a time.
    pub fn read_table<R: TableRows>(
        &mut self,
        file: LogFile<'_>,
        mut table: Table,
        mut next: impl FnMut() -> Result<Option<R>, ScanError>,
    ) -> Result<(), ScanError> {
        let mut file = OpenFile::new(file, self.rules);
        let mut rows_before = 0;
        let numbered = || {
            let room = self.max_table_rows.checked_sub(rows_before).ok_or(ScanError::Stopped)?;
            let Some(rows) = next()? else { return Ok(None) };
            let count = rows.count();
            let block = NumberedRows { rows, rows_before, count: room.min(count as u64) as usize };
            rows_before += count as u64;
            Ok(Some(block))
        };
        parse_all(&mut table, numbered, self.threads, &mut file, &mut self.batcher)?;
        table.report(&mut self.batcher.gathered.tally);
        file.check(self.rules.format).map_err(ScanError::Invalid)
    }

    /// Sends the last batch, and says what became of every line.
    pub fn finish(self) -> Result<Tally, ScanError> {
        self.batcher.finish()
    }
}
