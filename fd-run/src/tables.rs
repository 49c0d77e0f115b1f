//! An analysis's table as Arrow rows, and as a Parquet file that holds it for every class.
//!
//! All of it follows from the table's declaration in `fd-core`, so a new table needs no code here.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, Float64Array, RecordBatch, StringArray, TimestampMillisecondArray,
    UInt64Array,
};
use arrow::datatypes::{
    DataType, Field, Float64Type, Schema, SchemaRef, TimeUnit, TimestampMillisecondType, UInt64Type,
};
use bytes::Bytes;
use fd_core::tables::{ColumnSchema, Kind, Table, TableSchema, Values};
use parquet::arrow::ArrowWriter;
use parquet::arrow::arrow_reader::{ParquetRecordBatchReader, ParquetRecordBatchReaderBuilder};
use parquet::basic::{Compression, Encoding};
use parquet::file::metadata::KeyValue;
use parquet::file::properties::{EnabledStatistics, WriterProperties};

use crate::class::natural_order;
use crate::fault::RunFault;
use crate::manifest::FORMAT_VERSION;
use crate::version_2;

/// The first column of every table's file.
const CLASS: &str = "class";
const VERSION_KEY: &str = "footprint.format_version";
const BATCH_ROWS: usize = 8192;

/// The columns of one class's table.
pub fn schema(table: &TableSchema) -> SchemaRef {
    let field = |column: &ColumnSchema| {
        let data_type = match column.kind {
            Kind::Number => DataType::UInt64,
            Kind::Float => DataType::Float64,
            Kind::Time => DataType::Timestamp(TimeUnit::Millisecond, None),
            Kind::Text => DataType::Utf8,
        };
        Field::new(column.name, data_type, false)
    };
    Arc::new(Schema::new(table.columns.iter().map(field).collect::<Vec<_>>()))
}

pub fn to_batch(table: Table) -> Result<RecordBatch, RunFault> {
    let array = |values: Values| -> ArrayRef {
        match values {
            Values::Numbers(numbers) => Arc::new(UInt64Array::from(numbers)),
            Values::Floats(floats) => Arc::new(Float64Array::from(floats)),
            Values::Times(times) => {
                let times = times.into_iter().map(u64::cast_signed);
                Arc::new(TimestampMillisecondArray::from_iter_values(times))
            }
            Values::Texts(texts) => Arc::new(StringArray::from_iter_values(texts)),
        }
    };
    let schema = schema(table.schema());
    Ok(RecordBatch::try_new(schema, table.into_columns().into_iter().map(array).collect())?)
}

/// Builds a table's file, a class at a time.
pub(crate) struct TableWriter {
    schema: SchemaRef,
    writer: ArrowWriter<Vec<u8>>,
}

impl TableWriter {
    pub(crate) fn new(table: &TableSchema) -> Result<Self, RunFault> {
        let mut fields = vec![Arc::new(Field::new(CLASS, DataType::Utf8, false))];
        fields.extend(schema(table).fields().iter().cloned());
        let schema = Arc::new(Schema::new(fields));

        let version = KeyValue::new(VERSION_KEY.into(), FORMAT_VERSION.to_string());
        let mut properties = WriterProperties::builder()
            .set_key_value_metadata(Some(vec![version]))
            .set_compression(Compression::SNAPPY)
            .set_statistics_enabled(EnabledStatistics::None);
        for column in table.columns {
            let encoding = match column.kind {
                // Numbers rarely repeat but often rise, so differences are smaller and faster than a dictionary.
                Kind::Number | Kind::Time => Encoding::DELTA_BINARY_PACKED,
                // Whole numbers leave a float's low bytes 0, and those pack well once they lie together.
                Kind::Float => Encoding::BYTE_STREAM_SPLIT,
                Kind::Text => continue,
            };
            properties = properties
                .set_column_dictionary_enabled(column.name.into(), false)
                .set_column_encoding(column.name.into(), encoding);
        }
        let writer = ArrowWriter::try_new(Vec::new(), schema.clone(), Some(properties.build()))?;
        Ok(Self { schema, writer })
    }

    pub(crate) fn write(&mut self, class: &str, rows: &RecordBatch) -> Result<(), RunFault> {
        let mut columns: Vec<ArrayRef> =
            vec![Arc::new(StringArray::new_repeated(class, rows.num_rows()))];
        columns.extend_from_slice(rows.columns());
        Ok(self.writer.write(&RecordBatch::try_new(self.schema.clone(), columns)?)?)
    }

    pub(crate) fn finish(self) -> Result<Vec<u8>, RunFault> {
        Ok(self.writer.into_inner()?)
    }
}

/// Reads a table's file a few classes at a time: a class can be taken once the reader has read through it.
/// Columns are found by name, and others ignored.
pub(crate) struct TableReader {
    pub(crate) table: &'static TableSchema,
    batches: ParquetRecordBatchReader,
    format_version: u32,
    /// The rows that have been read and not yet taken.
    by_class: HashMap<String, Vec<Values>>,
    latest_class: Option<String>,
}

impl TableReader {
    pub(crate) fn new(
        table: &'static TableSchema,
        file: Bytes,
        format_version: u32,
    ) -> Result<Self, RunFault> {
        let batches =
            ParquetRecordBatchReaderBuilder::try_new(file)?.with_batch_size(BATCH_ROWS).build()?;
        Ok(Self { table, batches, format_version, by_class: HashMap::new(), latest_class: None })
    }

    fn lacking(&self) -> &'static [&'static str] {
        if self.format_version <= 2 { &version_2::LACKS_COLUMNS } else { &[] }
    }

    /// Reads on until it has all the rows of this class, and of those before it in their natural order.
    pub(crate) fn read_through(&mut self, class: &str) -> Result<(), RunFault> {
        // Only from version 3 on is a file sure to have its classes in that order.
        let is_beyond = |latest: &String| {
            self.format_version >= 3 && natural_order(latest) > natural_order(class)
        };
        while !self.latest_class.as_ref().is_some_and(is_beyond)
            && let Some(batch) = self.batches.next()
        {
            let batch = batch?;
            let classes = batch.column_by_name(CLASS).ok_or(RunFault::WrongColumn(CLASS))?;
            let names = classes.as_string_opt::<i32>().ok_or(RunFault::WrongColumn(CLASS))?;
            let lacking = self.lacking();
            for rows in arrow::compute::partition(std::slice::from_ref(classes))?.ranges() {
                let name = names.value(rows.start).to_owned();
                let columns = self
                    .by_class
                    .entry(name)
                    .or_insert_with(|| Table::empty(self.table).into_columns());
                append_rows(self.table, columns, &batch.slice(rows.start, rows.len()), lacking)?;
            }
            self.latest_class = names.iter().next_back().flatten().map(String::from);
        }
        Ok(())
    }

    /// `None` if the class has no rows.
    pub(crate) fn take(&mut self, class: &str) -> Result<Option<Table>, RunFault> {
        let Some(mut columns) = self.by_class.remove(class) else { return Ok(None) };
        let rows = columns.first().map_or(0, Values::rows);
        for (column, values) in self.table.columns.iter().zip(&mut columns) {
            if self.lacking().contains(&column.name) {
                *values = Values::zeros(column.kind, rows);
            }
        }
        Ok(Some(Table::new(self.table, columns)?))
    }
}

pub(crate) fn from_batch(
    table: &'static TableSchema,
    rows: &RecordBatch,
) -> Result<Table, RunFault> {
    let mut columns = Table::empty(table).into_columns();
    append_rows(table, &mut columns, rows, &[])?;
    Ok(Table::new(table, columns)?)
}

fn append_rows(
    table: &TableSchema,
    columns: &mut [Values],
    rows: &RecordBatch,
    lacking: &[&str],
) -> Result<(), RunFault> {
    for (column, values) in table.columns.iter().zip(columns) {
        if !lacking.contains(&column.name) {
            let array = rows.column_by_name(column.name);
            array
                .and_then(|array| append(values, array))
                .ok_or(RunFault::WrongColumn(column.name))?;
        }
    }
    Ok(())
}

/// `None` if the array has another type.
fn append(values: &mut Values, array: &dyn Array) -> Option<()> {
    match values {
        Values::Numbers(numbers) => {
            numbers.extend_from_slice(array.as_primitive_opt::<UInt64Type>()?.values());
        }
        Values::Floats(floats) => {
            floats.extend_from_slice(array.as_primitive_opt::<Float64Type>()?.values());
        }
        Values::Times(times) => {
            let array = array.as_primitive_opt::<TimestampMillisecondType>()?;
            times.extend(array.values().iter().map(|time| time.unsigned_abs()));
        }
        Values::Texts(texts) => {
            for text in array.as_string_opt::<i32>()?.iter().map(Option::unwrap_or_default) {
                // Texts come in long runs, which share one allocation.
                let repeated = texts.last().filter(|last| ***last == *text).cloned();
                texts.push(repeated.unwrap_or_else(|| text.into()));
            }
        }
    }
    Some(())
}

#[cfg(test)]
mod tests {
    use super::*;

    static EVERY_KIND: TableSchema = TableSchema {
        name: "every_kind",
        columns: &[
            ColumnSchema { name: "count", kind: Kind::Number },
            ColumnSchema { name: "sum", kind: Kind::Float },
            ColumnSchema { name: "at", kind: Kind::Time },
            ColumnSchema { name: "unit", kind: Kind::Text },
        ],
    };

    fn table(rows: u64) -> Table {
        let columns = vec![
            Values::Numbers((0..rows).map(|row| u64::MAX - row).collect()),
            Values::Floats((0..rows).map(|row| row as f64 / 3.0).collect()),
            Values::Times((0..rows).map(|row| row * 1000).collect()),
            Values::Texts((0..rows).map(|row| (row / 3).to_string().into()).collect()),
        ];
        Table::new(&EVERY_KIND, columns).unwrap()
    }

    #[test]
    fn a_table_that_is_only_declared_is_written_and_read_back() {
        let tables = [("a", table(5)), ("b/c", table(BATCH_ROWS as u64 + 7))];
        let mut writer = TableWriter::new(&EVERY_KIND).unwrap();
        for (class, table) in &tables {
            writer.write(class, &to_batch(table.clone()).unwrap()).unwrap();
        }
        let mut reader =
            TableReader::new(&EVERY_KIND, writer.finish().unwrap().into(), FORMAT_VERSION).unwrap();
        for (class, table) in tables {
            reader.read_through(class).unwrap();
            assert_eq!(reader.take(class).unwrap(), Some(table));
        }
        assert!(reader.by_class.is_empty());
    }
}
