//! `read_parquet`, `read_csv`, `read_histogram` and `read_traffic`: DataFusion's own readers, over
//! our storage.
//!
//! ```sql
//! SELECT class, max(bytes) FROM read_traffic('run') GROUP BY class;
//! ```

use std::sync::Arc;

use datafusion::datasource::file_format::FileFormat;
use datafusion::datasource::file_format::csv::CsvFormat;
use datafusion::datasource::file_format::parquet::ParquetFormat;
use datafusion::datasource::listing::{
    ListingOptions, ListingTable, ListingTableConfig, ListingTableUrl,
};
use datafusion::error::Result;
use datafusion::execution::object_store::ObjectStoreRegistry;
use datafusion::object_store::ObjectStore;
use fd_store::{Cause, Folder, Location, ReadOnlyStore, Storage, StoredFile};
use url::Url;

use crate::error::wrong_call;
use crate::failure;
use crate::sql::{Call, wait_for};

/// Every URL in a plan resolves to this process's storage, so no SQL reaches past its limits.
#[derive(Debug)]
pub(crate) struct Stores(pub(crate) Storage);

impl ObjectStoreRegistry for Stores {
    fn register_store(&self, _: &Url, _: Arc<dyn ObjectStore>) -> Option<Arc<dyn ObjectStore>> {
        None
    }

    fn get_store(&self, url: &Url) -> Result<Arc<dyn ObjectStore>> {
        let root =
            format!("{}://{}/", url.scheme(), url.authority()).parse().map_err(wrong_call)?;
        Ok(Arc::new(ReadOnlyStore { storage: self.0.clone(), root }))
    }
}

pub(crate) fn parquet(call: &mut Call<'_>) -> Result<ListingTable> {
    let files = find(call)?;
    table(call, files, Arc::new(parquet_format(call)))
}

pub(crate) fn csv(call: &mut Call<'_>) -> Result<ListingTable> {
    let files = find(call)?;
    let delimiter = match call.text("delimiter")?.as_deref().map(str::as_bytes) {
        None => b',',
        Some([delimiter]) => *delimiter,
        Some(_) => return Err(wrong_call("delimiter must be one character")),
    };
    table(
        call,
        files,
        Arc::new(
            CsvFormat::default()
                .with_has_header(true)
                .with_delimiter(delimiter)
                .with_newlines_in_values(true),
        ),
    )
}

/// One of a run's Parquet files.
pub(crate) fn of_run(call: &mut Call<'_>, name: &str) -> Result<ListingTable> {
    let (location, storage) = (call.location()?, &call.host.storage);
    let find = || {
        let folder = Folder::open(storage, &location)?;
        // Reading the manifest checks the format version.
        let file = folder.manifest(storage)?.and(folder.file(name)?);
        file.ok_or_else(|| {
            Cause::other(format!("it is not a run of compute, so it has no {name}")).at(&location)
        })
    };
    let file = find().map_err(failure)?;
    table(call, vec![file], Arc::new(parquet_format(call)))
}

fn parquet_format(call: &Call<'_>) -> ParquetFormat {
    ParquetFormat::default().with_options(call.plain_session().default_table_options().parquet)
}

fn find(call: &mut Call<'_>) -> Result<Vec<StoredFile>> {
    call.host.storage.find_all(&call.locations()?, |_| true).map_err(failure)
}

fn table(
    call: &Call<'_>,
    files: Vec<StoredFile>,
    format: Arc<dyn FileFormat>,
) -> Result<ListingTable> {
    let files: Vec<_> = files.into_iter().map(without_dots).collect::<Result<_>>()?;
    let urls = files
        .iter()
        .map(|file| ListingTableUrl::try_new(url(&file.location)?, None))
        .collect::<Result<Vec<_>>>()?;
    let first = urls.first().ok_or_else(|| failure("no input files"))?;
    if urls.iter().any(|url| url.object_store() != first.object_store()) {
        return Err(wrong_call("a table's files must be in one bucket, or all on disk"));
    }
    let state = call.plain_session();
    let store = state.runtime_env().object_store(first)?;
    let objects = files.iter().map(ReadOnlyStore::meta).collect::<Result<Vec<_>, _>>()?;
    let schema = wait_for(format.infer_schema(&state, &store, &objects))?;
    call.host.seen().inputs.extend(files);
    let options = ListingOptions::new(format).with_file_extension("");
    ListingTable::try_new(
        ListingTableConfig::new_with_multi_paths(urls)
            .with_listing_options(options)
            .with_schema(schema),
    )
}

/// A URL cannot hold `.` or `..`, and only the file system can resolve the second.
fn without_dots(mut file: StoredFile) -> Result<StoredFile> {
    if let Location::Local(path) = &mut file.location
        && path.contains("./")
    {
        *path = std::fs::canonicalize(&path)?.to_string_lossy().into_owned();
    }
    Ok(file)
}

fn url(location: &Location) -> Result<Url> {
    let root = match location {
        Location::Local(_) => "file:///".to_owned(),
        Location::S3 { bucket, .. } => format!("s3://{bucket}/"),
        Location::Standard => {
            return Err(wrong_call("only cdn_logs and read_stdtime can read standard input"));
        }
    };
    let mut url = Url::parse(&root).map_err(failure)?;
    if let Ok(mut segments) = url.path_segments_mut() {
        segments.clear().extend(location.path().split('/').filter(|part| !part.is_empty()));
    }
    Ok(url)
}
