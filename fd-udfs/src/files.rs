//! `read_parquet`, `read_csv`, and a `read_NAME` for each table of a run: DataFusion's own readers,
//! over our storage.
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
use datafusion::logical_expr::LogicalPlan;
use datafusion::object_store::ObjectStore;
use fd_core::tables::TableSchema;
use fd_run::Run;
use fd_store::{Location, ReadOnlyStore, Storage, StoredFile};
use url::Url;

use crate::call::{Call, wait_for};
use crate::error::{failure, usage_error};

/// Every URL in a plan resolves to this process's storage, so no SQL reaches past its limits.
#[derive(Debug)]
pub(crate) struct Stores(pub(crate) Storage);

impl ObjectStoreRegistry for Stores {
    fn register_store(&self, _: &Url, _: Arc<dyn ObjectStore>) -> Option<Arc<dyn ObjectStore>> {
        None
    }

    fn get_store(&self, url: &Url) -> Result<Arc<dyn ObjectStore>> {
        let root =
            format!("{}://{}/", url.scheme(), url.authority()).parse().map_err(usage_error)?;
        Ok(Arc::new(ReadOnlyStore { storage: self.0.clone(), root }))
    }
}

pub(crate) fn read_parquet(call: &mut Call<'_>) -> Result<LogicalPlan> {
    let files = find(call)?;
    scan(call, files, parquet_format(call))
}

pub(crate) fn read_csv(call: &mut Call<'_>) -> Result<LogicalPlan> {
    let files = find(call)?;
    let delimiter = match call.value::<String>("delimiter")?.as_deref().map(str::as_bytes) {
        None => b',',
        Some([delimiter]) => *delimiter,
        Some(_) => return Err(usage_error("delimiter must be one character")),
    };
    let format = CsvFormat::default().with_has_header(true).with_newlines_in_values(true);
    scan(call, files, format.with_delimiter(delimiter))
}

pub(crate) fn read_table_of_run(
    call: &mut Call<'_>,
    table: &'static TableSchema,
) -> Result<LogicalPlan> {
    let run = Run::open(&call.planning.host.storage, &call.location()?).map_err(failure)?;
    let file = run.table_file(table).map_err(failure)?;
    call.planning.sources().add_run(&run);
    scan(call, vec![file], parquet_format(call))
}

fn parquet_format(call: &Call<'_>) -> ParquetFormat {
    ParquetFormat::default().with_options(call.planning.state.default_table_options().parquet)
}

fn find(call: &mut Call<'_>) -> Result<Vec<StoredFile>> {
    call.planning.host.storage.find_all(&call.locations()?, |_| true).map_err(failure)
}

fn scan(call: &Call<'_>, files: Vec<StoredFile>, format: impl FileFormat) -> Result<LogicalPlan> {
    let files: Vec<_> = files.into_iter().map(without_dots).collect::<Result<_>>()?;
    let listing_url = |file: &StoredFile| ListingTableUrl::try_new(url(&file.location)?, None);
    let urls: Vec<_> = files.iter().map(listing_url).collect::<Result<_>>()?;
    let first = urls.first().ok_or_else(|| failure("no input files"))?;
    if urls.iter().any(|url| url.object_store() != first.object_store()) {
        return Err(usage_error("a table's files must be in one bucket, or all on disk"));
    }
    let state = &call.planning.state;
    let store = state.runtime_env().object_store(first)?;
    let objects: Vec<_> = files.iter().map(ReadOnlyStore::meta).collect::<Result<_, _>>()?;
    let schema = wait_for(format.infer_schema(state, &store, &objects))?;
    call.planning.sources().files.extend(files);

    let options = ListingOptions::new(Arc::new(format)).with_file_extension("");
    let config = ListingTableConfig::new_with_multi_paths(urls);
    call.scan(ListingTable::try_new(config.with_listing_options(options).with_schema(schema))?)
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
        Location::Cloud { provider, bucket, .. } => format!("{}://{bucket}/", provider.scheme()),
        Location::Standard => {
            return Err(usage_error("only cdn_logs and read_stdtime can read standard input"));
        }
    };
    let mut url = Url::parse(&root).map_err(failure)?;
    if let Ok(mut segments) = url.path_segments_mut() {
        segments.clear().extend(location.path().split('/').filter(|part| !part.is_empty()));
    }
    Ok(url)
}

#[test]
fn a_name_with_url_syntax_in_it_stays_a_name() {
    let location = Location::Local("/runs/50% #1?/t.parquet".into());
    assert_eq!(url(&location).unwrap().as_str(), "file:///runs/50%25%20%231%3F/t.parquet");
}
