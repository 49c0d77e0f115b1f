//! Steps as a logical plan node.

use std::cmp::Ordering;
use std::fmt;
use std::sync::Arc;

use async_trait::async_trait;
use datafusion::catalog::Session;
use datafusion::common::{DFSchema, DFSchemaRef};
use datafusion::error::Result;
use datafusion::execution::context::QueryPlanner;
use datafusion::logical_expr::physical_planning_context::PhysicalPlanningContext;
use datafusion::logical_expr::{
    Expr, Extension, LogicalPlan, UserDefinedLogicalNode, UserDefinedLogicalNodeCore,
};
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_planner::{DefaultPhysicalPlanner, ExtensionPlanner, PhysicalPlanner};

use super::{Step, StepExec};
use crate::failure;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct StepNode {
    name: &'static str,
    input: LogicalPlan,
    /// As JSON, which can be compared and hashed.
    steps: String,
    schema: DFSchemaRef,
}

pub(crate) fn with_steps(
    name: &'static str,
    input: LogicalPlan,
    steps: &[Step],
) -> Result<LogicalPlan> {
    let schema = steps
        .iter()
        .try_fold(input.schema().inner().clone(), |schema, step| step.work().schema(&schema))?;
    let steps = serde_json::to_string(steps).map_err(failure)?;
    let node = StepNode { name, input, steps, schema: DFSchema::try_from(schema)?.into() };
    Ok(LogicalPlan::Extension(Extension { node: Arc::new(node) }))
}

impl PartialOrd for StepNode {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        (&self.steps, &self.input).partial_cmp(&(&other.steps, &other.input))
    }
}

impl UserDefinedLogicalNodeCore for StepNode {
    fn name(&self) -> &str {
        self.name
    }

    fn inputs(&self) -> Vec<&LogicalPlan> {
        vec![&self.input]
    }

    fn schema(&self) -> &DFSchemaRef {
        &self.schema
    }

    fn expressions(&self) -> Vec<Expr> {
        Vec::new()
    }

    fn fmt_for_explain(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name)
    }

    fn with_exprs_and_inputs(&self, _: Vec<Expr>, mut inputs: Vec<LogicalPlan>) -> Result<Self> {
        Ok(Self {
            input: inputs.pop().ok_or_else(|| failure("a step needs an input"))?,
            ..self.clone()
        })
    }

    // Without an answer here, unused columns are not pruned below the node either.
    fn necessary_children_exprs(&self, _: &[usize]) -> Option<Vec<Vec<usize>>> {
        Some(vec![(0..self.input.schema().fields().len()).collect()])
    }
}

#[derive(Debug)]
pub(crate) struct StepPlanner;

#[async_trait]
impl QueryPlanner for StepPlanner {
    async fn create_physical_plan(
        &self,
        plan: &LogicalPlan,
        session: &dyn Session,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        DefaultPhysicalPlanner::with_extension_planners(vec![Arc::new(Self)])
            .create_physical_plan(plan, session)
            .await
    }
}

#[async_trait]
impl ExtensionPlanner for StepPlanner {
    async fn plan_extension(
        &self,
        _: &dyn PhysicalPlanner,
        node: &dyn UserDefinedLogicalNode,
        _: &[&LogicalPlan],
        inputs: &[Arc<dyn ExecutionPlan>],
        _: &dyn Session,
        _: &PhysicalPlanningContext,
    ) -> Result<Option<Arc<dyn ExecutionPlan>>> {
        let (Some(node), [input]) = (node.as_any().downcast_ref::<StepNode>(), inputs) else {
            return Ok(None);
        };
        let steps: Vec<Arc<Step>> = serde_json::from_str(&node.steps).map_err(failure)?;
        steps.into_iter().try_fold(input.clone(), StepExec::over).map(Some)
    }
}
