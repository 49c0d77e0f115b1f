//! `footprint report`.

use std::cmp::Reverse;
use std::sync::Arc;

use anyhow::Result;
use bytesize::ByteSize;
use clap::Args;
use fd_core::curve::HitTarget;
use fd_core::traffic::Metric;
use fd_report::{Choices, Target};
use fd_run::Descriptors;
use fd_settings::Value;
use fd_store::{Location, StoredFile};
use itertools::Itertools;

use super::size::ScopeFlags;
use crate::cli::job::FileFlags;
use crate::cli::output::note;
use crate::cli::summary::wrote;

#[derive(Args)]
pub struct Report {
    /// Plans, runs, mixes, or a folder of runs. The first, or that folder's latest, gives the headline
    #[arg(value_name = "LOC", required = true)]
    locations: Vec<Location>,
    /// The HTML file
    #[arg(long, value_name = "FILE")]
    output: Location,
    /// The page's title [default: Cache sizing, and the names of what it shows]
    #[arg(long, value_name = "TEXT")]
    title: Option<String>,
    /// The sizes for its tables, such as 100GiB,1TiB [default: powers of two]
    #[arg(long, value_name = "SIZE", value_delimiter = ',')]
    at: Vec<ByteSize>,
    /// Give every size for this share of the requests [default: nine tenths of the best]
    #[arg(long, value_name = "PCT", value_parser = Target::parse)]
    hit_ratio: Option<Target>,
    /// The same for bytes
    #[arg(long, value_name = "PCT", value_parser = Target::parse, conflicts_with = "hit_ratio")]
    byte_hit_ratio: Option<Target>,
    #[command(flatten)]
    scope: ScopeFlags,
    #[command(flatten)]
    files: FileFlags,
}

impl Report {
    pub fn run(self) -> Result<()> {
        let report = Arc::new(self);
        let Self { files, output, .. } = &*Arc::clone(&report);
        let (page, inputs) = files.within_memory(move || report.page())?;
        let written = files.write(&inputs, |outputs| Ok(outputs.add(output, page.as_bytes())?))?;
        note(wrote(&written) + ".");
        Ok(())
    }

    /// It comes with the files that it was made from.
    fn page(&self) -> Result<(String, Vec<StoredFile>)> {
        let storage = self.files.open_storage();
        let mut located = Vec::new();
        for location in &self.locations {
            let first = located.len();
            for found in Descriptors::locations_at(&storage, location)? {
                located.push((self.scope.load(&storage, &found, false)?, found));
            }
            located[first..].sort_by_key(|(subject, _)| Reverse(subject.logs_start()));
        }
        let ambiguous =
            located.iter().map(|(subject, _)| subject.label.clone()).duplicates().collect_vec();
        let mut subjects = Vec::new();
        for (mut subject, location) in located {
            if ambiguous.contains(&subject.label) {
                subject.label = format!("{}/{}", location.parent().name(), subject.label);
            }
            subjects.push(subject);
        }
        let by_requests =
            self.hit_ratio.map(|Target(ratio)| HitTarget { metric: Metric::Requests, ratio });
        let by_bytes =
            self.byte_hit_ratio.map(|Target(ratio)| HitTarget { metric: Metric::Bytes, ratio });
        let choices = Choices {
            sizes: self.at.iter().map(|size| size.0).collect(),
            target: by_requests.or(by_bytes),
            title: self.title.clone(),
        };
        let page = fd_report::page(&subjects, &choices)?;
        Ok((page, subjects.into_iter().flat_map(|subject| subject.files).collect()))
    }
}
