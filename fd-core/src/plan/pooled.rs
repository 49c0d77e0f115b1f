//! One cache that gets the requests of all the edges, which is what a parent's forecast is made from.

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::edges::Edges;
use super::error::PlanError;
use super::fetched::{ByPeriod, WarmPart};
use super::parent::Parent;
use super::store::Store;
use crate::cache::{Ladder, Model, PolicyName};
use crate::curve::history::{History, Period, Point, Simulation};
use crate::curve::{Basis, MissCurve};
use crate::tables::Phase;
use crate::traffic::Window;

/// What it did on the search's trace, as plain LRU and as the parent's model if that is another.
#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Pooled {
    lru: Vec<AtSize>,
    of_model: Option<Vec<AtSize>>,
}

#[derive(Debug, Serialize, Deserialize)]
struct AtSize {
    cache_bytes: u64,
    first_eviction_ms: Option<u64>,
    fetched: ByPeriod,
}

impl Pooled {
    pub(super) fn simulate(edges: &Edges<'_>, model: &Model) -> Result<Self, PlanError> {
        let lru = Model::plain(PolicyName::Lru);
        let of_model = (!model.is_like(&lru)).then(|| at_each_size(edges, model)).transpose()?;
        Ok(Self { lru: at_each_size(edges, &lru)?, of_model })
    }

    /// The curves of the warm part, in the parent's model and in LRU.
    pub(super) fn curves(&self, model: &Model, window: &Window) -> Option<[MissCurve; 2]> {
        let lru = warm_curve(&self.lru, None, window)?;
        let Some(sizes) = &self.of_model else { return Some([lru.clone(), lru]) };
        Some([warm_curve(sizes, Some(model), window)?, lru])
    }
}

/// The results at each size, from 0 up to a size that never fills.
fn at_each_size(edges: &Edges<'_>, model: &Model) -> Result<Vec<AtSize>, PlanError> {
    let parent = Parent::behind(edges, &edges.no_storage(), model)?;
    let never_full = Parent::never_full_size(edges.trace, model);
    let between = Ladder::Automatic.smallest(never_full)..never_full;
    let mut sizes = vec![0];
    sizes.extend(Ladder::Automatic.sizes().into_iter().filter(|size| between.contains(size)));
    // A forecast reads the furthest reuses closely.
    sizes.extend((6..=10).map(|tenths| never_full - never_full / 10 * (10 - tenths)));
    sizes.sort_unstable();
    sizes.dedup();
    let of_all_shards = model.of_servers(edges.trace.shards.count() as f64);
    let at_size = |cache_bytes: u64| {
        let mut store = Store::one(&of_all_shards, cache_bytes);
        let fetched = parent.run_in(&mut store, WarmPart::of(edges.window).widened()).by_period;
        AtSize { cache_bytes, first_eviction_ms: store.evictions().first_ms, fetched }
    };
    Ok(sizes.into_par_iter().with_max_len(1).map(at_size).collect())
}

fn warm_curve(sizes: &[AtSize], model: Option<&Model>, window: &Window) -> Option<MissCurve> {
    let period_seconds = window.clock.period_seconds;
    let all_missed = &sizes.first()?.fetched.0;
    let period = |(start, demand): (&u64, &_)| Period {
        seconds: *start..start + period_seconds,
        phase: Phase::Counted,
        demand: *demand,
    };
    let point = |at_size: &AtSize| {
        let in_period = |start| at_size.fetched.0.get(start).copied().unwrap_or_default();
        let filled_at = at_size.first_eviction_ms.map(|time_ms| time_ms as f64 / 1000.0);
        Point {
            cache_bytes: at_size.cache_bytes,
            fetched: all_missed.keys().map(in_period).collect(),
            simulation: Some(Simulation { filled_at, ..Simulation::default() }),
        }
    };
    let first_second = window.clock.coverage.body().start;
    let history = History {
        periods: all_missed.iter().map(period).collect(),
        points: sizes.iter().map(point).collect(),
        period_seconds,
        expires_from: model
            .and_then(Model::idle_seconds)
            .map(|idle| first_second.saturating_add(idle)),
        model: model.cloned(),
        ..History::default()
    };
    MissCurve::of_history(history, Basis::Exact, &window.clock).within(window)
}
