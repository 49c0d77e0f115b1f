//! The step below the shuffle. It checks and counts requests, and packs class and time into one
//! 64-bit key, which sorts five times as fast as separate columns.

use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayRef, AsArray, Int64Array, RecordBatch, UInt64Array};
use datafusion::arrow::buffer::BooleanBuffer;
use datafusion::arrow::datatypes::{
    DataType, Field, Float64Type, Schema, SchemaRef, TimeUnit, UInt16Type,
};
use datafusion::error::Result;
use fd_core::replay::{SIZE_LIMIT, TIME_BITS, TIME_LIMIT_MS, scramble};
use fd_logs::formats::id_of_text;
use serde::{Deserialize, Serialize};

use super::foresight::Foresight;
use crate::columns::{cast, filled, signed, unsigned};
use crate::step::{Task, Work};
use crate::{Ledger, failure};

/// Flags ride above the size, which spares the sort a column.
pub(super) const HAS_VERDICT: u64 = SIZE_LIMIT;
pub(super) const HIT: u64 = SIZE_LIMIT << 1;
pub(super) const MAY_GROW: u64 = SIZE_LIMIT << 2;

/// The columns that pass through if they are there, and what stands for a null.
const OPTIONAL: [(&str, i64); 4] = [("bytes", 0), ("tiebreak", 0), ("serial", 0), ("max_age", -1)];

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Pack;

/// A 16-bit class is in the key itself. Any other has its hash there, and travels as `name`.
fn has_names(input: &Schema) -> bool {
    input.field_with_name("class").is_ok_and(|class| *class.data_type() != DataType::UInt16)
}

impl Work for Pack {
    fn name(&self) -> &'static str {
        "PackRequestsExec"
    }

    fn detail(&self) -> String {
        format!("key=class << {TIME_BITS} | time")
    }

    fn schema(&self, input: &Schema) -> Result<SchemaRef> {
        use DataType::{Int64, UInt64, Utf8};
        let always = [("key", UInt64), ("id", UInt64), ("size", UInt64)];
        let optional = OPTIONAL
            .iter()
            .filter(|(name, _)| input.index_of(name).is_ok())
            .map(|(name, _)| (*name, Int64));
        let columns =
            always.into_iter().chain(optional).chain(has_names(input).then_some(("name", Utf8)));
        Ok(Arc::new(Schema::new(
            columns.map(|(name, kind)| Field::new(name, kind, false)).collect::<Vec<_>>(),
        )))
    }

    fn run(&self, task: &mut Task) -> Result<Ledger> {
        let mut foresight = Foresight::new(task.context.memory_pool().as_ref());
        let mut sent = 0;
        while let Some(batch) = task.next()? {
            let names = has_names(&batch.schema())
                .then(|| cast(filled(&batch, "class")?, &DataType::Utf8))
                .transpose()?;
            let keys = keys(&batch, names.as_ref())?;
            let ids = ids(filled(&batch, "id")?)?;
            foresight.look_at(&keys, ids.values(), names.as_ref())?;
            let size = checked_sizes(&batch)?;
            let mut columns: Vec<ArrayRef> = vec![
                Arc::new(UInt64Array::from(keys)),
                Arc::new(ids),
                Arc::new(with_flags(&size, &batch)),
            ];
            for (name, absent) in OPTIONAL {
                if let Some(column) = batch.column_by_name(name) {
                    columns.push(Arc::new(without_nulls(whole_numbers(name, column)?, absent)));
                }
            }
            columns.extend(names);
            sent += batch.num_rows() as u64;
            task.send_columns(columns, batch.num_rows())?;
        }
        Ok(Ledger { sent, ..Ledger::default() })
    }
}

fn keys(batch: &RecordBatch, names: Option<&ArrayRef>) -> Result<Vec<u64>> {
    let mut keys: Vec<u64> = milliseconds(filled(batch, "time")?)?
        .values()
        .iter()
        .map(|time| time.cast_unsigned())
        .collect();
    if let Some(time) = keys.iter().max().filter(|time| **time >= TIME_LIMIT_MS) {
        let seconds = time.cast_signed() / 1000;
        return Err(failure(format!(
            "the time {seconds} is not between 1970 and 2109; a number is read as Unix seconds"
        )));
    }
    if let Some(names) = names {
        let names = names.as_string::<i32>();
        keys.iter_mut()
            .enumerate()
            .for_each(|(row, key)| *key |= name_hash(names.value(row)) << TIME_BITS);
    } else if batch.column_by_name("class").is_some() {
        let classes = filled(batch, "class")?.as_primitive::<UInt16Type>().values();
        keys.iter_mut()
            .zip(classes)
            .for_each(|(key, class)| *key |= u64::from(*class) << TIME_BITS);
    }
    Ok(keys)
}

/// FNV-1a, since every process must agree on it.
fn name_hash(name: &str) -> u64 {
    scramble(name.bytes().fold(0xCBF2_9CE4_8422_2325, |hash, byte| {
        (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01B3)
    }))
}

fn milliseconds(times: &ArrayRef) -> Result<Int64Array> {
    let zone = match times.data_type() {
        kind if kind.is_integer() => {
            return Ok(signed(times)?.unary(|seconds| seconds.saturating_mul(1000)));
        }
        kind if kind.is_numeric() => {
            // By way of microseconds, so that 0.57 is not taken for 0.569999.
            let seconds = cast(times, &DataType::Float64)?;
            let of = |seconds: f64| {
                if seconds.is_nan() { -1000 } else { (seconds * 1e6).round() as i64 / 1000 }
            };
            return Ok(seconds.as_primitive::<Float64Type>().unary(of));
        }
        DataType::Timestamp(_, zone) => zone.clone(),
        _ => None,
    };
    signed(&cast(times, &DataType::Timestamp(TimeUnit::Millisecond, zone))?)
}

fn ids(ids: &ArrayRef) -> Result<UInt64Array> {
    let bytes = match ids.data_type() {
        kind if kind.is_unsigned_integer() => return unsigned(ids),
        kind if kind.is_signed_integer() => return Ok(signed(ids)?.unary(i64::cast_unsigned)),
        kind if kind.is_binary() => cast(ids, &DataType::LargeBinary)?,
        _ => cast(&cast(ids, &DataType::LargeUtf8)?, &DataType::LargeBinary)?,
    };
    Ok(UInt64Array::from_iter_values(bytes.as_binary::<i64>().iter().flatten().map(id_of_text)))
}

fn whole_numbers(name: &str, column: &ArrayRef) -> Result<Int64Array> {
    let numbers =
        signed(column).map_err(|error| failure(format!("{name}: {}", crate::message(&error))))?;
    if name == "tiebreak" && !column.data_type().is_integer() && !column.data_type().is_temporal() {
        return Err(failure("order must be a whole number or a time"));
    }
    Ok(numbers)
}

fn checked_sizes(batch: &RecordBatch) -> Result<Int64Array> {
    let size = whole_numbers("size", filled(batch, "size")?)?;
    let mut largest = size.values().iter().max().map_or(0, |size| size.max(&0).cast_unsigned());
    if batch.column_by_name("bytes").is_some() {
        let bytes = whole_numbers("bytes", filled(batch, "bytes")?)?;
        largest = bytes
            .values()
            .iter()
            .fold(largest, |largest, bytes| largest.max(bytes.cast_unsigned()));
    }
    match largest < SIZE_LIMIT {
        true => Ok(size),
        false => {
            Err(failure("a request's size or bytes is 1 PiB or more, or its bytes are negative"))
        }
    }
}

fn with_flags(sizes: &Int64Array, batch: &RecordBatch) -> UInt64Array {
    let mut packed: Vec<u64> =
        sizes.values().iter().map(|size| size.max(&0).cast_unsigned()).collect();
    let mut mark = |rows: &BooleanBuffer, flag: u64| {
        let words = packed.chunks_mut(64).zip(rows.bit_chunks().iter_padded());
        for (packed, word) in words.filter(|(_, word)| *word != 0 && flag != 0) {
            packed
                .iter_mut()
                .enumerate()
                .for_each(|(bit, packed)| *packed |= (word >> bit & 1) * flag);
        }
    };
    for (name, if_known, if_true) in [("hit", HAS_VERDICT, HIT), ("may_grow", 0, MAY_GROW)] {
        if let Some(column) = batch.column_by_name(name).and_then(|column| column.as_boolean_opt())
        {
            let known = column.nulls().map_or_else(
                || BooleanBuffer::new_set(column.len()),
                |nulls| nulls.inner().clone(),
            );
            mark(&known, if_known);
            mark(&(&known & column.values()), if_true);
        }
    }
    packed.into()
}

fn without_nulls(numbers: Int64Array, absent: i64) -> Int64Array {
    match numbers.null_count() {
        0 => Int64Array::new(numbers.values().clone(), None),
        _ => Int64Array::from_iter_values(numbers.iter().map(|number| number.unwrap_or(absent))),
    }
}
