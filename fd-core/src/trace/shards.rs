//! Equal servers that share a class's objects by a hash of the id, as the servers of a site do.

use fd_settings::Value;
use serde::{Deserialize, Serialize};

use crate::base::scramble;

pub(crate) const MAX_SHARDS: u64 = 1024;

/// How many servers a class has. The size of the class's cache is the sum of theirs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Shards(u64);

/// One shard of one class.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Server {
    pub class: String,
    pub shard: u64,
}

impl Shards {
    pub const ONE: Self = Self(1);

    /// Gives the nearest number that is allowed.
    pub fn about(count: u64) -> Self {
        Self(count.clamp(1, MAX_SHARDS))
    }

    pub fn count(self) -> u64 {
        self.0
    }

    pub fn are_several(self) -> bool {
        self.0 > 1
    }

    /// The number of the shard that has this object. The salt keeps it apart from the hashes that choose
    /// a sample, a reducer and a stripe. It decides stored results, so it must never change.
    #[inline]
    pub fn of(self, id: u64) -> u64 {
        const SALT: u64 = 0x5348_4152_4453_3031;
        ((scramble(id ^ SALT) >> 32) * self.0) >> 32
    }

    /// The share of one of its servers' objects that are in one shard of another division.
    pub(crate) fn overlap(self, server: u64, other: Self, shard: u64) -> f64 {
        // Each has a range of the hashes. These ends are in parts of the product of the two counts.
        let start = (server * other.0).max(shard * self.0);
        let end = ((server + 1) * other.0).min((shard + 1) * self.0);
        end.saturating_sub(start) as f64 / other.0 as f64
    }

    /// What each server has of a cache of this size.
    #[inline]
    pub(crate) fn each(self, cache_bytes: u64) -> u64 {
        cache_bytes / self.0
    }

    /// The least size of a cache in which each server has so much.
    #[inline(always)]
    pub(crate) fn all(self, each: u64) -> u64 {
        each.saturating_mul(self.0)
    }
}

impl Default for Shards {
    fn default() -> Self {
        Self::ONE
    }
}

impl Value for Shards {
    const PLACEHOLDER: &str = "N";

    fn parse(text: &str) -> Result<Self, String> {
        match text.parse() {
            Ok(count @ 1..=MAX_SHARDS) => Ok(Self(count)),
            Ok(_) | Err(_) => Err(format!("expected a whole number from 1 to {MAX_SHARDS}")),
        }
    }

    fn text(&self) -> String {
        self.0.to_string()
    }
}
