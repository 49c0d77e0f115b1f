//! A Parquet log's cells as text, so that they follow the same rules as a CSV's.

use datafusion::arrow::array::{Array, AsArray, BinaryArray};
use datafusion::arrow::datatypes::{DataType, TimeUnit};
use fd_logs::ScanError;

use crate::columns::cast;
use crate::error::message;

/// One batch of a file. A column that is not read is `None`.
pub(super) struct Cells {
    columns: Vec<Option<BinaryArray>>,
    pub(super) rows: usize,
}

impl Cells {
    pub(super) fn new(
        used: &[usize],
        arrays: &[impl AsRef<dyn Array>],
        header: &[String],
    ) -> Result<Self, ScanError> {
        let mut columns = vec![None; header.len()];
        for (&column, array) in used.iter().zip(arrays) {
            let unfit = |error| {
                ScanError::invalid(format!("column {}: {}", header[column], message(&error)))
            };
            columns[column] = Some(as_text(array.as_ref()).map_err(unfit)?);
        }
        Ok(Self { columns, rows: arrays.first().map_or(0, |array| array.as_ref().len()) })
    }

    pub(super) fn get(&self, row: usize, column: usize) -> &[u8] {
        self.columns[column]
            .as_ref()
            .filter(|cells| cells.is_valid(row))
            .map_or(b"", |cells| cells.value(row))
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
