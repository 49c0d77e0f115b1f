//! Runs a step on its own thread, beside the operators that feed it.
//!
//! Both channels end with an explicit `None`, so that a side that dies is never taken for done.

use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, RecordBatch, RecordBatchOptions};
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::common::runtime::SpawnedTask;
use datafusion::error::Result;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use futures::{Stream, TryStreamExt, stream};
use tokio::sync::mpsc::{Receiver, Sender, channel};

use super::Step;
use crate::{Host, Ledger, failure};

const BATCHES_AHEAD: usize = 2;

type Message = Result<Option<RecordBatch>>;

pub(crate) struct Task {
    pub(crate) context: Arc<TaskContext>,
    pub(crate) host: Arc<Host>,
    pub(crate) schema: SchemaRef,
    input: Receiver<Message>,
    output: Sender<Message>,
}

impl Task {
    pub(crate) fn next(&mut self) -> Message {
        self.input.blocking_recv().unwrap_or_else(stopped)
    }

    pub(crate) fn send(&self, batch: RecordBatch) -> Result<()> {
        match batch.num_rows() {
            0 if self.output.is_closed() => stopped(),
            0 => Ok(()),
            _ => self.output.blocking_send(Ok(Some(batch))).or_else(|_| stopped()),
        }
    }

    pub(crate) fn send_columns(&self, columns: Vec<ArrayRef>, rows: usize) -> Result<()> {
        let options = RecordBatchOptions::new().with_row_count(Some(rows));
        self.send(RecordBatch::try_new_with_options(self.schema.clone(), columns, &options)?)
    }
}

fn stopped<T>() -> Result<T> {
    Err(failure("a part of the job stopped before its end"))
}

pub(super) fn start(
    step: Arc<Step>,
    schema: SchemaRef,
    mut batches: SendableRecordBatchStream,
    context: Arc<TaskContext>,
) -> Result<impl Stream<Item = Result<RecordBatch>>> {
    let (feed, input) = channel(BATCHES_AHEAD);
    let (output, results) = channel(BATCHES_AHEAD);
    let feeder = SpawnedTask::spawn(async move {
        loop {
            let message = batches.try_next().await;
            let is_last = !matches!(message, Ok(Some(_)));
            if feed.send(message).await.is_err() || is_last {
                return;
            }
        }
    });
    let mut task = Task { host: Host::of(&context)?, context, schema, input, output };
    std::thread::Builder::new().name(step.work().name().into()).spawn(move || {
        let end = step
            .work()
            .run(&mut task)
            .map(|ledger| task.host.ledger().merge(Ledger { finished: 1, ..ledger }));
        // Nobody is listening if the query was dropped.
        _ = task.output.blocking_send(end.map(|()| None));
    })?;
    Ok(stream::try_unfold((results, feeder), |(mut results, feeder)| async {
        Ok(results.recv().await.unwrap_or_else(stopped)?.map(|batch| (batch, (results, feeder))))
    }))
}
