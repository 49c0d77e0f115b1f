//! Settings from a TOML file. A key at the top is for every command that has such a flag, and one
//! in a table such as `[compute]` is for that command.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use clap::{Arg, ArgAction, Command};
use fd_udfs::WrongCall;
use itertools::Itertools;
use toml::{Table, Value};

/// The file must be read before the flags can be, since it may hold some that are required.
pub(super) fn named_in(words: &[OsString]) -> Option<PathBuf> {
    let joined = words
        .iter()
        .find_map(|word| word.to_str()?.strip_prefix("--settings=").map(OsString::from));
    let apart = words.iter().skip_while(|word| *word != "--settings").nth(1).cloned();
    joined
        .or(apart)
        .or_else(|| std::env::var_os("FD_SETTINGS"))
        .filter(|path| !path.is_empty())
        .map(PathBuf::from)
}

pub(super) fn apply(command: Command, path: &Path) -> Result<Command> {
    let bytes = std::fs::read(path).with_context(|| path.display().to_string())?;
    let text = fd_core::text::decode(&bytes);
    let wrong = |cause: String| WrongCall(format!("{}: {cause}", path.display()));
    // The parser's full message quotes the line, which may hold a secret.
    let table: Table = text.parse().map_err(|error: toml::de::Error| {
        let line = text
            .bytes()
            .take(error.span().map_or(0, |span| span.start))
            .filter(|byte| *byte == b'\n')
            .count()
            + 1;
        wrong(format!("line {line}: {}", error.message()))
    })?;
    Ok(with_table(command, &table).map_err(wrong)?)
}

fn with_table(mut command: Command, table: &Table) -> Result<Command, String> {
    let (tables, values): (Vec<_>, Vec<_>) = table.iter().partition(|(_, value)| value.is_table());
    for (key, value) in values {
        let (flag, known) = (key.replace('_', "-"), flags(&command));
        if !known.contains(&flag) {
            let nearest = known
                .iter()
                .min_by_key(|known| strsim::damerau_levenshtein(known, &flag))
                .cloned()
                .unwrap_or_default();
            return Err(format!(
                "{key} is not a setting of {}; did you mean {nearest}?",
                command.get_name()
            ));
        }
        let set = |argument: Arg| {
            if argument.get_long() == Some(&flag) {
                with_default(argument, value)
            } else {
                argument
            }
        };
        command = super::each_command(command, &|command| command.mut_args(set));
    }
    for (name, value) in tables {
        let below =
            command.find_subcommand(name).ok_or_else(|| format!("[{name}] is not a command"))?;
        let below = with_table(below.clone(), value.as_table().unwrap_or(&Table::new()))?;
        command = command.mut_subcommand(name, |_| below);
    }
    Ok(command)
}

fn flags(command: &Command) -> Vec<String> {
    let own = command.get_arguments().filter_map(Arg::get_long).map(String::from);
    own.chain(command.get_subcommands().flat_map(flags)).collect()
}

fn with_default(argument: Arg, value: &Value) -> Arg {
    let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), String::from);
    let texts = value
        .as_array()
        .map_or_else(|| vec![text(value)], |items| items.iter().map(text).collect());
    let texts = if matches!(argument.get_action(), ArgAction::Append) {
        texts
    } else {
        vec![texts.iter().join(",")]
    };
    argument.required(false).default_values(texts).hide_default_value(true)
}
