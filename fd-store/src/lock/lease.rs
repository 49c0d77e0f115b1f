//! The lock on a folder in a bucket: an object that its owner keeps rewriting, by conditional writes.
//!
//! Another process takes it over only after watching it stay the same for the whole expiry time.
//! So no two clocks are ever compared.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use object_store::{PutMode, UpdateVersion};

use crate::cloud::Depth;
use crate::error::Cause;
use crate::location::Location;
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
            quotes_versions: true,
        };
        state.version = state.wait_until_free()?;
        if let Err(cause) = state.renew().and_then(|()| state.check_conditions()) {
            state.remove_if_ours();
            return Err(cause);
        }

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
    /// HTTP has quotes round an ETag. Some stores insist on them, and Ceph refuses them.
    quotes_versions: bool,
}

/// The object, as it is in the store.
struct Holder {
    owner: String,
    version: String,
}

impl State {
    /// The store must refuse to create the object again, and must take a renewal.
    fn check_conditions(&mut self) -> Result<(), Cause> {
        match self.put(PutMode::Create) {
            Err(Cause::Changed) => self.renew(),
            Ok(_) => Err(Cause::NoConditionalWrites),
            Err(cause) => Err(cause),
        }
    }

    fn remove_if_ours(&self) {
        if self.holder().is_ok_and(|holder| holder.is_some_and(|holder| holder.owner == self.owner))
        {
            _ = self.storage.delete(&self.location);
        }
    }

    fn put(&self, mode: PutMode) -> Result<String, Cause> {
        let content = format!("{} {}\n", self.owner, self.renewals);
        self.storage.object(&self.location)?.put(content.into(), mode)
    }

    /// Tries both ways to write the version, beginning with the one that worked last.
    fn replace(&mut self, version: &str) -> Result<String, Cause> {
        let update = |has_quotes: bool| {
            let e_tag = Some(if has_quotes { format!("\"{version}\"") } else { version.into() });
            PutMode::Update(UpdateVersion { e_tag, version: None })
        };
        match self.put(update(self.quotes_versions)) {
            Err(first @ (Cause::Changed | Cause::Refused { .. })) => {
                let second = self.put(update(!self.quotes_versions));
                self.quotes_versions ^= second.is_ok();
                second.map_err(|cause| if matches!(first, Cause::Changed) { first } else { cause })
            }
            result => result,
        }
    }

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
        let sent = Instant::now();
        let written = match self.version.clone() {
            None => self.put(PutMode::Create),
            Some(version) => self.replace(&version),
        };
        let version = match written {
            Ok(version) => version,
            // An earlier try of ours may have landed, with its answer lost.
            Err(Cause::Changed | Cause::NotFound) => {
                let ours = self.holder()?.filter(|holder| holder.owner == self.owner);
                let version = ours.ok_or_else(busy)?.version;
                if self.version.as_ref() == Some(&version) {
                    return Err(Cause::NoConditionalWrites);
                }
                version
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
