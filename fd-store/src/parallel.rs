//! Many small waits on a disk or a store, made side by side.

use std::panic::resume_unwind;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::thread;

/// These threads mostly wait, so their number does not follow the number of cores.
const MAX_THREADS: usize = 16;

/// Does `work` on each item, and returns the results in the items' order.
///
/// After an error no more items are started. Those already started end before this returns.
pub fn in_parallel<T: Sync, R: Send, E: Send>(
    items: &[T],
    work: impl Fn(&T) -> Result<R, E> + Sync,
) -> Result<Vec<R>, E> {
    let next = AtomicUsize::new(0);
    let worker = || {
        let mut done = Vec::new();
        loop {
            let index = next.fetch_add(1, Relaxed);
            let Some(item) = items.get(index) else { return done };
            let result = work(item);
            if result.is_err() {
                next.store(items.len(), Relaxed);
            }
            done.push((index, result));
        }
    };
    let mut results = Vec::new();
    thread::scope(|scope| {
        let count = items.len().min(MAX_THREADS);
        let threads: Vec<_> = (0..count).map(|_| scope.spawn(worker)).collect();
        for thread in threads {
            results.extend(thread.join().unwrap_or_else(|panic| resume_unwind(panic)));
        }
    });
    results.sort_by_key(|(index, _)| *index);
    results.into_iter().map(|(_, result)| result).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn results_keep_the_order_of_the_items() {
        let items: Vec<u32> = (0..500).collect();
        assert_eq!(in_parallel(&items, |item| Ok::<_, ()>(*item)), Ok(items.clone()));
    }

    #[test]
    fn the_error_is_that_of_the_first_item_that_fails() {
        let items: Vec<u32> = (0..500).collect();
        assert_eq!(
            in_parallel(&items, |&item| if item < 40 { Ok(()) } else { Err(item) }),
            Err(40)
        );
    }
}
