//! Jobs: their state, and what their tasks have counted.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use ballista_core::serde::protobuf::failed_task::FailedReason;
use ballista_core::serde::protobuf::{TaskStatus, job_status, task_status};
use bytes::Bytes;
use fd_udfs::Ledger;
use prost::Message;

use super::{Books, Scheduler};
use crate::link::Reply;
use crate::wire::{
    Cancel, JobView, Progress, Release, Report, StageView, State, Submit, TaskKey, Totals, Watch,
};

/// A job with no task running or waiting for this long will never have one.
const LONGEST_IDLE: Duration = Duration::from_secs(10);
const KEPT_IN_LIST: Duration = Duration::from_secs(3600);

pub(super) struct Job {
    id: String,
    name: String,
    state: State,
    stages: Vec<StageView>,
    pub(super) started: Instant,
    ended: Option<Instant>,
    watched: Instant,
    busy: Instant,
    is_released: bool,
    /// By stage and input partition, so that a task that runs again counts once.
    reports: BTreeMap<(u32, u32), Report>,
    /// In the task's own words, which Ballista would wrap and escape.
    error: Option<String>,
    results: Option<(Totals, Vec<u8>)>,
}

impl Job {
    pub(super) fn view(&self) -> JobView {
        let seconds = (self.ended.unwrap_or_else(Instant::now) - self.started).as_secs_f64();
        JobView {
            id: self.id.clone(),
            name: self.name.clone(),
            state: self.state.clone(),
            seconds,
            stages: self.stages.clone(),
        }
    }

    pub(super) fn needs_its_files(&self) -> bool {
        !self.is_released && matches!(self.state, State::Running | State::Succeeded)
    }

    pub(super) fn note(
        &mut self,
        task: &TaskKey,
        partition: u32,
        report: Result<Report, String>,
        status: &TaskStatus,
    ) {
        self.busy = Instant::now();
        match (report, &status.status) {
            (Ok(report), _) => _ = self.reports.insert((task.stage, partition), report),
            (Err(cause), Some(task_status::Status::Failed(failed))) => {
                if !matches!(
                    failed.failed_reason,
                    Some(FailedReason::FetchPartitionError(_) | FailedReason::TaskKilled(_))
                ) {
                    self.error = Some(cause);
                }
            }
            (Err(_), _) => {}
        }
    }

    fn end(&mut self, state: State) {
        tracing::info!(job = self.id, name = self.name, ?state, "a job ended");
        (self.state, self.ended) = (state, Some(Instant::now()));
        self.stages.iter_mut().for_each(|stage| stage.running = 0);
        self.reports.clear();
    }

    /// Every row that a stage wrote must have been offered to the next, once for each task that reads it all.
    fn totals(&self) -> Result<Totals, String> {
        let (mut ledger, mut written, mut offered) =
            (Ledger::default(), BTreeMap::new(), BTreeMap::new());
        for ((stage, _), report) in &self.reports {
            ledger.merge(report.ledger.clone());
            *written.entry(*stage).or_insert(0) += report.rows_written;
            report
                .rows_offered
                .iter()
                .for_each(|(stage, rows)| *offered.entry(*stage).or_insert(0) += rows);
        }
        let result_rows = written.pop_last().map_or(0, |(_, rows)| rows);
        for (stage, written) in written {
            let offered: u64 = offered.get(&stage).copied().unwrap_or(0);
            if offered < written || !offered.is_multiple_of(written) {
                return Err(format!(
                    "stage {stage} wrote {written} rows, and the next was offered {offered}"
                ));
            }
        }
        Ok(Totals { ledger, result_rows })
    }
}

pub(super) async fn submit(
    scheduler: Arc<Scheduler>,
    submit: Submit,
    plan: Bytes,
) -> Result<Reply<Submit>> {
    let mut books = scheduler.books.lock().await;
    let id = scheduler.ballista.submit(&submit.name, &submit.settings, &plan).await?;
    tracing::info!(job = id, name = submit.name, "a job was submitted");
    let now = Instant::now();
    let job = Job {
        id: id.clone(),
        name: submit.name,
        state: State::Running,
        stages: Vec::new(),
        started: now,
        ended: None,
        watched: now,
        busy: now,
        is_released: false,
        reports: BTreeMap::new(),
        error: None,
        results: None,
    };
    books.jobs.insert(id.clone(), job);
    Ok(Reply::Message(id, Vec::new()))
}

pub(super) async fn watch(
    scheduler: Arc<Scheduler>,
    Watch(id): Watch,
    _: Bytes,
) -> Result<Reply<Watch>> {
    let mut books = scheduler.books.lock().await;
    let slots = books.slots();
    let Some(job) = books.jobs.get_mut(&id) else {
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
    let mut books = scheduler.books.lock().await;
    let job = books.jobs.get_mut(&id).with_context(|| format!("it has no job {id:?}"))?;
    ensure!(job.state == State::Running, "job {id} has already ended");
    scheduler.stop(job, State::Cancelled("by an operator".into())).await;
    Ok(Reply::Message((), Vec::new()))
}

pub(super) async fn release(
    scheduler: Arc<Scheduler>,
    Release(id): Release,
    _: Bytes,
) -> Result<Reply<Release>> {
    if let Some(job) = scheduler.books.lock().await.jobs.get_mut(&id) {
        scheduler.stop(job, State::Cancelled("by its submitter".into())).await;
        (job.is_released, job.results) = (true, None);
    }
    Ok(Reply::Message((), Vec::new()))
}

impl Scheduler {
    async fn stop(&self, job: &mut Job, state: State) {
        if job.state == State::Running {
            self.ballista.cancel(&job.id).await;
            job.end(state);
        }
    }

    async fn refresh(&self, job: &mut Job) {
        if job.state != State::Running {
            return;
        }
        if let Some(stages) = self.ballista.stages(&job.id).await {
            job.stages = stages;
        }
        match self.ballista.status(&job.id).await {
            Some(job_status::Status::Successful(results)) => match job.totals() {
                Ok(totals) => {
                    job.results = Some((totals, results.encode_to_vec()));
                    job.stages.iter_mut().for_each(|stage| stage.done = stage.tasks);
                    job.end(State::Succeeded);
                }
                Err(cause) => job.end(State::Lost(cause)),
            },
            Some(job_status::Status::Failed(failed)) => {
                let cause = job.error.take().unwrap_or(failed.error);
                job.end(State::Failed(cause));
            }
            _ => {}
        }
    }

    pub(super) async fn tend_jobs(&self, books: &mut Books) {
        for job in books.jobs.values_mut().filter(|job| !job.is_released) {
            self.refresh(job).await;
            let has_task = books
                .executors
                .values()
                .flat_map(|executor| executor.tasks.keys())
                .any(|task| task.job == job.id);
            if has_task || self.ballista.has_waiting_tasks(&job.id).await {
                job.busy = Instant::now();
            }
            if job.watched.elapsed() > Duration::from_secs(self.settings.submitter_timeout) {
                self.stop(job, State::Lost("its submitter went silent".into())).await;
                (job.is_released, job.results) = (true, None);
                if job.state == State::Succeeded {
                    job.state = State::Lost("its submitter went silent".into());
                }
            } else if job.busy.elapsed() > LONGEST_IDLE {
                self.stop(
                    job,
                    State::Lost("it had no task left to run after an executor was lost".into()),
                )
                .await;
            }
        }
        books.jobs.retain(|_, job| {
            !job.is_released || job.ended.is_none_or(|ended| ended.elapsed() < KEPT_IN_LIST)
        });
    }
}
