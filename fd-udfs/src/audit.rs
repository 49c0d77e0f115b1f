//! The conservation check: each partition of each of our steps runs to its end, and each request that
//! enters a shuffle reaches a stack once.
//!
//! A limit or a join may rightly leave part of its input unread. So a probe is put on each such
//! input, and an unfinished partition is excused only if a probe above it saw the reading stop. Where
//! the input was read to its end, everything below must have finished.

use std::collections::BTreeSet;
use std::fmt;
use std::sync::{Arc, Mutex, PoisonError};
use std::task::Poll;

use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::error::Result;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_plan::aggregates::AggregateExec;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::union::{InterleaveExec, UnionExec};
use datafusion::physical_plan::{
    DisplayAs, DisplayFormatType, ExecutionPlan, ExecutionPlanProperties, PhysicalExpr,
    PlanProperties, replace_children_if_necessary,
};
use futures::{StreamExt, stream};

use crate::error::failure;
use crate::ledger::{Ledger, ReplayCounts};
use crate::step::{StepExec, steps_in};

type Plan = Arc<dyn ExecutionPlan>;

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("the conservation check failed, so no result is given: {0}")]
pub(crate) struct NotConserved(Loss);

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
enum Loss {
    #[error("{accounted} of {planned} partitions are accounted for")]
    Partitions { accounted: usize, planned: usize },
    #[error("{sent} requests entered the shuffle and {received} reached a stack")]
    Requests { sent: u64, received: u64 },
}

/// Watches what one process runs: a whole query, or one task of it.
pub struct Audit {
    plan: Plan,
}

impl Audit {
    pub fn new(plan: Plan) -> Result<Self> {
        Ok(Self { plan: plan.transform_up(with_probes)?.data })
    }

    /// The plan to run.
    pub fn plan(&self) -> Plan {
        self.plan.clone()
    }

    /// What its steps counted, once it has run.
    pub fn ledger(&self) -> Ledger {
        let mut ledger = Ledger::default();
        collect(&self.plan, false, &mut ledger);
        ledger
    }
}

/// Checks the sum of all the ledgers of a query against its plan.
pub(crate) fn check(plan: &Plan, ledger: &Ledger) -> Result<(), NotConserved> {
    let planned = steps_in(plan).iter().map(|step| step.partitions()).sum();
    let accounted = ledger.finished + ledger.unneeded;
    if accounted != planned {
        return Err(NotConserved(Loss::Partitions { accounted, planned }));
    }
    for &ReplayCounts { sent, received, is_cut_short, .. } in ledger.replays.values() {
        if sent != received && !is_cut_short {
            return Err(NotConserved(Loss::Requests { sent, received }));
        }
    }
    Ok(())
}

fn collect(node: &Plan, mut is_excused: bool, ledger: &mut Ledger) {
    if let Some(probe) = node.downcast_ref::<ProbeExec>() {
        is_excused = !probe.was_read_to_end();
    }
    if let Some(exec) = node.downcast_ref::<StepExec>() {
        let finished = exec.finished_partitions();
        let unfinished = exec.partitions().saturating_sub(finished.len());
        ledger.finished += finished.len();
        finished.into_iter().for_each(|of_partition| ledger.merge(of_partition));
        if is_excused && unfinished > 0 {
            ledger.unneeded += unfinished;
            if let Some(replay) = exec.step().replay() {
                ledger.replays.entry(replay).or_default().is_cut_short = true;
            }
        }
        // A sort gives nothing until it has read everything.
        if exec.has_had_sorted_input() {
            is_excused = false;
        }
    }
    for child in node.children() {
        collect(child, is_excused, ledger);
    }
}

fn with_probes(node: Plan) -> Result<Transformed<Plan>> {
    if !may_stop_reading(&node) {
        return Ok(Transformed::no(node));
    }
    let probed = |input: &Plan| -> Plan {
        if steps_in(input).is_empty() {
            return input.clone();
        }
        Arc::new(ProbeExec { input: input.clone(), ended: Arc::default() })
    };
    let inputs = node.children().into_iter().map(probed).collect();
    replace_children_if_necessary(node, inputs).map(Transformed::yes)
}

/// A node that is wrongly left out here fails a job that was right. It never passes one that was wrong.
fn may_stop_reading(node: &Plan) -> bool {
    let is_union = node.is::<UnionExec>() || node.is::<InterleaveExec>();
    let is_join = node.children().len() > 1 && !is_union;
    let aggregate = node.downcast_ref::<AggregateExec>();
    let limits_its_groups = aggregate.is_some_and(|node| node.limit_options().is_some());
    node.fetch().is_some() || is_join || limits_its_groups
}

/// Passes its input on, and notes which partitions were read to their end.
#[derive(Debug)]
struct ProbeExec {
    input: Plan,
    ended: Arc<Mutex<BTreeSet<usize>>>,
}

impl ProbeExec {
    fn was_read_to_end(&self) -> bool {
        let ended = self.ended.lock().unwrap_or_else(PoisonError::into_inner);
        ended.len() == self.input.output_partitioning().partition_count()
    }
}

impl DisplayAs for ProbeExec {
    fn fmt_as(&self, _: DisplayFormatType, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl ExecutionPlan for ProbeExec {
    fn name(&self) -> &str {
        "ProbeExec"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        self.input.properties()
    }

    fn children(&self) -> Vec<&Plan> {
        vec![&self.input]
    }

    fn with_new_children(self: Arc<Self>, mut children: Vec<Plan>) -> Result<Plan> {
        let input = children.pop().ok_or_else(|| failure("a probe needs an input"))?;
        Ok(Arc::new(Self { input, ended: self.ended.clone() }))
    }

    fn apply_expressions(
        &self,
        _: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        Ok(TreeNodeRecursion::Continue)
    }

    fn execute(
        &self,
        partition: usize,
        context: Arc<TaskContext>,
    ) -> Result<SendableRecordBatchStream> {
        let ended = self.ended.clone();
        let note_the_end = stream::poll_fn(move |_| {
            ended.lock().unwrap_or_else(PoisonError::into_inner).insert(partition);
            Poll::Ready(None)
        });
        let batches = self.input.execute(partition, context)?.chain(note_the_end);
        Ok(Box::pin(RecordBatchStreamAdapter::new(self.schema(), batches)))
    }
}
