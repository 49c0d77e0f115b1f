//! Logs in Parquet. Cells are read as text, so that they follow the same rules as a CSV's.

use std::io::{self, Read};
use std::ops::Range;
use std::os::unix::fs::FileExt;

use bytes::Bytes;
use datafusion::arrow::array::{Array, AsArray, BinaryArray};
use datafusion::arrow::datatypes::{DataType, TimeUnit};
use datafusion::parquet::DecodeResult;
use datafusion::parquet::arrow::ProjectionMask;
use datafusion::parquet::arrow::push_decoder::ParquetPushDecoderBuilder;
use datafusion::parquet::file::metadata::{
    PageIndexPolicy, ParquetMetaData, ParquetMetaDataPushDecoder,
};
use fd_logs::formats::{Options, Table};
use fd_logs::{LogFile, Rules, ScanError, Scanner};
use fd_store::{Scratch, Storage, StoredFile};
use itertools::Itertools;

use super::read::scan_error;
use crate::columns::cast;

const BATCH_ROWS: usize = 8192;

type Fetch<'a> = Box<dyn Fn(&Range<u64>, &mut [u8]) -> Result<(), ScanError> + 'a>;

pub(super) fn read_stored(
    storage: &Storage,
    file: &StoredFile,
    log: LogFile<'_>,
    scanner: &mut Scanner<'_>,
    rules: &Rules,
) -> Result<(), ScanError> {
    read(Source::stored(storage, file), log, scanner, &rules.options)
}

/// Parquet is read from its end, so a stream is saved first.
pub(super) fn read_stream(
    stream: &mut dyn Read,
    scratch: &Scratch,
    log: LogFile<'_>,
    scanner: &mut Scanner<'_>,
    rules: &Rules,
) -> Result<(), ScanError> {
    let mut saved = tempfile::tempfile_in(scratch.path())
        .map_err(|error| ScanError::Invalid(error.to_string()))?;
    let size = io::copy(stream, &mut saved)?;
    let fetch: Fetch<'_> = Box::new(|range, bytes| Ok(saved.read_exact_at(bytes, range.start)?));
    read(Source { size, fetch }, log, scanner, &rules.options)
}

struct Source<'a> {
    size: u64,
    fetch: Fetch<'a>,
}

impl<'a> Source<'a> {
    fn stored(storage: &'a Storage, file: &'a StoredFile) -> Self {
        let open = |range: &Range<u64>| storage.open_range(file, range.clone()).map_err(scan_error);
        Self {
            size: file.size,
            fetch: Box::new(move |range, bytes| Ok(open(range)?.read_exact(bytes)?)),
        }
    }

    fn get(&self, ranges: &[Range<u64>]) -> Result<Vec<Bytes>, ScanError> {
        let one = |range: &Range<u64>| {
            if range.start > range.end || range.end > self.size {
                return Err(corrupt("it points past its own end"));
            }
            let mut bytes = vec![0; (range.end - range.start) as usize];
            (self.fetch)(range, &mut bytes).map(|()| bytes.into())
        };
        ranges.iter().map(one).collect()
    }

    fn metadata(&self) -> Result<ParquetMetaData, ScanError> {
        let decoder = ParquetMetaDataPushDecoder::try_new(self.size).map_err(corrupt)?;
        let mut decoder = decoder.with_page_index_policy(PageIndexPolicy::Skip);
        loop {
            match decoder.try_decode().map_err(corrupt)? {
                DecodeResult::NeedsData(ranges) => {
                    decoder.push_ranges(ranges.clone(), self.get(&ranges)?).map_err(corrupt)?
                }
                DecodeResult::Data(metadata) => return Ok(metadata),
                DecodeResult::Finished => return Err(corrupt("it has no footer")),
            }
        }
    }
}

fn corrupt(cause: impl ToString) -> ScanError {
    io::Error::other(cause.to_string()).into()
}

fn read(
    source: Source<'_>,
    log: LogFile<'_>,
    scanner: &mut Scanner<'_>,
    options: &Options,
) -> Result<(), ScanError> {
    let head = source.get(std::slice::from_ref(&(0..source.size.min(4))))?;
    if !b"PAR1".starts_with(&head[0]) {
        let head = source.get(std::slice::from_ref(
            &(0..source.size.min(fd_logs::formats::HEAD_BYTES as u64)),
        ))?;
        return Err(ScanError::Invalid(format!(
            "it is not Parquet{}",
            fd_logs::Format::Parquet.advice(&head[0], options)
        )));
    }
    let builder =
        ParquetPushDecoderBuilder::try_new_decoder(source.metadata()?.into()).map_err(corrupt)?;
    let schema = builder.schema().clone();
    let header = schema.fields().iter().map(|field| field.name().clone()).collect_vec();
    let mut table = Table::new(&header, options).map_err(ScanError::Invalid)?;
    let used = table.used();
    if let Some(beyond) = used.iter().find(|column| **column >= header.len()) {
        return Err(ScanError::Invalid(format!("it has no column {}", beyond + 1)));
    }
    let mask = ProjectionMask::roots(builder.parquet_schema(), used.clone());
    let mut decoder =
        builder.with_projection(mask).with_batch_size(BATCH_ROWS).build().map_err(corrupt)?;
    let mut next = || loop {
        match decoder.try_decode().map_err(corrupt)? {
            DecodeResult::NeedsData(ranges) => {
                decoder.push_ranges(ranges.clone(), source.get(&ranges)?).map_err(corrupt)?
            }
            DecodeResult::Data(batch) => {
                return Cells::new(&used, batch.columns(), &header).map(Some);
            }
            DecodeResult::Finished => return Ok(None),
        }
    };

    let mut batch = next()?;
    let Some(first) = &batch else { return Ok(()) };
    let times =
        (0..first.rows).map(|row| table.time_of(|column| first.get(row, column))).collect_vec();
    let is_timestamp =
        |column: &usize| in_milliseconds(schema.field(*column).data_type()).is_some();
    let time_unit = if table.time_columns().iter().all(is_timestamp) {
        Some(fd_logs::TimeUnit::Ms)
    } else {
        options.time_unit
    };
    table
        .learn_times(&times, &Options { time_unit, ..options.clone() })
        .map_err(ScanError::Invalid)?;
    let mut rows = scanner.rows(log, table);
    while let Some(cells) = batch {
        (0..cells.rows).try_for_each(|row| rows.take(&|column| cells.get(row, column)))?;
        batch = next()?;
    }
    rows.finish()
}

struct Cells {
    columns: Vec<Option<BinaryArray>>,
    rows: usize,
}

impl Cells {
    fn new(
        used: &[usize],
        arrays: &[impl AsRef<dyn Array>],
        header: &[String],
    ) -> Result<Self, ScanError> {
        let mut columns = vec![None; header.len()];
        for (&column, array) in used.iter().zip(arrays) {
            let unfit = |error| {
                ScanError::Invalid(format!("column {}: {}", header[column], crate::message(&error)))
            };
            columns[column] = Some(as_text(array.as_ref()).map_err(unfit)?);
        }
        Ok(Self { columns, rows: arrays.first().map_or(0, |array| array.as_ref().len()) })
    }

    fn get(&self, row: usize, column: usize) -> &[u8] {
        self.columns[column]
            .as_ref()
            .filter(|cells| cells.is_valid(row))
            .map_or(b"", |cells| cells.value(row))
    }
}

fn as_text(array: &dyn Array) -> datafusion::error::Result<BinaryArray> {
    let text = match array.data_type() {
        DataType::Binary
        | DataType::LargeBinary
        | DataType::BinaryView
        | DataType::FixedSizeBinary(_) => {
            // A digest may happen to look padded or absent, as text can.
            let intact = |cell: &[u8]| {
                if cell.trim_ascii() == cell && cell != b"-" {
                    cell.to_vec()
                } else {
                    format!("{cell:?}").into()
                }
            };
            return Ok(cast(array, &DataType::Binary)?
                .as_binary::<i32>()
                .iter()
                .map(|cell| cell.map(intact))
                .collect());
        }
        kind => match in_milliseconds(kind) {
            Some(kind) => cast(&cast(&cast(array, &kind)?, &DataType::Int64)?, &DataType::Utf8)?,
            None => cast(array, &DataType::Utf8)?,
        },
    };
    Ok(cast(&text, &DataType::Binary)?.as_binary().clone())
}

/// `None` for a type that has no unit of time.
fn in_milliseconds(kind: &DataType) -> Option<DataType> {
    match kind {
        DataType::Timestamp(_, zone) => {
            Some(DataType::Timestamp(TimeUnit::Millisecond, zone.clone()))
        }
        DataType::Duration(_) => Some(DataType::Duration(TimeUnit::Millisecond)),
        _ => None,
    }
}

/// By its footer.
pub(super) fn rows_of(storage: &Storage, file: &StoredFile) -> Option<i64> {
    Source::stored(storage, file)
        .metadata()
        .ok()
        .map(|metadata| metadata.file_metadata().num_rows())
}
