//! The executor: asks for tasks, runs them, and serves what they wrote.

mod adapt;
mod polling;
mod read_shuffle;
mod scratch_limit;
mod state;
#[cfg(test)]
mod stock_poll_loop;
mod task;

use std::hash::{BuildHasher, RandomState};
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use anyhow::{Result, bail};
use axum::body::Body;
use bytes::Bytes;
use bytesize::ByteSize;
use fd_settings::settings;
use fd_store::{Storage, StorageSettings};
use fd_udfs::UsageError;

use crate::link::{Address, Link, LinkSettings, Listeners, Reply, route};
use crate::machine::MachineSettings;
use crate::metrics::{Metrics, probes};
use crate::shuffle::{Files, Reader};
use crate::wire::{Fetch, Leave, VERSION};
use scratch_limit::ScratchLimit;
use state::Executor;

const FAREWELL_TIMEOUT: Duration = Duration::from_secs(2);

settings! {
    #[heading = "Executor"]
    pub struct ExecutorSettings {
        /// The address to listen on; any but loopback needs TLS or --insecure
        #[setting(variable = "FD_BIND", placeholder = "HOST")]
        bind: String = "127.0.0.1".into(),
        /// The address at which others reach this executor [default: --bind]
        #[setting(variable = "FD_ADVERTISE", placeholder = "HOST")]
        advertise: Option<String>,
        /// For shuffle files; the next port has /healthz, /readyz and /metrics. 0 takes any free pair
        #[setting(variable = "FD_PORT")]
        port: u16,
        /// Tasks at once, which share the memory limit equally [default: the number of cores]
        #[setting(variable = "FD_SLOTS")]
        slots: Option<NonZeroUsize>,
        /// The room in --work-dir, where its disk is larger. Tasks fail at 90% of it
        #[setting(variable = "FD_SCRATCH_LIMIT")]
        scratch_limit: Option<ByteSize>,
        /// A folder whose files jobs may read. With none, jobs can read only buckets
        #[setting(variable = "FD_ALLOW_PATH", placeholder = "DIR", delimiter = ':')]
        allow_path: Vec<PathBuf>,
    }
    and {
        machine: MachineSettings,
        link: LinkSettings,
        storage: StorageSettings,
    }
}

/// Works for the scheduler until `stop` ends, or the scheduler refuses it.
pub async fn run(
    scheduler: &Address,
    settings: ExecutorSettings,
    stop: impl Future<Output = ()>,
) -> Result<()> {
    settings.machine.check_fits_container()?;
    let link = Link::new(&settings.link)?;
    let scheduler = link.peer(scheduler)?;
    let listeners = Listeners::bind(&link, &settings.bind, settings.port).await?;
    let bound = listeners.address()?;
    if settings.advertise.is_none() && bound.ip().is_unspecified() {
        bail!(UsageError(format!("others cannot dial {}; pass --advertise HOST", settings.bind)));
    }
    let executor = Arc::new(new_executor(settings, link.clone(), bound.port())?);
    let id = executor.files.executor.clone();
    tracing::info!(
        executor = id,
        address = %executor.address,
        slots = executor.slots,
        memory = executor.memory,
        version = VERSION,
        "the executor is listening"
    );

    let probed = executor.clone();
    let probes = probes(link, move || probed.is_ready.load(Relaxed));
    let ended = tokio::select! {
        served = listeners.serve(route(&executor, fetch), probes) => served,
        refused = polling::work(&executor, &scheduler) => refused,
        () = stop => Ok(()),
    };
    // This only spares the scheduler its wait, so it may fail.
    _ = tokio::time::timeout(FAREWELL_TIMEOUT, scheduler.call(&Leave(id), &[])).await;
    executor.scratch.remove();
    ended
}

fn new_executor(settings: ExecutorSettings, link: Link, port: u16) -> Result<Executor> {
    let scratch = settings.machine.scratch()?;
    // New for each process, so that a restart is never taken for the executor whose files it has lost.
    let id = format!("{:012x}", RandomState::new().hash_one(std::process::id()) >> 16);
    let folder = scratch.path().join("shuffle").display().to_string();
    std::fs::create_dir(&folder)?;
    let files = Arc::new(Files { executor: id, folder });
    let slots = settings.slots.map_or_else(MachineSettings::cores, NonZeroUsize::get);
    let metrics = Metrics::new()?;
    metrics.slots.set(slots as i64);
    Ok(Executor {
        address: Address { host: settings.advertise.unwrap_or(settings.bind), port },
        slots,
        memory: settings.machine.memory(),
        storage: Storage::new(settings.storage).confined(&settings.allow_path)?,
        scratch_limit: settings.scratch_limit.map(|room| ScratchLimit::new(scratch.clone(), room)),
        scratch,
        reader: Reader::Executor { link, own: files.clone() },
        files,
        metrics,
        is_ready: AtomicBool::new(false),
    })
}

async fn fetch(executor: Arc<Executor>, fetch: Fetch, _: Bytes) -> Result<Reply<Fetch>> {
    Ok(Reply::Stream(Body::from_stream(executor.files.open(fetch).await?)))
}
