//! A list of files as a plan's leaf, a slice to each partition.
//!
//! It is a memory source because Ballista gives each task only its own part of one, and runs a leaf
//! of any other kind whole in every task.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, AsArray, BinaryArray, RecordBatch};
use datafusion::datasource::memory::MemorySourceConfig;
use datafusion::error::Result;
use datafusion::physical_plan::ExecutionPlan;
use fd_store::StoredFile;

use super::Task;
use crate::failure;

/// What opening a file costs, as bytes read.
const OPENING: u64 = 32 << 10;

/// A file, and its place in the whole list.
pub(crate) type Placed = (u32, StoredFile);

pub(crate) fn weight(files: &[StoredFile]) -> u64 {
    files.iter().map(|file| file.size + OPENING).sum()
}

/// At most `count` slices of about equal weight.
pub(crate) fn source(files: &[StoredFile], count: usize) -> Result<Arc<dyn ExecutionPlan>> {
    let mut slices = vec![Vec::new(); count.min(files.len()).max(1)];
    let mut lightest: BinaryHeap<_> = (0..slices.len()).map(|slice| Reverse((0, slice))).collect();
    let mut largest_first: Vec<_> = (0_u32..).zip(files).collect();
    largest_first.sort_by_key(|(_, file)| Reverse(file.size));
    for (place, file) in largest_first {
        if let Some(mut slot) = lightest.peek_mut() {
            let Reverse((weight, slice)) = &mut *slot;
            *weight += file.size + OPENING;
            slices[*slice].push((place, file));
        }
    }
    let mut partitions = Vec::new();
    for mut slice in slices {
        slice.sort_unstable_by_key(|(place, _)| *place);
        let packed = zstd::encode_all(&serde_json::to_vec(&slice).map_err(failure)?[..], 1)?;
        let column: ArrayRef = Arc::new(BinaryArray::from_vec(vec![&packed]));
        partitions.push(vec![RecordBatch::try_from_iter([("files", column)])?]);
    }
    Ok(MemorySourceConfig::try_new_exec(&partitions, partitions[0][0].schema(), None)?)
}

/// The files of the task's slice.
pub(crate) fn take(task: &mut Task) -> Result<Vec<Placed>> {
    let mut files = Vec::new();
    while let Some(batch) = task.next()? {
        let slices = batch.columns().first().and_then(|column| column.as_binary_opt::<i32>());
        for packed in
            slices.ok_or_else(|| failure("a scan's input is not a list of files"))?.iter().flatten()
        {
            files.extend(
                serde_json::from_slice::<Vec<Placed>>(&zstd::decode_all(packed)?)
                    .map_err(failure)?,
            );
        }
    }
    Ok(files)
}
