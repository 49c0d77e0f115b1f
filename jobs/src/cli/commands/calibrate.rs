//! `footprint calibrate`.

use std::num::NonZeroU64;

use anyhow::Result;
use bytesize::ByteSize;
use clap::{Arg, Args};
use fd_report::units::counted;
use fd_run::RunSpec;

use crate::cli::job::{Job, JobFlags};
use crate::cli::output::{note, print, usage_error};
use crate::cli::settings::{Flags, Origins};
use crate::cli::summary;

/// The flags that `-h` shows. `--help` shows them all.
const USUAL_FLAGS: [&str; 9] =
    ["input", "size", "json", "cache", "layout", "columns", "where", "ttl", "sample"];

fn adapt(flag: Arg) -> Arg {
    let is_usual = flag.get_long().is_some_and(|name| USUAL_FLAGS.contains(&name));
    match flag.get_long() {
        Some("cache") => {
            flag.help("Try this model in place of the usual ones. Give it once for each")
        }
        Some(_) | None => flag.hide_short_help(!is_usual),
    }
}

#[derive(Args)]
#[command(mut_args = adapt)]
pub struct Calibrate {
    /// The size that the cache is configured with, such as 256GiB
    #[arg(long, value_name = "SIZE")]
    size: ByteSize,
    /// Print an object, whose cache is the model, or null if none explains the log
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    spec: Flags<RunSpec>,
    #[command(flatten)]
    job: JobFlags,
}

impl Calibrate {
    pub async fn run(self, origins: &Origins) -> Result<()> {
        let spec = origins.resolve_with_input(&self.spec)?;
        let size =
            NonZeroU64::new(self.size.0).ok_or_else(|| usage_error("--size must be above 0"))?;
        let may_be_unused = origins.may_be_unused();
        let mut job = Job::start("calibrate", &self.job).await?;
        let outcome =
            job.run(async |session| session.calibrate(&spec, size, &may_be_unused).await).await?;
        note(summary::lines(&outcome.tally));
        origins.report_unused(outcome.unused)?;
        for (number, thing) in
            [(outcome.tally.sites.len(), "site"), (outcome.tally.servers.len(), "server")]
        {
            if number > 1 {
                let named = counted(number, thing);
                note(format!(
                    "The logs come from {named}. If each has a cache, keep one with --where \"{thing} = '…'\"."
                ));
            }
        }
        if self.json {
            return print(serde_json::to_string_pretty(&outcome.calibrated)? + "\n");
        }
        print(outcome.calibrated.text())
    }
}
