//! A Parquet log's cells as text, so that they follow the same rules as a CSV's.

use datafusion::arrow::array::{Array, AsArray, BinaryArray, RecordBatch};
use datafusion::arrow::datatypes::{DataType, TimeUnit};
use fd_logs::{ScanError, TableRows, TextCells};

use crate::columns::cast;
use crate::error::message;

/// One batch of a file, with the place in the file of each of its columns.
pub(super) struct Decoded<'a> {
    pub(super) batch: RecordBatch,
    pub(super) used: &'a [usize],
}

/// By the file's columns. One that is not read is `None`.
pub(super) struct Cells(Vec<Option<BinaryArray>>);

impl TableRows for Decoded<'_> {
    type Cells = Cells;

    fn count(&self) -> usize {
        self.batch.num_rows()
    }

    fn cells(&self) -> Result<Cells, ScanError> {
        let mut columns = vec![None; self.used.last().map_or(0, |last| last + 1)];
        for (place, &column) in self.used.iter().enumerate() {
            let name = self.batch.schema_ref().field(place).name();
            let unfit = |error| ScanError::invalid(format!("column {name}: {}", message(&error)));
            columns[column] = Some(as_text(self.batch.column(place)).map_err(unfit)?);
        }
        Ok(Cells(columns))
    }
}

impl TextCells for Cells {
    #[inline]
    fn get(&self, row: usize, column: usize) -> &[u8] {
        let cells = self.0.get(column).and_then(Option::as_ref);
        cells.filter(|cells| cells.is_valid(row)).map_or(b"", |cells| cells.value(row))
    }
}

fn as_text(array: &dyn Array) -> datafusion::error::Result<BinaryArray> {
    let text = match array.data_type() {
        DataType::Binary
        | DataType::LargeBinary
        | DataType::BinaryView
        | DataType::FixedSizeBinary(_) => {
            // A digest may happen to look padded or absent, as text can.
            let intact = |cell: &[u8]| {
                if cell.trim_ascii() == cell && cell != b"-" {
                    cell.to_vec()
                } else {
                    format!("{cell:?}").into()
                }
            };
            let cells = cast(array, &DataType::Binary)?;
            return Ok(cells.as_binary::<i32>().iter().map(|cell| cell.map(intact)).collect());
        }
        kind => match in_milliseconds(kind) {
            Some(kind) => cast(&cast(&cast(array, &kind)?, &DataType::Int64)?, &DataType::Utf8)?,
            None => cast(array, &DataType::Utf8)?,
        },
    };
    Ok(cast(&text, &DataType::Binary)?.as_binary().clone())
}

/// `None` for a type that has no unit of time.
pub(super) fn in_milliseconds(kind: &DataType) -> Option<DataType> {
    match kind {
        DataType::Timestamp(_, zone) => {
            Some(DataType::Timestamp(TimeUnit::Millisecond, zone.clone()))
        }
        DataType::Duration(_) => Some(DataType::Duration(TimeUnit::Millisecond)),
        _ => None,
    }
}
