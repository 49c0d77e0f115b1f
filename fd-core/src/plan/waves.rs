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
        self.fit_some(fixed, |_| true, memory_of, post)
    }

    /// Like [`fit`](Self::fit), but only the caches whose keys pass `is_active` take any memory now.
    pub(super) fn fit_some(
        &mut self,
        fixed: usize,
        is_active: impl Fn(&K) -> bool,
        memory_of: impl Fn(&C) -> usize,
        post: &dyn Post,
    ) -> Result<(), PlanError> {
        post.check_wanted()?;
        loop {
            let active = self.caches.iter().enumerate().filter(|(_, (key, _))| is_active(key));
            let active: Vec<_> =
                active.map(|(index, (_, cache))| (memory_of(cache), index)).collect();
            let bytes = fixed + active.iter().map(|(bytes, _)| bytes).sum::<usize>();
            if active.len() <= 1 {
                return Ok(post.reserve_for(Holding::Objects, bytes)?);
            }
            if bytes <= self.fair_share && post.reserve(bytes) {
                return Ok(());
            }
            let largest = active.into_iter().max();
            self.postponed.extend(largest.map(|(_, index)| self.caches.remove(index).0));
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
