//! A private folder for one process's spills and staged results.

use std::fs::{self, File, Permissions};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use crate::StoreError;
use crate::error::At;

const PREFIX: &str = "footprint-scratch-";

/// Removed when dropped or, after a crash, by the next process that makes one beside it.
#[derive(Debug)]
pub struct Scratch {
    path: PathBuf,
    /// The system frees it however the process ends.
    _lock: File,
}

impl Scratch {
    pub fn new(parent: &Path) -> Result<Self, StoreError> {
        let create = || -> io::Result<Self> {
            fs::create_dir_all(parent)?;
            sweep(parent)?;
            // It gets its real name only once it is locked, so that no sweep takes it.
            let mut builder = tempfile::Builder::new();
            let unnamed = builder
                .prefix(".")
                .rand_bytes(12)
                .permissions(Permissions::from_mode(0o700))
                .tempdir_in(parent)?;
            let lock = File::open(unnamed.path())?;
            lock.lock()?;
            let random =
                unnamed.path().file_name().unwrap_or_default().to_string_lossy().replace('.', "");
            let path = std::path::absolute(parent.join(PREFIX.to_owned() + &random))?;
            fs::rename(unnamed.keep(), &path)?;
            Ok(Self { path, _lock: lock })
        };
        create().at(&parent.display())
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn free_bytes(&self) -> u64 {
        rustix::fs::statvfs(&self.path)
            .map_or(u64::MAX, |disk| disk.f_bavail.saturating_mul(disk.f_frsize))
    }

    /// For a process that is about to exit without dropping it.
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

fn sweep(parent: &Path) -> io::Result<()> {
    for entry in parent.read_dir()?.flatten() {
        if entry.file_name().to_string_lossy().starts_with(PREFIX)
            && entry.file_type().is_ok_and(|kind| kind.is_dir())
            && let Ok(folder) = File::open(entry.path())
            && folder.try_lock().is_ok()
        {
            // It may be another user's.
            _ = fs::remove_dir_all(entry.path());
        }
    }
    Ok(())
}
