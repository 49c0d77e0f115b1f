//! One class's cache, at every size and in every model.

use std::sync::Arc;

use fd_core::curve::{Errors, LRU, MissCurve};
use fd_core::tables::Observed;
use fd_run::{MixRecord, Stream, natural_order};

#[derive(Clone, Debug)]
pub(crate) struct Cache {
    pub name: String,
    pub stream: Stream,
    /// A mix that was written into a run's folder is not one of the run's caches.
    pub in_fleet: bool,
    /// There is at least one. The caches of a fleet have the same, in the same order.
    pub models: Vec<Modelled>,
    pub observed: Observed,
    /// How its errors add to those of the fleet's other caches.
    pub errors: Errors,
    /// A mix has its record and the baseline in that. A measured class has neither.
    pub record: Option<Arc<MixRecord>>,
    pub baseline: Option<Box<Cache>>,
}

/// What the class would do in one kind of cache.
#[derive(Clone, Debug)]
pub(crate) struct Modelled {
    pub spec: String,
    /// This is of every counted request.
    pub whole: MissCurve,
    pub warm: Option<MissCurve>,
    /// It is there once the warm part has been [forecast](Cache::forecast).
    pub steady: Option<MissCurve>,
}

impl Modelled {
    pub(crate) fn new(spec: &str, whole: MissCurve, warm: Option<MissCurve>) -> Self {
        Self { spec: spec.into(), whole, warm, steady: None }
    }
}

impl Cache {
    pub(crate) fn new(name: &str, stream: Stream, models: Vec<Modelled>) -> Self {
        Self {
            name: name.into(),
            stream,
            in_fleet: true,
            models,
            observed: Observed::default(),
            errors: Errors::Independent,
            record: None,
            baseline: None,
        }
    }

    /// Gives each model its steady curve, which rests on that of LRU. It must still have all its models.
    pub(crate) fn forecast(&mut self) {
        let Some(lru) = self.models[0].warm.clone() else { return };
        for model in &mut self.models {
            model.steady = model.warm.as_ref().map(|warm| warm.steady(&lru));
        }
    }

    /// A fleet's own caches are listed before any mixes.
    pub(crate) fn listing_order(&self) -> impl Ord + use<> {
        (!self.in_fleet, natural_order(&self.name))
    }

    pub(crate) fn of_lru(
        name: &str,
        stream: Stream,
        whole: MissCurve,
        warm: Option<MissCurve>,
    ) -> Self {
        Self::new(name, stream, vec![Modelled::new(LRU, whole, warm)])
    }
}
