//! `footprint size`.

use anyhow::Result;
use bytesize::ByteSize;
use clap::Args;
use fd_core::Percent;
use fd_core::sizing::Metric;
use fd_report::{Detail, Question, Subject};
use fd_store::Location;

use crate::cli::job::FileFlags;
use crate::cli::output::{note, print};

#[derive(Args)]
pub struct Size {
    /// A run, a folder of descriptors, or one descriptor
    #[arg(value_name = "LOC")]
    location: Location,
    /// Sizes for each descriptor's cache, such as 100GiB,1TiB
    #[arg(long, value_name = "SIZE", value_delimiter = ',', group = "question")]
    at: Vec<ByteSize>,
    /// Find the smallest cache that serves this share of the requests, such as 90%
    #[arg(long, value_name = "PCT", value_delimiter = ',', group = "question", value_parser = target)]
    hit_ratio: Vec<f64>,
    /// The same for bytes
    #[arg(long, value_name = "PCT", value_delimiter = ',', group = "question", value_parser = target)]
    byte_hit_ratio: Vec<f64>,
    /// Print an array of objects, with ratios from 0 to 1
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    files: FileFlags,
}

/// A percentage, as a ratio. `0.9` with no sign is refused, since it may well mean 90%.
fn target(text: &str) -> Result<f64, String> {
    let ratio = text.parse::<Percent>()?.ratio();
    if ratio > 0.0 && ratio <= 0.01 && !text.contains('%') {
        return Err(format!(
            "it could be a ratio or a percentage; write {}% or {text}%",
            (ratio * 1e10).round() / 1e6
        ));
    }
    Ok(ratio)
}

impl Size {
    pub fn run(self) -> Result<()> {
        let subject = Subject::load(&self.files.open_storage(), &self.location, Detail::Sizes)?;
        let question = if !self.at.is_empty() {
            Question::At(self.at.iter().map(|size| size.0).collect())
        } else if !self.hit_ratio.is_empty() {
            Question::Reach(Metric::Requests, self.hit_ratio)
        } else if !self.byte_hit_ratio.is_empty() {
            Question::Reach(Metric::Bytes, self.byte_hit_ratio)
        } else {
            Question::UsefulSizes
        };
        let rows = fd_report::answer(&subject, &question);
        if self.json {
            subject.manifest.iter().flat_map(fd_report::doubts).for_each(note);
            return print(serde_json::to_string_pretty(&rows)? + "\n");
        }
        print(fd_report::text(&subject, &rows))
    }
}
