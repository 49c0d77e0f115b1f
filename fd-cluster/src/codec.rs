//! Plans as bytes: our steps, and around them Ballista's own nodes.

use std::sync::Arc;

use ballista_core::serde::BallistaPhysicalExtensionCodec;
use datafusion::error::Result;
use datafusion::execution::TaskContext;
use datafusion::physical_plan::ExecutionPlan;
use datafusion_proto::physical_plan::{PhysicalExtensionCodec, PhysicalProtoConverterExtension};
use fd_udfs::{decode_step, encode_step, failure};

/// No protobuf message starts with a zero, so Ballista's nodes cannot be taken for ours.
const MARK: &[u8] = b"\0footprint";

#[derive(Debug)]
pub(crate) struct Codec {
    ballista: Option<BallistaPhysicalExtensionCodec>,
}

impl Codec {
    /// For a submitted plan. Ballista's own nodes name paths and hosts, so it may have none.
    pub(crate) fn for_jobs() -> Self {
        Self { ballista: None }
    }

    /// For the stages that the scheduler cuts a plan into.
    pub(crate) fn for_tasks() -> Self {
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
            (Some(step), [input], _) => decode_step(step, input.clone()),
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
        match (encode_step(&node), &self.ballista) {
            (Some(step), _) => {
                bytes.extend(MARK);
                bytes.extend(step?);
                Ok(())
            }
            (None, Some(ballista)) => ballista.try_encode(node, bytes, converter),
            (None, None) => Err(failure(format!("{} cannot run on a cluster", node.name()))),
        }
    }
}
