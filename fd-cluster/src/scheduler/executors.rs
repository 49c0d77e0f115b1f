//! Executors, and the tasks that each has been given.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use ballista_core::error::BallistaError;
use ballista_core::serde::protobuf::{PollWorkParams, TaskStatus, task_status};
use bytes::Bytes;
use prost::Message;

use super::{Books, Scheduler};
use crate::executor::{key_of_status, key_of_task, status_of};
use crate::link::Reply;
use crate::wire::{ExecutorView, Leave, Orders, Poll, TaskKey};

pub(super) struct Executor {
    described: ExecutorView,
    heard: Instant,
    /// With the input partition of each.
    pub(super) tasks: HashMap<TaskKey, u32>,
}

impl Executor {
    pub(super) fn view(&self) -> ExecutorView {
        ExecutorView { running_tasks: self.tasks.len(), ..self.described.clone() }
    }
}

/// A poll or its answer can be lost. So a status counts only the first time, and a task that the
/// executor has never heard of is handed out again.
pub(super) async fn poll(
    scheduler: Arc<Scheduler>,
    poll: Poll,
    request: Bytes,
) -> Result<Reply<Poll>> {
    let mut request = PollWorkParams::decode(request)?;
    let Books { executors, jobs } = &mut *scheduler.books.lock().await;
    let executor = executors.entry(poll.executor.id.clone()).or_insert_with(|| {
        tracing::info!(
            executor = poll.executor.id,
            address = poll.executor.address,
            slots = poll.executor.slots,
            "an executor joined"
        );
        Executor { described: poll.executor, heard: Instant::now(), tasks: HashMap::new() }
    });
    executor.heard = Instant::now();

    let mut statuses: Vec<TaskStatus> = Vec::new();
    for (status, report) in std::mem::take(&mut request.task_status).into_iter().zip(poll.reports) {
        let key = key_of_status(&status);
        if let Some(partition) = executor.tasks.remove(&key)
            && scheduler.ballista.input_of(&key).await.is_some()
            && let Some(job) = jobs.get_mut(&key.job)
        {
            scheduler.metrics.count(&report);
            job.note(&key, partition, report, &status);
            statuses.push(status);
        }
    }
    let unheard_of: Vec<_> =
        executor.tasks.extract_if(|key, _| !poll.running.contains(key)).collect();
    for (key, _) in unheard_of {
        if scheduler.ballista.input_of(&key).await.is_some() {
            statuses.push(status_of(
                &key,
                task_status::Status::Failed(BallistaError::Cancelled.into()),
            ));
        }
    }
    let mut stop = Vec::new();
    for key in poll.running {
        if !executor.tasks.contains_key(&key) || scheduler.ballista.input_of(&key).await.is_none() {
            stop.push(key);
        }
    }

    let mut work =
        scheduler.ballista.poll(PollWorkParams { task_status: statuses, ..request }).await?;
    let mut partitions = Vec::new();
    for task in std::mem::take(&mut work.tasks) {
        let key = key_of_task(&task);
        if let Some(partition) = scheduler.ballista.input_of(&key).await {
            executor.tasks.insert(key, partition);
            partitions.push(partition);
            work.tasks.push(task);
        }
    }
    let live_jobs =
        jobs.iter().filter(|(_, job)| job.needs_its_files()).map(|(id, _)| id.clone()).collect();
    Ok(Reply::Message(Orders { partitions, stop, live_jobs }, work.encode_to_vec()))
}

pub(super) async fn leave(
    scheduler: Arc<Scheduler>,
    Leave(id): Leave,
    _: Bytes,
) -> Result<Reply<Leave>> {
    if scheduler.books.lock().await.executors.remove(&id).is_some() {
        tracing::info!(executor = id, "an executor left");
        scheduler.ballista.remove_executor(&id, "it was stopped").await;
    }
    Ok(Reply::Message((), Vec::new()))
}

impl Scheduler {
    pub(super) async fn drop_silent_executors(&self, books: &mut Books) {
        let timeout = Duration::from_secs(self.settings.executor_timeout);
        let silent: Vec<_> = books
            .executors
            .extract_if(.., |_, executor| executor.heard.elapsed() > timeout)
            .collect();
        for (id, executor) in silent {
            tracing::warn!(
                executor = id,
                address = executor.described.address,
                "an executor was lost"
            );
            self.ballista.remove_executor(&id, "it went silent").await;
        }
    }
}
