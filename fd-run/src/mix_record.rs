//! `_mix.SUFFIX`: where the descriptor `stdtime.SUFFIX` came from, and a better estimate than it holds.

use fd_core::descriptor::mix::Operation;
use fd_core::text::decode;
use fd_store::{Storage, StoreError, StoredFile, checksum};
use serde::{Deserialize, Serialize};

use crate::fault::RunFault;
use crate::manifest::FORMAT_VERSION;
use crate::stored::estimate::EstimateRecord;

/// Earlier versions wrote no records.
const FIRST_VERSION: u32 = 2;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct MixRecord {
    pub format_version: u32,
    /// The checksum of the descriptor that the record belongs to.
    pub sha256: String,
    /// False where the outputs of one job are caches that work side by side.
    pub is_alternative: bool,
    pub config: String,
    pub lines: Vec<MixLine>,
    pub runs: Vec<SourceRun>,
    /// Absent if some class has no profile, or if `concat` made the descriptor.
    pub estimate: Option<EstimateRecord>,
    pub baseline: Option<Baseline>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct MixLine {
    pub class: String,
    #[serde(with = "StoredOperation")]
    pub operation: Operation,
    pub scale: String,
    pub share: String,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Operation", rename_all = "lowercase")]
enum StoredOperation {
    Add,
    Sub,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SourceRun {
    pub location: String,
    /// The run's [`Manifest::requests_id`](crate::Manifest::requests_id).
    pub requests_id: String,
    pub files_left_out: usize,
    /// What speaks against its numbers, in sentences.
    pub doubts: Vec<String>,
}

/// Today's traffic in one cache, estimated in the same way.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Baseline {
    pub classes: Vec<String>,
    /// Whether those are all the classes of the first run.
    pub is_whole_run: bool,
    pub estimate: EstimateRecord,
}

impl MixRecord {
    /// `None` if the descriptor, whose bytes these are, has been replaced by another since.
    pub(crate) fn read(
        storage: &Storage,
        file: &StoredFile,
        descriptor: &[u8],
    ) -> Result<Option<Self>, StoreError> {
        #[derive(Deserialize)]
        struct Head {
            format_version: u32,
            sha256: String,
        }
        let parse = |json: &str| {
            let head: Head = serde_json::from_str(json).map_err(RunFault::NotAMixRecord)?;
            if head.sha256 != checksum(descriptor) {
                return Ok(None);
            }
            if !(FIRST_VERSION..=FORMAT_VERSION).contains(&head.format_version) {
                return Err(RunFault::UnknownVersion {
                    found: head.format_version,
                    latest: FORMAT_VERSION,
                });
            }
            serde_json::from_str(json).map_err(RunFault::NotAMixRecord)
        };
        parse(&decode(&storage.read_any_size(file)?)).map_err(|fault| fault.at(&file.location))
    }
}
