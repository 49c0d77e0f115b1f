//! Submitters' calls, and the watch that is kept on their jobs.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use ballista_core::serde::protobuf::job_status;
use bytes::Bytes;

use super::job::Job;
use super::state::{RegisteredExecutor, Registry, Scheduler};
use crate::link::Reply;
use crate::wire::{
    Cancel, Overview, Progress, Relay, Release, State, Submit, Survey, VERSION, Watch,
};

/// A job with no task running or waiting for this long will never have one.
const MAX_IDLE: Duration = Duration::from_secs(10);
/// How long `cluster jobs` lists a job that has ended.
const KEPT_IN_LIST: Duration = Duration::from_secs(3600);

pub(super) async fn survey(
    scheduler: Arc<Scheduler>,
    _: Survey,
    _: Bytes,
) -> Result<Reply<Survey>> {
    let registry = scheduler.registry.lock().await;
    let executors = registry.executors.values().map(RegisteredExecutor::view).collect();
    let mut jobs: Vec<_> = registry.jobs.values().collect();
    jobs.sort_by_key(|job| job.started);
    let jobs = jobs.into_iter().map(Job::view).collect();
    Ok(Reply::Message(Overview { version: VERSION.into(), executors, jobs }, Vec::new()))
}

pub(super) async fn submit(
    scheduler: Arc<Scheduler>,
    submit: Submit,
    plan: Bytes,
) -> Result<Reply<Submit>> {
    let mut registry = scheduler.registry.lock().await;
    let id = scheduler.ballista.submit(&submit.name, &submit.settings, &plan).await?;
    tracing::info!(job = id, name = submit.name, "a job was submitted");
    registry.jobs.insert(id.clone(), Job::new(id.clone(), submit.name, submit.losses));
    Ok(Reply::Message(id, Vec::new()))
}

pub(super) async fn watch(
    scheduler: Arc<Scheduler>,
    Watch(id): Watch,
    _: Bytes,
) -> Result<Reply<Watch>> {
    let mut registry = scheduler.registry.lock().await;
    let slots = registry.slots();
    let Some(job) = registry.jobs.get_mut(&id) else {
        return Ok(Reply::Message(Progress { job: None, slots, totals: None }, Vec::new()));
    };
    job.watched = Instant::now();
    scheduler.refresh(job).await;
    let (totals, locations) = job.results.clone().unzip();
    Ok(Reply::Message(
        Progress { job: Some(job.view()), slots, totals },
        locations.unwrap_or_default(),
    ))
}

pub(super) async fn cancel(
    scheduler: Arc<Scheduler>,
    Cancel(id): Cancel,
    _: Bytes,
) -> Result<Reply<Cancel>> {
    let mut registry = scheduler.registry.lock().await;
    let job = registry.jobs.get_mut(&id).with_context(|| format!("it has no job {id:?}"))?;
    ensure!(job.state == State::Running, "job {id} has already ended");
    scheduler.stop(job, State::Cancelled("by an operator".into())).await;
    Ok(Reply::Message((), Vec::new()))
}

pub(super) async fn release(
    scheduler: Arc<Scheduler>,
    Release(id): Release,
    _: Bytes,
) -> Result<Reply<Release>> {
    if let Some(job) = scheduler.registry.lock().await.jobs.get_mut(&id) {
        scheduler.stop(job, State::Cancelled("by its submitter".into())).await;
        job.release();
    }
    Ok(Reply::Message((), Vec::new()))
}

pub(super) async fn relay(
    scheduler: Arc<Scheduler>,
    Relay { executor, fetch }: Relay,
    _: Bytes,
) -> Result<Reply<Relay>> {
    let mut registry = scheduler.registry.lock().await;
    let holder =
        registry.executors.get_mut(&executor).context("the executor that had them is gone")?;
    let holder = holder.peer(&scheduler.link)?;
    drop(registry);
    Ok(Reply::Stream(holder.stream(&fetch, &[]).await?))
}

impl Scheduler {
    pub(super) async fn stop(&self, job: &mut Job, state: State) {
        if job.state == State::Running {
            self.ballista.cancel(&job.id).await;
            job.end(state);
        }
    }

    /// Brings a running job up to date with Ballista's view of it.
    async fn refresh(&self, job: &mut Job) {
        if job.state != State::Running {
            return;
        }
        if let Some(stages) = self.ballista.stages(&job.id).await {
            job.stages = stages;
        }
        match self.ballista.status(&job.id).await {
            Some(job_status::Status::Successful(results)) => job.succeed(&results),
            Some(job_status::Status::Failed(failed)) => job.fail(failed.error),
            Some(job_status::Status::Queued(_) | job_status::Status::Running(_)) | None => {}
        }
    }

    /// Gives up jobs that nobody waits for or that cannot go on, and forgets old ones.
    pub(super) async fn tend_jobs(&self, registry: &mut Registry) {
        for job in registry.jobs.values_mut().filter(|job| !job.is_released) {
            self.refresh(job).await;
            let mut tasks = registry.executors.values().flat_map(|executor| executor.tasks.keys());
            if tasks.any(|task| task.job == job.id)
                || self.ballista.has_waiting_tasks(&job.id).await
            {
                job.busy = Instant::now();
            }
            if job.watched.elapsed() > self.submitter_timeout {
                let abandoned = State::Lost("its submitter went silent".into());
                self.stop(job, abandoned.clone()).await;
                job.release();
                if job.state == State::Succeeded {
                    job.state = abandoned;
                }
            } else if job.busy.elapsed() > MAX_IDLE {
                let cause = "it had no task left to run after an executor was lost";
                self.stop(job, State::Lost(cause.into())).await;
            }
        }
        registry.jobs.retain(|_, job| {
            !job.is_released || job.ended.is_none_or(|ended| ended.elapsed() < KEPT_IN_LIST)
        });
    }
}
