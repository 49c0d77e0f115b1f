//! The row that `stack_distance` gives for a class, and the way back from it to a typed result.

use std::num::NonZeroU64;
use std::sync::Arc;

use datafusion::arrow::array::{
    Array, ArrayRef, AsArray, LargeStringArray, ListArray, RecordBatch, StringArray, StructArray,
    UInt64Array,
};
use datafusion::arrow::buffer::{NullBuffer, OffsetBuffer};
use datafusion::arrow::datatypes::{Field, SchemaRef};
use datafusion::error::Result;
use fd_core::analysis::TABLES;
use fd_core::calibration::Agreement;
use fd_core::replay::{Outcome, Totals};
use fd_core::table::{Table, TableSchema};
use fd_run::{ClassResult, Stream, natural_order, tables};

use crate::columns::{named, texts, unsigned};
use crate::descriptors::row::{self, NamedValues};
use crate::error::failure;
use crate::spool::Spool;

const SERIAL_INFO: &str = "serial_info";
const AGREEMENTS: &str = "agreements";
pub(super) const PLAN: &str = "plan";
const STREAM: &str = "stream";
const SAMPLE_WEIGHT: &str = "sample_weight";

/// What all the requests of a class stand for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Provenance {
    pub(super) stream: Stream,
    /// `None` if they are not a sample.
    pub(super) sample_weight: Option<NonZeroU64>,
}

/// What a row has beside its descriptor.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Extent {
    Descriptor,
    /// All that a run keeps.
    Run,
    /// The results of the trials, as JSON.
    Agreements,
}

/// Each total's column, and its field. Both directions use it, so they cannot disagree.
fn total_columns(totals: &mut Totals) -> [(&'static str, &mut u64); 16] {
    let Totals {
        first_second,
        counted_from,
        last_second,
        period_seconds,
        reuse_period_seconds,
        stack_bytes,
        largest_object,
        exact_from,
        observed,
        verdicts,
    } = totals;
    [
        ("stack_bytes", stack_bytes),
        ("observed_requests", &mut observed.requests),
        ("observed_hits", &mut observed.hits),
        ("observed_bytes", &mut observed.bytes),
        ("observed_origin_bytes", &mut observed.origin_bytes),
        ("counted_from", counted_from),
        ("first_second", first_second),
        ("last_second", last_second),
        ("period_seconds", period_seconds),
        ("reuse_period_seconds", reuse_period_seconds),
        ("largest_object", largest_object),
        ("exact_from", exact_from),
        ("late_hits", &mut verdicts.late_hits),
        ("late_hits_on_new_ids", &mut verdicts.late_hits_on_new_ids),
        ("quick_repeats", &mut verdicts.quick_repeats),
        ("quick_repeats_missed", &mut verdicts.quick_repeats_missed),
    ]
}

pub(super) fn schema(extent: Extent) -> Result<SchemaRef> {
    let provenance = Provenance { stream: Stream::Served, sample_weight: None };
    Ok(row::schema_of(row("", Outcome::default(), provenance, extent)?))
}

pub(super) fn row(
    class: &str,
    mut outcome: Outcome,
    provenance: Provenance,
    extent: Extent,
) -> Result<NamedValues> {
    let mut values = row::of_descriptor(class, &outcome.descriptor);
    let serial_info = LargeStringArray::from(vec![outcome.serial_info.as_deref()]);
    values.push(nullable(SERIAL_INFO, Arc::new(serial_info)));
    if extent == Extent::Agreements {
        let json = serde_json::to_string(&outcome.agreements).map_err(failure)?;
        values.push(row::value(AGREEMENTS, Arc::new(StringArray::from(vec![json]))));
    }
    if extent != Extent::Run {
        return Ok(values);
    }
    for schema in TABLES {
        let table =
            outcome.tables.extract_if(.., |table| table.schema().name == schema.name).next();
        values.push(nullable(schema.name, as_list(schema, table)?));
    }
    let totals = total_columns(&mut outcome.totals);
    values.extend(totals.map(|(name, total)| row::number(name, *total)));
    values.push(row::value(STREAM, Arc::new(StringArray::from(vec![provenance.stream.name()]))));
    let weight = UInt64Array::from(vec![provenance.sample_weight.map(NonZeroU64::get)]);
    values.push(nullable(SAMPLE_WEIGHT, Arc::new(weight)));
    Ok(values)
}

pub(super) fn nullable(name: &str, array: ArrayRef) -> (Field, ArrayRef) {
    (Field::new(name, array.data_type().clone(), true), array)
}

/// The table as one value, a list of rows; null if its analysis was not switched on.
fn as_list(schema: &'static TableSchema, table: Option<Table>) -> Result<ArrayRef> {
    let nulls = table.is_none().then(|| NullBuffer::new_null(1));
    let rows = tables::to_batch(table.unwrap_or_else(|| Table::empty(schema))).map_err(failure)?;
    let rows = StructArray::from(rows);
    let field = Field::new_list_field(rows.data_type().clone(), false);
    let offsets = OffsetBuffer::from_lengths([rows.len()]);
    Ok(Arc::new(ListArray::new(field.into(), offsets, Arc::new(rows), nulls)))
}

/// Reads the rows of `stack_distance(…, exact => true)`, one at a time.
///
/// They come by name, so that a run's files do not depend on which task ended first.
pub fn class_results(rows: &Spool) -> Result<impl Iterator<Item = Result<ClassResult>>> {
    let mut places = Vec::new();
    for (batch_number, batch) in rows.iter().enumerate() {
        let classes = texts(named(&batch?, "class")?)?;
        for (row, class) in classes.iter().flatten().enumerate() {
            places.push((natural_order(class), batch_number, row));
        }
    }
    places.sort();
    Ok(places.into_iter().map(|(_, batch, row)| class_result(&rows.get(batch)?.slice(row, 1))))
}

/// Reads the one row of a `stack_distance` whose options have trials.
pub fn agreements(rows: &Spool) -> Result<Vec<Vec<Agreement>>> {
    let mut json = String::new();
    for batch in rows.iter() {
        json.extend(texts(named(&batch?, AGREEMENTS)?)?.iter().flatten());
    }
    serde_json::from_str(&json).map_err(failure)
}

fn class_result(row: &RecordBatch) -> Result<ClassResult> {
    let text = |name: &str| -> Result<Option<String>> {
        Ok(texts(named(row, name)?)?.iter().flatten().next().map(String::from))
    };
    let number = |name: &str| -> Result<u64> {
        Ok(unsigned(named(row, name)?)?.iter().flatten().next().unwrap_or(0))
    };
    let mut totals = Totals::default();
    for (name, total) in total_columns(&mut totals) {
        *total = number(name)?;
    }
    let mut tables = Vec::new();
    for schema in TABLES {
        let list = named(row, schema.name)?.as_list_opt::<i32>();
        if let Some(rows) = list.and_then(|list| list.iter().flatten().next()) {
            let rows = rows.as_struct_opt().ok_or_else(|| failure("expected a list of rows"))?;
            tables.push((*schema, RecordBatch::from(rows)));
        }
    }
    let is_miss = text(STREAM)?.as_deref() == Some(Stream::Miss.name());
    Ok(ClassResult {
        name: text("class")?.unwrap_or_default(),
        stream: if is_miss { Stream::Miss } else { Stream::Served },
        sample_weight: NonZeroU64::new(number(SAMPLE_WEIGHT)?),
        descriptor: text("descriptor")?.unwrap_or_default(),
        serial_info: text(SERIAL_INFO)?,
        totals,
        tables,
        plan: row.column_by_name(PLAN).map_or(Ok(None), |_| text(PLAN))?,
    })
}

#[test]
fn a_row_gives_back_what_it_was_made_from() {
    use fd_core::analysis::TRAFFIC;
    use fd_core::exact::Observed;

    let observed = Observed { requests: 3, hits: 4, bytes: 5, origin_bytes: 6 };
    let totals =
        Totals { counted_from: 1, stack_bytes: 2, exact_from: 7, observed, ..Totals::default() };
    let outcome = Outcome { totals, tables: vec![Table::empty(&TRAFFIC)], ..Outcome::default() };
    let provenance = Provenance { stream: Stream::Miss, sample_weight: NonZeroU64::new(7) };
    let values = row("web", outcome, provenance, Extent::Run).unwrap();
    let values = values.into_iter().map(|(_, value)| value).collect();
    let result =
        class_result(&RecordBatch::try_new(schema(Extent::Run).unwrap(), values).unwrap()).unwrap();
    assert_eq!(result.totals, totals);
    assert_eq!(
        Provenance { stream: result.stream, sample_weight: result.sample_weight },
        provenance
    );
    assert_eq!(result.tables.iter().map(|(table, _)| table.name).collect::<Vec<_>>(), ["traffic"]);
}
