//! The lock on a folder in S3: an object that its owner keeps rewriting, by conditional writes.
//!
//! Another process takes it over only after watching it stay the same for the whole expiry time.
//! So no two clocks are ever compared.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use object_store::{PutMode, UpdateVersion};

use crate::error::Cause;
use crate::location::Location;
use crate::s3::Depth;
use crate::storage::Storage;
use crate::temporary::random_id;

/// The name of the object. It holds its owner's id and a count of renewals.
pub(crate) const LEASE: &str = "_lock";
const RENEWAL_INTERVAL: Duration = Duration::from_secs(2);
const POLL_INTERVAL: Duration = Duration::from_millis(500);
const EXPIRY: Duration = Duration::from_secs(10);

pub(super) fn busy() -> Cause {
    Cause::other("another run is writing to it")
}

/// A thread renews the lease until this is dropped.
pub(crate) struct Lease {
    state: Arc<Mutex<State>>,
    /// Dropping this stops the thread.
    _renewing: mpsc::Sender<()>,
}

impl Lease {
    pub(super) fn take(storage: &Storage, folder: &Location) -> Result<Self, Cause> {
        let mut state = State {
            storage: storage.clone(),
            location: folder.join(LEASE),
            owner: random_id(),
            renewals: 0,
            version: None,
            renewed: Instant::now(),
            is_released: false,
        };
        state.version = state.wait_until_free()?;
        state.renew()?;

        let state = Arc::new(Mutex::new(state));
        let shared = state.clone();
        let (renewing, dropped) = mpsc::channel();
        thread::spawn(move || {
            while dropped.recv_timeout(RENEWAL_INTERVAL) == Err(RecvTimeoutError::Timeout) {
                // `confirm` reports a lost lease, before it matters.
                _ = locked(&shared).renew();
            }
        });
        Ok(Self { state, _renewing: renewing })
    }

    pub(super) fn confirm(&self) -> Result<(), Cause> {
        let mut state = locked(&self.state);
        if state.renewed.elapsed() < EXPIRY / 2 { Ok(()) } else { state.renew() }
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        let mut state = locked(&self.state);
        // The renewal proves that the object is still ours. If it stays behind, it expires.
        if state.renew().is_ok() {
            _ = state.storage.delete(&state.location);
        }
        state.is_released = true;
    }
}

fn locked(state: &Mutex<State>) -> MutexGuard<'_, State> {
    state.lock().unwrap_or_else(PoisonError::into_inner)
}

struct State {
    storage: Storage,
    location: Location,
    owner: String,
    /// This makes each write differ, and so have a new version.
    renewals: u64,
    /// The version that the next write must replace, or `None` if it must create the object.
    version: Option<String>,
    renewed: Instant,
    is_released: bool,
}

/// The object, as it is in the store.
struct Holder {
    owner: String,
    version: String,
}

impl State {
    /// Returns the version of an expired lease, or `None` if there is no lease.
    fn wait_until_free(&self) -> Result<Option<String>, Cause> {
        let Some(first) = self.holder()? else { return Ok(None) };
        let start = Instant::now();
        while start.elapsed() < EXPIRY {
            thread::sleep(POLL_INTERVAL);
            let Some(current) = self.holder()? else { return Ok(None) };
            if current.version != first.version {
                return Err(busy());
            }
        }
        Ok(Some(first.version))
    }

    fn holder(&self) -> Result<Option<Holder>, Cause> {
        let listed =
            self.storage.list_objects(&self.location, self.location.path().into(), Depth::Shallow);
        let listed = listed.map_err(|error| error.cause)?;
        let Some(file) = listed.into_iter().find(|file| file.location == self.location) else {
            return Ok(None);
        };
        let content = match self.storage.read(&file).map_err(|error| error.cause) {
            Ok(content) => content,
            Err(Cause::NotFound) => return Ok(None),
            Err(Cause::Changed) => return Err(busy()),
            Err(cause) => return Err(cause),
        };
        let foreign = || Cause::other("it holds a _lock that footprint did not write; move it");
        let owner = parse_owner(&content).ok_or_else(foreign)?;
        Ok(Some(Holder { owner: owner.into(), version: file.version }))
    }

    fn renew(&mut self) -> Result<(), Cause> {
        if self.is_released {
            return Err(busy());
        }
        self.renewals += 1;
        let content = format!("{} {}\n", self.owner, self.renewals);
        let mode = match self.version.clone() {
            None => PutMode::Create,
            e_tag => PutMode::Update(UpdateVersion { e_tag, version: None }),
        };
        let sent = Instant::now();
        let version = match self.storage.object(&self.location)?.put(content.into(), mode) {
            Ok(version) => version,
            // An earlier try of ours may have landed, with its answer lost.
            Err(Cause::Changed | Cause::NotFound) => {
                let ours = self.holder()?.filter(|holder| holder.owner == self.owner);
                ours.ok_or_else(busy)?.version
            }
            Err(cause) => return Err(cause),
        };
        self.version = Some(version);
        self.renewed = sent;
        Ok(())
    }
}

/// The owner's id, if the content is that of a lease.
fn parse_owner(content: &[u8]) -> Option<&str> {
    let (owner, renewals) = str::from_utf8(content).ok()?.trim_end().split_once(' ')?;
    let is_id = owner.len() == 16 && owner.bytes().all(|byte| byte.is_ascii_hexdigit());
    (is_id && renewals.parse::<u64>().is_ok()).then_some(owner)
}
