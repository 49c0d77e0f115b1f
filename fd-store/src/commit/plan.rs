//! What a commit is about to change, and the journal that records it.

use std::collections::{BTreeSet, HashSet};
use std::path::PathBuf;

use crate::error::{Cause, StoreError};
use crate::location::{Location, StoredFile};

/// A new file, and where its content waits.
pub(super) struct NewFile {
    pub(super) target: Location,
    pub(super) staged: PathBuf,
}

pub(super) struct Plan {
    /// The new files but the record.
    pub(super) files: Vec<NewFile>,
    /// The file that was added last. It is installed after the others.
    pub(super) record: Option<NewFile>,
    /// The files that will be replaced or deleted.
    pub(super) old: Vec<StoredFile>,
    /// The content of `_incomplete` during this commit.
    pub(super) journal: Vec<u8>,
    /// The content of an `_incomplete` that was there already, which a rollback puts back.
    pub(super) earlier_journal: Option<Vec<u8>>,
}

impl Plan {
    pub(super) fn new_files(&self) -> impl Iterator<Item = &NewFile> {
        self.files.iter().chain(&self.record)
    }

    pub(super) fn old_locations(&self) -> HashSet<&Location> {
        self.old.iter().map(|file| &file.location).collect()
    }
}

/// A journal has one plain name on each line.
pub(super) fn write_journal<'a>(names: impl IntoIterator<Item = &'a str>) -> Vec<u8> {
    let sorted: BTreeSet<_> = names.into_iter().collect();
    sorted.into_iter().flat_map(|name| [name, "\n"]).collect::<String>().into_bytes()
}

pub(super) fn read_journal(journal: &[u8]) -> BTreeSet<String> {
    String::from_utf8_lossy(journal).lines().map(String::from).collect()
}

/// The refusal to replace something that the caller does not own.
pub(super) fn not_owned(location: &Location) -> StoreError {
    Cause::other("it is not part of the old run, and would be replaced; move it").at(location)
}

/// Adds a failed rollback to the error that called for it.
pub(super) fn rollback_failed(error: StoreError, rollback: StoreError) -> StoreError {
    let cause = Cause::RollbackFailed { cause: error.cause.into(), rollback: rollback.into() };
    cause.at(&error.place)
}
