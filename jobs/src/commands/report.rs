//! `footprint report`.

use anyhow::Result;
use bytesize::ByteSize;
use clap::Args;
use fd_store::{Location, Outputs};
use itertools::Itertools;

use super::convert::wrote;
use super::subject::{Detail, load};
use crate::job::FileSettings;
use crate::note;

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
    files: FileSettings,
}

impl Report {
    pub fn run(self) -> Result<()> {
        let host = self.files.host()?;
        let loaded: Vec<_> = self
            .locations
            .iter()
            .map(|location| load(&host.storage, location, Detail::All))
            .try_collect()?;
        let (mut subjects, inputs): (Vec<_>, Vec<_>) = loaded.into_iter().unzip();
        let ambiguous =
            subjects.iter().map(|subject| subject.label.clone()).duplicates().collect_vec();
        for (subject, location) in subjects
            .iter_mut()
            .zip(&self.locations)
            .filter(|(subject, _)| ambiguous.contains(&subject.label))
        {
            subject.label = format!("{}/{}", location.parent().name(), subject.label);
        }
        let page = fd_report::page(&subjects, &self.at.iter().map(|size| size.0).collect_vec())?;
        let mut outputs = Outputs::new(&host.storage, &host.scratch)?;
        outputs.add(&self.output, page.as_bytes())?;
        note(wrote(&outputs.publish(&inputs.concat())?) + ".");
        Ok(())
    }
}
