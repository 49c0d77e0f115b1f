//! What every job that replays logs does before and after its SQL.

use std::collections::BTreeSet;
use std::sync::Arc;

use fd_run::RunSpec;
use fd_settings::Unused;
use fd_udfs::{Filter, Logs, Outcome, Parameter, Parameters, Spool};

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
        let filter = filter(spec)?;
        let logs = Arc::new(Logs::find(&session.host.storage, spec, &filter.fields)?);
        Ok(Self { unused: logs.spec.unused(), logs, filter })
    }

    /// As [`Rules::defer_sampling`](fd_logs::Rules::defer_sampling).
    pub(super) fn defer_sampling(&mut self) -> Option<u64> {
        Arc::make_mut(&mut Arc::make_mut(&mut self.logs).rules).defer_sampling()
    }

    /// Adds `$logs`, `$columns`, `$where` and `$ties`.
    pub(super) fn parameters(&self, others: Parameters) -> Result<Parameters, SessionError> {
        let rules = &self.logs.rules;
        let columns = rules.replay_columns().into_iter().map(|column| column.name());
        let ties = if rules.ties_as_text() { Parameter::text("storelog") } else { Parameter::Null };
        Ok(others
            .with("logs", Parameter::Typed(self.logs.clone()))
            .with("columns", Parameter::Columns(columns.collect()))
            .with("where", Parameter::condition(&self.filter)?)
            .with("ties", ties))
    }

    /// Takes the job's rows, of which there must be some, and notes the settings that had no effect.
    pub(super) fn rows_of(
        &mut self,
        outcome: &mut Outcome,
        may_be_unused: &BTreeSet<String>,
    ) -> Result<Spool, SessionError> {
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

pub(super) fn filter(spec: &RunSpec) -> Result<Filter, SessionError> {
    Ok(Filter::parse(spec.condition.as_deref().unwrap_or("true"))?)
}

pub(super) fn refuse_unused(
    unused: &[Unused],
    allowed: &BTreeSet<String>,
) -> Result<(), SessionError> {
    let refused: Vec<_> =
        unused.iter().filter(|unused| !allowed.contains(unused.setting)).cloned().collect();
    if refused.is_empty() { Ok(()) } else { Err(SessionError::Unused(refused)) }
}
