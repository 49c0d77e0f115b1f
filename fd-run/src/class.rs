//! A class is the requests that one cache sees. A run has a descriptor for each.

use fd_core::exact::{Observed, Verdicts};
use fd_core::{Header, MISS_SUFFIX};
use serde::{Deserialize, Serialize};

/// A class as its run's manifest records it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Class {
    pub name: String,
    /// What its requests were routed by: a site, say, or a number. A served stream and its miss
    /// stream have one key, and so have objects in common.
    pub key: String,
    pub stream: Stream,
    /// Its descriptor's file, without any `.keyN`.
    pub file: String,
    pub header: Header,
    /// The Unix second of its first request. Version 1 kept neither this nor the next four.
    pub first_second: Option<u64>,
    /// The Unix second at which counting began.
    pub counted_from: Option<u64>,
    pub last_second: Option<u64>,
    /// The length of the periods in its tables.
    pub period_seconds: Option<u64>,
    /// The same for its table of reuses, if it has one.
    pub reuse_period_seconds: Option<u64>,
    /// Whether it holds only some of its objects.
    pub sampled: bool,
    /// What a sample's numbers were multiplied by. Version 1 did not keep it.
    pub sample_weight: Option<u64>,
    /// The size of every object that entered the stack: a larger cache never fills.
    pub stack_bytes: u64,
    /// The size of the largest of those. It and `exact_from` are 0 in a sample and in version 1.
    #[serde(default)]
    pub largest_object: u64,
    /// For a smaller cache, the hit ratio is only a lower bound.
    #[serde(default)]
    pub exact_from: u64,
    /// What the logs said happened, if they say.
    pub observed: Option<Observed>,
    /// How that agrees with the ids.
    pub verdicts: Option<Verdicts>,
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
    /// As in SQL and JSON.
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
