//! The user's own rows, which wait in parcels until `miss_causes` knows the cause of each.

use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, RecordBatch, StringArray, new_null_array};
use datafusion::arrow::datatypes::Field;
use datafusion::arrow::ipc::reader::StreamReader;
use datafusion::arrow::ipc::writer::StreamWriter;
use datafusion::error::Result;
use fd_core::explain::{Cause, Source};

use crate::error::failure;
use crate::parcels::PostOffice;
use crate::step::{Task, carried};

pub(super) const CAUSE: &str = "cause";

pub(super) fn encode(rows: &RecordBatch) -> Result<Vec<u8>> {
    let mut writer = StreamWriter::try_new(Vec::new(), rows.schema_ref())?;
    writer.write(rows)?;
    Ok(writer.into_inner()?)
}

pub(super) fn decode(bytes: &[u8]) -> Result<RecordBatch> {
    Ok(StreamReader::try_new(bytes, None)?
        .next()
        .ok_or_else(|| failure("a parcel has no rows"))??)
}

/// Joins causes to their rows, which come in parcels of other lengths.
#[derive(Default)]
pub(super) struct Joiner {
    /// What is left of the latest parcel.
    rows: Option<RecordBatch>,
}

impl Joiner {
    pub(super) fn send(
        &mut self,
        mut causes: &[Option<Cause>],
        source: &mut Source<'_>,
        office: &PostOffice,
        task: &Task,
    ) -> Result<()> {
        while !causes.is_empty() {
            let rows = match self.rows.take() {
                Some(rows) => rows,
                None => decode(&source.next_rows().map_err(|error| office.describe(error))?)?,
            };
            let count = rows.num_rows().min(causes.len());
            // A column that nothing above reads was not carried.
            let column = |field: &Arc<Field>| -> ArrayRef {
                match rows.column_by_name(&carried(field.name())) {
                    _ if field.name() == CAUSE => Arc::new(
                        causes[..count]
                            .iter()
                            .map(|cause| cause.map(Cause::name))
                            .collect::<StringArray>(),
                    ),
                    Some(values) => values.slice(0, count),
                    None => new_null_array(field.data_type(), count),
                }
            };
            task.send_columns(task.schema.fields().iter().map(column).collect(), count)?;
            causes = &causes[count..];
            self.rows =
                (count < rows.num_rows()).then(|| rows.slice(count, rows.num_rows() - count));
        }
        Ok(())
    }
}
