//! Batches that wait until they are known to be complete, in bounded memory.

use std::fs::File;
use std::io::{BufReader, BufWriter, Seek, SeekFrom};
use std::sync::Arc;

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::arrow::ipc::reader::StreamReader;
use datafusion::arrow::ipc::writer::StreamWriter;
use datafusion::error::Result;
use fd_store::Scratch;

use crate::failure;

const MOST_IN_MEMORY: usize = 32 << 20;

#[derive(Debug)]
pub struct Spool {
    pub schema: SchemaRef,
    scratch: Arc<Scratch>,
    batches: Vec<Held>,
    in_memory: usize,
    file: Option<File>,
    rows: usize,
}

#[derive(Debug)]
enum Held {
    InMemory(RecordBatch),
    At(u64),
}

impl Spool {
    pub fn new(schema: SchemaRef, scratch: Arc<Scratch>) -> Self {
        Self { schema, scratch, batches: Vec::new(), in_memory: 0, file: None, rows: 0 }
    }

    pub fn push(&mut self, batch: RecordBatch) -> Result<()> {
        self.rows += batch.num_rows();
        self.in_memory += batch.get_array_memory_size();
        if self.in_memory <= MOST_IN_MEMORY {
            self.batches.push(Held::InMemory(batch));
            return Ok(());
        }
        let file = match &mut self.file {
            Some(file) => file,
            none => none.insert(tempfile::tempfile_in(self.scratch.path())?),
        };
        self.batches.push(Held::At(file.seek(SeekFrom::End(0))?));
        let mut writer = StreamWriter::try_new(BufWriter::new(file), &batch.schema())?;
        writer.write(&batch)?;
        writer.finish()?;
        Ok(writer.flush()?)
    }

    pub fn rows(&self) -> usize {
        self.rows
    }

    /// The batch that was pushed at this place.
    pub fn get(&self, place: usize) -> Result<RecordBatch> {
        match (self.batches.get(place), self.file.as_ref()) {
            (Some(Held::InMemory(batch)), _) => Ok(batch.clone()),
            (Some(Held::At(offset)), Some(mut file)) => {
                file.seek(SeekFrom::Start(*offset))?;
                let batch = StreamReader::try_new(BufReader::new(file), None)?.next();
                Ok(batch.ok_or_else(|| failure("a spooled batch is missing"))??)
            }
            _ => Err(failure("no such spooled batch")),
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = Result<RecordBatch>> {
        (0..self.batches.len()).map(|place| self.get(place))
    }
}
