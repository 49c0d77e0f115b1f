//! `cdn_logs(location…, setting => value…)`: a row for each request that the settings keep.
//!
//! ```sql
//! SELECT host, sum(bytes) FROM cdn_logs('logs', format => 'cloudfront') GROUP BY host;
//! ```

mod batches;
mod parquet;
mod parse;
mod read;
mod sample;

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use async_trait::async_trait;
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::catalog::{Session, TableProvider};
use datafusion::error::Result;
use datafusion::logical_expr::utils::conjunction;
use datafusion::logical_expr::{Expr, TableProviderFilterPushDown, TableType};
use datafusion::physical_plan::ExecutionPlan;
use datafusion_proto::bytes::Serializeable;
use fd_logs::{Column, LogSettings, Rules, RulesError};
use fd_store::{Found, Location, StoredFile};
use itertools::Itertools;

pub(crate) use parse::ParseLogs;
pub use sample::LogSample;

use crate::error::wrong_call;
use crate::sql::Call;
use crate::step::{Step, StepExec, slices};
use crate::{Host, Tuning, failure};

/// Bounds what a lost executor's task costs to run again.
const MOST_TASK_BYTES: u64 = 1 << 30;

#[derive(Debug)]
pub(crate) struct LogTable {
    pub(crate) rules: Arc<Rules>,
    files: Vec<StoredFile>,
    tuning: Tuning,
}

impl LogTable {
    pub(crate) fn plan(call: &mut Call<'_>) -> Result<Self> {
        let inputs = call.locations()?;
        let only_gzip = call.switch("only_gzip")?;
        if call.tuning.on_cluster && inputs.contains(&Location::Standard) {
            return Err(wrong_call("a cluster cannot read standard input"));
        }
        let (rules, files) = find_logs(call.host, &inputs, &call.settings()?, only_gzip)?;
        call.host.bytes_planned.fetch_add(files.iter().map(|file| file.size).sum(), Relaxed);
        let mut seen = call.host.seen();
        seen.inputs.extend_from_slice(&files);
        seen.rules = Some(rules.clone());
        Ok(Self { rules, files, tuning: call.tuning })
    }

    fn partitions(&self) -> usize {
        let Tuning { partitions, scan_partitions, on_cluster, .. } = self.tuning;

        match on_cluster {
            true => scan_partitions
                .unwrap_or(partitions)
                .max(slices::weight(&self.files).div_ceil(MOST_TASK_BYTES) as usize),
            // All run at once here. Two to a core keep it busy until the end, but each has its buffers.
            false => scan_partitions.unwrap_or(2 * partitions).min(4 * partitions),
        }
    }
}

/// Reads the side files, lists the logs and tries their keys.
pub fn find_logs(
    host: &Host,
    inputs: &[Location],
    settings: &LogSettings,
    only_gzip: bool,
) -> Result<(Arc<Rules>, Vec<StoredFile>)> {
    let read = |location: &str| host.read(&location.parse()?).map_err(|error| error.to_string());
    let now_ms = chrono::Utc::now().timestamp_millis().unsigned_abs();
    let rules = Rules::new(settings, now_ms, &read).map_err(|error| match error {
        RulesError::Setting(cause) => wrong_call(cause),
        _ => failure(error),
    })?;
    let (not_gzip, filtered) = (std::cell::Cell::new(0), std::cell::Cell::new(0));
    let wanted = |found: &Found| {
        let is_gzip = found.file.location.plain_name().to_ascii_lowercase().ends_with(".gz");
        let left_out = if only_gzip && !is_gzip {
            &not_gzip
        } else if !rules.wants_file(found.relative_path()) {
            &filtered
        } else {
            return true;
        };
        left_out.update(|count| count + 1);
        false
    };
    let files = host.storage.find_all(inputs, wanted).map_err(failure)?;
    if files.is_empty() {
        return Err(failure(format!(
            "{}: no input files are left: the server and folder filters took {}, and S3_PREFIX left out {} that are not *.gz",
            inputs.iter().join(", "),
            filtered.get(),
            not_gzip.get()
        )));
    }
    host.storage.check_keys(files.iter()).map_err(failure)?;
    Ok((Arc::new(rules), files))
}

#[async_trait]
impl TableProvider for LogTable {
    fn schema(&self) -> SchemaRef {
        batches::schema(&Column::ALL.map(|(column, _)| column), &self.rules)
    }

    fn table_type(&self) -> TableType {
        TableType::Temporary
    }

    // The scan filters, so that it can count the lines that a condition takes.
    fn supports_filters_pushdown(
        &self,
        filters: &[&Expr],
    ) -> Result<Vec<TableProviderFilterPushDown>> {
        let support = |filter: &&Expr| match filter.to_bytes() {
            Ok(_) => TableProviderFilterPushDown::Exact,
            Err(_) => TableProviderFilterPushDown::Unsupported,
        };
        Ok(filters.iter().map(support).collect())
    }

    async fn scan(
        &self,
        _: &dyn Session,
        projection: Option<&Vec<usize>>,
        filters: &[Expr],
        _limit: Option<usize>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let places = projection.cloned().unwrap_or_else(|| (0..Column::ALL.len()).collect());
        let shown = places.len();
        let filter = conjunction(
            filters.iter().cloned().map(datafusion::logical_expr::expr_rewriter::unnormalize_col),
        );
        let tested = filter.iter().flat_map(Expr::column_refs).sorted();
        let tested = tested
            .filter_map(|column| Column::ALL.iter().position(|(_, name)| *name == column.name));
        let scan = ParseLogs {
            rules: self.rules.clone(),
            columns: places
                .into_iter()
                .chain(tested)
                .unique()
                .map(|place| Column::ALL[place].0)
                .collect(),
            shown,
            filter: filter.map(|filter| filter.to_bytes().map(Vec::from)).transpose()?,
            batch_rows: self.tuning.scan_batch_rows.unwrap_or(self.tuning.batch_rows()),
        };
        StepExec::over(
            slices::source(&self.files, self.partitions())?,
            Step::ParseLogs(scan).into(),
        )
    }
}
