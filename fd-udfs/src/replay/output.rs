//! The row that `stack_distance` gives for a class.

use std::sync::Arc;

use datafusion::arrow::array::{
    Array, ArrayRef, LargeStringArray, ListArray, RecordBatch, StructArray, UInt64Array,
};
use datafusion::arrow::buffer::OffsetBuffer;
use datafusion::arrow::datatypes::{Field, Schema, SchemaRef};
use datafusion::error::Result;
use fd_core::exact::{Exact, Observed};
use fd_core::replay::Outcome;

use crate::{descriptors, exact_files};

pub(crate) const EXACT_NUMBERS: [&str; 5] = [
    "stack_bytes",
    "observed_requests",
    "observed_hits",
    "observed_bytes",
    "observed_origin_bytes",
];

pub(super) fn schema(exact: bool) -> Result<SchemaRef> {
    let empty =
        Outcome { descriptor: Default::default(), serial_info: None, exact: Exact::default() };
    let more = ["serial_info", "histogram", "traffic"].into_iter().chain(EXACT_NUMBERS);
    let mut fields: Vec<_> = descriptors::schema().fields().iter().cloned().collect();
    let columns = row("", &empty, exact)?.split_off(fields.len());
    fields.extend(more.zip(columns).map(|(name, column)| {
        Field::new(name, column.data_type().clone(), column.is_nullable()).into()
    }));
    Ok(Arc::new(Schema::new(fields)))
}

pub(super) fn row(class: &str, outcome: &Outcome, exact: bool) -> Result<Vec<ArrayRef>> {
    let mut columns = descriptors::row(class, &outcome.descriptor);
    columns.push(Arc::new(LargeStringArray::from(vec![outcome.serial_info.as_deref()])));
    if exact {
        let Observed { requests, hits, bytes, origin_bytes } = outcome.exact.observed;
        columns.push(as_list(exact_files::histogram_rows(&outcome.exact)?));
        columns.push(as_list(exact_files::traffic_rows(&outcome.exact)?));
        let numbers = [outcome.exact.stack_bytes, requests, hits, bytes, origin_bytes];
        columns.extend(numbers.map(|number| Arc::new(UInt64Array::from(vec![number])) as ArrayRef));
    }
    Ok(columns)
}

fn as_list(rows: RecordBatch) -> ArrayRef {
    let rows = StructArray::from(rows);
    let field = Field::new_list_field(rows.data_type().clone(), false);
    Arc::new(ListArray::new(
        field.into(),
        OffsetBuffer::from_lengths([rows.len()]),
        Arc::new(rows),
        None,
    ))
}
