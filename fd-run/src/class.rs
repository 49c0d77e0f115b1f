//! A class is the requests that one cache sees. A run has a descriptor for each that has a counted request.

use fd_core::estimate::{ListedObjects, SampleDraw};
use fd_core::tables::{Summary, Tables};
use fd_core::{Header, MISS_SUFFIX};
use serde::{Deserialize, Serialize};

use crate::spec::RunSpec;

/// A class as its run's manifest records it.
#[derive(Clone, Debug, PartialEq)]
pub struct Class {
    pub name: String,
    /// What its requests were routed by: a site, say, or a number. A served stream and its miss
    /// stream have one key, and so have objects in common.
    pub key: String,
    pub stream: Stream,
    /// Its descriptor's file, without any `.keyN`. It is empty, and the header all 0, if there is none.
    pub file: String,
    pub header: Header,
    /// Whether it holds only some of its objects.
    pub sampled: bool,
    /// What a sample's numbers were multiplied by. Version 1 did not keep it.
    pub sample_weight: Option<u64>,
    pub summary: Summary,
}

impl Class {
    pub fn has_descriptor(&self) -> bool {
        !self.file.is_empty()
    }

    pub(crate) fn listed_objects(&self, tables: &Tables, spec: &RunSpec) -> ListedObjects {
        let seed = spec.logs.selection.sample_seed;
        ListedObjects::new(tables, self.sample_weight.map(|rate| SampleDraw { rate, seed }))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Stream {
    /// What clients asked for.
    Served,
    /// What the logged caches missed, which is what a parent tier sees.
    Miss,
}

impl Stream {
    /// The name that it has in SQL and JSON.
    pub fn name(self) -> &'static str {
        match self {
            Self::Served => "served",
            Self::Miss => "miss",
        }
    }

    /// The key and the stream that a name spells. A descriptor with no manifest has no other record
    /// of them.
    pub fn spelled_in(name: &str) -> (&str, Self) {
        match name.strip_suffix(MISS_SUFFIX) {
            Some(key) => (key, Self::Miss),
            None => (name, Self::Served),
        }
    }
}

/// A class's name less the suffix that a miss stream gets where a run has both streams.
pub(crate) fn key_of(name: &str, has_both_streams: bool) -> String {
    if has_both_streams { Stream::spelled_in(name).0.into() } else { name.into() }
}

/// A sort key that lists `2` before `10`, and numbers before other names.
pub fn natural_order(name: &str) -> (u64, String) {
    let number = name.split('^').next().and_then(|start| start.parse().ok());
    (number.unwrap_or(u64::MAX), name.to_owned())
}

#[test]
fn numbers_are_listed_by_value() {
    let mut names = ["web", "10", "2^miss", "2"];
    names.sort_by_key(|name| natural_order(name));
    assert_eq!(names, ["2", "2^miss", "10", "web"]);
}
