//! Settings are declared once, as flags. This adds the other two ways to give them: a flag beats its
//! variable, which beats the settings file.

mod file;
mod variables;

use std::collections::BTreeMap;
use std::ffi::OsString;

use anyhow::Result;
use clap::parser::ValueSource;
use clap::{Arg, ArgMatches, Args, Command, Parser};
use fd_udfs::with_optional_switch_values;
use itertools::Itertools;

pub use variables::check_for_typos;

/// What the user gave, as text, by flag name. Defaults are not in it.
#[derive(Debug, Default)]
pub struct Given(BTreeMap<String, (String, Source)>);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Source {
    File,
    Variable,
    Flag,
}

impl Given {
    pub fn source(&self, flag: &str) -> Option<Source> {
        self.0.get(flag).map(|(_, source)| *source)
    }

    /// Those of one group.
    pub fn of<Group: Args>(&self) -> BTreeMap<String, String> {
        let group = Group::augment_args(Command::new(""));
        let flags = group.get_arguments().filter_map(Arg::get_long);
        let flags = flags.filter(|flag| !self.is_outranked(flag));
        flags.filter_map(|flag| Some((flag.to_owned(), self.0.get(flag)?.0.clone()))).collect()
    }

    /// Two flags stand for several old variables, which beat them if they come from the file.
    fn is_outranked(&self, flag: &str) -> bool {
        let is_on = |value: &str| !["0", "false"].contains(&&*value.to_lowercase());
        self.0.iter().filter(|(_, (_, source))| Some(*source) > self.source(flag)).any(
            |(rival, (value, _))| match flag {
                "sample" => ["sample-on-attempt", "sample-buckets"].contains(&&**rival),
                "split-by" => {
                    (rival.starts_with("split-by-") || rival == "url-bucket") && is_on(value)
                }
                _ => false,
            },
        )
    }
}

/// With `change` made to it and to each command below it.
fn each_command(command: Command, change: &impl Fn(Command) -> Command) -> Command {
    change(command).mut_subcommands(|below| each_command(below, change))
}

/// Help never shows what a variable holds, since some hold secrets.
pub fn definition<P: Parser>() -> Command {
    let settings =
        (Arg::new("settings").long("settings").env("FD_SETTINGS").value_name("FILE").global(true))
            .help("A TOML file of settings, named as their flags are");
    let tidy = |command| {
        with_optional_switch_values(command).mut_args(|argument| argument.hide_env_values(true))
    };
    each_command(P::command().arg(settings).max_term_width(120), &tidy)
}

pub fn parse<P: Parser>() -> Result<(P, Given)> {
    let words = std::env::args_os().collect_vec();
    let plain =
        each_command(definition::<P>(), &|command| command.mut_args(variables::unless_empty));
    let mut command = plain.clone();
    if let Some(path) = file::named_in(&words) {
        command = file::apply(command, &path)?;
    }
    let matches = command.clone().try_get_matches_from(&words)?;
    let given = given(&plain, &matches);
    let bucket = given.0.get("s3-bucket").map(|(bucket, _)| bucket);
    let command = each_command(command, &|command| {
        command.mut_args(|argument| variables::in_bucket(argument, bucket))
    });
    let matches = command.try_get_matches_from(&words)?;
    let resolved = self::given(&plain, &matches).0.into_iter().map(|(flag, (value, source))| {
        let source = given.source(&flag).unwrap_or(source);
        (flag, (value, source))
    });
    Ok((P::from_arg_matches(&matches)?, Given(resolved.collect())))
}

/// For a command that another runs: no variable or file has a say.
pub fn parse_alone<P: Parser>(words: &[OsString]) -> Result<(P, Given)> {
    let command =
        each_command(definition::<P>(), &|command| command.mut_args(|argument| argument.env(None)));
    let matches = command.clone().try_get_matches_from(words)?;
    Ok((P::from_arg_matches(&matches)?, given(&command, &matches)))
}

fn given(command: &Command, matches: &ArgMatches) -> Given {
    if let Some((command, matches)) = matches
        .subcommand()
        .and_then(|(name, matches)| Some((command.find_subcommand(name)?, matches)))
    {
        return given(command, matches);
    }
    let entry = |argument: &Arg| {
        let id = argument.get_id().as_str();
        let values = matches.get_raw(id)?.collect_vec();
        let source = match matches.value_source(id)? {
            ValueSource::CommandLine => Source::Flag,
            ValueSource::EnvVariable => Source::Variable,
            _ if values
                .iter()
                .copied()
                .eq(argument.get_default_values().iter().map(|value| value.as_os_str())) =>
            {
                return None;
            }
            _ => Source::File,
        };
        Some((
            argument.get_long()?.to_owned(),
            (values.iter().map(|value| value.to_string_lossy()).join(" "), source),
        ))
    };
    Given(command.get_arguments().filter_map(entry).collect())
}
