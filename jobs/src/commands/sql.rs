//! `footprint run` and `footprint sql`.

use std::io::{self, Read};

use anyhow::{Context, Result};
use clap::Args;
use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::json::WriterBuilder;
use datafusion::arrow::json::writer::JsonArray;
use datafusion::arrow::util::display::{ArrayFormatter, FormatOptions};
use fd_store::Location;
use fd_udfs::{Engine, Parameter, Parameters, Spool, write_csv};
use itertools::Itertools;

use super::compute::describe;
use super::convert::wrote;
use crate::job::{Job, JobSettings, explained};
use crate::{note, print, wrong_call};

/// A table is laid out in memory; the other forms stream.
const MOST_TABLE_ROWS: usize = 100_000;

#[derive(Args)]
pub struct Run {
    /// A file of statements, each ended by a semicolon
    #[arg(value_name = "JOB.sql")]
    file: Location,
    #[command(flatten)]
    script: Script,
}

#[derive(Args)]
pub struct Sql {
    /// The statements [default: standard input]
    #[arg(short, long, value_name = "QUERY", allow_hyphen_values = true)]
    command: Option<String>,
    #[command(flatten)]
    script: Script,
}

#[derive(Args)]
struct Script {
    /// The value of $name in the statements
    #[arg(long, value_name = "NAME=VALUE", value_parser = assignment)]
    set: Vec<(String, String)>,
    /// Print rows as CSV
    #[arg(long, group = "form")]
    csv: bool,
    /// Print rows as a JSON array
    #[arg(long, group = "form")]
    json: bool,
    #[command(flatten)]
    job: JobSettings,
}

fn assignment(text: &str) -> Result<(String, String), &'static str> {
    text.split_once('=')
        .map(|(name, value)| (name.into(), value.into()))
        .ok_or("expected NAME=VALUE")
}

impl Run {
    pub async fn run(self) -> Result<()> {
        let storage = self.script.job.files.storage();
        let bytes = storage.read(&storage.file(&self.file)?)?;
        self.script.run(&fd_core::text::decode(&bytes), Some(&self.file)).await
    }
}

impl Sql {
    pub async fn run(self) -> Result<()> {
        let mut bytes = self.command.clone().unwrap_or_default().into_bytes();
        if self.command.is_none() {
            io::stdin().read_to_end(&mut bytes).context("standard input")?;
        }
        self.script.run(&fd_core::text::decode(&bytes), None).await
    }
}

impl Script {
    async fn run(&self, sql: &str, file: Option<&Location>) -> Result<()> {
        let parameters = Parameters(
            self.set
                .iter()
                .map(|(name, value)| (name.clone(), Parameter::Untyped(value.clone())))
                .collect(),
        );
        let place = file.map_or("the SQL".into(), Location::to_string);
        let statements =
            Engine::parse(sql, &parameters).map_err(explained).with_context(|| place.clone())?;
        if let Some(name) = parameters.unused(sql).first() {
            return wrong_call(format!("{place} has no ${name}"));
        } else if statements.is_empty() {
            return wrong_call(format!("{place} has no statement"));
        }
        let job = Job::start(file.map_or("sql", Location::plain_name), &self.job).await?;
        let has_place = file.is_some() || statements.len() > 1;
        for (line, statement) in statements {
            let outcome = job.statement(statement).await;
            let outcome = if has_place {
                outcome.with_context(|| format!("{place}: line {line}"))
            } else {
                outcome
            }?;
            let written = job.publish(outcome.outputs)?;
            outcome.rows.iter().try_for_each(|rows| self.show(rows))?;
            if outcome.ledger.tally != Default::default() {
                note(describe(&outcome.ledger.tally));
            }
            if !written.is_empty() {
                note(wrote(&written) + ".");
            }
        }
        Ok(())
    }

    fn show(&self, rows: &Spool) -> Result<()> {
        if self.csv {
            return write_csv(rows, Printer).map_err(explained);
        } else if self.json {
            let mut writer =
                WriterBuilder::new().with_explicit_nulls(true).build::<_, JsonArray>(Printer);
            rows.iter().try_for_each(|batch| anyhow::Ok(writer.write(&batch?)?))?;
            writer.finish()?;
            return print("\n");
        }
        anyhow::ensure!(
            rows.rows() <= MOST_TABLE_ROWS,
            "{} rows are too many for a table; pass --csv or --json, or use COPY",
            rows.rows()
        );
        let names = rows.schema.fields().iter().map(|field| field.name().as_str()).collect_vec();
        print(table(&names, &rows.iter().collect::<Result<Vec<_>, _>>()?)?)
    }
}

pub fn table(names: &[&str], batches: &[RecordBatch]) -> Result<String> {
    let (options, mut rows) = (FormatOptions::default(), Vec::new());
    for batch in batches {
        let columns: Vec<_> = batch
            .columns()
            .iter()
            .map(|column| ArrayFormatter::try_new(column, &options))
            .try_collect()?;
        rows.extend(
            (0..batch.num_rows())
                .map(|row| columns.iter().map(|column| column.value(row).to_string()).collect()),
        );
    }
    Ok(fd_report::table(names, rows).trim_fmt() + "\n")
}

struct Printer;

impl io::Write for Printer {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        print(bytes).map(|()| bytes.len()).map_err(io::Error::other)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
