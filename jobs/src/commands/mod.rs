//! The commands of `footprint`.

mod cluster;
mod combine;
mod compute;
mod convert;
mod debug;
mod demo;
mod generate;
mod inspect;
mod local_cluster;
mod report;
mod shared_objects;
mod size;
mod sql;
mod subject;

use anyhow::Result;
use clap::{Parser, Subcommand};

use crate::settings::{self, Given};

/// How much cache do you need? Footprint works it out from request logs.
#[derive(Parser)]
#[command(name = "footprint", version)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
pub enum Command {
    /// Generate a log, size a cache for it, and write a report
    Demo(demo::Demo),
    /// Write seeded, realistic logs
    Generate(Box<generate::Generate>),
    /// Look at logs before a long job: their format, first requests, and what the job will need
    Inspect(Box<inspect::Inspect>),
    /// Turn logs into descriptors and exact curves
    Compute(Box<compute::Compute>),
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

impl Command {
    pub async fn run(self, given: &Given) -> Result<()> {
        match self {
            Self::Demo(demo) => Box::pin(demo.run()).await,
            Self::Generate(generate) => generate.run(),
            Self::Inspect(inspect) => inspect.run(given),
            Self::Compute(compute) => compute.run(given).await,
            Self::Size(size) => size.run(),
            Self::Report(report) => report.run(),
            Self::Mix(mix) => mix.run().await,
            Self::Concat(concat) => concat.run().await,
            Self::Unshard(unshard) => unshard.run().await,
            Self::T2s(t2s) => t2s.run(given).await,
            Self::T2c(t2c) => t2c.run(given).await,
            Self::Run(run) => run.run().await,
            Self::Sql(sql) => sql.run().await,
            Self::Cluster(cluster) => cluster.run().await,
            Self::Completions { shell } => {
                let mut script = Vec::new();
                clap_complete::generate(
                    shell,
                    &mut settings::definition::<Cli>(),
                    "footprint",
                    &mut script,
                );
                crate::print(script)
            }
        }
    }
}

fn check_for_typos() -> Result<()> {
    settings::definition::<Cli>()
        .find_subcommand("compute")
        .map_or(Ok(()), settings::check_for_typos)
}
