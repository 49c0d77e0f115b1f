//! Logs in Parquet. Only the columns in use are fetched.

use std::io::{self, Read, Write};
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::sync::Arc;

use bytes::Bytes;
use datafusion::arrow::array::{Array, BinaryArray, RecordBatch};
use datafusion::arrow::datatypes::DataType;
use datafusion::parquet::DecodeResult;
use datafusion::parquet::arrow::ProjectionMask;
use datafusion::parquet::arrow::push_decoder::ParquetPushDecoderBuilder;
use datafusion::parquet::errors::ParquetError;
use datafusion::parquet::file::metadata::{
    PageIndexPolicy, ParquetMetaData, ParquetMetaDataPushDecoder,
};
use fd_logs::formats::{Options, Table};
use fd_logs::{
    Format, HEAD_BYTES, Head, Header, LogFile, Rules, Sample, ScanError, Scanner, TableRows,
    TextCells, is_compressed,
};
use fd_store::{Location, Scratch, Storage, StoredFile};
use itertools::Itertools;

use super::cells::{Decoded, Leaf, in_milliseconds, leaves};

const BATCH_ROWS: usize = 8192;
/// So many of a file's first rows go into a survey.
const SURVEYED_ROWS: usize = 2000;
const MAGIC_BYTES: usize = 8;
const SAVED_AT_ONCE: u64 = 1 << 20;

/// Fills a buffer with that range of a file.
type Fetch<'a> = Box<dyn Fn(&Range<u64>, &mut [u8]) -> Result<(), ScanError> + 'a>;

/// Whether the whole file is compressed, and so cannot be read by ranges.
pub(super) fn is_packed(storage: &Storage, file: &StoredFile) -> Result<bool, ScanError> {
    Ok(is_compressed(&Source::stored(storage, file).head(MAGIC_BYTES)?))
}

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
    // A full disk here must not pass for damage to the log.
    let in_work_folder = |error: io::Error| {
        ScanError::invalid(format!("cannot use the work folder (--work-dir): {error}"))
    };
    let mut saved = scratch.file().map_err(in_work_folder)?;
    let mut size = 0;
    let mut chunk = Vec::new();
    while stream.take(SAVED_AT_ONCE).read_to_end(&mut chunk)? > 0 {
        saved.write_all(&chunk).map_err(in_work_folder)?;
        size += chunk.len() as u64;
        chunk.clear();
    }
    let fetch: Fetch<'_> = Box::new(|range, bytes| {
        saved.as_file().read_exact_at(bytes, range.start).map_err(in_work_folder)
    });
    read(Source { size, fetch }, log, scanner, &rules.options)
}

struct Source<'a> {
    size: u64,
    fetch: Fetch<'a>,
}

impl<'a> Source<'a> {
    fn stored(storage: &'a Storage, file: &'a StoredFile) -> Self {
        let fetch: Fetch<'a> = Box::new(move |range, bytes| {
            let reader = storage.open_range(file, range.clone());
            Ok(reader.map_err(|error| io::Error::other(error.cause))?.read_exact(bytes)?)
        });
        Self { size: file.size, fetch }
    }

    /// Up to this many of its first bytes.
    fn head(&self, length: usize) -> Result<Vec<u8>, ScanError> {
        let mut bytes = vec![0; length.min(self.size as usize)];
        (self.fetch)(&(0..bytes.len() as u64), &mut bytes)?;
        Ok(bytes)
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
        let decoder = ParquetMetaDataPushDecoder::try_new(self.size).map_err(undecodable)?;
        let mut decoder = decoder.with_page_index_policy(PageIndexPolicy::Skip);
        loop {
            match decoder.try_decode().map_err(undecodable)? {
                DecodeResult::NeedsData(ranges) => {
                    decoder.push_ranges(ranges.clone(), self.get(&ranges)?).map_err(undecodable)?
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

/// A feature that the decoder lacks is no damage to the file.
fn undecodable(error: ParquetError) -> ScanError {
    if matches!(error, ParquetError::NYI(_)) { ScanError::invalid(error) } else { corrupt(error) }
}

/// A file whose footer has been read.
struct File<'a> {
    source: Source<'a>,
    metadata: Arc<ParquetMetaData>,
    leaves: Vec<Leaf>,
}

impl<'a> File<'a> {
    fn open(source: Source<'a>) -> Result<Self, ScanError> {
        let metadata = Arc::new(source.metadata()?);
        let builder =
            ParquetPushDecoderBuilder::try_new_decoder(metadata.clone()).map_err(undecodable)?;
        Ok(Self { leaves: leaves(builder.schema()), source, metadata })
    }

    fn header(&self) -> Header {
        Header::new(self.leaves.iter().map(|leaf| leaf.name.clone()).collect())
    }

    /// The columns that hold these leaves, in rising order.
    fn roots_of(&self, leaves: &[usize]) -> Vec<usize> {
        leaves.iter().map(|leaf| self.leaves[*leaf].path[0]).sorted().dedup().collect()
    }

    /// Gives a function that decodes the next batch of these columns.
    fn batches(
        &self,
        roots: &[usize],
        rows: usize,
    ) -> Result<impl FnMut() -> Result<Option<RecordBatch>, ScanError>, ScanError> {
        let builder = ParquetPushDecoderBuilder::try_new_decoder(self.metadata.clone())
            .map_err(undecodable)?;
        let mask = ProjectionMask::roots(builder.parquet_schema(), roots.iter().copied());
        let mut decoder =
            builder.with_projection(mask).with_batch_size(rows).build().map_err(undecodable)?;
        Ok(move || {
            loop {
                match decoder.try_decode().map_err(undecodable)? {
                    DecodeResult::NeedsData(ranges) => decoder
                        .push_ranges(ranges.clone(), self.source.get(&ranges)?)
                        .map_err(undecodable)?,
                    DecodeResult::Data(batch) => return Ok(Some(batch)),
                    DecodeResult::Finished => return Ok(None),
                }
            }
        })
    }

    /// Its first rows, with every field that can be text.
    fn head(&self, path: &str) -> Result<Head, ScanError> {
        let used = Vec::from_iter(0..self.leaves.len());
        let roots = self.roots_of(&used);
        let Some(batch) = self.batches(&roots, SURVEYED_ROWS)?()? else {
            return Ok(Head::of_rows(path, Sample::new(self.header(), std::iter::empty())));
        };
        let first = Decoded { batch, roots: &roots, leaves: &self.leaves, used: &used };
        let is_struct = |leaf: &&Leaf| matches!(leaf.data_type, DataType::Struct(_));
        let columns = self
            .leaves
            .iter()
            .map(|leaf| first.text_of(Some(leaf).filter(|leaf| !is_struct(leaf))?).ok())
            .collect_vec();
        let cells = |row: usize| {
            let cell = |column: &Option<BinaryArray>| {
                column
                    .as_ref()
                    .filter(|cells| cells.is_valid(row))
                    .map_or(Vec::new(), |cells| cells.value(row).into())
            };
            columns.iter().map(cell).collect()
        };
        Ok(Head::of_rows(path, Sample::new(self.header(), (0..first.count()).map(cells))))
    }
}

/// `None` if the file cannot be read by ranges, or at all. The scan then surveys it, or says why it cannot.
pub(super) fn head(storage: &Storage, file: &StoredFile) -> Option<Head> {
    let source = (file.location != Location::Standard).then(|| Source::stored(storage, file))?;
    File::open(source).ok()?.head(&file.location.to_string()).ok()
}

fn read(
    source: Source<'_>,
    log: LogFile<'_>,
    scanner: &mut Scanner<'_>,
    options: &Options,
) -> Result<(), ScanError> {
    if !b"PAR1".starts_with(&source.head(4)?) {
        let advice = Format::Parquet.advice(&source.head(HEAD_BYTES)?, options);
        return Err(ScanError::invalid(format!("it is not Parquet{advice}")));
    }
    let file = File::open(source)?;
    let options = &match Table::new(file.header(), &options.for_file(log.path)) {
        Ok(table) if table.is_surveyed() => options.for_file(log.path).into_owned(),
        Ok(_) | Err(_) => scanner.own_survey(file.head(log.path)?)?.for_file(log.path).into_owned(),
    };
    let mut table = Table::new(file.header(), options).map_err(ScanError::invalid)?;
    let used = table.used();
    if let Some(beyond) = used.iter().find(|column| **column >= file.leaves.len()) {
        return Err(ScanError::invalid(format!("it has no column {}", beyond + 1)));
    }
    let roots = file.roots_of(&used);
    let mut next_batch = file.batches(&roots, BATCH_ROWS)?;
    let mut next = || {
        Ok(next_batch()?.map(|batch| Decoded {
            batch,
            roots: &roots,
            leaves: &file.leaves,
            used: &used,
        }))
    };

    let Some(first) = next()? else { return Ok(()) };
    let cells = first.cells()?;
    let times =
        (0..first.count()).map(|row| table.time_of(|column| cells.get(row, column))).collect_vec();
    let is_timestamp = |column: &usize| in_milliseconds(&file.leaves[*column].data_type).is_some();
    let time_unit = if table.time_columns().iter().all(is_timestamp) {
        Some(fd_logs::TimeUnit::Ms)
    } else {
        options.time_unit
    };
    table
        .learn_times(&times, &Options { time_unit, ..options.clone() })
        .map_err(ScanError::invalid)?;
    let mut first = Some(first);
    scanner.read_table(log, table, || first.take().map_or_else(&mut next, |first| Ok(Some(first))))
}

/// The number of rows that the file's footer gives.
pub(super) fn row_count(storage: &Storage, file: &StoredFile) -> Option<i64> {
    let metadata = Source::stored(storage, file).metadata().ok()?;
    Some(metadata.file_metadata().num_rows())
}
