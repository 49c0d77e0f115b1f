//! Writes one cache's sums by period and size. The stack and the simulations both do.

use std::marker::PhantomData;
use std::sync::Arc;

use crate::tables::{Phase, RowKey, SizedSums, Tables, Time};

pub(super) struct SizedRows<'a, S> {
    cache: Arc<str>,
    tables: &'a mut Tables,
    sums: PhantomData<S>,
}

impl<'a, S: SizedSums> SizedRows<'a, S> {
    /// The class has the table from then on, even if it gets no row.
    pub(super) fn new(cache: &str, tables: &'a mut Tables) -> Self {
        tables.add(S::table(Phase::Counted), []);
        Self { cache: cache.into(), tables, sums: PhantomData }
    }

    /// `holding_nothing` is the sums of a cache that holds nothing, and `by_size` has those at rising
    /// sizes. A size is left out where they are the same as at the size before.
    pub(super) fn add_period(
        &mut self,
        (phase, start): (Phase, u64),
        holding_nothing: S,
        by_size: impl Iterator<Item = (u64, S)>,
    ) {
        let mut previous = None;
        let sizes = [(0, holding_nothing)].into_iter().chain(by_size);
        let changes = sizes.filter(|(_, sums)| previous.replace(*sums) != Some(*sums));
        let start = Time::from_second(start);
        let rows = changes.map(|(cache_bytes, sums)| {
            sums.as_row(RowKey { cache: self.cache.clone(), start, cache_bytes })
        });
        self.tables.add(S::table(phase), rows);
    }
}
