//! Keeps two live runs out of one folder, and lets a run follow one that crashed.

use std::fs::{self, File, TryLockError};
use std::hash::{BuildHasher, RandomState};
use std::path::PathBuf;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use object_store::{PutMode, UpdateVersion};

use crate::error::At;
use crate::{Cause, Location, Storage, StoreError};

const RENEWAL: Duration = Duration::from_secs(2);
/// A lease that is not renewed for this long is a dead run's. No clocks are compared.
const EXPIRY: Duration = Duration::from_secs(10);

pub(crate) enum Lock {
    /// The system frees it however the process ends.
    Folder {
        _locked: File,
        created: Option<PathBuf>,
    },
    Lease {
        lease: Arc<Mutex<Lease>>,
        _keeps_renewing: mpsc::Sender<()>,
    },
}

fn busy() -> Cause {
    Cause::other("another run is writing to it")
}

impl Lock {
    pub(crate) fn take(storage: &Storage, folder: &Location) -> Result<Self, StoreError> {
        if let Location::Local(path) = folder {
            let created = Some(PathBuf::from(path)).filter(|path| !path.exists());
            fs::create_dir_all(path).at(folder)?;
            let file = File::open(path).at(folder)?;
            return match file.try_lock() {
                Ok(()) => Ok(Self::Folder { _locked: file, created }),
                Err(TryLockError::WouldBlock) => Err(busy().at(folder)),
                Err(TryLockError::Error(error)) => Err(error).at(folder),
            };
        }
        let lease = Arc::new(Mutex::new(Lease::take(storage, folder.join("_lock")).at(folder)?));
        let (keeps_renewing, dropped) = mpsc::channel();
        let renewed = lease.clone();
        thread::spawn(move || {
            while dropped.recv_timeout(RENEWAL) == Err(RecvTimeoutError::Timeout) {
                // `confirm` reports a lost lease, before it matters.
                _ = renewed.lock().unwrap_or_else(PoisonError::into_inner).renew();
            }
        });
        Ok(Self::Lease { lease, _keeps_renewing: keeps_renewing })
    }

    /// Called before each write, since a process that was paused may have lost its lease.
    pub(crate) fn confirm(&self) -> Result<(), Cause> {
        let Self::Lease { lease, .. } = self else { return Ok(()) };
        let mut lease = lease.lock().unwrap_or_else(PoisonError::into_inner);
        if lease.renewed.elapsed() < EXPIRY / 2 { Ok(()) } else { lease.renew() }
    }
}

impl Drop for Lock {
    // What cannot be tidied here does not stop the next run.
    fn drop(&mut self) {
        match self {
            Self::Folder { created, .. } => _ = created.as_ref().map(fs::remove_dir),
            Self::Lease { lease, .. } => {
                let mut lease = lease.lock().unwrap_or_else(PoisonError::into_inner);
                if lease.renew().is_ok() {
                    _ = lease.storage.delete(&lease.object);
                }
                lease.is_over = true;
            }
        }
    }
}

pub(crate) struct Lease {
    storage: Storage,
    object: Location,
    owner: String,
    count: u64,
    version: Option<String>,
    renewed: Instant,
    is_over: bool,
}

impl Lease {
    fn take(storage: &Storage, object: Location) -> Result<Self, Cause> {
        let owner = format!("{:016x}", RandomState::new().hash_one(std::process::id()));
        let mut lease = Self {
            storage: storage.clone(),
            object,
            owner,
            count: 0,
            version: None,
            renewed: Instant::now(),
            is_over: false,
        };
        lease.version = lease.holder()?.map(|(version, _)| version);
        let start = Instant::now();
        while lease.version.is_some() && start.elapsed() < EXPIRY {
            thread::sleep(RENEWAL / 4);
            match lease.holder()? {
                None => lease.version = None,
                Some((version, _)) if Some(&version) != lease.version.as_ref() => {
                    return Err(busy());
                }
                Some(_) => {}
            }
        }
        lease.renew()?;
        Ok(lease)
    }

    /// The lease's version, and whether it is ours.
    fn holder(&self) -> Result<Option<(String, bool)>, Cause> {
        let Some(file) = self.storage.file_if_any(&self.object).map_err(|error| error.cause)?
        else {
            return Ok(None);
        };
        match self.storage.read(&file).map_err(|error| error.cause) {
            Ok(text) => Ok(Some((file.version, text.starts_with(self.owner.as_bytes())))),
            Err(Cause::Changed) => Err(busy()),
            Err(Cause::NotFound) => Ok(None),
            Err(cause) => Err(cause),
        }
    }

    fn renew(&mut self) -> Result<(), Cause> {
        if self.is_over {
            return Err(busy());
        }
        self.count += 1;
        let sent = Instant::now();
        let update = |e_tag| PutMode::Update(UpdateVersion { e_tag: Some(e_tag), version: None });
        let mode = self.version.clone().map_or(PutMode::Create, update);
        let text = format!("{} {}\n", self.owner, self.count);
        self.version = Some(match self.storage.object(&self.object)?.put(text.into(), mode) {
            // An earlier try may have landed, with its answer lost.
            Err(Cause::Changed | Cause::NotFound) => {
                self.holder()?.filter(|(_, is_ours)| *is_ours).ok_or_else(busy)?.0
            }
            version => version?,
        });
        self.renewed = sent;
        Ok(())
    }
}
