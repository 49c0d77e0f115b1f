//! Logs with verdicts to the causes of their misses.

use std::collections::BTreeSet;
use std::sync::Arc;

use fd_core::explain::{Changes, ExplainSpec, Explanation, Output};
use fd_logs::{Column, Route, Tally};
use fd_report::Explained;
use fd_run::RunSpec;
use fd_run::names::REPORT;
use fd_settings::{Period, Settings, Unused};
use fd_store::{Location, Outputs};
use fd_udfs::{Parameter, Parameters, explain_output, failure, read_prices};
use itertools::Itertools;

use super::error::SessionError;
use super::runner::Session;
use super::scan::{Scan, refuse_unused};

/// The settings of `compute` that are about a replay or its classes, of which an explanation has none.
pub const UNUSED_BY_EXPLAIN: [&str; 15] = [
    "cache",
    "sizes",
    "shards",
    "prewarm",
    "prewarm-from-start-time",
    "ttl",
    "entry-probability",
    "thin",
    "serial-info",
    "keep-requests",
    "warm-from",
    "reducers",
    "sample",
    "misses-only",
    "served-and-misses",
];
/// Lines with an unknown cache word are left out, so more of them would move the hit ratio.
const MAX_UNKNOWN_SHARE: f64 = 0.01;
const COLUMNS: [Column; 12] = [
    Column::Time,
    Column::Id,
    Column::Size,
    Column::Bytes,
    Column::SizeIsAPart,
    Column::CacheVerdict,
    Column::MaxAge,
    Column::Host,
    Column::Path,
    Column::KeyQuery,
    Column::KeyStem,
    Column::AgentHeader,
];

#[derive(Clone, Debug, Default)]
pub struct ExplainOptions {
    /// With none, it finds changes by itself.
    pub tries: Vec<Changes>,
    pub prices: Option<String>,
    pub after: Option<Period>,
    /// The folder for the page.
    pub output: Option<Location>,
    pub overwrite: bool,
    /// As in [`ComputeOptions`](super::ComputeOptions).
    pub may_be_unused: BTreeSet<String>,
}

#[derive(Debug)]
pub struct ExplainOutcome {
    pub explanation: Explanation,
    /// The currency that the prices name, if any.
    pub currency: Option<String>,
    pub tally: Tally,
    /// Those of `may_be_unused` that had no effect.
    pub unused: Vec<Unused>,
    pub written: Vec<Location>,
}

impl Session {
    /// Each site is one cache, unless the spec splits the logs by something else.
    pub async fn explain(
        &self,
        spec: &RunSpec,
        options: &ExplainOptions,
    ) -> Result<ExplainOutcome, SessionError> {
        let storage = &self.host.storage;
        let given = spec.changed();
        let is_given = |name: &&str| given.iter().any(|(setting, _)| setting.name == *name);
        let unused = UNUSED_BY_EXPLAIN
            .into_iter()
            .filter(is_given)
            .map(|name| Unused::new(name, "in explain"))
            .collect_vec();
        refuse_unused(&unused, &options.may_be_unused)?;
        let mut spec = spec.clone();
        spec.logs.selection.misses_only = false;
        spec.logs.selection.served_and_misses = false;
        let prices =
            options.prices.as_ref().map(|location| read_prices(storage, location)).transpose()?;
        let page = options.output.as_ref().map(|folder| folder.join(REPORT));
        let mut outputs = Outputs::new(storage, &self.host.scratch)?;
        if let Some(page) = &page {
            outputs.check(page)?;
            if !options.overwrite && storage.file_if_any(page)?.is_some() {
                return Err(SessionError::usage(format!(
                    "{page} is already there; pass --overwrite to replace it"
                )));
            }
        }

        let mut scan = Scan::new(self, &spec)?;
        refuse_unused(&scan.unused, &options.may_be_unused)?;
        scan.unused.extend(unused);
        scan.check_for_verdicts(self)?;
        Arc::make_mut(&mut scan.logs).read_for_explanation()?;
        let asked = ExplainSpec {
            tries: options.tries.clone(),
            prices: prices.as_ref().map(|list| list.prices),
            after_seconds: options.after.map(Period::seconds),
            may_be_nginx: scan.logs.rules.may_be_nginx(),
            ..ExplainSpec::default()
        };
        let site = if spec.logs.route() == Route::Serial { Column::Site } else { Column::Class };
        let (output, tally) = self
            .run_explanation(&mut scan, asked, &COLUMNS, Some(site), &options.may_be_unused)
            .await?;
        let Output::Explanation(explanation) = output else {
            return Err(failure("the job gave no explanation").into());
        };
        if !explanation.has_verdicts() {
            return Err(SessionError::NoVerdicts);
        }
        let unknown: u64 = tally.unknown_verdicts.values().sum();
        if unknown as f64 > MAX_UNKNOWN_SHARE * explanation.demand.requests as f64 {
            return Err(SessionError::UnknownVerdicts(tally.unknown_words()));
        }

        let currency = prices.and_then(|list| list.currency);
        if let Some(page) = &page {
            let sources = spec.input.iter().map(Location::name).join(", ");
            let html = fd_report::page_of_explanation(
                Explained::new(&explanation).in_currency(currency.as_deref()),
                &sources,
                &cautions(&tally),
            );
            outputs.add(page, html.map_err(failure)?.as_bytes())?;
        }
        let written = self.publish(page.map(|_| outputs))?;
        Ok(ExplainOutcome {
            explanation: *explanation,
            currency,
            tally,
            unused: scan.unused,
            written,
        })
    }

    /// With no `site`, all the requests are of one cache.
    pub(super) async fn run_explanation(
        &self,
        scan: &mut Scan,
        asked: ExplainSpec,
        columns: &[Column],
        site: Option<Column>,
        may_be_unused: &BTreeSet<String>,
    ) -> Result<(Output, Tally), SessionError> {
        let asked =
            ExplainSpec { are_logs_complete: scan.logs.spec.counting.complete_logs, ..asked };
        let parameters = scan
            .parameters(Parameters::default())?
            .with(
                "columns",
                Parameter::Columns(
                    columns.iter().chain(&site).map(|column| column.name()).collect(),
                ),
            )
            .with("site", site.map_or(Parameter::Null, Parameter::text))
            .with("spec", Parameter::typed(asked));
        let mut outcome = self.run_job(include_str!("../../sql/explain.sql"), &parameters).await?;
        let rows = scan.rows_of(&mut outcome, may_be_unused)?;
        Ok((explain_output(&rows)?, outcome.tally))
    }
}

/// The page may be read by someone who never saw the command's own summary.
fn cautions(tally: &Tally) -> Vec<String> {
    let left_out = (!tally.unreadable.is_empty())
        .then(|| fd_report::left_out("This page", tally.unreadable.len()));
    left_out.into_iter().chain(tally.cautions()).collect()
}
