//! The step that turns a slice of files into batches of requests.

use std::sync::Arc;

use datafusion::arrow::array::{AsArray, RecordBatch};
use datafusion::arrow::compute::filter_record_batch;
use datafusion::arrow::datatypes::{Schema, SchemaRef};
use datafusion::common::DFSchema;
use datafusion::error::{DataFusionError, Result};
use datafusion::logical_expr::Expr;
use datafusion::physical_expr::PhysicalExpr;
use datafusion::prelude::SessionContext;
use datafusion_proto::bytes::Serializeable;
use fd_logs::{Column, Rows, Rules, ScanError, Scanner, Sink, Tally};
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::batches;
use super::read::{Opened, open_ahead};
use crate::step::{Task, Work, slices};
use crate::{Ledger, Spool, failure};

const HELD_IN_MEMORY: usize = 8 << 20;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct ParseLogs {
    pub(crate) rules: Arc<Rules>,
    /// The first `shown` are output; the rest are only for the filter.
    pub(super) columns: Vec<Column>,
    pub(super) shown: usize,
    /// A logical expression, as protobuf.
    pub(super) filter: Option<Vec<u8>>,
    pub(super) batch_rows: usize,
}

impl Work for ParseLogs {
    fn name(&self) -> &'static str {
        "ParseLogsExec"
    }

    fn detail(&self) -> String {
        let columns = self.columns.iter().map(|column| batches::name(*column)).join(", ");
        let filtered = if self.filter.is_some() { ", filtered" } else { "" };
        format!("format={}, columns=[{columns}]{filtered}", self.rules.format)
    }

    fn schema(&self, _: &Schema) -> Result<SchemaRef> {
        Ok(batches::schema(&self.columns[..self.shown.min(self.columns.len())], &self.rules))
    }

    fn run(&self, task: &mut Task) -> Result<Ledger> {
        let files = slices::take(task)?;
        let mut outlet = Outlet::new(self, task)?;
        let opened = open_ahead(&task.host, &files, self.rules.format);
        let mut tally = match self.rules.skip_unreadable {
            false => self.scan(opened, &mut outlet).map_err(|fault| outlet.explain(fault))?,
            true => self.scan_each(opened, &mut outlet)?,
        };
        tally.bytes_read = files.iter().map(|(_, file)| file.size).sum();
        Ok(Ledger { tally, ..Ledger::default() })
    }
}

/// A file's name, and what went wrong in it.
type Fault = (String, ScanError);

impl ParseLogs {
    fn scan<'a>(
        &self,
        files: impl Iterator<Item = Opened<'a>>,
        outlet: &mut Outlet<'_>,
    ) -> Result<Tally, Fault> {
        let mut scanner = Scanner::new(&self.rules, &self.columns, self.batch_rows.max(1), outlet);
        for file in files {
            let name = file.name();
            file.read_into(&mut scanner, &self.rules).map_err(|error| (name, error))?;
        }
        scanner.finish().map_err(|error| (String::new(), error))
    }

    /// Holds each file's rows back until its end, so that an unreadable one is left out whole.
    fn scan_each<'a>(
        &self,
        files: impl Iterator<Item = Opened<'a>>,
        outlet: &mut Outlet<'_>,
    ) -> Result<Tally> {
        let (mut tally, task) = (Tally::default(), outlet.task);
        for file in files {
            outlet.held =
                Some(Spool::new(task.schema.clone(), task.host.scratch.clone(), HELD_IN_MEMORY));
            match self.scan(std::iter::once(file), outlet) {
                Ok(of_file) => {
                    tally.merge(of_file);
                    outlet
                        .held
                        .iter()
                        .flat_map(Spool::iter)
                        .try_for_each(|batch| task.send(batch?))?;
                }
                Err((name, ScanError::Unreadable(cause))) => {
                    _ = tally.unreadable.insert(name, cause.to_string())
                }
                Err(fault) => return Err(outlet.explain(fault)),
            }
        }
        Ok(tally)
    }
}

struct Outlet<'a> {
    task: &'a Task,
    schema: SchemaRef,
    shown: Vec<usize>,
    filter: Option<Arc<dyn PhysicalExpr>>,
    held: Option<Spool>,
    /// Why it stopped the scan.
    error: Option<DataFusionError>,
}

impl<'a> Outlet<'a> {
    fn new(scan: &ParseLogs, task: &'a Task) -> Result<Self> {
        let schema = batches::schema(&scan.columns, &scan.rules);
        let compile = |bytes: &Vec<u8>| {
            let filter = Expr::from_bytes_with_ctx(bytes, &task.context)?;
            SessionContext::new().create_physical_expr(filter, &DFSchema::try_from(schema.clone())?)
        };
        let filter = scan.filter.as_ref().map(compile).transpose()?;
        Ok(Self { task, schema, shown: (0..scan.shown).collect(), filter, held: None, error: None })
    }

    fn pass(&mut self, rows: Rows) -> Result<Option<Vec<bool>>> {
        let all = batches::batch(rows, &self.schema)?;
        let mut batch = all.project(&self.shown)?;
        let mut passed = None;
        if let Some(filter) = &self.filter {
            let verdicts = filter.evaluate(&all)?.into_array(all.num_rows())?;
            let verdicts = verdicts
                .as_boolean_opt()
                .ok_or_else(|| failure("the condition is not true or false"))?;
            batch = filter_record_batch(&batch, verdicts)?;
            passed = Some(verdicts.iter().map(|verdict| verdict == Some(true)).collect());
        }
        self.deliver(batch)?;
        Ok(passed)
    }

    fn deliver(&mut self, batch: RecordBatch) -> Result<()> {
        match &mut self.held {
            Some(spool) => spool.push(batch),
            None => self.task.send(batch),
        }
    }

    fn explain(&mut self, (name, error): Fault) -> DataFusionError {
        self.error.take().unwrap_or_else(|| match error {
            ScanError::Unreadable(_) => {
                failure(format!("{name}: {error} (--skip-unreadable leaves such files out)"))
            }
            _ => failure(format!("{name}: {error}")),
        })
    }
}

impl Sink for Outlet<'_> {
    fn take(&mut self, rows: Rows) -> Result<Option<Vec<bool>>, ScanError> {
        self.pass(rows).map_err(|error| {
            self.error = Some(error);
            ScanError::Stopped
        })
    }
}
