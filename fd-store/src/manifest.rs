//! `_manifest.json`: what a run read, did and wrote.

use std::collections::BTreeMap;

use chrono::{DateTime, Utc};
use fd_core::Header;
use fd_core::exact::Observed;
use fd_logs::{Lines, Split};
use serde::{Deserialize, Serialize};

use crate::StoredFile;

pub const NAME: &str = "_manifest.json";
pub const HISTOGRAM: &str = "_histogram.parquet";
pub const TRAFFIC: &str = "_traffic.parquet";
/// Of the manifest and of the Parquet files.
pub const FORMAT_VERSION: u32 = 1;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Manifest {
    pub format_version: u32,
    pub footprint_version: String,
    pub created: DateTime<Utc>,
    /// By flag name; those that differ from their defaults.
    pub settings: BTreeMap<String, String>,
    pub lines: Lines,
    /// The files left out, and why.
    pub unreadable: BTreeMap<String, String>,
    /// How many the kept lines name; 0 if the logs do not say.
    pub sites: usize,
    pub servers: usize,
    pub split_by: Option<Split>,
    pub descriptors: Vec<Described>,
    pub outputs: Vec<Output>,
    pub inputs: Vec<StoredFile>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Described {
    pub name: String,
    pub stream: Stream,
    pub header: Header,
    pub sampled: bool,
    /// Every object that entered the stack: a larger cache never fills.
    pub stack_bytes: u64,
    pub observed: Option<Observed>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Stream {
    Served,
    Miss,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Output {
    /// Without any `.keyN`.
    pub name: String,
    pub size: u64,
    pub sha256: String,
}

impl Manifest {
    pub(crate) fn parse(bytes: &[u8]) -> Result<Self, String> {
        #[derive(Deserialize)]
        struct Versioned {
            format_version: u32,
        }
        let text = fd_core::text::decode(bytes);
        let not_a_manifest = |error| format!("it is not a run's manifest: {error}");
        let Versioned { format_version } = serde_json::from_str(&text).map_err(not_a_manifest)?;
        check_version(format_version)?;
        serde_json::from_str(&text).map_err(not_a_manifest)
    }
}

pub fn check_version(version: u32) -> Result<(), String> {
    match version {
        FORMAT_VERSION => Ok(()),
        _ => Err(format!(
            "it has format version {version}, and this release reads {FORMAT_VERSION}; upgrade footprint"
        )),
    }
}
