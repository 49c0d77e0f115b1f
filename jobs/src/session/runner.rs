//! Where statements run, and with what.

use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Weak};

use fd_cluster::{Cluster, ClusterSettings, MachineSettings, Watcher, session_config};
use fd_logs::Tally;
use fd_settings::settings;
use fd_store::{Location, Outputs, Scratch, Storage, StorageSettings};
use fd_udfs::{Engine, Host, Outcome, Parameters, Remote, Spool, Statement, Tuning};

use super::error::SessionError;

const MAX_PARTITIONS: usize = 4096;

settings! {
    /// None of these changes a result.
    #[heading = "Resources"]
    pub struct SessionSettings {
        /// Parts that the work is cut into [default: the cores, or the cluster's slots]
        #[setting(variable = "FD_PARTITIONS")]
        partitions: Option<NonZeroUsize>,
        /// Parts that the logs are read in [default: twice --partitions; on a cluster, at least --partitions]
        #[setting(variable = "NUM_MAPPERS")]
        scan_partitions: Option<NonZeroUsize>,
        /// Rows in a batch from the parser [default: --batch-rows]
        #[setting(variable = "FD_MAPPER_BATCH_SIZE")]
        scan_batch_rows: Option<NonZeroUsize>,
        /// Rows in a batch elsewhere [default: up to 65536, by the memory limit]
        #[setting(variable = "FD_REDUCER_BATCH_SIZE")]
        batch_rows: Option<NonZeroUsize>,
    }
    and {
        machine: MachineSettings,
        cluster: ClusterSettings,
        storage: StorageSettings,
    }
}

/// Dropping a job's future stops it in this process; [`Cleanup::run`] then stops it on a cluster.
pub struct Session {
    pub(super) host: Arc<Host>,
    pub(super) engine: Engine,
    /// What all of a job's partitions may hold together, in bytes.
    pub(super) memory: u64,
    slots: usize,
    cluster: Option<Arc<Cluster>>,
}

/// What one statement of a user's SQL did.
#[derive(Debug)]
pub struct Executed {
    pub rows: Option<Spool>,
    pub written: Vec<Location>,
    pub tally: Tally,
}

/// Ends what a session has started, from anywhere, also while the session is busy.
#[derive(Clone)]
pub struct Cleanup {
    scratch: Weak<Scratch>,
    cluster: Option<Arc<Cluster>>,
}

impl Session {
    /// On a cluster it waits for executors. Its jobs are listed there under `name`, and `watcher`
    /// hears of their progress.
    pub async fn start(
        name: &str,
        settings: &SessionSettings,
        watcher: Watcher,
    ) -> Result<Self, SessionError> {
        if settings.partitions.is_some_and(|partitions| partitions.get() > MAX_PARTITIONS) {
            return Err(SessionError::usage(format!("--partitions is at most {MAX_PARTITIONS}")));
        }
        let machine = &settings.machine;
        let host =
            Host::new(Storage::new(settings.storage.clone()), machine.scratch()?, machine.memory());
        let connect = |address| Cluster::new(address, &settings.cluster, name, watcher);
        let cluster = settings.cluster.scheduler.as_ref().map(connect).transpose();
        let cluster = cluster.map_err(SessionError::Cluster)?;

        let mut slots = MachineSettings::cores();
        let mut memory = machine.memory();
        if let Some(cluster) = &cluster {
            let capacity = cluster.capacity().await.map_err(SessionError::Cluster)?;
            slots = capacity.slots;
            memory = capacity.slots * capacity.memory_per_slot;
        }
        let tuning = Tuning {
            partitions: settings.partitions.map_or(slots, NonZeroUsize::get),
            scan_partitions: settings.scan_partitions.map(NonZeroUsize::get),
            scan_batch_rows: settings.scan_batch_rows.map(NonZeroUsize::get),
            batch_rows: settings.batch_rows.map(NonZeroUsize::get),
            memory,
            on_cluster: cluster.is_some(),
        };
        let remote = cluster.clone().map(|cluster| cluster as Arc<dyn Remote>);
        let engine = Engine::new(host.clone(), tuning, session_config(), remote)?;
        Ok(Self { host, engine, memory: memory as u64, slots, cluster })
    }

    /// Runs one statement from [`Parameters::bind`], and publishes what it wrote.
    pub async fn sql(&self, statement: Statement) -> Result<Executed, SessionError> {
        let outcome = self.engine.run(statement).await?;
        if let Some(unused) = outcome.unused.first() {
            let cause = format!("{} has no effect {}", unused.setting, unused.why);
            return Err(SessionError::usage(cause));
        }
        let written = self.publish(outcome.outputs)?;
        Ok(Executed { rows: outcome.rows, written, tally: outcome.tally })
    }

    /// Runs a built-in job, and gives what its last statement did.
    pub(super) async fn run_job(
        &self,
        sql: &str,
        parameters: &Parameters,
    ) -> Result<Outcome, SessionError> {
        let mut last = Outcome::default();
        for statement in parameters.bind(sql)? {
            last = self.engine.run(statement).await?;
        }
        Ok(last)
    }

    /// Returns where the files went. None may replace an input, or a file of a run.
    pub(super) fn publish(&self, outputs: Option<Outputs>) -> Result<Vec<Location>, SessionError> {
        let Some(outputs) = outputs else { return Ok(Vec::new()) };
        Ok(outputs.publish(&self.engine.sources().files, fd_run::files_of_run)?)
    }

    /// The runs that it has read which left out damaged logs, and how many each did.
    pub fn partial_runs(&self) -> BTreeMap<Location, usize> {
        self.engine.sources().partial_runs.clone()
    }

    /// The stored size of the logs that its statements name.
    pub fn bytes_planned(&self) -> u64 {
        self.host.bytes_planned.load(Relaxed)
    }

    /// How much of those this process has read.
    pub fn bytes_read(&self) -> u64 {
        self.host.bytes_read.load(Relaxed)
    }

    /// What this process is doing, once it has read them.
    pub fn activity(&self) -> &'static str {
        self.host.activity()
    }

    /// How many tasks its cluster can run at once, if it has one.
    pub(super) fn cluster_slots(&self) -> Option<usize> {
        self.cluster.as_ref().map(|_| self.slots)
    }

    pub fn cleanup(&self) -> Cleanup {
        Cleanup { scratch: Arc::downgrade(&self.host.scratch), cluster: self.cluster.clone() }
    }
}

impl Drop for Session {
    // Threads of a query that failed may still hold the folder when the process exits.
    fn drop(&mut self) {
        self.host.scratch.remove();
    }
}

impl Cleanup {
    /// Cancels the session's job on the cluster, and removes its work folder.
    pub async fn run(&self) {
        if let Some(cluster) = &self.cluster {
            cluster.release().await;
        }
        if let Some(scratch) = self.scratch.upgrade() {
            scratch.remove();
        }
    }
}
