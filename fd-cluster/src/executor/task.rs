//! Runs one task, on a runtime of its own so that stopping it stops all that it has started.

use std::sync::Arc;
use std::time::{Instant, SystemTime};

use ballista_core::error::BallistaError;
use ballista_core::serde::protobuf::{
    ShuffleWritePartition, SuccessfulTask, TaskDefinition, TaskStatus, task_status,
};
use ballista_executor::execution_engine::{DefaultExecutionEngine, ExecutionEngine};
use datafusion::error::{DataFusionError, Result};
use datafusion::physical_plan::metrics::MetricsSet;
use datafusion_proto::bytes::physical_plan_from_bytes_with_extension_codec;
use fd_udfs::{Audit, Host, STACK_BYTES, failure, message, session};
use tokio::runtime::{Builder, Runtime};
use tokio::sync::oneshot;

use super::adapt::{adapted, shuffle_inputs};
use super::state::Executor;
use crate::codec::Codec;
use crate::wire::{Report, TaskKey};
use crate::{config, shuffle};

/// One to merge sorted runs, and one to sort or fetch the next.
const THREADS: usize = 2;

pub(super) struct Ended {
    pub(super) key: TaskKey,
    /// For Ballista's scheduler.
    pub(super) status: TaskStatus,
    /// For ours: what the task counted, or its error in plain words.
    pub(super) report: Result<Report, String>,
}

struct Done {
    files: Vec<ShuffleWritePartition>,
    report: Report,
}

/// `partition` is the task's input partition. Dropping the sender of `stopped` stops the task.
pub(super) async fn run(
    executor: Arc<Executor>,
    definition: TaskDefinition,
    partition: u32,
    stopped: oneshot::Receiver<()>,
) -> Ended {
    let key = TaskKey::of_task(&definition);
    let executor_id = executor.files.executor.clone();
    let launch_time = definition.launch_time;
    let start_exec_time = now_ms();
    let start = Instant::now();
    let work = on_own_runtime(execute(executor.clone(), definition, partition), stopped);
    let outcome = match &executor.scratch_limit {
        Some(limit) => limit.enforce(work).await,
        None => work.await,
    };

    let TaskKey { job, stage, .. } = &key;
    let seconds = start.elapsed().as_secs_f64();
    let (status, report) = match outcome {
        Ok(Done { files, report }) => {
            let rows: u64 = report.rows_written.values().sum();
            let spills = report.spills;
            tracing::info!(job, stage, partition, seconds, rows, spills, "a task succeeded");
            let success = SuccessfulTask { executor_id, partitions: files, ..Default::default() };
            (task_status::Status::Successful(success), Ok(report))
        }
        Err(error) => {
            let cause = cause_of(&error);
            tracing::warn!(job, stage, partition, seconds, cause, "a task failed");
            (task_status::Status::Failed(BallistaError::from(error).into()), Err(cause))
        }
    };
    // It has no operator metrics. If their number differs between two tasks of a stage, as it can in
    // a union, Ballista drops the second task's output and still calls the job a success.
    let status = TaskStatus {
        launch_time,
        start_exec_time,
        end_exec_time: now_ms(),
        ..key.with_status(status)
    };
    Ended { key, status, report }
}

/// The writer of a job's last stage wraps its input's errors in Ballista's.
fn cause_of(error: &DataFusionError) -> String {
    if let DataFusionError::External(outer) = error.find_root()
        && let Some(BallistaError::DataFusionError(inner)) = outer.downcast_ref()
    {
        return cause_of(inner);
    }
    message(error)
}

async fn on_own_runtime(
    work: impl Future<Output = Result<Done>> + Send + 'static,
    stopped: oneshot::Receiver<()>,
) -> Result<Done> {
    let runtime = Builder::new_multi_thread()
        .worker_threads(THREADS)
        .thread_stack_size(STACK_BYTES)
        .enable_all()
        .build()?;
    let work = runtime.spawn(work);
    let _stops_on_drop = StopsOnDrop(Some(runtime));
    tokio::select! {
        done = work => done.map_err(failure)?,
        _ = stopped => Err(BallistaError::Cancelled.into_datafusion()),
    }
}

/// Dropping a runtime from within another panics, so this shuts it down in the background.
struct StopsOnDrop(Option<Runtime>);

impl Drop for StopsOnDrop {
    fn drop(&mut self) {
        if let Some(runtime) = self.0.take() {
            runtime.shutdown_background();
        }
    }
}

fn now_ms() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().map_or(0, |time| time.as_millis() as u64)
}

async fn execute(
    executor: Arc<Executor>,
    definition: TaskDefinition,
    partition: u32,
) -> Result<Done> {
    let key = TaskKey::of_task(&definition);
    tracing::info!(job = key.job, stage = key.stage, partition, "a task started");
    let memory = executor.memory / executor.slots;
    let host = Host::new(executor.storage.clone(), executor.scratch.clone(), memory);
    let options = definition.props.iter();
    let options = options.filter_map(|option| Some((&*option.key, option.value.as_deref()?)));
    let config = config::from_texts(options)?.with_extension(host.clone());
    let context = session::state(config, session::runtime(&host, memory, 1)?)?.task_ctx();

    let codec = Codec::for_tasks();
    let plan = physical_plan_from_bytes_with_extension_codec(&definition.plan, &context, &codec)?;
    let plan = adapted(plan, &executor.reader, memory)?;
    let inputs = shuffle_inputs(&plan);
    let audit = Audit::new(plan)?;

    let file_id = shuffle::file_id(partition, &key) as usize;
    let outputs = definition.global_output_partition_ids.iter().map(|id| *id as usize).collect();
    let stage = DefaultExecutionEngine::new().create_query_stage_exec(
        key.job.into(),
        key.stage as usize,
        file_id,
        outputs,
        audit.plan(),
        &executor.files.folder,
        context.session_config(),
    )?;
    let files = stage.execute_query_stage(file_id, context).await?;

    let metrics = stage.collect_plan_metrics();
    let sum =
        |of: fn(&MetricsSet) -> Option<usize>| metrics.iter().filter_map(of).sum::<usize>() as u64;
    let mut report = Report {
        ledger: audit.ledger(),
        inputs,
        spills: sum(MetricsSet::spill_count),
        spilled_bytes: sum(MetricsSet::spilled_bytes),
        ..Report::default()
    };
    for file in &files {
        *report.rows_written.entry(file.partition_id as usize).or_default() += file.num_rows;
    }
    Ok(Done { files, report })
}
