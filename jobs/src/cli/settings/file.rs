//! Settings from a TOML file. A key at the top is for every command that has such a flag, and one
//! in a table such as `[compute]` is for that command.

use std::ffi::OsString;
use std::path::Path;

use anyhow::{Context, Result};
use clap::{Arg, ArgAction, Command};
use fd_settings::nearest;
use toml::{Table, Value};

use crate::cli::output::usage_error;

#[derive(Debug, thiserror::Error)]
enum FileError {
    /// Only the parser's short message is kept. Its full one quotes the line, which may hold a secret.
    #[error("line {line}: {cause}")]
    Syntax { line: usize, cause: String },
    #[error("{key} is not a setting of {command}; did you mean {nearest}?")]
    UnknownKey { key: String, command: String, nearest: String },
    #[error("[{0}] is not a command")]
    UnknownTable(String),
}

/// The command, with the file's values as its defaults.
pub(super) fn apply(command: Command, path: &Path) -> Result<Command> {
    let bytes = std::fs::read(path).with_context(|| path.display().to_string())?;
    let applied =
        parse(&fd_core::text::decode(&bytes)).and_then(|table| with_table(command, &table));
    applied.map_err(|error| usage_error(format!("{}: {error}", path.display())))
}

/// What the file gave one of the command's flags, which must have no default of its own.
pub(super) fn value_of(command: &Command, name: &str) -> Option<OsString> {
    let flag = command.get_arguments().find(|flag| flag.get_long() == Some(name))?;
    flag.get_default_values().first().map(OsString::from)
}

fn parse(text: &str) -> Result<Table, FileError> {
    text.parse().map_err(|error: toml::de::Error| {
        let before = text.bytes().take(error.span().map_or(0, |span| span.start));
        let line = 1 + before.filter(|byte| *byte == b'\n').count();
        FileError::Syntax { line, cause: error.message().into() }
    })
}

fn with_table(mut command: Command, table: &Table) -> Result<Command, FileError> {
    let known = flag_names(&command);
    for key in values(table).map(|(key, _)| key) {
        if !known.contains(&flag_name(key)) {
            return Err(FileError::UnknownKey {
                key: key.clone(),
                command: command.get_name().into(),
                nearest: nearest(&flag_name(key), known.iter().map(String::as_str)).into(),
            });
        }
    }
    command = with_values(command, table);
    // `inspect` previews a job of `compute`, so it starts from that job's settings.
    if let Some(Value::Table(compute)) = table.get("compute")
        && command.find_subcommand("inspect").is_some()
    {
        command = command.mut_subcommand("inspect", |inspect| with_values(inspect, compute));
    }
    for (name, value) in table {
        let Value::Table(own) = value else { continue };
        let below = command.find_subcommand(name).ok_or(FileError::UnknownTable(name.clone()))?;
        let below = with_table(below.clone(), own)?;
        command = command.mut_subcommand(name, |_| below);
    }
    Ok(command)
}

/// Gives the table's values to the command and to those below it, wherever they have such a flag.
fn with_values(command: Command, table: &Table) -> Command {
    let set = |argument: Arg| {
        let mut values = values(table);
        match values.find(|(key, _)| argument.get_long() == Some(&flag_name(key))) {
            Some((_, value)) => with_default(argument, value),
            None => argument,
        }
    };
    command.mut_args(set).mut_subcommands(|below| with_values(below, table))
}

fn values(table: &Table) -> impl Iterator<Item = (&String, &Value)> {
    table.iter().filter(|(_, value)| !value.is_table())
}

fn flag_name(key: &str) -> String {
    key.replace('_', "-")
}

fn flag_names(command: &Command) -> Vec<String> {
    let own = command.get_arguments().filter_map(Arg::get_long).map(String::from);
    own.chain(command.get_subcommands().flat_map(flag_names)).collect()
}

fn with_default(argument: Arg, value: &Value) -> Arg {
    let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), String::from);
    let mut texts = match value {
        Value::Array(items) => items.iter().map(text).collect(),
        one => vec![text(one)],
    };
    if !matches!(argument.get_action(), ArgAction::Append) {
        texts = vec![texts.join(",")];
    }
    argument.required(false).default_values(texts).hide_default_value(true)
}
