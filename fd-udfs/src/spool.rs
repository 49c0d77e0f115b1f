//! Batches that wait until they are known to be complete, in bounded memory.

use std::fs::File;
use std::io::{BufWriter, Seek, Write};
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::sync::Arc;

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::arrow::ipc::reader::StreamDecoder;
use datafusion::arrow::ipc::writer::StreamWriter;
use datafusion::error::Result;
use fd_store::Scratch;

use crate::failure;

#[derive(Debug)]
pub struct Spool {
    pub schema: SchemaRef,
    scratch: Arc<Scratch>,
    batches: Vec<Held>,
    room_in_memory: usize,
    file: Option<File>,
    rows: usize,
}

#[derive(Debug)]
enum Held {
    InMemory(RecordBatch),
    At(Range<u64>),
}

impl Spool {
    pub(crate) fn new(schema: SchemaRef, scratch: Arc<Scratch>, room_in_memory: usize) -> Self {
        Self { schema, scratch, batches: Vec::new(), room_in_memory, file: None, rows: 0 }
    }

    pub fn push(&mut self, batch: RecordBatch) -> Result<()> {
        self.rows += batch.num_rows();
        if let Some(left) = self.room_in_memory.checked_sub(batch.get_array_memory_size()) {
            self.room_in_memory = left;
            self.batches.push(Held::InMemory(batch));
            return Ok(());
        }
        let file = match &mut self.file {
            Some(file) => file,
            none => none.insert(tempfile::tempfile_in(self.scratch.path())?),
        };
        let start = file.stream_position()?;
        let mut writer = StreamWriter::try_new(BufWriter::new(&*file), &batch.schema())?;
        writer.write(&batch)?;
        writer.into_inner()?.flush()?;
        self.batches.push(Held::At(start..file.stream_position()?));
        Ok(())
    }

    pub fn rows(&self) -> usize {
        self.rows
    }

    /// The batch that was pushed at this place.
    pub fn get(&self, place: usize) -> Result<RecordBatch> {
        match (self.batches.get(place), self.file.as_ref()) {
            (Some(Held::InMemory(batch)), _) => Ok(batch.clone()),
            (Some(Held::At(range)), Some(file)) => {
                let mut bytes = vec![0; (range.end - range.start) as usize];
                file.read_exact_at(&mut bytes, range.start)?;
                StreamDecoder::new()
                    .decode(&mut bytes.into())?
                    .ok_or_else(|| failure("a spooled batch is missing"))
            }
            _ => Err(failure("no such spooled batch")),
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = Result<RecordBatch>> {
        (0..self.batches.len()).map(|place| self.get(place))
    }
}
