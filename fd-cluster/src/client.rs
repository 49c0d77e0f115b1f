//! The submitter's side: sends a plan, watches it, fetches its results, and sends it again if the
//! cluster loses it.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow, bail};
use async_trait::async_trait;
use ballista_core::serde::protobuf::SuccessfulJob;
use ballista_core::serde::scheduler::PartitionLocation;
use bytes::Bytes;
use clap::Args;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::prelude::SessionConfig;
use datafusion_proto::bytes::physical_plan_to_bytes_with_extension_codec;
use fd_udfs::{Codec, Host, Ledger, Remote, Spool, failure, message};
use futures::TryStreamExt;
use prost::Message;

use crate::link::{CallError, Link, Peer};
use crate::wire::{Call, Cancel, JobView, Overview, Release, State, Submit, Survey, Totals, Watch};
use crate::{Address, LinkSettings, shuffle};

const MOST_SUBMISSIONS: usize = 10;
const LONGEST_PAUSE: Duration = Duration::from_millis(250);

#[derive(Clone, Debug, Default, Args)]
#[command(next_help_heading = "Cluster")]
pub struct ClusterSettings {
    /// Run on this scheduler's cluster, not in this process
    #[arg(long, env = "FD_SCHEDULER", value_name = "HOST:PORT")]
    pub scheduler: Option<Address>,
    /// How long to wait for a scheduler that does not answer, or for an executor to join
    #[arg(long, env = "FD_CLUSTER_WAIT", value_name = "PERIOD", default_value = "30s", value_parser = fd_logs::seconds)]
    pub cluster_wait: u64,
    #[command(flatten)]
    pub link: LinkSettings,
}

pub type Watcher = Box<dyn Fn(&JobView) + Send + Sync>;

pub struct Cluster {
    link: Link,
    scheduler: Peer,
    wait: Duration,
    job_name: String,
    watcher: Watcher,
    current_job: Mutex<Option<String>>,
}

enum Attempt {
    Done(Box<(Spool, Ledger)>),
    Lost(String),
}

impl Cluster {
    pub fn new(
        address: &Address,
        settings: &ClusterSettings,
        job_name: &str,
        watcher: Watcher,
    ) -> Result<Arc<Self>> {
        let link = Link::new(&settings.link)?;
        let (scheduler, wait) = (link.peer(address)?, Duration::from_secs(settings.cluster_wait));
        Ok(Arc::new(Self {
            link,
            scheduler,
            wait,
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

    /// Waits for an executor. Returns the slots, and the least memory that one has.
    pub async fn capacity(&self) -> Result<(usize, usize)> {
        let start = Instant::now();
        loop {
            let executors = self.patiently(&Survey, &[]).await?.0.executors;
            if let Some(least) =
                executors.iter().map(|executor| executor.memory_bytes / executor.slots.max(1)).min()
            {
                return Ok((executors.iter().map(|executor| executor.slots).sum(), least));
            }
            self.check_wait_for_executors(start)?;
            tokio::time::sleep(LONGEST_PAUSE / 5).await;
        }
    }

    /// Cancels the job in hand if it still runs, and lets its files go.
    pub async fn release(&self) {
        let job = self.current_job.lock().unwrap_or_else(PoisonError::into_inner).take();
        if let Some(job) = job {
            // If this is lost, the scheduler notices our silence.
            _ = tokio::time::timeout(
                Duration::from_secs(2),
                self.scheduler.call(&Release(job), &[]),
            )
            .await;
        }
    }

    fn check_wait_for_executors(&self, since: Instant) -> Result<()> {
        if since.elapsed() > self.wait {
            bail!(
                "the scheduler at {} has had no executors for {} s (--cluster-wait)",
                self.scheduler.address,
                self.wait.as_secs()
            );
        }
        Ok(())
    }

    async fn patiently<C: Call>(&self, call: &C, protobuf: &[u8]) -> Result<(C::Reply, Bytes)> {
        let (start, mut has_warned) = (Instant::now(), false);
        loop {
            match self.scheduler.call(call, protobuf).await {
                Err(CallError::Unreachable(cause)) if start.elapsed() > self.wait => {
                    bail!(
                        "no answer for {} s (--cluster-wait) from the scheduler at {cause}",
                        self.wait.as_secs()
                    )
                }
                Err(CallError::Unreachable(cause)) => {
                    if !std::mem::replace(&mut has_warned, true) {
                        tracing::warn!(
                            "waiting up to {} s for the scheduler at {cause}",
                            self.wait.as_secs()
                        );
                    }
                    tokio::time::sleep(LONGEST_PAUSE).await;
                }
                answer => return Ok(answer?),
            }
        }
    }

    async fn attempt(&self, submit: &Submit, plan: &[u8], empty: Spool) -> Result<Attempt> {
        let (id, _) = self.patiently(submit, plan).await?;
        *self.current_job.lock().unwrap_or_else(PoisonError::into_inner) = Some(id.clone());
        let (start, mut had_executors) = (Instant::now(), Instant::now());
        loop {
            let (progress, results) = self.patiently(&Watch(id.clone()), &[]).await?;
            let Some(job) = progress.job else {
                return Ok(Attempt::Lost("the scheduler restarted".into()));
            };
            (self.watcher)(&job);
            match (job.state, progress.totals) {
                (State::Succeeded, Some(totals)) => {
                    return self.collect(&id, totals, results, empty).await;
                }
                (State::Failed(cause), _) => bail!(cause),
                (State::Cancelled(by), _) => bail!("job {id} was cancelled {by}"),
                (State::Lost(cause), _) => return Ok(Attempt::Lost(cause)),
                _ if progress.slots > 0 => had_executors = Instant::now(),
                _ => self.check_wait_for_executors(had_executors)?,
            }
            tokio::time::sleep(
                (start.elapsed() / 50).clamp(Duration::from_millis(10), LONGEST_PAUSE),
            )
            .await;
        }
    }

    async fn collect(
        &self,
        id: &str,
        totals: Totals,
        results: Bytes,
        mut rows: Spool,
    ) -> Result<Attempt> {
        let locations =
            SuccessfulJob::decode(results)?.partition_location.into_iter().map(TryInto::try_into);
        let locations: Vec<PartitionLocation> = locations.collect::<Result<_, _>>()?;
        let mut batches = shuffle::Reader { link: self.link.clone(), own: None }
            .read(shuffle::newest(&locations));
        let mut heartbeat = tokio::time::interval(Duration::from_secs(2));
        loop {
            tokio::select! {
                batch = batches.try_next() => match batch {
                    Ok(Some(batch)) => rows.push(batch).map_err(|error| anyhow!(message(&error)))?,
                    Ok(None) if rows.rows() as u64 == totals.result_rows => return Ok(Attempt::Done(Box::new((rows, totals.ledger)))),
                    Ok(None) => return Ok(Attempt::Lost("some of its results were missing".into())),
                    Err(error) => return Ok(Attempt::Lost(format!("its results could not be fetched: {}", message(&error)))),
                },
                _ = heartbeat.tick() => {
                    let (scheduler, watch) = (self.scheduler.clone(), Watch(id.into()));
                    tokio::spawn(async move { scheduler.call(&watch, &[]).await.is_ok() });
                }
            }
        }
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
        let bytes = physical_plan_to_bytes_with_extension_codec(
            crate::rewrite::made_safe(plan)?,
            &Codec::for_jobs(),
        )?;
        let settings = config
            .options()
            .entries()
            .into_iter()
            .filter_map(|entry| Some((entry.key, entry.value?)));
        let submit = Submit { name: self.job_name.clone(), settings: settings.collect() };
        let mut submissions = 0;
        loop {
            let attempt = self.attempt(&submit, &bytes, host.spool(schema.clone())).await;
            self.release().await;
            submissions += 1;
            match attempt.map_err(failure)? {
                Attempt::Done(results) => return Ok(*results),
                Attempt::Lost(cause) if submissions < MOST_SUBMISSIONS => {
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
