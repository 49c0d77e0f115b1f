//! Where each of a command's settings came from.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::parser::ValueSource;
use clap::{ArgMatches, Command};
use fd_run::{Layer, RunSpec};
use fd_settings::Unused;

use super::flags::Flags;
use super::variables;
use crate::cli::output::{note, usage_error};
use crate::session::SessionError;

/// From the weakest to the strongest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Origin {
    File,
    Variable,
    Flag,
}

#[derive(Debug, Default)]
pub struct Origins {
    /// By flag name. A setting that was not given is not here.
    by_name: BTreeMap<String, Origin>,
    /// The variable of each setting that came from one.
    variables: BTreeMap<String, String>,
    file: Option<PathBuf>,
}

impl Origins {
    /// `declared` is the command before any file or bucket changed its defaults.
    pub(super) fn new(declared: &Command, matches: &ArgMatches, file: Option<PathBuf>) -> Self {
        if let Some((name, below)) = matches.subcommand()
            && let Some(command) = declared.find_subcommand(name)
        {
            return Self::new(command, below, file);
        }
        let mut origins = Self { file, ..Self::default() };
        for argument in declared.get_arguments() {
            let id = argument.get_id().as_str();
            let Some((name, values)) = argument.get_long().zip(matches.get_raw(id)) else {
                continue;
            };
            let defaults = argument.get_default_values().iter().map(|value| value.as_os_str());
            let origin = if matches.value_source(id) == Some(ValueSource::CommandLine) {
                Origin::Flag
            } else if let Some((variable, _)) = variables::of(argument) {
                origins.variables.insert(name.into(), variable);
                Origin::Variable
            } else if values.ne(defaults) {
                Origin::File
            } else {
                continue;
            };
            origins.by_name.insert(name.into(), origin);
        }
        origins
    }

    pub fn of(&self, name: &str) -> Option<Origin> {
        self.by_name.get(name).copied()
    }

    /// The settings file, if any setting came from it.
    pub fn file_in_use(&self) -> Option<&Path> {
        self.file.as_deref().filter(|_| self.by_name.values().any(|origin| *origin == Origin::File))
    }

    /// The one way from flags to a run's spec, for `compute` and `inspect` alike.
    pub fn resolve(&self, flags: &Flags<RunSpec>) -> Result<RunSpec> {
        let layer = |origin| -> Layer {
            flags.given.iter().filter(|(name, _)| self.of(name) == Some(origin)).cloned().collect()
        };
        let mut spec =
            RunSpec::from_layers(&[Origin::File, Origin::Variable, Origin::Flag].map(layer))?;
        // The old launchers' variable reads only archives, since their folders hold other files too.
        if self.of("input") == Some(Origin::Variable) && self.of("only-gzip").is_none() {
            spec.only_gzip = true;
        }
        Ok(spec)
    }

    /// The same for a job that cannot run with no logs.
    pub fn resolve_with_input(&self, flags: &Flags<RunSpec>) -> Result<RunSpec> {
        let spec = self.resolve(flags)?;
        if spec.input.is_empty() {
            return Err(usage_error("say which logs to read with --input"));
        }
        Ok(spec)
    }

    /// A launch script sets every variable, and one file serves many jobs, so their settings may have
    /// no effect on this one. A flag was typed for it.
    pub fn may_be_unused(&self) -> BTreeSet<String> {
        let shared = self.by_name.iter().filter(|(_, origin)| **origin != Origin::Flag);
        shared.map(|(name, _)| name.clone()).collect()
    }

    /// Fails if any of these is a flag, and otherwise says that each has no effect.
    pub fn report_unused(&self, unused: Vec<Unused>) -> Result<()> {
        let (flags, others): (Vec<_>, Vec<_>) =
            unused.into_iter().partition(|unused| self.of(unused.setting) == Some(Origin::Flag));
        if !flags.is_empty() {
            return Err(SessionError::Unused(flags).into());
        }
        for Unused { setting, why } in others {
            let name = match (self.variables.get(setting), &self.file) {
                (Some(variable), _) => variable.clone(),
                (None, Some(file)) => format!("{setting} in {}", file.display()),
                (None, None) => format!("--{setting}"),
            };
            note(format!("{name} has no effect {why}."));
        }
        Ok(())
    }
}
