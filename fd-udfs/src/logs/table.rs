//! Logs as a table that DataFusion can plan a scan of.

use std::ops::RangeInclusive;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use async_trait::async_trait;
use datafusion::arrow::datatypes::{Schema, SchemaRef};
use datafusion::catalog::{Session, TableProvider};
use datafusion::error::Result;
use datafusion::logical_expr::expr_rewriter::unnormalize_col;
use datafusion::logical_expr::utils::conjunction;
use datafusion::logical_expr::{Expr, LogicalPlan, TableProviderFilterPushDown, TableType};
use datafusion::physical_plan::ExecutionPlan;
use datafusion_proto::bytes::Serializeable;
use fd_logs::Column;
use fd_run::RunSpec;
use fd_store::Location;
use itertools::Itertools;

use super::find::Logs;
use super::parse::{Input, ParseLogs};
use super::{batches, classifier, kept};
use crate::call::Call;
use crate::error::usage_error;
use crate::host::Tuning;
use crate::step::{StepExec, slices};

/// Bounds what a lost executor's task costs to run again.
const MAX_TASK_BYTES: u64 = 1 << 30;

pub(crate) fn cdn_logs(call: &mut Call<'_>) -> Result<LogicalPlan> {
    let planning = call.planning;
    let of_job = call.typed::<Logs>();
    let is_of_a_job = of_job.is_some();
    let logs = match of_job {
        Some(logs) => logs,
        None => {
            let input = call.locations()?;
            let fields = call.list("fields")?.unwrap_or_default();
            let explains = call.switch("explain")?;
            let spec = RunSpec { input, logs: call.settings()?, ..RunSpec::default() };
            let fields = fields
                .into_iter()
                .filter(|name| Column::named(name).is_none())
                .unique()
                .collect_vec();
            let mut logs = Logs::find(&planning.host.storage, &spec, &fields)?;
            if explains {
                logs.read_for_explanation()?;
            }
            call.refuse_unused(&logs.spec.logs.unused_by_rows())?;
            if !logs.rules.options.fields.starts_with(&fields) {
                let input =
                    if logs.kept.is_some() { "kept".into() } else { logs.rules.format.to_string() };
                return Err(call.error(format!("{input} logs have no fields of their own")));
            }
            Arc::new(logs)
        }
    };
    let has_standard_input = logs.files.iter().any(|file| file.location == Location::Standard);
    if planning.tuning.on_cluster && has_standard_input {
        return Err(usage_error("a cluster cannot read standard input"));
    }
    planning.host.bytes_planned.fetch_add(logs.bytes(), Relaxed);
    let mut sources = planning.sources();
    sources.files.extend_from_slice(&logs.side_files);
    sources.files.extend_from_slice(&logs.files);
    call.scan(LogTable { logs, tuning: planning.tuning, is_of_a_job })
}

#[derive(Debug)]
pub(crate) struct LogTable {
    logs: Arc<Logs>,
    tuning: Tuning,
    is_of_a_job: bool,
}

impl LogTable {
    pub(crate) fn is_sampled(&self) -> bool {
        self.logs.rules.is_sampled()
    }

    pub(crate) fn is_read_for_explanation(&self) -> bool {
        self.logs.rules.options.explains
    }

    /// DataFusion does not repartition what is in one partition, so a job would sort and replay one file in one task.
    fn partitions(&self) -> RangeInclusive<usize> {
        let fewest = if self.is_of_a_job { self.tuning.partitions.min(2) } else { 1 };
        fewest..=self.most_partitions()
    }

    fn most_partitions(&self) -> usize {
        let Tuning { partitions, scan_partitions, on_cluster, .. } = self.tuning;
        if on_cluster {
            let cost: u64 = self.logs.files.iter().map(|file| slices::cost(file.size)).sum();
            let fewest = cost.div_ceil(MAX_TASK_BYTES) as usize;
            return scan_partitions.unwrap_or(partitions).max(fewest);
        }
        // In one process all run at once. Two to a core keep it busy to the end; each has its buffers.
        scan_partitions.unwrap_or(2 * partitions).min(4 * partitions)
    }
}

#[async_trait]
impl TableProvider for LogTable {
    fn schema(&self) -> SchemaRef {
        let mut fields =
            batches::schema(&self.logs.rules.columns(), &self.logs.rules).fields().to_vec();
        fields.extend(self.logs.gives_totals.then(|| kept::total_field().into()));
        Schema::new(fields).into()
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
        let schema = self.schema();
        let schema =
            projection.map_or(Ok(schema.as_ref().clone()), |places| schema.project(places))?;
        let mut output = schema.fields().iter().map(|field| field.name().clone()).collect_vec();
        let input = match (&self.logs.kept, output.pop_if(|name| name == kept::TOTAL_OF_SHARD)) {
            (None, _) => Input::Logs,
            (Some(_), None) => Input::KeptRequests,
            (Some(_), Some(_)) => Input::KeptRequestsAndTotals,
        };
        let filter = conjunction(filters.iter().cloned().map(unnormalize_col));
        let tested = filter.iter().flat_map(Expr::column_refs).sorted().map(|column| &column.name);
        let tested = tested.filter_map(|name| Column::named(name)).collect_vec();
        let shown = output.iter().filter_map(|name| Column::named(name)).collect_vec();
        if self.logs.kept.is_some() && !self.is_of_a_job {
            kept::check_query(&shown, &tested)?;
        }
        let named = shown.into_iter().chain(tested);
        let split = classifier::expressions(&self.logs.rules)?;
        let of_classes = split
            .into_iter()
            .flat_map(|split| [split.columns, vec![Column::Class, Column::Id]].concat());
        let columns = named.chain(of_classes).unique_by(|column| column.name()).collect();
        let step = ParseLogs {
            rules: self.logs.rules.clone(),
            input,
            columns,
            output,
            filter: filter.map(|filter| filter.to_bytes().map(Vec::from)).transpose()?,
            batch_rows: self.tuning.scan_batch_rows.unwrap_or(self.tuning.batch_rows()),
            bytes: self.logs.bytes(),
            threads: self.tuning.partitions,
        };
        let files = match &self.logs.kept {
            Some(kept) => slices::source(&kept.files, |input| input.file.size, self.partitions())?,
            None => slices::source(&self.logs.files, |file| file.size, self.partitions())?,
        };
        StepExec::over(files, Arc::new(step))
    }
}
