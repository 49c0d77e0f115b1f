//! What a process lends to the plans that it makes and runs. None of it travels with a plan.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, PoisonError};

use datafusion::arrow::datatypes::SchemaRef;
use datafusion::error::Result;
use datafusion::execution::TaskContext;
use fd_store::{Scratch, Storage};

use crate::error::failure;
use crate::spool::Spool;

/// A query's results may take this fraction of the memory limit before they go to disk.
const RESULTS_SHARE: usize = 32;
/// A sort needs about this many bytes for each row of a batch, to merge its spills with ease.
const MEMORY_PER_BATCH_ROW: usize = 8192;
const MAX_SORTS_IN_A_PARTITION: usize = 12;

#[derive(Debug)]
pub struct Host {
    pub storage: Storage,
    pub scratch: Arc<Scratch>,
    /// This process's own limit, in bytes.
    pub(crate) memory: usize,
    /// How much of the logs has been read so far, as they are stored. It drives the progress bar.
    pub bytes_read: AtomicU64,
    /// How much its scans are to read. It is 0 on an executor, which plans nothing.
    pub bytes_planned: AtomicU64,
    /// What it has most lately begun, once the logs are read.
    activity: Mutex<&'static str>,
}

impl Host {
    pub fn new(storage: Storage, scratch: Arc<Scratch>, memory: usize) -> Arc<Self> {
        Arc::new(Self {
            storage,
            scratch,
            memory,
            bytes_read: AtomicU64::new(0),
            bytes_planned: AtomicU64::new(0),
            activity: Mutex::new("sorting and replaying"),
        })
    }

    pub(crate) fn of(context: &TaskContext) -> Result<Arc<Self>> {
        let host = context.session_config().get_extension();
        host.ok_or_else(|| failure("the session has no storage"))
    }

    /// The share of the logs that has been read, or 1 if their size is not known.
    pub(crate) fn share_read(&self) -> f64 {
        let read = self.bytes_read.load(Relaxed).max(1);
        read as f64 / self.bytes_planned.load(Relaxed).max(read) as f64
    }

    pub(crate) fn begin(&self, activity: &'static str) {
        *self.activity.lock().unwrap_or_else(PoisonError::into_inner) = activity;
    }

    pub fn activity(&self) -> &'static str {
        *self.activity.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// An empty place for a query's results.
    pub fn spool(&self, schema: SchemaRef) -> Spool {
        Spool::new(schema, self.scratch.clone(), self.memory / RESULTS_SHARE)
    }
}

/// How work is cut up. No choice here changes a result.
#[derive(Clone, Copy, Debug)]
pub struct Tuning {
    /// The cores, or a cluster's slots.
    pub partitions: usize,
    pub scan_partitions: Option<usize>,
    pub scan_batch_rows: Option<usize>,
    pub batch_rows: Option<usize>,
    /// The bytes that all partitions may hold together.
    pub memory: usize,
    pub on_cluster: bool,
}

impl Tuning {
    /// Large batches sort faster, but merging spills holds a few for each file.
    pub(crate) fn batch_rows(&self) -> usize {
        self.batch_rows_at(MEMORY_PER_BATCH_ROW)
    }

    /// The batch size for rows that carry text, which are about three times as wide.
    pub(crate) fn wide_batch_rows(&self) -> usize {
        self.batch_rows_at(3 * MEMORY_PER_BATCH_ROW)
    }

    fn batch_rows_at(&self, memory_per_row: usize) -> usize {
        let by_memory = self.memory / self.partitions / memory_per_row;
        self.batch_rows.unwrap_or(by_memory.clamp(2048, 65_536))
    }

    /// How many sorts a partition can afford at that size of batch.
    pub(crate) fn sorts_in_a_partition(&self) -> usize {
        let for_each = self.batch_rows().max(65_536) * MEMORY_PER_BATCH_ROW;
        (self.memory / self.partitions / for_each).clamp(1, MAX_SORTS_IN_A_PARTITION)
    }
}
