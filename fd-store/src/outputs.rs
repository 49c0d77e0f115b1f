//! The files that a tool or a user's job writes: none of them, unless all are complete.

use std::collections::HashSet;
use std::fs::File;
use std::io::Write;
use std::path::Path;

use fd_core::text::quoted;
use itertools::Itertools;

use crate::error::At;
use crate::staging::{Staging, in_parallel};
use crate::{
    Cause, Folder, Location, Scratch, Storage, StoreError, StoredFile, local, manifest, without_key,
};

pub(crate) const PUBLIC: u32 = 0o666;
const PRIVATE: u32 = 0o600;
/// Leaves room for `.keyN` below the 255 bytes of a file system's names.
const LONGEST_NAME: usize = 245;

#[derive(Debug)]
pub struct Outputs {
    storage: Storage,
    staging: Staging,
    mode: u32,
}

/// For a name that came from a log or a config.
pub fn check_name(folder: &Location, name: &str) -> Result<(), StoreError> {
    let cause = if name.contains(['/', '\\']) || ["", ".", ".."].contains(&name) {
        "it would leave the folder"
    } else if name.contains(char::is_control) {
        "it has a control character"
    } else if name.len() > LONGEST_NAME {
        "it is too long"
    } else if without_key(name) != name {
        "its ending would be taken for a key's"
    } else {
        return Ok(());
    };
    Err(Cause::Other(format!("no file can be named {}: {cause}", quoted(name))).at(folder))
}

impl Outputs {
    pub fn new(storage: &Storage, scratch: &Scratch) -> Result<Self, StoreError> {
        Ok(Self {
            storage: storage.for_output(),
            staging: Staging::new(scratch.path())?,
            mode: PUBLIC,
        })
    }

    /// Only their owner may read them.
    pub fn private(self) -> Self {
        Self { mode: PRIVATE, ..self }
    }

    /// Fails now if the settings for writing there are wrong.
    pub fn check(&self, target: &Location) -> Result<(), StoreError> {
        self.storage.sealed(target).map(drop)
    }

    pub fn create(&mut self, target: &Location) -> Result<File, StoreError> {
        self.staging.create(self.storage.sealed(target)?)
    }

    pub fn add(&mut self, target: &Location, content: &[u8]) -> Result<(), StoreError> {
        self.create(target)?.write_all(content).at(target)
    }

    /// Each target, and where its content is for now.
    pub fn staged(&self) -> impl Iterator<Item = (&Location, &Path)> {
        self.staging.files.iter().map(|(target, path)| (target, path.as_path()))
    }

    /// Returns where the files went.
    pub fn publish(self, inputs: &[StoredFile]) -> Result<Vec<Location>, StoreError> {
        let inputs: HashSet<_> = inputs.iter().map(|input| identity(&input.location)).collect();
        let mut superseded = Vec::new();
        for (folder, targets) in
            self.staging.files.keys().into_group_map_by(|target| target.parent())
        {
            superseded.extend(self.check_folder(&folder, &targets, &inputs)?);
        }
        let files: Vec<_> = self.staged().collect();
        in_parallel(&files, |(target, path)| {
            self.storage.put(target, &mut File::open(path).at(target)?, self.mode)
        })?;
        in_parallel(&superseded, |location| self.storage.delete(location))?;
        Ok(self.staging.files.into_keys().collect())
    }

    /// Returns the S3 objects that are these targets under other keys.
    fn check_folder(
        &self,
        folder: &Location,
        targets: &[&Location],
        inputs: &HashSet<Identity>,
    ) -> Result<Vec<Location>, StoreError> {
        let folder = Folder::open(&self.storage, folder)?;
        let replaces = |target: &&Location| folder.named(target.plain_name()).next().is_some();
        let run = if targets.iter().any(replaces) { folder.manifest(&self.storage)? } else { None };
        let of_run: HashSet<_> = run
            .iter()
            .flat_map(|run| run.outputs.iter().map(|output| &*output.name).chain([manifest::NAME]))
            .collect();
        let mut superseded = Vec::new();
        for &target in targets {
            if matches!(target, Location::Local(path) if Path::new(path).is_dir()) {
                return Err(Cause::other("it is a folder; name a file in it").at(target));
            }
            for old in folder.named(target.plain_name()).map(|file| &file.location) {
                if inputs.contains(&identity(old)) {
                    return Err(Cause::other("the output would replace its own input").at(old));
                } else if of_run.contains(old.plain_name()) {
                    return Err(
                        Cause::other("it is part of a run; choose another name or folder").at(old)
                    );
                } else if old != target && matches!(old, Location::S3 { .. }) {
                    superseded.push(old.clone());
                }
            }
        }
        Ok(superseded)
    }
}

#[derive(PartialEq, Eq, Hash)]
enum Identity {
    Inode((u64, u64)),
    Name(Location),
}

fn identity(location: &Location) -> Identity {
    let inode = if let Location::Local(path) = location { local::identity(path) } else { None };
    inode.map_or_else(|| Identity::Name(location.clone()), Identity::Inode)
}
