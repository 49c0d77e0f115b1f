//! The step below the shuffle. It checks requests, counts them, and [packs](super::packed) them.

use std::sync::Arc;

use datafusion::arrow::array::{
    Array, ArrayRef, AsArray, Int64Array, RecordBatch, UInt32Array, UInt64Array,
};
use datafusion::arrow::buffer::BooleanBuffer;
use datafusion::arrow::datatypes::{DataType, Field, Schema, SchemaRef, UInt16Type};
use datafusion::error::Result;
use fd_core::base::name_hash;
use fd_core::replay::Options;
use fd_core::trace::{SIZE_LIMIT, Shards, TIME_BITS, looks_like_a_range};
use serde::{Deserialize, Serialize};

use super::cardinality::{Budget, CardinalityEstimate};
use super::class_starts::ClassStarts;
use super::draw::Draw;
use super::packed::{self, Packed};
use crate::columns::{cast, filled, ids, signed, unix_ms, unsigned};
use crate::error::{failure, message};
use crate::ledger::{Ledger, ReplayCounts, ReplayId};
use crate::logs::TOTAL_OF_SHARD;
use crate::parcels::{ROUTE, Routes};
use crate::step::{Step, Task, carried_name};

/// The columns that the step takes. Only time, id and size must be there.
pub(super) mod input {
    pub(crate) use super::packed::{BYTES, ID, MAX_AGE, SERIAL, SIZE, TIEBREAK, WEIGHT};

    pub(crate) const CLASS: &str = "class";
    pub(crate) const TIME: &str = "time";
    pub(crate) const HIT: &str = "hit";
    pub(crate) const MAY_GROW: &str = "may_grow";
    pub(crate) const TIES_AS_TEXT: &str = "ties_as_text";
    pub(crate) const IS_MISS: &str = "is_miss";
    pub(crate) const IS_TOP_UP: &str = "is_top_up";
    pub(crate) const REVALIDATED: &str = "revalidated";
    pub(crate) const SIZE_IS_A_PART: &str = "size_is_a_part";
    pub(crate) const IS_RANGE: &str = "is_range";
}

/// The numbers that pass through if they are there, and what stands for a null in each.
const PASSED_THROUGH: [(&str, i64); 5] = [
    (input::BYTES, 0),
    (input::TIEBREAK, 0),
    (input::SERIAL, 0),
    (input::MAX_AGE, packed::NO_MAX_AGE),
    (input::WEIGHT, packed::NOT_SAMPLED),
];

/// The booleans that become flags where they are true.
const FLAGS: [(&str, u64); 8] = [
    (input::HIT, packed::HIT),
    (input::MAY_GROW, packed::MAY_GROW),
    (input::TIES_AS_TEXT, packed::TIES_AS_TEXT),
    (input::IS_MISS, packed::IS_MISS),
    (input::IS_TOP_UP, packed::IS_TOP_UP),
    (input::REVALIDATED, packed::REVALIDATED),
    (input::SIZE_IS_A_PART, packed::SIZE_IS_A_PART),
    (input::IS_RANGE, packed::IS_RANGE),
];

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Pack {
    pub(super) replay: ReplayId,
    /// The options of the replay above, which decide the memory that an object needs.
    pub(super) options: Options,
    pub(super) cardinality: CardinalityEstimate,
    /// Shards are dealt out to so many partitions in turn.
    pub(super) slots: usize,
}

impl Pack {
    pub(crate) const NAME: &str = "PackRequestsExec";
}

impl Step for Pack {
    fn name(&self) -> &'static str {
        Self::NAME
    }

    fn detail(&self) -> String {
        format!("key=class << {TIME_BITS} | time")
    }

    fn schema(&self, input: &Schema) -> Result<SchemaRef> {
        let field = |name, data_type| Field::new(name, data_type, false);
        let always = [packed::KEY, packed::ID, packed::SIZE];
        let mut fields = always.map(|name| field(name, DataType::UInt64)).to_vec();
        for (name, _) in PASSED_THROUGH.iter().filter(|(name, _)| input.index_of(name).is_ok()) {
            fields.push(field(name, DataType::Int64));
        }
        if has_named_classes(input) {
            fields.push(field(packed::NAME, DataType::Utf8));
        }
        let carried = input.fields().iter().filter(|field| is_carried(field));
        // A sample's totals have no details.
        let is_nullable =
            |field: &Field| field.is_nullable() || field.name().starts_with(packed::DETAIL);
        fields.extend(carried.map(|field| Field::clone(field).with_nullable(is_nullable(field))));
        fields.extend(self.options.shards.are_several().then(|| field(ROUTE, DataType::UInt32)));
        Ok(Arc::new(Schema::new(fields)))
    }

    fn has_wide_rows(&self) -> bool {
        self.options.keeps_requests
    }

    fn replay(&self) -> Option<ReplayId> {
        Some(self.replay)
    }

    fn run(&self, task: &mut Task) -> Result<Ledger> {
        let budget = Budget::of_task(&self.cardinality, &self.options, task);
        let mut draw = Draw::new(&self.options);
        let shards = self.options.shards;
        let mut starts = self.options.needs_class_start().then(|| ClassStarts::new(shards));
        let mut output = Output::new(shards, self.slots, task)?;
        while let Some(batch) = task.next()? {
            output.counts.sent_with_ttl += with_ttl(&batch)?;
            let mut requests = RecordBatch::try_new(output.schema.clone(), pack(&batch, shards)?)?;
            if let Some(starts) = &mut starts {
                starts.note(&requests)?;
            }
            if let Some(draw) = &mut draw {
                if batch.column_by_name(TOTAL_OF_SHARD).is_none() {
                    draw.count(&requests)?;
                }
                requests = draw.sample(&requests)?;
                if draw.is_full() {
                    output.send(draw.take_totals(&output.schema)?, task)?;
                }
            }
            budget.count(&Packed::of(&requests)?, task.host.share_read())?;
            output.send(requests, task)?;
        }
        if let Some(draw) = &mut draw {
            output.send(draw.take_totals(&output.schema)?, task)?;
        }
        for batch in starts.into_iter().flat_map(ClassStarts::into_batches) {
            output.send(batch?, task)?;
        }
        Ok(Ledger::of_replay(self.replay, output.counts))
    }
}

/// Counts the rows that leave, and gives those of shards their routes.
struct Output {
    /// The schema of the rows before they have a route.
    schema: SchemaRef,
    routes: Option<Routes>,
    counts: ReplayCounts,
}

impl Output {
    fn new(shards: Shards, slots: usize, task: &Task) -> Result<Self> {
        let fields = task.schema.fields().iter().filter(|field| field.name() != ROUTE);
        Ok(Self {
            schema: Schema::new(fields.cloned().collect::<Vec<_>>()).into(),
            routes: shards.are_several().then(|| Routes::new(slots)).transpose()?,
            counts: ReplayCounts::default(),
        })
    }

    fn send(&mut self, rows: RecordBatch, task: &Task) -> Result<()> {
        self.counts.sent += rows.num_rows() as u64;
        let mut columns = rows.columns().to_vec();
        if let Some(routes) = &self.routes {
            let of_rows = Packed::of(&rows)?.key.iter().map(|key| routes.of(key >> TIME_BITS));
            columns.push(Arc::new(UInt32Array::from_iter_values(of_rows)));
        }
        task.send_columns(columns, rows.num_rows())
    }
}

/// A 16-bit class fits in the key. Any other has its hash there, and travels as a name too.
fn has_named_classes(input: &Schema) -> bool {
    input.field_with_name(input::CLASS).is_ok_and(|class| *class.data_type() != DataType::UInt16)
}

fn pack(batch: &RecordBatch, shards: Shards) -> Result<Vec<ArrayRef>> {
    let names = has_named_classes(&batch.schema())
        .then(|| cast(filled(batch, input::CLASS)?, &DataType::Utf8))
        .transpose()?;
    let mut keys = keys(batch, names.as_ref(), shards)?;
    let ids = ids(filled(batch, input::ID)?)?;
    let mut sizes = checked_sizes(batch)?;
    flag_ranges_by_size(&mut sizes, batch)?;
    if let Some(of_totals) = batch.column_by_name(TOTAL_OF_SHARD) {
        for (row, of_total) in unsigned(of_totals)?.iter().enumerate() {
            keys[row] += of_total.unwrap_or_else(|| shards.of(ids.value(row))) << TIME_BITS;
            sizes[row] |= of_total.map_or(0, |_| packed::IS_NOTICE);
        }
    } else if shards.are_several() {
        for (key, id) in keys.iter_mut().zip(ids.values()) {
            *key += shards.of(*id) << TIME_BITS;
        }
    }
    let sizes = with_flags(sizes, batch);

    let mut columns: Vec<ArrayRef> =
        vec![Arc::new(UInt64Array::from(keys)), Arc::new(ids), Arc::new(sizes)];
    for (name, if_null) in PASSED_THROUGH {
        if let Some(column) = batch.column_by_name(name) {
            columns.push(Arc::new(without_nulls(whole_numbers(name, column)?, if_null)));
        }
    }
    columns.extend(names);
    columns.extend(carried_columns(batch));
    Ok(columns)
}

/// These are the columns of the user's rows, which `cache_replay` gives back, and those that a run keeps.
fn is_carried(field: &Field) -> bool {
    carried_name(field.name()).is_some() || field.name().starts_with(packed::DETAIL)
}

pub(super) fn carried_columns(batch: &RecordBatch) -> Vec<ArrayRef> {
    let columns = batch.schema_ref().fields().iter().zip(batch.columns());
    columns.filter(|(field, _)| is_carried(field)).map(|(_, column)| column.clone()).collect()
}

fn with_ttl(batch: &RecordBatch) -> Result<u64> {
    let Some(ages) = batch.column_by_name(input::MAX_AGE) else { return Ok(0) };
    Ok(signed(ages)?.iter().flatten().filter(|age| *age >= 0).count() as u64)
}

/// Each is that of its class's first shard.
fn keys(batch: &RecordBatch, names: Option<&ArrayRef>, shards: Shards) -> Result<Vec<u64>> {
    let mut keys = unix_ms(filled(batch, input::TIME)?)?;
    let most_classes = packed::GROUPS / shards.count();
    if let Some(names) = names {
        let names = names.as_string::<i32>();
        for (row, key) in keys.iter_mut().enumerate() {
            let class = ((name_hash(names.value(row)) >> 32) * most_classes) >> 32;
            *key |= (class * shards.count()) << TIME_BITS;
        }
    } else if batch.column_by_name(input::CLASS).is_some() {
        let classes = filled(batch, input::CLASS)?.as_primitive::<UInt16Type>().values();
        if classes.iter().max().is_some_and(|class| u64::from(*class) >= most_classes) {
            return Err(failure(format!(
                "--reducers times --shards is at most {}",
                packed::GROUPS
            )));
        }
        for (key, class) in keys.iter_mut().zip(classes) {
            *key |= (u64::from(*class) * shards.count()) << TIME_BITS;
        }
    }
    Ok(keys)
}

fn whole_numbers(name: &str, column: &ArrayRef) -> Result<Int64Array> {
    let numbers =
        signed(column).map_err(|error| failure(format!("{name}: {}", message(&error))))?;
    // A cast would cut a fraction off, which would change an order or a weight in silence.
    let data_type = column.data_type();
    if name == input::TIEBREAK && !data_type.is_integer() && !data_type.is_temporal() {
        return Err(failure("order must be a whole number or a time"));
    }
    if name == input::WEIGHT {
        let is_whole = data_type.is_integer() || data_type.is_null();
        if !is_whole || numbers.iter().flatten().any(|weight| weight < 1) {
            return Err(failure("weight must be a whole number from 1, or null"));
        }
    }
    Ok(numbers)
}

/// A negative size means that it is unknown, and becomes 0.
fn checked_sizes(batch: &RecordBatch) -> Result<Vec<u64>> {
    let sizes = whole_numbers(input::SIZE, filled(batch, input::SIZE)?)?;
    let sizes: Vec<_> = sizes.values().iter().map(|size| size.max(&0).cast_unsigned()).collect();
    let mut largest = sizes.iter().copied().max();
    if batch.column_by_name(input::BYTES).is_some() {
        let bytes = whole_numbers(input::BYTES, filled(batch, input::BYTES)?)?;
        largest = largest.max(bytes.values().iter().map(|bytes| bytes.cast_unsigned()).max());
    }
    if largest >= Some(SIZE_LIMIT) {
        return Err(failure(
            "a request's size or bytes is 1 PiB or more, or its bytes are negative",
        ));
    }
    Ok(sizes)
}

/// It applies only where no column says which requests are ranges.
fn flag_ranges_by_size(sizes: &mut [u64], batch: &RecordBatch) -> Result<()> {
    let sent = batch
        .column_by_name(input::BYTES)
        .filter(|_| batch.column_by_name(input::IS_RANGE).is_none());
    let Some(sent) = sent.map(|sent| signed(sent)).transpose()? else { return Ok(()) };
    for (size, sent) in sizes.iter_mut().zip(sent.values()) {
        *size |= u64::from(looks_like_a_range(*size, sent.cast_unsigned())) * packed::IS_RANGE;
    }
    Ok(())
}

fn with_flags(mut sizes: Vec<u64>, batch: &RecordBatch) -> UInt64Array {
    for (name, flag) in FLAGS {
        let Some(column) = batch.column_by_name(name).and_then(|column| column.as_boolean_opt())
        else {
            continue;
        };
        let is_known = match column.nulls() {
            Some(nulls) => nulls.inner().clone(),
            None => BooleanBuffer::new_set(column.len()),
        };
        set_flag(&mut sizes, &(&is_known & column.values()), flag);
        if flag == packed::HIT {
            set_flag(&mut sizes, &is_known, packed::HAS_VERDICT);
        }
    }
    sizes.into()
}

/// A word of 64 rows at a time, since most words are all 0 or all 1.
fn set_flag(sizes: &mut [u64], rows: &BooleanBuffer, flag: u64) {
    for (sizes, word) in sizes.chunks_mut(64).zip(rows.bit_chunks().iter_padded()) {
        match word {
            0 => {}
            u64::MAX => sizes.iter_mut().for_each(|size| *size |= flag),
            _ => {
                for (bit, size) in sizes.iter_mut().enumerate() {
                    *size |= (word >> bit & 1) * flag;
                }
            }
        }
    }
}

fn without_nulls(numbers: Int64Array, if_null: i64) -> Int64Array {
    if numbers.null_count() == 0 {
        return Int64Array::new(numbers.values().clone(), None);
    }
    Int64Array::from_iter_values(numbers.iter().map(|number| number.unwrap_or(if_null)))
}

#[cfg(test)]
mod tests {
    use datafusion::arrow::array::{BooleanArray, Float64Array, StringArray};
    use fd_core::trace::{Request, Ties};

    use super::*;

    fn packed(columns: Vec<(&str, ArrayRef)>) -> Result<RecordBatch> {
        let batch = RecordBatch::try_from_iter(columns)?;
        let step = Pack {
            replay: 0,
            options: Options::default(),
            cardinality: CardinalityEstimate::default(),
            slots: 1,
        };
        let columns = pack(&batch, Shards::ONE)?;
        Ok(RecordBatch::try_new(step.schema(&batch.schema())?, columns)?)
    }

    fn two_requests(seconds: f64) -> Vec<(&'static str, ArrayRef)> {
        vec![
            (input::CLASS, Arc::new(StringArray::from(vec!["web", "video"]))),
            (input::TIME, Arc::new(Float64Array::from(vec![0.57, seconds]))),
            (input::ID, Arc::new(StringArray::from(vec!["7", "8"]))),
            (input::SIZE, Arc::new(Int64Array::from(vec![SIZE_LIMIT as i64 - 1, -1]))),
            (input::MAX_AGE, Arc::new(Int64Array::from(vec![Some(60), None]))),
            (input::HIT, Arc::new(BooleanArray::from(vec![Some(false), None]))),
            (input::TIES_AS_TEXT, Arc::new(BooleanArray::from(vec![true, false]))),
        ]
    }

    #[test]
    fn a_request_is_the_same_after_it_is_packed() {
        let batch = packed(two_requests(2.0)).unwrap();
        let rows = Packed::of(&batch).unwrap();
        let first = Request {
            time_ms: 570,
            id: 7,
            size: SIZE_LIMIT as i64 - 1,
            bytes: SIZE_LIMIT - 1,
            max_age: 60,
            hit: Some(false),
            ties: Ties::Storelog,
            ..Request::default()
        };
        assert_eq!(rows.request(0), first);
        assert_eq!(
            rows.request(1),
            Request { time_ms: 2000, id: 8, max_age: -1, ..Request::default() }
        );
        assert_eq!(rows.first_class(0..2), 0..1);
        assert_eq!(rows.server(1, Shards::ONE).class, "video");
    }

    #[test]
    fn a_time_that_does_not_fit_in_the_key_is_refused() {
        for seconds in [-1.0, 1.7e12, f64::NAN] {
            assert!(packed(two_requests(seconds)).is_err(), "{seconds}");
        }
    }
}
