//! The step above the sort in `cache_replay`. It serves each class's rows from one simulated cache.

use std::collections::BTreeMap;
use std::num::NonZeroU64;
use std::ops::Range;
use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, BooleanArray, Int64Array, RecordBatch, UInt64Array};
use datafusion::arrow::compute::{
    LexicographicalComparator, SortColumn, concat_batches, take_arrays,
};
use datafusion::arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use datafusion::error::Result;
use fd_core::cache::{Model, SingleCache};
use fd_core::replay::Options;
use fd_core::trace::{Request, settle_by};
use fd_settings::Unused;
use serde::{Deserialize, Serialize};

use super::cardinality::CardinalityEstimate;
use super::classes::{Classes, Replayed, in_class, layout, unused_ttl};
use super::pack::carried_columns;
use super::packed::Packed;
use super::roles::{CACHED, FETCHED_BYTES};
use crate::ledger::{Ledger, ReplayCounts, ReplayId};
use crate::step::{Layout, Step, Task, carried_name};

/// Memory is reserved for so many at a time.
const REQUESTS_AT_ONCE: usize = 8192;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct CacheReplay {
    pub(super) replay: ReplayId,
    pub(super) options: Options,
    pub(super) model: Model,
    pub(super) cache_bytes: u64,
    pub(super) cardinality: CardinalityEstimate,
}

impl CacheReplay {
    pub(crate) const NAME: &str = "CacheReplayExec";
}

impl Replayed for SingleCache {
    fn memory_with(&self, more: usize) -> usize {
        self.memory_with(more)
    }
}

impl Step for CacheReplay {
    fn name(&self) -> &'static str {
        Self::NAME
    }

    fn detail(&self) -> String {
        format!("cache={}, size={}", self.model, self.cache_bytes)
    }

    fn schema(&self, input: &Schema) -> Result<SchemaRef> {
        let restored =
            |field: &Arc<Field>| Some(Field::clone(field).with_name(carried_name(field.name())?));
        let mut fields: Vec<_> = input.fields().iter().filter_map(restored).collect();
        fields.push(Field::new(CACHED, DataType::Boolean, true));
        fields.push(Field::new(FETCHED_BYTES, DataType::Int64, true));
        Ok(Arc::new(Schema::new(fields)))
    }

    fn layout(&self, input: &Schema) -> Result<Option<Layout>> {
        layout(input).map(Some)
    }

    fn replay(&self) -> Option<ReplayId> {
        Some(self.replay)
    }

    fn run(&self, task: &mut Task) -> Result<Ledger> {
        let mut caches = Classes::new("cache_replay", task, &self.options, &self.cardinality);
        let mut counts = ReplayCounts::default();
        // These are the rows of the latest millisecond. The next batch may have more, which sort among them.
        let mut pending: Vec<RecordBatch> = Vec::new();
        while let Some(batch) = task.next()? {
            counts.received += batch.num_rows() as u64;
            let latest = Packed::of(&batch)?.start_of_last_key();
            if latest > 0 {
                pending.push(batch.slice(0, latest));
                self.serve(&mut pending, &mut caches, task)?;
            }
            pending.push(batch.slice(latest, batch.num_rows() - latest));
        }
        self.serve(&mut pending, &mut caches, task)?;
        Ok(Ledger::of_replay(self.replay, counts))
    }

    fn review(&self, ledger: &Ledger) -> Result<Vec<Unused>> {
        Ok(unused_ttl(&self.options, self.replay, ledger))
    }
}

impl CacheReplay {
    /// Sends these rows on with their verdicts. No later row is simultaneous with one of them.
    fn serve(
        &self,
        pending: &mut Vec<RecordBatch>,
        caches: &mut Classes<SingleCache>,
        task: &Task,
    ) -> Result<()> {
        let Some(first) = pending.first() else { return Ok(()) };
        let batch = concat_batches(first.schema_ref(), &*pending)?;
        pending.clear();
        let packed = Packed::of(&batch)?;
        let carried = carried_columns(&batch);
        // Where equal requests are simultaneous, the rest of the row says which came first.
        let sort_column = |values: &ArrayRef| SortColumn { values: values.clone(), options: None };
        let by_content = LexicographicalComparator::try_new(
            &carried.iter().map(sort_column).collect::<Vec<_>>(),
        )?;

        let mut order = Vec::with_capacity(batch.num_rows());
        let mut verdicts = Vec::with_capacity(batch.num_rows());
        for ((group, class), ranges) in rows_by_class(&packed, batch.num_rows()) {
            caches.move_to(group)?;
            let start = |weight: NonZeroU64| {
                SingleCache::new(&self.model, self.cache_bytes, self.options.run_rules(), weight)
            };
            let mut rows: Vec<(Request, usize)> = Vec::new();
            for range in ranges {
                caches.of_rows(&packed, range.clone(), start)?;
                rows.extend(range.map(|row| (packed.request(row), row)));
            }
            settle_by(&mut rows, |(request, _)| request, |a, b| by_content.compare(a.1, b.1));
            for rows in rows.chunks(REQUESTS_AT_ONCE) {
                let requests: Vec<_> = rows.iter().map(|(request, _)| *request).collect();
                let cache = caches.reserve(&class, requests.len())?;
                cache.serve(&requests, &mut verdicts).map_err(|error| in_class(&class, error))?;
                order.extend(rows.iter().map(|(_, row)| *row as u64));
            }
        }
        let mut columns = take_arrays(&carried, &UInt64Array::from(order), None)?;
        let hits: BooleanArray =
            verdicts.iter().map(|verdict| Some(verdict.as_ref()?.is_hit)).collect();
        let fetched: Int64Array = verdicts
            .iter()
            .map(|verdict| Some(verdict.as_ref()?.fetched_bytes.cast_signed()))
            .collect();
        columns.extend([Arc::new(hits) as ArrayRef, Arc::new(fetched)]);
        task.send_columns(columns, batch.num_rows())
    }
}

/// Two names that share a hash have their rows mixed, so a class may have several ranges.
fn rows_by_class(packed: &Packed<'_>, rows: usize) -> BTreeMap<(u64, String), Vec<Range<usize>>> {
    let mut by_class: BTreeMap<_, Vec<_>> = BTreeMap::new();
    let mut start = 0;
    while start < rows {
        let range = packed.first_class(start..rows);
        by_class.entry((packed.group(start), packed.class(start))).or_default().push(range.clone());
        start = range.end;
    }
    by_class
}
