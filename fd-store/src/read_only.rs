//! [`Storage`] as the `ObjectStore` that a query engine's own file readers use, so that they get
//! its keys, retries and confinement. It cannot write.

use std::fmt;
use std::io::{self, Read};

use bytes::Bytes;
use chrono::DateTime;
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};
use object_store::path::Path;
use object_store::{
    CopyOptions, Error, GetOptions, GetResult, GetResultPayload, ListResult, MultipartUpload,
    ObjectMeta, ObjectStore, PutMultipartOptions, PutOptions, PutPayload, PutResult, Result,
};

use crate::error::{At, Cause, StoreError};
use crate::location::{Location, StoredFile};
use crate::storage::Storage;

const CHUNK_BYTES: u64 = 1 << 20;

#[derive(Clone, Debug)]
pub struct ReadOnlyStore {
    pub storage: Storage,
    /// What paths are relative to: `/`, or a bucket.
    pub root: Location,
}

impl ReadOnlyStore {
    /// Describes a file as this store would. Only a local file's version gives a time.
    pub fn meta(file: &StoredFile) -> Result<ObjectMeta> {
        Ok(ObjectMeta {
            location: Path::parse(file.location.path())?,
            last_modified: DateTime::from_timestamp_nanos(file.version.parse().unwrap_or(0)),
            size: file.size,
            e_tag: Some(file.version.clone()),
            version: None,
        })
    }

    fn location(&self, path: Option<&Path>) -> Location {
        match path.map(Path::as_ref) {
            None | Some("") => self.root.clone(),
            Some(path) => self.root.join(path),
        }
    }
}

/// Runs a call of [`Storage`], which blocks, off the caller's async threads.
async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, StoreError> + Send + 'static,
) -> Result<T> {
    tokio::task::spawn_blocking(work).await?.map_err(|error| {
        if matches!(error.cause, Cause::NotFound) {
            return Error::NotFound { path: error.place.clone(), source: error.into() };
        }
        Error::Generic { store: "storage", source: error.into() }
    })
}

fn refused<T>() -> Result<T> {
    Err(Error::NotSupported { source: "files are written only by a COPY statement".into() })
}

impl fmt::Display for ReadOnlyStore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.root.fmt(f)
    }
}

#[async_trait::async_trait]
impl ObjectStore for ReadOnlyStore {
    async fn get_opts(&self, path: &Path, options: GetOptions) -> Result<GetResult> {
        let storage = self.storage.clone();
        let location = self.location(Some(path));
        let (file, range, reader) = blocking(move || {
            let file = storage.stat(&location)?.ok_or(Cause::NotFound).at(&location)?;
            let range = match options.range {
                Some(range) => range.as_range(file.size).map_err(Cause::other).at(&location)?,
                None => 0..file.size,
            };
            let reader = if options.head {
                Box::new(io::empty())
            } else {
                storage.open_range(&file, range.clone())?
            };
            Ok((file, range, reader))
        })
        .await?;
        let meta = Self::meta(&file)?;
        let chunks = stream::try_unfold(reader, move |mut reader| {
            let location = file.location.clone();
            blocking(move || {
                let mut chunk = Vec::new();
                reader.by_ref().take(CHUNK_BYTES).read_to_end(&mut chunk).at(&location)?;
                Ok((!chunk.is_empty()).then(|| (Bytes::from(chunk), reader)))
            })
        });
        let payload = GetResultPayload::Stream(chunks.boxed());
        Ok(GetResult { payload, meta, range, attributes: Default::default() })
    }

    fn list(&self, prefix: Option<&Path>) -> BoxStream<'static, Result<ObjectMeta>> {
        let storage = self.storage.clone();
        let folder = self.location(prefix);
        let listed = stream::once(blocking(move || storage.find(&folder)));
        listed
            .map_ok(|found| stream::iter(found).map(|found| Self::meta(&found.file)))
            .try_flatten()
            .boxed()
    }

    async fn list_with_delimiter(&self, prefix: Option<&Path>) -> Result<ListResult> {
        let depth = prefix.map_or(0, |prefix| prefix.parts().count());
        let all: Vec<_> = self.list(prefix).try_collect().await?;
        let (objects, deeper): (Vec<_>, Vec<_>) =
            all.into_iter().partition(|meta| meta.location.parts().count() == depth + 1);
        let mut common_prefixes: Vec<Path> =
            deeper.iter().map(|meta| meta.location.parts().take(depth + 1).collect()).collect();
        common_prefixes.dedup();
        Ok(ListResult { common_prefixes, objects })
    }

    async fn put_opts(&self, _: &Path, _: PutPayload, _: PutOptions) -> Result<PutResult> {
        refused()
    }

    async fn put_multipart_opts(
        &self,
        _: &Path,
        _: PutMultipartOptions,
    ) -> Result<Box<dyn MultipartUpload>> {
        refused()
    }

    fn delete_stream(
        &self,
        _: BoxStream<'static, Result<Path>>,
    ) -> BoxStream<'static, Result<Path>> {
        stream::iter([refused()]).boxed()
    }

    async fn copy_opts(&self, _: &Path, _: &Path, _: CopyOptions) -> Result<()> {
        refused()
    }
}
