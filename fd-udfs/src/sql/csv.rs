//! CSV that a spreadsheet can open safely.

use std::io::Write;
use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, LargeStringArray, RecordBatch};
use datafusion::arrow::csv::Writer;
use datafusion::error::Result;

use crate::Spool;
use crate::columns::texts;

/// A text that a spreadsheet would run as a formula gets a `'` before it.
pub fn write_csv(rows: &Spool, out: impl Write) -> Result<()> {
    let mut writer = Writer::new(out);
    for batch in std::iter::once(Ok(RecordBatch::new_empty(rows.schema.clone()))).chain(rows.iter())
    {
        let batch = batch?;
        let columns: Vec<_> = batch.columns().iter().map(inert).collect::<Result<_>>()?;
        let names = rows.schema.fields().iter().map(|field| inert_text(field.name()));
        writer.write(&RecordBatch::try_from_iter(names.zip(columns))?)?;
    }
    Ok(())
}

fn inert(column: &ArrayRef) -> Result<ArrayRef> {
    if column.data_type().is_primitive() {
        return Ok(column.clone());
    }
    Ok(Arc::new(
        texts(column)?.iter().map(|text| text.map(inert_text)).collect::<LargeStringArray>(),
    ))
}

fn inert_text(text: &str) -> String {
    let is_formula =
        text.starts_with(['=', '+', '-', '@', '\t', '\r']) && text.parse::<f64>().is_err();
    format!("{}{text}", if is_formula { "'" } else { "" })
}
