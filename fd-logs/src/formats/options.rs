//! The settings that parsers need.

use std::borrow::Cow;
use std::num::NonZeroU64;

use serde::{Deserialize, Serialize};

use super::layout::Layout;
use crate::clock::TimeUnit;
use crate::date::DateOrder;
use crate::findings::Findings;
use crate::key::{IgnoredPath, IgnoredQuery, Tier};
use crate::path_part::PathPart;
use crate::roles::ColumnChoice;

/// What the user says about the logs' layout.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Options {
    pub layout: Option<Layout>,
    pub columns: ColumnChoice,
    pub object_size: Option<u64>,
    pub time_unit: Option<TimeUnit>,
    pub date_order: Option<DateOrder>,
    pub ignore_query: IgnoredQuery,
    pub ignore_host: bool,
    pub ignore_path: Option<IgnoredPath>,
    pub host_from: Option<PathPart>,
    /// The host that `host_from` gives the file that is being read.
    pub file_host: String,
    pub site_from: Option<PathPart>,
    pub keep_signatures: bool,
    pub trust_ids: bool,
    pub allow_overlap: bool,
    pub findings: Findings,
    pub tier: Tier,
    pub slice: Option<NonZeroU64>,
    /// Whether the scan is for an explanation, which needs the uncacheable lines and the user agents too.
    pub explains: bool,
    /// The fields of the log that become columns of their own, by name.
    pub fields: Vec<String>,
    /// This is fixed once for a job, so that a task that runs again keeps the same lines.
    pub now_ms: u64,
}

impl Options {
    /// The options for the file at this path.
    pub fn for_file(&self, path: &str) -> Cow<'_, Self> {
        match self.host_from {
            Some(source) => Cow::Owned(Self { file_host: source.host_in(path), ..self.clone() }),
            None => Cow::Borrowed(self),
        }
    }

    /// Whether they say something that only a format with named columns can use.
    pub fn describes_a_table(&self) -> bool {
        !self.columns.entries().is_empty() || self.object_size.is_some()
    }
}
