//! `read_stdtime(location)`: a row for each descriptor in a file or folder.
//!
//! ```sql
//! SELECT class, distinct_bytes FROM read_stdtime('run', classes => ['web', 'video']);
//! ```

use std::sync::Arc;

use async_trait::async_trait;
use datafusion::arrow::datatypes::{Schema, SchemaRef};
use datafusion::catalog::{Session, TableProvider};
use datafusion::error::Result;
use datafusion::logical_expr::{Expr, TableType};
use datafusion::physical_plan::ExecutionPlan;
use fd_core::Descriptor;
use fd_store::{DESCRIPTOR_PREFIX, Descriptors, Location, StoredFile, in_parallel};
use serde::{Deserialize, Serialize};

use crate::error::wrong_call;
use crate::sql::Call;
use crate::step::{Step, StepExec, Task, Work, slices};
use crate::{Ledger, failure};

/// Files are fetched a few at a time, up to this many bytes.
const BYTES_AT_ONCE: u64 = 16 << 20;

#[derive(Debug)]
pub(crate) struct DescriptorTable {
    files: Vec<StoredFile>,
    partitions: usize,
}

impl DescriptorTable {
    pub(crate) fn plan(call: &mut Call<'_>) -> Result<Self> {
        let location = call.location()?;
        if call.tuning.on_cluster && location == Location::Standard {
            return Err(wrong_call("a cluster cannot read standard input"));
        }
        let mut found = Descriptors::open(&call.host.storage, &location).map_err(failure)?.by_class;
        let files: Vec<_> = match call.list("classes")? {
            Some(classes) => classes.iter().filter_map(|class| found.remove(class)).collect(),
            None => found.into_values().collect(),
        };
        call.host.storage.check_keys(files.iter()).map_err(failure)?;
        let mut seen = call.host.seen();
        seen.largest_descriptor =
            files.iter().map(|file| file.size).fold(seen.largest_descriptor, u64::max);
        seen.inputs.extend_from_slice(&files);
        Ok(Self { files, partitions: call.tuning.partitions })
    }
}

#[async_trait]
impl TableProvider for DescriptorTable {
    fn schema(&self) -> SchemaRef {
        super::schema()
    }

    fn table_type(&self) -> TableType {
        TableType::Temporary
    }

    async fn scan(
        &self,
        _: &dyn Session,
        projection: Option<&Vec<usize>>,
        _: &[Expr],
        _: Option<usize>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let columns =
            projection.cloned().unwrap_or_else(|| (0..self.schema().fields().len()).collect());
        StepExec::over(
            slices::source(&self.files, self.partitions)?,
            Step::ReadStdtime(ReadStdtime { columns }).into(),
        )
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct ReadStdtime {
    columns: Vec<usize>,
}

impl Work for ReadStdtime {
    fn name(&self) -> &'static str {
        "ReadStdtimeExec"
    }

    fn detail(&self) -> String {
        format!("projection={:?}", self.columns)
    }

    fn schema(&self, _: &Schema) -> Result<SchemaRef> {
        Ok(super::schema().project(&self.columns)?.into())
    }

    fn run(&self, task: &mut Task) -> Result<Ledger> {
        let files = slices::take(task)?;
        let largest = files.iter().map(|(_, file)| file.size).fold(1, u64::max);
        for files in files.chunks((BYTES_AT_ONCE / largest).clamp(1, 256) as usize) {
            let contents =
                in_parallel(files, |(_, file)| task.host.storage.read(file)).map_err(failure)?;
            for ((_, file), bytes) in files.iter().zip(contents) {
                let descriptor: Descriptor = fd_core::text::decode(&bytes)
                    .parse()
                    .map_err(|error| failure(format!("{}: {error}", file.location)))?;
                let name = file.location.plain_name();
                let row =
                    super::row(name.strip_prefix(DESCRIPTOR_PREFIX).unwrap_or(name), &descriptor);
                task.send_columns(
                    self.columns.iter().map(|column| row[*column].clone()).collect(),
                    1,
                )?;
            }
        }
        Ok(Ledger::default())
    }
}
