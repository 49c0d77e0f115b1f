//! A file of requests. Its columns have the names and meanings of those of `cdn_logs`, but `bytes` is
//! null where it is the size.

use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, BooleanArray, Int64Array, RecordBatch, StringArray, TimestampMillisecondArray,
    UInt32Array, UInt64Array,
};
use arrow::compute::take;
use bytes::Bytes;
use fd_core::explain::CacheStatus;
use fd_core::trace::{Request, Ties};
use fd_logs::{Column, Record};
use parquet::arrow::arrow_reader::ParquetRecordBatchReader;

use super::encoding::{self, times};
use crate::fault::RunFault;

/// What is kept of a line besides its request, so that a later job can select and split anew.
pub const DETAILS: [Column; 8] = [
    Column::LogOrder,
    Column::Site,
    Column::Server,
    Column::Map,
    Column::Serial,
    Column::Cpcode,
    Column::MaxAge,
    Column::CacheVerdict,
];
/// The columns of `cdn_logs` that are null for kept requests.
pub const DROPPED: [Column; 6] =
    [Column::Host, Column::Path, Column::Status, Column::Vcd, Column::Mapname, Column::Network];

fn column<A: Array + 'static>(rows: &RecordBatch, name: Column) -> Result<&A, RunFault> {
    encoding::column(rows, name.name())
}

/// Gives the file and its largest `log_order`. `details` has a row for each request.
///
/// The rows go in the order of the logs, which packs best and does not depend on the shuffle.
pub fn encode(
    class: &str,
    request: impl Fn(usize) -> Request,
    details: &RecordBatch,
) -> Result<(Vec<u8>, i64), RunFault> {
    let orders = column::<Int64Array>(details, Column::LogOrder)?.values();
    let mut sorted: Vec<_> = orders.iter().copied().zip(0_u32..).collect();
    sorted.sort_unstable_by_key(|(order, _)| *order);
    // The slices of one line share its order, and so may any lines of a log that gives its own.
    for tied in sorted.chunk_by_mut(|a, b| a.0 == b.0).filter(|tied| tied.len() > 1) {
        tied.sort_by_cached_key(|(_, row)| {
            let Request { time_ms, id, size, bytes, hit, .. } = request(*row as usize);
            (time_ms, id, size, bytes, hit)
        });
    }
    let requests: Vec<_> = sorted.iter().map(|(_, row)| request(*row as usize)).collect();
    let other_bytes = |request: &Request| {
        Some(request.bytes.cast_signed()).filter(|bytes| *bytes != request.size)
    };
    let flags = |of: fn(&Request) -> bool| -> ArrayRef {
        Arc::new(BooleanArray::from(requests.iter().map(of).collect::<Vec<_>>()))
    };
    let mut columns: Vec<(Column, ArrayRef)> = vec![
        (Column::Class, Arc::new(StringArray::new_repeated(class, requests.len()))),
        (Column::Time, times(requests.iter().map(|request| request.time_ms))),
        (
            Column::Id,
            Arc::new(UInt64Array::from_iter_values(requests.iter().map(|request| request.id))),
        ),
        (
            Column::Size,
            Arc::new(Int64Array::from_iter_values(requests.iter().map(|request| request.size))),
        ),
        (Column::Bytes, Arc::new(requests.iter().map(other_bytes).collect::<Int64Array>())),
        (
            Column::Hit,
            Arc::new(requests.iter().map(|request| request.hit).collect::<BooleanArray>()),
        ),
        (Column::SizeMayGrow, flags(|request| request.may_grow)),
        (Column::TiesAsText, flags(|request| request.ties == Ties::Storelog)),
        (Column::Revalidated, flags(|request| request.is_revalidated)),
        (Column::SizeIsAPart, flags(|request| request.size_is_a_part)),
        (Column::IsRange, flags(|request| request.is_range)),
    ];
    let rows = UInt32Array::from_iter_values(sorted.iter().map(|(_, row)| *row));
    for detail in DETAILS {
        let values =
            details.column_by_name(detail.name()).ok_or(RunFault::WrongColumn(detail.name()))?;
        columns.push((detail, take(values, &rows, None)?));
    }
    let columns = columns.into_iter().map(|(column, values)| (column.name(), values)).collect();
    let file = encoding::encode(columns, &[Column::LogOrder.name()], None)?;
    Ok((file, sorted.last().map_or(0, |(order, _)| *order)))
}

pub fn batches(file: Bytes) -> Result<ParquetRecordBatchReader, RunFault> {
    Ok(encoding::decode(file)?.0)
}

/// The requests of one of those batches, with `order_offset` added to each one's order.
pub fn records(
    rows: &RecordBatch,
    order_offset: i64,
) -> Result<impl Iterator<Item = Record<'_>>, RunFault> {
    let times = column::<TimestampMillisecondArray>(rows, Column::Time)?;
    let ids = column::<UInt64Array>(rows, Column::Id)?;
    let numbers = |name| column::<Int64Array>(rows, name);
    let flags = |name| column::<BooleanArray>(rows, name);
    let texts = |name| column::<StringArray>(rows, name);
    let sizes = numbers(Column::Size)?;
    let bytes = numbers(Column::Bytes)?;
    let orders = numbers(Column::LogOrder)?;
    let serials = numbers(Column::Serial)?;
    let cpcodes = numbers(Column::Cpcode)?;
    let max_ages = numbers(Column::MaxAge)?;
    let hits = flags(Column::Hit)?;
    let may_grow = flags(Column::SizeMayGrow)?;
    let ties_as_text = flags(Column::TiesAsText)?;
    let revalidated = flags(Column::Revalidated)?;
    let is_a_part = flags(Column::SizeIsAPart)?;
    let are_ranges = flags(Column::IsRange)?;
    let verdicts = texts(Column::CacheVerdict)?;
    let classes = texts(Column::Class)?;
    let sites = texts(Column::Site)?;
    let servers = texts(Column::Server)?;
    let maps = texts(Column::Map)?;
    Ok((0..rows.num_rows()).map(move |row| {
        let optional = |numbers: &Int64Array| numbers.is_valid(row).then(|| numbers.value(row));
        let mut record = Record::with_id(ids.value(row));
        record.time_ms = times.value(row).cast_unsigned();
        record.size = sizes.value(row);
        record.bytes = optional(bytes).unwrap_or(record.size).cast_unsigned();
        record.order = Some(orders.value(row).saturating_add(order_offset));
        record.serial = optional(serials);
        record.cpcode = optional(cpcodes);
        record.max_age = optional(max_ages);
        record.hit = hits.is_valid(row).then(|| hits.value(row));
        record.size_may_grow = may_grow.value(row);
        record.ties_as_text = ties_as_text.value(row);
        record.is_revalidated = revalidated.value(row);
        record.size_is_a_part = is_a_part.value(row);
        record.is_range = Some(are_ranges.value(row));
        record.verdict = CacheStatus::named(verdicts.value(row));
        // A null is read as empty text, which is what a record has for none.
        record.kept_class = classes.value(row).as_bytes();
        record.site = sites.value(row).as_bytes();
        record.server = servers.value(row).as_bytes();
        record.map = maps.value(row).as_bytes();
        record
    }))
}
