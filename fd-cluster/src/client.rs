//! The submitter's side: sends a plan, watches it, fetches its results, and sends it again if the
//! cluster loses it.

use std::num::NonZeroUsize;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow, bail};
use async_trait::async_trait;
use ballista_core::serde::protobuf::SuccessfulJob;
use ballista_core::serde::scheduler::PartitionLocation;
use bytes::Bytes;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::prelude::SessionConfig;
use datafusion_proto::bytes::physical_plan_to_bytes_with_extension_codec;
use fd_settings::{Period, settings};
use fd_udfs::{Host, Ledger, Remote, Spool, failure, message};
use futures::TryStreamExt;
use itertools::Itertools;
use prost::Message;

use crate::codec::Codec;
use crate::link::{Address, CallError, Link, LinkSettings, Peer};
use crate::wire::{
    Call, Cancel, ExecutorView, JobView, Loss, Overview, Release, State, Submit, Survey, Totals,
    Watch,
};
use crate::{config, rewrite, shuffle};

const MAX_SUBMISSIONS: usize = 10;
const MIN_PAUSE: Duration = Duration::from_millis(10);
const MAX_PAUSE: Duration = Duration::from_millis(250);
const HEARTBEAT: Duration = Duration::from_secs(2);
/// An executor that is well polls several times in this long.
const SIGN_OF_LIFE_SECONDS: f64 = 0.5;

settings! {
    #[heading = "Cluster"]
    pub struct ClusterSettings {
        /// Run on this scheduler's cluster, not in this process
        #[setting(variable = "FD_SCHEDULER")]
        scheduler: Option<Address>,
        /// How long to wait for a scheduler that does not answer, or for an executor to join
        #[setting(variable = "FD_CLUSTER_WAIT")]
        cluster_wait: Period = Period::from_seconds(30),
        /// A job is cut up for the executors that it finds, so first wait up to --cluster-wait for this many
        #[setting(variable = "FD_WAIT_FOR_EXECUTORS")]
        wait_for_executors: NonZeroUsize = NonZeroUsize::MIN,
    }
    and {
        link: LinkSettings,
    }
}

/// Is told of a job's state each time that the scheduler is asked.
pub type Watcher = Box<dyn Fn(&JobView) + Send + Sync>;

#[derive(Clone, Copy, Debug)]
pub struct Capacity {
    pub slots: usize,
    /// Of the executor that has the least.
    pub memory_per_slot: usize,
}

pub struct Cluster {
    scheduler: Peer,
    wait: Duration,
    expected_executors: usize,
    job_name: String,
    watcher: Watcher,
    current_job: Mutex<Option<String>>,
}

enum Attempt {
    Done(Box<(Spool, Ledger)>),
    Lost(String),
}

/// The job succeeded, but its results did not all arrive.
struct Unfetched {
    /// This is the id of the one that has them.
    executor: String,
    cause: String,
}

impl Cluster {
    pub fn new(
        address: &Address,
        settings: &ClusterSettings,
        job_name: &str,
        watcher: Watcher,
    ) -> Result<Arc<Self>> {
        Ok(Arc::new(Self {
            scheduler: Link::new(&settings.link)?.peer(address)?,
            expected_executors: settings.wait_for_executors.get(),
            wait: settings.cluster_wait.duration(),
            job_name: job_name.into(),
            watcher,
            current_job: Mutex::default(),
        }))
    }

    pub async fn survey(&self) -> Result<Overview> {
        Ok(self.scheduler.call(&Survey, &[]).await?.0)
    }

    pub async fn cancel(&self, job: &str) -> Result<()> {
        self.scheduler.call(&Cancel(job.into()), &[]).await?;
        Ok(())
    }

    /// Waits for the executors that are expected, and then makes do with any.
    pub async fn capacity(&self) -> Result<Capacity> {
        let start = Instant::now();
        let executors = loop {
            let executors = self.call_with_retries(&Survey, &[]).await?.0.executors;
            if executors.len() >= self.expected_executors || start.elapsed() > self.wait {
                break executors;
            }
            tokio::time::sleep((start.elapsed() / 50).clamp(MAX_PAUSE / 5, MAX_PAUSE)).await;
        };
        let per_slot = |executor: &ExecutorView| executor.memory_bytes / executor.slots.max(1);
        let memory_per_slot =
            executors.iter().map(per_slot).min().ok_or_else(|| self.no_executors())?;
        if executors.len() < self.expected_executors {
            tracing::warn!(
                "going on with {} of {} executors, since no more joined in {} s (--cluster-wait)",
                executors.len(),
                self.expected_executors,
                self.wait.as_secs()
            );
        }
        let slots = executors.iter().map(|executor| executor.slots).sum();
        tracing::info!(executors = executors.len(), slots, "planning for the cluster");
        Ok(Capacity { slots, memory_per_slot })
    }

    /// Cancels the job in hand if it still runs, and lets its files go.
    pub async fn release(&self) {
        let job = self.current_job.lock().unwrap_or_else(PoisonError::into_inner).take();
        if let Some(job) = job {
            // If this is lost, the scheduler notices our silence.
            _ = tokio::time::timeout(HEARTBEAT, self.scheduler.call(&Release(job), &[])).await;
        }
    }

    fn no_executors(&self) -> anyhow::Error {
        anyhow!(
            "the scheduler at {} has had no executors for {} s (--cluster-wait)",
            self.scheduler.address,
            self.wait.as_secs()
        )
    }

    async fn call_with_retries<C: Call>(
        &self,
        call: &C,
        protobuf: &[u8],
    ) -> Result<(C::Reply, Bytes)> {
        let start = Instant::now();
        let mut has_warned = false;
        loop {
            match self.scheduler.call(call, protobuf).await {
                Err(CallError::Unreachable(cause)) if start.elapsed() > self.wait => {
                    bail!(
                        "no answer for {} s (--cluster-wait) from the scheduler at {cause}",
                        self.wait.as_secs()
                    )
                }
                Err(CallError::Unreachable(cause)) => {
                    if !has_warned {
                        has_warned = true;
                        tracing::warn!(
                            "waiting up to {} s for the scheduler at {cause}",
                            self.wait.as_secs()
                        );
                    }
                    tokio::time::sleep(MAX_PAUSE).await;
                }
                answer => return Ok(answer?),
            }
        }
    }

    /// It adds the executors that are lost to `submit`, for the next attempt.
    async fn attempt(
        &self,
        submit: &mut Submit,
        plan: &[u8],
        empty: impl Fn() -> Spool,
    ) -> Result<Attempt> {
        let (id, _) = self.call_with_retries(submit, plan).await?;
        *self.current_job.lock().unwrap_or_else(PoisonError::into_inner) = Some(id.clone());
        let start = Instant::now();
        let mut had_executors = start;
        let mut unfetched_since = None;
        loop {
            let (progress, results) = self.call_with_retries(&Watch(id.clone()), &[]).await?;
            let Some(job) = progress.job else {
                return Ok(Attempt::Lost("the scheduler restarted".into()));
            };
            (self.watcher)(&job);
            job.losses.iter().skip(submit.losses.len()).for_each(tell_of);
            submit.losses = job.losses;
            match job.state {
                State::Succeeded => {
                    let Some(totals) = progress.totals else {
                        return Ok(Attempt::Lost("its results were let go".into()));
                    };
                    let unfetched = match self.collect(&id, totals, results, empty()).await? {
                        Ok(attempt) => return Ok(attempt),
                        Err(unfetched) => unfetched,
                    };
                    let since = *unfetched_since.get_or_insert_with(Instant::now);
                    if !self.may_yet_fetch(&unfetched, since).await? {
                        return Ok(Attempt::Lost("an executor was lost with its results".into()));
                    }
                    tokio::time::sleep(MAX_PAUSE).await;
                }
                State::Failed(cause) => bail!(cause),
                State::Cancelled(by) => bail!("job {id} was cancelled {by}"),
                State::Lost(cause) => return Ok(Attempt::Lost(cause)),
                State::Running if progress.slots > 0 => had_executors = Instant::now(),
                State::Running if had_executors.elapsed() > self.wait => {
                    return Err(self.no_executors());
                }
                State::Running => {}
            }
            // A short job is asked often, so that waiting adds little to its time.
            tokio::time::sleep((start.elapsed() / 50).clamp(MIN_PAUSE, MAX_PAUSE)).await;
        }
    }

    /// Running the job again helps only if that executor is gone. One that is there, and stays out of
    /// reach, is an error.
    async fn may_yet_fetch(&self, unfetched: &Unfetched, since: Instant) -> Result<bool> {
        let executors = self.call_with_retries(&Survey, &[]).await?.0.executors;
        let Some(holder) = executors.iter().find(|executor| executor.id == unfetched.executor)
        else {
            return Ok(false);
        };
        if since.elapsed() > self.wait && holder.seconds_since_poll < SIGN_OF_LIFE_SECONDS {
            bail!(
                "the job's results could not be fetched for {} s (--cluster-wait): {}; the scheduler \
                 must be able to reach each executor's port",
                self.wait.as_secs(),
                unfetched.cause
            );
        }
        Ok(true)
    }

    async fn collect(
        &self,
        id: &str,
        totals: Totals,
        results: Bytes,
        mut rows: Spool,
    ) -> Result<Result<Attempt, Unfetched>> {
        let locations =
            SuccessfulJob::decode(results)?.partition_location.into_iter().map(TryInto::try_into);
        let locations: Vec<PartitionLocation> = locations.collect::<Result<_, _>>()?;
        let reader = shuffle::Reader::Submitter { scheduler: self.scheduler.clone() };
        let mut batches = reader.read(shuffle::newest(&locations));
        let mut heartbeat = tokio::time::interval(HEARTBEAT);
        loop {
            let next = tokio::select! {
                next = batches.try_next() => next,
                _ = heartbeat.tick() => {
                    self.send_heartbeat(id);
                    continue;
                }
            };
            match next {
                Ok(Some(batch)) => rows.push(batch).map_err(|error| anyhow!(message(&error)))?,
                Ok(None) => break,
                Err(error) => {
                    let (executor, cause) =
                        shuffle::loss_in(&error).ok_or_else(|| anyhow!(message(&error)))?;
                    return Ok(Err(Unfetched { executor: executor.into(), cause: cause.into() }));
                }
            }
        }
        if rows.rows() as u64 != totals.result_rows {
            return Ok(Ok(Attempt::Lost("some of its results were missing".into())));
        }
        Ok(Ok(Attempt::Done(Box::new((rows, totals.ledger)))))
    }

    /// Keeps the job's files alive, without holding up their download.
    fn send_heartbeat(&self, id: &str) {
        let scheduler = self.scheduler.clone();
        let watch = Watch(id.into());
        tokio::spawn(async move { scheduler.call(&watch, &[]).await.is_ok() });
    }
}

fn tell_of(loss: &Loss) {
    if loss.tasks.is_empty() {
        tracing::warn!("lost an executor: {loss}");
    } else {
        tracing::warn!("lost an executor: {loss} while it ran {}", loss.tasks.iter().join(" and "));
    }
}

#[async_trait]
impl Remote for Cluster {
    async fn run(
        &self,
        plan: Arc<dyn ExecutionPlan>,
        config: &SessionConfig,
        host: &Host,
    ) -> datafusion::error::Result<(Spool, Ledger)> {
        let schema = plan.schema();
        let plan = rewrite::for_cluster(plan)?;
        let bytes = physical_plan_to_bytes_with_extension_codec(plan, &Codec::for_jobs())?;
        let settings = config::to_texts(config);
        let mut submit = Submit { name: self.job_name.clone(), settings, losses: Vec::new() };
        let mut submissions = 0;
        loop {
            let attempt = self.attempt(&mut submit, &bytes, || host.spool(schema.clone())).await;
            self.release().await;
            submissions += 1;
            match attempt.map_err(failure)? {
                Attempt::Done(results) => return Ok(*results),
                Attempt::Lost(cause) if submissions < MAX_SUBMISSIONS => {
                    tracing::warn!("submitting the job again: {cause}")
                }
                Attempt::Lost(cause) => {
                    return Err(failure(format!(
                        "the cluster lost the job {submissions} times; the last time, {cause}"
                    )));
                }
            }
        }
    }
}
