//! `footprint run` and `footprint sql`.

use std::io::{self, Read};

use anyhow::{Context, Result, ensure};
use clap::Args;
use datafusion::arrow::json::WriterBuilder;
use datafusion::arrow::json::writer::JsonArray;
use fd_logs::Tally;
use fd_store::{Location, Storage};
use fd_udfs::{Parameter, Parameters, Spool, Statement, write_csv};
use itertools::Itertools;

use crate::cli::job::{Job, JobFlags};
use crate::cli::output::{Results, note, print, table, usage_error};
use crate::cli::summary;
use crate::session::SessionError;

/// A table is laid out in memory; the other forms stream.
const MAX_TABLE_ROWS: usize = 100_000;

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
    job: JobFlags,
}

fn assignment(text: &str) -> Result<(String, String), &'static str> {
    text.split_once('=')
        .map(|(name, value)| (name.into(), value.into()))
        .ok_or("expected NAME=VALUE")
}

impl Run {
    pub async fn run(self) -> Result<()> {
        let storage = Storage::new(self.script.job.session.storage.clone());
        let bytes = storage.read(&storage.file(&self.file)?)?;
        self.script.run(&fd_core::text::decode(&bytes), Some(&self.file)).await
    }
}

impl Sql {
    pub async fn run(self) -> Result<()> {
        let mut bytes = self.command.clone().unwrap_or_default().into_bytes();
        if self.command.is_none() {
            io::stdin()
                .take(fd_udfs::MAX_JOB_BYTES as u64 + 1)
                .read_to_end(&mut bytes)
                .context("standard input")?;
        }
        self.script.run(&fd_core::text::decode(&bytes), None).await
    }
}

impl Script {
    async fn run(&self, sql: &str, file: Option<&Location>) -> Result<()> {
        let place = file.map_or("the SQL".into(), Location::to_string);
        let statements = self.bind(sql, &place)?;
        let names_lines = file.is_some() || statements.len() > 1;
        let mut job = Job::start(file.map_or("sql", Location::plain_name), &self.job).await?;
        for statement in statements {
            let line = statement.line;
            let mut executed = job.run(async |session| session.sql(statement).await).await;
            if names_lines {
                executed = executed.with_context(|| format!("{place}: line {line}"));
            }
            let executed = executed?;
            if let Some(rows) = &executed.rows {
                self.show(rows)?;
            }
            if executed.tally != Tally::default() {
                note(summary::lines(&executed.tally));
            }
            if !executed.written.is_empty() {
                note(summary::wrote(&executed.written) + ".");
            }
        }
        Ok(())
    }

    fn bind(&self, sql: &str, place: &str) -> Result<Vec<Statement>> {
        let mut parameters = Parameters::default();
        for (name, value) in &self.set {
            parameters = parameters.with(name, Parameter::Untyped(value.clone()));
        }
        let statements = parameters.bind(sql).map_err(SessionError::from);
        let statements = statements.with_context(|| place.to_owned())?;
        if let Some(name) = parameters.unused(sql).first() {
            return Err(usage_error(format!("{place} has no ${name}")));
        }
        if statements.is_empty() {
            return Err(usage_error(format!("{place} has no statement")));
        }
        Ok(statements)
    }

    fn show(&self, rows: &Spool) -> Result<()> {
        if self.csv {
            return Ok(
                write_csv(rows.schema.clone(), rows.iter(), Results).map_err(SessionError::from)?
            );
        }
        if self.json {
            let builder = WriterBuilder::new().with_explicit_nulls(true);
            let mut writer = builder.build::<_, JsonArray>(Results);
            for batch in rows.iter() {
                writer.write(&batch?)?;
            }
            writer.finish()?;
            return print("\n");
        }
        ensure!(
            rows.rows() <= MAX_TABLE_ROWS,
            "{} rows are too many for a table; pass --csv or --json, or use COPY",
            rows.rows()
        );
        let names = rows.schema.fields().iter().map(|field| field.name().as_str()).collect_vec();
        let batches: Vec<_> = rows.iter().try_collect()?;
        print(table(&names, &batches)?)
    }
}
