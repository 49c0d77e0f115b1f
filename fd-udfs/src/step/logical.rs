//! Steps as a logical plan node.

use std::cmp::Ordering;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use async_trait::async_trait;
use datafusion::catalog::Session;
use datafusion::common::tree_node::Transformed;
use datafusion::common::{DFSchema, DFSchemaRef};
use datafusion::error::Result;
use datafusion::execution::context::QueryPlanner;
use datafusion::logical_expr::physical_planning_context::PhysicalPlanningContext;
use datafusion::logical_expr::{
    Expr, Extension, FetchType, LogicalPlan, LogicalPlanBuilder, SkipType, UserDefinedLogicalNode,
    UserDefinedLogicalNodeCore,
};
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_planner::{DefaultPhysicalPlanner, ExtensionPlanner, PhysicalPlanner};
use itertools::Itertools;

use super::contract::Step;
use super::exec::StepExec;
use crate::error::failure;

/// A limit that no query reaches.
///
/// DataFusion moves a condition that names no column, such as `random() < 0.5`, below any custom node,
/// where it would drop requests instead of classes. It moves none below a limit, so this one stands
/// above each of our nodes until the logical plan has been optimised.
const FILTER_BARRIER: usize = i64::MAX as usize;

/// Starts the name of an input column that steps only carry along to their output.
const CARRIED: &str = "carried:";

/// The name for such a column. It is dropped if nothing above the steps reads it.
pub(crate) fn carried(name: &str) -> String {
    format!("{CARRIED}{name}")
}

/// The name that a carried column has in the output; `None` for any other column.
pub(crate) fn carried_name(name: &str) -> Option<&str> {
    name.strip_prefix(CARRIED)
}

#[derive(Clone, Debug)]
struct StepNode {
    name: &'static str,
    input: LogicalPlan,
    steps: Vec<Arc<dyn Step>>,
    /// The steps as JSON, which can be compared and hashed.
    identity: Vec<String>,
    schema: DFSchemaRef,
}

/// The plan that runs the steps on `input`, first to last. `name` is what `EXPLAIN` shows.
pub(crate) fn with_steps(
    name: &'static str,
    input: LogicalPlan,
    steps: Vec<Arc<dyn Step>>,
) -> Result<LogicalPlan> {
    let schema = schema_after(&input, &steps)?;
    let identity = steps.iter().map(|step| step.to_json()).collect::<Result<_>>()?;
    let node = StepNode { name, input, steps, identity, schema };
    let plan = LogicalPlan::Extension(Extension { node: Arc::new(node) });
    LogicalPlanBuilder::from(plan).limit(0, Some(FILTER_BARRIER))?.build()
}

fn schema_after(input: &LogicalPlan, steps: &[Arc<dyn Step>]) -> Result<DFSchemaRef> {
    let mut schema = input.schema().inner().clone();
    for step in steps {
        schema = step.schema(&schema)?;
    }
    Ok(DFSchema::try_from(schema)?.into())
}

fn without_barrier(node: LogicalPlan) -> Result<Transformed<LogicalPlan>> {
    if let LogicalPlan::Limit(limit) = &node
        && matches!(limit.get_skip_type()?, SkipType::Literal(0))
        && matches!(limit.get_fetch_type()?, FetchType::Literal(Some(FILTER_BARRIER)))
    {
        return Ok(Transformed::yes(limit.input.as_ref().clone()));
    }
    Ok(Transformed::no(node))
}

impl StepNode {
    fn key(&self) -> (&Vec<String>, &LogicalPlan) {
        (&self.identity, &self.input)
    }
}

impl PartialEq for StepNode {
    fn eq(&self, other: &Self) -> bool {
        self.key() == other.key()
    }
}

impl Eq for StepNode {}

impl PartialOrd for StepNode {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        self.key().partial_cmp(&other.key())
    }
}

impl Hash for StepNode {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.key().hash(state);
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
        let input = inputs.pop().ok_or_else(|| failure("a step needs an input"))?;
        Ok(Self { schema: schema_after(&input, &self.steps)?, input, ..self.clone() })
    }

    // Without an answer here, unused columns are not pruned below the node either.
    fn necessary_children_exprs(&self, read: &[usize]) -> Option<Vec<Vec<usize>>> {
        let is_read =
            |name: &str| read.iter().any(|column| self.schema.field(*column).name() == name);
        let fields = self.input.schema().fields().iter();
        Some(vec![
            fields.positions(|field| carried_name(field.name()).is_none_or(is_read)).collect(),
        ])
    }
}

/// DataFusion's own planner, taught our node.
#[derive(Debug)]
pub(crate) struct StepPlanner;

#[async_trait]
impl QueryPlanner for StepPlanner {
    async fn create_physical_plan(
        &self,
        plan: &LogicalPlan,
        session: &dyn Session,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let plan = plan.clone().transform_up_with_subqueries(without_barrier)?.data;
        let planner = DefaultPhysicalPlanner::with_extension_planners(vec![Arc::new(Self)]);
        planner.create_physical_plan(&plan, session).await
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
        node.steps.iter().cloned().try_fold(input.clone(), StepExec::over).map(Some)
    }
}
