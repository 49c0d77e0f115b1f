//! `footprint mix` and `footprint concat`.

use std::collections::BTreeSet;
use std::num::NonZeroU64;

use anyhow::{Result, bail, ensure};
use clap::Args;
use fd_core::Percent;
use fd_core::text::quoted;
use fd_store::{DESCRIPTOR_PREFIX, Descriptors, Location, StoredFile, check_name};
use fd_udfs::{Config, ConfigKind, Parameter, Parameters, read_configs};
use itertools::Itertools;

use super::convert::wrote;
use super::debug::CopySettings;
use crate::job::{Job, JobSettings, explained};
use crate::{note, wrong_call};

#[derive(Args)]
pub struct Mix {
    /// The folder of descriptors
    #[arg(long, env = "MIX_MAPRULE_IDIR", value_name = "LOC")]
    input: Location,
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
    /// What to do when the classes' logs span very different times
    #[arg(long, env = "FD_DURATIONS", value_name = "HOW", default_value = "check", value_parser = ["check", "as-is", "equalize"])]
    durations: String,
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
    #[command(flatten)]
    copies: CopySettings,
    #[command(flatten)]
    job: JobSettings,
}

struct Combination {
    kind: ConfigKind,
    input: Location,
    config: Location,
    output: Location,
    suffix: Option<String>,
    thin: Percent,
}

impl Mix {
    pub async fn run(self) -> Result<()> {
        let Self { input, output, suffix, thin, .. } = self;
        let (kind, config, suffix) = match (self.per_map_per_config, self.config, self.customer_map)
        {
            (true, _, Some(map)) => (ConfigKind::Customers, map, None),
            (true, _, None) => return wrong_call("--per-map-per-config needs --customer-map"),
            (false, Some(config), _) => (ConfigKind::Mix, config, suffix),
            (false, None, _) => {
                return wrong_call(
                    "mix needs --config, or --per-map-per-config with --customer-map",
                );
            }
        };
        let parameters = Parameters::default()
            .with("durations", Parameter::Text(self.durations))
            .with("customers", Parameter::Switch(kind == ConfigKind::Customers));
        let combination = Combination { kind, input, config, output, suffix, thin };
        combination.run("mix", include_str!("../../sql/mix.sql"), parameters, &self.common).await
    }
}

impl Concat {
    pub async fn run(self) -> Result<()> {
        let Self { input, config, output, suffix, thin, .. } = self;
        let parameters = Parameters::default()
            .with("cmax", Parameter::text(self.cmax))
            .with("minghost", Parameter::text(self.minghost));
        let combination =
            Combination { kind: ConfigKind::Concat, input, config, output, suffix, thin };
        combination
            .run("concat", include_str!("../../sql/concat.sql"), parameters, &self.common)
            .await
    }
}

impl Combination {
    async fn run(
        self,
        name: &str,
        sql: &str,
        parameters: Parameters,
        common: &Common,
    ) -> Result<()> {
        let job = Job::start(name, &common.job).await?;
        let configs = read_configs(&job.host, &self.config, self.kind).map_err(explained)?;
        if self.suffix.is_some() && configs.len() > 1 {
            return wrong_call(format!(
                "--suffix names one output, but there are {} configs",
                configs.len()
            ));
        }
        let suffix_of =
            |config: &'_ Config| self.suffix.clone().unwrap_or_else(|| config.name.clone());
        configs.iter().try_for_each(|config| {
            check_name(&self.output, &format!("{DESCRIPTOR_PREFIX}{}", suffix_of(config)))
        })?;
        let descriptors = Descriptors::open(&job.host.storage, &self.input)?;
        check_for_missing(&configs, &descriptors, common.allow_missing)?;
        if self.kind != ConfigKind::Concat {
            let run = descriptors.folder.manifest(&job.host.storage)?;
            configs.iter().try_for_each(|config| {
                super::shared_objects::check(config, &descriptors, run.as_ref())
            })?;
        }

        let classes: BTreeSet<_> = configs
            .iter()
            .flat_map(|config| &config.entries)
            .map(|entry| entry.class.clone())
            .collect();
        let parameters = parameters
            .with("input", Parameter::Text(self.input.clone().into()))
            .with("config", Parameter::Text(self.config.clone().into()))
            .with("output", Parameter::Text(self.output.clone().into()))
            .with("classes", Parameter::List(classes.into_iter().collect()))
            .with("suffix", self.suffix.clone().map_or(Parameter::Null, Parameter::Text))
            .with("thin", Parameter::text(self.thin))
            .with("allow_missing", Parameter::Switch(common.allow_missing));
        let outputs = job.run(sql, &parameters).await?.outputs;
        let read_for = |suffix: &str, file: &StoredFile| {
            let uses = |config: &Config| {
                config
                    .entries
                    .iter()
                    .any(|entry| descriptors.by_class.get(&entry.class) == Some(file))
            };
            configs.iter().any(|config| {
                suffix_of(config) == suffix && (config.file == file.location || uses(config))
            })
        };
        common.copies.copy(&job.host, outputs.as_ref(), read_for)?;
        note(format!("{} in {}.", wrote(&job.publish(outputs)?), job.seconds()));
        Ok(())
    }
}

fn check_for_missing(
    configs: &[Config],
    descriptors: &Descriptors,
    is_allowed: bool,
) -> Result<()> {
    let (folder, is_there) =
        (&descriptors.folder.location, |class: &String| descriptors.by_class.contains_key(class));
    let entries =
        configs.iter().flat_map(|config| config.entries.iter().map(move |entry| (config, entry)));
    let missing =
        entries.filter(|(_, entry)| !is_there(&entry.class)).unique_by(|(_, entry)| &entry.class);
    let missing = missing.map(|(config, entry)| format!("\n  {}", config.label(entry))).join("");
    if missing.is_empty() {
        return Ok(());
    }
    ensure!(
        is_allowed,
        "{folder} has no descriptor for these classes (--allow-missing goes on without them):{missing}"
    );
    if let Some(empty) =
        configs.iter().find(|config| !config.entries.iter().any(|entry| is_there(&entry.class)))
    {
        bail!("{}: {folder} has none of the classes of {}", empty.file, quoted(&empty.name));
    }
    note(format!("Going on without these classes, which have no descriptor:{missing}"));
    Ok(())
}
