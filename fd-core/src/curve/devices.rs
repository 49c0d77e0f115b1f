//! What a simulated cache asks of its disk and its RAM, at any size.

use serde::{Deserialize, Serialize};

use super::history::History;
use crate::traffic::DeviceUse;

/// What the caches ask of their disks and RAM, summed over the requests of an answer.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Devices {
    /// The room of all that entered the disk.
    pub written_bytes: f64,
    /// The hits that RAM served, or `None` if the model has no RAM.
    pub ram_hits: Option<f64>,
}

impl Devices {
    pub(crate) fn of(sums: DeviceUse, has_ram: bool) -> Self {
        let ram_hits = has_ram.then_some(sums.ram_hits as f64);
        Self { written_bytes: sums.written_bytes as f64, ram_hits }
    }

    pub(crate) fn and(self, other: Self) -> Self {
        Self {
            written_bytes: self.written_bytes + other.written_bytes,
            ram_hits: self
                .ram_hits
                .into_iter()
                .chain(other.ram_hits)
                .reduce(|one, more| one + more),
        }
    }

    pub(crate) fn with_writes_times(self, factor: f64) -> Self {
        Self { written_bytes: self.written_bytes * factor, ..self }
    }

    pub(crate) fn scaled(self, factor: f64) -> Self {
        Self {
            written_bytes: self.written_bytes * factor,
            ram_hits: self.ram_hits.map(|hits| hits * factor),
        }
    }
}

/// The sizes that were simulated, from 0 up. The last stands for every larger one.
#[derive(Clone, Debug, Default)]
pub(super) struct DeviceCurve(Vec<(u64, Devices)>);

impl DeviceCurve {
    /// Sums the history's periods, each weighted by its entry in `shares`.
    pub(super) fn summed(history: &History, shares: &[f64]) -> Self {
        let has_ram = history.model.as_ref().is_some_and(|model| model.ram > 0);
        let mut points = Vec::new();
        for (cache_bytes, by_period) in &history.devices {
            let parts = || by_period.iter().zip(shares);
            let written_bytes = parts().map(|(one, share)| one.written_bytes as f64 * share).sum();
            let ram_hits = parts().map(|(one, share)| one.ram_hits as f64 * share).sum();
            points.push((
                *cache_bytes,
                Devices { written_bytes, ram_hits: has_ram.then_some(ram_hits) },
            ));
        }
        Self(points)
    }

    /// Between two sizes it follows a line. `None` if nothing was simulated, or no size as small as this.
    pub(super) fn at(&self, cache_bytes: u64) -> Option<Devices> {
        let upper = self.0.partition_point(|(size, _)| *size <= cache_bytes);
        let (low_size, low) = self.0[upper.checked_sub(1)?];
        let Some((high_size, high)) = self.0.get(upper).filter(|_| low_size < cache_bytes) else {
            return Some(low);
        };
        let along = (cache_bytes - low_size) as f64 / (high_size - low_size) as f64;
        // A small cache writes the most, and one of size 0 nothing, so no line joins those.
        (low_size > 0).then(|| low.scaled(1.0 - along).and(high.scaled(along)))
    }
}
