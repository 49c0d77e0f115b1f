//! How many objects an LRU cache of each size holds.

use crate::descriptor::{Descriptor, Header};
use crate::tables::{BY_BYTES, BY_OBJECTS, HISTOGRAM, Tables};

/// Sizes with the objects that each holds. Both rise, from a cache of nothing to one that holds all.
#[derive(Clone, Debug)]
pub(super) struct ObjectCounts(Vec<(u64, u64)>);

impl ObjectCounts {
    /// A cache of so many bytes holds about as many objects as the cache of equal objects that has as many hits.
    pub(super) fn measured(header: Header, footprint: u64, tables: &Tables) -> Option<Self> {
        let running_reuses = |unit: &str| {
            let rows = tables.rows(&HISTOGRAM).filter(|row| &*row.unit == unit);
            let mut points: Vec<_> = rows.map(|row| (row.distance, row.reuses)).collect();
            points.sort_unstable();
            let mut sum = 0_u64;
            for (_, reuses) in &mut points {
                sum = sum.saturating_add(*reuses);
                *reuses = sum;
            }
            points
        };
        let by_objects = running_reuses(BY_OBJECTS);
        let with_objects = |(bytes, reuses): (u64, u64)| {
            let (objects, _) =
                by_objects.get(by_objects.partition_point(|point| point.1 < reuses))?;
            Some((bytes, *objects))
        };
        Self::through(
            header,
            footprint,
            running_reuses(BY_BYTES).into_iter().filter_map(with_objects),
        )
    }

    pub(super) fn of_descriptor(descriptor: &Descriptor) -> Option<Self> {
        let Descriptor { header, rows } = descriptor;
        let points =
            rows.iter().map(|row| (row.distance_mib.saturating_mul(1 << 20), row.distance_objects));
        Self::through(*header, header.distinct_bytes, points)
    }

    /// `None` if the header does not count the objects.
    fn through(
        header: Header,
        footprint: u64,
        points: impl Iterator<Item = (u64, u64)>,
    ) -> Option<Self> {
        if header.distinct_objects == 0 || header.distinct_bytes == 0 {
            return None;
        }
        // After pre-warming, the header has only the objects that were used again.
        let share_counted =
            header.distinct_bytes as f64 / footprint.max(header.distinct_bytes) as f64;
        let all_objects = (header.distinct_objects as f64 / share_counted) as u64;
        let inside = points.filter(|(bytes, _)| (1..footprint).contains(bytes));
        let mut points: Vec<_> =
            [(0, 0), (footprint, all_objects)].into_iter().chain(inside).collect();
        points.sort_unstable();
        let mut most = 0;
        for (_, objects) in &mut points {
            most = all_objects.min(most.max(*objects));
            *objects = most;
        }
        Some(Self(points))
    }

    pub(super) fn at(&self, cache_bytes: u64) -> f64 {
        let larger = self.0.partition_point(|(bytes, _)| *bytes <= cache_bytes);
        let (low_bytes, low_objects) = self.0[larger - 1];
        let Some((high_bytes, high_objects)) = self.0.get(larger) else {
            return low_objects as f64;
        };
        let share = (cache_bytes - low_bytes) as f64 / (high_bytes - low_bytes) as f64;
        low_objects as f64 + share * (high_objects - low_objects) as f64
    }
}
