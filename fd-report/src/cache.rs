//! One class's cache, at every size and in every model.

use std::sync::Arc;

use fd_core::Descriptor;
use fd_core::exact::{Observed, TrafficPeriod};
use fd_core::forecast::Forecast;
use fd_core::sizing::Sizing;
use fd_run::{LRU, MixRecord, Stream};

#[derive(Clone, Debug)]
pub struct Cache {
    pub name: String,
    pub stream: Stream,
    /// A mix that was written into a run's folder is not one of the run's caches.
    pub in_fleet: bool,
    /// At least one. The caches of a fleet have the same, in the same order.
    pub models: Vec<Modelled>,
    /// Loaded only for a report.
    pub traffic: Vec<TrafficPeriod>,
    pub observed: Option<Observed>,
    /// Whether the fleet's other caches may have its objects too, as other sites do.
    pub shares_objects: bool,
    /// If a mix wrote it: its record, and the baseline in that.
    pub record: Option<Arc<MixRecord>>,
    pub baseline: Option<Box<Cache>>,
}

/// What the class would do in one kind of cache.
#[derive(Clone, Debug)]
pub struct Modelled {
    pub spec: String,
    /// Of every counted request.
    pub whole: Forecast,
    pub warm: Option<Forecast>,
}

impl Cache {
    /// From a descriptor alone.
    pub(crate) fn estimated(name: &str, stream: Stream, descriptor: &Descriptor) -> Self {
        Self::of_lru(name, stream, Sizing::estimated(descriptor).into(), None)
    }

    pub(crate) fn of_lru(
        name: &str,
        stream: Stream,
        whole: Forecast,
        warm: Option<Forecast>,
    ) -> Self {
        Self {
            name: name.into(),
            stream,
            in_fleet: true,
            models: vec![Modelled { spec: LRU.into(), whole, warm }],
            traffic: Vec::new(),
            observed: None,
            shares_objects: false,
            record: None,
            baseline: None,
        }
    }

    /// Of 100 requests of 1 MiB, so many are reuses at each distance in MiB.
    #[cfg(test)]
    pub(crate) fn with_reuses(name: &str, reuses: &[(u64, u64)]) -> Self {
        let mut text = format!("# 100 {} 60 0 50 {}\n", 100 << 20, 1_u64 << 40);
        for (gap, (mib, requests)) in reuses.iter().enumerate() {
            text += &format!("{gap} {mib} 1 {requests} {} 0 0\n", requests << 20);
        }
        Self::estimated(name, Stream::Served, &text.parse().unwrap())
    }
}
