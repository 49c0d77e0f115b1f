//! Executors' calls.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Instant;

use anyhow::{Result, ensure};
use ballista_core::error::BallistaError;
use ballista_core::serde::protobuf::{PollWorkParams, TaskStatus, task_status};
use bytes::Bytes;
use prost::Message;

use super::state::{RegisteredExecutor, Registry, Scheduler};
use crate::link::Reply;
use crate::wire::{Departure, Leave, Orders, Poll, TaskKey};

/// A poll or its answer can be lost. So a status counts only the first time, and a task that the
/// executor has never heard of is handed out again.
pub(super) async fn poll(
    scheduler: Arc<Scheduler>,
    poll: Poll,
    request: Bytes,
) -> Result<Reply<Poll>> {
    let mut request = PollWorkParams::decode(request)?;
    let Registry { executors, jobs, departed } = &mut *scheduler.registry.lock().await;
    ensure!(!departed.contains_key(&poll.executor.id), "this executor has left");
    let executor = executors.entry(poll.executor.id.clone()).or_insert_with(|| {
        tracing::info!(
            executor = poll.executor.id,
            address = poll.executor.address,
            slots = poll.executor.slots,
            "an executor joined"
        );
        RegisteredExecutor {
            description: poll.executor,
            last_poll: Instant::now(),
            tasks: HashMap::new(),
            peer: None,
        }
    });
    executor.last_poll = Instant::now();

    // Tasks that have ended.
    let mut statuses: Vec<TaskStatus> = Vec::new();
    for (status, report) in std::mem::take(&mut request.task_status).into_iter().zip(poll.reports) {
        let key = TaskKey::of_status(&status);
        if let Some(partition) = executor.tasks.remove(&key)
            && scheduler.ballista.input_of(&key).await.is_some()
            && let Some(job) = jobs.get_mut(&key.job)
        {
            scheduler.metrics.count(&report);
            job.record_task(&key, partition, report, &status);
            statuses.push(status);
        }
    }
    // Tasks that were handed out in an answer that never arrived.
    let unheard_of: Vec<_> =
        executor.tasks.extract_if(|key, _| !poll.running.contains(key)).collect();
    for (key, _) in unheard_of {
        if scheduler.ballista.input_of(&key).await.is_some() {
            let cancelled = task_status::Status::Failed(BallistaError::Cancelled.into());
            statuses.push(key.with_status(cancelled));
        }
    }
    // Tasks that still run, but that nobody wants any more.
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
        let key = TaskKey::of_task(&task);
        if let Some(partition) = scheduler.ballista.input_of(&key).await {
            if let Some(job) = jobs.get_mut(&key.job) {
                job.executors.insert(executor.description.id.clone());
            }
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
    let registry = &mut *scheduler.registry.lock().await;
    if let Some(executor) = registry.executors.remove(&id) {
        tracing::info!(executor = id, "an executor left");
        scheduler.lose(registry, &executor, Departure::Stopped).await;
    }
    registry.departed.insert(id, Instant::now());
    Ok(Reply::Message((), Vec::new()))
}
