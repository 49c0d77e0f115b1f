//! [`Storage`] as the `ObjectStore` that a query engine's own file readers use, so that they get
//! its keys, retries and confinement. It cannot write.

use std::fmt;
use std::io::{self, Read};
use std::sync::Arc;

use bytes::Bytes;
use chrono::DateTime;
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};
use object_store::path::Path;
use object_store::{
    CopyOptions, Error, GetOptions, GetResult, GetResultPayload, ListResult, MultipartUpload,
    ObjectMeta, ObjectStore, PutMultipartOptions, PutOptions, PutPayload, PutResult, Result,
};

use crate::error::At;
use crate::{Cause, Location, Storage, StoreError, StoredFile};

const CHUNK: u64 = 1 << 20;

#[derive(Clone, Debug)]
pub struct ReadOnlyStore {
    pub storage: Storage,
    /// `/`, or a bucket.
    pub root: Location,
}

impl ReadOnlyStore {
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
        path.map(Path::as_ref)
            .filter(|path| !path.is_empty())
            .map_or(self.root.clone(), |path| self.root.join(path))
    }
}

async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, StoreError> + Send + 'static,
) -> Result<T> {
    tokio::task::spawn_blocking(work).await?.map_err(|error| match error.cause {
        Cause::NotFound => Error::NotFound { path: error.place.clone(), source: error.into() },
        _ => Error::Generic { store: "storage", source: error.into() },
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
        let (storage, location) = (self.storage.clone(), Arc::new(self.location(Some(path))));
        let place = location.clone();
        let (file, range, reader) = blocking(move || {
            let file = storage.stat(&place)?.ok_or(Cause::NotFound).at(&place)?;
            let range = options.range.map_or(Ok(0..file.size), |range| range.as_range(file.size));
            let range = range.map_err(Cause::other).at(&place)?;
            let reader = if options.head {
                Box::new(io::empty())
            } else {
                storage.open_range(&file, range.clone())?
            };
            Ok((file, range, reader))
        })
        .await?;
        let chunks = stream::try_unfold(reader, move |mut reader| {
            let place = location.clone();
            blocking(move || {
                let mut chunk = Vec::new();
                reader.by_ref().take(CHUNK).read_to_end(&mut chunk).at(&place)?;
                Ok((!chunk.is_empty()).then(|| (Bytes::from(chunk), reader)))
            })
        });
        let payload = GetResultPayload::Stream(chunks.boxed());
        Ok(GetResult { payload, meta: Self::meta(&file)?, range, attributes: Default::default() })
    }

    fn list(&self, prefix: Option<&Path>) -> BoxStream<'static, Result<ObjectMeta>> {
        let (storage, folder) = (self.storage.clone(), self.location(prefix));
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
