//! `footprint size`.

use anyhow::Result;
use bytesize::ByteSize;
use clap::Args;
use fd_core::cache::Model;
use fd_report::{LoadError, Question, Scope, Subject, Target};
use fd_settings::{Period, Value};
use fd_store::{Location, Storage};
use fd_udfs::{answers_as_rows, write_csv};

use crate::cli::job::FileFlags;
use crate::cli::output::{Results, note, print, usage_error};
use crate::session::SessionError;

#[derive(Args)]
pub struct Size {
    /// A run, a folder of descriptors, or one descriptor
    #[arg(value_name = "LOC")]
    location: Location,
    /// Sizes for each descriptor's cache, such as 100GiB,1TiB
    #[arg(long, value_name = "SIZE", value_delimiter = ',')]
    at: Vec<ByteSize>,
    /// Find the smallest cache that serves this share of the requests, such as 90%
    #[arg(long, value_name = "PCT", value_delimiter = ',', value_parser = Target::parse)]
    hit_ratio: Vec<Target>,
    /// The same for bytes
    #[arg(long, value_name = "PCT", value_delimiter = ',', value_parser = Target::parse)]
    byte_hit_ratio: Vec<Target>,
    #[command(flatten)]
    scope: ScopeFlags,
    /// For a mix, give each class's own ratios inside the shared cache
    #[arg(long)]
    by_class: bool,
    /// Also give the answers for all counted requests and for the warm part alone, and every note
    #[arg(long, conflicts_with_all = ["json", "csv"])]
    details: bool,
    /// Print an array of objects, with ratios from 0 to 1
    #[arg(long)]
    json: bool,
    /// Print the same as CSV
    #[arg(long, conflicts_with = "json")]
    csv: bool,
    #[command(flatten)]
    files: FileFlags,
}

/// What `size` and `report` leave out.
#[derive(Args)]
pub struct ScopeFlags {
    /// Show only this one of the run's cache models
    #[arg(long, value_name = "SPEC")]
    cache: Option<Model>,
    /// Begin the warm part after this much of the log, not counting gaps, such as 12h [default: after --prewarm, or else about half way]
    #[arg(long, value_name = "PERIOD", value_parser = Period::parse)]
    after: Option<Period>,
    /// Give only what the logs show, even at sizes that they are too short to fill
    #[arg(long)]
    no_forecast: bool,
}

impl ScopeFlags {
    pub fn load(&self, storage: &Storage, location: &Location, by_class: bool) -> Result<Subject> {
        let scope = Scope {
            after: self.after,
            cache: self.cache.clone(),
            by_class,
            no_forecast: self.no_forecast,
        };
        Subject::load(storage, location, &scope).map_err(|error| match error {
            LoadError::Store(error) => error.into(),
            LoadError::NoClasses(_)
            | LoadError::NoSuchCache { .. }
            | LoadError::AfterTheEnd { .. }
            | LoadError::NoHistory(_) => usage_error(error),
        })
    }
}

impl Size {
    pub fn run(self) -> Result<()> {
        let question = Question::of(&self.at, &self.hit_ratio, &self.byte_hit_ratio);
        let question = question.ok_or_else(|| {
            usage_error("give only one of --at, --hit-ratio and --byte-hit-ratio")
        })?;
        let storage = self.files.open_storage();
        let (subject, rows) = self.files.within_memory(move || {
            let subject = self.scope.load(&storage, &self.location, self.by_class)?;
            let rows = fd_report::answer(&subject, &question);
            Ok((subject, rows))
        })?;
        if !self.json && !self.csv {
            let text = if self.details { fd_report::detailed_text } else { fd_report::text };
            return print(text(&subject, &rows));
        }
        subject.manifest.iter().flat_map(fd_report::doubts).for_each(note);
        if self.json {
            return print(fd_report::json(&rows)?);
        }
        let written =
            answers_as_rows(&rows).and_then(|rows| write_csv(rows.schema(), [Ok(rows)], Results));
        Ok(written.map_err(SessionError::from)?)
    }
}
