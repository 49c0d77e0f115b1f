//! Replays as many caches at once as there is memory for, and leaves the others for another wave.

use super::error::PlanError;
use crate::post::{Holding, Post};

/// `C` is a cache that is being replayed, and `K` is what it is started from.
pub(super) struct Wave<K, C> {
    pub(super) caches: Vec<(K, C)>,
    postponed: Vec<K>,
    fair_share: usize,
}

impl<K, C> Wave<K, C> {
    /// The test may change a key, for the next wave to start its cache in another way.
    pub(super) fn postpone_if(&mut self, mut test: impl FnMut(&mut K) -> bool) {
        self.postponed.extend(self.caches.extract_if(.., |(key, _)| test(key)).map(|(key, _)| key));
    }

    /// Gives up the largest of the caches until the others fit beside `fixed` bytes. Only a cache that is
    /// alone may take more than the slot's share.
    pub(super) fn fit(
        &mut self,
        fixed: usize,
        memory_of: impl Fn(&C) -> usize,
        post: &dyn Post,
    ) -> Result<(), PlanError> {
        post.check_wanted()?;
        loop {
            let bytes =
                fixed + self.caches.iter().map(|(_, cache)| memory_of(cache)).sum::<usize>();
            if self.caches.len() <= 1 {
                return Ok(post.reserve_for(Holding::Objects, bytes)?);
            }
            if bytes <= self.fair_share && post.reserve(bytes) {
                return Ok(());
            }
            let largest =
                (0..self.caches.len()).max_by_key(|index| memory_of(&self.caches[*index].1));
            self.postponed.extend(largest.map(|index| self.caches.remove(index).0));
        }
    }
}

/// `replay` gets each wave with its number. It must finish the caches that the wave still has at its end.
pub(super) fn in_waves<K, C>(
    mut keys: Vec<K>,
    fair_share: usize,
    start: impl Fn(&K) -> C,
    mut replay: impl FnMut(&mut Wave<K, C>, usize) -> Result<(), PlanError>,
) -> Result<(), PlanError> {
    let mut number = 0;
    while !keys.is_empty() {
        let started = keys.into_iter().map(|key| {
            let cache = start(&key);
            (key, cache)
        });
        let mut wave = Wave { caches: started.collect(), postponed: Vec::new(), fair_share };
        replay(&mut wave, number)?;
        keys = wave.postponed;
        number += 1;
    }
    Ok(())
}
