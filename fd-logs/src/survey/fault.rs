//! What an audit can find wrong with the ids, and the settings that cure each.

use fd_settings::Value;

use crate::formats::Options;
use crate::key::{IgnoredPath, IgnoredQuery};
use crate::path_part::PathPart;
use crate::roles::Role;

pub(super) struct Fault {
    /// A clause that says what the sizes show.
    pub(super) cause: String,
    pub(super) remedy: Remedy,
}

pub(super) enum Remedy {
    /// The values and the sizes agree on the cure, so it is applied, and the summary says so.
    Use(Cure),
    /// Only the user knows whether the real cache does the same, so the job stops, with the cure if there is one.
    Ask(Option<Cure>),
    /// The job stops, and the user is to keep only the lines that pass this condition.
    Select(String),
    /// It is too small or too unsure to stop a job for. The text says what to do.
    Warn(String),
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Cure {
    Field(Role, String),
    HostFrom(PathPart),
    IgnoreHost,
    IgnoreParameters(Vec<String>),
    IgnorePath(IgnoredPath),
    KeepSignatures,
}

impl Cure {
    /// `origin` is the index of the shape whose files showed the fault, unless all the files did.
    pub(super) fn apply(&self, options: &mut Options, origin: Option<usize>) {
        match self {
            Self::Field(role, name) => options.findings.assign(*role, name, origin),
            Self::HostFrom(source) => options.host_from = Some(*source),
            Self::IgnoreHost => options.ignore_host = true,
            Self::IgnoreParameters(names) => match &mut options.ignore_query {
                IgnoredQuery::Parameters(earlier) => earlier.extend_from_slice(names),
                ignored @ IgnoredQuery::Nothing => {
                    *ignored = IgnoredQuery::Parameters(names.clone())
                }
                IgnoredQuery::All => {}
            },
            Self::IgnorePath(pattern) => {
                _ = options.ignore_path.get_or_insert_with(|| pattern.clone())
            }
            Self::KeepSignatures => options.keep_signatures = true,
        }
    }
}

/// The flags that turn the options `from` into the options `to`, as a shell would take them.
pub(super) fn flags(from: &Options, to: &Options) -> Vec<String> {
    let mut flags = Vec::new();
    if let Some(layout) = to.layout.as_ref().filter(|_| from.layout != to.layout) {
        flags.push(format!("--layout {}", for_shell(&layout.to_string())));
    }
    if from.columns != to.columns {
        flags.push(format!("--columns {}", for_shell(&to.columns.to_string())));
    }
    if let Some(source) = to.host_from.filter(|_| from.host_from != to.host_from) {
        flags.push(format!("--host-from {source}"));
    }
    if from.ignore_host != to.ignore_host {
        flags.push("--ignore-host".into());
    }
    if from.ignore_query != to.ignore_query {
        flags.push(format!("--ignore-query={}", for_shell(&to.ignore_query.text())));
    }
    if let Some(pattern) = to.ignore_path.as_ref().filter(|_| from.ignore_path != to.ignore_path) {
        flags.push(format!("--ignore-path {}", for_shell(&pattern.text())));
    }
    if from.keep_signatures != to.keep_signatures {
        flags.push("--keep-signatures".into());
    }
    flags
}

/// A log's own text is in the advice, and must stay text when that is pasted.
pub(super) fn for_shell(word: &str) -> String {
    let is_plain =
        word.chars().all(|letter| letter.is_ascii_alphanumeric() || "_-.,=+@:".contains(letter));
    let printable: String =
        word.chars().map(|letter| if letter.is_control() { '?' } else { letter }).collect();
    if is_plain { printable } else { format!("'{}'", printable.replace('\'', r"'\''")) }
}
