//! The conservation check: every file is read once, and every request that enters the shuffle
//! reaches a stack once.

use std::sync::Arc;

use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::error::Result;
use datafusion::physical_plan::{ExecutionPlan, ExecutionPlanProperties};
use fd_logs::Tally;
use serde::{Deserialize, Serialize};

use crate::failure;
use crate::step::{Step, StepExec};

/// A partition adds to it only when it has run to its end.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Ledger {
    pub tally: Tally,
    /// Partitions of our own plan nodes.
    pub finished: usize,
    /// Requests, counted just below the shuffle.
    pub sent: u64,
    /// Requests, counted as they reach a stack.
    pub taken: u64,
}

impl Ledger {
    pub fn merge(&mut self, other: Self) {
        self.tally.merge(other.tally);
        self.finished += other.finished;
        self.sent += other.sent;
        self.taken += other.taken;
    }

    pub(crate) fn check(&self, plan: &Arc<dyn ExecutionPlan>) -> Result<()> {
        let (mut planned, mut may_stop_early) = (0, false);
        plan.apply(|node| {
            // Limits and joins may leave an input unread.
            may_stop_early |= node.fetch().is_some() || node.name().contains("Join");
            if let Some(exec) = node.downcast_ref::<StepExec>() {
                planned += node.output_partitioning().partition_count();
                if let Step::ParseLogs(scan) = exec.step() {
                    self.tally.check_malformed(scan.rules.max_malformed).map_err(failure)?;
                }
            }
            Ok(TreeNodeRecursion::Continue)
        })?;
        let Self { finished, sent, taken, .. } = *self;
        if (finished == planned && sent == taken) || (may_stop_early && finished < planned) {
            return Ok(());
        }
        Err(failure(format!(
            "the conservation check failed, so no result is given: {sent} requests entered the shuffle and \
             {taken} reached a stack; {finished} of {planned} partitions finished"
        )))
    }
}
