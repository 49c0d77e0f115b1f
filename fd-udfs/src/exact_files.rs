//! `_histogram.parquet` and `_traffic.parquet`: the exact measurements of a run.

use std::collections::HashMap;
use std::sync::Arc;

use datafusion::arrow::array::{
    Array, ArrayRef, AsArray, RecordBatch, StringArray, TimestampMillisecondArray, UInt64Array,
};
use datafusion::arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use datafusion::error::Result;
use datafusion::parquet::arrow::ArrowWriter;
use datafusion::parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;
use datafusion::parquet::basic::{Compression, Encoding};
use datafusion::parquet::file::metadata::KeyValue;
use datafusion::parquet::file::properties::{EnabledStatistics, WriterProperties};
use fd_core::exact::{Bucket, Exact, Observed, Period};
use fd_store::manifest::{FORMAT_VERSION, check_version};
use itertools::Itertools;

use crate::columns::{named, signed, texts, unsigned};
use crate::failure;
use crate::replay::output::EXACT_NUMBERS;

const VERSION_KEY: &str = "footprint.format_version";
const BUCKET_COLUMNS: [&str; 5] = ["distance", "requests", "bytes", "reuses", "age_ms"];
const UNITS: [&str; 2] = ["bytes", "objects"];

fn numbers(values: impl Iterator<Item = u64>) -> ArrayRef {
    Arc::new(UInt64Array::from_iter_values(values))
}

pub(crate) fn histogram_rows(exact: &Exact) -> Result<RecordBatch> {
    let units = [&exact.by_bytes, &exact.by_objects].into_iter().zip(UNITS);
    let units: Vec<_> =
        units.flat_map(|(buckets, unit)| std::iter::repeat_n(unit, buckets.len())).collect();
    let column = |place: usize| {
        let buckets = exact.by_bytes.iter().chain(&exact.by_objects);
        (
            BUCKET_COLUMNS[place],
            numbers(buckets.map(|b| [b.edge, b.requests, b.bytes, b.reuses, b.age_ms][place])),
        )
    };
    let unit: ArrayRef = Arc::new(StringArray::from_iter_values(units));
    Ok(RecordBatch::try_from_iter(
        [("unit", unit)].into_iter().chain((0..BUCKET_COLUMNS.len()).map(column)),
    )?)
}

pub(crate) fn traffic_rows(exact: &Exact) -> Result<RecordBatch> {
    let starts = exact.traffic.iter().map(|period| period.start.cast_signed() * 1000);
    Ok(RecordBatch::try_from_iter([
        ("start", Arc::new(TimestampMillisecondArray::from_iter_values(starts)) as ArrayRef),
        ("requests", numbers(exact.traffic.iter().map(|period| period.requests))),
        ("bytes", numbers(exact.traffic.iter().map(|period| period.bytes))),
    ])?)
}

/// From a row of `stack_distance(…, exact => true)`: its stack's bytes, and what the log observed.
pub fn totals(batch: &RecordBatch, row: usize) -> Result<(u64, Option<Observed>)> {
    let number = |place: usize| {
        unsigned(named(batch, EXACT_NUMBERS[place])?).map(|column| column.value(row))
    };
    let observed = Observed {
        requests: number(1)?,
        hits: number(2)?,
        bytes: number(3)?,
        origin_bytes: number(4)?,
    };
    Ok((number(0)?, Some(observed).filter(|observed| observed.requests > 0)))
}

/// Writes one list column of such rows as a flat table, with the class first.
pub struct ExactWriter {
    column: &'static str,
    schema: SchemaRef,
    writer: ArrowWriter<Vec<u8>>,
}

impl ExactWriter {
    pub fn histogram() -> Result<Self> {
        Self::new("histogram", &histogram_rows(&Exact::default())?)
    }

    pub fn traffic() -> Result<Self> {
        Self::new("traffic", &traffic_rows(&Exact::default())?)
    }

    fn new(column: &'static str, like: &RecordBatch) -> Result<Self> {
        let class = Arc::new(Field::new("class", DataType::Utf8, false));
        let schema = Arc::new(Schema::new([&[class], &like.schema().fields()[..]].concat()));
        let mut properties = WriterProperties::builder()
            .set_key_value_metadata(Some(vec![KeyValue::new(
                VERSION_KEY.into(),
                FORMAT_VERSION.to_string(),
            )]))
            .set_compression(Compression::SNAPPY)
            .set_statistics_enabled(EnabledStatistics::None);
        for field in schema.fields().iter().filter(|field| *field.data_type() != DataType::Utf8) {
            properties = (properties
                .set_column_dictionary_enabled(field.name().as_str().into(), false))
            .set_column_encoding(field.name().as_str().into(), Encoding::DELTA_BINARY_PACKED);
        }
        Ok(Self {
            column,
            writer: ArrowWriter::try_new(Vec::new(), schema.clone(), Some(properties.build()))?,
            schema,
        })
    }

    pub fn write(&mut self, class: &str, batch: &RecordBatch, row: usize) -> Result<()> {
        let list = named(batch, self.column)?.as_list_opt::<i32>().map(|lists| lists.value(row));
        let rows = list
            .as_ref()
            .and_then(|list| list.as_struct_opt())
            .ok_or_else(|| failure("expected a list of rows"))?;
        let classes: ArrayRef = Arc::new(StringArray::new_repeated(class, rows.len()));
        Ok(self.writer.write(&RecordBatch::try_new(
            self.schema.clone(),
            [&[classes], rows.columns()].concat(),
        )?)?)
    }

    pub fn finish(self) -> Result<Vec<u8>> {
        Ok(self.writer.into_inner()?)
    }
}

/// Each class's buckets by bytes.
pub fn read_histogram(file: Vec<u8>) -> Result<HashMap<String, Vec<Bucket>>> {
    by_class(file, |batch| {
        let units = texts(named(batch, "unit")?)?;
        let columns: Vec<_> = BUCKET_COLUMNS
            .iter()
            .map(|name| unsigned(named(batch, name)?))
            .collect::<Result<_>>()?;
        let bucket = |row: usize| {
            let [edge, requests, bytes, reuses, age_ms] =
                std::array::from_fn(|place| columns[place].value(row));
            (units.value(row) == UNITS[0]).then_some(Bucket {
                edge,
                requests,
                bytes,
                reuses,
                age_ms,
            })
        };
        Ok((0..batch.num_rows()).map(bucket).collect())
    })
}

pub fn read_traffic(file: Vec<u8>) -> Result<HashMap<String, Vec<Period>>> {
    by_class(file, |batch| {
        let starts = signed(named(batch, "start")?)?;
        let (requests, bytes) =
            (unsigned(named(batch, "requests")?)?, unsigned(named(batch, "bytes")?)?);
        let period = |row| Period {
            start: starts.value(row).unsigned_abs() / 1000,
            requests: requests.value(row),
            bytes: bytes.value(row),
        };
        Ok((0..batch.num_rows()).map(|row| Some(period(row))).collect())
    })
}

fn by_class<T>(
    file: Vec<u8>,
    items: impl Fn(&RecordBatch) -> Result<Vec<Option<T>>>,
) -> Result<HashMap<String, Vec<T>>> {
    let builder = ParquetRecordBatchReaderBuilder::try_new(bytes::Bytes::from(file))?;
    let version =
        builder.schema().metadata().get(VERSION_KEY).and_then(|version| version.parse().ok());
    check_version(version.unwrap_or(0)).map_err(failure)?;
    let mut by_class: HashMap<String, Vec<T>> = HashMap::new();
    for batch in builder.with_batch_size(8192).build()? {
        let batch = batch?;
        let classes = texts(named(&batch, "class")?)?;
        let rows = classes.iter().zip(items(&batch)?);
        for (class, rows) in &rows.chunk_by(|(class, _)| class.unwrap_or_default()) {
            by_class.entry(class.to_owned()).or_default().extend(rows.filter_map(|(_, item)| item));
        }
    }
    Ok(by_class)
}
