//! `footprint inspect`.

use anyhow::Result;
use clap::Args;
use datafusion::arrow::array::RecordBatch;
use fd_report::units::{count, counted, size};
use fd_run::RunSpec;
use fd_store::Location;
use itertools::Itertools;

use crate::cli::job::FileFlags;
use crate::cli::output::{print, table, usage_error};
use crate::cli::settings::{Flags, Origins};
use crate::cli::summary;
use crate::session::{Needs, Session, SessionSettings};

const REQUESTS_SHOWN: usize = 5;
const COLUMNS_SHOWN: [&str; 10] =
    ["class", "time", "md5", "size", "bytes", "hit", "map", "site", "host", "path"];

#[derive(Args)]
pub struct Inspect {
    /// The logs, in place of --input
    #[arg(value_name = "LOC")]
    logs: Vec<Location>,
    #[command(flatten)]
    spec: Flags<RunSpec>,
    #[command(flatten)]
    files: FileFlags,
}

impl Inspect {
    pub async fn run(self, origins: &Origins) -> Result<()> {
        let mut spec = origins.resolve(&self.spec)?;
        if !self.logs.is_empty() {
            // They take the place of S3_PREFIX, and so of the rule that comes with it.
            spec.only_gzip = self.spec.only_gzip;
            spec.input = self.logs;
        }
        if spec.input.is_empty() {
            return Err(usage_error("say which logs to look at"));
        }
        self.files.start_logging();
        let settings = SessionSettings {
            machine: (*self.files.machine).clone(),
            storage: (*self.files.storage).clone(),
            ..SessionSettings::default()
        };
        let session = Session::start("inspect", &settings, Box::new(|_| {})).await?;
        let found = session.inspect(&spec)?;
        origins.report_unused(found.spec.unused())?;

        print(format!("Input: {}, {}.\n", counted(found.files, "file"), size(found.stored_bytes)))?;
        if !found.passed_over.is_empty() {
            print(summary::passed_over(&found.passed_over) + "\n")?;
        }
        print(format!("Format: --format {}\n", found.format))?;
        print(format!("\n{}", first_requests(&found.requests)?))?;
        let files = counted(found.requests.len(), "file");
        print(format!("\nFrom the start of {files}:\n{}\n", summary::lines(&found.tally)))?;
        if !found.tally.other_fields.is_empty() {
            let fields = found.tally.other_fields.iter().map(|name| name.escape_debug()).join(", ");
            print(format!("Other fields, for --split-by and --where: {fields}\n"))?;
        }
        let advice = found.tally.cautions();
        advice.into_iter().try_for_each(|advice| print(advice + "\n"))?;
        if let Some(fault) = found.fault {
            print(format!("compute would stop: {fault}\n"))?;
        }
        found.needs.map_or(Ok(()), |needs| print(estimates(needs, settings.machine.memory())))
    }
}

fn first_requests(requests: &[RecordBatch]) -> Result<String> {
    let Some(batch) = requests.iter().find(|batch| batch.num_rows() > 0) else {
        return Ok("No request is kept.\n".into());
    };
    let first = batch.slice(0, batch.num_rows().min(REQUESTS_SHOWN));
    let has_values = |name: &&str| {
        first.column_by_name(name).is_some_and(|column| column.null_count() < column.len())
    };
    let names = COLUMNS_SHOWN.into_iter().filter(has_values).collect_vec();
    let places: Vec<_> = names.iter().map(|name| first.schema().index_of(name)).try_collect()?;
    table(&names, &[first.project(&places)?])
}

fn estimates(needs: Needs, memory_limit: usize) -> String {
    format!(
        "\nEstimated for the whole input:\n  {} requests in {} or more\n  \
         Memory: up to {} for the objects of the largest descriptor (the limit here is {})\n  \
         Disk: {} for the sort if it does not fit in memory, and as much again for a cluster's shuffle\n",
        count(needs.requests),
        counted(needs.classes, "descriptor"),
        size(needs.memory_bytes),
        size(memory_limit as u64),
        size(needs.disk_bytes)
    )
}
