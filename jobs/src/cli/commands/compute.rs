//! `footprint compute`.

use std::path::PathBuf;

use anyhow::Result;
use clap::{Arg, Args};
use fd_report::units::counted;
use fd_run::RunSpec;
use fd_settings::Unused;
use fd_store::{Location, Storage};
use itertools::Itertools;

use crate::cli::job::{Job, JobFlags};
use crate::cli::output::{note, print, usage_error};
use crate::cli::settings::{Flags, Origins};
use crate::cli::summary;
use crate::session::{ComputeOptions, DumpStage};

const DEFAULT_DEBUG_DIR: &str = "/tmp/fd_debug";

/// The flags that `-h` shows. `--help` shows them all.
const USUAL_FLAGS: [&str; 12] = [
    "input",
    "output",
    "overwrite",
    "layout",
    "columns",
    "ignore-query",
    "where",
    "split-by",
    "cache",
    "prewarm",
    "sample",
    "scheduler",
];

fn hide_unless_usual(flag: Arg) -> Arg {
    let is_usual = flag.get_long().is_some_and(|name| USUAL_FLAGS.contains(&name));
    flag.hide_short_help(!is_usual)
}

#[derive(Args)]
#[command(mut_args = hide_unless_usual)]
pub struct Compute {
    /// The folder for the run [default: with a bucket, fd_output in it]
    #[arg(long, env = "S3_OUTPUT_PREFIX", value_name = "LOC")]
    output: Option<Location>,
    /// The folder for the run when there is no other
    #[arg(long, env = "FD_MAPREDUCE_OUTPUT_DIR", value_name = "DIR")]
    fallback_output: Option<Location>,
    /// Replace a run that is already there, once the new one is complete
    #[arg(long, env = "FD_OVERWRITE")]
    overwrite: bool,
    #[command(flatten)]
    spec: Flags<RunSpec>,
    /// If the folder of --warm-from does not exist, as on the first night, start with empty caches and say so
    #[arg(long, help_heading = "Input")]
    allow_cold_start: bool,
    /// Stop after parsing, and write the requests to map_output in --debug-dir
    #[arg(long, env = "FD_DEBUG_DUMP", help_heading = "Inspection")]
    debug_dump: bool,
    /// Stop after the sort, and write each descriptor's requests to sort_output in --debug-dir
    #[arg(long, env = "FD_DEBUG_SORT", help_heading = "Inspection")]
    debug_sort: bool,
    /// Where those files go; only you can read them [default: /tmp/fd_debug]
    #[arg(long, env = "FD_DEBUG_DIR", value_name = "DIR", help_heading = "Inspection")]
    debug_dir: Option<PathBuf>,
    #[command(flatten)]
    job: JobFlags,
}

impl Compute {
    pub async fn run(self, origins: &Origins) -> Result<()> {
        let mut spec = origins.resolve(&self.spec)?;
        if spec.input.is_empty() {
            return Err(usage_error("say which logs to read with --input, or S3_PREFIX"));
        }
        if self.allow_cold_start {
            self.start_cold_if_needed(&mut spec, origins)?;
        }
        match (self.debug_dump, self.debug_sort) {
            (false, false) => self.compute(&spec, origins).await,
            (false, true) => self.dump(&spec, DumpStage::Sorted, origins).await,
            (true, false) => self.dump(&spec, DumpStage::Parsed, origins).await,
            (true, true) => {
                origins.report_unused(vec![Unused::new("debug-sort", "beside --debug-dump")])?;
                self.dump(&spec, DumpStage::Parsed, origins).await
            }
        }
    }

    fn start_cold_if_needed(&self, spec: &mut RunSpec, origins: &Origins) -> Result<()> {
        let Some(earlier) = &spec.warm_from else {
            return origins
                .report_unused(vec![Unused::new("allow-cold-start", "without --warm-from")]);
        };
        let storage = Storage::new(self.job.session.storage.clone());
        // A folder that has anything else than a whole run may be damaged, or still being written.
        if !storage.has_folder(earlier)? {
            note(format!("{earlier} does not exist, so the caches start empty."));
            spec.warm_from = None;
        }
        Ok(())
    }

    async fn compute(&self, spec: &RunSpec, origins: &Origins) -> Result<()> {
        if self.debug_dir.is_some() {
            let why = "without --debug-dump or --debug-sort";
            origins.report_unused(vec![Unused::new("debug-dir", why)])?;
        }
        let options = ComputeOptions {
            output: self.output()?,
            overwrite: self.overwrite,
            may_be_unused: origins.may_be_unused(),
        };
        let mut job = Job::start("compute", &self.job).await?;
        let computed = job.run(async |session| session.compute(spec, &options).await).await?;
        summary::computed(spec, &computed, origins)?;
        let descriptors = counted(computed.run.manifest.classes.len(), "descriptor");
        note(format!("Wrote {descriptors} to {} in {}.", options.output, job.seconds()));
        Ok(())
    }

    fn output(&self) -> Result<Location> {
        if let Some(output) = &self.output {
            return Ok(output.clone());
        }
        if let Some(bucket) = &self.job.session.storage.s3_bucket {
            return format!("s3://{bucket}/fd_output").parse().map_err(usage_error);
        }
        let missing = || usage_error("say where the run goes with --output, or S3_OUTPUT_PREFIX");
        self.fallback_output.clone().ok_or_else(missing)
    }

    async fn dump(&self, spec: &RunSpec, stage: DumpStage, origins: &Origins) -> Result<()> {
        let folder = self.debug_dir.clone().unwrap_or_else(|| DEFAULT_DEBUG_DIR.into());
        let mut job = Job::start("compute", &self.job).await?;
        let dump = job.run(async |session| session.dump(spec, stage, &folder).await).await?;
        note(summary::lines(&dump.tally));
        origins.report_unused(dump.unused)?;

        let keys = dump.keys.iter().map(|key| key.escape_debug()).join(" ");
        let mut lines = vec![
            format!("{} lines, in {}", dump.lines, dump.folder),
            format!("{} distinct keys: {keys}", dump.keys.len()),
        ];
        for (name, first_lines) in &dump.parts {
            lines.push(format!("The first lines of {name}:"));
            lines.extend(first_lines.iter().map(|line| format!("  {}", line.escape_debug())));
        }
        print(lines.iter().map(|line| format!("[DEBUG] {line}\n")).join(""))
    }
}
