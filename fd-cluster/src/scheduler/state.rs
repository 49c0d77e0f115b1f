//! What the scheduler knows.

use std::collections::{BTreeMap, HashMap};
use std::time::{Duration, Instant};

use tokio::sync::Mutex;

use super::ballista::Ballista;
use super::job::Job;
use crate::link::Link;
use crate::metrics::Metrics;
use crate::wire::{ExecutorView, TaskKey};

pub(super) struct Scheduler {
    pub(super) ballista: Ballista,
    pub(super) metrics: Metrics,
    pub(super) executor_timeout: Duration,
    pub(super) submitter_timeout: Duration,
    pub(super) max_lost_executors: usize,
    pub(super) link: Link,
    /// Held for the whole of a call, so that calls never interleave.
    pub(super) registry: Mutex<Registry>,
}

/// The executors and the jobs, by id.
#[derive(Default)]
pub(super) struct Registry {
    pub(super) executors: BTreeMap<String, RegisteredExecutor>,
    pub(super) jobs: HashMap<String, Job>,
    /// When each executor that has lately left did so. A poll of its own may still be on the way.
    pub(super) departed: HashMap<String, Instant>,
}

pub(super) struct RegisteredExecutor {
    /// As it described itself.
    pub(super) description: ExecutorView,
    pub(super) last_poll: Instant,
    /// The tasks that it has been given, and the input partition of each.
    pub(super) tasks: HashMap<TaskKey, u32>,
}

impl RegisteredExecutor {
    pub(super) fn view(&self) -> ExecutorView {
        ExecutorView { running_tasks: self.tasks.len(), ..self.description.clone() }
    }
}

impl Registry {
    pub(super) fn slots(&self) -> usize {
        self.executors.values().map(|executor| executor.description.slots).sum()
    }

    pub(super) fn running_tasks(&self) -> usize {
        self.executors.values().map(|executor| executor.tasks.len()).sum()
    }
}
