//! A temporary folder in which new files wait until all of them are complete.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use tempfile::TempDir;

use crate::error::{At, Cause, StoreError};
use crate::location::Location;
use crate::temporary;

const PREFIX: &str = "_staging-";

/// The folder is removed when this is dropped.
#[derive(Debug)]
pub(crate) struct Staging {
    folder: TempDir,
    /// Each target, and the file that will become it.
    pub(crate) files: BTreeMap<Location, PathBuf>,
}

impl Staging {
    pub(crate) fn new(parent: &Path) -> Result<Self, StoreError> {
        let name = temporary::name(PREFIX);
        let folder = tempfile::Builder::new().prefix(&name).rand_bytes(0).tempdir_in(parent);
        Ok(Self { folder: folder.at(&parent.display())?, files: BTreeMap::new() })
    }

    /// Removes the staging folders that crashes left. The caller must hold the parent's lock.
    pub(crate) fn sweep(parent: &Path) -> io::Result<()> {
        for entry in parent.read_dir()? {
            let entry = entry?;
            if temporary::is_ours(&entry.file_name().to_string_lossy(), PREFIX) {
                fs::remove_dir_all(entry.path())?;
            }
        }
        Ok(())
    }

    pub(crate) fn create(&mut self, target: Location) -> Result<File, StoreError> {
        if self.files.contains_key(&target) {
            return Err(Cause::other("two results have this name").at(&target));
        }
        let path = self.folder.path().join(self.files.len().to_string());
        let file = File::create_new(&path).at(&target)?;
        self.files.insert(target, path);
        Ok(file)
    }

    /// Takes the files of another on the same disk.
    pub(crate) fn absorb(&mut self, other: &Self) -> Result<(), StoreError> {
        for (target, path) in &other.files {
            self.create(target.clone())?;
            fs::rename(path, &self.files[target]).at(target)?;
        }
        Ok(())
    }

    /// A path in the folder for some other use. Staged files are named by numbers alone.
    pub(crate) fn spare_path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// Leaves the folder in place when this is dropped.
    pub(crate) fn keep(&mut self) {
        self.folder.disable_cleanup(true);
    }
}
