//! The scheduler: Ballista's, behind our calls.

mod ballista;
mod executors;
mod jobs;

use std::collections::{BTreeMap, HashMap};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use axum::Router;

use clap::Args;
use fd_store::{Storage, StorageSettings};
use fd_udfs::Host;
use tokio::sync::Mutex;
use tracing::level_filters::LevelFilter;

use crate::link::{Link, Listeners, Reply, route};
use crate::monitor::{Metrics, probes};
use crate::wire::{ExecutorView, Overview, Survey, VERSION};
use crate::{LinkSettings, LoggingSettings, stop_signal};

const WATCHDOG_PERIOD: Duration = Duration::from_millis(500);

#[derive(Clone, Debug, Args)]
pub struct SchedulerSettings {
    /// The address to listen on; any but loopback needs TLS or --insecure
    #[arg(long, env = "FD_BIND", value_name = "HOST", default_value = "127.0.0.1")]
    pub bind: String,
    /// For submitters, executors and the REST API; the next port has /healthz, /readyz and /metrics
    #[arg(long, env = "FD_PORT", value_name = "N", default_value = "50050")]
    pub port: u16,
    /// A folder that jobs may name. The scheduler itself reads no job's files
    #[arg(long, env = "FD_ALLOW_PATH", value_name = "DIR", value_delimiter = ':')]
    pub allow_path: Vec<PathBuf>,
    /// Give an executor's work to others when it has been silent for this long
    #[arg(long, env = "FD_EXECUTOR_TIMEOUT", value_name = "PERIOD", default_value = "10s", value_parser = fd_logs::seconds)]
    pub executor_timeout: u64,
    /// Cancel a job when its submitter has been silent for this long
    #[arg(long, env = "FD_SUBMITTER_TIMEOUT", value_name = "PERIOD", default_value = "30s", value_parser = fd_logs::seconds)]
    pub submitter_timeout: u64,
    #[command(flatten)]
    pub link: LinkSettings,
    #[command(flatten)]
    pub log: LoggingSettings,
}

struct Scheduler {
    settings: SchedulerSettings,
    ballista: ballista::Ballista,
    metrics: Metrics,
    /// Held for the whole of a call, so that calls never interleave.
    books: Mutex<Books>,
}

#[derive(Default)]
struct Books {
    executors: BTreeMap<String, executors::Executor>,
    jobs: HashMap<String, jobs::Job>,
}

pub async fn run(settings: SchedulerSettings) -> Result<()> {
    settings.log.start(LevelFilter::INFO);
    let stop = stop_signal()?;
    let listeners =
        Listeners::bind(&Link::new(&settings.link)?, &settings.bind, settings.port).await?;
    let storage = Storage::new(StorageSettings::none()).confined(&settings.allow_path)?;
    let host = Host::new(storage, fd_store::Scratch::new(&std::env::temp_dir())?.into(), 0);
    let ballista = ballista::Ballista::start(host).await?;
    let scheduler = Arc::new(Scheduler {
        settings,
        ballista,
        metrics: Metrics::new()?,
        books: Mutex::default(),
    });
    let calls = Router::new()
        .merge(route(&scheduler, survey))
        .merge(route(&scheduler, jobs::submit))
        .merge(route(&scheduler, jobs::watch))
        .merge(route(&scheduler, jobs::cancel))
        .merge(route(&scheduler, jobs::release))
        .merge(route(&scheduler, executors::poll))
        .merge(route(&scheduler, executors::leave))
        .merge(scheduler.ballista.rest_api());
    tracing::info!(address = %listeners.address()?, version = VERSION, "the scheduler is listening");
    tokio::select! {
        served = listeners.serve(calls, probes(|| true)) => served,
        () = scheduler.watchdog() => Ok(()),
        () = stop => Ok(()),
    }
}

async fn survey(scheduler: Arc<Scheduler>, _: Survey, _: bytes::Bytes) -> Result<Reply<Survey>> {
    let books = scheduler.books.lock().await;
    let executors: Vec<ExecutorView> =
        books.executors.values().map(executors::Executor::view).collect();
    let mut jobs: Vec<_> = books.jobs.values().collect();
    jobs.sort_by_key(|job| job.started);
    let jobs = jobs.into_iter().map(jobs::Job::view).collect();
    Ok(Reply::Message(Overview { version: VERSION.into(), executors, jobs }, Vec::new()))
}

impl Scheduler {
    async fn watchdog(&self) {
        loop {
            tokio::time::sleep(WATCHDOG_PERIOD).await;
            let mut books = self.books.lock().await;
            self.drop_silent_executors(&mut books).await;
            self.tend_jobs(&mut books).await;
            self.metrics.slots.set(books.slots() as i64);
            self.metrics
                .running_tasks
                .set(books.executors.values().map(|executor| executor.tasks.len() as i64).sum());
        }
    }
}

impl Books {
    fn slots(&self) -> usize {
        self.executors.values().map(|executor| executor.view().slots).sum()
    }
}
