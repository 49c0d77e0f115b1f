//! Logs to a run.

use std::collections::BTreeSet;
use std::sync::Arc;

use fd_logs::Tally;
use fd_run::{Run, RunSpec, RunWriter, ScanSummary};
use fd_settings::Unused;
use fd_store::Location;
use fd_udfs::{Filter, Logs, Parameter, Parameters, class_results};

use super::error::SessionError;
use super::runner::Session;

#[derive(Clone, Debug)]
pub struct ComputeOptions {
    /// The run's folder.
    pub output: Location,
    /// Whether to replace a run that is already there.
    pub overwrite: bool,
    /// The settings that may turn out to have no effect, as a launch script's variables do. Any other
    /// that has none is an error.
    pub may_be_unused: BTreeSet<String>,
}

impl ComputeOptions {
    pub fn new(output: Location) -> Self {
        Self { output, overwrite: false, may_be_unused: BTreeSet::new() }
    }
}

#[derive(Debug)]
pub struct Computed {
    pub run: Run,
    pub tally: Tally,
    /// What lay among the logs and is none, or is a second copy of one.
    pub passed_over: Vec<Location>,
    /// Those of `may_be_unused` that had no effect.
    pub unused: Vec<Unused>,
}

impl Session {
    pub async fn compute(
        &self,
        spec: &RunSpec,
        options: &ComputeOptions,
    ) -> Result<Computed, SessionError> {
        let filter = filter(spec)?;
        let counting = spec.counting.options(spec.logs.start_second());
        let counting = counting.map_err(SessionError::usage)?;
        let host = &self.host;
        let writer =
            RunWriter::begin(&host.storage, &host.scratch, &options.output, options.overwrite)?;

        let logs = Arc::new(Logs::find(&host.storage, spec, &filter.fields)?);
        let spec = &logs.spec;
        let mut unused = spec.unused();
        refuse_unused(&unused, &options.may_be_unused)?;
        let rules = &logs.rules;
        let columns = rules.replay_columns().into_iter().map(|column| column.name());
        let ties = if rules.ties_as_text() { Parameter::text("storelog") } else { Parameter::Null };
        let parameters = Parameters::default()
            .with("logs", Parameter::Typed(logs.clone()))
            .with("columns", Parameter::Columns(columns.collect()))
            .with("where", Parameter::condition(&filter)?)
            .with("ties", ties)
            .with("counting", Parameter::typed(counting));
        let outcome = self.run_job(include_str!("../../sql/compute.sql"), &parameters).await?;

        let Some(rows) = outcome.rows.filter(|rows| rows.rows() > 0) else {
            return Err(SessionError::NoRequests(outcome.tally.into()));
        };
        refuse_unused(&outcome.unused, &options.may_be_unused)?;
        for found in outcome.unused {
            if !unused.iter().any(|known| known.setting == found.setting) {
                unused.push(found);
            }
        }
        let inputs = [&logs.side_files[..], &logs.files].concat();
        let scan = ScanSummary { tally: &outcome.tally, split_by: rules.split(), inputs };
        let results = class_results(&rows)?.map(|result| result.map_err(SessionError::from));
        let run = writer.write(spec, scan, results)?;
        Ok(Computed { run, tally: outcome.tally, passed_over: logs.passed_over.clone(), unused })
    }
}

pub(super) fn filter(spec: &RunSpec) -> Result<Filter, SessionError> {
    Ok(Filter::parse(spec.condition.as_deref().unwrap_or("true"))?)
}

fn refuse_unused(unused: &[Unused], allowed: &BTreeSet<String>) -> Result<(), SessionError> {
    let refused: Vec<_> =
        unused.iter().filter(|unused| !allowed.contains(unused.setting)).cloned().collect();
    if refused.is_empty() { Ok(()) } else { Err(SessionError::Unused(refused)) }
}
