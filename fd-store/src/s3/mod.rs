//! S3 requests, each under the key that the object's name asks for.

mod clients;
mod download;
mod retry;

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use object_store::aws::AmazonS3;
use object_store::list::{PaginatedListOptions, PaginatedListStore};
use object_store::path::Path;
use object_store::{ObjectMeta, ObjectStore, ObjectStoreExt, PutMode};

pub(crate) use clients::{Clients, Role};
pub(crate) use download::Download;
use retry::{Patience, wait_for};

use crate::{Cause, Location, StoredFile};

/// An upload may take this much longer than the stall time, since its progress cannot be seen.
const SLOWEST_UPLOAD_BYTES_PER_SECOND: u64 = 200_000;

/// One object, and a client with its key.
pub(crate) struct Object {
    client: Arc<AmazonS3>,
    path: Path,
    location: Location,
    patience: Patience,
}

impl Clients {
    pub(crate) fn object(&self, location: &Location, role: Role) -> Result<Object, Cause> {
        self.object_with(location, location.key_index(), role)
    }

    pub(crate) fn object_without_key(
        &self,
        location: &Location,
        role: Role,
    ) -> Result<Object, Cause> {
        self.object_with(location, None, role)
    }

    fn object_with(
        &self,
        location: &Location,
        key: Option<u64>,
        role: Role,
    ) -> Result<Object, Cause> {
        Ok(Object {
            client: self.get(location, key, role)?,
            path: Path::parse(location.path()).map_err(Cause::other)?,
            location: location.clone(),
            patience: self.patience().with_key(key),
        })
    }

    /// The objects whose keys start with `prefix`; if `deep`, also those with a `/` after it.
    pub(crate) fn list(
        &self,
        bucket: &Location,
        prefix: String,
        deep: bool,
        role: Role,
    ) -> Result<Vec<StoredFile>, Cause> {
        let (client, patience, bucket) =
            (self.get(bucket, None, role)?, self.patience(), bucket.clone());
        wait_for(async move {
            let mut options = PaginatedListOptions {
                delimiter: (!deep).then(|| "/".into()),
                ..Default::default()
            };
            let mut files = Vec::new();
            loop {
                let page = patience
                    .retry(|| client.list_paginated(Some(&prefix), options.clone()))
                    .await?;
                // A folder's own marker object is listed without its last slash.
                let objects = page
                    .result
                    .objects
                    .into_iter()
                    .filter(|meta| meta.location.as_ref().starts_with(&prefix));
                files.extend(
                    objects.map(|meta| stored(bucket.with_path(meta.location.as_ref()), meta)),
                );
                options.page_token = page.page_token;
                if options.page_token.is_none() {
                    return Ok(files);
                }
            }
        })
    }
}

impl Object {
    pub(crate) fn stat(self) -> Result<StoredFile, Cause> {
        wait_for(async move {
            let meta = self.patience.retry(|| self.client.head(&self.path)).await?;
            Ok(stored(self.location, meta))
        })
    }

    pub(crate) fn download(self, version: String, range: Range<u64>) -> Download {
        Download::start(self, version, range)
    }

    /// One request, since some servers want the key on a multipart upload's last. Returns the version.
    pub(crate) fn put(self, bytes: Bytes, mode: PutMode) -> Result<String, Cause> {
        let patience = self
            .patience
            .plus(Duration::from_secs(bytes.len() as u64 / SLOWEST_UPLOAD_BYTES_PER_SECOND));
        wait_for(async move {
            let put =
                || self.client.put_opts(&self.path, bytes.clone().into(), mode.clone().into());
            Ok(unquoted(patience.retry(put).await?.e_tag))
        })
    }

    pub(crate) fn delete(self) -> Result<(), Cause> {
        wait_for(async move { self.patience.retry(|| self.client.delete(&self.path)).await })
    }
}

fn stored(location: Location, meta: ObjectMeta) -> StoredFile {
    StoredFile { location, size: meta.size, version: unquoted(meta.e_tag) }
}

/// Ceph matches a conditional write only with no quotes.
fn unquoted(e_tag: Option<String>) -> String {
    e_tag.unwrap_or_default().trim_matches('"').to_owned()
}
