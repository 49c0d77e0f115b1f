//! The commands of `footprint`.

mod calibrate;
mod cluster;
mod combine;
mod compute;
mod convert;
mod demo;
mod explain;
mod generate;
mod inspect;
mod local_cluster;
mod plan;
mod report;
mod size;
mod sql;

use std::ffi::OsString;

use anyhow::Result;
use clap::{Args, Parser, Subcommand};

use super::output::print;
use super::settings::{self, Origins};

/// How much cache do you need? Footprint works it out from request logs.
#[derive(Parser)]
#[command(name = "footprint", version)]
pub struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Generate a log, plan caches for it, and write a report
    Demo(demo::Demo),
    /// Write seeded, realistic logs
    Generate(Box<generate::Generate>),
    /// Look at logs before a long job: their format, first requests, and what the job will need
    Inspect(Box<inspect::Inspect>),
    /// Turn logs into descriptors and exact curves
    Compute(Box<compute::Compute>),
    /// Find the cheapest sizes for edges and a parent, from logs and prices
    Plan(Box<plan::Plan>),
    /// Say why a cache misses, from its own log, and what each cure would save
    Explain(Box<explain::Explain>),
    /// Find the model that explains the hits and misses in one cache's own log
    Calibrate(Box<calibrate::Calibrate>),
    /// Give the hit ratio of a size, or the size for a hit ratio
    Size(Box<size::Size>),
    /// Write one HTML page of answers and charts
    Report(Box<report::Report>),
    /// Predict one cache that several classes share
    Mix(Box<combine::Mix>),
    /// Predict a machine for each class, all of one size
    Concat(Box<combine::Concat>),
    /// Divide a descriptor to one shard's share, or multiply it
    Unshard(Box<convert::Unshard>),
    /// Turn descriptors into curves by MiB
    T2s(Box<convert::T2s>),
    /// Turn descriptors into curves by objects
    T2c(Box<convert::T2c>),
    /// Run a file of SQL statements
    Run(Box<sql::Run>),
    /// Run SQL from -c or standard input
    Sql(Box<sql::Sql>),
    /// Look at a cluster, cancel a job, or start a cluster on this machine
    #[command(subcommand)]
    Cluster(cluster::ClusterCommand),
    /// Print a completion script for a shell
    Completions { shell: clap_complete::Shell },
}

impl Cli {
    pub async fn run(self, origins: &Origins) -> Result<()> {
        if matches!(self.command, Command::Compute(_) | Command::Plan(_) | Command::Inspect(_)) {
            settings::check_for_typos(&compute::Compute::augment_args(clap::Command::new("")))?;
        }
        self.command.run(origins).await
    }
}

impl Command {
    async fn run(self, origins: &Origins) -> Result<()> {
        match self {
            Self::Demo(demo) => Box::pin(demo.run(run_alone)).await,
            Self::Generate(generate) => generate.run(),
            Self::Inspect(inspect) => inspect.run(origins).await,
            Self::Compute(compute) => compute.run(origins).await,
            Self::Calibrate(calibrate) => calibrate.run(origins).await,
            Self::Explain(explain) => explain.run(origins).await,
            Self::Plan(plan) => plan.run(origins).await,
            Self::Size(size) => size.run(),
            Self::Report(report) => report.run(),
            Self::Mix(mix) => mix.run(origins).await,
            Self::Concat(concat) => concat.run().await,
            Self::Unshard(unshard) => unshard.run().await,
            Self::T2s(t2s) => t2s.run(origins).await,
            Self::T2c(t2c) => t2c.run(origins).await,
            Self::Run(run) => run.run().await,
            Self::Sql(sql) => sql.run().await,
            Self::Cluster(cluster) => cluster.run().await,
            Self::Completions { shell } => {
                let mut script = Vec::new();
                let mut definition = settings::definition::<Cli>();
                clap_complete::generate(shell, &mut definition, "footprint", &mut script);
                print(script)
            }
        }
    }
}

/// Runs a command line as it stands, whatever the environment holds.
async fn run_alone(words: &[OsString]) -> Result<()> {
    let (cli, origins) = settings::parse_alone::<Cli>(words)?;
    cli.command.run(&origins).await
}
