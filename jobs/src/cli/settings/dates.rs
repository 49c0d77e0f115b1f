//! `--date`, which fills in `{date}`, so that one command serves every night with no shell round it.

use std::ffi::{OsStr, OsString};
use std::fmt::Write;
use std::sync::LazyLock;

use anyhow::Result;
use chrono::{Days, NaiveDate, NaiveTime, TimeDelta, Utc};
use clap::{Arg, ArgMatches, Command};
use regex::Regex;

use super::variables;
use crate::cli::output::usage_error;

/// After `%` or `$`, such a name is a field in a log's layout.
static PLACEHOLDER: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"(?<field>[%$])?\{date(?<days>[+-][0-9]{1,5})?(:(?<format>[^{}]+))?\}";
    Regex::new(pattern).expect("the pattern is valid")
});

/// It finds a placeholder that is misspelt too.
static UNFILLED: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"(?i)(?:^|[^%$])(\{\s*(?:date|yesterday|today)\b[^{},]*\})";
    Regex::new(pattern).expect("the pattern is valid")
});
/// In these kinds of value, braces have meanings of their own.
const FREE_TEXTS: [&str; 3] = ["SQL", "QUERY", "FORMAT"];

/// An output that kept its `{date}` would be one folder for all the nights.
pub(super) fn check_filled(command: &Command, matches: &ArgMatches) -> Result<()> {
    if let Some((name, below)) = matches.subcommand()
        && let Some(command) = command.find_subcommand(name)
    {
        return check_filled(command, below);
    }
    let is_free_text = |argument: &Arg| {
        argument
            .get_value_names()
            .into_iter()
            .flatten()
            .any(|name| FREE_TEXTS.contains(&name.as_str()))
    };
    let arguments = command.get_arguments().filter(|argument| !is_free_text(argument));
    for value in
        arguments.filter_map(|argument| matches.get_raw(argument.get_id().as_str())).flatten()
    {
        if let Some(found) = UNFILLED.captures(&value.to_string_lossy()) {
            return Err(usage_error(format!(
                "{} is not filled in: give --date, and write {{date}}, {{date-1}} or {{date-1:%Y/%m/%d}}",
                &found[1]
            )));
        }
    }
    Ok(())
}

/// A day in UTC.
#[derive(Clone, Copy)]
pub(super) struct Date(NaiveDate);

impl Date {
    pub(super) fn flag() -> Arg {
        let flag = Arg::new("date").long("date").env("FD_DATE").value_name("DAY");
        flag.global(true).hide_short_help(true).help(
            "Fill in {date}, {date-1} and {date:%Y/%m/%d} in other settings: yesterday or today in UTC, or 2024-03-01",
        )
    }

    pub(super) fn parse(text: &OsStr) -> Result<Self> {
        let today = Utc::now().date_naive();
        let day = match text.to_string_lossy().trim() {
            "today" => Some(today),
            "yesterday" => Some(today - Days::new(1)),
            // The parser alone would take 24-03-01 for a day in the year 24.
            text => text.parse().ok().filter(|day: &NaiveDate| day.to_string() == text),
        };
        day.map(Self)
            .ok_or_else(|| usage_error("--date is yesterday, today or a day such as 2024-03-01"))
    }

    pub(super) fn fill_all(self, words: &[OsString]) -> Result<Vec<OsString>> {
        let fill = |word: &OsString| match word.to_str() {
            Some(text) => self.fill(text).map(OsString::from),
            None => Ok(word.clone()),
        };
        words.iter().map(fill).collect()
    }

    /// Fills in what the command's flags get from a variable or from the settings file.
    pub(super) fn fill_defaults(self, mut command: Command) -> Result<Command> {
        for argument in command.clone().get_arguments() {
            let given: Vec<OsString> = match variables::of(argument) {
                Some((_, value)) => vec![value.into()],
                None => argument.get_default_values().iter().map(OsString::from).collect(),
            };
            let filled = self.fill_all(&given)?;
            if filled != given {
                let fill =
                    |argument: Arg| argument.env(None).required(false).default_values(filled);
                command = command.mut_arg(argument.get_id(), fill);
            }
        }
        for below in command.get_subcommands_mut() {
            *below = self.fill_defaults(below.clone())?;
        }
        Ok(command)
    }

    fn fill(self, text: &str) -> Result<String> {
        let mut filled = String::new();
        let mut done = 0;
        for found in PLACEHOLDER.captures_iter(text).filter(|found| found.name("field").is_none()) {
            let whole = found.get_match();
            let days = found.name("days").map_or(Ok(0), |days| days.as_str().parse())?;
            let format = found.name("format").map_or("%F", |format| format.as_str());
            let invalid = || {
                usage_error(format!("{} is not a date such as {{date-1:%Y/%m/%d}}", whole.as_str()))
            };
            let day = self.0.checked_add_signed(TimeDelta::days(days)).ok_or_else(invalid)?;
            let midnight = day.and_time(NaiveTime::MIN).and_utc();
            filled += &text[done..whole.start()];
            write!(filled, "{}", midnight.format(format)).map_err(|_| invalid())?;
            done = whole.end();
        }
        Ok(filled + &text[done..])
    }
}
