//! `COPY (query) TO location STORED AS format`. The submitter writes, so executors never do.
//!
//! ```sql
//! COPY (SELECT class, descriptor FROM read_stdtime('run')) TO 'curves' STORED AS STDSPACE;
//! ```

use std::fs::File;
use std::io::{BufWriter, Write};

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::json::LineDelimitedWriter;
use datafusion::error::Result;
use datafusion::parquet::arrow::ArrowWriter;
use datafusion::parquet::basic::Compression;
use datafusion::parquet::file::properties::WriterProperties;
use datafusion::sql::parser::{CopyToSource, CopyToStatement, DFParser, Statement};
use datafusion::sql::sqlparser::ast;
use fd_core::descriptor::curve::Axis;
use fd_logs::Tally;
use fd_run::names::FileKind;
use fd_store::{Location, Outputs};

use super::csv::write_csv;
use crate::columns::{filled, texts};
use crate::error::{failure, usage_error};
use crate::functions::parse_descriptor;
use crate::host::Host;
use crate::spool::Spool;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Format {
    /// A file for each row, made from its descriptor. With an axis, it holds that curve.
    Descriptors(FileKind, Option<Axis>),
    Csv,
    Json,
    Parquet,
}

impl Format {
    fn named(name: &str) -> Option<Self> {
        Some(match name.to_lowercase().as_str() {
            "stdtime" => Self::Descriptors(FileKind::Stdtime, None),
            "stdspace" => Self::Descriptors(FileKind::Stdspace, Some(Axis::Mib)),
            "stdcount" => Self::Descriptors(FileKind::Stdcount, Some(Axis::Objects)),
            "csv" => Self::Csv,
            "json" | "jsonl" => Self::Json,
            "parquet" => Self::Parquet,
            _ => return None,
        })
    }
}

pub(crate) struct CopyTo {
    pub(crate) query: Statement,
    target: Location,
    format: Format,
    /// Otherwise rows with a class go to a file each, in the target folder.
    one_file: bool,
}

impl CopyTo {
    pub(crate) fn new(statement: CopyToStatement) -> Result<Self> {
        let target: Location = statement.target.parse().map_err(usage_error)?;
        let ending = target.plain_name().rsplit('.').next().unwrap_or_default();
        let format = Format::named(statement.stored_as.as_deref().unwrap_or(ending));
        let format = format.ok_or_else(|| {
            usage_error("COPY needs STORED AS STDTIME, STDSPACE, STDCOUNT, CSV, JSON or PARQUET")
        })?;
        let one_file = match (&statement.options[..], &statement.partitioned_by[..]) {
            ([], []) => false,
            ([(name, value)], []) if name == "one_file" => {
                value.to_string().to_lowercase().contains("true")
            }
            _ => {
                return Err(usage_error(
                    "COPY takes no PARTITIONED BY, and no option but one_file",
                ));
            }
        };
        let query = match statement.source {
            CopyToSource::Query(query) => {
                Statement::Statement(Box::new(ast::Statement::Query(query)))
            }
            CopyToSource::Relation(name) => {
                let mut parsed = DFParser::parse_sql(&format!("SELECT * FROM {name}"))?;
                parsed.pop_front().ok_or_else(|| failure("no query"))?
            }
        };
        Ok(Self { query, target, format, one_file })
    }

    /// Fails before the query runs if the settings for writing are wrong.
    pub(crate) fn begin(&self, host: &Host) -> Result<Outputs> {
        let outputs = Outputs::new(&host.storage, &host.scratch).map_err(failure)?;
        outputs.check(&self.target).map_err(failure)?;
        Ok(outputs)
    }

    pub(crate) fn write(&self, rows: &Spool, tally: &Tally, outputs: &mut Outputs) -> Result<()> {
        match self.format {
            Format::Descriptors(..) if rows.rows() == 0 => Err(no_descriptor(tally)),
            Format::Descriptors(kind, axis) => self.write_descriptors(kind, axis, rows, outputs),
            Format::Csv => {
                self.write_table(outputs, |file| write_csv(rows.schema.clone(), rows.iter(), file))
            }
            Format::Json => self.write_table(outputs, |file| write_json(rows, file)),
            Format::Parquet => self.write_table(outputs, |file| write_parquet(rows, file)),
        }
    }

    fn write_table(
        &self,
        outputs: &mut Outputs,
        write: impl FnOnce(&mut BufWriter<File>) -> Result<()>,
    ) -> Result<()> {
        let mut file = BufWriter::new(outputs.create(&self.target).map_err(failure)?);
        write(&mut file)?;
        Ok(file.flush()?)
    }

    fn write_descriptors(
        &self,
        kind: FileKind,
        axis: Option<Axis>,
        rows: &Spool,
        outputs: &mut Outputs,
    ) -> Result<()> {
        let is_folder = !self.one_file && rows.schema.index_of("class").is_ok();
        if !is_folder && rows.rows() > 1 {
            return Err(failure("several descriptors need a class column, and a folder to go to"));
        }
        if is_folder && self.target == Location::Standard {
            return Err(usage_error("a file for each class needs a folder"));
        }
        for batch in rows.iter() {
            let batch = batch?;
            let classes = is_folder.then(|| texts(filled(&batch, "class")?)).transpose()?;
            for (row, content) in contents(&batch, kind, axis)?.iter().enumerate() {
                let target = match &classes {
                    Some(classes) => self.target.join(&kind.file_name(classes.value(row))),
                    None => self.target.clone(),
                };
                outputs.add(&target, content.as_bytes()).map_err(failure)?;
            }
        }
        Ok(())
    }
}

/// The text of each row's file. A curve may come ready, in a column named as its files are.
fn contents(batch: &RecordBatch, kind: FileKind, axis: Option<Axis>) -> Result<Vec<String>> {
    if axis.is_some() && batch.column_by_name(kind.word()).is_some() {
        let ready = texts(filled(batch, kind.word())?)?;
        return Ok(ready.iter().flatten().map(String::from).collect());
    }
    let content = |text| {
        let descriptor = parse_descriptor(text)?;
        Ok(match axis {
            Some(axis) => descriptor.curve(axis, false).to_string(),
            None => descriptor.to_string(),
        })
    };
    texts(filled(batch, "descriptor")?)?.iter().flatten().map(content).collect()
}

fn no_descriptor(tally: &Tally) -> datafusion::error::DataFusionError {
    if tally.lines.read == 0 {
        return failure("there is no descriptor to write");
    }
    failure(format!("there is no descriptor to write; lines: {}", tally.lines))
}

fn write_json(rows: &Spool, file: impl Write) -> Result<()> {
    let mut writer = LineDelimitedWriter::new(file);
    for batch in rows.iter() {
        writer.write(&batch?)?;
    }
    Ok(writer.finish()?)
}

fn write_parquet(rows: &Spool, file: impl Write + Send) -> Result<()> {
    let properties = WriterProperties::builder().set_compression(Compression::SNAPPY).build();
    let mut writer = ArrowWriter::try_new(file, rows.schema.clone(), Some(properties))?;
    for batch in rows.iter() {
        writer.write(&batch?)?;
    }
    writer.close()?;
    Ok(())
}
