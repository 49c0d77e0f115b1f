//! `COPY (query) TO location STORED AS format`. The submitter writes, so executors never do.
//!
//! ```sql
//! COPY (SELECT class, descriptor FROM read_stdtime('run')) TO 'curves' STORED AS STDSPACE;
//! ```

use std::io::{BufWriter, Write};

use datafusion::arrow::json::LineDelimitedWriter;
use datafusion::error::Result;
use datafusion::parquet::arrow::ArrowWriter;
use datafusion::parquet::basic::Compression;
use datafusion::parquet::file::properties::WriterProperties;
use datafusion::sql::parser::{CopyToSource, CopyToStatement, DFParser, Statement};
use datafusion::sql::sqlparser::ast;
use fd_core::curve::Axis;
use fd_store::{Location, Outputs, check_name};

use super::write_csv;
use crate::columns::{filled, texts};
use crate::error::wrong_call;
use crate::functions::descriptor;
use crate::{Host, Ledger, Spool, failure};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Format {
    /// Named as its files start.
    Text(&'static str, Option<Axis>),
    Csv,
    Json,
    Parquet,
}

pub(crate) struct Copy {
    pub(crate) query: Statement,
    target: Location,
    format: Format,
    /// Otherwise rows with a class go to a file each, in the target folder.
    one_file: bool,
}

impl Copy {
    pub(crate) fn new(statement: CopyToStatement) -> Result<Self> {
        let target: Location = statement.target.parse().map_err(wrong_call)?;
        let ending = target.plain_name().rsplit('.').next().unwrap_or_default();
        let format = match &*statement.stored_as.as_deref().unwrap_or(ending).to_lowercase() {
            "stdtime" => Format::Text("stdtime", None),
            "stdspace" => Format::Text("stdspace", Some(Axis::Mib)),
            "stdcount" => Format::Text("stdcount", Some(Axis::Objects)),
            "csv" => Format::Csv,
            "json" | "jsonl" => Format::Json,
            "parquet" => Format::Parquet,
            _ => {
                return Err(wrong_call(
                    "COPY needs STORED AS STDTIME, STDSPACE, STDCOUNT, CSV, JSON or PARQUET",
                ));
            }
        };
        let one_file = match (&statement.options[..], &statement.partitioned_by[..]) {
            ([], []) => false,
            ([(name, value)], []) if name == "one_file" => {
                value.to_string().to_lowercase().contains("true")
            }
            _ => {
                return Err(wrong_call("COPY takes no PARTITIONED BY, and no option but one_file"));
            }
        };
        let query = match statement.source {
            CopyToSource::Query(query) => {
                Statement::Statement(Box::new(ast::Statement::Query(query)))
            }
            CopyToSource::Relation(name) => DFParser::parse_sql(&format!("SELECT * FROM {name}"))?
                .swap_remove_front(0)
                .ok_or_else(|| failure("no query"))?,
        };
        Ok(Self { query, target, format, one_file })
    }

    pub(crate) fn begin(&self, host: &Host) -> Result<Outputs> {
        let outputs = Outputs::new(&host.storage, &host.scratch).map_err(failure)?;
        outputs.check(&self.target).map_err(failure)?;
        Ok(outputs)
    }

    pub(crate) fn write(&self, rows: &Spool, ledger: &Ledger, outputs: &mut Outputs) -> Result<()> {
        if let Format::Text(kind, axis) = self.format {
            return self.write_texts(kind, axis, rows, ledger, outputs);
        }
        let mut file = BufWriter::new(outputs.create(&self.target).map_err(failure)?);
        match self.format {
            Format::Csv => write_csv(rows, &mut file)?,
            Format::Json => {
                let mut writer = LineDelimitedWriter::new(&mut file);
                rows.iter().try_for_each(|batch| -> Result<()> { Ok(writer.write(&batch?)?) })?;
                writer.finish()?;
            }
            _ => {
                let properties =
                    WriterProperties::builder().set_compression(Compression::SNAPPY).build();
                let mut writer =
                    ArrowWriter::try_new(&mut file, rows.schema.clone(), Some(properties))?;
                rows.iter().try_for_each(|batch| -> Result<()> { Ok(writer.write(&batch?)?) })?;
                writer.close()?;
            }
        }
        Ok(file.flush()?)
    }

    /// A column named as the format holds finished text; otherwise it is made from `descriptor`.
    fn write_texts(
        &self,
        kind: &str,
        axis: Option<Axis>,
        rows: &Spool,
        ledger: &Ledger,
        outputs: &mut Outputs,
    ) -> Result<()> {
        let by_class = !self.one_file && rows.schema.index_of("class").is_ok();
        match rows.rows() {
            0 if ledger.tally.lines.read > 0 => {
                return Err(failure(format!(
                    "there is no descriptor to write; lines: {}",
                    ledger.tally.lines
                )));
            }
            0 => return Err(failure("there is no descriptor to write")),
            2.. if !by_class => {
                return Err(failure(
                    "several descriptors need a class column, and a folder to go to",
                ));
            }
            _ if by_class && self.target == Location::Standard => {
                return Err(wrong_call("a file for each class needs a folder"));
            }
            _ => {}
        }
        for batch in rows.iter() {
            let batch = batch?;
            let is_finished = axis.is_some() && batch.column_by_name(kind).is_some();
            let contents = texts(filled(&batch, if is_finished { kind } else { "descriptor" })?)?;
            let classes = by_class.then(|| texts(filled(&batch, "class")?)).transpose()?;
            for (row, content) in contents.iter().flatten().enumerate() {
                let content = match axis {
                    _ if is_finished => content.to_owned(),
                    Some(axis) => descriptor(content)?.curve(axis, false).to_string(),
                    None => descriptor(content)?.to_string(),
                };
                let name = classes.as_ref().map(|classes| format!("{kind}.{}", classes.value(row)));
                name.iter().try_for_each(|name| check_name(&self.target, name)).map_err(failure)?;
                let target =
                    name.map_or_else(|| self.target.clone(), |name| self.target.join(&name));
                outputs.add(&target, content.as_bytes()).map_err(failure)?;
            }
        }
        Ok(())
    }
}
