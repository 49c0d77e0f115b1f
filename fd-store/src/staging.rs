//! Results wait here until all of them are complete.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use tempfile::TempDir;

use crate::error::At;
use crate::{Cause, Location, StoreError};

pub(crate) const STAGING_PREFIX: &str = "_staging-";

#[derive(Debug)]
pub(crate) struct Staging {
    folder: TempDir,
    /// Each target, and the file that will become it.
    pub(crate) files: BTreeMap<Location, PathBuf>,
}

impl Staging {
    pub(crate) fn new(parent: &Path) -> Result<Self, StoreError> {
        let folder = tempfile::Builder::new()
            .prefix(STAGING_PREFIX)
            .tempdir_in(parent)
            .at(&parent.display())?;
        Ok(Self { folder, files: BTreeMap::new() })
    }

    pub(crate) fn create(&mut self, target: Location) -> Result<File, StoreError> {
        if self.files.contains_key(&target) {
            return Err(Cause::other("two results have this name").at(&target));
        }
        let path = self.folder.path().join(self.files.len().to_string());
        let file = fs::File::create_new(&path).at(&target)?;
        self.files.insert(target, path);
        Ok(file)
    }
}

/// For work that waits on a disk or a store. It stops at the first error.
pub fn in_parallel<T: Sync, R: Send, E: Send>(
    items: &[T],
    work: impl Fn(&T) -> Result<R, E> + Sync,
) -> Result<Vec<R>, E> {
    const THREADS: usize = 16;
    let next = AtomicUsize::new(0);
    let worker = || {
        let places = std::iter::repeat_with(|| next.fetch_add(1, Relaxed))
            .take_while(|place| *place < items.len());
        let done = places.map(|place| {
            (place, work(&items[place]).inspect_err(|_| next.store(items.len(), Relaxed)))
        });
        done.collect::<Vec<_>>()
    };
    let mut results: Vec<_> = std::thread::scope(|scope| {
        let threads: Vec<_> = (0..THREADS.min(items.len())).map(|_| scope.spawn(worker)).collect();
        threads
            .into_iter()
            .flat_map(|thread| {
                thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
            })
            .collect()
    });
    results.sort_by_key(|(place, _)| *place);
    results.into_iter().map(|(_, result)| result).collect()
}
