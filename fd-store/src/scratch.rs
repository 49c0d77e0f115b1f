//! A private folder for one process's spills and staged results.

use std::fs::{self, File, Permissions};
use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;
use walkdir::WalkDir;

use crate::error::{At, StoreError};
use crate::temporary;

const PREFIX: &str = "footprint-scratch-";

/// It is removed when dropped or, after a crash, by the next process that makes one beside it.
#[derive(Debug)]
pub struct Scratch {
    path: PathBuf,
    /// This shows that the folder is in use. The system frees it however the process ends.
    _lock: File,
}

impl Scratch {
    pub fn new(parent: &Path) -> Result<Self, StoreError> {
        Self::create(parent).at(&parent.display())
    }

    fn create(parent: &Path) -> io::Result<Self> {
        fs::create_dir_all(parent)?;
        sweep(parent)?;
        // It gets its real name only once it is locked, so that no other process sweeps it.
        let owner_only = Permissions::from_mode(0o700);
        let unnamed = tempfile::Builder::new().permissions(owner_only).tempdir_in(parent)?;
        let lock = File::open(unnamed.path())?;
        lock.lock()?;
        let path = std::path::absolute(parent.join(temporary::name(PREFIX)))?;
        fs::rename(unnamed.keep(), &path)?;
        Ok(Self { path, _lock: lock })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// A file that is removed when dropped. It has a name, so that it counts in [`Self::used_bytes`].
    pub fn file(&self) -> io::Result<NamedTempFile> {
        NamedTempFile::new_in(&self.path)
    }

    /// The disk blocks of all that is in it, as `du` and the kubelet count them.
    pub fn used_bytes(&self) -> u64 {
        let entries = WalkDir::new(&self.path).into_iter().flatten();
        entries.filter_map(|entry| entry.metadata().ok()).map(|entry| 512 * entry.blocks()).sum()
    }

    /// The free space on its disk, or `u64::MAX` if that is unknown.
    pub fn free_bytes(&self) -> u64 {
        let disk = rustix::fs::statvfs(&self.path);
        disk.map_or(u64::MAX, |disk| disk.f_bavail.saturating_mul(disk.f_frsize))
    }

    /// Removes the folder, for a process that is about to exit without dropping it.
    pub fn remove(&self) {
        // Whatever is left, the next sweep takes.
        _ = fs::remove_dir_all(&self.path);
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        self.remove();
    }
}

/// Removes the scratch folders of processes that have ended.
fn sweep(parent: &Path) -> io::Result<()> {
    for entry in parent.read_dir()?.flatten() {
        if temporary::is_ours(&entry.file_name().to_string_lossy(), PREFIX)
            && entry.file_type().is_ok_and(|kind| kind.is_dir())
            && let Ok(folder) = File::open(entry.path())
            && folder.try_lock().is_ok()
        {
            // This fails for another user's folder, which is theirs to sweep.
            _ = fs::remove_dir_all(entry.path());
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sweep_takes_only_the_folders_of_ended_processes() {
        let parent = tempfile::tempdir().unwrap();
        let live = Scratch::new(parent.path()).unwrap();
        let crashed = parent.path().join(temporary::name(PREFIX));
        let users = parent.path().join("footprint-scratch-notes");
        fs::create_dir(&crashed).unwrap();
        fs::create_dir(&users).unwrap();
        Scratch::new(parent.path()).unwrap();
        assert!(!crashed.exists());
        assert!(users.exists());
        assert!(live.path().exists());
    }
}
