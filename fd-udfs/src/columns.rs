//! Reading columns whose types are the user's.

use datafusion::arrow::array::{
    Array, ArrayRef, AsArray, Int64Array, LargeStringArray, RecordBatch, UInt64Array,
};
use datafusion::arrow::compute::{CastOptions, cast_with_options};
use datafusion::arrow::datatypes::DataType;
use datafusion::error::Result;

use crate::error::failure;

/// A value that does not fit is an error, never a null.
pub(crate) fn cast(array: &dyn Array, to: &DataType) -> Result<ArrayRef> {
    Ok(cast_with_options(array, to, &CastOptions { safe: false, ..Default::default() })?)
}

pub fn texts(array: &dyn Array) -> Result<LargeStringArray> {
    Ok(cast(array, &DataType::LargeUtf8)?.as_string().clone())
}

pub(crate) fn signed(array: &dyn Array) -> Result<Int64Array> {
    Ok(cast(array, &DataType::Int64)?.as_primitive().clone())
}

pub(crate) fn unsigned(array: &dyn Array) -> Result<UInt64Array> {
    Ok(cast(array, &DataType::UInt64)?.as_primitive().clone())
}

pub fn named<'a>(batch: &'a RecordBatch, name: &str) -> Result<&'a ArrayRef> {
    batch
        .column_by_name(name)
        .ok_or_else(|| failure(format!("the rows need a column named {name}")))
}

/// A column that must have a value in every row.
pub fn filled<'a>(batch: &'a RecordBatch, name: &str) -> Result<&'a ArrayRef> {
    match named(batch, name)? {
        column if column.logical_null_count() == 0 => Ok(column),
        _ => Err(failure(format!("a row's {name} is null; leave such rows out with WHERE"))),
    }
}
