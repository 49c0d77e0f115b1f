//! The plan node that reads an earlier stage. Ballista's own holds each remote block whole in
//! memory, outside any limit, and would read a repeated block twice.

use std::fmt;
use std::sync::Arc;

use ballista_core::serde::scheduler::PartitionLocation;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::error::Result;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{
    DisplayAs, DisplayFormatType, ExecutionPlan, PhysicalExpr, PlanProperties,
};
use fd_udfs::failure;

use crate::shuffle::Reader;

pub(super) struct ReadShuffleExec {
    pub(super) reader: Reader,
    /// The stage that wrote the rows.
    pub(super) stage: u32,
    /// Every task of this stage gets all of them.
    pub(super) is_broadcast: bool,
    /// For each of its own partitions, the blocks to read.
    pub(super) partitions: Vec<Vec<PartitionLocation>>,
    pub(super) properties: Arc<PlanProperties>,
}

impl fmt::Debug for ReadShuffleExec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl DisplayAs for ReadShuffleExec {
    fn fmt_as(&self, _: DisplayFormatType, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl ExecutionPlan for ReadShuffleExec {
    fn name(&self) -> &str {
        "ReadShuffleExec"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        &self.properties
    }

    fn children(&self) -> Vec<&Arc<dyn ExecutionPlan>> {
        Vec::new()
    }

    fn with_new_children(
        self: Arc<Self>,
        _: Vec<Arc<dyn ExecutionPlan>>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        Ok(self)
    }

    fn apply_expressions(
        &self,
        _: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        Ok(TreeNodeRecursion::Continue)
    }

    fn execute(&self, partition: usize, _: Arc<TaskContext>) -> Result<SendableRecordBatchStream> {
        let locations =
            self.partitions.get(partition).ok_or_else(|| failure("no such shuffle partition"))?;
        let batches = self.reader.read(locations.clone());
        Ok(Box::pin(RecordBatchStreamAdapter::new(self.schema(), batches)))
    }
}
