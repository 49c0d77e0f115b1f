//! The async runtime on which requests to stores run, so that callers need none.

use std::sync::{LazyLock, mpsc};

use tokio::runtime::{Builder, Runtime};

use crate::error::Cause;

pub(super) static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| {
    let runtime = Builder::new_multi_thread().thread_name("stores").enable_all().build();
    runtime.expect("threads can be started")
});

/// Blocks until the work is done. Unlike `Runtime::block_on`, it works inside another runtime.
pub(super) fn wait_for<T: Send + 'static>(
    work: impl Future<Output = Result<T, Cause>> + Send + 'static,
) -> Result<T, Cause> {
    let (sender, receiver) = mpsc::channel();
    RUNTIME.spawn(async move { sender.send(work.await).is_ok() });
    receiver.recv().map_err(|_| Cause::other("the request stopped"))?
}
