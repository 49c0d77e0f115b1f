//! The parcels that have come for one step of one partition. They wait on disk, so they may be of any size.

use std::collections::BTreeMap;
use std::os::unix::fs::FileExt;

use datafusion::arrow::array::{BooleanArray, RecordBatch};
use datafusion::arrow::compute::filter_record_batch;
use datafusion::error::Result;
use tempfile::NamedTempFile;

use super::pieces::{Pieces, schema};
use crate::error::failure;
use crate::step::Task;

/// The stage of the parcels that every step passes on, and the last one takes.
pub(crate) const FOR_SUBMITTER: u8 = u8::MAX;

pub(crate) struct Inbox {
    file: NamedTempFile,
    end: u64,
    stage: u8,
    /// The parcels by stage and route, and then by label.
    parcels: BTreeMap<(u8, u32), BTreeMap<Vec<u8>, Parcel>>,
    /// How many pieces it has taken.
    pub(crate) received: u64,
}

struct Parcel {
    start: u64,
    length: u64,
    received: u64,
}

impl Inbox {
    /// Reads all of the task's input, and passes on what is for a later stage.
    pub(crate) fn receive(stage: u8, task: &mut Task) -> Result<Self> {
        let file = task.host.scratch.file()?;
        let mut inbox = Self { file, end: 0, stage, parcels: BTreeMap::new(), received: 0 };
        let is_last_step = task.schema != schema();
        let is_own = |other: u8| other == stage || is_last_step;
        while let Some(batch) = task.next()? {
            let stages = Pieces::of(&batch)?.stage;
            let is_later: BooleanArray = stages.iter().map(|other| !is_own(*other)).collect();
            if is_later.true_count() > 0 {
                task.send(filter_record_batch(&batch, &is_later)?)?;
            }
            inbox.take(is_own, &batch)?;
        }
        let mut parcels = inbox.parcels.values().flat_map(BTreeMap::values);
        if parcels.any(|parcel| parcel.received != parcel.length) {
            return Err(failure("a part of the job's sums was lost or doubled between two tasks"));
        }
        Ok(inbox)
    }

    fn take(&mut self, is_own: impl Fn(u8) -> bool, batch: &RecordBatch) -> Result<()> {
        let pieces = Pieces::of(batch)?;
        let mut first = 0;
        while first < batch.num_rows() {
            let end = (first + 1..batch.num_rows()).find(|row| !pieces.continues(*row));
            let end = end.unwrap_or(batch.num_rows());
            if is_own(pieces.stage[first]) {
                let bounds = pieces.content.value_offsets();
                let content =
                    &pieces.content.values()[bounds[first] as usize..bounds[end] as usize];
                let of_route =
                    self.parcels.entry((pieces.stage[first], pieces.route[first])).or_default();
                let parcel =
                    of_route.entry(pieces.label.value(first).into()).or_insert_with(|| {
                        let length = pieces.length[first];
                        self.end += length;
                        Parcel { start: self.end - length, length, received: 0 }
                    });
                self.file.as_file().write_all_at(content, parcel.start + pieces.offset[first])?;
                parcel.received += content.len() as u64;
                self.received += (end - first) as u64;
            }
            first = end;
        }
        Ok(())
    }

    /// One partition gets several routes if the engine has fewer partitions than there are slots.
    pub(crate) fn routes(&self) -> impl Iterator<Item = u32> {
        self.parcels.keys().filter(|(stage, _)| *stage == self.stage).map(|(_, route)| *route)
    }

    pub(crate) fn labels(&self, route: u32) -> impl Iterator<Item = &[u8]> {
        self.parcels
            .get(&(self.stage, route))
            .into_iter()
            .flat_map(BTreeMap::keys)
            .map(Vec::as_slice)
    }

    pub(crate) fn open(&self, route: u32, label: &[u8]) -> Result<Vec<u8>> {
        let parcel =
            self.parcels.get(&(self.stage, route)).and_then(|of_route| of_route.get(label));
        let parcel =
            parcel.ok_or_else(|| failure("a part of the job's sums was lost between two tasks"))?;
        self.read(parcel)
    }

    /// Gives each label with its content.
    pub(crate) fn for_submitter(&self) -> impl Iterator<Item = Result<(&[u8], Vec<u8>)>> {
        let parcels = self.parcels.range((FOR_SUBMITTER, 0)..).flat_map(|(_, of_route)| of_route);
        parcels.map(|(label, parcel)| Ok((label.as_slice(), self.read(parcel)?)))
    }

    fn read(&self, parcel: &Parcel) -> Result<Vec<u8>> {
        let mut content = vec![0; parcel.length as usize];
        self.file.as_file().read_exact_at(&mut content, parcel.start)?;
        Ok(content)
    }
}
