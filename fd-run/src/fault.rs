//! What can be wrong with a run's folder or files.

use fd_core::replay::CountingError;
use fd_core::tables::TableError;
use fd_core::text::LineError;
use fd_store::{Cause, StoreError};

#[derive(Debug, thiserror::Error)]
pub enum RunFault {
    #[error("it is not the record of a mix: {0}")]
    NotAMixRecord(serde_json::Error),
    #[error("it is not a plan: {0}")]
    NotAPlan(serde_json::Error),
    #[error("it is not a list of kept requests: {0}")]
    NotAKeptList(serde_json::Error),
    #[error("the run did not keep its requests; compute it with --keep-requests")]
    NothingKept,
    #[error("the run was replaced while this job was reading it; run the job again")]
    Replaced,
    #[error(transparent)]
    Line(LineError),
    #[error("two inputs are named {0}; rename one of them")]
    InputTwice(String),
    #[error("it is not a run's manifest: {0}")]
    NotAManifest(#[from] serde_json::Error),
    #[error(
        "it has format version {found}, and this release reads 1 to {latest}; upgrade footprint"
    )]
    UnknownVersion { found: u32, latest: u32 },
    #[error("it has been edited or damaged since the run wrote it; run compute again")]
    EditedManifest,
    #[error(
        "its checksum is not the one in the manifest, so it has changed since the run wrote it; \
         restore it, or run compute again"
    )]
    ChangedFile,
    #[error("the run's manifest lists it, but it is gone; restore it, or run compute again")]
    MissingFile,
    #[error("its totals for {class} contradict {file}; run compute again")]
    WrongTotals { class: String, file: String },
    #[error("it is not a run of compute, so it has no {0}")]
    NotARun(String),
    #[error("the run did not measure the table {0}")]
    NoSuchTable(&'static str),
    #[error(
        "no run, mix or descriptor is there: expected a stdtime.* file, or the folder that holds it"
    )]
    NoDescriptors,
    #[error("the pattern matches only some of this run's descriptors; give the run's folder")]
    PartOfARun,
    #[error("two files hold the class {0}; remove one")]
    ClassTwice(String),
    #[error("it holds another run; pass --overwrite to replace it")]
    HoldsRun,
    #[error(
        "a plan writes its report under this name; move the file, or pass --overwrite to replace it"
    )]
    HoldsReport,
    #[error("its settings contradict each other: {0}")]
    Settings(CountingError),
    #[error(
        "it holds files that no manifest lists, so Footprint will neither replace them nor put a run \
         beside them; move them, or choose another folder:{0}"
    )]
    ForeignFiles(String),
    #[error(
        "its manifest cannot be read ({cause}), so it is not known which files are the old run's; \
         remove _manifest.json, and each of these that the old run wrote:{files}"
    )]
    UnknownOldRun { cause: String, files: String },
    #[error("the column {0} is missing, or has another type")]
    WrongColumn(&'static str),
    #[error(transparent)]
    Descriptor(#[from] LineError),
    #[error(transparent)]
    Table(#[from] TableError),
    #[error(transparent)]
    Arrow(#[from] arrow::error::ArrowError),
    #[error(transparent)]
    Parquet(#[from] parquet::errors::ParquetError),
}

impl RunFault {
    pub fn at(self, place: &impl ToString) -> StoreError {
        Cause::Invalid(Box::new(self)).at(place)
    }
}
