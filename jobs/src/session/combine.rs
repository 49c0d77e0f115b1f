//! Several descriptors to one: `mix` and `concat`.

use std::collections::HashMap;
use std::num::NonZeroU64;
use std::path::PathBuf;
use std::sync::Arc;

use fd_core::Percent;
use fd_core::descriptor::mix::Durations;
use fd_core::text::quoted;
use fd_run::Descriptors;
use fd_run::names::FileKind;
use fd_store::{Location, Outputs, StoredFile, check_name};
use fd_udfs::{Config, ConfigKind, Parameter, Parameters, read_configs};
use itertools::Itertools;

use super::config_batches::batches_that_fit;
use super::error::SessionError;
use super::mix_records::{Mixing, Records};
use super::runner::Session;
use super::shared_objects::SharedObjects;

/// What `mix` and `concat` have in common.
#[derive(Clone, Debug)]
pub struct Combination {
    /// Folders of descriptors. With several, a class can be named `FOLDER/CLASS`.
    pub inputs: Vec<Location>,
    /// A config, or a folder or glob of them. Each gives one output.
    pub config: Location,
    /// The folder for the outputs.
    pub output: Location,
    /// Names the one output, in place of its config's name.
    pub suffix: Option<String>,
    pub thin: Percent,
    /// Whether to go on without the classes that have no descriptor.
    pub allow_missing: bool,
    /// A folder for decrypted copies of what is read and written.
    pub local_copies: Option<PathBuf>,
}

#[derive(Clone, Debug)]
pub struct MixSpec {
    pub combination: Combination,
    /// Whether the config is a customer map, from which the configs are made.
    pub is_customer_map: bool,
    pub durations: Durations,
    /// Whether equal ids in two classes are different objects.
    pub distinct_objects: bool,
}

#[derive(Clone, Debug)]
pub struct ConcatSpec {
    pub combination: Combination,
    /// The largest machine, in MiB; 0 for no limit.
    pub cmax: u64,
    /// Divides the header's distinct objects and bytes.
    pub minghost: NonZeroU64,
}

#[derive(Debug)]
pub struct Combined {
    /// The descriptors. Each has a record beside it.
    pub written: Vec<Location>,
    /// The classes that it went on without, each named by a line that asks for it.
    pub missing: Vec<String>,
    /// The classes of a run that could be mixed only by their descriptors.
    pub without_profile: Vec<String>,
}

/// Configs whose classes have been looked up among the descriptors.
struct Resolved {
    configs: Vec<Config>,
    descriptors: Arc<Descriptors>,
    missing: Vec<String>,
}

impl Session {
    /// Predicts, for each config, one cache that its classes share.
    pub async fn mix(&self, spec: &MixSpec) -> Result<Combined, SessionError> {
        let kind = if spec.is_customer_map { ConfigKind::Customers } else { ConfigKind::Mix };
        let resolved = self.resolve(&spec.combination, kind)?;
        let shared_objects = SharedObjects::read(&resolved.descriptors, spec.distinct_objects)?;
        for config in &resolved.configs {
            shared_objects.check(config)?;
        }
        let mixing = Mixing {
            durations: spec.durations,
            shared_objects,
            is_customer_map: spec.is_customer_map,
        };
        let parameters = Parameters::default().with("durations", Parameter::text(spec.durations));
        self.combine(
            include_str!("../../sql/mix.sql"),
            parameters,
            &spec.combination,
            &resolved,
            Some(&mixing),
        )
        .await
    }

    /// Predicts, for each config, a machine for each of its classes, all of one size.
    pub async fn concat(&self, spec: &ConcatSpec) -> Result<Combined, SessionError> {
        let resolved = self.resolve(&spec.combination, ConfigKind::Concat)?;
        let parameters = Parameters::default()
            .with("cmax", Parameter::text(spec.cmax))
            .with("minghost", Parameter::text(spec.minghost));
        let sql = include_str!("../../sql/concat.sql");
        self.combine(sql, parameters, &spec.combination, &resolved, None).await
    }

    fn resolve(&self, spec: &Combination, kind: ConfigKind) -> Result<Resolved, SessionError> {
        let mut configs = read_configs(&self.host.storage, &spec.config, kind)?;
        if let Some(suffix) = &spec.suffix {
            check_name(&spec.output, &format!("{}.{suffix}", FileKind::Stdtime.word()))?;
            let count = configs.len();
            let [config] = &mut configs[..] else {
                let cause = format!("--suffix names one output, but there are {count} configs");
                return Err(SessionError::usage(cause));
            };
            config.name.clone_from(suffix);
        }
        let (first, others) =
            spec.inputs.split_first().ok_or_else(|| SessionError::usage("it needs an input"))?;
        let descriptors = Descriptors::open_all(&self.host.storage, first, others)?;
        let missing = find_classes(&mut configs, &descriptors);
        let folder = descriptors.folder.clone();
        if !missing.is_empty() && !spec.allow_missing {
            return Err(SessionError::MissingClasses { folder, classes: missing });
        }
        if let Some(empty) = configs.iter().find(|config| config.entries.is_empty()) {
            let config = format!("{} ({})", quoted(&empty.name), empty.file.location);
            return Err(SessionError::NoClasses { config, folder });
        }
        Ok(Resolved { configs, descriptors: descriptors.into(), missing })
    }

    async fn combine(
        &self,
        sql: &str,
        parameters: Parameters,
        spec: &Combination,
        resolved: &Resolved,
        mixing: Option<&Mixing<'_>>,
    ) -> Result<Combined, SessionError> {
        let Resolved { configs, descriptors, missing } = resolved;
        let parameters = parameters
            .with("descriptors", Parameter::Typed(descriptors.clone()))
            .with("thin", Parameter::text(spec.thin))
            .with("output", Parameter::Text(spec.output.clone().into()));
        let mut all = Outputs::new(&self.host.storage, &self.host.scratch)?;
        let mut without_profile = Vec::new();
        for configs in batches_that_fit(configs, descriptors, &self.host.storage, self.memory)? {
            let entries = configs.iter().flat_map(|config| &config.entries);
            let classes = entries.map(|entry| &entry.class).unique().cloned().collect();
            let parameters = parameters
                .clone()
                .with("configs", Parameter::typed(configs.to_vec()))
                .with("classes", Parameter::List(classes));
            let Some(mut outputs) = self.run_job(sql, &parameters).await?.outputs else { continue };
            if let Some(folder) = &spec.local_copies {
                self.copy_locally(folder, &outputs, |output| {
                    inputs_of(output, configs, descriptors)
                })?;
            }
            let records = Records { configs, descriptors, output: &spec.output, mixing };
            without_profile.extend(self.add_records(&records, &mut outputs).await?);
            all.absorb(outputs)?;
        }
        let without_profile = without_profile.into_iter().unique().collect();
        let mut written = self.publish(Some(all))?;
        written.retain(|file| FileKind::Stdtime.suffix_of(file.plain_name()).is_some());
        Ok(Combined { written, missing: missing.clone(), without_profile })
    }
}

/// Gives each entry its class's own name, and removes those that have no descriptor. Returns a label
/// for each class that was removed.
fn find_classes(configs: &mut [Config], descriptors: &Descriptors) -> Vec<String> {
    let mut found = HashMap::new();
    let mut missing = Vec::new();
    for config in configs {
        for mut entry in std::mem::take(&mut config.entries) {
            let descriptor = *found.entry(entry.class.clone()).or_insert_with(|| {
                let descriptor = descriptors.find(&entry.class);
                if descriptor.is_none() {
                    missing.push(config.label(&entry));
                }
                descriptor
            });
            if let Some(descriptor) = descriptor {
                entry.class.clone_from(&descriptor.class);
                config.entries.push(entry);
            }
        }
    }
    missing
}

/// The config and the descriptors that went into the output with this file name.
fn inputs_of(output: &str, configs: &[Config], descriptors: &Descriptors) -> Vec<StoredFile> {
    let mut inputs = Vec::new();
    for config in
        configs.iter().filter(|config| FileKind::Stdtime.file_name(&config.name) == output)
    {
        inputs.push(config.file.clone());
        let used = config.entries.iter().filter_map(|entry| descriptors.by_class.get(&entry.class));
        inputs.extend(used.map(|descriptor| descriptor.file.clone()));
    }
    inputs
}
