//! Requests about one object.

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use object_store::path::Path;
use object_store::{GetOptions, GetResult, ObjectMeta, ObjectStoreExt, PutMode, UpdateVersion};

use super::answer::Operation;
use super::clients::{Client, Clients};
use super::retry::RetryPolicy;
use super::runtime::wait_for;
use super::s3::Role;
use crate::error::Cause;
use crate::location::{Location, Provider, StoredFile};

/// An upload's progress cannot be seen, so it counts as stalled only when it is slower than this.
const MIN_UPLOAD_BYTES_PER_SECOND: u64 = 200_000;

/// One object, and a client that has its key.
pub(crate) struct Object {
    client: Arc<dyn Client>,
    /// The client without a key, which helps to explain a refusal.
    plain_client: Arc<dyn Client>,
    key: Option<u64>,
    path: Path,
    location: Location,
    pub(super) retry: RetryPolicy,
}

impl Object {
    /// Checks the settings and the key, but sends no request.
    pub(crate) fn new(
        clients: &Clients,
        location: &Location,
        key: Option<u64>,
        role: Role,
    ) -> Result<Self, Cause> {
        Ok(Self {
            client: clients.get(location, key, role)?,
            plain_client: clients.get(location, None, role)?,
            key,
            // `Path::from` would store `^` as `%5E`.
            path: Path::parse(location.path()).map_err(Cause::other)?,
            location: location.clone(),
            retry: clients.retry_policy(),
        })
    }

    pub(crate) fn stat(self) -> Result<StoredFile, Cause> {
        wait_for(async move {
            let operation = Operation::Read { key: self.key };
            let meta = match self.retry.run(operation, || self.client.head(&self.path)).await {
                // The answer to a HEAD has no body to give a reason in, so a GET asks again.
                Err(Cause::Refused { .. } | Cause::AccessDenied(_)) => {
                    self.read(|| self.get(0..1)).await?.meta
                }
                found => found?,
            };
            Ok(stored_file(self.location, &meta))
        })
    }

    /// One try at a range of the object.
    pub(super) async fn get(&self, range: Range<u64>) -> object_store::Result<GetResult> {
        self.client.get_opts(&self.path, in_range(range)).await
    }

    /// Runs a request that reads the object, with retries.
    pub(super) async fn read<T, F: Future<Output = object_store::Result<T>>>(
        &self,
        request: impl Fn() -> F,
    ) -> Result<T, Cause> {
        let result = self.retry.run(Operation::Read { key: self.key }, request).await;
        if let Err(Cause::AccessDenied(_)) = result
            && let Some(index) = self.key
            && self.is_access_allowed().await
        {
            return Err(Cause::WrongKey { index });
        }
        result
    }

    /// MinIO refuses a wrong key just as it does a lack of permission. Asking without a key tells
    /// them apart: only those who may read the object learn that it needs one.
    async fn is_access_allowed(&self) -> bool {
        let request = || self.plain_client.get_opts(&self.path, in_range(0..1));
        let result = self.retry.run(Operation::Read { key: None }, request).await;
        matches!(result, Ok(_) | Err(Cause::KeyRequired))
    }

    /// Uploads the object, and returns its new version.
    ///
    /// It takes one request. Some stores want the key on the last request of a multipart upload,
    /// where the client does not send it.
    pub(crate) fn put(self, bytes: Bytes, mut mode: PutMode) -> Result<String, Cause> {
        let upload_time = Duration::from_secs(bytes.len() as u64 / MIN_UPLOAD_BYTES_PER_SECOND);
        let retry = RetryPolicy { stall_timeout: self.retry.stall_timeout + upload_time };
        wait_for(async move {
            if let PutMode::Update(expected) = &mut mode
                && let Location::Cloud { provider: Provider::Google, .. } = self.location
            {
                expected.version = self.generation_of(expected).await?;
            }
            let request =
                || self.client.put_opts(&self.path, bytes.clone().into(), mode.clone().into());
            let reply = retry.run(Operation::Write { key: self.key }, request).await?;
            Ok(version(reply.e_tag.as_deref()))
        })
    }

    /// Google's conditional writes go by a generation, which no listing gives, and not by an ETag.
    async fn generation_of(&self, expected: &UpdateVersion) -> Result<Option<String>, Cause> {
        let current = self.read(|| self.get(0..1)).await?.meta;
        if version(current.e_tag.as_deref()) != version(expected.e_tag.as_deref()) {
            return Err(Cause::Changed);
        }
        Ok(current.version)
    }

    pub(crate) fn delete(self) -> Result<(), Cause> {
        wait_for(async move {
            self.retry.run(Operation::Delete, || self.client.delete(&self.path)).await
        })
    }
}

fn in_range(range: Range<u64>) -> GetOptions {
    GetOptions { range: Some(range.into()), ..Default::default() }
}

pub(super) fn stored_file(location: Location, meta: &ObjectMeta) -> StoredFile {
    StoredFile { location, size: meta.size, version: version(meta.e_tag.as_deref()), inode: None }
}

/// The ETag without its quotes, which Ceph does not accept in a conditional write, and without
/// the mark of a weak ETag, which a proxy may add.
pub(super) fn version(e_tag: Option<&str>) -> String {
    e_tag.unwrap_or_default().trim_start_matches("W/").trim_matches('"').to_owned()
}
