//! One client for each bucket, key and set of credentials.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use object_store::ObjectStore;
use object_store::list::PaginatedListStore;

use super::retry::RetryPolicy;
use super::s3::{self, Role};
use super::{azure, google};
use crate::error::Cause;
use crate::keys::Keys;
use crate::location::{Location, Provider};
use crate::settings::{OutputKey, StorageSettings};

/// A longer timeout is of no use, and could overflow when deadlines are computed from it.
const MAX_STALL_SECONDS: u64 = 86_400;

pub(super) trait Client: ObjectStore + PaginatedListStore {}

impl<T: ObjectStore + PaginatedListStore> Client for T {}

#[derive(PartialEq, Eq, Hash)]
struct ClientId {
    bucket: Location,
    key: Option<u64>,
    role: Role,
}

pub(crate) struct Clients {
    pub(crate) settings: StorageSettings,
    cache: Mutex<HashMap<ClientId, Arc<dyn Client>>>,
}

impl Clients {
    pub(crate) fn new(settings: StorageSettings) -> Self {
        Self { settings, cache: Mutex::default() }
    }

    pub(super) fn retry_policy(&self) -> RetryPolicy {
        let seconds = self.settings.s3_stall_seconds.get().min(MAX_STALL_SECONDS);
        RetryPolicy { stall_timeout: Duration::from_secs(seconds) }
    }

    /// The index of the key that outputs get.
    pub(crate) fn output_key(&self) -> Result<Option<u64>, Cause> {
        match (self.settings.output_key_index, self.settings.keys_file()) {
            (Some(OutputKey::Index(index)), _) => Ok(Some(index)),
            (None, Some(file)) => Ok(Keys::read(&file)?.smallest_index()),
            (Some(OutputKey::None), _) | (None, None) => Ok(None),
        }
    }

    /// The client for the location's bucket, made on first use.
    pub(super) fn get(
        &self,
        location: &Location,
        key: Option<u64>,
        role: Role,
    ) -> Result<Arc<dyn Client>, Cause> {
        let Location::Cloud { provider, bucket, .. } = location else {
            return Err(Cause::other("it is not in a bucket"));
        };
        let id = ClientId { bucket: location.with_path(""), key, role };
        let mut cache = self.cache.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(client) = cache.get(&id) {
            return Ok(client.clone());
        }
        let client: Arc<dyn Client> = match provider {
            Provider::S3 => Arc::new(s3::client(&self.settings, bucket, key, role)?),
            Provider::Google => Arc::new(google::client(&self.settings, bucket)?),
            Provider::Azure => Arc::new(azure::client(&self.settings, bucket)?),
        };
        cache.insert(id, client.clone());
        Ok(client)
    }
}
