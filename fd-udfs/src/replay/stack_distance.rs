//! The step above the sort. It streams each class's requests through a replay.

use datafusion::arrow::datatypes::{Schema, SchemaRef};
use datafusion::error::Result;
use fd_core::replay::{MAX_BATCH_LEN, Options, Replay};
use fd_core::trace::{ReplayError, Request, TrueTotal};
use fd_settings::Unused;
use serde::{Deserialize, Serialize};

use super::cardinality::CardinalityEstimate;
use super::classes::{ByClass, Classes, Replayed, in_class, layout, layout_by_time, unused_ttl};
use super::outbox::Outbox;
use super::output::{self, Extent};
use super::packed::Packed;
use super::spilled_ties::{Arrival, for_each_batch};
use crate::ledger::{Ledger, ReplayCounts, ReplayId};
use crate::step::{Layout, Step, Task};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct StackDistance {
    pub(super) replay: ReplayId,
    pub(super) options: Options,
    /// Whether its rows have all that a run keeps, and not only the descriptor.
    pub(super) exact: bool,
    /// Whether a class with no counted request has a row too. A run needs its traffic.
    pub(super) is_for_run: bool,
    /// Whether the sort is divided by time, and not by class. Either gives the same rows.
    pub(super) sorts_by_time: bool,
    pub(super) cardinality: CardinalityEstimate,
}

impl StackDistance {
    pub(crate) const NAME: &str = "StackDistanceExec";

    fn extent(&self) -> Extent {
        if self.options.trials.is_some() {
            Extent::Agreements
        } else if self.exact {
            Extent::Run
        } else {
            Extent::Descriptor
        }
    }

    fn finish(&self, replays: ByClass<Replay>, outbox: &mut Outbox, task: &Task) -> Result<()> {
        for (class, (replay, provenance)) in replays {
            let outcome = replay.finish().map_err(|error| in_class(&class, error))?;
            if let Some(outcome) =
                outcome.filter(|outcome| self.is_for_run || outcome.descriptor.is_some())
            {
                let row = output::row(&class, outcome, provenance, self.extent())?;
                outbox.send(row, task)?;
            }
        }
        Ok(())
    }
}

impl Step for StackDistance {
    fn name(&self) -> &'static str {
        Self::NAME
    }

    fn detail(&self) -> String {
        format!("prewarm={}, thin={}", self.options.prewarm_seconds, self.options.thinning)
    }

    fn schema(&self, _: &Schema) -> Result<SchemaRef> {
        output::schema(self.extent())
    }

    fn layout(&self, input: &Schema) -> Result<Option<Layout>> {
        if self.sorts_by_time { layout_by_time(input) } else { layout(input) }.map(Some)
    }

    fn replay(&self) -> Option<ReplayId> {
        Some(self.replay)
    }

    fn run(&self, task: &mut Task) -> Result<Ledger> {
        let mut replays = Classes::new("stack_distance", task, &self.options, &self.cardinality);
        let mut counts = ReplayCounts::default();
        let mut requests = Vec::new();
        let mut outbox = Outbox::default();
        for_each_batch(task, |batch, arrival, task| {
            let packed = Packed::of(batch)?;
            let mut start = 0;
            while start < batch.num_rows() {
                let rows = packed.first_class(start..batch.num_rows().min(start + MAX_BATCH_LEN));
                self.finish(replays.move_to(packed.group(start))?, &mut outbox, task)?;
                let class = replays
                    .of_rows(&packed, rows.clone(), |weight| Replay::new(&self.options, weight))?;
                let replay = replays.reserve(&class, rows.len())?;
                packed.requests(rows.clone(), &mut requests);
                push(replay, packed.totals(rows.clone()), &mut requests, arrival)
                    .map_err(|error| in_class(&class, error))?;
                // What was pushed may oblige it to more, such as caches of further sizes.
                replays.reserve(&class, 0)?;
                counts.received += rows.len() as u64;
                start = rows.end;
            }
            Ok(())
        })?;
        self.finish(replays.take_all(), &mut outbox, task)?;
        outbox.flush(task)?;
        Ok(Ledger::of_replay(self.replay, counts))
    }

    fn review(&self, ledger: &Ledger) -> Result<Vec<Unused>> {
        Ok(unused_ttl(&self.options, self.replay, ledger))
    }
}

fn push(
    replay: &mut Replay,
    mut totals: impl Iterator<Item = TrueTotal>,
    requests: &mut [Request],
    arrival: Arrival,
) -> Result<(), ReplayError> {
    totals.try_for_each(|total| replay.push_total(&total))?;
    match arrival {
        Arrival::InAnyOrder => replay.push(requests),
        Arrival::Ranked(ties) => {
            requests.iter_mut().for_each(|request| request.ties = ties);
            replay.push_ranked(requests)
        }
    }
}

impl Replayed for Replay {
    fn memory_with(&self, more: usize) -> usize {
        self.memory_with(more)
    }
}
