//! The scheduler: Ballista's, behind our calls.

mod ballista;
mod conservation;
mod executors;
mod job;
mod jobs;
mod losses;
mod state;

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use axum::Router;
use fd_settings::{Period, settings};
use fd_store::{Scratch, Storage, StorageSettings};
use fd_udfs::Host;
use futures::future::try_join_all;
use tokio::sync::Mutex;

use self::ballista::Ballista;
use self::state::Scheduler;
use crate::link::{Link, LinkSettings, Listeners, route};
use crate::metrics::{Metrics, probes};
use crate::wire::VERSION;

const WATCHDOG_PERIOD: Duration = Duration::from_millis(500);
const DEFAULT_MAX_LOST_EXECUTORS: NonZeroUsize = NonZeroUsize::new(4).unwrap();

settings! {
    #[heading = "Scheduler"]
    pub struct SchedulerSettings {
        /// The addresses to listen on; any but loopback needs TLS or --insecure
        #[setting(variable = "FD_BIND", placeholder = "HOST", delimiter = ',')]
        bind: Vec<String> = vec!["127.0.0.1".into()],
        /// For submitters, executors and the REST API; the next port has /healthz, /readyz and /metrics
        #[setting(variable = "FD_PORT")]
        port: u16 = 50050,
        /// A folder that jobs may name. The scheduler itself reads no job's files
        #[setting(variable = "FD_ALLOW_PATH", placeholder = "DIR", delimiter = ':')]
        allow_path: Vec<PathBuf>,
        /// Give an executor's work to others when it has been silent for this long
        #[setting(variable = "FD_EXECUTOR_TIMEOUT")]
        executor_timeout: Period = Period::from_seconds(10),
        /// Fail a job when this many executors were lost while they ran one of its tasks
        #[setting(variable = "FD_MAX_LOST_EXECUTORS")]
        max_lost_executors: NonZeroUsize = DEFAULT_MAX_LOST_EXECUTORS,
        /// Cancel a job when its submitter has been silent for this long
        #[setting(variable = "FD_SUBMITTER_TIMEOUT")]
        submitter_timeout: Period = Period::from_seconds(30),
    }
    and {
        link: LinkSettings,
    }
}

/// Serves until `stop` ends.
pub async fn run(settings: SchedulerSettings, stop: impl Future<Output = ()>) -> Result<()> {
    let link = Link::new(&settings.link)?;
    let mut listeners = Vec::new();
    for host in &settings.bind {
        listeners.push(Listeners::bind(&link, host, settings.port).await?);
    }
    // It only decodes plans, so it has no credentials and no memory to lend.
    let storage = Storage::new(StorageSettings::default()).confined(&settings.allow_path)?;
    let host = Host::new(storage, Scratch::new(&std::env::temp_dir())?.into(), 0);
    let scheduler = Arc::new(Scheduler {
        ballista: Ballista::start(host).await?,
        metrics: Metrics::new()?,
        executor_timeout: settings.executor_timeout.duration(),
        submitter_timeout: settings.submitter_timeout.duration(),
        max_lost_executors: settings.max_lost_executors.get(),
        link: link.clone(),
        registry: Mutex::default(),
    });
    let calls = Router::new()
        .merge(route(&scheduler, jobs::survey))
        .merge(route(&scheduler, jobs::submit))
        .merge(route(&scheduler, jobs::watch))
        .merge(route(&scheduler, jobs::cancel))
        .merge(route(&scheduler, jobs::release))
        .merge(route(&scheduler, jobs::relay))
        .merge(route(&scheduler, executors::poll))
        .merge(route(&scheduler, executors::leave))
        .merge(scheduler.ballista.rest_api());
    let mut servers = Vec::new();
    for listeners in listeners {
        tracing::info!(address = %listeners.address()?, version = VERSION, "the scheduler is listening");
        servers.push(listeners.serve(calls.clone(), probes(link.clone(), || true)));
    }
    tokio::select! {
        served = try_join_all(servers) => served.map(drop),
        () = watchdog(&scheduler) => Ok(()),
        () = stop => Ok(()),
    }
}

async fn watchdog(scheduler: &Scheduler) {
    loop {
        tokio::time::sleep(WATCHDOG_PERIOD).await;
        let mut registry = scheduler.registry.lock().await;
        scheduler.drop_silent_executors(&mut registry).await;
        scheduler.tend_jobs(&mut registry).await;
        scheduler.metrics.slots.set(registry.slots() as i64);
        scheduler.metrics.running_tasks.set(registry.running_tasks() as i64);
    }
}
