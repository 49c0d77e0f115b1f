//! Settings from the environment.

use std::ffi::OsStr;
use std::path::Path;

use anyhow::Result;
use clap::{Arg, Command};
use fd_settings::{Value, nearest};
use fd_store::Location;

use super::file;
use crate::cli::output::usage_error;

/// The variables of the old pipeline's map and reduce job start with this.
const OLD_PREFIX: &str = "FD_MAPREDUCE_";
/// They sized the old reducer's tables, or told it what a file's name already says.
const WITHOUT_EFFECT: [&str; 3] =
    ["FD_MAPREDUCE_NODELEN", "FD_MAPREDUCE_RAM_SIZE", "FD_MAPREDUCE_REGION_IP_IN_LOG"];

/// The name and the value of the argument's variable, if it is set.
pub(super) fn of(argument: &Arg) -> Option<(String, String)> {
    let name = argument.get_env()?;
    let value = std::env::var_os(name)?;
    Some((name.to_string_lossy().into(), value.to_string_lossy().into()))
}

/// An empty variable is unset.
pub(super) fn unless_empty(argument: Arg) -> Arg {
    let is_empty = of(&argument).is_some_and(|(_, value)| value.trim().is_empty());
    if is_empty { argument.env(None) } else { argument }
}

/// With a bucket, a bare key in a location variable is a key in that bucket. `given` is the bucket of
/// the flag or the variable; otherwise the settings file may have named one.
pub(super) fn in_bucket(command: Command, given: Option<&OsStr>) -> Command {
    let from_file = file::value_of(&command, "s3-bucket");
    let Some(bucket) = given.or(from_file.as_deref()) else { return command };
    command.mut_args(|argument| match bare_key(&argument) {
        Some(key) => {
            let location = format!("s3://{}/{key}", bucket.display());
            argument.env(None).required(false).default_value(location)
        }
        None => argument,
    })
}

fn bare_key(argument: &Arg) -> Option<String> {
    let (variable, value) = of(argument)?;
    let is_location = argument.get_value_names()? == [Location::PLACEHOLDER];
    let is_path = value == "-"
        || value.contains("://")
        || ["/", "./", "../"].iter().any(|start| value.starts_with(start));
    // A side file may be meant either way, so one that is on disk stays there.
    let is_local_side_file = variable.starts_with(OLD_PREFIX) && Path::new(&value).is_file();
    (is_location && !is_path && !is_local_side_file).then_some(value)
}

/// A mistyped filter must not pass for no filter.
pub fn check_for_typos(compute: &Command) -> Result<()> {
    let declared = compute.get_arguments().filter_map(|argument| argument.get_env()?.to_str());
    let known: Vec<_> =
        declared.chain(WITHOUT_EFFECT).filter(|name| name.starts_with(OLD_PREFIX)).collect();
    for (name, value) in std::env::vars_os() {
        let name = name.to_string_lossy();
        if name.starts_with(OLD_PREFIX) && !value.is_empty() && !known.contains(&&*name) {
            let nearest = nearest(&name, known);
            return Err(usage_error(format!("{name} is not a setting; did you mean {nearest}?")));
        }
    }
    Ok(())
}
