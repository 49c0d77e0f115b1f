//! What every job has in common: where it runs, with what, and how it is stopped.

use std::num::NonZeroUsize;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow};
use clap::Args;
use datafusion::error::DataFusionError;
use datafusion::sql::parser::Statement;
use fd_cluster::{Cluster, ClusterSettings, LoggingSettings, MachineSettings, stop_signal};
use fd_store::{Location, Outputs, Storage, StorageSettings};
use fd_udfs::{
    Engine, Host, Outcome, Parameters, Remote, Tuning, WrongCall, is_wrong_call, message,
};
use tokio::sync::watch;
use tracing::level_filters::LevelFilter;

use crate::note;
use crate::progress::Progress;

/// After a signal, a commit that has begun gets this long to end.
const GRACE: Duration = Duration::from_secs(3);

/// For a command that only reads and writes files.
#[derive(Clone, Debug, Args)]
pub struct FileSettings {
    #[command(flatten)]
    pub storage: StorageSettings,
    #[command(flatten)]
    pub log: LoggingSettings,
    #[command(flatten)]
    pub machine: MachineSettings,
}

#[derive(Clone, Debug, Args)]
pub struct JobSettings {
    #[command(flatten)]
    pub cluster: ClusterSettings,
    #[command(flatten)]
    pub files: FileSettings,
    /// Parts that the work is cut into [default: the cores, or the cluster's slots]
    #[arg(long, env = "FD_PARTITIONS", value_name = "N", help_heading = "Resources", value_parser = clap::value_parser!(u16).range(1..=4096))]
    pub partitions: Option<u16>,
    /// Parts that the logs are read in [default: twice --partitions; on a cluster, at least --partitions]
    #[arg(long, env = "NUM_MAPPERS", value_name = "N", help_heading = "Resources")]
    pub scan_partitions: Option<NonZeroUsize>,
    /// Rows in a batch from the parser [default: --batch-rows]
    #[arg(long, env = "FD_MAPPER_BATCH_SIZE", value_name = "N", help_heading = "Resources")]
    pub scan_batch_rows: Option<NonZeroUsize>,
    /// Rows in a batch elsewhere [default: up to 65536, by the memory limit]
    #[arg(long, env = "FD_REDUCER_BATCH_SIZE", value_name = "N", help_heading = "Resources")]
    pub batch_rows: Option<NonZeroUsize>,
}

impl FileSettings {
    pub fn storage(&self) -> Storage {
        self.log.start(LevelFilter::WARN);
        Storage::new(self.storage.clone())
    }

    pub fn host(&self) -> Result<Arc<Host>> {
        Ok(Host::new(self.storage(), self.machine.scratch()?, self.machine.memory()))
    }
}

pub struct Job {
    pub host: Arc<Host>,
    pub started: Instant,
    engine: Engine,
    cluster: Option<Arc<Cluster>>,
    progress: Progress,
    stopped: watch::Receiver<bool>,
}

/// An error of the engine, in the words that its user needs.
pub fn explained(error: DataFusionError) -> anyhow::Error {
    if is_wrong_call(&error) { WrongCall(message(&error)).into() } else { anyhow!(message(&error)) }
}

impl Job {
    pub async fn start(name: &str, settings: &JobSettings) -> Result<Self> {
        let (started, host, progress) = (Instant::now(), settings.files.host()?, Progress::new());
        let connect = |address| Cluster::new(address, &settings.cluster, name, progress.watcher());
        let cluster = settings.cluster.scheduler.as_ref().map(connect).transpose()?;
        let stopped = watch_for_signals(&host, cluster.clone())?;
        let (partitions, memory) = match &cluster {
            Some(cluster) => {
                cluster.capacity().await.map(|(slots, memory)| (slots, slots * memory))?
            }
            None => (MachineSettings::cores(), settings.files.machine.memory()),
        };
        let tuning = Tuning {
            partitions: settings.partitions.map_or(partitions, usize::from),
            scan_partitions: settings.scan_partitions.map(NonZeroUsize::get),
            scan_batch_rows: settings.scan_batch_rows.map(NonZeroUsize::get),
            batch_rows: settings.batch_rows.map(NonZeroUsize::get),
            memory,
            on_cluster: cluster.is_some(),
        };
        let remote = cluster.clone().map(|cluster| cluster as Arc<dyn Remote>);
        let engine = Engine::new(host.clone(), tuning, remote).map_err(explained)?;
        Ok(Self { host, started, engine, cluster, progress, stopped })
    }

    pub async fn statement(&self, statement: Statement) -> Result<Outcome> {
        let mut stopped = self.stopped.clone();
        let outcome = tokio::select! {
            biased;
            _ = stopped.wait_for(|stopped| *stopped) => Err(anyhow!("the job was stopped by a signal")),
            outcome = self.engine.run(statement) => outcome.map_err(explained),
            never = self.progress.show(&self.host) => match never {},
        };
        self.progress.clear();
        if let Some(cluster) = &self.cluster {
            cluster.release().await;
        }
        outcome
    }

    /// Runs a built-in job, and gives what its last statement did.
    pub async fn run(&self, sql: &str, parameters: &Parameters) -> Result<Outcome> {
        let mut last = Outcome::default();
        for (_, statement) in Engine::parse(sql, parameters).map_err(explained)? {
            last = self.statement(statement).await?;
        }
        Ok(last)
    }

    pub fn publish(&self, outputs: Option<Outputs>) -> Result<Vec<Location>> {
        Ok(outputs
            .map(|outputs| outputs.publish(&self.host.seen().inputs))
            .transpose()?
            .unwrap_or_default())
    }

    pub fn seconds(&self) -> String {
        format!("{:.1} s", self.started.elapsed().as_secs_f64())
    }
}

/// The job gets the chance to unwind. If it is busy elsewhere, the process ends all the same.
fn watch_for_signals(host: &Host, cluster: Option<Arc<Cluster>>) -> Result<watch::Receiver<bool>> {
    let (signal, scratch, (stop, stopped)) =
        (stop_signal()?, Arc::downgrade(&host.scratch), watch::channel(false));
    tokio::spawn(async move {
        signal.await;
        stop.send_replace(true);
        tokio::time::sleep(GRACE).await;
        if let Some(cluster) = cluster {
            cluster.release().await;
        }
        scratch.upgrade().inspect(|scratch| scratch.remove());
        note("error: the job was stopped by a signal");
        std::process::exit(1);
    });
    Ok(stopped)
}

impl Drop for Job {
    // Threads of a query that failed may still hold the folder when the process exits.
    fn drop(&mut self) {
        self.host.scratch.remove();
    }
}
