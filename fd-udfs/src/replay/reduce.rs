//! The step above the sort. It streams each class's requests through a stack.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use datafusion::arrow::array::{AsArray, RecordBatch, StringArray};
use datafusion::arrow::datatypes::{ArrowPrimitiveType, Int64Type, Schema, SchemaRef, UInt64Type};
use datafusion::error::Result;
use datafusion::execution::memory_pool::{MemoryConsumer, MemoryReservation};
use datafusion::logical_expr::Operator;
use datafusion::physical_expr::expressions::{BinaryExpr, col, lit};
use fd_core::replay::{Options, Replay, Request, SIZE_LIMIT, TIME_BITS, TIME_LIMIT_MS};
use fd_core::text::quoted;
use fd_logs::SampleScales;
use serde::{Deserialize, Serialize};

use super::foresight::{limit_of, too_many_objects};
use super::output;
use super::pack::{HAS_VERDICT, HIT, MAY_GROW};
use crate::step::{Layout, Task, Work};
use crate::{Ledger, failure};

/// Few enough that they stay in the processor's cache.
const REQUESTS_AT_ONCE: usize = 2048;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct StackDistance {
    pub(super) options: Options,
    pub(super) scales: SampleScales,
    pub(super) exact: bool,
}

impl Work for StackDistance {
    fn name(&self) -> &'static str {
        "StackDistanceExec"
    }

    fn detail(&self) -> String {
        let Options { ties, prewarm_seconds, thinning, .. } = &self.options;
        format!("ties={ties:?}, prewarm={prewarm_seconds}, thin={thinning}")
    }

    fn schema(&self, _: &Schema) -> Result<SchemaRef> {
        output::schema(self.exact)
    }

    fn layout(&self, input: &Schema) -> Result<Option<Layout>> {
        let key = col("key", input)?;
        let class =
            BinaryExpr::new(key.clone(), Operator::BitwiseShiftRight, lit(u64::from(TIME_BITS)));
        Ok(Some(Layout { partition_by: Arc::new(class), sort_by: key }))
    }

    fn run(&self, task: &mut Task) -> Result<Ledger> {
        let memory = MemoryConsumer::new("StackDistance").register(task.context.memory_pool());
        let limit = limit_of(task.context.memory_pool().as_ref());
        let mut stacks = Stacks {
            step: self,
            group: 0,
            live: BTreeMap::new(),
            memory,
            limit,
            requests: Vec::new(),
            taken: 0,
        };
        while let Some(batch) = task.next()? {
            let packed = Packed::of(&batch)
                .ok_or_else(|| failure("the stack's input is not packed requests"))?;
            let mut start = 0;
            while start < batch.num_rows() {
                let group = packed.key[start] >> TIME_BITS;
                if group < stacks.group {
                    return Err(failure("requests reached the stack out of class order"));
                } else if group > stacks.group {
                    stacks.finish(task)?;
                    stacks.group = group;
                }
                let ahead = &packed.key[start..batch.num_rows().min(start + REQUESTS_AT_ONCE)];
                let end = start + ahead.iter().take_while(|key| *key >> TIME_BITS == group).count();
                stacks.push(&packed, start..end)?;
                start = end;
            }
        }
        stacks.finish(task)?;
        Ok(Ledger { taken: stacks.taken, ..Ledger::default() })
    }
}

/// The stacks of one value of the key's class bits: one, unless two names share a hash.
struct Stacks<'a> {
    step: &'a StackDistance,
    group: u64,
    live: BTreeMap<String, Replay>,
    memory: MemoryReservation,
    limit: u64,
    requests: Vec<Request>,
    taken: u64,
}

impl Stacks<'_> {
    fn push(&mut self, packed: &Packed<'_>, rows: Range<usize>) -> Result<()> {
        let Some(names) = packed.name else {
            return self.push_class(&self.group.to_string(), packed, rows);
        };
        let mut start = rows.start;
        while start < rows.end {
            let name = names.value(start);
            let end = (start..rows.end).find(|row| names.value(*row) != name).unwrap_or(rows.end);
            self.push_class(name, packed, start..end)?;
            start = end;
        }
        Ok(())
    }

    fn push_class(&mut self, class: &str, packed: &Packed<'_>, rows: Range<usize>) -> Result<()> {
        let others: usize = self
            .live
            .iter()
            .filter(|(name, _)| *name != class)
            .map(|(_, other)| other.memory_with(0))
            .sum();
        let replay =
            self.live.entry(class.to_owned()).or_insert_with(|| Replay::new(&self.step.options));
        let needed = others + replay.memory_with(rows.len());
        self.memory
            .try_resize(needed)
            .map_err(|_| too_many_objects(class, needed as u64, self.limit))?;
        self.requests.clear();
        self.requests.extend(rows.map(|row| packed.request(row)));
        self.taken += self.requests.len() as u64;
        replay
            .push(&mut self.requests)
            .map_err(|error| failure(format!("descriptor {}: {error}", quoted(class))))
    }

    fn finish(&mut self, task: &Task) -> Result<()> {
        for (class, replay) in std::mem::take(&mut self.live) {
            let outcome = replay.finish(self.step.scales.of(&class));
            if let Some(outcome) = outcome
                .map_err(|error| failure(format!("descriptor {}: {error}", quoted(&class))))?
            {
                task.send_columns(output::row(&class, &outcome, self.step.exact)?, 1)?;
            }
        }
        self.memory.free();
        Ok(())
    }
}

struct Packed<'a> {
    key: &'a [u64],
    id: &'a [u64],
    size: &'a [u64],
    bytes: Option<&'a [i64]>,
    tiebreak: Option<&'a [i64]>,
    serial: Option<&'a [i64]>,
    max_age: Option<&'a [i64]>,
    name: Option<&'a StringArray>,
}

impl<'a> Packed<'a> {
    fn of(batch: &'a RecordBatch) -> Option<Self> {
        fn values<'a, T: ArrowPrimitiveType>(
            batch: &'a RecordBatch,
            name: &str,
        ) -> Option<&'a [T::Native]> {
            Some(batch.column_by_name(name)?.as_primitive_opt::<T>()?.values())
        }
        let signed = |name| values::<Int64Type>(batch, name);
        Some(Self {
            key: values::<UInt64Type>(batch, "key")?,
            id: values::<UInt64Type>(batch, "id")?,
            size: values::<UInt64Type>(batch, "size")?,
            bytes: signed("bytes"),

            tiebreak: signed("tiebreak"),
            serial: signed("serial"),
            max_age: signed("max_age"),
            name: batch.column_by_name("name").and_then(|names| names.as_string_opt()),
        })
    }

    #[inline]
    fn request(&self, row: usize) -> Request {
        let flags = self.size[row];
        Request {
            time_ms: self.key[row] % TIME_LIMIT_MS,
            id: self.id[row],
            size: (flags % SIZE_LIMIT).cast_signed(),
            bytes: self.bytes.map_or(flags % SIZE_LIMIT, |values| values[row].cast_unsigned()),
            tiebreak: self.tiebreak.map_or(0, |values| values[row]),
            serial: self.serial.map_or(0, |values| values[row]),
            max_age: self.max_age.map_or(-1, |values| values[row]),
            hit: (flags & HAS_VERDICT != 0).then_some(flags & HIT != 0),
            may_grow: flags & MAY_GROW != 0,
        }
    }
}
