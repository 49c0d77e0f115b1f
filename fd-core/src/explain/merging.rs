//! The keys and copies of a block, once some parameters are left out of the cache's key.

use foldhash::HashMap;

use super::parameters::hash_keeping;
use super::stream::{Block, SiteCopy};

/// Each key and each copy is known by the first that it is now one with.
#[derive(Debug)]
pub(super) struct Merging {
    /// There is one for each parameter's name.
    are_ignored: Vec<bool>,
    first_keys: HashMap<u64, u32>,
    first_copies: HashMap<(u32, u32), u32>,
    pub(super) keys: Vec<MergedKey>,
    pub(super) copies: Vec<u32>,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct MergedKey {
    pub(super) first: u32,
    pub(super) has_lost_parameter: bool,
}

impl Merging {
    pub(super) const BYTES_PER_COPY: usize = 64;

    /// `None` if it would leave out nothing.
    pub(super) fn new(are_ignored: Vec<bool>) -> Option<Self> {
        let (first_keys, first_copies) = Default::default();
        are_ignored.contains(&true).then_some(Self {
            are_ignored,
            first_keys,
            first_copies,
            keys: Vec::new(),
            copies: Vec::new(),
        })
    }

    pub(super) fn begin_block(&mut self) {
        self.first_keys = HashMap::default();
        self.first_copies = HashMap::default();
        self.keys.clear();
        self.copies.clear();
    }

    /// Takes what the block has gained since the last call.
    pub(super) fn extend(&mut self, block: &Block) {
        self.first_keys.reserve(block.keys.len() - self.keys.len());
        for key in self.keys.len()..block.keys.len() {
            let hash =
                hash_keeping(block, key, |parameter| !self.are_ignored[parameter.name as usize]);
            let has_lost_parameter = block
                .parameters_of(key)
                .iter()
                .any(|parameter| self.are_ignored[parameter.name as usize]);
            self.keys.push(MergedKey {
                first: *self.first_keys.entry(hash).or_insert(key as u32),
                has_lost_parameter,
            });
        }
        self.first_copies.reserve(block.copies.len() - self.copies.len());
        for (copy, SiteCopy { key, site }) in
            block.copies.iter().enumerate().skip(self.copies.len())
        {
            let merged = (self.keys[*key as usize].first, *site);
            self.copies.push(*self.first_copies.entry(merged).or_insert(copy as u32));
        }
    }
}
