//! The calls between submitter, scheduler and executors. A message is a length, that many bytes of
//! JSON, and then any of Ballista's protobuf.

use std::collections::BTreeMap;
use std::fmt;

use ballista_core::serde::protobuf::{TaskDefinition, TaskStatus, task_status};
use bytes::{Buf, BufMut, Bytes};
use fd_udfs::Ledger;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

pub const VERSION_HEADER: &str = "footprint-version";
pub const VERSION: &str = env!("CARGO_PKG_VERSION");

pub trait Call: Serialize + DeserializeOwned + Send + 'static {
    const PATH: &str;
    type Reply: Serialize + DeserializeOwned + Send;
}

macro_rules! calls {
    ($($call:ty => $path:literal, $reply:ty;)*) => {
        $(impl Call for $call {
            const PATH: &str = $path;
            type Reply = $reply;
        })*
    };
}

calls! {
    Survey => "/footprint/survey", Overview;
    Submit => "/footprint/submit", String;
    Watch => "/footprint/watch", Progress;
    Cancel => "/footprint/cancel", ();
    Release => "/footprint/release", ();
    Poll => "/footprint/poll", Orders;
    Leave => "/footprint/leave", ();
    Fetch => "/footprint/fetch", ();
    Relay => "/footprint/relay", ();
}

pub fn encode(head: &impl Serialize, protobuf: &[u8]) -> serde_json::Result<Bytes> {
    let json = serde_json::to_vec(head)?;
    let mut message = Vec::with_capacity(8 + json.len() + protobuf.len());
    message.put_u64(json.len() as u64);
    message.extend(json);
    message.extend(protobuf);
    Ok(message.into())
}

pub(crate) fn decode<T: DeserializeOwned>(mut message: Bytes) -> anyhow::Result<(T, Bytes)> {
    let length = message.try_get_u64()? as usize;
    anyhow::ensure!(length <= message.len(), "the message is cut short");
    Ok((serde_json::from_slice(&message.split_to(length))?, message))
}

/// Asks for the executors and the jobs.
#[derive(Debug, Serialize, Deserialize)]
pub struct Survey;

#[derive(Debug, Serialize, Deserialize)]
pub struct Overview {
    pub version: String,
    pub executors: Vec<ExecutorView>,
    pub jobs: Vec<JobView>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ExecutorView {
    pub id: String,
    pub address: String,
    pub slots: usize,
    pub running_tasks: usize,
    pub memory_bytes: usize,
    pub seconds_since_poll: f64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct JobView {
    pub id: String,
    pub name: String,
    pub state: State,
    pub seconds: f64,
    pub stages: Vec<StageView>,
    /// These include the losses of its earlier submissions.
    pub losses: Vec<Loss>,
}

/// An executor that had worked for a job, and went away before the job's end.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Loss {
    pub address: String,
    pub departure: Departure,
    /// The job's tasks that it was running.
    pub tasks: Vec<Work>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Departure {
    Stopped,
    WentSilent,
}

/// What a task does, which is the same however often it is tried.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Work {
    pub stage: u32,
    /// This is the partition of its input.
    pub partition: u32,
}

impl fmt::Display for Loss {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let how = match self.departure {
            Departure::Stopped => "was stopped",
            Departure::WentSilent => "went silent",
        };
        write!(f, "{} {how}", self.address)
    }
}

impl fmt::Display for Work {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "partition {} of stage {}", self.partition, self.stage)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum State {
    Running,
    Succeeded,
    Failed(String),
    Cancelled(String),
    /// Through no fault of the job, so submitting it again may work.
    Lost(String),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct StageView {
    pub tasks: usize,
    pub running: usize,
    pub done: usize,
}

/// Starts a job. Its physical plan follows as protobuf.
#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Submit {
    pub name: String,
    pub settings: BTreeMap<String, String>,
    /// These are from earlier submissions of the same plan, and count toward its limit.
    pub losses: Vec<Loss>,
}

/// Asks how a job is doing, which also tells the scheduler that the submitter is alive.
#[derive(Debug, Serialize, Deserialize)]
pub struct Watch(pub String);

/// The reply to [`Watch`]. Once the job has succeeded, the locations of its results follow as protobuf.
#[derive(Debug, Serialize, Deserialize)]
pub struct Progress {
    /// `None` if the scheduler has restarted.
    pub job: Option<JobView>,
    pub slots: usize,
    pub totals: Option<Totals>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Totals {
    pub ledger: Ledger,
    pub result_rows: u64,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Cancel(pub String);

/// The submitter is done with the job, and its files may go.
#[derive(Debug, Serialize, Deserialize)]
pub struct Release(pub String);

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct TaskKey {
    pub job: String,
    pub stage: u32,
    pub attempt: u32,
    pub task: u32,
}

impl TaskKey {
    pub(crate) fn of_task(task: &TaskDefinition) -> Self {
        Self {
            job: task.job_id.clone(),
            stage: task.stage_id,
            attempt: task.stage_attempt_num,
            task: task.task_id,
        }
    }

    pub(crate) fn of_status(status: &TaskStatus) -> Self {
        Self {
            job: status.job_id.clone(),
            stage: status.stage_id,
            attempt: status.stage_attempt_num,
            task: status.task_id,
        }
    }

    /// Ballista's message that this task has that status.
    pub(crate) fn with_status(&self, status: task_status::Status) -> TaskStatus {
        TaskStatus {
            job_id: self.job.clone(),
            stage_id: self.stage,
            stage_attempt_num: self.attempt,
            task_id: self.task,
            status: Some(status),
            ..TaskStatus::default()
        }
    }
}

/// An executor's heartbeat. Ballista's request for work follows as protobuf.
#[derive(Debug, Serialize, Deserialize)]
pub struct Poll {
    pub executor: ExecutorView,
    pub running: Vec<TaskKey>,
    /// One for each status in that request, in its order.
    pub reports: Vec<Result<Report, String>>,
}

/// One shuffle partition of an earlier stage, as a task was given it.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct ShuffleInput {
    pub stage: u32,
    pub partition: usize,
    pub rows: u64,
    /// It is a join's build side, which every task of the stage reads whole.
    pub is_shared: bool,
}

/// What a task counted.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Report {
    pub ledger: Ledger,
    /// By shuffle partition.
    pub rows_written: BTreeMap<usize, u64>,
    pub inputs: Vec<ShuffleInput>,
    pub spills: u64,
    pub spilled_bytes: u64,
}

/// The reply to [`Poll`]. Ballista's new tasks follow as protobuf.
#[derive(Debug, Serialize, Deserialize)]
pub struct Orders {
    /// The input partition of each new task.
    pub partitions: Vec<u32>,
    pub stop: Vec<TaskKey>,
    /// The files of any other job may go.
    pub live_jobs: Vec<String>,
}

/// An executor is stopping.
#[derive(Debug, Serialize, Deserialize)]
pub struct Leave(pub String);

/// Asks an executor for one shuffle partition. The reply is a stream of Arrow batches.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Fetch {
    pub job: String,
    pub stage: usize,
    pub partition: usize,
    pub file: Option<u64>,
    pub is_sorted_by_partition: bool,
}

/// Asks the scheduler to pass on a [`Fetch`], so that a submitter need reach no executor.
#[derive(Debug, Serialize, Deserialize)]
pub struct Relay {
    /// This is an id, so the scheduler dials only its own executors.
    pub executor: String,
    pub fetch: Fetch,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_message_reads_back_with_its_protobuf() {
        let message = encode(&Watch("job".into()), b"plan").unwrap();
        let (Watch(job), protobuf) = decode(message).unwrap();
        assert_eq!((job.as_str(), &protobuf[..]), ("job", &b"plan"[..]));
    }

    #[test]
    fn a_message_that_is_cut_short_is_refused() {
        let message = encode(&Watch("job".into()), &[]).unwrap();
        for length in 0..message.len() {
            assert!(decode::<Watch>(message.slice(..length)).is_err(), "{length}");
        }
    }
}
