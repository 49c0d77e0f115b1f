//! `_kept.json`: which files a run has kept, and whose requests they are.

use std::collections::BTreeSet;

use fd_core::trace::Server;
use fd_logs::Rules;
use fd_store::{Folder, Location, Storage, StoreError, checksum};
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use crate::fault::RunFault;
use crate::names::{KEPT, MANIFEST};
use crate::run::Run;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct KeptList {
    pub(crate) sites: BTreeSet<String>,
    pub(crate) servers: BTreeSet<String>,
    #[serde(flatten)]
    pub(crate) naming: Naming,
    pub(crate) files: Vec<KeptFile>,
}

/// How a job names its objects and its classes, where its settings alone do not show that.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Naming {
    pub(crate) id_flags: BTreeSet<String>,
    /// Tells one file of groups, or one map, from another.
    pub(crate) routing_checksum: String,
}

impl Naming {
    pub fn of(rules: &Rules) -> Self {
        Self {
            id_flags: rules.id_flags(),
            routing_checksum: checksum(rules.routing_tables().as_bytes()),
        }
    }

    pub(super) fn ids(&self) -> String {
        if self.id_flags.is_empty() {
            return "with no flag for its ids".into();
        }
        format!("as with {}", self.id_flags.iter().join(" "))
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct KeptFile {
    pub(crate) name: String,
    #[serde(flatten)]
    pub(crate) part: Part,
}

/// What one file holds. Parts sort as a run lists them.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Part {
    pub kind: Kind,
    pub class: String,
    pub shard: u64,
    /// How many files of this kind the server has before this one.
    pub number: u64,
    /// The largest `log_order` in a file of requests, and otherwise 0.
    pub last_order: i64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Requests,
    Totals,
    LastUses,
}

impl Part {
    pub fn new(kind: Kind, server: &Server, number: u64) -> Self {
        Self { kind, class: server.class.clone(), shard: server.shard, number, last_order: 0 }
    }

    pub fn server(&self) -> Server {
        Server { class: self.class.clone(), shard: self.shard }
    }
}

impl Kind {
    fn prefix(self) -> &'static str {
        match self {
            Self::Requests => "_requests.",
            Self::Totals => "_totals.",
            Self::LastUses => "_last_uses.",
        }
    }

    pub(crate) fn file_name(self, index: usize) -> String {
        format!("{}{index:06}.parquet", self.prefix())
    }
}

fn is_of_kept_requests(file: &Location) -> bool {
    file.plain_name().starts_with(Kind::Requests.prefix())
}

/// The run in this folder, if any. Kept requests that have lost their manifest must not be passed over.
pub fn open_among_inputs(
    storage: &Storage,
    location: &Location,
) -> Result<Option<Run>, StoreError> {
    let folder = Folder::open(storage, location)?;
    let run = Run::in_folder(storage, &folder)?;
    if run.is_none() && folder.files().iter().any(|file| is_of_kept_requests(&file.location)) {
        return Err(RunFault::NotARun(MANIFEST.into()).at(location));
    }
    Ok(run)
}

impl Run {
    /// Whether all its requests came from runs in these folders, so that it adds none to theirs.
    pub fn is_made_from(&self, folders: &BTreeSet<Location>) -> bool {
        let inputs = self.manifest.inputs.iter().map(|input| &input.location);
        let sources: BTreeSet<_> =
            inputs.filter(|file| is_of_kept_requests(file)).map(Location::parent).collect();
        !sources.is_empty() && sources.is_subset(folders)
    }

    pub fn has_kept_requests(&self) -> bool {
        self.has(KEPT)
    }

    pub(super) fn kept_list(&self) -> Result<KeptList, StoreError> {
        if !self.has_kept_requests() {
            return Err(RunFault::NothingKept.at(self.location()));
        }
        serde_json::from_slice(&self.read(KEPT)?)
            .map_err(|error| RunFault::NotAKeptList(error).at(&self.location().join(KEPT)))
    }
}
