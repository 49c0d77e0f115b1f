//! Every table function, and every step that a plan can hold.

use std::sync::Arc;

use datafusion::error::Result;
use datafusion::logical_expr::planner::{
    PlannedRelation, RelationPlanner, RelationPlannerContext, RelationPlanning,
};
use datafusion::logical_expr::{LogicalPlan, LogicalPlanBuilder};
use datafusion::physical_plan::ExecutionPlan;
use datafusion::sql::sqlparser::ast::TableFactor;
use fd_core::tables::TABLES;
use fd_core::tables::TableSchema;
use serde::de::DeserializeOwned;

use crate::call::{Call, Planning};
use crate::curve;
use crate::descriptors::{self, Flatten, ReadProfiles, ReadStdtime, configs};
use crate::error::failure;
use crate::explain::{self, ExplainStage, PackLines, RecordLines};
use crate::files;
use crate::logs::{self, ParseLogs};
use crate::parameters::Parameters;
use crate::replay::{
    self, AddShards, CachePlan, CacheReplay, Pack, RecordEdges, ReplayShards, StackDistance,
};
use crate::step::{Step, StepExec, from_json};

type Plan = Arc<dyn ExecutionPlan>;
type Planner = fn(&mut Call<'_>) -> Result<LogicalPlan>;
type Decoder = fn(&[u8]) -> Result<Arc<dyn Step>>;

const FUNCTIONS: [(&str, Planner); 16] = [
    ("cdn_logs", logs::cdn_logs),
    ("stack_distance", replay::stack_distance),
    ("cache_replay", replay::cache_replay),
    ("cache_plan", replay::cache_plan),
    ("cache_explain", explain::cache_explain),
    ("miss_causes", explain::miss_causes),
    ("cache_curve", curve::cache_curve),
    ("read_stdtime", descriptors::read_stdtime),
    ("read_profiles", descriptors::read_profiles),
    ("descriptor_rows", descriptors::descriptor_rows),
    ("t2s", descriptors::t2s),
    ("t2c", descriptors::t2c),
    ("mix_config", configs::mix_config),
    ("concat_config", configs::concat_config),
    ("read_parquet", files::read_parquet),
    ("read_csv", files::read_csv),
];

const STEPS: [(&str, Decoder); 14] = [
    (ParseLogs::NAME, decode::<ParseLogs>),
    (Pack::NAME, decode::<Pack>),
    (StackDistance::NAME, decode::<StackDistance>),
    (CacheReplay::NAME, decode::<CacheReplay>),
    (ReplayShards::NAME, decode::<ReplayShards>),
    (AddShards::NAME, decode::<AddShards>),
    (RecordEdges::NAME, decode::<RecordEdges>),
    (CachePlan::NAME, decode::<CachePlan>),
    (PackLines::NAME, decode::<PackLines>),
    (RecordLines::NAME, decode::<RecordLines>),
    (ExplainStage::NAME, decode::<ExplainStage>),
    (ReadStdtime::NAME, decode::<ReadStdtime>),
    (ReadProfiles::NAME, decode::<ReadProfiles>),
    (Flatten::NAME, decode::<Flatten>),
];

enum TableFunction {
    Listed(Planner),
    /// `read_NAME(run)`, which each table of an analysis has.
    TableOfRun(&'static TableSchema),
}

fn table_functions() -> impl Iterator<Item = (String, TableFunction)> {
    let listed = FUNCTIONS.map(|(name, planner)| (name.to_owned(), TableFunction::Listed(planner)));
    let of_run = |table: &&'static TableSchema| {
        (format!("read_{}", table.name), TableFunction::TableOfRun(table))
    };
    listed.into_iter().chain(TABLES.iter().map(of_run))
}

pub fn table_function_names() -> Vec<String> {
    table_functions().map(|(name, _)| name).collect()
}

/// Plans our table functions in one statement. DataFusion's own kind takes neither subqueries nor
/// named arguments.
#[derive(Debug)]
pub(crate) struct TableFunctionPlanner {
    pub(crate) planning: Arc<Planning>,
    pub(crate) parameters: Parameters,
}

impl RelationPlanner for TableFunctionPlanner {
    fn plan_relation(
        &self,
        relation: TableFactor,
        context: &mut dyn RelationPlannerContext,
    ) -> Result<RelationPlanning> {
        let TableFactor::Table { name, alias, args: Some(arguments), .. } = &relation else {
            return Ok(RelationPlanning::Original(Box::new(relation)));
        };
        let name = name.to_string().to_ascii_lowercase();
        let Some((_, function)) = table_functions().find(|(known, _)| *known == name) else {
            return Ok(RelationPlanning::Original(Box::new(relation)));
        };
        let mut call =
            Call::new(&name, &arguments.args, &self.planning, &self.parameters, context)?;
        let plan = match function {
            TableFunction::Listed(planner) => planner(&mut call)?,
            TableFunction::TableOfRun(table) => files::read_table_of_run(&mut call, table)?,
        };
        call.finish()?;
        let plan = LogicalPlanBuilder::from(plan).alias(name)?.build()?;
        Ok(RelationPlanning::Planned(Box::new(PlannedRelation::new(plan, alias.clone()))))
    }
}

/// The step's name, a newline, and its JSON. `None` if the node is not one of ours.
pub fn encode_step(node: &Plan) -> Option<Result<Vec<u8>>> {
    let step = node.downcast_ref::<StepExec>()?.step();
    Some(step.to_json().map(|json| format!("{}\n{json}", step.name()).into_bytes()))
}

/// Refuses a step or a setting that this build does not know.
pub fn decode_step(bytes: &[u8], input: Plan) -> Result<Plan> {
    for (name, decode) in STEPS {
        if let Some(json) = bytes.strip_prefix(format!("{name}\n").as_bytes()) {
            return StepExec::over(input, decode(json)?);
        }
    }
    Err(failure("the plan has a step that this process does not know"))
}

fn decode<S: Step + DeserializeOwned>(json: &[u8]) -> Result<Arc<dyn Step>> {
    Ok(Arc::new(from_json::<S>(json)?))
}

#[cfg(test)]
mod tests {
    use datafusion::arrow::datatypes::Schema;
    use datafusion::physical_plan::empty::EmptyExec;
    use fd_core::replay::Options;
    use serde_json::json;

    use super::*;

    fn decoded(name: &str, step: &serde_json::Value) -> Result<Plan> {
        let input = Arc::new(EmptyExec::new(Arc::new(Schema::empty())));
        decode_step(format!("{name}\n{step}").as_bytes(), input)
    }

    #[test]
    fn a_step_reads_back() {
        let step = json!({"Space": {"icp": true}});
        let bytes = encode_step(&decoded(Flatten::NAME, &step).unwrap()).unwrap().unwrap();
        assert_eq!(bytes, format!("{}\n{step}", Flatten::NAME).as_bytes());
    }

    #[test]
    fn an_unknown_setting_is_refused_at_any_depth() {
        let mut step = json!({"replay": 1, "options": Options::default(), "exact": false});
        step["options"]["admit"] = json!(2);
        let error = decoded(StackDistance::NAME, &step).unwrap_err().to_string();
        assert!(error.contains("does not know the setting options.admit"), "{error}");
    }

    #[test]
    fn an_unknown_step_is_refused() {
        assert!(decoded("SimulateExec", &json!({})).is_err());
    }
}
