//! Runs SQL statements, here or on a cluster. No result leaves it before it has been checked.

use std::sync::{Arc, MutexGuard};

use async_trait::async_trait;
use datafusion::common::tree_node::TreeNode;
use datafusion::error::Result;
use datafusion::execution::SessionState;
use datafusion::logical_expr::{CreateMemoryTable, DdlStatement, LogicalPlan};
use datafusion::physical_plan::analyze::AnalyzeExec;
use datafusion::physical_plan::explain::ExplainExec;
use datafusion::physical_plan::streaming::StreamingTableExec;
use datafusion::physical_plan::{ExecutionPlan, execute_stream};
use datafusion::prelude::{SessionConfig, SessionContext};
use datafusion::sql::parser;
use fd_logs::Tally;
use fd_settings::Unused;
use fd_store::{Outputs, StoredFile};
use futures::TryStreamExt;

use crate::audit::{self, Audit};
use crate::call::Planning;
use crate::descriptors::{Flatten, ReadStdtime};
use crate::error::{failure, usage_error};
use crate::host::{Host, Tuning};
use crate::ledger::Ledger;
use crate::logs::ParseLogs;
use crate::memory::Pool;
use crate::parameters::{Parameters, Statement};
use crate::registry::TableFunctionPlanner;
use crate::replay::Pack;
use crate::session;
use crate::sources::Sources;
use crate::spool::Spool;
use crate::sql::{CopyTo, HeldTable, limits, subqueries, volatile};
use crate::step::{StepExec, steps_in};

type Plan = Arc<dyn ExecutionPlan>;

/// Batches of descriptors are cut to about this size, however many rows that is.
const DESCRIPTOR_BATCH_BYTES: u64 = 16 << 20;
/// A partial mix is one row, but can be as large as all its classes, and a batch cannot spill in part.
const MEMORY_PER_MIX: usize = 64 << 20;

/// Somewhere else to run plans: a cluster.
#[async_trait]
pub trait Remote: Send + Sync {
    /// The plan's rows, and the sum of the [`Audit::ledger`] of each of its tasks.
    async fn run(&self, plan: Plan, config: &SessionConfig, host: &Host)
    -> Result<(Spool, Ledger)>;
}

pub struct Engine {
    context: SessionContext,
    planning: Arc<Planning>,
    remote: Option<Arc<dyn Remote>>,
}

/// What a statement did.
#[derive(Debug, Default)]
pub struct Outcome {
    pub rows: Option<Spool>,
    /// What a `COPY` has staged, for the caller to publish.
    pub outputs: Option<Outputs>,
    /// What became of the lines of any logs that it read.
    pub tally: Tally,
    /// Settings that the data gave nothing to act on.
    pub unused: Vec<Unused>,
}

impl Engine {
    /// `config` is the same for one process as for a cluster, so that both make the same plans.
    pub fn new(
        host: Arc<Host>,
        tuning: Tuning,
        config: SessionConfig,
        remote: Option<Arc<dyn Remote>>,
    ) -> Result<Self> {
        let state = session::planning_state(&host, tuning, config)?;
        let context = SessionContext::new_with_state(state.clone());
        Ok(Self { context, planning: Arc::new(Planning::new(host, tuning, state)), remote })
    }

    /// What its statements have read so far.
    pub fn sources(&self) -> MutexGuard<'_, Sources> {
        self.planning.sources()
    }

    pub async fn run(&self, statement: Statement) -> Result<Outcome> {
        let Statement { mut ast, parameters, .. } = statement;
        let mut outcome = Outcome::default();
        if let parser::Statement::CopyTo(copy) = ast {
            let copy = CopyTo::new(copy)?;
            let mut outputs = copy.begin(&self.planning.host)?;
            let plan = self.plan(copy.query.clone(), parameters).await?;
            let rows = self.query(plan, &mut outcome).await?;
            copy.write(&rows, &outcome.tally, &mut outputs)?;
            return Ok(Outcome { outputs: Some(outputs), ..outcome });
        }
        // The writing is ours, so the plan of a `COPY` is that of its query.
        if let parser::Statement::Explain(explain) = &mut ast
            && let parser::Statement::CopyTo(copy) = explain.statement.as_ref()
        {
            *explain.statement = CopyTo::new(copy.clone())?.query;
        }
        match self.plan(ast, parameters).await? {
            LogicalPlan::Ddl(DdlStatement::CreateMemoryTable(table)) => {
                self.create_table(table, &mut outcome).await?;
            }
            LogicalPlan::Dml(_) => {
                return Err(usage_error(
                    "tables cannot be changed; use CREATE TABLE … AS, or COPY",
                ));
            }
            plan @ (LogicalPlan::Ddl(_) | LogicalPlan::Statement(_)) => {
                // Only `EXECUTE` leaves a query to run.
                let left = self.context.execute_logical_plan(plan).await?.into_unoptimized_plan();
                if !matches!(left, LogicalPlan::EmptyRelation(_)) {
                    outcome.rows = Some(self.query(left, &mut outcome).await?);
                }
            }
            plan => outcome.rows = Some(self.query(plan, &mut outcome).await?),
        }
        Ok(outcome)
    }

    async fn plan(&self, ast: parser::Statement, parameters: Parameters) -> Result<LogicalPlan> {
        let planner = TableFunctionPlanner { planning: self.planning.clone(), parameters };
        let mut state = self.context.state();
        state.register_relation_planner(Arc::new(planner))?;
        let plan = state.statement_to_plan(ast).await?;
        limits::check_plan(&plan)?;
        Ok(plan)
    }

    async fn create_table(&self, table: CreateMemoryTable, outcome: &mut Outcome) -> Result<()> {
        let rows = self.query(table.input.as_ref().clone(), outcome).await?;
        if table.or_replace {
            self.context.deregister_table(table.name.clone())?;
        }
        if table.if_not_exists && self.context.table_exist(table.name.clone())? {
            return Ok(());
        }
        let held = HeldTable::new(&rows, &self.context.runtime_env().memory_pool)?;
        self.context.register_table(table.name, Arc::new(held))?;
        Ok(())
    }

    /// Runs its scalar subqueries first, each by itself, and then the rest.
    async fn query(&self, mut plan: LogicalPlan, outcome: &mut Outcome) -> Result<Spool> {
        while !matches!(plan, LogicalPlan::Explain(_))
            && let Some(scalar) = subqueries::first_scalar(&plan)?
        {
            let rows = Box::pin(self.query(scalar.subquery.as_ref().clone(), outcome)).await?;
            plan = subqueries::with_value(plan, &scalar, &rows)?;
        }
        let plan = subqueries::with_distinct_sides(plan)?;
        self.execute(&volatile::with_conditions_in_place(plan)?, outcome).await
    }

    async fn execute(&self, logical: &LogicalPlan, outcome: &mut Outcome) -> Result<Spool> {
        let mut state = self.context.state();
        let plan = state.create_physical_plan(logical).await?;
        let has_wide_rows = steps_in(&plan).iter().any(|exec| exec.step().has_wide_rows());
        let of_wide_rows = has_wide_rows.then(|| self.planning.tuning.wide_batch_rows());
        if let Some(rows) = self.descriptors_per_batch(&plan).or(of_wide_rows) {
            let batch_size = rows.min(state.config().batch_size());
            *state.config_mut() = state.config().clone().with_batch_size(batch_size);
        }
        let (rows, ledger) = match &self.remote {
            Some(remote) if !describes_the_session(&plan)? => {
                check_limits(&plan)?;
                remote.run(plan.clone(), state.config(), &self.planning.host).await?
            }
            _ => self.run_here(plan.clone(), &state).await?,
        };
        audit::check(&plan, &ledger).map_err(failure)?;
        self.confirm_gone(&ledger.gone)?;
        for exec in steps_in(&plan) {
            outcome.unused.extend(exec.step().review(&ledger)?);
        }
        outcome.tally.merge(ledger.tally);
        Ok(rows)
    }

    /// An executor that lacks a mount, or has another store, would take good logs for gone.
    fn confirm_gone(&self, files: &[StoredFile]) -> Result<()> {
        for file in files {
            let now = self.planning.host.storage.file_if_any(&file.location).map_err(failure)?;
            if now.as_ref() == Some(file) {
                return Err(failure(format!(
                    "{}: it is still as it was listed, but the scan did not find it so; every executor \
                     must see the same files as the submitter",
                    file.location
                )));
            }
        }
        Ok(())
    }

    /// A descriptor is one very wide row, so a plan that has no requests in it gets small batches.
    fn descriptors_per_batch(&self, plan: &Plan) -> Option<usize> {
        let steps = steps_in(plan);
        let reads = steps.iter().filter_map(|exec| exec.step_as::<ReadStdtime>());
        let largest_file = reads.map(|read| read.largest_file).max()?;
        let has_requests = |exec: &&StepExec| {
            exec.step_as::<ParseLogs>().is_some() || exec.step_as::<Pack>().is_some()
        };
        if steps.iter().any(has_requests) {
            return None;
        }
        let by_size = (DESCRIPTOR_BATCH_BYTES / largest_file.max(1)).max(1) as usize;
        if steps.iter().any(|exec| exec.step_as::<Flatten>().is_some()) {
            return Some(by_size);
        }
        let Tuning { memory, partitions, .. } = self.planning.tuning;
        let by_memory = (memory / partitions / MEMORY_PER_MIX).max(4);
        Some(by_size.min(by_memory))
    }

    /// It applies where the plan ends in a replay, and tells the pool how many sorts are to share it.
    fn divide_sorts(&self, plan: Plan, state: &SessionState) -> Result<Plan> {
        let tuning = self.planning.tuning;
        let parts = tuning.sorts_in_a_partition();
        let replay = plan.downcast_ref::<StepExec>().filter(|_| parts > 1);
        let finer = replay.map(|replay| replay.with_finer_sort(parts)).transpose()?.flatten();
        if let Some(pool) = state.runtime_env().memory_pool.downcast_ref::<Pool>() {
            pool.share_among(tuning.partitions * if finer.is_some() { parts } else { 1 });
        }
        Ok(finer.unwrap_or(plan))
    }

    async fn run_here(&self, plan: Plan, state: &SessionState) -> Result<(Spool, Ledger)> {
        let mut rows = self.planning.host.spool(plan.schema());
        let audit = Audit::new(self.divide_sorts(plan, state)?)?;
        let mut batches = execute_stream(audit.plan(), state.task_ctx())?;
        while let Some(batch) = batches.try_next().await? {
            rows.push(batch)?;
        }
        Ok((rows, audit.ledger()))
    }
}

/// A plan travels with its limits cut to 32 bits, so a larger one would drop rows in silence.
fn check_limits(plan: &Plan) -> Result<()> {
    if plan.exists(|node| Ok(node.fetch() > Some(u32::MAX as usize)))? {
        return Err(usage_error(format!("on a cluster, a LIMIT is at most {}", u32::MAX)));
    }
    Ok(())
}

/// `EXPLAIN`, and `information_schema`, which a cluster knows nothing of.
fn describes_the_session(plan: &Plan) -> Result<bool> {
    plan.exists(|node| {
        Ok(node.is::<ExplainExec>() || node.is::<AnalyzeExec>() || node.is::<StreamingTableExec>())
    })
}
