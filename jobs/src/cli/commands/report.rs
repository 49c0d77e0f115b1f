//! `footprint report`.

use anyhow::Result;
use bytesize::ByteSize;
use clap::Args;
use fd_report::Detail;
use fd_store::Location;
use itertools::Itertools;

use super::size::ScopeFlags;
use crate::cli::job::FileFlags;
use crate::cli::output::note;
use crate::cli::summary::wrote;

#[derive(Args)]
pub struct Report {
    /// Runs, mixes and other descriptors. The first gives the headline
    #[arg(value_name = "LOC", required = true)]
    locations: Vec<Location>,
    /// The HTML file
    #[arg(long, value_name = "FILE")]
    output: Location,
    /// The sizes for its tables, such as 100GiB,1TiB [default: powers of two]
    #[arg(long, value_name = "SIZE", value_delimiter = ',')]
    at: Vec<ByteSize>,
    #[command(flatten)]
    scope: ScopeFlags,
    #[command(flatten)]
    files: FileFlags,
}

impl Report {
    pub fn run(self) -> Result<()> {
        let storage = self.files.open_storage();
        let load = |location| self.scope.load(&storage, location, Detail::All, false);
        let mut subjects: Vec<_> = self.locations.iter().map(load).try_collect()?;
        let ambiguous =
            subjects.iter().map(|subject| subject.label.clone()).duplicates().collect_vec();
        for (subject, location) in subjects.iter_mut().zip(&self.locations) {
            if ambiguous.contains(&subject.label) {
                subject.label = format!("{}/{}", location.parent().name(), subject.label);
            }
        }
        let page = fd_report::page(&subjects, &self.at.iter().map(|size| size.0).collect_vec())?;
        let inputs = subjects.into_iter().flat_map(|subject| subject.files).collect_vec();
        let written =
            self.files.write(&inputs, |outputs| Ok(outputs.add(&self.output, page.as_bytes())?))?;
        note(wrote(&written) + ".");
        Ok(())
    }
}
