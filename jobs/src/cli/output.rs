//! Results go to standard output, and all else to standard error.

use std::fmt::Display;
use std::io::{self, Write};

use anyhow::Result;
use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::util::display::{ArrayFormatter, FormatOptions};
use fd_udfs::UsageError;
use itertools::Itertools;

/// Standard output. A reader that has seen enough, such as `head`, is no failure.
pub struct Results;

impl Write for Results {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let mut out = io::stdout().lock();
        match out.write_all(bytes).and_then(|()| out.flush()) {
            Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(error),
            _ => Ok(bytes.len()),
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

pub fn print(text: impl AsRef<[u8]>) -> Result<()> {
    Ok(Results.write_all(text.as_ref())?)
}

/// A line about the work. Not being able to show it changes no result.
pub fn note(line: impl Display) {
    _ = writeln!(io::stderr(), "{line}");
}

pub fn usage_error(cause: impl ToString) -> anyhow::Error {
    UsageError(cause.to_string()).into()
}

/// Rows laid out for a terminal.
pub fn table(headings: &[&str], batches: &[RecordBatch]) -> Result<String> {
    let options = FormatOptions::default();
    let mut rows = Vec::new();
    for batch in batches {
        let columns =
            batch.columns().iter().map(|column| ArrayFormatter::try_new(column, &options));
        let columns: Vec<_> = columns.try_collect()?;
        for row in 0..batch.num_rows() {
            rows.push(columns.iter().map(|column| column.value(row).to_string()).collect());
        }
    }
    Ok(fd_report::table(headings, rows).trim_fmt() + "\n")
}
