//! The post by which a job's stages reach each other.

use std::sync::{Mutex, MutexGuard, PoisonError};

use datafusion::error::{DataFusionError, Result};
use datafusion::execution::memory_pool::{MemoryConsumer, MemoryReservation};
use fd_core::post::{Holding, Post, PostError};
use fd_core::trace::Shards;

use super::{Inbox, Sender};
use crate::error::failure;
use crate::memory::{limit_of, suggested_limit};
use crate::step::Task;

/// What a task needs for all of its slots.
pub(crate) struct PostOffice {
    sender: Mutex<Sender>,
    memory: MemoryReservation,
    /// How many slots may use the memory pool at once.
    sharing_slots: usize,
    shards: Shards,
    /// The post's own errors have no room for DataFusion's, so one waits here.
    failure: Mutex<Option<DataFusionError>>,
}

pub(crate) struct SlotsPost<'a> {
    office: &'a PostOffice,
    task: &'a Task,
    /// The inbox comes with the route of this slot's parcels. The first step has none.
    inbox: Option<(&'a Inbox, u32)>,
}

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl PostOffice {
    pub(crate) fn new(
        slots: usize,
        sharing_slots: usize,
        shards: Shards,
        task: &Task,
    ) -> Result<Self> {
        Ok(Self {
            sender: Sender::new(slots)?.into(),
            memory: MemoryConsumer::new("a stage").register(task.context.memory_pool()),
            sharing_slots,
            shards,
            failure: Mutex::default(),
        })
    }

    pub(crate) fn post<'a>(
        &'a self,
        inbox: Option<(&'a Inbox, u32)>,
        task: &'a Task,
    ) -> SlotsPost<'a> {
        SlotsPost { office: self, task, inbox }
    }

    pub(crate) fn sender(&mut self) -> &mut Sender {
        self.sender.get_mut().unwrap_or_else(PoisonError::into_inner)
    }

    /// Gives the error as the user is to see it.
    pub(crate) fn describe(&self, error: PostError) -> DataFusionError {
        match error {
            PostError::NoMemory { what, bytes } => {
                // The replay had not ended, so it may need several times what it was refused.
                let limit = suggested_limit(2.0 * bytes as f64);
                let shards = Shards::about(8 * self.shards.count()).count();
                let divide = match what {
                    Holding::Objects => format!(", or divide each cache with --shards {shards}"),
                    Holding::Sums | Holding::Sample | Holding::Keys | Holding::Names => {
                        String::new()
                    }
                };
                failure(format!(
                    "{what} do not fit in memory; give each slot at least {limit} of --memory-limit{divide}"
                ))
            }
            _ => locked(&self.failure).take().unwrap_or_else(|| failure(error)),
        }
    }

    /// Gives how many pieces it has sent.
    pub(crate) fn close(self, task: &Task) -> Result<u64> {
        self.sender.into_inner().unwrap_or_else(PoisonError::into_inner).finish(task)
    }

    pub(crate) fn stop(&self, error: DataFusionError) -> PostError {
        locked(&self.failure).get_or_insert(error);
        PostError::Stopped
    }
}

impl Post for SlotsPost<'_> {
    fn slots(&self) -> usize {
        locked(&self.office.sender).slots()
    }

    fn send(&self, stage: u8, slot: usize, label: &[u8], content: &[u8]) -> Result<(), PostError> {
        let sent = locked(&self.office.sender).send(stage, slot as u64, label, content, self.task);
        sent.map_err(|error| self.office.stop(error))
    }

    fn labels(&self) -> Vec<Vec<u8>> {
        self.inbox
            .into_iter()
            .flat_map(|(inbox, route)| inbox.labels(route))
            .map(Vec::from)
            .collect()
    }

    fn open(&self, label: &[u8]) -> Result<Vec<u8>, PostError> {
        let (inbox, route) = self.inbox.ok_or(PostError::DamagedParcel)?;
        inbox.open(route, label).map_err(|error| self.office.stop(error))
    }

    fn reserve(&self, bytes: usize) -> bool {
        self.office.memory.try_resize(bytes).is_ok()
    }

    /// A quarter is left for the parcels that are on their way.
    fn share_of_memory(&self, busy_slots: usize) -> usize {
        let limit = limit_of(self.task.context.memory_pool().as_ref());
        limit / 4 * 3 / busy_slots.clamp(1, self.office.sharing_slots)
    }

    fn check_wanted(&self) -> Result<(), PostError> {
        self.task.check_wanted().map_err(|error| self.office.stop(error))
    }
}
