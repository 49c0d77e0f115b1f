//! The memory pool. A sort that has not spilled cannot give memory back to the stack that reads
//! from it, so sorts may hold only half of the pool, and stacks whatever is free.

use std::collections::HashMap;
use std::fmt;
use std::sync::{Mutex, MutexGuard, PoisonError};

use bytesize::ByteSize;
use datafusion::error::{DataFusionError, Result};
use datafusion::execution::memory_pool::{
    MemoryConsumer, MemoryLimit, MemoryPool, MemoryReservation,
};

#[derive(Debug)]
pub(crate) struct Pool {
    limit: usize,
    /// For one partition of an operator that can spill.
    share: usize,
    held: Mutex<Held>,
}

#[derive(Debug, Default)]
struct Held {
    total: usize,
    by_consumer: HashMap<usize, usize>,
}

impl Pool {
    pub(crate) fn new(limit: usize, partitions: usize) -> Self {
        Self { limit, share: limit / 2 / partitions, held: Mutex::default() }
    }

    fn held(&self) -> MutexGuard<'_, Held> {
        self.held.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Held {
    fn add(&mut self, consumer: &MemoryConsumer, amount: usize) {
        self.total += amount;
        *self.by_consumer.entry(consumer.id()).or_default() += amount;
    }
}

impl MemoryPool for Pool {
    fn name(&self) -> &str {
        "footprint"
    }

    fn unregister(&self, consumer: &MemoryConsumer) {
        self.held().by_consumer.remove(&consumer.id());
    }

    fn grow(&self, reservation: &MemoryReservation, more: usize) {
        self.held().add(reservation.consumer(), more);
    }

    fn shrink(&self, reservation: &MemoryReservation, less: usize) {
        let mut held = self.held();
        held.total -= less;
        held.by_consumer.entry(reservation.consumer().id()).and_modify(|own| *own -= less);
    }

    fn try_grow(&self, reservation: &MemoryReservation, more: usize) -> Result<()> {
        let (consumer, mut held) = (reservation.consumer(), self.held());
        let own = held.by_consumer.get(&consumer.id()).copied().unwrap_or(0);
        let fits_share = own + more <= self.share;
        let fits_pool = held.total + more <= self.limit;
        let fits = match consumer.name() {
            // A sort's merge takes over what the sort held, and fails the job if it is refused.
            name if name.starts_with("ExternalSorterMerge") => fits_share,
            // What has nothing to spill gets its first batch, however large.
            _ if consumer.can_spill() => fits_pool && (fits_share || own == 0),
            _ => fits_pool,
        };
        if !fits {
            let (name, wanted) = (consumer.name(), ByteSize((own + more) as u64));
            return Err(DataFusionError::ResourcesExhausted(format!(
                "{name} needs {wanted}, and {self} has no room for that; raise --memory-limit"
            )));
        }
        held.add(consumer, more);
        Ok(())
    }

    fn reserved(&self) -> usize {
        self.held().total
    }

    fn memory_limit(&self) -> MemoryLimit {
        MemoryLimit::Finite(self.limit)
    }
}

impl fmt::Display for Pool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "a pool of {}", ByteSize(self.limit as u64))
    }
}
