//! Writes what one cache asked of the origin, by period and size. The stack and the simulations both do.

use std::sync::Arc;

use crate::tables::{OriginRow, Phase, Tables, Time};
use crate::traffic::Traffic;

pub(super) struct OriginRows<'a> {
    cache: Arc<str>,
    tables: &'a mut Tables,
}

impl<'a> OriginRows<'a> {
    /// The class has the table from then on, even if it gets no row.
    pub(super) fn new(cache: &str, tables: &'a mut Tables) -> Self {
        tables.add(&Phase::Counted.tables().origin, []);
        Self { cache: cache.into(), tables }
    }

    /// `all_missed` is what the origin gets from a cache that holds nothing, and `by_size` has what it
    /// gets at rising sizes. A size is left out where that is the same as at the size before.
    pub(super) fn add_period(
        &mut self,
        (phase, start): (Phase, u64),
        all_missed: Traffic,
        by_size: impl Iterator<Item = (u64, Traffic)>,
    ) {
        let mut previous = None;
        let sizes = [(0, all_missed)].into_iter().chain(by_size);
        let changes = sizes.filter(|(_, fetched)| previous.replace(*fetched) != Some(*fetched));
        let rows = changes.map(|(cache_bytes, Traffic { requests, bytes })| OriginRow {
            cache: self.cache.clone(),
            start: Time::from_second(start),
            cache_bytes,
            requests,
            bytes,
        });
        self.tables.add(&phase.tables().origin, rows);
    }
}
