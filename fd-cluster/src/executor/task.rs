//! Runs one task, on a runtime of its own so that stopping it stops all that it has started.

use std::sync::Arc;
use std::time::{Instant, SystemTime};

use ballista_core::error::BallistaError;
use ballista_core::execution_plans::{ShuffleReaderExec, SortShuffleWriterExec};
use ballista_core::serde::protobuf::{
    ShuffleWritePartition, SuccessfulTask, TaskDefinition, TaskStatus, task_status,
};
use ballista_executor::execution_engine::{DefaultExecutionEngine, ExecutionEngine};
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion::error::Result;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::metrics::MetricsSet;
use datafusion_proto::bytes::physical_plan_from_bytes_with_extension_codec;
use fd_udfs::{Codec, Host, failure, message, session};
use tokio::sync::oneshot;

use super::read_shuffle::ReadShuffleExec;
use super::{Executor, key_of_task, status_of};
use crate::shuffle::{self, Reader};
use crate::wire::{Report, TaskKey};

/// One to merge sorted runs, and one to sort or fetch the next.
const THREADS: usize = 2;

pub(super) struct Ended {
    pub(super) key: TaskKey,
    pub(super) status: TaskStatus,
    pub(super) report: Result<Report, String>,
}

struct Done {
    files: Vec<ShuffleWritePartition>,

    report: Report,
}

pub(super) async fn run(
    executor: Arc<Executor>,
    definition: TaskDefinition,
    partition: u32,
    stopped: oneshot::Receiver<()>,
) -> Ended {
    let (key, launch_time, start) =
        (key_of_task(&definition), definition.launch_time, Instant::now());
    let (executor_id, start_exec_time) = (executor.files.executor.clone(), now_ms());
    let outcome = match tokio::runtime::Builder::new_multi_thread()
        .worker_threads(THREADS)
        .enable_all()
        .build()
    {
        Ok(runtime) => {
            let runtime = StopsOnDrop(Some(runtime));
            let work = runtime
                .0
                .as_ref()
                .map(|runtime| runtime.spawn(execute(executor, definition, partition)));
            tokio::select! {
                Some(done) = futures::future::OptionFuture::from(work) => done.map_err(failure).and_then(|done| done),
                _ = stopped => Err(BallistaError::Cancelled.into_datafusion()),
            }
        }
        Err(error) => Err(error.into()),
    };
    let (job, stage, seconds) = (&key.job, key.stage, start.elapsed().as_secs_f64());
    let (status, report) = match outcome {
        Ok(Done { files, report }) => {
            tracing::info!(
                job,
                stage,
                partition,
                seconds,
                rows = report.rows_written,
                spills = report.spills,
                "a task succeeded"
            );
            (
                task_status::Status::Successful(SuccessfulTask {
                    executor_id,
                    partitions: files,
                    ..Default::default()
                }),
                Ok(report),
            )
        }
        Err(error) => {
            let cause = message(&error);
            tracing::warn!(job, stage, partition, seconds, cause, "a task failed");
            (task_status::Status::Failed(BallistaError::from(error).into()), Err(cause))
        }
    };
    // With no operator metrics: if their number differs between two tasks of a stage, as it can in a
    // union, Ballista drops the second task's output and still calls the job a success.
    let status = TaskStatus {
        launch_time,
        start_exec_time,
        end_exec_time: now_ms(),
        ..status_of(&key, status)
    };
    Ended { key, status, report }
}

/// A runtime cannot be dropped from within another.
struct StopsOnDrop(Option<tokio::runtime::Runtime>);

impl Drop for StopsOnDrop {
    fn drop(&mut self) {
        self.0.take().into_iter().for_each(tokio::runtime::Runtime::shutdown_background);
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
    let (key, memory) = (key_of_task(&definition), executor.memory / executor.slots);
    tracing::debug!(job = key.job, stage = key.stage, partition, "a task started");
    let host = Host::new(executor.storage.clone(), executor.scratch.clone(), memory);
    let settings = definition
        .props
        .iter()
        .filter_map(|setting| Some((&*setting.key, setting.value.as_deref()?)));
    let config = session::config_with(settings).with_extension(host.clone());
    let context = session::state(config, session::runtime(&host, memory, 1)?)?.task_ctx();

    let mut report = Report::default();
    let plan = physical_plan_from_bytes_with_extension_codec(
        &definition.plan,
        &context,
        &Codec::for_tasks(),
    )?;
    let plan =
        plan.transform_up(|node| adapt(node, &executor.reader, memory, &mut report)).data()?;
    let file_id = shuffle::file_id(partition, &key) as usize;
    let outputs = definition.global_output_partition_ids.iter().map(|id| *id as usize).collect();
    let (job, folder) = (key.job.into(), &executor.files.folder);
    let stage = DefaultExecutionEngine::new().create_query_stage_exec(
        job,
        key.stage as usize,
        file_id,
        outputs,
        plan,
        folder,
        context.session_config(),
    )?;
    let files = stage.execute_query_stage(file_id, context).await?;

    let metrics = stage.collect_plan_metrics();
    let sum =
        |of: fn(&MetricsSet) -> Option<usize>| metrics.iter().filter_map(of).sum::<usize>() as u64;
    (report.spills, report.spilled_bytes) =
        (sum(MetricsSet::spill_count), sum(MetricsSet::spilled_bytes));
    report.rows_written = files.iter().map(|file| file.num_rows).sum();
    report.ledger = host.ledger().clone();
    Ok(Done { files, report })
}

/// Puts our reader in the place of Ballista's, and fits the writer's buffer to this executor.
fn adapt(
    node: Arc<dyn ExecutionPlan>,
    reader: &Reader,
    memory: usize,
    report: &mut Report,
) -> Result<Transformed<Arc<dyn ExecutionPlan>>> {
    if let Some(stock) = node.downcast_ref::<ShuffleReaderExec>() {
        let partitions: Vec<_> =
            stock.partition.iter().map(|locations| shuffle::newest(locations)).collect();
        *report.rows_offered.entry(stock.stage_id as u32).or_default() +=
            partitions.iter().flatten().map(shuffle::rows).sum::<u64>();
        return Ok(Transformed::yes(Arc::new(ReadShuffleExec {
            reader: reader.clone(),
            partitions,
            properties: stock.properties().clone(),
        })));
    }
    let Some(writer) = node.downcast_ref::<SortShuffleWriterExec>() else {
        return Ok(Transformed::no(node));
    };
    let config = writer.config().clone();
    let limit = config.memory_limit_per_task_bytes.min(memory / 4);
    let (job, input, partitioning) = (
        writer.job_id().clone(),
        node.children()[0].clone(),
        writer.shuffle_output_partitioning().clone(),
    );
    let writer = SortShuffleWriterExec::try_new(
        job,
        writer.stage_id(),
        input,
        String::new(),
        partitioning,
        config.with_memory_limit_per_task_bytes(limit),
    )?;
    Ok(Transformed::yes(Arc::new(writer)))
}
