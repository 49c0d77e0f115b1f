//! `footprint cluster`.

use std::sync::Arc;

use anyhow::Result;
use clap::{Args, Subcommand};
use fd_cluster::wire::{ExecutorView, JobView, State};
use fd_cluster::{Cluster, ClusterSettings};
use fd_report::table;
use fd_report::units::{counted, period, size};

use super::local_cluster::Local;
use crate::{note, print, progress};

#[derive(Subcommand)]
pub enum ClusterCommand {
    /// List the executors
    Status(Listing),
    /// List the jobs of the last hour
    Jobs(Listing),
    /// Stop a job
    Cancel {
        /// As `cluster jobs` shows it
        id: String,
        #[command(flatten)]
        cluster: ClusterSettings,
    },
    /// Start a scheduler and executors on this machine, until Ctrl-C
    Local(Local),
}

#[derive(Args)]
pub struct Listing {
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    cluster: ClusterSettings,
}

/// With no scheduler named, the one that `cluster local` starts.
pub fn connect(settings: &ClusterSettings) -> Result<Arc<Cluster>> {
    let usual = fd_cluster::Address { host: "127.0.0.1".into(), port: 50050 };
    Cluster::new(settings.scheduler.as_ref().unwrap_or(&usual), settings, "", Box::new(|_| {}))
}

impl ClusterCommand {
    pub async fn run(self) -> Result<()> {
        match self {
            Self::Status(Listing { json, cluster }) => {
                let overview = connect(&cluster)?.survey().await?;
                let slots = overview.executors.iter().map(|executor| executor.slots).sum();
                let running =
                    overview.jobs.iter().filter(|job| job.state == State::Running).count();
                let counts = [
                    (overview.executors.len(), "executor"),
                    (slots, "slot"),
                    (running, "running job"),
                ]
                .map(|(number, thing)| counted(number, thing));
                let executors = table(
                    &["Executor", "Address", "Slots", "Running", "Memory"],
                    overview.executors.iter().map(executor_row),
                );
                let text = format!(
                    "footprint {}: {}\n\n{}",
                    overview.version,
                    counts.join(", "),
                    executors.trim_fmt()
                );
                print(if json { serde_json::to_string_pretty(&overview)? } else { text } + "\n")
            }
            Self::Jobs(Listing { json, cluster }) => {
                let jobs = connect(&cluster)?.survey().await?.jobs;
                let text = table(
                    &["Job", "Name", "Time", "Tasks done", "State"],
                    jobs.iter().map(job_row),
                )
                .trim_fmt();
                print(if json { serde_json::to_string_pretty(&jobs)? } else { text } + "\n")
            }
            Self::Cancel { id, cluster } => {
                connect(&cluster)?.cancel(&id).await.map(|()| note(format!("Cancelled job {id}.")))
            }
            Self::Local(local) => local.run().await,
        }
    }
}

fn executor_row(executor: &ExecutorView) -> Vec<String> {
    let ExecutorView { id, address, slots, running_tasks, memory_bytes } = executor.clone();
    vec![id, address, slots.to_string(), running_tasks.to_string(), size(memory_bytes as u64)]
}

fn job_row(job: &JobView) -> Vec<String> {
    let state = match &job.state {
        State::Running => "running".into(),
        State::Succeeded => "succeeded".into(),
        State::Failed(cause) => format!("failed: {cause}"),
        State::Cancelled(by) => format!("cancelled {by}"),
        State::Lost(cause) => format!("given up: {cause}"),
    };
    vec![
        job.id.clone(),
        job.name.clone(),
        period(job.seconds),
        progress::stages(&job.stages),
        state,
    ]
}
