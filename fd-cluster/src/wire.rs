//! The calls between submitter, scheduler and executors. A message is a length, that many bytes of
//! JSON, and then any of Ballista's protobuf.

use std::collections::BTreeMap;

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
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct JobView {
    pub id: String,
    pub name: String,
    pub state: State,
    pub seconds: f64,
    pub stages: Vec<StageView>,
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

/// With a physical plan.
#[derive(Debug, Serialize, Deserialize)]
pub struct Submit {
    pub name: String,
    pub settings: BTreeMap<String, String>,
}

/// Also tells the scheduler that the submitter is alive.
#[derive(Debug, Serialize, Deserialize)]
pub struct Watch(pub String);

/// Once the job has succeeded, with the locations of its results.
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

/// With Ballista's request for work.
#[derive(Debug, Serialize, Deserialize)]
pub struct Poll {
    pub executor: ExecutorView,
    pub running: Vec<TaskKey>,
    /// One for each status in that request, in its order.
    pub reports: Vec<Result<Report, String>>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Report {
    pub ledger: Ledger,
    pub rows_written: u64,
    /// By the stage that wrote them.
    pub rows_offered: BTreeMap<u32, u64>,
    pub spills: u64,
    pub spilled_bytes: u64,
}

/// With Ballista's new tasks.
#[derive(Debug, Serialize, Deserialize)]
pub struct Orders {
    /// The input partition of each new task.
    pub partitions: Vec<u32>,
    pub stop: Vec<TaskKey>,
    /// The files of any other job may go.
    pub live_jobs: Vec<String>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Leave(pub String);

/// The reply is a stream of Arrow batches.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Fetch {
    pub job: String,
    pub stage: usize,
    pub partition: usize,
    pub file: Option<u64>,
    pub is_sorted_by_partition: bool,
}
