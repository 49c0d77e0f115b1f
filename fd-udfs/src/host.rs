//! What a process lends to the plans that it makes and runs. None of it travels with a plan.

use std::sync::atomic::AtomicU64;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};

use datafusion::arrow::datatypes::SchemaRef;
use datafusion::datasource::MemTable;
use datafusion::error::Result;
use datafusion::execution::TaskContext;
use fd_logs::Rules;
use fd_store::{Location, Scratch, Storage, StoreError, StoredFile};

use crate::{Ledger, Spool, failure};

#[derive(Debug)]
pub struct Host {
    pub storage: Storage,
    pub scratch: Arc<Scratch>,
    /// This process's own limit.
    memory: usize,
    /// Of logs, as they are stored: to be read, and read so far.
    pub bytes_planned: AtomicU64,
    pub bytes_read: Arc<AtomicU64>,
    ledger: Mutex<Ledger>,
    seen: Mutex<Seen>,
}

/// What planning has come across.
#[derive(Debug, Default)]
pub struct Seen {
    pub inputs: Vec<StoredFile>,
    pub rules: Option<Arc<Rules>>,
    pub(crate) largest_descriptor: u64,
    /// Each table of a `CREATE TABLE`, and the settings of the logs that it came from.
    pub(crate) held_logs: Vec<(Weak<MemTable>, Vec<Arc<Rules>>)>,
}

/// How work is cut up. No choice here changes a result.
#[derive(Clone, Copy, Debug)]
pub struct Tuning {
    /// The cores, or a cluster's slots.
    pub partitions: usize,
    pub scan_partitions: Option<usize>,
    pub scan_batch_rows: Option<usize>,
    pub batch_rows: Option<usize>,
    /// What the partitions may hold together.
    pub memory: usize,
    pub on_cluster: bool,
}

impl Host {
    pub fn new(storage: Storage, scratch: Arc<Scratch>, memory: usize) -> Arc<Self> {
        let (bytes_planned, bytes_read, ledger, seen) = Default::default();
        Arc::new(Self { storage, scratch, memory, bytes_planned, bytes_read, ledger, seen })
    }

    pub(crate) fn with_new_ledger(&self) -> Arc<Self> {
        let (storage, scratch, bytes_read) =
            (self.storage.clone(), self.scratch.clone(), self.bytes_read.clone());
        let (bytes_planned, ledger, seen) = Default::default();
        Arc::new(Self {
            storage,
            scratch,
            memory: self.memory,
            bytes_planned,
            bytes_read,
            ledger,
            seen,
        })
    }

    pub(crate) fn of(context: &TaskContext) -> Result<Arc<Self>> {
        context
            .session_config()
            .get_extension()
            .ok_or_else(|| failure("the session has no storage"))
    }

    /// For a query's results.
    pub fn spool(&self, schema: SchemaRef) -> Spool {
        Spool::new(schema, self.scratch.clone(), self.memory / 32)
    }

    pub fn ledger(&self) -> MutexGuard<'_, Ledger> {
        self.ledger.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn seen(&self) -> MutexGuard<'_, Seen> {
        self.seen.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Reads a side file, and notes it as an input.
    pub(crate) fn read(&self, location: &Location) -> Result<Vec<u8>, StoreError> {
        let file = self.storage.file(location)?;
        let bytes = self.storage.read(&file)?;
        self.seen().inputs.push(file);
        Ok(bytes)
    }
}

impl Tuning {
    /// Large batches sort faster, but merging spills holds a few for each file.
    pub(crate) fn batch_rows(&self) -> usize {
        self.batch_rows.unwrap_or((self.memory / self.partitions / 8192).clamp(4096, 65_536))
    }
}
