//! `footprint explain`.

use anyhow::Result;
use clap::{Arg, Args};
use fd_core::explain::Changes;
use fd_report::Explained;
use fd_run::RunSpec;
use fd_settings::{Period, Value};
use fd_store::Location;

use crate::cli::job::{Job, JobFlags};
use crate::cli::output::{note, print};
use crate::cli::settings::{Flags, Origins};
use crate::cli::summary;
use crate::session::{ExplainOptions, UNUSED_BY_EXPLAIN};

/// The flags that `-h` shows. `--help` shows all that have an effect.
const USUAL_FLAGS: [&str; 12] = [
    "input",
    "try",
    "prices",
    "after",
    "output",
    "json",
    "layout",
    "columns",
    "where",
    "site-from",
    "split-by",
    "scheduler",
];

fn adapt(flag: Arg) -> Arg {
    let is_among = |names: &[&str]| flag.get_long().is_some_and(|name| names.contains(&name));
    let (is_usual, is_unused) = (is_among(&USUAL_FLAGS), is_among(&UNUSED_BY_EXPLAIN));
    let flag = match flag.get_long() {
        Some("split-by") => flag.help("What one cache is, such as server [default: site]"),
        Some(_) | None => flag,
    };
    flag.hide_short_help(!is_usual).hide(is_unused)
}

#[derive(Args)]
#[command(mut_args = adapt)]
pub struct Explain {
    /// Forecast these changes, such as ttl:/page/=1h,ignore=ref,shield. Give it once for each set [default: find and rank some]
    #[arg(long = "try", value_name = "CHANGES")]
    tries: Vec<Changes>,
    /// A TOML file of prices, as for plan
    #[arg(long, value_name = "LOC")]
    prices: Option<String>,
    /// Begin the warm part, which forecasts are of, after this much of the log [default: about half way]
    #[arg(long, value_name = "PERIOD", value_parser = Period::parse)]
    after: Option<Period>,
    /// Write a page into this folder, as report.html
    #[arg(long, value_name = "LOC")]
    output: Option<Location>,
    /// Replace a page that is already there
    #[arg(long, env = "FD_OVERWRITE")]
    overwrite: bool,
    /// Print an object, with causes, ttls and tried
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    spec: Flags<RunSpec>,
    #[command(flatten)]
    job: JobFlags,
}

impl Explain {
    pub async fn run(self, origins: &Origins) -> Result<()> {
        let spec = origins.resolve_with_input(&self.spec)?;
        let Self { tries, prices, after, output, overwrite, .. } = self;
        let options = ExplainOptions {
            tries,
            prices,
            after,
            output,
            overwrite,
            may_be_unused: origins.may_be_unused(),
        };
        let mut job = Job::start("explain", &self.job).await?;
        let outcome = job.run(async |session| session.explain(&spec, &options).await).await?;
        note(summary::lines(&outcome.tally));
        origins.report_unused(outcome.unused)?;
        outcome.tally.cautions().into_iter().for_each(note);
        if !outcome.written.is_empty() {
            note(format!("{} in {}.", summary::wrote(&outcome.written), job.seconds()));
        }
        let explained =
            Explained::new(&outcome.explanation).in_currency(outcome.currency.as_deref());
        print(if self.json { explained.json()? + "\n" } else { explained.text() })
    }
}
