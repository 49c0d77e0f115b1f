//! Fits a task's plan, as Ballista made it, to this executor.

use std::collections::BTreeMap;
use std::sync::Arc;

use ballista_core::execution_plans::{ShuffleReaderExec, SortShuffleWriterExec};
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion::error::Result;
use datafusion::physical_plan::ExecutionPlan;

use super::read_shuffle::ReadShuffleExec;
use crate::rewrite::join_with_shared_left_side;
use crate::shuffle::{self, Reader};
use crate::wire::ShuffleInput;

type Plan = Arc<dyn ExecutionPlan>;

/// A shuffle writer may buffer this fraction of its task's memory.
const WRITER_SHARE: usize = 4;

/// Puts our shuffle reader in the place of Ballista's, and limits the writer's buffer.
pub(super) fn adapted(plan: Plan, reader: &Reader, memory: usize) -> Result<Plan> {
    let adapt = |node: Plan| {
        if let Some(stock) = node.downcast_ref::<ShuffleReaderExec>() {
            return Ok(Transformed::yes(our_reader(stock, reader)));
        }
        if let Some(writer) = node.downcast_ref::<SortShuffleWriterExec>() {
            return limited_writer(writer, memory / WRITER_SHARE).map(Transformed::yes);
        }
        Ok(Transformed::no(node))
    };
    plan.transform_up(adapt).data()
}

fn our_reader(stock: &ShuffleReaderExec, reader: &Reader) -> Plan {
    Arc::new(ReadShuffleExec {
        reader: reader.clone(),
        stage: stock.stage_id as u32,
        is_broadcast: stock.broadcast,
        partitions: stock.partition.iter().map(|locations| shuffle::newest(locations)).collect(),
        properties: stock.properties().clone(),
    })
}

fn limited_writer(writer: &SortShuffleWriterExec, limit: usize) -> Result<Plan> {
    let config = writer.config().clone();
    let limit = limit.min(config.memory_limit_per_task_bytes);
    Ok(Arc::new(SortShuffleWriterExec::try_new(
        writer.job_id().clone(),
        writer.stage_id(),
        writer.children()[0].clone(),
        String::new(),
        writer.shuffle_output_partitioning().clone(),
        config.with_memory_limit_per_task_bytes(limit),
    )?))
}

/// Every shuffle partition that an adapted plan is given to read.
pub(super) fn shuffle_inputs(plan: &Plan) -> Vec<ShuffleInput> {
    let mut inputs = Vec::new();
    collect_inputs(plan, false, &mut inputs);
    inputs
}

fn collect_inputs(node: &Plan, is_shared: bool, inputs: &mut Vec<ShuffleInput>) {
    if let Some(read) = node.downcast_ref::<ReadShuffleExec>() {
        let mut rows_by_partition = BTreeMap::new();
        for location in read.partitions.iter().flatten() {
            let partition = location.partition_id.partition_id;
            *rows_by_partition.entry(partition).or_default() += shuffle::rows(location);
        }
        let is_shared = is_shared || read.is_broadcast;
        for (partition, rows) in rows_by_partition {
            inputs.push(ShuffleInput { stage: read.stage, partition, rows, is_shared });
        }
    }
    let shares_left_side = join_with_shared_left_side(node.as_ref()).is_some();
    for (side, child) in node.children().into_iter().enumerate() {
        collect_inputs(child, is_shared || (shares_left_side && side == 0), inputs);
    }
}
