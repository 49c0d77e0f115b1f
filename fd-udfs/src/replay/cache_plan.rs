//! The steps above the sort in `cache_plan`: one that records each server, and one for each of the plan's later [stages](Stage).

use std::sync::Arc;

use datafusion::arrow::array::{Float64Array, LargeStringArray};
use datafusion::arrow::datatypes::{Schema, SchemaRef};
use datafusion::error::{DataFusionError, Result};
use fd_core::plan::{Census, Costed, Finished, PlanError, PlanSpec, Recorder, Stage};
use fd_core::replay::{Options, Outcome};
use fd_core::trace::{Provenance, Server};
use fd_report::Planned;
use fd_run::PlanRecord;
use fd_settings::Unused;
use serde::{Deserialize, Serialize};

use super::cardinality::CardinalityEstimate;
use super::classes::{self, unused_ttl};
use super::keep::File;
use super::kept_files;
use super::outbox::Outbox;
use super::output::{self, Extent, PLAN, nullable};
use super::replays::{Replays, replay_all};
use crate::descriptors::row::{self, NamedValues};
use crate::error::failure;
use crate::ledger::{Ledger, ReplayCounts, ReplayId};
use crate::parcels::{self, Inbox, PostOffice};
use crate::step::{Layout, Spread, Step, Task};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct RecordEdges {
    pub(super) replay: ReplayId,
    pub(super) options: Options,
    pub(super) cardinality: CardinalityEstimate,
    pub(super) slots: usize,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct CachePlan {
    pub(super) replay: ReplayId,
    pub(super) options: Options,
    pub(super) spec: PlanSpec,
    pub(super) stage: Stage,
    pub(super) slots: usize,
    /// On a cluster each slot has a memory pool of its own.
    pub(super) slots_in_a_pool: usize,
}

impl RecordEdges {
    pub(crate) const NAME: &str = "RecordEdgesExec";
}

impl Step for RecordEdges {
    fn name(&self) -> &'static str {
        Self::NAME
    }

    fn detail(&self) -> String {
        format!("shards={}", self.options.shards.count())
    }

    fn schema(&self, _: &Schema) -> Result<SchemaRef> {
        Ok(parcels::schema())
    }

    fn layout(&self, input: &Schema) -> Result<Option<Layout>> {
        classes::layout(input).map(Some)
    }

    fn replay(&self) -> Option<ReplayId> {
        Some(self.replay)
    }

    fn run(&self, task: &mut Task) -> Result<Ledger> {
        let office = PostOffice::new(self.slots, 1, self.options.shards, task)?;
        let mut recorders = Recorders { office, census: Census::default() };
        let received = replay_all(&mut recorders, &self.options, &self.cardinality, None, task)?;
        let Recorders { office, census } = recorders;
        census.send(&office.post(None, task)).map_err(|error| described(error, &office))?;
        let sent = office.close(task)?;
        Ok(Ledger::of_replay(
            self.replay,
            ReplayCounts { sent, received, ..ReplayCounts::default() },
        ))
    }

    fn review(&self, ledger: &Ledger) -> Result<Vec<Unused>> {
        Ok(unused_ttl(&self.options, self.replay, ledger))
    }
}

struct Recorders {
    office: PostOffice,
    census: Census,
}

impl Replays for Recorders {
    type Each = Recorder;
    const FUNCTION: &'static str = "cache_plan";

    fn after_push(&mut self, recorder: &mut Recorder, task: &Task) -> Result<()> {
        recorder
            .send_lines(&self.office.post(None, task))
            .map_err(|error| described(error, &self.office))
    }

    fn finish(&mut self, _: Server, recorder: Recorder, _: Provenance, task: &Task) -> Result<()> {
        recorder
            .finish(&mut self.census, &self.office.post(None, task))
            .map_err(|error| described(error, &self.office))
    }

    fn keep(&mut self, file: File, task: &Task) -> Result<()> {
        kept_files::post(file, self.office.sender(), task)
    }
}

impl CachePlan {
    pub(crate) const NAME: &str = "CachePlanExec";

    fn activity(&self) -> &'static str {
        match self.stage {
            Stage::Sample => "drawing a sample",
            Stage::Search => "searching for designs",
            Stage::Edges => "replaying the edges of the best designs",
            Stage::Parent => "replaying their parents",
            Stage::Choose => "pricing them",
            Stage::Failures => "replaying the losses of sites and servers",
            Stage::Finish => "writing the plan",
        }
    }
}

impl Step for CachePlan {
    fn name(&self) -> &'static str {
        Self::NAME
    }

    fn detail(&self) -> String {
        format!("stage={:?}, edge={}, goal={:?}", self.stage, self.spec.edge, self.spec.goal)
    }

    fn schema(&self, _: &Schema) -> Result<SchemaRef> {
        if self.stage != Stage::Finish {
            return Ok(parcels::schema());
        }
        let row = edge_row("", Outcome::default(), Provenance::default(), None, None)?;
        Ok(kept_files::schema(row::schema_of(row), &self.options))
    }

    fn layout(&self, input: &Schema) -> Result<Option<Layout>> {
        match self.stage {
            Stage::Finish => Ok(Some(Layout { spread: Spread::Single, sort_by: None })),
            _ => parcels::layout(input).map(Some),
        }
    }

    fn replay(&self) -> Option<ReplayId> {
        Some(self.replay)
    }

    fn run(&self, task: &mut Task) -> Result<Ledger> {
        let inbox = Inbox::receive(self.stage as u8, task)?;
        let office = PostOffice::new(self.slots, self.slots_in_a_pool, self.options.shards, task)?;
        task.host.begin(self.activity());
        kept_files::forward(&inbox, task)?;
        for route in inbox.routes() {
            let post = office.post(Some((&inbox, route)), task);
            let finished = self.stage.run(&self.options, &self.spec, &post);
            if let Some(finished) = finished.map_err(|error| described(error, &office))? {
                send_rows(&finished, &office, task)?;
            }
        }
        let counts = ReplayCounts {
            sent: office.close(task)?,
            received: inbox.received,
            ..ReplayCounts::default()
        };
        Ok(Ledger::of_replay(self.replay, counts))
    }
}

fn described(error: PlanError, office: &PostOffice) -> DataFusionError {
    match error {
        PlanError::Post(error) => office.describe(error),
        other => failure(other),
    }
}

fn send_rows(finished: &Finished<'_>, office: &PostOffice, task: &Task) -> Result<()> {
    let Finished { plan, provenance, .. } = finished;
    if !plan.best.meets_goal {
        return Err(failure(Planned::new(plan).out_of_reach()));
    }
    let mut json = Some(serde_json::to_string(&PlanRecord::to_store(plan)).map_err(failure)?);
    let mut outbox = Outbox::default();
    for edge in plan.best.edges.keys() {
        let outcome = finished.outcome_of(edge).map_err(|error| described(error, office))?;
        outbox.send(edge_row(edge, outcome, *provenance, Some(&plan.best), json.take())?, task)?;
    }
    outbox.flush(task)
}

/// The edge's row of a run, and its part in the design. Only the first row has the whole plan.
fn edge_row(
    class: &str,
    outcome: Outcome,
    provenance: Provenance,
    design: Option<&Costed>,
    plan: Option<String>,
) -> Result<NamedValues> {
    let mut values = output::row(class, outcome, provenance, Extent::Run)?;
    let cache_bytes = design.and_then(|design| design.edges.get(class)).copied();
    let monthly_cost = design.map_or(0.0, Costed::monthly_cost);
    values.extend([
        row::number("cache_bytes", cache_bytes.unwrap_or(0)),
        row::number("parent_bytes", design.map_or(0, |design| design.parent_bytes)),
        row::value("monthly_cost", Arc::new(Float64Array::from(vec![monthly_cost]))),
        nullable(PLAN, Arc::new(LargeStringArray::from(vec![plan]))),
    ]);
    Ok(values)
}
