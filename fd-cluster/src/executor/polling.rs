//! Asks the scheduler for work. Each poll says what is running, and repeats what has ended until
//! the scheduler has answered.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use anyhow::{Result, bail};
use ballista_core::BALLISTA_PROTOCOL_VERSION;
use ballista_core::serde::protobuf::{ExecutorRegistration, PollWorkParams, PollWorkResult};
use ballista_core::serde::scheduler::ExecutorSpecification;
use prost::Message;
use tokio::sync::oneshot;
use tokio::task::JoinSet;

use super::task::{self, Ended};
use super::{Executor, key_of_task};
use crate::link::{CallError, Peer};
use crate::wire::{ExecutorView, Poll, TaskKey};

/// Polls come quickly after a change, since the next stage is often about to start.
const SHORTEST_PAUSE: Duration = Duration::from_millis(2);
const LONGEST_PAUSE: Duration = Duration::from_millis(100);
const PAUSE_WHEN_UNREACHABLE: Duration = Duration::from_millis(500);

/// Returns only if the scheduler refuses this executor.
pub(super) async fn work(executor: &Arc<Executor>, scheduler: &Peer) -> Result<()> {
    // Dropping a task's sender stops it.
    let mut running: HashMap<TaskKey, Option<oneshot::Sender<()>>> = HashMap::new();
    let (mut tasks, mut ended) = (JoinSet::new(), Vec::<Ended>::new());
    let (mut pause, mut has_warned) = (Duration::ZERO, false);
    loop {
        if let Ok(Some(task)) = tokio::time::timeout(pause, async {
            if tasks.is_empty() { std::future::pending().await } else { tasks.join_next().await }
        })
        .await
        {
            let task: Ended = task?;
            running.remove(&task.key);
            executor.metrics.count(&task.report);
            ended.push(task);
        }
        executor.metrics.running_tasks.set(running.len() as i64);
        let poll = Poll {
            executor: executor.view(),
            running: running.keys().cloned().collect(),
            reports: ended.iter().map(|task| task.report.clone()).collect(),
        };
        let request = PollWorkParams {
            metadata: Some(executor.registration()),
            num_free_vcores: executor.slots.saturating_sub(running.len()) as u32,
            task_status: ended.iter().map(|task| task.status.clone()).collect(),
        };
        let answer = scheduler.call(&poll, &request.encode_to_vec()).await;
        executor.is_ready.store(answer.is_ok(), Relaxed);
        let (orders, work) = match answer {
            Ok((orders, work)) => (orders, PollWorkResult::decode(work)?),
            Err(CallError::Refused(cause)) => bail!("the scheduler refuses this executor: {cause}"),
            Err(CallError::Unreachable(cause)) => {
                if !std::mem::replace(&mut has_warned, true) {
                    tracing::warn!("waiting for the scheduler at {cause}");
                }
                pause = PAUSE_WHEN_UNREACHABLE;
                continue;
            }
        };
        has_warned = false;
        pause = if ended.is_empty() {
            (pause * 2).clamp(SHORTEST_PAUSE, LONGEST_PAUSE)
        } else {
            SHORTEST_PAUSE
        };
        ended.clear();
        for key in orders.stop {
            running.entry(key).and_modify(|stop| *stop = None);
        }
        for (definition, partition) in work.tasks.into_iter().zip(orders.partitions) {
            let (stop, stopped) = oneshot::channel();
            running.insert(key_of_task(&definition), Some(stop));
            tasks.spawn(task::run(executor.clone(), definition, partition, stopped));
        }
        executor.remove_files(|job| {
            orders.live_jobs.iter().any(|live| live == job)
                || running.keys().any(|task| task.job == job)
        })?;
    }
}

impl Executor {
    fn view(&self) -> ExecutorView {
        let (id, address) = (self.files.executor.clone(), self.address.to_string());
        ExecutorView { id, address, slots: self.slots, running_tasks: 0, memory_bytes: self.memory }
    }

    fn registration(&self) -> ExecutorRegistration {
        ExecutorRegistration {
            id: self.files.executor.clone(),
            host: Some(self.address.host.clone()),
            port: self.address.port.into(),
            grpc_port: self.address.port.into(),
            specification: Some(
                ExecutorSpecification::default().with_vcores(self.slots as u32).into(),
            ),
            os_info: Some(Default::default()),
            ballista_protocol_version: BALLISTA_PROTOCOL_VERSION,
        }
    }

    fn remove_files(&self, is_needed: impl Fn(&str) -> bool) -> Result<()> {
        for job in std::fs::read_dir(&self.files.folder)?.flatten() {
            if !is_needed(&job.file_name().to_string_lossy()) {
                // What is left, the next poll finds.
                tokio::task::spawn_blocking(move || std::fs::remove_dir_all(job.path()).is_ok());
            }
        }
        Ok(())
    }
}
