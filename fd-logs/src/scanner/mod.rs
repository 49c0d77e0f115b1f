//! Reads files, one at a time, into batches of selected and routed requests.

mod batcher;
mod pools;

use std::io::{self, Read};

use encoding_rs_io::DecodeReaderBytesBuilder;

use crate::formats::{HEAD_BYTES, Table, oracle_general};
use crate::lines::{Splitter, TooLong};
use crate::record::{Record, Reject};
use crate::{Column, Format, Rows, Rules, Tally};
use batcher::{Batcher, OpenFile};

#[derive(Debug, thiserror::Error)]
pub enum ScanError {
    /// What `--skip-unreadable` skips.
    #[error(transparent)]
    Unreadable(#[from] io::Error),
    #[error("{0}")]
    Invalid(String),
    #[error("the scan was stopped")]
    Stopped,
}

pub trait Sink {
    /// Takes a batch. If it filters the rows, it returns which passed, so that the tally is true.
    fn take(&mut self, rows: Rows) -> Result<Option<Vec<bool>>, ScanError>;
}

#[derive(Clone, Copy, Debug)]
pub struct LogFile<'a> {
    pub path: &'a str,
    /// Its place among the job's files, by path. Simultaneous requests keep this order.
    pub place: u32,
}

pub struct Scanner<'a> {
    rules: &'a Rules,
    splitter: Splitter,
    head: Vec<u8>,
    batcher: Batcher<'a>,
    most_table_rows: u64,
}

impl<'a> Scanner<'a> {
    pub fn new(
        rules: &'a Rules,
        columns: &'a [Column],
        batch_rows: usize,
        sink: &'a mut dyn Sink,
    ) -> Self {
        let batcher = Batcher::new(rules, columns, batch_rows, sink);
        Self {
            rules,
            splitter: Splitter::default(),
            head: Vec::new(),
            batcher,
            most_table_rows: u64::MAX,
        }
    }

    /// Ends each table with [`ScanError::Stopped`] after this many rows.
    pub fn stop_after(&mut self, rows: u64) {
        self.most_table_rows = rows;
    }

    /// Reads an unpacked file of any format but Parquet. Errors do not name the file.
    pub fn read(&mut self, file: LogFile<'_>, reader: &mut dyn Read) -> Result<(), ScanError> {
        let mut file = OpenFile::new(file, self.rules);
        if self.rules.format == Format::OracleGeneral {
            self.read_head(reader)?;
            return self.read_records(&mut file, reader);
        }
        let mut text =
            DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(reader);
        self.read_head(&mut text)?;
        let advice = || self.rules.format.advice(&self.head, &self.rules.options);
        if self.head.len() < HEAD_BYTES && self.head.trim_ascii().is_empty() {
            return Ok(());
        }
        let mut format = (self.rules.format.open(&self.head, &self.rules.options))
            .map_err(|cause| ScanError::Invalid(cause + &advice()))?;
        self.batcher.note_columns(format.columns());
        self.splitter.for_each(self.head.chain(text), |number, line| {
            let mut record = Record::default();
            let parsed = match line {
                Ok(line) => format.parse(line, &mut record),
                Err(TooLong) => Err(Reject::Malformed("it is longer than 1 MiB".into())),
            };
            self.batcher.take(&mut file, number, parsed, &mut record)
        })?;
        file.check(self.rules.format).map_err(|cause| ScanError::Invalid(cause + &advice()))
    }

    fn read_head(&mut self, reader: &mut dyn Read) -> io::Result<usize> {
        self.head.clear();
        reader.take(HEAD_BYTES as u64).read_to_end(&mut self.head)
    }

    fn read_records(
        &mut self,
        file: &mut OpenFile<'_>,
        reader: &mut dyn Read,
    ) -> Result<(), ScanError> {
        if self.head.len() >= oracle_general::RECORD_BYTES
            && oracle_general::is_something_else(&self.head)
        {
            let advice = self.rules.format.advice(&self.head, &self.rules.options);
            return Err(ScanError::Invalid(format!("it is not an oracle-general trace{advice}")));
        }
        let mut number = 0;
        loop {
            let (records, rest) = self.head.as_chunks();
            for record in records {
                number += 1;
                self.batcher.take(file, number, Ok(()), &mut oracle_general::record(record))?;
            }
            self.head.drain(..self.head.len() - rest.len());
            if reader.take(HEAD_BYTES as u64).read_to_end(&mut self.head)? == 0 {
                break;
            }
        }
        match self.head.len() {
            0 => Ok(()),
            left => Err(io::Error::other(format!(
                "record {} is cut off after {left} of its 24 bytes",
                number + 1
            ))
            .into()),
        }
    }

    /// Starts a file whose rows the caller decodes.
    pub fn rows<'s>(&'s mut self, file: LogFile<'s>, table: Table) -> TableRows<'s, 'a> {
        self.batcher.note_columns(Some(table.columns()));
        TableRows {
            file: OpenFile::new(file, self.rules),
            batcher: &mut self.batcher,
            table,
            number: 0,
            most: self.most_table_rows,
        }
    }

    /// Sends the last batch.
    pub fn finish(self) -> Result<Tally, ScanError> {
        self.batcher.finish()
    }
}

pub struct TableRows<'s, 'a> {
    batcher: &'s mut Batcher<'a>,
    file: OpenFile<'s>,
    table: Table,
    number: u64,
    most: u64,
}

impl TableRows<'_, '_> {
    /// `row` gives the text of a column.
    pub fn take<'r>(&mut self, row: &dyn Fn(usize) -> &'r [u8]) -> Result<(), ScanError> {
        if self.number == self.most {
            return Err(ScanError::Stopped);
        }
        self.number += 1;
        let mut record = Record::default();
        let parsed = self.table.fill(|column| row(column), &mut record);
        self.batcher.take(&mut self.file, self.number, parsed, &mut record)
    }

    pub fn finish(self) -> Result<(), ScanError> {
        self.file.check(Format::Parquet).map_err(ScanError::Invalid)
    }
}
