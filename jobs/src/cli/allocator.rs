//! mimalloc, set to keep within the memory limit.

use libmimalloc_sys::{mi_option_set, mi_option_t};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// `mi_option_purge_delay`, which the bindings do not name.
const PURGE_DELAY: mi_option_t = 15;

/// By default, freed memory stays resident for a second, in which a job can free hundreds of megabytes
/// and take as many again. It must be called before a second thread starts.
#[expect(unsafe_code, reason = "mimalloc has no safe way to set an option")]
pub(super) fn return_freed_memory_soon() {
    // SAFETY: it writes one number in a table, which no other thread is reading.
    unsafe { mi_option_set(PURGE_DELAY, 10) };
}

#[test]
#[expect(unsafe_code)]
fn the_option_is_the_one_that_defaults_to_a_second() {
    // SAFETY: no test sets an option.
    assert_eq!(unsafe { libmimalloc_sys::mi_option_get(PURGE_DELAY) }, 1000);
}
