//! Runs blocking work on its own thread, beside the asynchronous operators that feed it.
//!
//! Both channels end with an explicit `None`, so that a side that dies is never taken for done.

use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, RecordBatch, RecordBatchOptions};
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::common::runtime::SpawnedTask;
use datafusion::error::Result;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use futures::{Stream, TryStreamExt, stream};
use tokio::runtime::Handle;
use tokio::sync::mpsc::{Receiver, Sender, channel};

use crate::error::failure;
use crate::host::Host;
use crate::sql::STACK_BYTES;

const BATCHES_AHEAD: usize = 2;

type Message = Result<Option<RecordBatch>>;

/// One partition of a step, as its thread sees it.
pub(crate) struct Task {
    pub(crate) context: Arc<TaskContext>,
    pub(crate) host: Arc<Host>,
    pub(crate) runtime: Handle,
    /// The schema of the batches that the task sends.
    pub(crate) schema: SchemaRef,
    input: Receiver<Message>,
    output: Sender<Message>,
}

impl Task {
    /// The next batch of its input; `None` at the end.
    pub(crate) fn next(&mut self) -> Message {
        self.input.blocking_recv().unwrap_or_else(stopped)
    }

    /// Fails once nobody is reading, which is how a step learns to stop.
    pub(crate) fn send(&self, batch: RecordBatch) -> Result<()> {
        if batch.num_rows() > 0 {
            return self.output.blocking_send(Ok(Some(batch))).or_else(|_| stopped());
        }
        self.check_wanted()
    }

    /// Long work that sends nothing calls this now and then.
    pub(crate) fn check_wanted(&self) -> Result<()> {
        if self.output.is_closed() { stopped() } else { Ok(()) }
    }

    pub(crate) fn send_columns(&self, columns: Vec<ArrayRef>, rows: usize) -> Result<()> {
        let options = RecordBatchOptions::new().with_row_count(Some(rows));
        self.send(RecordBatch::try_new_with_options(self.schema.clone(), columns, &options)?)
    }
}

fn stopped<T>() -> Result<T> {
    Err(failure("a part of the job stopped before its end"))
}

/// Starts `work` on a thread called `name`, and gives the batches that it sends.
pub(super) fn start(
    name: &str,
    schema: SchemaRef,
    mut batches: SendableRecordBatchStream,
    context: Arc<TaskContext>,
    work: impl FnOnce(&mut Task) -> Result<()> + Send + 'static,
) -> Result<impl Stream<Item = Result<RecordBatch>> + 'static> {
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
    let mut task = Task {
        host: Host::of(&context)?,
        runtime: Handle::current(),
        context,
        schema,
        input,
        output,
    };
    std::thread::Builder::new().name(name.into()).stack_size(STACK_BYTES).spawn(move || {
        let end = work(&mut task).map(|()| None);
        // Nobody is listening if the query was dropped.
        _ = task.output.blocking_send(end);
    })?;
    // The stream owns the feeder, so that dropping it stops the operators below too.
    Ok(stream::try_unfold((results, feeder), |(mut results, feeder)| async {
        let batch = results.recv().await.unwrap_or_else(stopped)?;
        Ok(batch.map(|batch| (batch, (results, feeder))))
    }))
}
