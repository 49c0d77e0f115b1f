//! `footprint compute`.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use clap::Args;
use fd_core::{Header, MISS_SUFFIX};
use fd_logs::{LogSettings, Rules, Tally};
use fd_report::units::counted;
use fd_store::manifest::{self, Described, FORMAT_VERSION, Manifest, Stream};
use fd_store::{DESCRIPTOR_PREFIX, Location, RunWriter};
use fd_udfs::columns::{named, texts};
use fd_udfs::exact_files::{ExactWriter, totals};
use fd_udfs::{Parameter, Parameters, ReplaySettings, Spool};
use itertools::Itertools;

use super::debug::DebugSettings;
use crate::job::{Job, JobSettings, explained};
use crate::settings::{Given, Source};
use crate::{note, wrong_call};

const MOST_FILES_SHOWN: usize = 10;

#[derive(Args)]
pub struct Compute {
    /// Log files, folders, globs or s3:// prefixes; - is standard input
    #[arg(long, env = "S3_PREFIX", value_name = "LOC", num_args = 1.., required = true)]
    input: Vec<Location>,
    /// The folder for the run [default: with a bucket, fd_output in it]
    #[arg(long, env = "S3_OUTPUT_PREFIX", value_name = "LOC")]
    output: Option<Location>,
    /// The folder for the run when there is no other
    #[arg(long, env = "FD_MAPREDUCE_OUTPUT_DIR", value_name = "DIR")]
    fallback_output: Option<Location>,
    /// Replace a run that is already there, once the new one is complete
    #[arg(long, env = "FD_OVERWRITE")]
    overwrite: bool,
    /// Keep only requests that meet this SQL condition on the columns of cdn_logs
    #[arg(long = "where", env = "FD_WHERE", value_name = "SQL")]
    condition: Option<String>,
    #[command(flatten)]
    logs: LogSettings,
    #[command(flatten)]
    replay: ReplaySettings,
    #[command(flatten)]
    debug: DebugSettings,
    #[command(flatten)]
    job: JobSettings,
}

impl Compute {
    pub async fn run(self, given: &Given) -> Result<()> {
        super::check_for_typos()?;
        let (log_settings, replay_settings) =
            (given.of::<LogSettings>(), given.of::<ReplaySettings>());
        let inputs = self.input.iter().cloned().map(String::from).collect_vec();
        let condition =
            Parameter::condition(self.condition.as_deref().unwrap_or("true")).map_err(explained)?;
        let parameters = Parameters::default()
            .with("input", Parameter::List(inputs.clone()))
            .with("only_gzip", Parameter::Switch(given.source("input") == Some(Source::Variable)))
            .with("log_settings", Parameter::Text(serde_json::to_string(&log_settings)?))
            .with("replay_settings", Parameter::Text(serde_json::to_string(&replay_settings)?))
            .with("where", condition);
        if self.debug.is_on() {
            return self
                .debug
                .run(&Job::start("compute", &self.job).await?, parameters, self.logs.reading.format)
                .await;
        }

        let output = self.output()?;
        let job = Job::start("compute", &self.job).await?;
        let mut run =
            RunWriter::begin(&job.host.storage, &job.host.scratch, &output, self.overwrite)?;
        let outcome = job.run(include_str!("../../sql/compute.sql"), &parameters).await?;
        let (rows, tally) = (outcome.rows.context("the job gave no rows")?, outcome.ledger.tally);
        let seen = std::mem::take(&mut *job.host.seen());
        let rules: Arc<Rules> = seen.rules.context("the job read no logs")?;
        ensure!(rows.rows() > 0, "{}\n{}", why_empty(&tally), describe(&tally));

        let mut settings: BTreeMap<_, _> =
            log_settings.into_iter().chain(replay_settings).collect();
        settings.extend(
            [("input".into(), inputs.join(" "))]
                .into_iter()
                .chain(self.condition.map(|sql| ("where".into(), sql))),
        );
        let mut manifest = Manifest {
            format_version: FORMAT_VERSION,
            footprint_version: env!("CARGO_PKG_VERSION").into(),
            created: chrono::Utc::now(),
            settings,
            lines: tally.lines.clone(),
            unreadable: tally.unreadable.clone(),
            sites: tally.sites.len(),
            servers: tally.servers.len(),
            split_by: rules.split(),
            descriptors: stage(&rows, &rules, &mut run)?,
            outputs: Vec::new(),
            inputs: seen.inputs,
        };
        run.commit(&mut manifest)?;
        note(describe(&tally));
        note(fd_report::pooling(&manifest));
        note(format!(
            "Wrote {} to {output} in {}.",
            counted(manifest.descriptors.len(), "descriptor"),
            job.seconds()
        ));
        Ok(())
    }

    fn output(&self) -> Result<Location> {
        let in_bucket = self
            .job
            .files
            .storage
            .s3_bucket
            .as_ref()
            .map(|bucket| format!("s3://{bucket}/fd_output").parse());
        let in_bucket = in_bucket.transpose().or_else(wrong_call)?;
        let Some(output) = self.output.clone().or(in_bucket).or(self.fallback_output.clone())
        else {
            return wrong_call("say where the run goes with --output, or S3_OUTPUT_PREFIX");
        };
        Ok(output)
    }
}

/// In the order of their names, so that the files do not depend on which task ended first.
fn stage(rows: &Spool, rules: &Rules, run: &mut RunWriter) -> Result<Vec<Described>> {
    let mut places = Vec::new();
    for (place, batch) in rows.iter().enumerate() {
        let classes = texts(named(&batch?, "class")?)?;
        places.extend(
            classes.iter().flatten().enumerate().map(|(row, class)| (class.to_owned(), place, row)),
        );
    }
    places.sort_by_cached_key(|(class, ..)| fd_report::natural_order(class));

    let (histogram, described) = std::thread::scope(|scope| {
        let histogram = scope.spawn(|| {
            let mut histogram = ExactWriter::histogram()?;
            places.iter().try_for_each(|(name, place, row)| {
                histogram.write(name, &rows.get(*place)?, *row)
            })?;
            histogram.finish()
        });
        let described = stage_all_but_histogram(rows, &places, rules, run);
        (histogram.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)), described)
    });
    let described = described?;
    run.add(manifest::HISTOGRAM, &histogram?)?;
    Ok(described)
}

fn stage_all_but_histogram(
    rows: &Spool,
    places: &[(String, usize, usize)],
    rules: &Rules,
    run: &mut RunWriter,
) -> Result<Vec<Described>> {
    let (mut traffic, scales, mut described) =
        (ExactWriter::traffic()?, rules.sample_scales(), Vec::new());
    for (name, place, row) in places.iter().cloned() {
        let batch = rows.get(place)?;
        let (descriptors, serials) =
            (texts(named(&batch, "descriptor")?)?, texts(named(&batch, "serial_info")?)?);
        run.add(&format!("{DESCRIPTOR_PREFIX}{name}"), descriptors.value(row).as_bytes())?;
        if let Some(text) = serials.iter().nth(row).flatten() {
            run.add(&format!("serialInfo.{name}"), text.as_bytes())?;
        }
        traffic.write(&name, &batch, row)?;
        let (stack_bytes, observed) = totals(&batch, row)?;
        let is_miss =
            rules.has_only_misses() || (rules.has_both_streams() && name.ends_with(MISS_SUFFIX));
        let (stream, header) = (
            if is_miss { Stream::Miss } else { Stream::Served },
            Header::of_text(descriptors.value(row))?,
        );
        described.push(Described {
            sampled: scales.is_sampled(&name),
            name,
            stream,
            header,
            stack_bytes,
            observed,
        });
    }
    run.add(manifest::TRAFFIC, &traffic.finish()?)?;
    Ok(described)
}

fn why_empty(tally: &Tally) -> &'static str {
    match (tally.lines.read, tally.lines.kept) {
        (0, _) => "the input has no requests",
        (_, 0) => "no request is left after selection",
        _ => "no request was counted: each was in the pre-warming period or had no size",
    }
}

/// What became of the lines.
pub fn describe(tally: &Tally) -> String {
    let mut lines = vec![format!("Lines: {}.", tally.lines)];
    lines.extend(
        tally
            .columns
            .iter()
            .take(MOST_FILES_SHOWN)
            .map(|columns| format!("Columns: {}", columns.escape_debug())),
    );
    if !tally.examples.is_empty() {
        lines.push(format!("The first malformed lines:\n{}", tally.malformed_examples()));
    }
    if !tally.unreadable.is_empty() {
        lines.push(format!("Left out {}:", counted(tally.unreadable.len(), "unreadable file")));
        lines.extend(
            tally
                .unreadable
                .iter()
                .take(MOST_FILES_SHOWN)
                .map(|(file, cause)| format!("  {file}: {cause}")),
        );
    }
    lines.join("\n")
}
