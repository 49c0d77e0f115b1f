//! The libraries' settings as flags. They are declared with `fd_settings`, and offered here to clap.

use std::ffi::OsStr;
use std::marker::PhantomData;
use std::ops::Deref;

use clap::builder::{BoolishValueParser, PossibleValue, StringValueParser, TypedValueParser};
use clap::error::ErrorKind;
use clap::{Arg, ArgAction, ArgMatches, Args, Command, Error, FromArgMatches};
use fd_run::Layer;
use fd_settings::{Arity, Choice, Setting, SettingError, Settings, Value};

/// A flag for each of the settings. It dereferences to their values.
#[derive(Clone, Debug)]
pub struct Flags<S> {
    settings: S,
    /// Those that were given, by any means.
    pub(super) given: Layer,
}

impl<S> From<S> for Flags<S> {
    fn from(settings: S) -> Self {
        Self { settings, given: Layer::new() }
    }
}

impl<S> Deref for Flags<S> {
    type Target = S;

    fn deref(&self) -> &S {
        &self.settings
    }
}

impl<S: Settings + 'static> Args for Flags<S> {
    fn augment_args(command: Command) -> Command {
        let has_positionals = command.get_positionals().next().is_some();
        command.args(S::declared().into_iter().map(|setting| {
            // `--ignore-query a,b` needs no `=` where the names could be nothing else.
            let may_stand_apart = !has_positionals && setting.placeholder != bool::PLACEHOLDER;
            let flag = argument::<S>(setting);
            if may_stand_apart { flag.require_equals(false) } else { flag }
        }))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl<S: Settings> FromArgMatches for Flags<S> {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, Error> {
        let mut flags = Self { settings: S::default(), given: Layer::new() };
        flags.update_from_arg_matches(matches)?;
        Ok(flags)
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), Error> {
        for Setting { name, .. } in S::declared() {
            let Some(texts) = matches.get_many::<String>(&name) else { continue };
            let texts: Vec<_> = texts.cloned().collect();
            let set = self.settings.set(&name, &texts);
            set.map_err(|error| Error::raw(ErrorKind::ValueValidation, error))?;
            self.given.push((name, texts));
        }
        Ok(())
    }
}

/// It has no default in clap, so that having a value there means that it was given.
fn argument<S: Settings + 'static>(setting: Setting) -> Arg {
    let mut help = setting.help;
    if let [default] = &setting.default[..]
        && default != "false"
    {
        help += &format!(" [default: {default}]");
    }
    let parser = Validator::<S> {
        name: setting.name.clone(),
        choices: setting.choices,
        settings: PhantomData,
    };
    let argument = Arg::new(setting.name.clone())
        .long(setting.name)
        .help(help)
        .help_heading(setting.heading)
        .env(setting.variable)
        .value_name(setting.placeholder)
        .value_parser(parser);
    match (setting.arity, setting.delimiter) {
        (Arity::Switch, _) => with_optional_value(argument),
        (Arity::One, _) => argument.allow_negative_numbers(true),
        (Arity::Many, None) => argument.action(ArgAction::Append).num_args(1..),
        (Arity::Many, delimiter) => argument.action(ArgAction::Append).value_delimiter(delimiter),
    }
}

/// `--ttl` and `--ttl=false`, but not `--ttl false`, which could be a positional argument.
fn with_optional_value(switch: Arg) -> Arg {
    switch.action(ArgAction::Set).num_args(0..=1).require_equals(true).default_missing_value("true")
}

/// Makes a command's own switch take a value too, as its variable and a settings file need.
pub(super) fn switch_with_value(argument: Arg) -> Arg {
    if !matches!(argument.get_action(), ArgAction::SetTrue) {
        return argument;
    }
    with_optional_value(argument)
        .default_value("false")
        .hide_default_value(true)
        .value_parser(BoolishValueParser::new())
        .value_name("BOOL")
        .hide_possible_values(true)
}

/// Checks a value while clap parses, so that the error has clap's form and help lists the choices.
struct Validator<S> {
    name: String,
    choices: &'static [Choice],
    settings: PhantomData<fn() -> S>,
}

impl<S> Clone for Validator<S> {
    fn clone(&self) -> Self {
        Self { name: self.name.clone(), choices: self.choices, settings: PhantomData }
    }
}

impl<S: Settings + 'static> TypedValueParser for Validator<S> {
    type Value = String;

    fn parse_ref(
        &self,
        command: &Command,
        arg: Option<&Arg>,
        value: &OsStr,
    ) -> Result<String, Error> {
        let name = self.name.clone();
        let check = move |text: String| match S::default().set(&name, std::slice::from_ref(&text)) {
            Ok(()) => Ok(text),
            Err(SettingError::Invalid { cause, .. }) => Err(cause),
            Err(unknown @ SettingError::Unknown { .. }) => Err(unknown.to_string()),
        };
        StringValueParser::new().try_map(check).parse_ref(command, arg, value)
    }

    fn possible_values(&self) -> Option<Box<dyn Iterator<Item = PossibleValue> + '_>> {
        let value = |choice: &Choice| match choice.help {
            "" => PossibleValue::new(choice.name),
            help => PossibleValue::new(choice.name).help(help),
        };
        (!self.choices.is_empty()).then(|| Box::new(self.choices.iter().map(value)) as _)
    }
}
