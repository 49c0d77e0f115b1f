//! `footprint mix` and `footprint concat`.

use std::num::NonZeroU64;
use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use fd_core::Percent;
use fd_core::descriptor::mix::Durations;
use fd_settings::Unused;
use fd_store::Location;

use crate::cli::job::{Job, JobFlags};
use crate::cli::output::{note, usage_error};
use crate::cli::settings::Origins;
use crate::cli::summary::wrote;
use crate::session::{Combination, Combined, ConcatSpec, MixSpec};

#[derive(Args)]
pub struct Mix {
    /// A run, or a folder of descriptors. Give it again for another, whose classes a config can name as FOLDER/CLASS
    #[arg(long, env = "MIX_MAPRULE_IDIR", value_name = "LOC", required = true)]
    input: Vec<Location>,
    /// Lines of `class add|sub scale [n/N]`; a glob gives an output for each config
    #[arg(long, env = "MIX_MAPRULE_CONFIG", value_name = "LOC")]
    config: Option<Location>,
    /// The folder for stdtime.SUFFIX
    #[arg(long, env = "MIX_MAPRULE_ODIR", value_name = "LOC")]
    output: Location,
    /// Names the output [default: the config's file name]
    #[arg(long, env = "MIX_MAPRULE_SUFFIX")]
    suffix: Option<String>,
    /// Write a row only where the gap or the distance has moved by this much
    #[arg(long, env = "MIX_MAPRULE_THINNING_PCT_JUMP", value_name = "PCT", default_value = "0")]
    thin: Percent,
    /// What to do when the classes' logs span very different times: check, as-is or equalize
    #[arg(long, env = "FD_DURATIONS", value_name = "HOW", default_value = "check")]
    durations: Durations,
    /// Take equal ids in two classes for different objects, as where each log numbers its own
    #[arg(long, env = "FD_DISTINCT_OBJECTS")]
    distinct_objects: bool,
    /// Make the configs from --customer-map
    #[arg(long, env = "PER_MAP_PER_CONFIG")]
    per_map_per_config: bool,
    /// Lines of `vcd mapname network name`; names that agree up to their last ^ are mixed
    #[arg(long, env = "CUSTOMER_MAP_S3_KEY", value_name = "LOC")]
    customer_map: Option<Location>,
    #[command(flatten)]
    common: Common,
}

#[derive(Args)]
pub struct Concat {
    /// The folder of descriptors
    #[arg(long, env = "CONCAT_IDIR", value_name = "LOC")]
    input: Location,
    /// Lines of `class scale`; a glob gives an output for each config
    #[arg(long, env = "CONCAT_CONFIG", value_name = "LOC")]
    config: Location,
    /// The folder for stdtime.SUFFIX
    #[arg(long, env = "CONCAT_ODIR", value_name = "LOC")]
    output: Location,
    /// Names the output [default: the config's file name]
    #[arg(long, env = "CONCAT_SUFFIX")]
    suffix: Option<String>,
    /// Write a row only where the gap or the distance has moved by this much
    #[arg(long, env = "CONCAT_THINNING_PCT_JUMP", value_name = "PCT", default_value = "0")]
    thin: Percent,
    /// The largest machine, in MiB; 0 for no limit
    #[arg(long, env = "CONCAT_CMAX", value_name = "MIB", default_value = "4194304")]
    cmax: u64,
    /// Divides the header's distinct objects and bytes
    #[arg(long, env = "CONCAT_MINGHOST", value_name = "N", default_value = "1")]
    minghost: NonZeroU64,
    #[command(flatten)]
    common: Common,
}

#[derive(Args)]
struct Common {
    /// Go on without the classes that have no file, and list them
    #[arg(long, env = "FD_ALLOW_MISSING")]
    allow_missing: bool,
    /// Also copy what is read and written to SUFFIX/input and SUFFIX/output in this folder, decrypted
    #[arg(long, env = "FD_LOCAL_DEBUG_DIR", value_name = "DIR", help_heading = "Inspection")]
    local_debug_dir: Option<PathBuf>,
    #[command(flatten)]
    job: JobFlags,
}

impl Mix {
    pub async fn run(self, origins: &Origins) -> Result<()> {
        let config = self.config()?;
        origins.report_unused(self.unused())?;
        let combination = Combination {
            inputs: self.input,
            config,
            output: self.output,
            suffix: self.suffix.filter(|_| !self.per_map_per_config),
            thin: self.thin,
            allow_missing: self.common.allow_missing,
            local_copies: self.common.local_debug_dir,
        };
        let spec = MixSpec {
            combination,
            is_customer_map: self.per_map_per_config,
            durations: self.durations,
            distinct_objects: self.distinct_objects,
        };
        let mut job = Job::start("mix", &self.common.job).await?;
        let combined = job.run(async |session| session.mix(&spec).await).await?;
        summarize(&combined, &job);
        Ok(())
    }

    fn config(&self) -> Result<Location> {
        if self.per_map_per_config {
            let missing = || usage_error("--per-map-per-config needs --customer-map");
            return self.customer_map.clone().ok_or_else(missing);
        }
        let missing =
            || usage_error("mix needs --config, or --per-map-per-config with --customer-map");
        self.config.clone().ok_or_else(missing)
    }

    fn unused(&self) -> Vec<Unused> {
        let by_map = self.per_map_per_config;
        let cases = [
            (by_map && self.config.is_some(), "config", "beside --per-map-per-config"),
            (by_map && self.suffix.is_some(), "suffix", "beside --per-map-per-config"),
            (
                !by_map && self.customer_map.is_some(),
                "customer-map",
                "without --per-map-per-config",
            ),
        ];
        let applying = cases.into_iter().filter(|(applies, ..)| *applies);
        applying.map(|(_, setting, why)| Unused::new(setting, why)).collect()
    }
}

impl Concat {
    pub async fn run(self) -> Result<()> {
        let combination = Combination {
            inputs: vec![self.input],
            config: self.config,
            output: self.output,
            suffix: self.suffix,
            thin: self.thin,
            allow_missing: self.common.allow_missing,
            local_copies: self.common.local_debug_dir,
        };
        let spec = ConcatSpec { combination, cmax: self.cmax, minghost: self.minghost };
        let mut job = Job::start("concat", &self.common.job).await?;
        let combined = job.run(async |session| session.concat(&spec).await).await?;
        summarize(&combined, &job);
        Ok(())
    }
}

fn summarize(combined: &Combined, job: &Job) {
    if !combined.missing.is_empty() {
        let classes = combined.missing.join("\n  ");
        note(format!("Went on without these classes, which have no descriptor:\n  {classes}"));
    }
    if let Some(class) = combined.without_profile.first() {
        note(format!(
            "{} has no table by time, since its run is from 0.1.0, or has --ttl or --entry-probability. So \
             its mixes rest on descriptors alone, and can be many points off.",
            fd_core::text::quoted(class)
        ));
    }
    note(format!("{} in {}.", wrote(&combined.written), job.seconds()));
}
