//! A commit in a bucket, which has no rename. Ceph cannot copy an encrypted object either, so the steps
//! that destroy something come last, and a rollback uploads copies that were saved beforehand.
//!
//! 1. Download a copy of each old object.
//! 2. Upload the largest file that will overwrite one as a probe, and delete that.
//! 3. Write the journal.
//! 4. Upload the files that have new names, then those that overwrite, then the record.
//! 5. Delete the old objects that were not overwritten.
//! 6. Remove the journal.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use super::plan::{Plan, rollback_failed};
use crate::error::{At, Cause, StoreError};
use crate::folder::{Folder, INCOMPLETE};
use crate::location::{Location, StoredFile};
use crate::lock::Lock;
use crate::parallel::in_parallel;
use crate::staging::Staging;
use crate::storage::Storage;

/// An upload holds its whole file in memory, so files go side by side only up to this much in all.
const MAX_BYTES_IN_FLIGHT: u64 = 32 << 20;

/// Uploads a small object under the output key, and deletes it. The caller holds the lease.
pub(super) fn probe(storage: &Storage, probe: &Location) -> Result<(), Cause> {
    match storage.put_object(probe, "probe\n".into()).map_err(|error| error.cause) {
        Ok(()) => storage.delete(probe).map_err(|error| error.cause),
        // The lease was written with the same credentials, and differs only in being plain.
        Err(Cause::AccessDenied(_)) if probe.key_index().is_some() => Err(Cause::EncryptionRefused),
        Err(cause) => Err(cause),
    }
}

pub(super) struct Bucket<'a> {
    pub(super) storage: &'a Storage,
    pub(super) lock: &'a Lock,
    pub(super) folder: &'a Location,
}

/// An old object, and the local copy from which it can be put back.
struct Backup<'a> {
    old: &'a StoredFile,
    /// `None` if the object cannot be read, as when its key is lost.
    copy: Option<PathBuf>,
}

impl Bucket<'_> {
    /// `probe` is a free name under the output key.
    pub(super) fn apply(
        &self,
        staging: &Staging,
        plan: &Plan,
        probe: &Location,
    ) -> Result<(), StoreError> {
        let old: Vec<_> = plan.old.iter().enumerate().collect();
        let backups = in_parallel(&old, |&(index, old)| {
            let copy = self.save(old, staging.spare_path(&format!("old-{index}")))?;
            Ok::<_, StoreError>(Backup { old, copy })
        })?;
        self.rehearse(plan, probe)?;
        let Err(error) = self.replace(plan) else { return self.delete(&self.journal()) };
        match self.roll_back(plan, &backups) {
            Ok(()) => Err(error),
            Err(rollback) => Err(rollback_failed(error, rollback)),
        }
    }

    fn save(&self, old: &StoredFile, copy: PathBuf) -> Result<Option<PathBuf>, StoreError> {
        let download = || {
            let mut file = File::create(&copy).map_err(Cause::Io).at(&copy.display())?;
            io::copy(&mut self.storage.open(old)?, &mut file).at(&old.location)
        };
        let Err(error) = download() else { return Ok(Some(copy)) };
        // An object that nobody here can read must not make its folder impossible to replace.
        let is_unreadable = matches!(
            error.cause,
            Cause::Setup(_)
                | Cause::WrongKey { .. }
                | Cause::KeyRequired
                | Cause::Archived
                | Cause::AccessDenied(_)
        );
        if is_unreadable { Ok(None) } else { Err(error) }
    }

    /// Shows that the store takes the largest upload that will overwrite an old object.
    fn rehearse(&self, plan: &Plan, probe: &Location) -> Result<(), StoreError> {
        let old = plan.old_locations();
        let overwriting = plan.new_files().filter(|file| old.contains(&file.target));
        let Some(largest) = overwriting.max_by_key(|file| size_of_file(&file.staged)) else {
            return Ok(());
        };
        self.upload(probe, &largest.staged).map_err(|error| error.cause.at(&largest.target))?;
        self.delete(probe)
    }

    fn replace(&self, plan: &Plan) -> Result<(), StoreError> {
        self.put(&self.journal(), plan.journal.clone())?;
        let old = plan.old_locations();
        let (overwriting, fresh): (Vec<_>, Vec<_>) =
            plan.files.iter().partition(|file| old.contains(&file.target));
        for batch in [fresh, overwriting, plan.record.iter().collect()] {
            within_memory(
                &batch,
                |file| size_of_file(&file.staged),
                |file| self.upload(&file.target, &file.staged),
            )?;
        }

        let new: HashSet<_> = plan.new_files().map(|file| &file.target).collect();
        let stale: Vec<_> = old.difference(&new).collect();
        in_parallel(&stale, |location| self.delete(location)).map(drop)
    }

    /// A request that failed may still have landed, so a listing decides what there is to undo.
    fn roll_back(&self, plan: &Plan, backups: &[Backup<'_>]) -> Result<(), StoreError> {
        let current = Folder::list(self.storage, self.folder)?;
        let old = plan.old_locations();
        let written = plan.new_files().map(|file| &file.target);
        let added: Vec<_> = written
            .filter(|location| !old.contains(location) && current.file_at(location).is_some())
            .collect();
        // Deleting comes first, since it frees quota for the uploads. They matter more, though,
        // so they are made even if it fails.
        let deleted = in_parallel(&added, |location| self.delete(location));
        let is_changed =
            |backup: &&Backup| current.file_at(&backup.old.location) != Some(backup.old);
        let changed: Vec<_> = backups.iter().filter(is_changed).collect();
        within_memory(
            &changed,
            |backup| backup.old.size,
            |Backup { old, copy }| match copy {
                Some(copy) => self.upload(&old.location, copy),
                None => {
                    Err(Cause::other("it could not be read, so there is no copy").at(&old.location))
                }
            },
        )?;
        deleted?;

        match (&plan.earlier_journal, current.journal()) {
            (Some(earlier), _) => self.put(&self.journal(), earlier.clone()),
            (None, Some(ours)) => self.delete(&ours.location),
            (None, None) => Ok(()),
        }
    }

    fn upload(&self, target: &Location, source: &Path) -> Result<(), StoreError> {
        self.put(target, fs::read(source).at(target)?)
    }

    fn put(&self, target: &Location, content: Vec<u8>) -> Result<(), StoreError> {
        self.lock.confirm().at(self.folder)?;
        self.storage.put_object(target, content)
    }

    fn delete(&self, location: &Location) -> Result<(), StoreError> {
        self.lock.confirm().at(self.folder)?;
        self.storage.delete(location)
    }

    fn journal(&self) -> Location {
        self.folder.join(INCOMPLETE)
    }
}

fn size_of_file(path: &Path) -> u64 {
    path.metadata().map_or(0, |metadata| metadata.len())
}

/// Uploads the items in groups that fit in memory together. A larger one goes alone.
fn within_memory<T: Sync>(
    mut items: &[T],
    size: impl Fn(&T) -> u64,
    upload: impl Fn(&T) -> Result<(), StoreError> + Sync,
) -> Result<(), StoreError> {
    while !items.is_empty() {
        let mut bytes = 0;
        let fitting = items.iter().take_while(|item| {
            bytes += size(item);
            bytes <= MAX_BYTES_IN_FLIGHT
        });
        let (group, rest) = items.split_at(fitting.count().max(1));
        in_parallel(group, &upload)?;
        items = rest;
    }
    Ok(())
}

#[test]
fn no_more_is_in_flight_than_the_limit_or_one_file() {
    use std::sync::atomic::{AtomicU64, Ordering::SeqCst};

    let sizes =
        [[MAX_BYTES_IN_FLIGHT / 3; 20].as_slice(), &[2 * MAX_BYTES_IN_FLIGHT, 1, 1]].concat();
    let [in_flight, uploaded] = [0, 0].map(AtomicU64::new);
    let upload = |size: &u64| {
        assert!(in_flight.fetch_add(*size, SeqCst) + size <= MAX_BYTES_IN_FLIGHT.max(*size));
        std::thread::sleep(std::time::Duration::from_millis(2));
        in_flight.fetch_sub(*size, SeqCst);
        uploaded.fetch_add(*size, SeqCst);
        Ok(())
    };
    within_memory(&sizes, |size| *size, upload).unwrap();
    assert_eq!(uploaded.into_inner(), sizes.iter().sum::<u64>());
}
