//! The scanner's columns as Arrow's.

use std::sync::Arc;

use datafusion::arrow::array::{
    ArrayRef, BooleanArray, Int64Array, RecordBatch, RecordBatchOptions, StringArray,
    TimestampMillisecondArray, UInt16Array, UInt64Array,
};
use datafusion::arrow::buffer::{BooleanBuffer, NullBuffer, OffsetBuffer};
use datafusion::arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use datafusion::error::Result;
use fd_logs::{Column, Rows, Rules, Texts, Values};

/// The columns, and then the fields that the rules ask for.
pub(super) fn schema(columns: &[Column], rules: &Rules) -> SchemaRef {
    let field = |column: &Column| {
        let empty = column.values(rules.has_numbered_classes(), 0);
        let nullable = matches!(empty, Values::Optional(..) | Values::Flags(..) | Values::Texts(_));
        Field::new(column.name(), array(empty).data_type().clone(), nullable)
    };
    let own = rules.options.fields.iter().map(|name| Field::new(name, DataType::Utf8, true));
    Arc::new(Schema::new(columns.iter().map(field).chain(own).collect::<Vec<_>>()))
}

pub(super) fn batch(rows: Rows, schema: &SchemaRef) -> Result<RecordBatch> {
    let options = RecordBatchOptions::new().with_row_count(Some(rows.count));
    let columns = rows.into_columns().into_iter().map(array).collect();
    Ok(RecordBatch::try_new_with_options(schema.clone(), columns, &options)?)
}

fn array(values: Values) -> ArrayRef {
    let nulls = |present: BooleanBuffer| {
        Some(NullBuffer::new(present)).filter(|nulls| nulls.null_count() > 0)
    };
    match values {
        Values::Small(numbers) => Arc::new(UInt16Array::from(numbers)),
        Values::Milliseconds(times) => Arc::new(TimestampMillisecondArray::from(times)),
        Values::Unsigned(numbers) => Arc::new(UInt64Array::from(numbers)),
        Values::Signed(numbers) => Arc::new(Int64Array::from(numbers)),
        Values::Optional(numbers, present) => {
            Arc::new(Int64Array::new(numbers.into(), nulls(bits(&present, |is_there| *is_there))))
        }
        Values::Flags(flags) => {
            let present = bits(&flags, Option::is_some);
            Arc::new(BooleanArray::new(bits(&flags, |flag| *flag == Some(true)), nulls(present)))
        }
        Values::Texts(Texts { offsets, text }) => {
            let present = BooleanBuffer::collect_bool(offsets.len() - 1, |row| {
                offsets[row] < offsets[row + 1]
            });
            Arc::new(StringArray::new(
                OffsetBuffer::new(offsets.into()),
                text.into_bytes().into(),
                nulls(present),
            ))
        }
    }
}

/// Packs a word at a time, which is several times as fast as Arrow's builders.
fn bits<T>(values: &[T], test: impl Fn(&T) -> bool) -> BooleanBuffer {
    let word = |values: &[T]| {
        values
            .iter()
            .enumerate()
            .fold(0_u64, |word, (bit, value)| word | u64::from(test(value)) << bit)
    };
    let words: Vec<_> = values.chunks(64).map(|values| word(values).to_le()).collect();
    BooleanBuffer::new(words.into(), 0, values.len())
}

#[test]
fn flags_keep_their_places_across_words() {
    let flags: Vec<_> = (0..150).map(|row| [Some(true), None, Some(false)][row % 3]).collect();
    assert_eq!(array(Values::Flags(flags.clone())).as_ref(), &BooleanArray::from(flags));
}
