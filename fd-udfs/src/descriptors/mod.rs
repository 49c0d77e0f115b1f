//! Descriptors as rows: a class, the header's numbers, and the whole `stdtime` text as one value.

pub(crate) mod configs;
mod flatten;
mod read;

use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, LargeStringArray, StringArray, UInt64Array};
use datafusion::arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use fd_core::{Descriptor, Header};

pub(crate) use flatten::Flatten;
pub(crate) use read::{DescriptorTable, ReadStdtime};

pub(crate) fn schema() -> SchemaRef {
    let header = Header::NAMES.map(|name| Field::new(name, DataType::UInt64, false));
    let (class, text) = (
        Field::new("class", DataType::Utf8, false),
        Field::new("descriptor", DataType::LargeUtf8, false),
    );
    Arc::new(Schema::new([&[class][..], &header, &[text]].concat()))
}

pub(crate) fn row(class: &str, descriptor: &Descriptor) -> Vec<ArrayRef> {
    let mut columns: Vec<ArrayRef> = vec![Arc::new(StringArray::from(vec![class]))];
    columns.extend(
        descriptor
            .header
            .numbers()
            .map(|number| Arc::new(UInt64Array::from(vec![number])) as ArrayRef),
    );
    columns.push(Arc::new(LargeStringArray::from(vec![descriptor.to_string()])));
    columns
}
