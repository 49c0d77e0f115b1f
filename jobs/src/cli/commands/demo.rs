//! `footprint demo`: a few commands, run as a user would type them.

use std::ffi::OsString;
use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::Args;
use itertools::Itertools;

use crate::cli::output::note;

const WHAT_IF: &str = "\
# The video catalogue triples: three times the objects, each as popular as today's.
web      add 1
video    add 1 3/1
download add 1
";

const PRICES: &str = "\
# Made-up prices, for edges that cache in memory and a parent with fast disks.
edge_storage = 1500
parent_storage = 600
parent_transfer = 0.015
origin_transfer = 0.04
origin_requests = 0.40
";

/// `@` stands for the demo's folder.
const STEPS: [&str; 7] = [
    "generate --output @/logs --requests 500000",
    "compute --input @/logs --output @/today --overwrite",
    "size @/today",
    "compute --input @/logs --output @/classes --split-by map --overwrite",
    "mix --input @/classes --config @/triple-video --output @/mixes",
    "plan --input @/logs --split-by site --prices @/prices.toml --step 1GiB --today 4GiB --cache s3fifo --output @/plan --overwrite",
    "report @/plan @/mixes/stdtime.triple-video --output @/report.html",
];

#[derive(Args)]
pub struct Demo {
    /// The folder for its logs, results and report
    #[arg(long, value_name = "DIR", default_value = "footprint-demo")]
    output: PathBuf,
}

impl Demo {
    /// `run_command` takes the words of a command line.
    pub async fn run(self, run_command: impl AsyncFn(&[OsString]) -> Result<()>) -> Result<()> {
        for (name, text) in [("triple-video", WHAT_IF), ("prices.toml", PRICES)] {
            let file = self.output.join(name);
            std::fs::create_dir_all(&self.output)
                .and_then(|()| std::fs::write(&file, text))
                .with_context(|| file.display().to_string())?;
        }
        for step in STEPS {
            let word = |word: &str| {
                word.strip_prefix("@/").map_or(word.into(), |name| self.output.join(name).into())
            };
            let words: Vec<OsString> =
                std::iter::once("footprint").chain(step.split(' ')).map(word).collect();
            note(format!("\n$ {}", words.iter().map(|word| word.display()).join(" ")));
            run_command(&words).await?;
        }
        note(format!(
            "\nOpen {} for this design, its charts, and what happens if video triples.",
            self.output.join("report.html").display()
        ));
        Ok(())
    }
}
