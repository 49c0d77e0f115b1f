//! The step above the sort. It puts simultaneous lines in order, and gives all to a [`Recorder`].

use datafusion::arrow::array::{AsArray, BinaryArray, RecordBatch, UInt64Array};
use datafusion::arrow::compute::{concat_batches, take_record_batch};
use datafusion::arrow::datatypes::{Schema, SchemaRef, UInt64Type};
use datafusion::error::Result;
use datafusion::execution::memory_pool::MemoryConsumer;
use datafusion::physical_expr::expressions::col;
use fd_core::explain::{Depth, ExplainSpec, Recorder};
use fd_core::trace::Shards;
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::pack::{KEY, LINE};
use super::rows;
use crate::columns::named;
use crate::error::failure;
use crate::ledger::{Ledger, ReplayCounts, ReplayId};
use crate::parcels::{self, PostOffice};
use crate::step::{Layout, Step, Task, carried_name};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct RecordLines {
    pub(super) replay: ReplayId,
    pub(super) slots: usize,
    pub(super) spec: ExplainSpec,
}

impl RecordLines {
    pub(crate) const NAME: &str = "RecordLinesExec";
}

fn keys_and_lines(batch: &RecordBatch) -> Result<(&[u64], &BinaryArray)> {
    let keys = named(batch, KEY)?.as_primitive_opt::<UInt64Type>();
    let both = keys.zip(named(batch, LINE)?.as_binary_opt());
    both.map(|(keys, lines)| (&keys.values()[..], lines))
        .ok_or_else(|| failure("a step's input is not packed lines"))
}

impl Step for RecordLines {
    fn name(&self) -> &'static str {
        Self::NAME
    }

    fn detail(&self) -> String {
        format!("depth={:?}", self.spec.depth)
    }

    fn schema(&self, _: &Schema) -> Result<SchemaRef> {
        Ok(parcels::schema())
    }

    fn layout(&self, input: &Schema) -> Result<Option<Layout>> {
        Ok(Some(Layout { sort_by: Some(col(KEY, input)?), ..parcels::layout(input)? }))
    }

    fn replay(&self) -> Option<ReplayId> {
        Some(self.replay)
    }

    fn run(&self, task: &mut Task) -> Result<Ledger> {
        let office = PostOffice::new(self.slots, 1, Shards::ONE, task)?;
        let mut recorder = Recorder::new(&self.spec);
        let memory = MemoryConsumer::new("simultaneous lines").register(task.context.memory_pool());
        let mut received = 0;
        // These all have one key, and the next batch may have more that sort among them.
        let mut tied: Vec<RecordBatch> = Vec::new();
        let mut tied_key = None;
        while let Some(batch) = task.next()? {
            received += batch.num_rows() as u64;
            let (keys, _) = keys_and_lines(&batch)?;
            let first_later = keys.partition_point(|key| Some(*key) == tied_key);
            tied.push(batch.slice(0, first_later));
            if first_later == keys.len() {
                memory.try_grow(2 * batch.get_array_memory_size())?;
                continue;
            }
            let first_of_last = keys.partition_point(|key| Some(key) < keys.last());
            self.record(&concat_batches(batch.schema_ref(), &tied)?, &mut recorder, &office, task)?;
            self.record(
                &batch.slice(first_later, first_of_last - first_later),
                &mut recorder,
                &office,
                task,
            )?;
            tied = vec![batch.slice(first_of_last, keys.len() - first_of_last)];
            tied_key = keys.last().copied();
            memory.free();
        }
        if let Some(first) = tied.first() {
            self.record(&concat_batches(first.schema_ref(), &tied)?, &mut recorder, &office, task)?;
        }
        recorder.finish(&office.post(None, task)).map_err(|error| office.describe(error))?;
        let counts =
            ReplayCounts { sent: office.close(task)?, received, ..ReplayCounts::default() };
        Ok(Ledger::of_replay(self.replay, counts))
    }
}

impl RecordLines {
    /// No other batch has any of this one's keys.
    fn record(
        &self,
        batch: &RecordBatch,
        recorder: &mut Recorder,
        office: &PostOffice,
        task: &Task,
    ) -> Result<()> {
        let (keys, lines) = keys_and_lines(batch)?;
        let mut order = (0..keys.len()).collect_vec();
        for tied in order.chunk_by_mut(|a, b| keys[*a] == keys[*b]).filter(|tied| tied.len() > 1) {
            tied.sort_unstable_by_key(|row| lines.value(*row));
        }
        let post = office.post(None, task);
        for row in &order {
            recorder
                .push(keys[*row], lines.value(*row), &post)
                .map_err(|error| office.describe(error))?;
        }
        let of_lines = &order[keys.partition_point(|key| *key == 0)..];
        if self.spec.depth != Depth::Rows || of_lines.is_empty() {
            return task.check_wanted();
        }
        // The key goes too, since a batch with no columns would not know its length.
        let is_sent = |name: &str| name == KEY || carried_name(name).is_some();
        let sent = batch.project(
            &batch
                .schema_ref()
                .fields()
                .iter()
                .positions(|field| is_sent(field.name()))
                .collect_vec(),
        )?;
        let own = take_record_batch(
            &sent,
            &UInt64Array::from_iter_values(of_lines.iter().map(|row| *row as u64)),
        )?;
        recorder.send_rows(&rows::encode(&own)?, &post).map_err(|error| office.describe(error))
    }
}
