//! The crash-safe replacement of a list of files in one folder.
//!
//! At every moment the folder holds the old files whole, the new files whole, or the journal
//! `_incomplete`. The journal lists the names of both, so that the next commit can tidy up. A write
//! that fails is rolled back. The steps differ between a [`disk`] and a [`bucket`].

mod bucket;
mod disk;
mod plan;

use std::collections::BTreeSet;
use std::io::Write;

use crate::error::{At, Cause, StoreError};
use crate::folder::{Folder, INCOMPLETE};
use crate::location::Location;
use crate::lock::{LEASE, Lock};
use crate::names::check_name;
use crate::scratch::Scratch;
use crate::staging::Staging;
use crate::storage::Storage;
use crate::temporary;
use bucket::Bucket;
use plan::{NewFile, Plan, not_owned, read_journal, write_journal};

/// A probe is a file that is written only to see whether writing works, and then deleted.
const PROBE_PREFIX: &str = "_probe-";

/// New files for a folder, which is locked meanwhile. Dropping it leaves the old files as they are.
pub struct Commit {
    storage: Storage,
    folder: Folder,
    interrupted: Option<BTreeSet<String>>,
    last_added: Option<Location>,
    // This is dropped before the lock, which removes a folder that it made only if that is empty.
    staging: Staging,
    lock: Lock,
}

impl Commit {
    /// Locks and lists the folder, and tries the kind of write that [`Self::finish`] will make.
    ///
    /// So whatever would stop the commit fails here, before the caller's long work.
    pub fn begin(
        storage: &Storage,
        scratch: &Scratch,
        location: &Location,
    ) -> Result<Self, StoreError> {
        if *location == Location::Standard {
            return Err(Cause::other("a run is a folder of files").at(&"standard output"));
        }
        let storage = storage.for_output();
        // This checks the key and the credentials before any request is sent.
        let probe = storage.output_location(&location.join(&temporary::name(PROBE_PREFIX)));
        let probe = probe.map_err(|error| error.cause.at(location))?;
        let lock = Lock::take(&storage, location)?;
        let folder = list_and_sweep_probes(&storage, location)?;
        let journal = folder.journal().map(|file| storage.read(file)).transpose()?;
        let interrupted = journal.as_deref().map(read_journal);
        let staging = match location.as_local() {
            Some(path) => {
                // Files wait in the folder itself, so that a rename can install them.
                Staging::sweep(path).at(location)?;
                let staging = Staging::new(path)?;
                disk::probe(&staging, &probe).at(location)?;
                staging
            }
            None => {
                bucket::probe(&storage, &probe).at(location)?;
                Staging::new(scratch.path())?
            }
        };
        Ok(Self { storage, folder, interrupted, last_added: None, staging, lock })
    }

    /// The folder, as it was listed under the lock.
    pub fn folder(&self) -> &Folder {
        &self.folder
    }

    /// The storage, with the credentials for outputs.
    pub fn storage(&self) -> &Storage {
        &self.storage
    }

    /// The plain names, old and new, in the journal that an unfinished commit left.
    pub fn interrupted(&self) -> Option<&BTreeSet<String>> {
        self.interrupted.as_ref()
    }

    /// Stages a file. The one added last is the record of the others, and is installed last.
    pub fn add(&mut self, name: &str, content: &[u8]) -> Result<(), StoreError> {
        let folder = &self.folder.location;
        check_name(folder, name)?;
        if is_reserved(name) {
            return Err(Cause::Other(format!("the name {name} is reserved")).at(folder));
        }
        let target = self.storage.output_location(&folder.join(name))?;
        self.staging.create(target.clone())?.write_all(content).at(&target)?;
        self.last_added = Some(target);
        Ok(())
    }

    /// Installs the new files, and removes the old ones that have the `replaced` plain names.
    ///
    /// Those are the names that the caller owns, so they should include [`Self::interrupted`]. A new
    /// file that would replace any other file is refused.
    pub fn finish(mut self, replaced: &BTreeSet<String>) -> Result<(), StoreError> {
        let plan = self.plan(replaced)?;
        let folder = &self.folder.location;
        match folder.as_local() {
            Some(path) => disk::apply(path, &mut self.staging, &plan),
            None => {
                let bucket = Bucket { storage: &self.storage, lock: &self.lock, folder };
                let probe = folder.join(&temporary::name(PROBE_PREFIX));
                bucket.apply(&self.staging, &plan, &self.storage.output_location(&probe)?)
            }
        }
    }

    fn plan(&self, replaced: &BTreeSet<String>) -> Result<Plan, StoreError> {
        // The lock keeps out only other commits, so files may have come or gone since `begin`.
        let current = Folder::list(&self.storage, &self.folder.location)?;
        let mut files = Vec::new();
        let mut record = None;
        for (target, staged) in &self.staging.files {
            let name = target.plain_name();
            if let Some(foreign) = current.named(name).first().filter(|_| !replaced.contains(name))
            {
                return Err(not_owned(&foreign.location));
            }
            let file = NewFile { target: target.clone(), staged: staged.clone() };
            if self.last_added.as_ref() == Some(target) {
                record = Some(file);
            } else {
                files.push(file);
            }
        }
        let old_names = replaced.iter().filter(|name| !is_reserved(name));
        let old = old_names.flat_map(|name| current.named(name)).cloned().collect();

        let new_names = self.staging.files.keys().map(Location::plain_name);
        let other_names = replaced.iter().chain(self.interrupted.iter().flatten());
        let journal = write_journal(new_names.chain(other_names.map(String::as_str)));
        let earlier_names = self.interrupted.as_ref();
        let earlier_journal =
            earlier_names.map(|names| write_journal(names.iter().map(String::as_str)));
        Ok(Plan { files, record, old, journal, earlier_journal })
    }
}

fn is_reserved(name: &str) -> bool {
    [INCOMPLETE, LEASE].contains(&name)
}

/// Lists the folder, after deleting the probes that crashes left in it.
fn list_and_sweep_probes(storage: &Storage, location: &Location) -> Result<Folder, StoreError> {
    let mut files = Vec::new();
    for file in storage.list(location)? {
        if temporary::is_ours(file.location.plain_name(), PROBE_PREFIX) {
            storage.delete(&file.location)?;
        } else {
            files.push(file);
        }
    }
    Ok(Folder::new(location.clone(), files))
}
