//! Whether URLs that differ only in one parameter have the same size, and so likely the same content.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::HashMap;
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::names::Families;
use super::stream::{Block, Parameter};
use crate::base::scramble;
use crate::base::sizes::{HEADER_NOISE, is_same_size};

/// Only so many of a URL's parameters are tested, since each test reads all the others.
const MAX_TESTED: usize = 16;
/// It takes so many URLs to vouch for a parameter, and at most one in so many may have another size.
const MIN_SAME: u64 = 10;
const SAME_TO_A_DIFFERENT: u64 = 50;
/// Equal sizes prove nothing where all objects have one size, so they must be seen at so many.
const MIN_SIZES: usize = 3;

/// The URLs that differ from an earlier one only in a certain parameter.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct SizeEvidence {
    pub same: u64,
    pub different: u64,
    /// How many of the same were compared with a URL that lacks the parameter.
    same_without_it: u64,
    /// The smallest few of the sizes that were the same, in steps that the noise of headers seldom crosses.
    sizes: BTreeSet<u64>,
}

impl SizeEvidence {
    pub(super) fn add(&mut self, other: &Self) {
        self.same += other.same;
        self.different += other.different;
        self.same_without_it += other.same_without_it;
        other.sizes.iter().for_each(|size| self.note_size(*size));
    }

    fn note_size(&mut self, size: u64) {
        self.sizes.insert(size);
        if self.sizes.len() > MIN_SIZES {
            self.sizes.pop_last();
        }
    }

    pub fn shows_other_content(&self) -> bool {
        self.different * SAME_TO_A_DIFFERENT > self.same
    }

    pub fn shows_same_content(&self) -> bool {
        let sizes_tell = self.sizes.len() == MIN_SIZES || self.same_without_it > 0;
        self.same >= MIN_SAME && sizes_tell && !self.shows_other_content()
    }
}

/// The hash of a path with those of its parameters that `keeps` accepts, in their order.
#[inline]
pub(super) fn hash_keeping(block: &Block, key: usize, keeps: impl Fn(&Parameter) -> bool) -> u64 {
    let kept = block.parameters_of(key).iter().filter(|parameter| keeps(parameter));
    kept.fold(scramble(block.keys[key].path.into()), |hash, parameter| {
        scramble(hash ^ parameter.hash)
    })
}

/// Compares the keys of one stream.
pub(super) struct SizeComparison<'a> {
    has_noisy_sizes: bool,
    /// For each parameter's name, the number of its family.
    family_numbers: Vec<u32>,
    families: Vec<(&'a str, SizeEvidence)>,
    /// The latest size of each URL of the block, by its hash without one family or without any.
    sizes: HashMap<(u64, Option<u32>), u64>,
}

impl<'a> SizeComparison<'a> {
    pub(super) fn new(parameters: &'a [String], has_noisy_sizes: bool) -> Self {
        let Families { names, numbers } = Families::of(parameters);
        Self {
            has_noisy_sizes,
            family_numbers: numbers,
            families: names.iter().map(|name| (*name, SizeEvidence::default())).collect(),
            sizes: HashMap::default(),
        }
    }

    pub(super) fn begin_block(&mut self) {
        self.sizes = HashMap::default();
    }

    /// Takes each key once, with its first size.
    pub(super) fn compare(&mut self, block: &Block, key: usize, size: u64) {
        let family_of = |parameter: &Parameter| self.family_numbers[parameter.name as usize];
        let tested = block.parameters_of(key).iter().take(MAX_TESTED);
        for family in tested.map(family_of).dedup() {
            let hash = hash_keeping(block, key, |parameter| family_of(parameter) != family);
            let of_sibling = self.sizes.insert((hash, Some(family)), size);
            let without_it = self.sizes.get(&(hash, None)).copied();
            let Some(earlier) = of_sibling.or(without_it) else { continue };
            let is_same = |other: u64| {
                if self.has_noisy_sizes { is_same_size(size, other) } else { size == other }
            };
            let (_, evidence) = &mut self.families[family as usize];
            if is_same(earlier) {
                evidence.same += 1;
                evidence.same_without_it += u64::from(without_it.is_some_and(is_same));
                evidence.note_size(if self.has_noisy_sizes {
                    size / (4 * HEADER_NOISE)
                } else {
                    size
                });
            } else {
                evidence.different += 1;
            }
        }
        self.sizes.insert((hash_keeping(block, key, |_| true), None), size);
    }

    pub(super) fn memory(&self) -> usize {
        2 * self.sizes.capacity() * size_of::<((u64, Option<u32>), u64)>()
    }

    pub(super) fn finish(self) -> BTreeMap<String, SizeEvidence> {
        let compared = self
            .families
            .into_iter()
            .filter(|(_, evidence)| evidence.same + evidence.different > 0);
        compared.map(|(name, evidence)| (name.into(), evidence)).collect()
    }
}
