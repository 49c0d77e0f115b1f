//! A descriptor as one row: its class, the header's numbers, and the whole `stdtime` text.

use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, LargeStringArray, StringArray, UInt64Array};
use datafusion::arrow::buffer::OffsetBuffer;
use datafusion::arrow::datatypes::{Field, Schema, SchemaRef};
use fd_core::{Descriptor, Header};

/// Each column's field, with its one value.
pub(crate) type NamedValues = Vec<(Field, ArrayRef)>;

pub(crate) fn value(name: &str, array: ArrayRef) -> (Field, ArrayRef) {
    (Field::new(name, array.data_type().clone(), false), array)
}

pub(crate) fn number(name: &str, number: u64) -> (Field, ArrayRef) {
    value(name, Arc::new(UInt64Array::from(vec![number])))
}

pub(crate) fn of_descriptor(class: &str, descriptor: &Descriptor) -> NamedValues {
    let header = Header::NAMES.into_iter().zip(descriptor.header.numbers());
    let mut row = vec![value("class", Arc::new(StringArray::from_iter_values([class])))];
    row.extend(header.map(|(name, value)| number(name, value)));
    row.push(value("descriptor", without_copy(descriptor.to_string())));
    row
}

fn without_copy(mut text: String) -> ArrayRef {
    text.shrink_to_fit();
    let offsets = OffsetBuffer::from_lengths([text.len()]);
    Arc::new(LargeStringArray::new(offsets, text.into_bytes().into(), None))
}

pub(crate) fn schema_of(row: NamedValues) -> SchemaRef {
    let fields: Vec<_> = row.into_iter().map(|(field, _)| field).collect();
    Arc::new(Schema::new(fields))
}

pub(crate) fn schema() -> SchemaRef {
    schema_of(of_descriptor("", &Descriptor::default()))
}
