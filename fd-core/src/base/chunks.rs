//! An array in pieces, so that growing never holds two copies of it.

use std::ops::{Index, IndexMut};

const CHUNK_LEN: usize = 4096;

#[derive(Debug)]
pub(crate) struct Chunks<T> {
    chunks: Vec<Vec<T>>,
    len: usize,
}

impl<T> Default for Chunks<T> {
    fn default() -> Self {
        Self { chunks: Vec::new(), len: 0 }
    }
}

impl<T: Clone> Chunks<T> {
    pub(crate) fn len(&self) -> usize {
        self.len
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = &T> {
        self.chunks.iter().flatten()
    }

    pub(crate) fn iter_mut(&mut self) -> impl Iterator<Item = &mut T> {
        self.chunks.iter_mut().flatten()
    }

    /// Adds copies of `value` until it has `len` items.
    pub(crate) fn grow_to(&mut self, len: usize, value: &T) {
        self.chunks.resize_with(len.div_ceil(CHUNK_LEN), Vec::new);
        for (index, chunk) in self.chunks.iter_mut().enumerate().skip(self.len / CHUNK_LEN) {
            let first = index * CHUNK_LEN;
            chunk.reserve_exact(CHUNK_LEN.min(capacity_for(len) - first) - chunk.len());
            chunk.resize(CHUNK_LEN.min(len - first), value.clone());
        }
        self.len = len;
    }

    pub(crate) fn memory(&self) -> usize {
        capacity_for(self.len) * size_of::<T>()
    }
}

/// The first chunk grows by doubling, since most classes of a large run are small.
fn capacity_for(len: usize) -> usize {
    if len < CHUNK_LEN { len.next_power_of_two() } else { len.next_multiple_of(CHUNK_LEN) }
}

impl<T> Index<usize> for Chunks<T> {
    type Output = T;

    #[inline(always)]
    fn index(&self, index: usize) -> &T {
        &self.chunks[index / CHUNK_LEN][index % CHUNK_LEN]
    }
}

impl<T> IndexMut<usize> for Chunks<T> {
    #[inline(always)]
    fn index_mut(&mut self, index: usize) -> &mut T {
        &mut self.chunks[index / CHUNK_LEN][index % CHUNK_LEN]
    }
}
