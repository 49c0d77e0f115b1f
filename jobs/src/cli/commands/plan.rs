//! `footprint plan`.

use anyhow::Result;
use clap::{Arg, Args};
use fd_core::plan::PlanSettings;
use fd_report::Planned;
use fd_run::RunSpec;
use fd_run::names::REPORT;
use fd_store::Location;

use crate::cli::job::{Job, JobFlags};
use crate::cli::output::{note, print};
use crate::cli::settings::{Flags, Origins};
use crate::cli::summary;
use crate::session::ComputeOptions;

/// The flags that `-h` shows.
const USUAL_FLAGS: [&str; 14] = [
    "input",
    "output",
    "overwrite",
    "json",
    "columns",
    "split-by",
    "groups",
    "prices",
    "machines",
    "hit-ratio",
    "budget",
    "growth",
    "edge",
    "today",
];
/// `--help` also shows these, and all the plan's own.
const FURTHER_FLAGS: [&str; 7] =
    ["layout", "where", "sample", "shards", "prewarm", "scheduler", "memory-limit"];
const OTHER_FLAGS: &str = "It also takes the flags of compute for reading, selecting and storage; see footprint compute --help.";

fn hide_unless_usual(flag: Arg) -> Arg {
    let is_among = |names: &[&str]| flag.get_long().is_some_and(|name| names.contains(&name));
    let is_usual = is_among(&USUAL_FLAGS);
    let is_shown = is_usual || is_among(&FURTHER_FLAGS) || flag.get_help_heading() == Some("Plan");
    flag.hide_short_help(!is_usual).hide(!is_shown)
}

#[derive(Args)]
#[command(mut_args = hide_unless_usual, after_long_help = OTHER_FLAGS)]
pub struct Plan {
    /// The folder for the plan, the edges' run and report.html
    #[arg(long, value_name = "LOC")]
    output: Location,
    /// Replace a run that is already there, once the new one is complete
    #[arg(long, env = "FD_OVERWRITE")]
    overwrite: bool,
    /// Print an object, with edges, parent_bytes and monthly_cost
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    settings: Flags<PlanSettings>,
    #[command(flatten)]
    spec: Flags<RunSpec>,
    #[command(flatten)]
    job: JobFlags,
}

impl Plan {
    pub async fn run(self, origins: &Origins) -> Result<()> {
        let spec = origins.resolve_with_input(&self.spec)?;
        let report = self.output.join(REPORT);
        let options = ComputeOptions {
            output: self.output.clone(),
            overwrite: self.overwrite,
            may_be_unused: origins.may_be_unused(),
        };
        let mut job = Job::start("plan", &self.job).await?;
        let (computed, plan) =
            job.run(async |session| session.plan(&spec, &self.settings, &options).await).await?;
        summary::computed(&spec, &computed, origins)?;

        note(format!("Wrote the plan and {report} in {}.", job.seconds()));

        let planned = Planned::new(&plan).beside(&computed.run.manifest);
        print(if self.json { planned.json()? + "\n" } else { planned.text() })
    }
}
