//! What the scheduler keeps of one job.

use std::collections::{BTreeMap, HashSet};
use std::time::Instant;

use ballista_core::serde::protobuf::failed_task::FailedReason;
use ballista_core::serde::protobuf::{SuccessfulJob, TaskStatus, task_status};
use prost::Message;

use super::conservation;
use crate::wire::{JobView, Loss, Report, StageView, State, TaskKey, Totals};

pub(super) struct Job {
    pub(super) id: String,
    name: String,
    pub(super) state: State,
    pub(super) stages: Vec<StageView>,
    pub(super) started: Instant,
    pub(super) ended: Option<Instant>,
    /// When its submitter last asked about it.
    pub(super) watched: Instant,
    /// When it last had a task running or waiting.
    pub(super) busy: Instant,
    /// Its submitter is done with it, or gone.
    pub(super) is_released: bool,
    /// The ids of those that have had a task of it, and so may hold its files.
    pub(super) executors: HashSet<String>,
    pub(super) losses: Vec<Loss>,
    /// By stage and input partition, so that a task that runs again counts once.
    reports: BTreeMap<(u32, u32), Report>,
    /// In the task's own words, which Ballista would wrap and escape.
    error: Option<String>,
    /// Its totals, and the locations of its rows as protobuf.
    pub(super) results: Option<(Totals, Vec<u8>)>,
}

impl Job {
    pub(super) fn new(id: String, name: String, losses: Vec<Loss>) -> Self {
        let now = Instant::now();
        Self {
            id,
            name,
            state: State::Running,
            stages: Vec::new(),
            started: now,
            ended: None,
            watched: now,
            busy: now,
            is_released: false,
            executors: HashSet::new(),
            losses,
            reports: BTreeMap::new(),
            error: None,
            results: None,
        }
    }

    pub(super) fn view(&self) -> JobView {
        let until = self.ended.unwrap_or_else(Instant::now);
        JobView {
            id: self.id.clone(),
            name: self.name.clone(),
            state: self.state.clone(),
            seconds: (until - self.started).as_secs_f64(),
            stages: self.stages.clone(),
            losses: self.losses.clone(),
        }
    }

    pub(super) fn needs_its_files(&self) -> bool {
        !self.is_released && matches!(self.state, State::Running | State::Succeeded)
    }

    pub(super) fn record_task(
        &mut self,
        task: &TaskKey,
        partition: u32,
        report: Result<Report, String>,
        status: &TaskStatus,
    ) {
        self.busy = Instant::now();
        match report {
            Ok(report) => _ = self.reports.insert((task.stage, partition), report),
            Err(_) if will_be_retried(status) => {}
            Err(cause) => self.error = Some(cause),
        }
    }

    /// Ballista calls the job a success. It is one only if no row was lost or doubled.
    pub(super) fn succeed(&mut self, results: &SuccessfulJob) {
        let reports = self.reports.iter().map(|((stage, _), report)| (*stage, report));
        match conservation::totals(reports) {
            Ok(totals) => {
                self.results = Some((totals, results.encode_to_vec()));
                self.stages.iter_mut().for_each(|stage| stage.done = stage.tasks);
                self.end(State::Succeeded);
            }
            Err(fault) => self.end(State::Lost(fault.to_string())),
        }
    }

    pub(super) fn fail(&mut self, ballistas_cause: String) {
        let cause = self.error.take().unwrap_or(ballistas_cause);
        self.end(State::Failed(cause));
    }

    pub(super) fn end(&mut self, state: State) {
        tracing::info!(job = self.id, name = self.name, ?state, "a job ended");
        self.state = state;
        self.ended = Some(Instant::now());
        self.stages.iter_mut().for_each(|stage| stage.running = 0);
        self.reports.clear();
    }

    pub(super) fn release(&mut self) {
        self.is_released = true;
        self.results = None;
    }
}

/// A task that lost its input, or was stopped, says nothing about the job itself.
fn will_be_retried(status: &TaskStatus) -> bool {
    let Some(task_status::Status::Failed(failed)) = &status.status else { return true };
    matches!(
        failed.failed_reason,
        Some(FailedReason::FetchPartitionError(_) | FailedReason::TaskKilled(_))
    )
}
