//! The three ways to give a setting: a flag beats its variable, which beats the settings file.
//!
//! Variables and the file are put into clap's definition of the command before it parses, so every
//! value passes through one parser, once.

mod dates;
mod file;
mod flags;
mod origins;
mod variables;

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::error::ErrorKind;
use clap::{Arg, Command, Parser};
use itertools::Itertools;

use self::dates::Date;
pub use self::flags::Flags;
pub use self::origins::Origins;
pub use self::variables::check_for_typos;
use super::output::usage_error;

/// The command, with `change` made to it and to each command below it.
fn each_command(command: Command, change: &impl Fn(Command) -> Command) -> Command {
    change(command).mut_subcommands(|below| each_command(below, change))
}

fn each_argument(command: Command, change: impl Fn(Arg) -> Arg) -> Command {
    each_command(command, &|command| command.mut_args(&change))
}

pub fn definition<P: Parser>() -> Command {
    let settings = Arg::new("settings")
        .long("settings")
        .env("FD_SETTINGS")
        .value_name("FILE")
        .global(true)
        .help("A TOML file of settings, named as their flags are");
    let command = P::command().arg(settings).arg(Date::flag()).max_term_width(120);
    // Help never shows what a variable holds, since some hold secrets.
    each_argument(command, |argument| flags::switch_with_value(argument).hide_env_values(true))
}

pub fn parse<P: Parser>() -> Result<(P, Origins)> {
    let mut words = std::env::args_os().collect_vec();
    let declared = each_argument(definition::<P>(), variables::unless_empty);
    let file = early_value(&words, "--settings", "FD_SETTINGS").map(PathBuf::from);
    let mut command = declared.clone();
    if let Some(file) = &file {
        command = file::apply(command, file)?;
    }
    let bucket = early_value(&words, "--s3-bucket", "S3_BUCKET");
    command = each_command(command, &|command| variables::in_bucket(command, bucket.as_deref()));
    let date = early_value(&words, "--date", "FD_DATE");
    if let Some(date) = date.or_else(|| file::value_of(&command, "date")) {
        let date = Date::parse(&date)?;
        words = date.fill_all(&words)?;
        command = date.fill_defaults(command)?;
    }

    let matches = match command.try_get_matches_from(&words) {
        Ok(matches) => matches,
        Err(error) => return Err(blame(error, declared, &words, file.as_deref())),
    };
    dates::check_filled(&declared, &matches)?;
    Ok((P::from_arg_matches(&matches)?, Origins::new(&declared, &matches, file)))
}

/// For a command that another runs: no variable or file has a say.
pub fn parse_alone<P: Parser>(words: &[OsString]) -> Result<(P, Origins)> {
    let command = each_argument(definition::<P>(), |argument| argument.env(None));
    let matches = command.clone().try_get_matches_from(words)?;
    Ok((P::from_arg_matches(&matches)?, Origins::new(&command, &matches, None)))
}

/// The value of a flag that decides how the others are read, and so is needed before clap parses.
fn early_value(words: &[OsString], flag: &str, variable: &str) -> Option<OsString> {
    let joined = words.iter().find_map(|word| word.to_str()?.strip_prefix(flag)?.strip_prefix('='));
    let apart = words.iter().skip_while(|word| *word != flag).nth(1).cloned();
    let value = joined.map(OsString::from).or(apart).or_else(|| std::env::var_os(variable));
    value.filter(|value| !value.to_string_lossy().trim().is_empty())
}

/// A bad value that is not there without the settings file is the file's.
fn blame(
    error: clap::Error,
    without_file: Command,
    words: &[OsString],
    file: Option<&Path>,
) -> anyhow::Error {
    let is_bad_value = matches!(error.kind(), ErrorKind::InvalidValue | ErrorKind::ValueValidation);
    let Some(file) = file.filter(|_| is_bad_value) else { return error.into() };
    let text = error.to_string();
    if without_file.try_get_matches_from(words).is_err_and(|other| other.to_string() == text) {
        return error.into();
    }
    let cause = text.split("\n\n").next().unwrap_or_default().trim_start_matches("error: ");
    usage_error(format!("{}: {cause}", file.display()))
}
