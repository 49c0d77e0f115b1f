//! Our plan nodes as bytes, for a cluster.

use std::sync::Arc;

use ballista_core::serde::BallistaPhysicalExtensionCodec;
use datafusion::error::Result;
use datafusion::execution::TaskContext;
use datafusion::physical_plan::ExecutionPlan;
use datafusion_proto::physical_plan::{PhysicalExtensionCodec, PhysicalProtoConverterExtension};

use crate::failure;
use crate::step::StepExec;

/// No protobuf message starts with a zero, so Ballista's nodes cannot be taken for ours.
const MARK: &[u8] = b"\0footprint";

#[derive(Debug)]
pub struct Codec {
    ballista: Option<BallistaPhysicalExtensionCodec>,
}

impl Codec {
    /// For a submitted plan. Ballista's own nodes name paths and hosts, so it may have none.
    pub fn for_jobs() -> Self {
        Self { ballista: None }
    }

    /// For the stages that the scheduler cuts a plan into.
    pub fn for_tasks() -> Self {
        Self { ballista: Some(BallistaPhysicalExtensionCodec::default()) }
    }
}

impl PhysicalExtensionCodec for Codec {
    fn try_decode(
        &self,
        bytes: &[u8],
        inputs: &[Arc<dyn ExecutionPlan>],
        context: &TaskContext,
        converter: &dyn PhysicalProtoConverterExtension,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        match (bytes.strip_prefix(MARK), inputs, &self.ballista) {
            (Some(json), [input], _) => {
                StepExec::over(input.clone(), serde_json::from_slice(json).map_err(failure)?)
            }
            (None, _, Some(ballista)) => ballista.try_decode(bytes, inputs, context, converter),
            _ => Err(failure("the plan has a node that a job may not have")),
        }
    }

    fn try_encode(
        &self,
        node: Arc<dyn ExecutionPlan>,
        bytes: &mut Vec<u8>,
        converter: &dyn PhysicalProtoConverterExtension,
    ) -> Result<()> {
        match (node.downcast_ref::<StepExec>(), &self.ballista) {
            (Some(exec), _) => {
                bytes.extend(MARK);
                serde_json::to_writer(bytes, exec.step()).map_err(failure)
            }
            (None, Some(ballista)) => ballista.try_encode(node, bytes, converter),
            (None, None) => Err(failure(format!("{} cannot run on a cluster", node.name()))),
        }
    }
}
