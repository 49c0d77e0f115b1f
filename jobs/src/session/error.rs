//! Why a job gave no result.

use datafusion::error::DataFusionError;
use fd_logs::{Skip, Tally};
use fd_settings::Unused;
use fd_store::{Location, StoreError};
use fd_udfs::{UsageError, is_usage_error, message};
use itertools::Itertools;

#[derive(Debug, thiserror::Error)]
pub enum SessionError {
    #[error(transparent)]
    Usage(#[from] UsageError),
    #[error("{}", .0.iter().map(|one| format!("--{} has no effect {}", one.setting, one.why)).join("; "))]
    Unused(Vec<Unused>),
    #[error("{}\nLines: {}.{}", why_empty(.0), .0.lines, .0.lines.advice().iter().map(|line| format!("\n{line}")).join(""))]
    NoRequests(Box<Tally>),
    #[error(
        "these logs do not say which requests were hits. Log $upstream_cache_status \
         in nginx or %{{Varnish:hitmiss}}x in Varnish, and pass that format to --layout; log \
         x-edge-result-type in CloudFront or CacheCacheStatus in Cloudflare; or name a table's column with --columns cache=COLUMN"
    )]
    NoVerdicts,
    #[error(
        "too many requests have cache words that are not known, and so may be hits or misses: {0}. Leave those \
         lines out with --where, or name another field with --columns cache=COLUMN"
    )]
    UnknownVerdicts(String),
    /// Each class is named by the line of the config that asks for it.
    #[error(
        "{folder} has no descriptor for these classes (--allow-missing goes on without them; a class that several inputs have is FOLDER/CLASS):\n  {}",
        .classes.join("\n  ")
    )]
    MissingClasses { folder: Location, classes: Vec<String> },
    #[error("{config}: {folder} has none of its classes")]
    NoClasses { config: String, folder: Location },
    /// `remedy` ends with a command that answers the question.
    #[error("{config}: {classes} share objects, so their mix would be wrong. {remedy}")]
    SharedObjects { config: Location, classes: String, remedy: String },
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error("{}", message(.0))]
    Engine(DataFusionError),
    #[error(transparent)]
    Cluster(anyhow::Error),
}

impl SessionError {
    pub(super) fn usage(cause: impl ToString) -> Self {
        UsageError(cause.to_string()).into()
    }

    /// Whether the job was asked for wrongly, as opposed to failing on its data or its machines.
    pub fn is_usage(&self) -> bool {
        match self {
            Self::Usage(_) | Self::Unused(_) => true,
            Self::Engine(error) => is_usage_error(error),
            Self::Cluster(error) => error.is::<UsageError>(),
            Self::NoRequests(_)
            | Self::NoVerdicts
            | Self::UnknownVerdicts(_)
            | Self::MissingClasses { .. }
            | Self::NoClasses { .. }
            | Self::SharedObjects { .. }
            | Self::Store(_) => false,
        }
    }
}

/// Not `#[from]`, which would make DataFusion's layers of wrapping the error's sources.
impl From<DataFusionError> for SessionError {
    fn from(error: DataFusionError) -> Self {
        Self::Engine(error)
    }
}

fn why_empty(tally: &Tally) -> String {
    let why = match (tally.lines.read, tally.lines.kept) {
        (0, _) => "the input has no requests",
        (_, 0) if tally.lines.skipped.contains_key(Skip::NothingToSplitBy.name()) => {
            "no request is left after selection, since none has a value for --split-by"
        }
        (_, 0) => "no request is left after selection",
        _ => "no request was counted: each was in the pre-warming period or had no size",
    };
    match tally.unreadable.first_key_value() {
        Some((file, cause)) => {
            format!(
                "{why}; {} files were left out, such as {file}: {cause}",
                tally.unreadable.len()
            )
        }
        None => why.into(),
    }
}
