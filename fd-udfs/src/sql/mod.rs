//! What we add to DataFusion's SQL: parameters, table functions with named arguments, and `COPY`.

mod call;
mod copy;
mod csv;
mod parameters;
pub(crate) mod subqueries;

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use datafusion::catalog::TableProvider;
use datafusion::datasource::provider_as_source;
use datafusion::error::Result;
use datafusion::execution::SessionState;
use datafusion::logical_expr::planner::{
    PlannedRelation, RelationPlanner, RelationPlannerContext, RelationPlanning,
};
use datafusion::logical_expr::{LogicalPlan, LogicalPlanBuilder};
use datafusion::sql::sqlparser::ast::TableFactor;
use fd_store::manifest::{HISTOGRAM, TRAFFIC};

pub use call::with_optional_switch_values;
pub(crate) use call::{Call, wait_for};
pub(crate) use copy::Copy;
pub use csv::write_csv;
pub use parameters::{Parameter, Parameters};

use crate::descriptors::{DescriptorTable, Flatten, configs};
use crate::logs::LogTable;
use crate::{ConfigKind, Host, Tuning, files, replay};

type Planner = fn(&mut Call<'_>) -> Result<LogicalPlan>;

const TABLE_FUNCTIONS: [(&str, Planner); 12] = [
    ("cdn_logs", |call| scan("cdn_logs", LogTable::plan(call)?)),
    ("stack_distance", replay::plan),
    ("read_stdtime", read_stdtime),
    ("descriptor_rows", |call| Flatten::Rows.plan(call)),
    ("t2s", |call| Flatten::Space { icp: call.switch("icp")? }.plan(call)),
    ("t2c", |call| Flatten::Count { icp: call.switch("icp")? }.plan(call)),
    ("mix_config", |call| {
        let kind = if call.switch("customers")? { ConfigKind::Customers } else { ConfigKind::Mix };
        scan("mix_config", configs::table(call, kind)?)
    }),
    ("concat_config", |call| scan("concat_config", configs::table(call, ConfigKind::Concat)?)),
    ("read_parquet", |call| scan("read_parquet", files::parquet(call)?)),
    ("read_csv", |call| scan("read_csv", files::csv(call)?)),
    ("read_histogram", |call| scan("read_histogram", files::of_run(call, HISTOGRAM)?)),
    ("read_traffic", |call| scan("read_traffic", files::of_run(call, TRAFFIC)?)),
];

pub fn table_function_names<'a>() -> impl Iterator<Item = &'a str> {
    TABLE_FUNCTIONS.into_iter().map(|(name, _)| name)
}

fn read_stdtime(call: &mut Call<'_>) -> Result<LogicalPlan> {
    scan("read_stdtime", DescriptorTable::plan(call)?)
}

/// Each gets a name of its own, since scans compare by name and not by what they read.
fn scan(function: &str, table: impl TableProvider) -> Result<LogicalPlan> {
    static SCANS: AtomicUsize = AtomicUsize::new(1);
    let name = format!("{function}_{}", SCANS.fetch_add(1, Relaxed));
    LogicalPlanBuilder::scan(name, provider_as_source(Arc::new(table)), None)?.build()
}

/// DataFusion's own table functions take neither subqueries nor named arguments.
#[derive(Debug)]
pub(crate) struct TableFunctions {
    pub(crate) host: Arc<Host>,
    pub(crate) tuning: Tuning,
    /// A session without these functions, for reading files' schemas.
    pub(crate) plain: SessionState,
}

impl RelationPlanner for TableFunctions {
    fn plan_relation(
        &self,
        relation: TableFactor,
        context: &mut dyn RelationPlannerContext,
    ) -> Result<RelationPlanning> {
        if let TableFactor::Table { name, alias, args: Some(arguments), .. } = &relation
            && let Some((name, planner)) = TABLE_FUNCTIONS
                .iter()
                .find(|(known, _)| name.to_string().eq_ignore_ascii_case(known))
        {
            let mut call = Call::new(name, &arguments.args, self, context)?;
            let plan = LogicalPlanBuilder::from(planner(&mut call)?).alias(*name)?.build()?;
            call.finish()?;
            return Ok(RelationPlanning::Planned(Box::new(PlannedRelation::new(
                plan,
                alias.clone(),
            ))));
        }
        Ok(RelationPlanning::Original(Box::new(relation)))
    }
}
