//! Reading what tasks wrote.
//!
//! When Ballista runs a stage again it keeps the locations that the first attempt published, so the
//! same rows can be offered twice. Each file's id therefore says which input it was made from, and
//! only the newest file of an input is read. Blocks are streamed, and their rows are counted.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use anyhow::{Context, ensure};
use arrow_flight::flight_service_server::FlightService;
use ballista_core::client::BlockDataStream;
use ballista_core::error::BallistaError;
use ballista_core::serde::protobuf;
use ballista_core::serde::scheduler::{Action, PartitionLocation, ShuffleFileKind, ShuffleLayout};
use ballista_executor::flight_service::BallistaFlightService;
use bytes::Bytes;
use datafusion::arrow::array::RecordBatch;
use datafusion::error::{DataFusionError, Result};
use fd_udfs::failure;
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};
use prost::Message;

use crate::link::{Address, Link, MAX_SILENCE, Peer};
use crate::wire::{Fetch, Relay, TaskKey};

const INPUT_SHIFT: u32 = 40;
const ATTEMPT_SHIFT: u32 = 26;
const BLOCKS_AHEAD: usize = 4;

/// The input, the attempt and the task, from the highest bits down. So later tasks of one input get
/// larger ids.
pub(crate) fn file_id(input_partition: u32, task: &TaskKey) -> u64 {
    u64::from(input_partition) << INPUT_SHIFT
        | u64::from(task.attempt) << ATTEMPT_SHIFT
        | u64::from(task.task)
}

/// For each shuffle partition, the latest file from each input.
pub(crate) fn newest(locations: &[PartitionLocation]) -> Vec<PartitionLocation> {
    let mut by_age: Vec<_> = locations.iter().collect();
    by_age.sort_by_key(|location| location.file_id);
    let block = |location: &PartitionLocation| {
        (location.partition_id.partition_id, location.file_id.map(|id| id >> INPUT_SHIFT))
    };
    let newest: BTreeMap<_, _> =
        by_age.into_iter().map(|location| (block(location), location)).collect();
    newest.into_values().cloned().collect()
}

pub(crate) fn rows(location: &PartitionLocation) -> u64 {
    let counts: protobuf::PartitionStats = location.partition_stats.into();
    counts.num_rows.max(0).cast_unsigned()
}

/// An executor's own shuffle files.
pub(crate) struct Files {
    pub(crate) executor: String,
    pub(crate) folder: String,
}

impl Files {
    pub(crate) async fn open(
        &self,
        fetch: Fetch,
    ) -> anyhow::Result<BoxStream<'static, Result<Bytes>>> {
        // The only part of the path that is not a number.
        ensure!(
            !fetch.job.is_empty() && fetch.job.bytes().all(|byte| byte.is_ascii_alphanumeric()),
            "that is not a job's id"
        );
        let action: protobuf::Action = Action::FetchPartition {
            job_id: fetch.job.into(),
            stage_id: fetch.stage,
            partition_id: fetch.partition,
            host: String::new(),
            port: 0,
            file_id: fetch.file,
            layout: if fetch.is_sorted_by_partition {
                ShuffleLayout::Sort
            } else {
                ShuffleLayout::Passthrough
            },
            file_kind: ShuffleFileKind::Data,
            byte_ranges: Vec::new(),
        }
        .try_into()?;
        let request = tonic::Request::new(arrow_flight::Action::new(
            "IO_BLOCK_TRANSPORT",
            action.encode_to_vec(),
        ));
        let blocks = BallistaFlightService::new(self.folder.clone())
            .do_action(request)
            .await
            .ok()
            .context("no such shuffle file")?;
        Ok(blocks.into_inner().map_ok(|block| block.body).map_err(failure).boxed())
    }
}

#[derive(Clone)]
pub(crate) enum Reader {
    /// An executor has some of the files, and dials the others that it needs.
    Executor {
        link: Link,
        own: Arc<Files>,
    },
    Submitter {
        scheduler: Peer,
    },
}

enum Source {
    Own(Arc<Files>),
    Holder(Peer),
    Scheduler(Peer),
}

impl Reader {
    /// Any failure says whose file is lost, which makes the scheduler have it written again.
    pub(crate) fn read(
        &self,
        locations: Vec<PartitionLocation>,
    ) -> BoxStream<'static, Result<RecordBatch>> {
        let reader = self.clone();
        let mut peers = HashMap::new();
        let opened = stream::iter(locations).map(move |location| {
            let source = reader.source(&location, &mut peers);
            async move {
                let bytes =
                    open(source?, &location).await.map_err(|cause| lost(&location, &cause))?;
                Ok::<_, DataFusionError>(counted(bytes, location))
            }
        });
        opened.buffered(BLOCKS_AHEAD).try_flatten().boxed()
    }

    fn source(
        &self,
        location: &PartitionLocation,
        peers: &mut HashMap<Address, Peer>,
    ) -> Result<Source> {
        let holder = &location.executor_meta;
        let link = match self {
            Self::Submitter { scheduler } => return Ok(Source::Scheduler(scheduler.clone())),
            Self::Executor { own, .. } if own.executor == holder.id => {
                return Ok(Source::Own(own.clone()));
            }
            Self::Executor { link, .. } => link,
        };
        let address = Address { host: holder.host.clone(), port: holder.port };
        if !peers.contains_key(&address) {
            peers.insert(address.clone(), link.peer(&address).map_err(failure)?);
        }
        Ok(Source::Holder(peers[&address].clone()))
    }
}

async fn open(
    source: Source,
    location: &PartitionLocation,
) -> anyhow::Result<BoxStream<'static, Result<Bytes>>> {
    let fetch = Fetch {
        job: location.partition_id.job_id.to_string(),
        stage: location.partition_id.stage_id,
        partition: location.partition_id.partition_id,
        file: location.file_id,
        is_sorted_by_partition: location.is_sort_shuffle,
    };
    let body = match source {
        Source::Own(files) => return files.open(fetch).await,
        Source::Holder(holder) => holder.stream(&fetch, &[]).await?,
        Source::Scheduler(scheduler) => {
            let executor = location.executor_meta.id.clone();
            scheduler.stream(&Relay { executor, fetch }, &[]).await?
        }
    };
    let chunks = stream::try_unfold(body.into_data_stream(), |mut body| async {
        let chunk = tokio::time::timeout(MAX_SILENCE, body.try_next())
            .await
            .map_err(failure)?
            .map_err(failure)?;
        Ok(chunk.map(|chunk| (chunk, body)))
    });
    Ok(chunks.boxed())
}

/// Decodes a block, and fails unless it has exactly the rows that its writer counted.
fn counted(
    bytes: BoxStream<'static, Result<Bytes>>,
    location: PartitionLocation,
) -> BoxStream<'static, Result<RecordBatch>> {
    let batches = stream::once(BlockDataStream::try_new(bytes)).try_flatten().boxed();
    let checked =
        stream::try_unfold((batches, rows(&location)), |(mut batches, left)| async move {
            match batches.try_next().await? {
                Some(batch) if batch.num_rows() as u64 <= left => {
                    Ok(Some((batch.clone(), (batches, left - batch.num_rows() as u64))))
                }
                None if left == 0 => Ok(None),
                _ => Err(failure("a shuffle file does not have the rows that were written to it")),
            }
        });
    checked.map_err(move |error| lost(&location, &error)).boxed()
}

fn lost(location: &PartitionLocation, cause: &dyn std::fmt::Display) -> DataFusionError {
    let executor = location.executor_meta.id.clone();
    let id = &location.partition_id;
    BallistaError::FetchFailed(executor, id.stage_id, id.partition_id, cause.to_string())
        .into_datafusion()
}

/// The id of the executor whose file a [`Reader`] failed to read, and why it failed.
pub(crate) fn loss_in(error: &DataFusionError) -> Option<(&str, &str)> {
    let DataFusionError::External(error) = error else { return None };
    match error.downcast_ref()? {
        BallistaError::FetchFailed(executor, _, _, cause) => Some((executor, cause)),
        _ => None,
    }
}

#[test]
fn a_files_id_orders_the_attempts_at_one_input() {
    let id = |input, attempt, task| {
        file_id(input, &TaskKey { job: "j".into(), stage: 1, attempt, task })
    };
    assert!(id(3, 0, 9) < id(3, 0, 10));
    assert!(id(3, 0, 10) < id(3, 1, 0));
    assert_eq!(id(3, 100, 4095) >> INPUT_SHIFT, 3);
}
