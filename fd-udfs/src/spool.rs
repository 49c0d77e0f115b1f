//! Batches that wait until they are known to be complete, in bounded memory.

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
use tempfile::NamedTempFile;

use crate::error::failure;

#[derive(Debug)]
pub struct Spool {
    pub schema: SchemaRef,
    scratch: Arc<Scratch>,
    batches: Vec<Held>,
    room_in_memory: usize,
    file: Option<NamedTempFile>,
    rows: usize,
}

#[derive(Debug)]
enum Held {
    InMemory(RecordBatch),
    /// These bytes of the file.
    OnDisk(Range<u64>),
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
            none => none.insert(self.scratch.file()?),
        };
        let start = file.stream_position()?;
        let mut writer = StreamWriter::try_new(BufWriter::new(&*file), &batch.schema())?;
        writer.write(&batch)?;
        writer.into_inner()?.flush()?;
        self.batches.push(Held::OnDisk(start..file.stream_position()?));
        Ok(())
    }

    pub fn rows(&self) -> usize {
        self.rows
    }

    pub(crate) fn batches(&self) -> usize {
        self.batches.len()
    }

    /// The batch that was pushed at this place.
    pub fn get(&self, place: usize) -> Result<RecordBatch> {
        match (self.batches.get(place), self.file.as_ref()) {
            (Some(Held::InMemory(batch)), _) => Ok(batch.clone()),
            (Some(Held::OnDisk(range)), Some(file)) => {
                let mut bytes = vec![0; (range.end - range.start) as usize];
                file.as_file().read_exact_at(&mut bytes, range.start)?;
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

#[test]
fn batches_past_the_room_in_memory_come_back_from_disk() {
    use datafusion::arrow::array::{ArrayRef, Int64Array};

    let batch = |first: i64| {
        let column: ArrayRef = Arc::new(Int64Array::from_iter_values(first..first + 100));
        RecordBatch::try_from_iter([("n", column)]).unwrap()
    };
    let folder = tempfile::tempdir().unwrap();
    let scratch = Arc::new(Scratch::new(folder.path()).unwrap());
    let mut spool = Spool::new(batch(0).schema(), scratch, batch(0).get_array_memory_size());
    let pushed = [batch(0), batch(100), batch(200)];
    pushed.iter().for_each(|batch| spool.push(batch.clone()).unwrap());
    assert!(matches!(spool.batches[..], [Held::InMemory(_), Held::OnDisk(..), Held::OnDisk(..)]));
    assert_eq!(spool.iter().collect::<Result<Vec<_>>>().unwrap(), pushed);
}
