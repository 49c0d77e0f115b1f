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

/// `@` stands for the demo's folder.
const STEPS: [&str; 6] = [
    "generate --output @/logs --requests 500000",
    "compute --input @/logs --output @/today --overwrite",
    "compute --input @/logs --output @/classes --split-by map --overwrite",
    "mix --input @/classes --config @/triple-video --output @/mixes",
    "report @/today @/classes @/mixes/stdtime.triple-video --output @/report.html",
    "size @/today",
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
        let config = self.output.join("triple-video");
        std::fs::create_dir_all(&self.output)
            .and_then(|()| std::fs::write(&config, WHAT_IF))
            .with_context(|| config.display().to_string())?;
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
            "\nOpen {} for the charts, and for what happens if video triples.",
            self.output.join("report.html").display()
        ));
        Ok(())
    }
}
