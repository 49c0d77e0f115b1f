//! `footprint cluster`.

use std::sync::Arc;

use anyhow::Result;
use clap::{Args, Subcommand};
use fd_cluster::wire::{ExecutorView, JobView, Overview, State};
use fd_cluster::{Cluster, ClusterSettings};
use fd_report::table;
use fd_report::units::{counted, period, size};

use super::local_cluster::{DEFAULT_PORT, Local, loopback};
use crate::cli::output::{note, print};
use crate::cli::progress;
use crate::cli::settings::Flags;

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
        cluster: Flags<ClusterSettings>,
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
    cluster: Flags<ClusterSettings>,
}

/// With no scheduler named, the one that `cluster local` starts.
fn connect(settings: &ClusterSettings) -> Result<Arc<Cluster>> {
    let address = settings.scheduler.clone().unwrap_or_else(|| loopback(DEFAULT_PORT));
    Cluster::new(&address, settings, "", Box::new(|_| {}))
}

impl ClusterCommand {
    pub async fn run(self) -> Result<()> {
        match self {
            Self::Status(Listing { json, cluster }) => {
                let overview = connect(&cluster)?.survey().await?;
                let text =
                    if json { serde_json::to_string_pretty(&overview)? } else { status(&overview) };
                print(text + "\n")
            }
            Self::Jobs(Listing { json, cluster }) => {
                let jobs = connect(&cluster)?.survey().await?.jobs;
                let text =
                    if json { serde_json::to_string_pretty(&jobs)? } else { job_table(&jobs) };
                print(text + "\n")
            }
            Self::Cancel { id, cluster } => {
                connect(&cluster)?.cancel(&id).await?;
                note(format!("Cancelled job {id}."));
                Ok(())
            }
            Self::Local(local) => local.run().await,
        }
    }
}

fn status(overview: &Overview) -> String {
    let slots = overview.executors.iter().map(|executor| executor.slots).sum();
    let running = overview.jobs.iter().filter(|job| job.state == State::Running).count();
    let headings = ["Executor", "Address", "Slots", "Running", "Memory"];
    format!(
        "footprint {}: {}, {}, {}\n\n{}",
        overview.version,
        counted(overview.executors.len(), "executor"),
        counted(slots, "slot"),
        counted(running, "running job"),
        table(&headings, overview.executors.iter().map(executor_row)).trim_fmt()
    )
}

fn job_table(jobs: &[JobView]) -> String {
    table(&["Job", "Name", "Time", "Tasks done", "State"], jobs.iter().map(job_row)).trim_fmt()
}

fn executor_row(executor: &ExecutorView) -> Vec<String> {
    let ExecutorView { id, address, slots, running_tasks, memory_bytes, .. } = executor.clone();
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
