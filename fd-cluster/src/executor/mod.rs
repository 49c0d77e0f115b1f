//! The executor: asks for tasks, runs them, and serves what they wrote.

mod polling;
mod read_shuffle;
mod task;

use std::hash::{BuildHasher, RandomState};
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use anyhow::Result;
use axum::body::Body;
use ballista_core::serde::protobuf::{TaskDefinition, TaskStatus, task_status};
use bytes::Bytes;
use clap::Args;
use fd_store::{Scratch, Storage, StorageSettings};
use fd_udfs::WrongCall;
use tracing::level_filters::LevelFilter;

use crate::link::{Link, Listeners, Reply, route};
use crate::monitor::{Metrics, probes};
use crate::shuffle::{Files, Reader};
use crate::wire::{Fetch, Leave, TaskKey, VERSION};
use crate::{Address, LinkSettings, LoggingSettings, MachineSettings, stop_signal};

#[derive(Clone, Debug, Args)]
pub struct ExecutorSettings {
    /// The scheduler to work for
    #[arg(long, env = "FD_SCHEDULER", value_name = "HOST:PORT")]
    pub scheduler: Address,
    /// The address to listen on; any but loopback needs TLS or --insecure
    #[arg(long, env = "FD_BIND", value_name = "HOST", default_value = "127.0.0.1")]
    pub bind: String,
    /// The address at which others reach this executor [default: --bind]
    #[arg(long, env = "FD_ADVERTISE", value_name = "HOST")]
    pub advertise: Option<String>,
    /// For shuffle files; the next port has /healthz, /readyz and /metrics. 0 takes any free pair
    #[arg(long, env = "FD_PORT", value_name = "N", default_value = "0")]
    pub port: u16,
    /// Tasks at once, which share the memory limit equally [default: the number of cores]
    #[arg(long, env = "FD_SLOTS", value_name = "N")]
    pub slots: Option<NonZeroUsize>,
    /// A folder whose files jobs may read. With none, jobs can read only S3
    #[arg(long, env = "FD_ALLOW_PATH", value_name = "DIR", value_delimiter = ':')]
    pub allow_path: Vec<PathBuf>,
    #[command(flatten)]
    pub machine: MachineSettings,
    #[command(flatten)]
    pub link: LinkSettings,
    #[command(flatten)]
    pub storage: StorageSettings,
    #[command(flatten)]
    pub log: LoggingSettings,
}

struct Executor {
    address: Address,
    slots: usize,
    memory: usize,
    storage: Storage,
    scratch: Arc<Scratch>,
    files: Arc<Files>,
    reader: Reader,
    metrics: Metrics,
    is_ready: AtomicBool,
}

pub async fn run(settings: ExecutorSettings) -> Result<()> {
    settings.log.start(LevelFilter::INFO);
    let stop = stop_signal()?;
    let link = Link::new(&settings.link)?;
    let scheduler = link.peer(&settings.scheduler)?;
    let listeners = Listeners::bind(&link, &settings.bind, settings.port).await?;
    if settings.advertise.is_none() && listeners.address()?.ip().is_unspecified() {
        return Err(WrongCall(format!(
            "others cannot dial {}; pass --advertise HOST",
            settings.bind
        ))
        .into());
    }
    let address = Address {
        host: settings.advertise.unwrap_or(settings.bind),
        port: listeners.address()?.port(),
    };
    let scratch = settings.machine.scratch()?;
    // New for each process, so that a restart is never taken for the executor whose files it has lost.
    let id = format!("{:012x}", RandomState::new().hash_one(std::process::id()) >> 16);
    let files = Arc::new(Files {
        executor: id.clone(),
        folder: scratch.path().join("shuffle").display().to_string(),
    });
    std::fs::create_dir(&files.folder)?;
    let executor = Arc::new(Executor {
        address,
        slots: settings.slots.map_or_else(MachineSettings::cores, NonZeroUsize::get),
        memory: settings.machine.memory(),
        storage: Storage::new(settings.storage).confined(&settings.allow_path)?,
        scratch: scratch.clone(),
        reader: Reader { link, own: Some(files.clone()) },
        files,
        metrics: Metrics::new()?,
        is_ready: AtomicBool::new(false),
    });
    executor.metrics.slots.set(executor.slots as i64);
    tracing::info!(executor = id, address = %executor.address, slots = executor.slots, memory = executor.memory, version = VERSION, "the executor is listening");

    let probed = executor.clone();
    let ended = tokio::select! {
        served = listeners.serve(route(&executor, fetch), probes(move || probed.is_ready.load(Relaxed))) => served,
        refused = polling::work(&executor, &scheduler) => refused,
        () = stop => Ok(()),
    };
    // Only to save the scheduler its wait.
    _ = tokio::time::timeout(Duration::from_secs(2), scheduler.call(&Leave(id), &[])).await;
    scratch.remove();
    ended
}

async fn fetch(executor: Arc<Executor>, fetch: Fetch, _: Bytes) -> Result<Reply<Fetch>> {
    Ok(Reply::Stream(Body::from_stream(executor.files.open(fetch).await?)))
}

pub(crate) fn key_of_task(task: &TaskDefinition) -> TaskKey {
    TaskKey {
        job: task.job_id.clone(),
        stage: task.stage_id,
        attempt: task.stage_attempt_num,
        task: task.task_id,
    }
}

pub(crate) fn key_of_status(status: &TaskStatus) -> TaskKey {
    TaskKey {
        job: status.job_id.clone(),
        stage: status.stage_id,
        attempt: status.stage_attempt_num,
        task: status.task_id,
    }
}

pub(crate) fn status_of(key: &TaskKey, status: task_status::Status) -> TaskStatus {
    let TaskKey { job, stage, attempt, task } = key.clone();
    TaskStatus {
        job_id: job,
        stage_id: stage,
        stage_attempt_num: attempt,
        task_id: task,
        status: Some(status),
        ..Default::default()
    }
}
