//! The row that `stack_distance` gives for a class, and the way back from it to a typed result.

use std::collections::BTreeSet;
use std::num::NonZeroU64;
use std::sync::{Arc, LazyLock};

use datafusion::arrow::array::{
    Array, ArrayRef, AsArray, LargeStringArray, ListArray, RecordBatch, StringArray, StructArray,
    UInt64Array, new_null_array,
};
use datafusion::arrow::buffer::OffsetBuffer;
use datafusion::arrow::datatypes::{DataType, Field, SchemaRef};
use datafusion::error::Result;
use fd_core::replay::{Agreement, Outcome};
use fd_core::tables::{TABLES, Table, TableSchema};
use fd_core::trace::Provenance;
use fd_run::kept::{EarlierNight, Part};
use fd_run::{ClassResult, RunWriter, Stream, natural_order, tables};

use super::kept_files;
use crate::columns::{named, texts, unsigned};
use crate::descriptors::row::{self, NamedValues};
use crate::error::failure;
use crate::spool::Spool;

const SERIAL_INFO: &str = "serial_info";
const AGREEMENTS: &str = "agreements";
pub(super) const PLAN: &str = "plan";
const REQUESTS: &str = "requests";
const SUMMARY: &str = "summary";
const STREAM: &str = "stream";
const SAMPLE_WEIGHT: &str = "sample_weight";

/// What a row has beside its descriptor.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Extent {
    Descriptor,
    /// It has all that a run keeps.
    Run,
    /// It has the results of the trials, as JSON.
    Agreements,
}

pub(super) fn schema(extent: Extent) -> Result<SchemaRef> {
    Ok(row::schema_of(row("", Outcome::default(), Provenance::default(), extent)?))
}

/// A class that has no descriptor gets an empty one, which has no requests.
pub(super) fn row(
    class: &str,
    mut outcome: Outcome,
    provenance: Provenance,
    extent: Extent,
) -> Result<NamedValues> {
    let mut values = row::of_descriptor(class, &outcome.descriptor.unwrap_or_default());
    let serial_info = LargeStringArray::from(vec![outcome.serial_info.as_deref()]);
    values.push(nullable(SERIAL_INFO, Arc::new(serial_info)));
    if extent == Extent::Agreements {
        let json = serde_json::to_string(&outcome.agreements).map_err(failure)?;
        values.push(row::value(AGREEMENTS, Arc::new(StringArray::from(vec![json]))));
    }
    if extent != Extent::Run {
        return Ok(values);
    }
    for (schema, absent) in TABLES.iter().zip(ABSENT_TABLES.iter()) {
        let list = match outcome.tables.take(schema) {
            Some(table) => as_list(table)?,
            None => absent.clone(),
        };
        values.push(nullable(schema.name, list));
    }
    let summary = serde_json::to_string(&outcome.summary).map_err(failure)?;
    values.push(row::value(SUMMARY, Arc::new(StringArray::from(vec![summary]))));
    let stream = if provenance.are_misses { Stream::Miss } else { Stream::Served };
    values.push(row::value(STREAM, Arc::new(StringArray::from(vec![stream.name()]))));
    let weight = UInt64Array::from(vec![provenance.sample_weight.map(NonZeroU64::get)]);
    values.push(nullable(SAMPLE_WEIGHT, Arc::new(weight)));
    Ok(values)
}

pub(super) fn nullable(name: &str, array: ArrayRef) -> (Field, ArrayRef) {
    (Field::new(name, array.data_type().clone(), true), array)
}

/// For each table, the null that stands for it where its analysis was not switched on.
static ABSENT_TABLES: LazyLock<Vec<ArrayRef>> = LazyLock::new(|| {
    let null = |table: &&TableSchema| {
        let rows = DataType::Struct(tables::schema(table).fields().clone());
        new_null_array(&DataType::new_list(rows, false), 1)
    };
    TABLES.iter().map(null).collect()
});

/// Gives the table as one value, which is a list of rows.
fn as_list(table: Table) -> Result<ArrayRef> {
    let rows = StructArray::from(tables::to_batch(table).map_err(failure)?);
    let field = Field::new_list_field(rows.data_type().clone(), false);
    let offsets = OffsetBuffer::from_lengths([rows.len()]);
    Ok(Arc::new(ListArray::new(field.into(), offsets, Arc::new(rows), None)))
}

/// The rows of `stack_distance(…, exact => true)` or of `cache_plan`, as a run needs them.
pub struct ClassRows<'a> {
    rows: &'a Spool,
    /// Each class's batch and row, sorted by name so that a run's files do not depend on which task
    /// ended first.
    positions: Vec<(usize, usize)>,
    /// The batch and row of each file that the run is to keep, in the files' order.
    kept: Vec<(Part, (usize, usize))>,
    /// Whether any class has a counted request.
    pub has_descriptor: bool,
    /// It is the JSON of a [`fd_run::PlanRecord`].
    pub plan: Option<String>,
}

impl<'a> ClassRows<'a> {
    pub fn of(rows: &'a Spool) -> Result<Self> {
        let mut named_positions = Vec::new();
        let mut kept = Vec::new();
        let mut has_descriptor = false;
        let mut plan = None;
        for (batch_number, batch) in rows.iter().enumerate() {
            let batch = batch?;
            for (row, class) in texts(named(&batch, "class")?)?.iter().flatten().enumerate() {
                match kept_files::part_in(&batch, row)? {
                    Some(part) => kept.push((part, (batch_number, row))),
                    None => named_positions.push((natural_order(class), (batch_number, row))),
                }
            }
            has_descriptor |=
                unsigned(named(&batch, REQUESTS)?)?.values().iter().any(|count| *count > 0);
            if let Some(plans) = batch.column_by_name(PLAN) {
                plan = plan.or(texts(plans)?
                    .iter()
                    .flatten()
                    .find(|json| !json.is_empty())
                    .map(String::from));
            }
        }
        named_positions.sort();
        let positions = named_positions.into_iter().map(|(_, position)| position).collect();
        kept.sort();
        Ok(Self { rows, positions, kept, has_descriptor, plan })
    }

    /// Stages the files that the run is to keep, with those of any servers that were idle since the earlier night.
    pub fn stage_kept(&self, writer: &mut RunWriter, earlier: Option<&EarlierNight>) -> Result<()> {
        for (part, (batch, row)) in &self.kept {
            let rows = self.rows.get(*batch)?;
            writer.add_kept(part.clone(), kept_files::content_in(&rows, *row)?).map_err(failure)?;
        }
        let busy: BTreeSet<_> = self.kept.iter().map(|(part, _)| part.server()).collect();
        for file in
            earlier.iter().flat_map(|night| night.files_of_idle(|server| !busy.contains(server)))
        {
            let (part, content) = file.map_err(failure)?;
            writer.add_kept(part, &content).map_err(failure)?;
        }
        Ok(())
    }

    /// Reads them one at a time.
    pub fn results(&self) -> impl Iterator<Item = Result<ClassResult>> {
        self.positions
            .iter()
            .map(|&(batch, row)| class_result(&self.rows.get(batch)?.slice(row, 1)))
    }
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
        descriptor: if number(REQUESTS)? > 0 { text("descriptor")? } else { None },
        serial_info: text(SERIAL_INFO)?,
        summary: serde_json::from_str(&text(SUMMARY)?.unwrap_or_default()).map_err(failure)?,
        tables,
    })
}

#[test]
fn a_row_gives_back_what_it_was_made_from() {
    use fd_core::tables::{COUNTED, Observed, Summary};

    let observed = Observed { requests: 3, hits: 4, bytes: 5, origin_bytes: 6 };
    let summary = Summary { stack_bytes: 2, exact_from: 7, observed, ..Summary::default() };
    let mut outcome = Outcome { summary, ..Outcome::default() };
    outcome.tables.insert(Table::empty(&COUNTED.traffic.schema));
    let provenance = Provenance { are_misses: true, sample_weight: NonZeroU64::new(7) };
    let values = row("web", outcome, provenance, Extent::Run).unwrap();
    let values = values.into_iter().map(|(_, value)| value).collect();
    let result =
        class_result(&RecordBatch::try_new(schema(Extent::Run).unwrap(), values).unwrap()).unwrap();
    assert_eq!((result.summary, &result.descriptor), (summary, &None));
    assert_eq!(
        Provenance {
            are_misses: result.stream == Stream::Miss,
            sample_weight: result.sample_weight
        },
        provenance
    );
    assert_eq!(result.tables.iter().map(|(table, _)| table.name).collect::<Vec<_>>(), ["traffic"]);
}
