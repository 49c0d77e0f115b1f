//! CSV that a spreadsheet can open safely.

use std::io::Write;
use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, LargeStringArray, RecordBatch};
use datafusion::arrow::csv::WriterBuilder;
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::error::Result;

use crate::columns::texts;
use crate::error::failure;

/// A text that a spreadsheet would run as a formula gets a `'` before it.
pub fn write_csv(
    schema: SchemaRef,
    batches: impl IntoIterator<Item = Result<RecordBatch>>,
    mut out: impl Write,
) -> Result<()> {
    // An empty batch goes first, so that no rows still give a header.
    let empty = RecordBatch::new_empty(schema.clone());
    for (number, batch) in std::iter::once(Ok(empty)).chain(batches).enumerate() {
        let batch = batch?;
        let columns: Vec<_> = batch.columns().iter().map(inert).collect::<Result<_>>()?;
        let names = schema.fields().iter().map(|field| inert_text(field.name()));
        let mut text = Vec::new();
        let mut writer = WriterBuilder::new().with_header(number == 0).build(&mut text);
        writer.write(&RecordBatch::try_from_iter(names.zip(columns))?)?;
        drop(writer);
        // Inside Arrow's error, this one would be taken for the work folder's.
        out.write_all(&text).map_err(failure)?;
    }
    Ok(())
}

fn inert(column: &ArrayRef) -> Result<ArrayRef> {
    if column.data_type().is_primitive() {
        return Ok(column.clone());
    }
    let cells: LargeStringArray = texts(column)?.iter().map(|text| text.map(inert_text)).collect();
    Ok(Arc::new(cells))
}

fn inert_text(text: &str) -> String {
    let is_formula =
        text.starts_with(['=', '+', '-', '@', '\t', '\r']) && text.parse::<f64>().is_err();
    format!("{}{text}", if is_formula { "'" } else { "" })
}

#[test]
fn only_a_formula_is_marked_as_text() {
    let cells = ["=1+1", "@x", "-5", "+3", "web"].map(inert_text);
    assert_eq!(cells, ["'=1+1", "'@x", "-5", "+3", "web"]);
}
