//! A limit on the work folder that its disk does not enforce. An `emptyDir` takes every write, and
//! its pod is then evicted.

use std::sync::Arc;
use std::time::{Duration, Instant};

use bytesize::ByteSize;
use datafusion::error::Result;
use fd_store::Scratch;
use fd_udfs::failure;

/// The rest is for what is written between two looks.
const USABLE_TENTHS: u64 = 9;
const MIN_PAUSE: Duration = Duration::from_millis(100);
/// A look at many files takes a while, so the pause after it is this many times as long.
const PAUSE_PER_LOOK: u32 = 50;

pub(super) struct ScratchLimit {
    scratch: Arc<Scratch>,
    room: ByteSize,
}

impl ScratchLimit {
    pub(super) fn new(scratch: Arc<Scratch>, room: ByteSize) -> Self {
        Self { scratch, room }
    }

    /// Drops the work, and fails, once the folder is too full. What other tasks wrote counts too.
    pub(super) async fn enforce<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        let mut work = std::pin::pin!(work);
        let mut pause = MIN_PAUSE;
        loop {
            let ended = tokio::time::timeout(pause, &mut work).await.ok().transpose()?;
            let start = Instant::now();
            self.check().await?;
            if let Some(done) = ended {
                return Ok(done);
            }
            pause = MIN_PAUSE.max(start.elapsed() * PAUSE_PER_LOOK);
        }
    }

    async fn check(&self) -> Result<()> {
        let scratch = self.scratch.clone();
        let used =
            tokio::task::spawn_blocking(move || scratch.used_bytes()).await.map_err(failure)?;
        if used <= self.room.0 / 10 * USABLE_TENTHS {
            return Ok(());
        }
        Err(failure(format!(
            "an executor's scratch space is full: it holds {}, and may use {USABLE_TENTHS}0% of its \
             --scratch-limit of {}; give the executors more, or add executors",
            ByteSize(used),
            self.room
        )))
    }
}
