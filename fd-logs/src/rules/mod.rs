//! Settings and side files, checked and turned into what a scan needs. It travels in the plan.

mod files;
mod lists;
mod route;
mod sample;
mod select;
mod serials;
mod side;

use fd_core::Percent;
use fd_core::text::LineError;
use serde::{Deserialize, Serialize};

pub(crate) use files::Origin;
pub(crate) use route::Key;
pub use route::Split;
pub use sample::SampleScales;
pub use serials::Network;

use crate::formats::Options;
use crate::{Format, LogSettings};
use side::SideFiles;

#[derive(Debug, thiserror::Error)]
pub enum RulesError {
    /// A wrong call.
    #[error("{0}")]
    Setting(String),
    #[error("{0}")]
    Unreadable(String),
    #[error("{file}: {error}")]
    SideFile { file: String, error: LineError },
}

fn wrong<T>(cause: impl Into<String>) -> Result<T, RulesError> {
    Err(RulesError::Setting(cause.into()))
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Rules {
    pub format: Format,
    pub options: Options,
    pub max_malformed: Percent,
    pub skip_unreadable: bool,
    pub(crate) files: files::FileFilter,
    pub(crate) selection: select::Selection,
    pub(crate) router: route::Router,
}

impl Rules {
    /// `read` gives the bytes of a side file, or an error that names it.
    pub fn new(
        settings: &LogSettings,
        now_ms: u64,
        read: &dyn Fn(&str) -> Result<Vec<u8>, String>,
    ) -> Result<Self, RulesError> {
        let LogSettings { reading, selection, routing } = settings;
        let is_table = matches!(reading.format, Format::Csv | Format::Jsonl | Format::Parquet);
        if !is_table && (reading.columns.is_some() || reading.object_size.is_some()) {
            return wrong("--columns and --object-size are for --format csv, jsonl or parquet");
        }
        if reading
            .object_size
            .is_some_and(|size| !(1..fd_core::replay::SIZE_LIMIT).contains(&size.0))
        {
            return wrong("--object-size must be at least 1 byte, and below 1 PiB");
        }
        let side = SideFiles(read);
        let files = files::FileFilter::new(selection, &side)?;
        let router = route::Router::new(routing, files.server_count(), &side)?;
        let selection = select::Selection::new(selection, &side)?;
        selection.sampling.check_names(router.customers())?;
        let options = Options {
            columns: reading.columns.clone().unwrap_or_default(),
            object_size: reading.object_size.map(|size| size.0),
            time_unit: reading.time_unit,
            date_order: reading.date_order,
            ignore_query: reading.ignore_query,
            now_ms,
        };
        let (format, max_malformed, skip_unreadable) =
            (reading.format, reading.max_malformed, reading.skip_unreadable);
        Ok(Self { format, options, max_malformed, skip_unreadable, files, selection, router })
    }

    pub fn in_format(self, format: Format) -> Self {
        Self { format, ..self }
    }

    /// Whether to read the file at this path below the input.
    pub fn wants_file(&self, relative_path: &str) -> bool {
        self.files.wants(relative_path)
    }

    /// Whether every class is a number that fits in 16 bits, which sorts faster than a name.
    pub fn has_numbered_classes(&self) -> bool {
        self.router.numbers_below().is_some_and(|limit| limit <= 1 << 16)
            && !self.has_both_streams()
    }

    pub fn has_both_streams(&self) -> bool {
        self.selection.streams == select::Streams::Both
    }

    pub fn has_only_misses(&self) -> bool {
        self.selection.streams == select::Streams::Misses
    }

    /// What the classes are split by, if by something that the log names.
    pub fn split(&self) -> Option<Split> {
        self.router.split()
    }

    pub fn sample_scales(&self) -> SampleScales {
        self.selection.sampling.scales()
    }

    /// The window's first second, if it has one.
    pub fn start_time(&self) -> Option<u64> {
        Some(self.selection.window.start() / 1000).filter(|second| *second > 0)
    }
}
