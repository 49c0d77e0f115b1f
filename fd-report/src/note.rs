//! A remark that goes with some figures.

use std::fmt;

use serde::Serialize;

/// A terminal shows both parts. A page shows the fact beside its figures, and keeps the advice for its
/// technical part, since most of its readers run no commands.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize)]
pub(crate) struct Note {
    /// Whole sentences that name no flag, command or path.
    pub(crate) fact: String,
    /// Whole sentences for whoever runs the commands.
    pub(crate) advice: String,
}

impl Note {
    pub(crate) fn new(fact: impl Into<String>, advice: impl Into<String>) -> Self {
        Self { fact: fact.into(), advice: advice.into() }
    }

    pub(crate) fn technical(advice: impl Into<String>) -> Self {
        Self::new("", advice)
    }
}

impl From<String> for Note {
    fn from(fact: String) -> Self {
        Self::new(fact, "")
    }
}

impl From<&str> for Note {
    fn from(fact: &str) -> Self {
        Self::new(fact, "")
    }
}

impl fmt::Display for Note {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(format!("{} {}", self.fact, self.advice).trim())
    }
}
