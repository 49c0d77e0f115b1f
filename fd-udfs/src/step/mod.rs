//! Our plan nodes. Each is a [`Step`]: plain data that says what to do to one partition's batches.
//! One logical node and one physical node carry them all.

mod exec;
mod logical;
pub(crate) mod slices;
mod thread;

use std::sync::Arc;

use datafusion::arrow::datatypes::{Schema, SchemaRef};
use datafusion::error::Result;
use datafusion::physical_expr::PhysicalExpr;
use serde::{Deserialize, Serialize};

pub(crate) use exec::StepExec;
pub(crate) use logical::{StepPlanner, with_steps};
pub(crate) use thread::Task;

use crate::Ledger;
use crate::descriptors::{Flatten, ReadStdtime};
use crate::logs::ParseLogs;
use crate::replay::{Pack, StackDistance};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum Step {
    ParseLogs(ParseLogs),
    Pack(Pack),
    StackDistance(StackDistance),
    ReadStdtime(ReadStdtime),
    Flatten(Flatten),
}

pub(crate) trait Work {
    fn name(&self) -> &'static str;

    /// What `EXPLAIN` shows after the name.
    fn detail(&self) -> String;

    fn schema(&self, input: &Schema) -> Result<SchemaRef>;

    fn layout(&self, _input: &Schema) -> Result<Option<Layout>> {
        Ok(None)
    }

    /// Runs one partition, on a thread of its own.
    fn run(&self, task: &mut Task) -> Result<Ledger>;
}

/// How a step needs its input. The planner adds the repartition and the sort.
#[derive(Clone, Debug)]
pub(crate) struct Layout {
    pub(crate) partition_by: Arc<dyn PhysicalExpr>,
    pub(crate) sort_by: Arc<dyn PhysicalExpr>,
}

impl Step {
    fn work(&self) -> &dyn Work {
        match self {
            Self::ParseLogs(work) => work,
            Self::Pack(work) => work,
            Self::StackDistance(work) => work,
            Self::ReadStdtime(work) => work,
            Self::Flatten(work) => work,
        }
    }
}
