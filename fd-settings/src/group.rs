//! A struct of settings, read and written by name.

use crate::field::{Arity, Field};
use crate::value::Choice;

/// What a command line needs to know to offer a setting.
#[derive(Clone, Debug)]
pub struct Setting {
    /// As its flag, less the leading dashes.
    pub name: String,
    pub help: String,
    pub heading: &'static str,
    pub variable: Option<&'static str>,
    pub placeholder: &'static str,
    pub choices: &'static [Choice],
    pub arity: Arity,
    /// What separates the items of a list in one word, as `:` does in `PATH`.
    pub delimiter: Option<char>,
    pub default: Vec<String>,
}

/// The methods that take `self` are the keys of `#[setting(…)]`.
impl Setting {
    pub fn new(field_name: &str, help: &str, heading: &'static str, field: &dyn Field) -> Self {
        Self {
            name: field_name.replace('_', "-"),
            help: help.trim().to_owned(),
            heading,
            variable: None,
            placeholder: field.placeholder(),
            choices: field.choices(),
            arity: field.arity(),
            delimiter: None,
            default: field.texts(),
        }
    }

    /// For a name that cannot be a field's, such as `where`.
    pub fn name(self, name: &str) -> Self {
        Self { name: name.into(), ..self }
    }

    pub fn variable(self, variable: &'static str) -> Self {
        Self { variable: Some(variable), ..self }
    }

    pub fn heading(self, heading: &'static str) -> Self {
        Self { heading, ..self }
    }

    pub fn placeholder(self, placeholder: &'static str) -> Self {
        Self { placeholder, ..self }
    }

    pub fn delimiter(self, delimiter: char) -> Self {
        Self { delimiter: Some(delimiter), ..self }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum SettingError {
    #[error("{name} is not a setting; did you mean {nearest}?")]
    Unknown { name: String, nearest: String },
    #[error("invalid value {text:?} for {name}: {cause}")]
    Invalid { name: String, text: String, cause: String },
}

/// A setting that was given, and can have no effect beside the others or on these logs.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Unused {
    pub setting: &'static str,
    /// Completes "it has no effect …", as `beside --split-by` does.
    pub why: String,
}

impl Unused {
    pub fn new(setting: &'static str, why: impl Into<String>) -> Self {
        Self { setting, why: why.into() }
    }
}

/// Implemented by [`settings!`](crate::settings).
pub trait Settings: Clone + Default {
    /// Each setting and the field that holds it, those of nested groups included.
    fn fields(&mut self) -> Vec<(Setting, &mut dyn Field)>;

    fn declared() -> Vec<Setting> {
        let mut defaults = Self::default();
        defaults.fields().into_iter().map(|(setting, _)| setting).collect()
    }

    /// The name may have `_` for `-`.
    fn set(&mut self, name: &str, texts: &[String]) -> Result<(), SettingError> {
        let name = name.replace('_', "-");
        let mut fields = self.fields();
        let Some((_, field)) = fields.iter_mut().find(|(setting, _)| setting.name == name) else {
            let known = fields.iter().map(|(setting, _)| setting.name.as_str());
            let nearest = nearest(&name, known).to_owned();
            return Err(SettingError::Unknown { name, nearest });
        };
        field.set(texts).map_err(|(text, cause)| SettingError::Invalid { name, text, cause })
    }

    fn from_pairs<'a>(
        pairs: impl IntoIterator<Item = (&'a str, &'a str)>,
    ) -> Result<Self, SettingError> {
        let mut settings = Self::default();
        for (name, text) in pairs {
            settings.set(name, &[text.to_owned()])?;
        }
        Ok(settings)
    }

    /// The settings that differ from their defaults, with their values as `set` takes them.
    fn changed(&self) -> Vec<(Setting, Vec<String>)> {
        let mut copy = self.clone();
        let values = copy.fields().into_iter().map(|(_, field)| field.texts());
        let all = Self::declared().into_iter().zip(values);
        all.filter(|(setting, texts)| *texts != setting.default).collect()
    }
}

/// The known name that takes the fewest edits to reach, for "did you mean".
pub fn nearest<'a>(name: &str, known: impl IntoIterator<Item = &'a str>) -> &'a str {
    known.into_iter().min_by_key(|known| strsim::damerau_levenshtein(known, name)).unwrap_or("")
}
