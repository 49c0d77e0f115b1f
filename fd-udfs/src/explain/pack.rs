//! The step below the shuffle. It packs each line into one value, beside the key that it is sorted by.

use std::sync::Arc;

use datafusion::arrow::array::{
    Array, ArrayRef, AsArray, BinaryArray, Int64Array, RecordBatch, StringArray, UInt32Array,
    UInt64Array, new_null_array,
};
use datafusion::arrow::buffer::OffsetBuffer;
use datafusion::arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use datafusion::error::Result;
use fd_core::explain::{AgentNames, CacheStatus, Line, Overview};
use fd_core::trace::{SIZE_LIMIT, TIME_BITS};
use fd_logs::Column;
use serde::{Deserialize, Serialize};

use crate::columns::{cast, filled, ids, signed, unix_ms};
use crate::error::failure;
use crate::ledger::{Ledger, ReplayCounts, ReplayId};
use crate::parcels::{ROUTE, Routes};
use crate::step::{Step, Task, carried_name};

pub(super) const KEY: &str = "key";
pub(super) const LINE: &str = "line";

/// The columns that the step takes.
pub(super) const NEEDED: [Column; 4] =
    [Column::Time, Column::Id, Column::Size, Column::CacheVerdict];
pub(super) const OPTIONAL: [Column; 10] = [
    Column::Bytes,
    Column::SizeIsAPart,
    Column::MaxAge,
    Column::LogOrder,
    Column::Site,
    Column::Host,
    Column::Path,
    Column::KeyQuery,
    Column::KeyStem,
    Column::AgentHeader,
];
/// A packed line has about this many bytes.
const USUAL_LINE_BYTES: usize = 80;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct PackLines {
    pub(super) replay: ReplayId,
    pub(super) slots: usize,
}

impl PackLines {
    pub(crate) const NAME: &str = "PackLinesExec";
}

impl Step for PackLines {
    fn name(&self) -> &'static str {
        Self::NAME
    }

    fn detail(&self) -> String {
        format!("key=path << {TIME_BITS} | time")
    }

    fn schema(&self, input: &Schema) -> Result<SchemaRef> {
        let own = [(KEY, DataType::UInt64), (LINE, DataType::Binary), (ROUTE, DataType::UInt32)];
        let mut fields = own.map(|(name, kind)| Field::new(name, kind, false)).to_vec();
        // An overview has none of the user's columns.
        let carried = input.fields().iter().filter(|field| carried_name(field.name()).is_some());
        fields.extend(carried.map(|field| Field::clone(field).with_nullable(true)));
        Ok(Schema::new(fields).into())
    }

    fn has_wide_rows(&self) -> bool {
        true
    }

    fn replay(&self) -> Option<ReplayId> {
        Some(self.replay)
    }

    fn run(&self, task: &mut Task) -> Result<Ledger> {
        let routes = Routes::new(self.slots)?;
        let mut overview = Overview::default();
        let mut agents = AgentNames::default();
        let mut sent = 0;
        while let Some(batch) = task.next()? {
            let (keys, lines) = pack(&batch, &mut overview, &mut agents)?;
            let of_keys =
                UInt32Array::from_iter_values(keys.iter().map(|key| routes.of(key >> TIME_BITS)));
            let mut columns: Vec<ArrayRef> =
                vec![Arc::new(UInt64Array::from(keys)), Arc::new(lines), Arc::new(of_keys)];
            let carried = task.schema.fields()[columns.len()..].iter();
            columns.extend(carried.filter_map(|field| batch.column_by_name(field.name()).cloned()));
            sent += batch.num_rows();
            task.send_columns(columns, batch.num_rows())?;
        }
        for slot in (0..self.slots).take(if sent > 0 { usize::MAX } else { 0 }) {
            let mut columns: Vec<ArrayRef> = vec![
                Arc::new(UInt64Array::from(vec![0])),
                Arc::new(BinaryArray::from_iter_values([overview.pack(slot).map_err(failure)?])),
                Arc::new(UInt32Array::from(vec![routes.of(slot as u64)])),
            ];
            let carried = task.schema.fields()[columns.len()..].iter();
            columns.extend(carried.map(|field| new_null_array(field.data_type(), 1)));
            sent += 1;
            task.send_columns(columns, 1)?;
        }
        Ok(Ledger::of_replay(
            self.replay,
            ReplayCounts { sent: sent as u64, ..ReplayCounts::default() },
        ))
    }
}

/// A column that is not there is all nulls.
struct Texts(Option<StringArray>);

impl Texts {
    fn of(batch: &RecordBatch, column: Column) -> Result<Self> {
        let texts = batch
            .column_by_name(column.name())
            .map(|texts| cast(texts, &DataType::Utf8))
            .transpose()?;
        Ok(Self(
            texts
                .map(|texts| texts.as_string().clone())
                .filter(|texts: &StringArray| texts.null_count() < texts.len()),
        ))
    }

    #[inline(always)]
    fn at(&self, row: usize) -> &str {
        self.0.as_ref().filter(|texts| texts.is_valid(row)).map_or("", |texts| texts.value(row))
    }
}

struct Numbers(Option<Int64Array>);

impl Numbers {
    fn of(batch: &RecordBatch, column: Column) -> Result<Self> {
        Ok(Self(batch.column_by_name(column.name()).map(|numbers| signed(numbers)).transpose()?))
    }

    #[inline(always)]
    fn at(&self, row: usize) -> Option<i64> {
        self.0.as_ref().filter(|numbers| numbers.is_valid(row)).map(|numbers| numbers.value(row))
    }

    /// A number below 0 means that it is not known.
    #[inline(always)]
    fn count_at(&self, row: usize) -> Option<u64> {
        self.at(row)?.try_into().ok()
    }
}

fn pack(
    batch: &RecordBatch,
    overview: &mut Overview,
    agents: &mut AgentNames,
) -> Result<(Vec<u64>, BinaryArray)> {
    let mut keys = unix_ms(filled(batch, Column::Time.name())?)?;
    let ids = ids(filled(batch, Column::Id.name())?)?;
    let numbers = |column| Numbers::of(batch, column);
    let (sizes, bytes, stems) =
        (numbers(Column::Size)?, numbers(Column::Bytes)?, numbers(Column::KeyStem)?);
    let (max_ages, orders) = (numbers(Column::MaxAge)?, numbers(Column::LogOrder)?);
    let are_parts =
        batch.column_by_name(Column::SizeIsAPart.name()).and_then(|flags| flags.as_boolean_opt());
    let texts = |column| Texts::of(batch, column);
    let (verdicts, sites, hosts) =
        (texts(Column::CacheVerdict)?, texts(Column::Site)?, texts(Column::Host)?);
    let (paths, queries, headers) =
        (texts(Column::Path)?, texts(Column::KeyQuery)?, texts(Column::AgentHeader)?);

    let mut packed = Vec::with_capacity(USUAL_LINE_BYTES * keys.len());
    let mut lengths = Vec::with_capacity(keys.len());
    for (row, key) in keys.iter_mut().enumerate() {
        let size = sizes.count_at(row).unwrap_or(0);
        let is_a_part = are_parts.is_some_and(|flags| flags.is_valid(row) && flags.value(row));
        let line = Line {
            time_ms: *key,
            status: CacheStatus::named(verdicts.at(row)),
            id: ids.value(row),
            stem: stems.at(row).map_or(ids.value(row), i64::cast_unsigned),
            size: if is_a_part { 0 } else { size },
            bytes: bytes.count_at(row).unwrap_or(size),
            max_age: max_ages.count_at(row),
            order: orders.at(row),
            site: sites.at(row),
            host: hosts.at(row),
            path: paths.at(row),
            query: queries.at(row),
            agent: agents.of(headers.at(row)),
        };
        if size.max(line.bytes) >= SIZE_LIMIT {
            return Err(failure("a request's size or bytes is 1 PiB or more"));
        }
        overview.note(line.time_ms);
        *key = line.key();
        let start = packed.len();
        line.pack(&mut packed);
        lengths.push(packed.len() - start);
    }
    if i32::try_from(packed.len()).is_err() {
        return Err(failure("the paths and queries of one batch of lines are over 2 GiB"));
    }
    let lines = BinaryArray::try_new(OffsetBuffer::from_lengths(lengths), packed.into(), None)?;
    Ok((keys, lines))
}
