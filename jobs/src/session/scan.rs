//! What every job that replays logs does before and after its SQL.

use std::collections::BTreeSet;
use std::sync::Arc;

use fd_logs::Column;
use fd_run::RunSpec;
use fd_run::kept::requests::DETAILS;
use fd_settings::{Settings, Unused};
use fd_store::Location;
use fd_udfs::{Filter, Logs, Outcome, Parameter, Parameters, Preview, Spool, TOTAL_OF_SHARD};
use itertools::Itertools;

use super::error::SessionError;
use super::runner::Session;

pub(super) struct Scan {
    pub(super) logs: Arc<Logs>,
    filter: Filter,
    /// The settings that are known so far to have no effect.
    pub(super) unused: Vec<Unused>,
}

impl Scan {
    /// Lists the logs, and finds their format.
    pub(super) fn new(session: &Session, spec: &RunSpec) -> Result<Self, SessionError> {
        let logs = Arc::new(Logs::find(
            &session.host.storage,
            spec,
            &Filter::of(&spec.condition)?.fields,
        )?);
        // Runs as input bring settings of their own, which this job was not given.
        let given = spec.changed();
        let mut unused = logs.spec.unused();
        unused.retain(|unused| given.iter().any(|(setting, _)| setting.name == unused.setting));
        Ok(Self { unused, filter: logs.filter()?, logs })
    }

    /// As [`Logs::defer_sampling`].
    pub(super) fn defer_sampling(&mut self) -> Result<Option<u64>, SessionError> {
        Ok(Arc::make_mut(&mut self.logs).defer_sampling()?)
    }

    /// Adds `$logs`, `$columns`, `$where` and `$ties`.
    pub(super) fn parameters(&self, others: Parameters) -> Result<Parameters, SessionError> {
        let rules = &self.logs.rules;
        let details = DETAILS.into_iter().filter(|_| self.logs.spec.keep_requests);
        let columns = rules.replay_columns().into_iter().chain(details).map(|column| column.name());
        let columns = columns.unique().chain(self.logs.gives_totals.then_some(TOTAL_OF_SHARD));
        let ties = if rules.ties_as_text() { Parameter::text("storelog") } else { Parameter::Null };
        Ok(others
            .with("logs", Parameter::Typed(self.logs.clone()))
            .with("columns", Parameter::Columns(columns.collect()))
            .with("where", Parameter::condition(&self.filter)?)
            .with("ties", ties))
    }

    /// Looks at the start of the first and last logs, so that the job need not read them all to fail.
    pub(super) fn check_for_verdicts(&self, session: &Session) -> Result<(), SessionError> {
        let files = &self.logs.files;
        if self.logs.kept.is_some() || files.iter().any(|file| file.location == Location::Standard)
        {
            return Ok(());
        }
        let mut requests = 0;
        for file in files.first().into_iter().chain(files[1..].last()) {
            let rows = Preview::read(&session.host, file)?
                .parse(&session.host, &self.logs.rules, None)?
                .requests;
            let verdicts = rows.column_by_name(Column::Hit.name());
            if verdicts.is_some_and(|verdicts| verdicts.null_count() < verdicts.len()) {
                return Ok(());
            }
            requests += rows.num_rows();
        }
        if requests > 0 { Err(SessionError::NoVerdicts) } else { Ok(()) }
    }

    /// Takes the job's rows, of which there must be some, and notes the settings that had no effect.
    pub(super) fn rows_of(
        &mut self,
        outcome: &mut Outcome,
        may_be_unused: &BTreeSet<String>,
    ) -> Result<Spool, SessionError> {
        if let Some(kept) = &self.logs.kept {
            kept.runs.complete_tally(&self.logs.spec, &mut outcome.tally);
        }
        let Some(rows) = outcome.rows.take().filter(|rows| rows.rows() > 0) else {
            return Err(SessionError::NoRequests(outcome.tally.clone().into()));
        };
        refuse_unused(&outcome.unused, may_be_unused)?;
        for found in outcome.unused.drain(..) {
            if !self.unused.iter().any(|known| known.setting == found.setting) {
                self.unused.push(found);
            }
        }
        Ok(rows)
    }
}

pub(super) fn refuse_unused(
    unused: &[Unused],
    allowed: &BTreeSet<String>,
) -> Result<(), SessionError> {
    let refused: Vec<_> =
        unused.iter().filter(|unused| !allowed.contains(unused.setting)).cloned().collect();
    if refused.is_empty() { Ok(()) } else { Err(SessionError::Unused(refused)) }
}
