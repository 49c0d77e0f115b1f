//! Whether the classes of a `--split-by` expression have objects in common, which only the logs can tell.

use std::collections::{BTreeMap, BTreeSet};

use fd_core::replay::scramble;
use serde::{Deserialize, Serialize};

use crate::id::digest;

const OBJECTS: usize = 1024;

/// The classes of the objects whose hashes are lowest. They are the same however the logs are divided.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Overlap(BTreeMap<u64, BTreeSet<u64>>);

impl Overlap {
    pub fn add(&mut self, id: u64, class: &str) {
        let hash = scramble(scramble(!id));
        if self.0.len() < OBJECTS || self.0.last_key_value().is_some_and(|(last, _)| hash <= *last)
        {
            self.0.entry(hash).or_default().insert(digest(class.as_bytes()));
            self.trim();
        }
    }

    pub(crate) fn merge(&mut self, other: Self) {
        for (hash, classes) in other.0 {
            self.0.entry(hash).or_default().extend(classes);
        }
        self.trim();
    }

    fn trim(&mut self) {
        while self.0.len() > OBJECTS {
            self.0.pop_last();
        }
    }

    /// Of the objects, the percentage that are in several classes, rounded down.
    pub fn percent(&self) -> u8 {
        let shared = self.0.values().filter(|classes| classes.len() > 1).count();
        (100 * shared / self.0.len().max(1)) as u8
    }
}
