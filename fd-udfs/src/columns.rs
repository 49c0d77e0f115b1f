//! Reading columns whose types are the user's.

use datafusion::arrow::array::{
    Array, ArrayRef, AsArray, Int64Array, LargeStringArray, RecordBatch, UInt64Array,
};
use datafusion::arrow::compute::{CastOptions, cast_with_options};
use datafusion::arrow::datatypes::DataType;
use datafusion::arrow::datatypes::{Float64Type, TimeUnit};
use datafusion::error::Result;
use fd_core::trace::TIME_LIMIT_MS;
use fd_logs::formats::id_of_text;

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

/// Each is milliseconds since 1970, and fits in a request.
pub(crate) fn unix_ms(times: &ArrayRef) -> Result<Vec<u64>> {
    let times = milliseconds(times)?;
    // A negative time becomes a very large one, so one test refuses both.
    let times: Vec<u64> = times.values().iter().map(|time| time.cast_unsigned()).collect();
    if let Some(time) = times.iter().max().filter(|time| **time >= TIME_LIMIT_MS) {
        let seconds = time.cast_signed() / 1000;
        return Err(failure(format!(
            "the time {seconds} is not between 1970 and 2109; a number is read as Unix seconds"
        )));
    }
    Ok(times)
}

/// A number is Unix seconds. Anything else must cast to a timestamp.
fn milliseconds(times: &ArrayRef) -> Result<Int64Array> {
    if times.data_type().is_integer() {
        return Ok(signed(times)?.unary(|seconds| seconds.saturating_mul(1000)));
    }
    if times.data_type().is_numeric() {
        // By way of microseconds, so that 0.57 is not taken for 0.569999. NaN gets a time that is refused.
        let convert = |seconds: f64| {
            if seconds.is_nan() { -1000 } else { (seconds * 1e6).round() as i64 / 1000 }
        };
        return Ok(cast(times, &DataType::Float64)?.as_primitive::<Float64Type>().unary(convert));
    }
    let zone = match times.data_type() {
        DataType::Timestamp(_, zone) => zone.clone(),
        _ => None,
    };
    signed(&cast(times, &DataType::Timestamp(TimeUnit::Millisecond, zone))?)
}

/// A whole number stands for itself, and anything else is hashed as a log's id is.
pub(crate) fn ids(ids: &ArrayRef) -> Result<UInt64Array> {
    let bytes = match ids.data_type() {
        kind if kind.is_unsigned_integer() => return unsigned(ids),
        kind if kind.is_signed_integer() => return Ok(signed(ids)?.unary(i64::cast_unsigned)),
        kind if kind.is_binary() => cast(ids, &DataType::LargeBinary)?,
        _ => cast(&cast(ids, &DataType::LargeUtf8)?, &DataType::LargeBinary)?,
    };
    Ok(UInt64Array::from_iter_values(bytes.as_binary::<i64>().iter().flatten().map(id_of_text)))
}
