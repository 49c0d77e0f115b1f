//! Which settings a job must share with a run whose requests or caches it takes.

use std::collections::BTreeMap;

use fd_settings::{SettingError, Settings};
use fd_store::StoreError;

use crate::spec::RunSpec;

/// Two logs may share so much of their time, since some lines are always delivered late.
pub(super) const MAX_LATE_SHARE: f64 = 0.01;

/// The settings that decide what one request is, and which objects there are.
pub(super) const OF_OBJECTS: [&str; 8] = [
    "object-size",
    "tier",
    "slice",
    "sample",
    "sample-seed",
    "sample-on-attempt",
    "sample-buckets",
    "misses-only",
];

/// Why a job cannot use a run.
#[derive(Debug, thiserror::Error)]
pub enum Refusal {
    /// The job's settings do not fit the run's.
    #[error("{0}")]
    Usage(String),
    #[error("{0}")]
    Overlap(String),
    #[error(transparent)]
    Store(#[from] StoreError),
}

impl From<SettingError> for Refusal {
    fn from(error: SettingError) -> Self {
        Self::Usage(error.to_string())
    }
}

/// The settings that are not at their defaults, by name.
#[derive(Clone, Debug)]
pub(super) struct Given(pub(super) BTreeMap<String, Vec<String>>);

impl Given {
    pub(super) fn of(settings: &impl Settings) -> Self {
        Self(settings.changed().into_iter().map(|(setting, texts)| (setting.name, texts)).collect())
    }

    pub(super) fn agrees_on(&self, other: &Self, name: &str) -> bool {
        match (self.0.get(name), other.0.get(name)) {
            // A file that names classes may be moved. What it says is compared apart.
            (Some(_), Some(_))
                if ["groups", "cpcode-map-file", "vcd-map-network-file"].contains(&name) =>
            {
                true
            }
            (own, others) => own == others,
        }
    }

    /// The setting as a flag, or `no --flag`.
    pub(super) fn flag(&self, name: &str) -> String {
        match self.0.get(name).map(|texts| texts.join(" ")) {
            Some(text) if text == "true" => format!("--{name}"),
            Some(text) => format!("--{name} {text}"),
            None => format!("no --{name}"),
        }
    }
}

pub(super) fn names_of<S: Settings>() -> Vec<String> {
    S::declared().into_iter().map(|setting| setting.name).collect()
}

pub(super) fn drops_prefetches(spec: &RunSpec) -> bool {
    let selection = &spec.logs.selection;
    selection.ignore_prefetch_lines || selection.ignore_prefetch_override.is_some()
}

/// Fails if the requests of this job could not be read back as they were.
pub fn check_keepable(spec: &RunSpec) -> Result<(), Refusal> {
    let selection = &spec.logs.selection;
    let cause = if selection.sample_buckets_override.is_some() {
        "--sample-buckets-override, since it keeps one rate for all requests"
    } else if selection.served_and_misses && drops_prefetches(spec) {
        "--served-and-misses where prefetches are ignored, since it keeps only the served stream"
    } else {
        return Ok(());
    };
    Err(Refusal::Usage(format!("--keep-requests does not go with {cause}")))
}
