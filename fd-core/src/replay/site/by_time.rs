//! A site's tables by time, for one phase. Only all the shards together show how long its periods are.

use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::HashMap;

use super::by_size::SimulatedSizes;
use crate::base::TooLarge;
use crate::base::overflow::checked_sum;
use crate::replay::sized_rows::SizedRows;
use crate::replay::steps::Steps;
use crate::tables::{Phase, SizedSums, Tables, Time, TrafficRow};
use crate::traffic::periods::period_start;
use crate::traffic::{Classes, DeviceUse, Traffic};

/// For one cache, by the first second of a period and a size: how the sums differ from those at the size before.
type Changes<S> = HashMap<(u64, u64), S>;

/// One table's changes for each cache, in the order that a shard has them.
#[derive(Debug, Default)]
struct ByCache<S>(Vec<(Arc<str>, Changes<S>)>);

#[derive(Debug)]
pub(super) struct ByTime {
    phase: Phase,
    traffic: BTreeMap<Time, TrafficRow>,
    /// This is by the first second of the shards' own periods.
    demand: BTreeMap<u64, Traffic>,
    origin: ByCache<Traffic>,
    devices: ByCache<DeviceUse>,
    /// An upper bound on every sum of bytes here. Checking it spares checking the others.
    bytes_bound: u64,
}

impl ByTime {
    pub(super) fn new(phase: Phase) -> Self {
        Self {
            phase,
            traffic: BTreeMap::new(),
            demand: BTreeMap::new(),
            origin: ByCache::default(),
            devices: ByCache::default(),
            bytes_bound: 0,
        }
    }

    pub(super) fn add(&mut self, tables: &Tables) -> Result<(), TooLarge> {
        let declared = self.phase.tables();
        for row in tables.rows(&declared.traffic) {
            self.bytes_bound = checked_sum(self.bytes_bound, row.bytes)?;
            let empty = TrafficRow { requests: 0, bytes: 0, ..row };
            let sums = self.traffic.entry(row.start).or_insert(empty);
            sums.requests += row.requests;
            sums.bytes += row.bytes;
            sums.first_offset = sums.first_offset.min(row.first_offset);
            sums.last_offset = sums.last_offset.max(row.last_offset);
        }
        for row in tables.rows(&declared.periods) {
            *self.demand.entry(row.start.second()).or_default() += row.traffic();
        }
        self.origin.add(tables, self.phase);
        self.devices.add(tables, self.phase);
        Ok(())
    }

    pub(super) fn is_empty(&self) -> bool {
        self.demand.is_empty()
    }

    pub(super) fn requests(&self) -> u64 {
        self.demand.values().map(|demand| demand.requests).sum()
    }

    pub(super) fn memory(&self) -> usize {
        self.origin.memory() + self.devices.memory()
    }

    /// Gives the length of its periods, which is at least `shortest`.
    pub(super) fn finish(
        self,
        shortest: u64,
        classes: Classes,
        simulated: &SimulatedSizes,
        tables: &mut Tables,
    ) -> Result<u64, TooLarge> {
        let mut steps = Steps::new(self.phase, u64::MAX);
        for (second, demand) in self.demand {
            steps.add(second * 1000, second * 1000, demand)?;
        }
        let length = steps.period_seconds(shortest, classes);
        tables.extend(&self.phase.tables().periods, steps.period_rows(length));
        tables.extend(&self.phase.tables().traffic, self.traffic.into_values());

        self.origin.finish(self.phase, length, simulated, tables);
        self.devices.finish(self.phase, length, simulated, tables);
        Ok(length)
    }
}

impl<S: SizedSums> ByCache<S> {
    fn add(&mut self, tables: &Tables, phase: Phase) {
        let mut previous = S::default();
        for (key, sums) in S::read(tables, phase) {
            let mut change = sums;
            if key.cache_bytes > 0 {
                change += -previous;
            }
            previous = sums;
            let changes = self.changes_of(key.cache);
            *changes.entry((key.start.second(), key.cache_bytes)).or_default() += change;
        }
    }

    fn changes_of(&mut self, cache: Arc<str>) -> &mut Changes<S> {
        let index = self.0.iter().position(|(name, _)| *name == cache).unwrap_or_else(|| {
            self.0.push((cache, Changes::default()));
            self.0.len() - 1
        });
        &mut self.0[index].1
    }

    fn memory(&self) -> usize {
        let changes: usize = self.0.iter().map(|(_, changes)| changes.capacity()).sum();
        changes * size_of::<((u64, u64), S)>()
    }

    /// `length` is that of the site's periods.
    fn finish(self, phase: Phase, length: u64, simulated: &SimulatedSizes, tables: &mut Tables) {
        for (cache, changes) in self.0 {
            // A change at a size that some shard lacks shows at the next size that all of them have.
            let measured = |size: u64| match simulated.get(&cache).filter(|_| size > 0) {
                Some(sizes) => sizes.get(sizes.partition_point(|smaller| *smaller < size)).copied(),
                None => Some(size),
            };
            let mut by_period: BTreeMap<u64, BTreeMap<u64, S>> = BTreeMap::new();
            for ((second, size), change) in changes {
                let of_period = by_period.entry(period_start(second, length)).or_default();
                *of_period.entry(measured(size).unwrap_or(size)).or_default() += change;
            }
            let mut rows = SizedRows::new(&cache, tables);
            for (start, mut changes) in by_period {
                let holding_nothing = changes.remove(&0).unwrap_or_default();
                let mut sums = holding_nothing;
                let by_size = changes.into_iter().map(|(size, change)| {
                    sums += change;
                    (size, sums)
                });
                rows.add_period((phase, start), holding_nothing, by_size);
            }
        }
    }
}
