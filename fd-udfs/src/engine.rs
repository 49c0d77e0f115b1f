//! Runs SQL statements, here or on a cluster. No result leaves it before it has been checked.

use std::sync::Arc;

use async_trait::async_trait;
use datafusion::common::tree_node::TreeNode;
use datafusion::datasource::MemTable;
use datafusion::error::Result;
use datafusion::execution::SessionState;
use datafusion::execution::memory_pool::MemoryConsumer;
use datafusion::logical_expr::{DdlStatement, LogicalPlan};
use datafusion::physical_plan::{ExecutionPlan, execute_stream};
use datafusion::prelude::{SessionConfig, SessionContext};
use datafusion::sql::parser::Statement;
use fd_store::Outputs;
use futures::TryStreamExt;

use crate::error::wrong_call;
use crate::replay;
use crate::sql::{Copy, subqueries};
use crate::step::{Step, StepExec};
use crate::{Host, Ledger, Parameters, Spool, Tuning, session};

/// Batches of descriptors are cut to about this size, however many rows that is.
const DESCRIPTOR_BATCH_BYTES: u64 = 16 << 20;
/// A partial mix is one row, but can be as large as all its classes, and a batch cannot spill in part.
const MEMORY_PER_MIX: usize = 64 << 20;

#[async_trait]
pub trait Remote: Send + Sync {
    async fn run(
        &self,
        plan: Arc<dyn ExecutionPlan>,
        config: &SessionConfig,
        host: &Host,
    ) -> Result<(Spool, Ledger)>;
}

pub struct Engine {
    pub host: Arc<Host>,
    context: SessionContext,
    tuning: Tuning,
    remote: Option<Arc<dyn Remote>>,
}

#[derive(Debug, Default)]
pub struct Outcome {
    pub rows: Option<Spool>,
    /// What a `COPY` has staged, for the caller to publish.
    pub outputs: Option<Outputs>,
    pub ledger: Ledger,
}

impl Engine {
    pub fn new(host: Arc<Host>, tuning: Tuning, remote: Option<Arc<dyn Remote>>) -> Result<Self> {
        Ok(Self {
            context: SessionContext::new_with_state(session::planning_state(&host, tuning)?),
            tuning,
            host,
            remote,
        })
    }

    /// Each statement, and the line that it starts on.
    pub fn parse(sql: &str, parameters: &Parameters) -> Result<Vec<(u64, Statement)>> {
        parameters.bind(sql)
    }

    pub async fn run(&self, statement: Statement) -> Result<Outcome> {
        let statement = match statement {
            Statement::CopyTo(statement) => return self.copy(Copy::new(statement)?).await,
            Statement::Explain(mut explain) => {
                if let Statement::CopyTo(copy) = *explain.statement {
                    explain.statement = Box::new(Copy::new(copy)?.query);
                }
                Statement::Explain(explain)
            }
            statement => statement,
        };
        match self.context.state().statement_to_plan(statement).await? {
            LogicalPlan::Ddl(DdlStatement::CreateMemoryTable(table)) => {
                let (rows, ledger) = self.query(&table.input).await?;
                if table.or_replace {
                    self.context.deregister_table(table.name.clone())?;
                }
                if !(table.if_not_exists && self.context.table_exist(table.name.clone())?) {
                    let held = self.hold(&rows)?;
                    let logs = replay::logs_below(&table.input, &self.host)?;
                    self.host.seen().held_logs.push((Arc::downgrade(&held), logs));
                    self.context.register_table(table.name, held)?;
                }
                Ok(Outcome { ledger, ..Outcome::default() })
            }
            LogicalPlan::Dml(_) => {
                Err(wrong_call("tables cannot be changed; use CREATE TABLE … AS, or COPY"))
            }
            plan @ (LogicalPlan::Ddl(_) | LogicalPlan::Statement(_)) => {
                match self.context.execute_logical_plan(plan).await?.into_unoptimized_plan() {
                    LogicalPlan::EmptyRelation(_) => Ok(Outcome::default()),
                    prepared => self.rows(&prepared).await,
                }
            }
            plan => self.rows(&plan).await,
        }
    }

    async fn rows(&self, plan: &LogicalPlan) -> Result<Outcome> {
        let (rows, ledger) = self.query(plan).await?;
        Ok(Outcome { rows: Some(rows), outputs: None, ledger })
    }

    async fn copy(&self, copy: Copy) -> Result<Outcome> {
        let mut outputs = copy.begin(&self.host)?;
        let (rows, ledger) =
            self.query(&self.context.state().statement_to_plan(copy.query.clone()).await?).await?;
        copy.write(&rows, &ledger, &mut outputs)?;
        Ok(Outcome { rows: None, outputs: Some(outputs), ledger })
    }

    fn hold(&self, rows: &Spool) -> Result<Arc<MemTable>> {
        let memory =
            MemoryConsumer::new("CREATE TABLE").register(&self.context.runtime_env().memory_pool);
        let batches = rows.iter().map(|batch| {
            batch.and_then(|batch| memory.try_grow(batch.get_array_memory_size()).map(|()| batch))
        });
        Ok(Arc::new(MemTable::try_new(rows.schema.clone(), vec![batches.collect::<Result<_>>()?])?))
    }

    async fn query(&self, logical: &LogicalPlan) -> Result<(Spool, Ledger)> {
        let (mut logical, mut earlier) = (logical.clone(), Ledger::default());
        while !matches!(logical, LogicalPlan::Explain(_))
            && let Some(scalar) = subqueries::first_scalar(&logical)?
        {
            let (rows, ledger) = Box::pin(self.query(&scalar.subquery)).await?;
            logical = subqueries::with_value(logical, &scalar, &rows)?;
            earlier.merge(ledger);
        }
        let (rows, mut ledger) = self.execute(&subqueries::with_distinct_sides(logical)?).await?;
        ledger.merge(earlier);
        Ok((rows, ledger))
    }

    async fn execute(&self, logical: &LogicalPlan) -> Result<(Spool, Ledger)> {
        let mut state = self.context.state();
        let plan = state.create_physical_plan(logical).await?;
        self.fit_batches(&plan, &mut state)?;
        // These describe the session itself.
        let is_local = plan.exists(|node| {
            Ok(["ExplainExec", "AnalyzeExec", "StreamingTableExec"].contains(&node.name()))
        })?;
        let (rows, ledger) = match &self.remote {
            Some(remote) if !is_local => {
                remote.run(plan.clone(), state.config(), &self.host).await?
            }
            _ => self.run_here(plan.clone(), state).await?,
        };
        ledger.check(&plan)?;
        Ok((rows, ledger))
    }

    fn fit_batches(&self, plan: &Arc<dyn ExecutionPlan>, state: &mut SessionState) -> Result<()> {
        let has = |wanted: fn(&Step) -> bool| {
            plan.exists(|node| {
                Ok(node.downcast_ref::<StepExec>().is_some_and(|exec| wanted(exec.step())))
            })
        };
        if has(|step| matches!(step, Step::ReadStdtime(_)))?
            && !has(|step| matches!(step, Step::ParseLogs(_) | Step::Pack(_)))?
        {
            let mut rows = (DESCRIPTOR_BATCH_BYTES / self.host.seen().largest_descriptor.max(1))
                .max(1) as usize;
            if !has(|step| matches!(step, Step::Flatten(_)))? {
                rows =
                    rows.min((self.tuning.memory / self.tuning.partitions / MEMORY_PER_MIX).max(4));
            }
            *state.config_mut() =
                state.config().clone().with_batch_size(rows.min(state.config().batch_size()));
        }
        Ok(())
    }

    async fn run_here(
        &self,
        plan: Arc<dyn ExecutionPlan>,
        mut state: SessionState,
    ) -> Result<(Spool, Ledger)> {
        // A ledger of its own, which an earlier query's stragglers cannot add to.
        let host = self.host.with_new_ledger();
        state.config_mut().set_extension(host.clone());
        let mut rows = host.spool(plan.schema());
        let mut batches = execute_stream(plan, state.task_ctx())?;
        while let Some(batch) = batches.try_next().await? {
            rows.push(batch)?;
        }
        let ledger = host.ledger().clone();
        Ok((rows, ledger))
    }
}
