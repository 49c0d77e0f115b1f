//! What the scheduler knows.

use std::collections::{BTreeMap, HashMap};
use std::time::{Duration, Instant};

use anyhow::Result;
use tokio::sync::Mutex;

use super::ballista::Ballista;
use super::job::Job;
use crate::link::{Link, Peer};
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
    /// It is made when results are first fetched from there.
    pub(super) peer: Option<Peer>,
}

impl RegisteredExecutor {
    pub(super) fn peer(&mut self, link: &Link) -> Result<Peer> {
        if let Some(peer) = &self.peer {
            return Ok(peer.clone());
        }
        let address = self.description.address.parse().map_err(anyhow::Error::msg)?;
        Ok(self.peer.insert(link.peer(&address)?).clone())
    }

    pub(super) fn view(&self) -> ExecutorView {
        ExecutorView {
            running_tasks: self.tasks.len(),
            seconds_since_poll: self.last_poll.elapsed().as_secs_f64(),
            ..self.description.clone()
        }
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
