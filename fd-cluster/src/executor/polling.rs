//! Asks the scheduler for work. Each poll says what is running, and repeats what has ended until
//! the scheduler has answered.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use anyhow::{Result, bail};
use ballista_core::serde::protobuf::{PollWorkParams, PollWorkResult};
use prost::Message;
use tokio::sync::oneshot;
use tokio::task::JoinSet;

use super::state::Executor;
use super::task::{self, Ended};
use crate::link::{CallError, Peer};
use crate::wire::{Orders, Poll, TaskKey};

/// Polls come quickly after a change, since the next stage is often about to start.
const MIN_PAUSE: Duration = Duration::from_millis(2);
const MAX_PAUSE: Duration = Duration::from_millis(100);
const PAUSE_WHEN_UNREACHABLE: Duration = Duration::from_millis(500);

/// Returns only if the scheduler refuses this executor.
pub(super) async fn work(executor: &Arc<Executor>, scheduler: &Peer) -> Result<()> {
    let mut tasks = Tasks::default();
    let mut pause = Duration::ZERO;
    let mut has_warned = false;
    loop {
        tasks.wait_for_one(executor, pause).await?;
        let (poll, request) = tasks.poll(executor);
        let answer = scheduler.call(&poll, &request.encode_to_vec()).await;
        executor.is_ready.store(answer.is_ok(), Relaxed);
        match answer {
            Ok((orders, work)) => {
                has_warned = false;
                let is_quiet = tasks.ended.is_empty();
                pause = if is_quiet { (pause * 2).clamp(MIN_PAUSE, MAX_PAUSE) } else { MIN_PAUSE };
                tasks.obey(executor, orders, PollWorkResult::decode(work)?)?;
            }
            Err(CallError::Refused(cause)) => bail!("the scheduler refuses this executor: {cause}"),
            Err(CallError::Unreachable(cause)) => {
                if !has_warned {
                    tracing::warn!("waiting for the scheduler at {cause}");
                }
                has_warned = true;
                pause = PAUSE_WHEN_UNREACHABLE;
            }
        }
    }
}

#[derive(Default)]
struct Tasks {
    /// Dropping a task's sender stops it.
    running: HashMap<TaskKey, Option<oneshot::Sender<()>>>,
    handles: JoinSet<Ended>,
    /// Those whose end the scheduler has yet to confirm.
    ended: Vec<Ended>,
}

impl Tasks {
    /// Returns when a task ends, or after the pause.
    async fn wait_for_one(&mut self, executor: &Executor, pause: Duration) -> Result<()> {
        if self.handles.is_empty() {
            tokio::time::sleep(pause).await;
        } else if let Ok(Some(task)) = tokio::time::timeout(pause, self.handles.join_next()).await {
            let task = task?;
            self.running.remove(&task.key);
            executor.metrics.count(&task.report);
            self.ended.push(task);
        }
        executor.metrics.running_tasks.set(self.running.len() as i64);
        Ok(())
    }

    fn poll(&self, executor: &Executor) -> (Poll, PollWorkParams) {
        let poll = Poll {
            executor: executor.view(),
            running: self.running.keys().cloned().collect(),
            reports: self.ended.iter().map(|task| task.report.clone()).collect(),
        };
        let request = PollWorkParams {
            metadata: Some(executor.registration()),
            num_free_vcores: executor.slots.saturating_sub(self.running.len()) as u32,
            task_status: self.ended.iter().map(|task| task.status.clone()).collect(),
        };
        (poll, request)
    }

    fn obey(
        &mut self,
        executor: &Arc<Executor>,
        orders: Orders,
        work: PollWorkResult,
    ) -> Result<()> {
        self.ended.clear();
        for key in orders.stop {
            self.running.entry(key).and_modify(|stop| *stop = None);
        }
        for (definition, partition) in work.tasks.into_iter().zip(orders.partitions) {
            let (stop, stopped) = oneshot::channel();
            self.running.insert(TaskKey::of_task(&definition), Some(stop));
            self.handles.spawn(task::run(executor.clone(), definition, partition, stopped));
        }
        executor.remove_files(|job| {
            orders.live_jobs.iter().any(|live| live == job)
                || self.running.keys().any(|task| task.job == job)
        })
    }
}
