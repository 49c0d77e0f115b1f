//! Keeps two live commits out of one folder, and lets a commit follow one that crashed.

mod lease;

use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};

pub(crate) use lease::LEASE;
use lease::{Lease, busy};

use crate::error::{At, Cause, StoreError};
use crate::location::Location;
use crate::storage::Storage;

/// The lock is held until this is dropped.
pub(crate) enum Lock {
    Disk {
        /// The system frees its lock however the process ends.
        _folder: File,
        /// The folder, if it had to be made. It is removed again if it is still empty.
        created: Option<PathBuf>,
    },
    Bucket(Lease),
}

impl Lock {
    pub(crate) fn take(storage: &Storage, folder: &Location) -> Result<Self, StoreError> {
        match folder.as_local() {
            Some(path) => Self::on_disk(path).at(folder),
            None => Lease::take(storage, folder).map(Self::Bucket).at(folder),
        }
    }

    fn on_disk(path: &Path) -> Result<Self, Cause> {
        let created = (!path.exists()).then(|| path.to_owned());
        fs::create_dir_all(path)?;
        let folder = File::open(path)?;
        match folder.try_lock() {
            Ok(()) => Ok(Self::Disk { _folder: folder, created }),
            Err(TryLockError::WouldBlock) => Err(busy()),
            Err(TryLockError::Error(error)) => Err(error.into()),
        }
    }

    /// Call this before each write, since a process that was paused may have lost its lease.
    pub(crate) fn confirm(&self) -> Result<(), Cause> {
        match self {
            Self::Disk { .. } => Ok(()),
            Self::Bucket(lease) => lease.confirm(),
        }
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        if let Self::Disk { created: Some(folder), .. } = self {
            // This fails, as it should, if anything is in the folder.
            _ = fs::remove_dir(folder);
        }
    }
}
