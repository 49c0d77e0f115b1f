//! mimalloc, kept within the memory limit.

use std::thread;
use std::time::Duration;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// How long mimalloc keeps freed memory resident by itself.
const PURGE_DELAY: Duration = Duration::from_secs(1);
/// A job can free this many bytes a second, and take as many again elsewhere.
const CHURN: f64 = 4e9;
/// Freed memory may add this share to the limit.
const SHARE_OF_LIMIT: f64 = 0.25;

/// Memory that is given back must be faulted in again, so the higher the limit, the longer that waits.
pub(super) fn return_freed_memory_for(limit: usize) {
    let period = Duration::from_secs_f64(SHARE_OF_LIMIT * limit as f64 / CHURN);
    if period < PURGE_DELAY {
        thread::spawn(move || {
            loop {
                thread::sleep(period.max(Duration::from_millis(10)));
                return_freed_memory();
            }
        });
    }
}

#[expect(unsafe_code, reason = "mimalloc has no safe way to ask for this")]
fn return_freed_memory() {
    // SAFETY: they take no pointer, and any thread may call them at any time.
    unsafe {
        // A thread that has no heap yet would collect nothing.
        libmimalloc_sys::mi_thread_init();
        libmimalloc_sys::mi_collect(true);
    }
}
