//! The step above the sort. It streams each class's requests through a replay.

use std::collections::BTreeMap;
use std::num::NonZeroU64;
use std::ops::Range;
use std::sync::Arc;

use datafusion::arrow::datatypes::{Schema, SchemaRef};
use datafusion::error::{DataFusionError, Result};
use datafusion::execution::memory_pool::{MemoryConsumer, MemoryReservation};
use datafusion::logical_expr::Operator;
use datafusion::physical_expr::expressions::{BinaryExpr, col, lit};
use fd_core::replay::{Options, Replay, ReplayError, Request, TIME_BITS};
use fd_core::text::quoted;
use fd_run::Stream;
use fd_settings::Unused;
use serde::{Deserialize, Serialize};

use super::cardinality::{limit_of, too_many_objects};
use super::output::{self, Provenance};
use super::packed::{self, Packed};
use crate::error::failure;
use crate::ledger::{Ledger, ReplayCounts, ReplayId};
use crate::step::{Layout, Step, Task};

/// Few enough that they stay in the processor's cache.
const REQUESTS_AT_ONCE: usize = 2048;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct StackDistance {
    pub(super) replay: ReplayId,
    pub(super) options: Options,
    /// Whether its rows have all that a run keeps, and not only the descriptor.
    pub(super) exact: bool,
}

impl StackDistance {
    pub(crate) const NAME: &str = "StackDistanceExec";
}

impl Step for StackDistance {
    fn name(&self) -> &'static str {
        Self::NAME
    }

    fn detail(&self) -> String {
        format!("prewarm={}, thin={}", self.options.prewarm_seconds, self.options.thinning)
    }

    fn schema(&self, _: &Schema) -> Result<SchemaRef> {
        output::schema(self.exact)
    }

    fn layout(&self, input: &Schema) -> Result<Option<Layout>> {
        let key = col(packed::KEY, input)?;
        let time_bits = lit(u64::from(TIME_BITS));
        let class = BinaryExpr::new(key.clone(), Operator::BitwiseShiftRight, time_bits);
        Ok(Some(Layout { partition_by: Arc::new(class), sort_by: key }))
    }

    fn replay(&self) -> Option<ReplayId> {
        Some(self.replay)
    }

    fn run(&self, task: &mut Task) -> Result<Ledger> {
        let mut replays = Replays::new(self, task);
        let mut counts = ReplayCounts::default();
        while let Some(batch) = task.next()? {
            let packed = Packed::of(&batch)
                .ok_or_else(|| failure("the stack's input is not packed requests"))?;
            let mut start = 0;
            while start < batch.num_rows() {
                let rows =
                    packed.first_class(start..batch.num_rows().min(start + REQUESTS_AT_ONCE));
                replays.move_to(packed.group(start), task)?;
                replays.push(&packed, rows.clone())?;
                counts.received += rows.len() as u64;
                start = rows.end;
            }
        }
        replays.finish(task)?;
        Ok(Ledger::of_replay(self.replay, counts))
    }

    fn review(&self, ledger: &Ledger) -> Result<Vec<Unused>> {
        let counts = ledger.replays.get(&self.replay).copied().unwrap_or_default();
        let has_no_ttl = counts.sent > 0 && counts.sent_with_ttl == 0;
        if self.options.ttl && has_no_ttl && !counts.is_cut_short {
            return Ok(vec![Unused::new("ttl", "here, since no request has a TTL")]);
        }
        Ok(Vec::new())
    }
}

/// The replays of one value of the key's class bits: one, unless two names share a hash.
struct Replays<'a> {
    step: &'a StackDistance,
    group: u64,
    by_class: BTreeMap<String, (Replay, Provenance)>,
    memory: MemoryReservation,
    memory_limit: u64,
    /// Kept between calls for its capacity.
    requests: Vec<Request>,
}

impl<'a> Replays<'a> {
    fn new(step: &'a StackDistance, task: &Task) -> Self {
        let pool = task.context.memory_pool();
        Self {
            step,
            group: 0,
            by_class: BTreeMap::new(),
            memory: MemoryConsumer::new("StackDistance").register(pool),
            memory_limit: limit_of(pool.as_ref()),
            requests: Vec::new(),
        }
    }

    /// Finishes the classes of an earlier group.
    fn move_to(&mut self, group: u64, task: &Task) -> Result<()> {
        if group < self.group {
            return Err(failure("requests reached the stack out of class order"));
        }
        if group > self.group {
            self.finish(task)?;
            self.group = group;
        }
        Ok(())
    }

    /// The rows all have one class.
    fn push(&mut self, packed: &Packed<'_>, rows: Range<usize>) -> Result<()> {
        let class = packed.class(rows.start);
        let provenance = provenance(packed, rows.clone(), &class)?;
        let others = self.by_class.iter().filter(|(name, _)| **name != class);
        let held_by_others: usize = others.map(|(_, (other, _))| other.memory_with(0)).sum();
        let new = || (Replay::new(&self.step.options), provenance);
        let (replay, earlier) = self.by_class.entry(class.clone()).or_insert_with(new);
        if earlier.stream != provenance.stream {
            return Err(two_streams(&class));
        }
        if earlier.sample_weight != provenance.sample_weight {
            return Err(two_weights(&class));
        }

        let needed = held_by_others + replay.memory_with(rows.len());
        if self.memory.try_resize(needed).is_err() {
            return Err(too_many_objects(&class, needed as u64, self.memory_limit));
        }
        self.requests.clear();
        self.requests.extend(rows.map(|row| packed.request(row)));
        replay.push(&mut self.requests).map_err(|error| in_class(&class, error))
    }

    fn finish(&mut self, task: &Task) -> Result<()> {
        for (class, (replay, provenance)) in std::mem::take(&mut self.by_class) {
            let weight = provenance.sample_weight.unwrap_or(NonZeroU64::MIN);
            // A class with no counted request has no descriptor.
            if let Some(outcome) = replay.finish(weight).map_err(|error| in_class(&class, error))? {
                let row = output::row(&class, outcome, provenance, self.step.exact)?;
                task.send_columns(row.into_iter().map(|(_, value)| value).collect(), 1)?;
            }
        }
        self.memory.free();
        Ok(())
    }
}

fn provenance(packed: &Packed<'_>, rows: Range<usize>, class: &str) -> Result<Provenance> {
    let is_miss = packed.is_miss(rows.clone()).ok_or_else(|| two_streams(class))?;
    let weight = packed.weight(rows).ok_or_else(|| two_weights(class))?;
    Ok(Provenance {
        stream: if is_miss { Stream::Miss } else { Stream::Served },
        sample_weight: NonZeroU64::new(weight.unsigned_abs()),
    })
}

fn two_streams(class: &str) -> DataFusionError {
    failure(format!(
        "stack_distance: the class {} has rows of two streams, so each miss would count twice; \
         keep them apart, as the class column of cdn_logs does",
        quoted(class)
    ))
}

fn two_weights(class: &str) -> DataFusionError {
    failure(format!(
        "stack_distance: the class {} has rows that are sampled at different rates",
        quoted(class)
    ))
}

fn in_class(class: &str, error: ReplayError) -> DataFusionError {
    failure(format!("descriptor {}: {error}", quoted(class)))
}
