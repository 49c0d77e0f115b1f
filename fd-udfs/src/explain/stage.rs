//! The step that runs one of an explanation's [stages](Stage).

use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, AsArray, LargeBinaryArray, LargeStringArray};
use datafusion::arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use datafusion::error::Result;
use fd_core::explain::{ExplainError, ExplainSpec, Output, Stage, causes_of_rows};
use fd_core::post::Post;
use fd_core::trace::Shards;
use fd_report::Explained;
use serde::{Deserialize, Serialize};

use super::rows::{self, Joiner};
use crate::columns::named;
use crate::error::{failure, usage_error};
use crate::ledger::{Ledger, ReplayCounts, ReplayId};
use crate::parcels::{self, Inbox, PostOffice};
use crate::spool::Spool;
use crate::step::{Layout, Step, Task};

/// The one row of `cache_explain` has what `explain --json` prints, and the same for the command itself.
const JSON: &str = "explanation";
const PACKED: &str = "packed";

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct ExplainStage {
    pub(super) replay: ReplayId,
    pub(super) slots: usize,
    pub(super) spec: ExplainSpec,
    pub(super) stage: Stage,
    /// In `miss_causes`, it is an empty batch of the function's columns.
    pub(super) no_rows: Option<Vec<u8>>,
}

impl ExplainStage {
    pub(crate) const NAME: &str = "ExplainStageExec";

    fn is_last(&self) -> bool {
        self.spec.depth.stages().last() == Some(&self.stage)
    }

    fn activity(&self) -> &'static str {
        match self.stage {
            Stage::Groups => "finding the TTLs",
            Stage::Review | Stage::Fit => "finding how long each site keeps a copy",
            Stage::Causes | Stage::Finish => "giving each miss its cause, and trying cures",
        }
    }

    fn run_slot(&self, post: &dyn Post, office: &PostOffice, task: &Task) -> Result<()> {
        if self.is_last() && self.no_rows.is_some() {
            let mut joiner = Joiner::default();
            let sent = causes_of_rows(post, |causes, source| {
                joiner.send(causes, source, office, task).map_err(|error| office.stop(error))
            });
            return sent.map_err(|error| office.describe(error));
        }
        match self.stage.run(&self.spec, post) {
            Ok(None) => Ok(()),
            Ok(Some(output)) => send(&output, task),
            Err(ExplainError::Post(error)) => Err(office.describe(error)),
            Err(error @ (ExplainError::NoEffect { .. } | ExplainError::NoWarmPart)) => {
                Err(usage_error(error))
            }
            Err(error) => Err(failure(error)),
        }
    }
}

impl Step for ExplainStage {
    fn name(&self) -> &'static str {
        Self::NAME
    }

    fn detail(&self) -> String {
        format!("stage={:?}", self.stage)
    }

    fn schema(&self, _: &Schema) -> Result<SchemaRef> {
        if !self.is_last() {
            return Ok(parcels::schema());
        }
        if let Some(no_rows) = &self.no_rows {
            return Ok(rows::decode(no_rows)?.schema());
        }
        let fields = [(JSON, DataType::LargeUtf8), (PACKED, DataType::LargeBinary)];
        Ok(Schema::new(fields.map(|(name, kind)| Field::new(name, kind, true)).to_vec()).into())
    }

    fn layout(&self, input: &Schema) -> Result<Option<Layout>> {
        parcels::layout(input).map(Some)
    }

    fn replay(&self) -> Option<ReplayId> {
        Some(self.replay)
    }

    fn run(&self, task: &mut Task) -> Result<Ledger> {
        let inbox = Inbox::receive(self.stage.into(), task)?;
        let office = PostOffice::new(self.slots, 1, Shards::ONE, task)?;
        task.host.begin(self.activity());
        for route in inbox.routes() {
            self.run_slot(&office.post(Some((&inbox, route)), task), &office, task)?;
        }
        let counts = ReplayCounts {
            sent: office.close(task)?,
            received: inbox.received,
            ..ReplayCounts::default()
        };
        Ok(Ledger::of_replay(self.replay, counts))
    }
}

fn send(output: &Output, task: &Task) -> Result<()> {
    let json = match output {
        Output::Explanation(explanation) => {
            Some(Explained::new(explanation).json().map_err(failure)?)
        }
        Output::Fit(_) => None,
    };
    let packed = postcard::to_stdvec(output).map_err(failure)?;
    let columns: Vec<ArrayRef> = vec![
        Arc::new(LargeStringArray::from(vec![json])),
        Arc::new(LargeBinaryArray::from_iter_values([packed])),
    ];
    task.send_columns(columns, 1)
}

/// Reads the row of `cache_explain`.
pub fn explain_output(rows: &Spool) -> Result<Output> {
    for batch in rows.iter() {
        let batch = batch?;
        if let Some(packed) = named(&batch, PACKED)?
            .as_binary_opt::<i64>()
            .and_then(|rows| rows.iter().flatten().next())
        {
            return postcard::from_bytes(packed).map_err(failure);
        }
    }
    Err(failure("the job gave no explanation"))
}
