//! Files that are written one by one to any folders, but only once all of them are complete.
//!
//! Unlike a commit, this takes no lock, so many jobs can share one output folder.

use std::collections::{BTreeSet, HashSet};
use std::fs::File;
use std::io::Write;
use std::path::Path;

use itertools::Itertools;

use crate::error::{At, Cause, StoreError};
use crate::folder::Folder;
use crate::local;
use crate::location::{Location, StoredFile};
use crate::parallel::in_parallel;
use crate::scratch::Scratch;
use crate::staging::Staging;
use crate::storage::Storage;

const PUBLIC_MODE: u32 = 0o666;
const PRIVATE_MODE: u32 = 0o600;

#[derive(Debug)]
pub struct Outputs {
    storage: Storage,
    staging: Staging,
    /// The permissions that local files get.
    mode: u32,
}

impl Outputs {
    pub fn new(storage: &Storage, scratch: &Scratch) -> Result<Self, StoreError> {
        let staging = Staging::new(scratch.path())?;
        Ok(Self { storage: storage.for_output(), staging, mode: PUBLIC_MODE })
    }

    /// Lets only their owner read the files.
    pub fn private(self) -> Self {
        Self { mode: PRIVATE_MODE, ..self }
    }

    /// Fails if the settings for writing there are wrong. It sends no request.
    pub fn check(&self, target: &Location) -> Result<(), StoreError> {
        self.storage.output_location(target).map(drop)
    }

    /// Returns the temporary file that will become the target.
    pub fn create(&mut self, target: &Location) -> Result<File, StoreError> {
        self.staging.create(self.storage.output_location(target)?)
    }

    pub fn add(&mut self, target: &Location, content: &[u8]) -> Result<(), StoreError> {
        self.create(target)?.write_all(content).at(target)
    }

    /// Adds the files of another, to be published with its own.
    pub fn absorb(&mut self, other: Self) -> Result<(), StoreError> {
        self.staging.absorb(&other.staging)
    }

    /// Each target, and the temporary file that holds its content.
    pub fn staged(&self) -> impl Iterator<Item = (&Location, &Path)> {
        self.staging.files.iter().map(|(target, path)| (target, path.as_path()))
    }

    /// Writes each file whole, and returns where they went.
    ///
    /// It writes nothing if a file would replace one of the `inputs`, or one whose plain name
    /// `protected` gives. That is asked only about folders in which something would be replaced.
    pub fn publish(
        self,
        inputs: &[StoredFile],
        protected: impl Fn(&Storage, &Folder) -> Result<BTreeSet<String>, StoreError>,
    ) -> Result<Vec<Location>, StoreError> {
        let inputs: HashSet<_> = inputs.iter().map(|input| FileId::of(&input.location)).collect();
        let by_folder = self.staging.files.keys().into_group_map_by(|target| target.parent());
        let mut under_old_keys = Vec::new();
        for (folder, targets) in by_folder {
            let folder = Folder::open(&self.storage, &folder)?;
            let replaced = replaced_by(&targets, &folder)?;
            if replaced.is_empty() {
                continue;
            }
            let protected = protected(&self.storage, &folder)?;
            for old in replaced {
                check_replaceable(old, &inputs, &protected)?;
                if old.as_local().is_none() && !self.staging.files.contains_key(old) {
                    under_old_keys.push(old.clone());
                }
            }
        }
        let files: Vec<_> = self.staged().collect();
        in_parallel(&files, |(target, path)| {
            let mut content = File::open(path).at(target)?;
            self.storage.put(target, &mut content, self.mode)
        })?;
        // A result that is written again replaces its copy under another key.
        in_parallel(&under_old_keys, |location| self.storage.delete(location))?;
        Ok(self.staging.files.into_keys().collect())
    }
}

/// The files of the folder that have a target's plain name.
fn replaced_by<'a>(
    targets: &[&Location],
    folder: &'a Folder,
) -> Result<Vec<&'a Location>, StoreError> {
    let mut replaced = Vec::new();
    for target in targets {
        if target.as_local().is_some_and(Path::is_dir) {
            return Err(Cause::other("it is a folder; name a file in it").at(target));
        }
        replaced.extend(folder.named(target.plain_name()).iter().map(|file| &file.location));
    }
    Ok(replaced)
}

fn check_replaceable(
    old: &Location,
    inputs: &HashSet<FileId>,
    protected: &BTreeSet<String>,
) -> Result<(), StoreError> {
    if inputs.contains(&FileId::of(old)) {
        return Err(Cause::other("the output would replace its own input").at(old));
    }
    if protected.contains(old.plain_name()) {
        return Err(Cause::other("it is part of a run; choose another name or folder").at(old));
    }
    Ok(())
}

/// What is equal for two locations that lead to one file.
#[derive(PartialEq, Eq, Hash)]
enum FileId {
    Inode((u64, u64)),
    Name(Location),
}

impl FileId {
    fn of(location: &Location) -> Self {
        local::inode(location).map_or_else(|| Self::Name(location.clone()), Self::Inode)
    }
}
