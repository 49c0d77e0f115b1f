//! An object's id: a number from the log, or else the digest of its name.

mod digests;

use std::cell::OnceCell;
use std::hash::BuildHasher;

use foldhash::quality::FixedState;
use md5::{Digest, Md5};

pub(crate) use self::digests::Digests;

/// A name is hashed only when something asks for its id. If nothing does before the request is in a
/// batch, it is hashed [together with others](Digests), which is several times as fast.
#[derive(Clone, Debug, Default)]
pub(crate) struct Id<'a> {
    value: OnceCell<u64>,
    name: &'a [u8],
}

impl<'a> Id<'a> {
    #[inline(always)]
    pub(crate) fn known(value: u64) -> Self {
        Self { value: value.into(), name: b"" }
    }

    #[inline(always)]
    pub(crate) fn of_name(name: &'a [u8]) -> Self {
        Self { value: OnceCell::new(), name }
    }

    #[inline(always)]
    pub(crate) fn get(&self) -> u64 {
        *self.value.get_or_init(|| digest(self.name))
    }

    /// A number that tells ids apart as the digest does, and is far quicker to work out. It is never stored.
    #[inline(always)]
    pub(crate) fn fingerprint(&self) -> u64 {
        if self.name.is_empty() { self.get() } else { FixedState::default().hash_one(self.name) }
    }

    /// The id of a part of the same object.
    pub(crate) fn of_part(&self, value: u64) -> Self {
        Self { value: value.into(), name: self.name }
    }

    /// Cuts its name into what comes before the query, the query, and what comes after.
    #[inline]
    fn parts(&self) -> [&'a [u8]; 3] {
        let (before, rest) =
            self.name.split_at(memchr::memchr2(b'?', b'\n', self.name).unwrap_or(self.name.len()));
        let (query, after) = rest.split_at(memchr::memchr(b'\n', rest).unwrap_or(rest.len()));
        [before, query.strip_prefix(b"?").unwrap_or(query), after]
    }

    pub(crate) fn query(&self) -> &'a [u8] {
        self.parts()[1]
    }

    /// A hash that is the same for all the ids that differ only in their query. It is never stored.
    pub(crate) fn stem(&self) -> u64 {
        let [before, _, after] = self.parts();
        if self.name.is_empty() {
            self.get()
        } else {
            FixedState::default().hash_one((before, after))
        }
    }

    /// The text that it is the digest of. It is empty if the log gave the id itself.
    pub(crate) fn name(&self) -> &'a [u8] {
        self.name
    }

    #[inline(always)]
    fn unhashed_name(&self) -> Option<&'a [u8]> {
        self.value.get().is_none().then_some(self.name)
    }
}

/// The first 64 bits of the MD5.
pub(crate) fn digest(name: &[u8]) -> u64 {
    (u128::from_be_bytes(Md5::digest(name).into()) >> 64) as u64
}
