//! What one class would do in one kind of cache, at any size, over the whole log or its warm part.
//!
//! There are two sources. The stack's [`Sizing`] has nearly every size, but only of LRU and only of
//! the whole log. A [`History`] has any model and any part of the log, but only at some sizes, its
//! *rungs*. Between two rungs, an answer follows the stack's curve if there is one, or else a line.

mod bounds;
mod history;
mod load;
mod moments;
mod window;

use std::sync::Arc;

pub use self::bounds::Bounds;
use self::history::Rung;
pub use self::history::{History, TimeTables};
pub use self::load::{OriginLoad, Stretch, rates_over_time};
pub use self::moments::{Moment, moments, periods_in_a_moment};
pub use self::window::{MIN_WARM_SHARE, Window};
use crate::descriptor::Header;
use crate::exact::edge_at_or_above;
use crate::sizing::{Answer, Basis, Metric, Sizing, ratio_kept};

/// An answer between simulated sizes that are further apart than this factor is only rough.
const MAX_RUNG_RATIO: u64 = 2;

#[derive(Clone, Debug)]
pub struct Forecast {
    pub demand: Demand,
    /// The best that any of its answers can have.
    basis: Basis,
    stack: Option<Arc<Sizing>>,
    history: Option<Arc<History>>,
    /// `None` unless it is of the warm part.
    window: Option<Window>,
    /// Whether it covers every counted request, as the stack does.
    is_whole: bool,
    /// Whether the window begins inside one of its periods.
    splits_a_period: bool,
    /// For each rung.
    origin: Vec<Origin>,
}

/// What clients asked for.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Demand {
    pub requests: f64,
    pub bytes: f64,
    pub seconds: u64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
struct Origin {
    requests: f64,
    bytes: f64,
}

/// Where a size lies among the rungs.
#[derive(Clone, Copy, Debug)]
struct Blend {
    lower: usize,
    upper: usize,
    /// How far it is from the lower to the upper, from 0 to 1.
    by_requests: f64,
    by_bytes: f64,
    basis: Basis,
}

fn between(lower: f64, upper: f64, share: f64) -> f64 {
    lower + share * (upper - lower)
}

impl From<Header> for Demand {
    fn from(header: Header) -> Self {
        Self {
            requests: header.requests as f64,
            bytes: header.bytes as f64,
            seconds: header.duration,
        }
    }
}

impl From<Sizing> for Forecast {
    fn from(stack: Sizing) -> Self {
        Self::new(stack.header.into(), stack.basis, Some(stack), None)
    }
}

impl Forecast {
    /// It needs a stack or a history. `basis` says what the run's requests are worth.
    pub fn new(
        demand: Demand,
        basis: Basis,
        stack: Option<Sizing>,
        history: Option<History>,
    ) -> Self {
        Self {
            demand,
            basis,
            origin: history
                .iter()
                .flat_map(|history| &history.rungs)
                .map(|rung| sum(rung, |_| 1.0))
                .collect(),
            stack: stack.map(Arc::new),
            history: history.map(Arc::new),
            window: None,
            is_whole: true,
            splits_a_period: false,
        }
    }

    /// The same for the requests in the window. `None` if it is not known when they happened.
    pub fn within(&self, window: &Window, is_all_counted: bool) -> Option<Self> {
        let history = self.history.as_ref()?;
        let whole = Self { window: Some(window.clone()), ..self.clone() };
        if is_all_counted {
            return Some(whole);
        }
        let spreads = history
            .periods
            .iter()
            .map(|period| window.spread(period.start, history.period_seconds));
        let shares: Vec<_> = spreads.map(|spread| window.share_of(&spread)).collect();
        let mut demand = Demand { seconds: window.seconds(), ..Demand::default() };
        for (period, share) in history.periods.iter().zip(&shares) {
            demand.requests += share * period.requests as f64;
            demand.bytes += share * period.bytes as f64;
        }
        Some(Self {
            demand,
            origin: history.rungs.iter().map(|rung| sum(rung, |period| shares[period])).collect(),
            is_whole: shares.iter().all(|share| *share == 1.0),
            splits_a_period: shares.iter().any(|share| 0.0 < *share && *share < 1.0),
            ..whole
        })
    }

    pub fn window(&self) -> Option<&Window> {
        self.window.as_ref()
    }

    /// The LRU curve that it has, if any.
    pub fn stack(&self) -> Option<&Sizing> {
        self.stack.as_deref()
    }

    pub fn at(&self, cache_bytes: u64) -> Answer {
        let of_stack = self.stack.as_ref().map(|stack| stack.at(cache_bytes));
        let Some(history) = &self.history else { return of_stack.unwrap_or_default() };
        let blend = self.blend(history, cache_bytes);
        // On a rung, the history may know better than the stack.
        if let Some(answer) = of_stack.filter(|answer| self.is_whole && answer.basis <= blend.basis)
        {
            return answer;
        }
        let lower = self.origin_at(blend.lower);
        let upper = self.origin_at(blend.upper);
        let origin_requests = between(lower.requests, upper.requests, blend.by_requests);
        let origin_bytes = between(lower.bytes, upper.bytes, blend.by_bytes);
        let simulated =
            |field: fn(history::Simulation) -> Option<f64>| simulated(history, blend, field);
        let has_evicted =
            history.rungs[blend.lower].simulation.is_some_and(|run| run.filled_at.is_some());
        // A cache that is too small for any object evicts nothing either.
        let is_too_small = lower == self.origin_at(0) && self.origin.last() != Some(&lower);
        let lower_fills = has_evicted || is_too_small;
        Answer {
            cache_bytes,
            hit_ratio: ratio_kept(origin_requests, self.demand.requests),
            byte_hit_ratio: ratio_kept(origin_bytes, self.demand.bytes),
            origin_requests,
            origin_bytes,
            age_seconds: of_stack
                .map_or_else(|| simulated(|run| run.age_seconds), |answer| answer.age_seconds),
            fills: of_stack.map_or(lower_fills, |answer| answer.fills),
            basis: if self.splits_a_period {
                blend.basis.max(Basis::Interpolated)
            } else {
                blend.basis
            },
        }
    }

    /// With no cache, the origin gets all the demand, though a sample may have less of it or more.
    fn origin_at(&self, rung: usize) -> Origin {
        let origin = self.origin[rung];
        if rung == 0 && self.basis >= Basis::Sampled {
            return Origin {
                requests: self.demand.requests,
                bytes: origin.bytes.max(self.demand.bytes),
            };
        }
        origin
    }

    fn blend(&self, history: &History, cache_bytes: u64) -> Blend {
        let rungs = &history.rungs;
        let upper = rungs.partition_point(|rung| rung.cache_bytes <= cache_bytes);
        let lower = upper - 1;
        let on = |rung: usize, basis: Basis| {
            let basis = if rungs[rung].simulation.is_some() { Basis::Simulated } else { basis };
            Blend {
                lower: rung,
                upper: rung,
                by_requests: 0.0,
                by_bytes: 0.0,
                basis: self.at_best(basis),
            }
        };
        let low_size = rungs[lower].cache_bytes;
        let high_size = rungs.get(upper).map(|rung| rung.cache_bytes);
        let Some(high_size) = high_size.filter(|_| low_size < cache_bytes) else {
            let basis = self.stack.as_ref().map(|stack| stack.at(cache_bytes).basis);
            return on(
                lower,
                basis.filter(|basis| *basis != Basis::Interpolated).unwrap_or(Basis::Exact),
            );
        };

        let along = (cache_bytes - low_size) as f64 / (high_size - low_size) as f64;
        let Some(stack) = &self.stack else {
            let is_near = high_size.div_ceil(MAX_RUNG_RATIO) <= low_size;
            let basis = if is_near { Basis::Interpolated } else { Basis::Rough };
            return Blend {
                lower,
                upper,
                by_requests: along,
                by_bytes: along,
                basis: basis.max(self.basis),
            };
        };
        let [low, here, high] = [low_size, cache_bytes, high_size].map(|size| stack.at(size));
        let share = |number: fn(&Answer) -> f64| match number(&high) - number(&low) {
            0.0 => along,
            rise => ((number(&here) - number(&low)) / rise).clamp(0.0, 1.0),
        };
        // Where the whole log's curve is flat, so is that of each of its periods.
        let is_like = |other: &Answer| {
            here.origin_requests == other.origin_requests && here.origin_bytes == other.origin_bytes
        };
        match [(lower, low), (upper, high)].iter().find(|(_, answer)| is_like(answer)) {
            Some((rung, _)) => Blend { basis: here.basis, ..on(*rung, here.basis) },
            None => Blend {
                lower,
                upper,
                by_requests: share(|answer| answer.origin_requests),
                by_bytes: share(|answer| answer.origin_bytes),
                basis: here.basis.max(Basis::Interpolated),
            },
        }
    }

    /// A run that is not exact makes no answer so.
    fn at_best(&self, basis: Basis) -> Basis {
        if self.basis.is_exact() { basis } else { basis.max(self.basis) }
    }

    /// Whether a cache of this size had evicted nothing when the window began.
    pub fn is_still_filling(&self, cache_bytes: u64) -> bool {
        let Some((history, window)) = self.history.as_ref().zip(self.window.as_ref()) else {
            return false;
        };
        let start = window.from.max(history.counted_from);
        match &self.stack {
            // What an unlimited cache fetches in the window, it did not hold before.
            Some(stack) => {
                let fetched = self.origin.last().map_or(0.0, |origin| origin.bytes);
                cache_bytes as f64 >= stack.footprint as f64 - fetched
            }
            None if history.expires_from.is_some_and(|second| second <= start) => false,
            None => {
                let filled_at =
                    simulated(history, self.blend(history, cache_bytes), |run| run.filled_at);
                filled_at.is_none_or(|second| second > start as f64)
            }
        }
    }

    /// The bits a second that it fetches in each of its periods that is in the window.
    fn origin_rates(&self, cache_bytes: u64) -> Option<impl Iterator<Item = Stretch>> {
        let (history, window) = self.history.as_ref().zip(self.window.as_ref())?;
        let blend = self.blend(history, cache_bytes);
        let pairs =
            history.rungs[blend.lower].fetches.iter().zip(&history.rungs[blend.upper].fetches);
        // A sample's periods are noisy, and no cache fetches much more than it sends.
        let fetched_share = self.at(cache_bytes).origin_bytes / self.demand.bytes.max(1.0);
        let most_share =
            if self.basis == Basis::Sampled { fetched_share.max(1.0) } else { f64::INFINITY };
        Some(history.periods.iter().zip(pairs).filter_map(move |(period, (lower, upper))| {
            let spread = window.spread(period.start, history.period_seconds);
            let inside = spread.start.max(window.whole_periods().start)..spread.end;
            let bytes = between(lower.bytes as f64, upper.bytes as f64, blend.by_bytes);
            let bytes = bytes.min(most_share * period.bytes as f64);
            (!inside.is_empty()).then(|| (inside, bytes * 8.0 / (spread.end - spread.start) as f64))
        }))
    }

    /// The size past which more room adds nothing.
    pub fn saturation(&self) -> u64 {
        let alike =
            self.origin.iter().rev().take_while(|origin| Some(*origin) == self.origin.last());
        let of_history = self.rung_sizes().nth(self.origin.len() - alike.count());
        of_history
            .into_iter()
            .chain(self.stack.as_ref().map(|stack| stack.saturation()))
            .min()
            .unwrap_or(0)
    }

    /// The sizes that were simulated or have a history, from 0 up.
    pub fn rung_sizes(&self) -> impl Iterator<Item = u64> {
        self.history.iter().flat_map(|history| &history.rungs).map(|rung| rung.cache_bytes)
    }

    /// The smallest size that reaches the ratio, to within a 64th.
    pub fn smallest_for(&self, metric: Metric, ratio: f64) -> Option<u64> {
        if let Some(stack) = self.stack.as_ref().filter(|_| self.is_whole) {
            return stack.smallest_for(metric, ratio);
        }
        self.smallest_where(|size| self.at(size).reaches(metric, ratio))
    }

    /// It is at the first rung that passes the test, or between that and the one before.
    fn smallest_where(&self, reaches: impl Fn(u64) -> bool) -> Option<u64> {
        let rung = self.rung_sizes().find(|size| reaches(*size))?;
        let mut too_small = self.rung_sizes().take_while(|size| *size < rung).last().unwrap_or(0);
        let mut enough = rung;
        while enough - too_small > 1 {
            let middle = too_small.midpoint(enough);
            if reaches(middle) {
                enough = middle;
            } else {
                too_small = middle;
            }
        }
        Some(edge_at_or_above(enough))
            .filter(|round| *round < rung && reaches(*round))
            .or(Some(rung))
    }
}

/// `share` gives how much of each period counts.
fn sum(rung: &Rung, share: impl Fn(usize) -> f64) -> Origin {
    let mut origin = Origin::default();
    for (period, fetches) in rung.fetches.iter().enumerate() {
        origin.requests += share(period) * fetches.requests as f64;
        origin.bytes += share(period) * fetches.bytes as f64;
    }
    origin
}

/// A number that each simulation has, if those on both sides of the size have it.
fn simulated(
    history: &History,
    blend: Blend,
    field: fn(history::Simulation) -> Option<f64>,
) -> Option<f64> {
    let of = |rung: usize| field(history.rungs[rung].simulation?);
    Some(between(of(blend.lower)?, of(blend.upper)?, blend.by_bytes))
}
