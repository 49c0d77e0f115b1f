//! What the origin gets from one class in one kind of cache, at any size.
//!
//! There are two sources. The stack has nearly every size, but only of LRU and only of all counted
//! requests together. A history has any model and any part of the log, but only at some sizes, its
//! *points*. Between two points, a curve follows the stack's shape if there is one, or else a line.

use std::sync::Arc;

use super::answer::HitTarget;
use super::basis::Basis;
use super::devices::{DeviceCurve, Devices};
use super::forecast::Forecast;
use super::history::{History, Period, Point, Simulation};
use super::objects::ObjectCounts;
use super::search::least_size;
use super::stack::StackCurve;
use crate::base::Interval;
use crate::descriptor::Descriptor;
use crate::tables::Phase;
use crate::traffic::{Clock, Coverage, Series, Traffic, Window};

/// An answer between simulated sizes that are further apart than this factor is only rough.
const MAX_POINT_RATIO: u64 = 2;
/// If a run kept nothing of a class for more than this share of a window, the class is only partly known.
const MAX_UNRECORDED_SHARE: f64 = 0.01;

/// Gaps lengthen the mean stay by about their share of the time, which may be this much.
const MAX_AGE_INFLATION: f64 = 0.02;

pub(super) fn inflates_ages(coverage: &Coverage) -> bool {
    coverage.inner_gap_seconds() as f64 > MAX_AGE_INFLATION * coverage.seconds() as f64
}

#[derive(Clone, Debug)]
pub struct MissCurve {
    /// What clients asked for.
    pub demand: Traffic<f64>,
    /// The covered seconds that it spans, and the seconds that are left out as gaps.
    pub(super) seconds: u64,
    pub(super) gap_seconds: u64,
    /// The best basis that any of its answers can have, such as `Sampled`.
    basis: Basis,
    /// Whether its objects' stays include time in which the log has gaps.
    pub(super) are_ages_inflated: bool,
    /// A smaller cache can hold nothing.
    smallest_object: u64,
    /// At least one of `stack` and `history` is present.
    stack: Option<Arc<StackCurve>>,
    history: Option<Arc<History>>,
    /// Present only for plain LRU, since a simulation counts its own objects.
    objects: Option<Arc<ObjectCounts>>,
    scope: Scope,
    /// What the origin gets within the scope, at each of the history's points.
    origin: Vec<Traffic<f64>>,
    devices: DeviceCurve,
    /// Present only in a [steady](Self::steady) curve.
    pub(super) forecast: Option<Arc<Forecast>>,
}

/// Which of a class's requests a curve is of.
#[derive(Clone, Debug, Default)]
struct Scope {
    /// The part of the log that is summed, or `None` for all the counted requests.
    window: Option<Window>,
    /// The stack knows just the counted requests, so these say how far it can be trusted here.
    lacks_counted: bool,
    has_prewarm: bool,
    splits_a_period: bool,
}

/// Where a size lies among the points.
#[derive(Clone, Copy, Debug)]
struct Blend {
    lower: usize,
    upper: usize,
    /// How far it is from the lower to the upper, from 0 to 1.
    share: Traffic<f64>,
    basis: Basis,
}

impl Blend {
    fn on(point: usize, basis: Basis) -> Self {
        Self { lower: point, upper: point, share: Traffic::default(), basis }
    }

    fn of(&self, at_point: impl Fn(usize) -> Traffic<f64>) -> Traffic<f64> {
        let lower = at_point(self.lower);
        if self.upper == self.lower {
            lower
        } else {
            lower.toward(at_point(self.upper), self.share)
        }
    }

    /// A number that each simulation has, if those on both sides of the size have it.
    fn simulated(
        &self,
        history: &History,
        field: impl Fn(Simulation) -> Option<f64>,
    ) -> Option<f64> {
        let at = |point: usize| field(history.points[point].simulation?);
        let lower = at(self.lower)?;
        Some(lower + self.share.bytes * (at(self.upper)? - lower))
    }
}

impl Scope {
    fn share_of(&self, period: &Period) -> f64 {
        match &self.window {
            Some(window) => window.share_of(&period.seconds),
            None => f64::from(period.phase == Phase::Counted),
        }
    }

    fn is_as_counted(&self) -> bool {
        !self.lacks_counted && !self.has_prewarm
    }
}

impl MissCurve {
    /// This curve places each gap's traffic at its mean distance, as `t2s` does.
    pub fn of_descriptor(descriptor: &Descriptor) -> Self {
        Self::of_stack(
            StackCurve::estimated(descriptor),
            Basis::Estimated,
            descriptor.header.duration,
        )
        .with_objects(ObjectCounts::of_descriptor(descriptor))
    }

    /// The curve of a stack whose requests took `seconds` in all, with nothing else known of their times.
    pub(super) fn of_stack(stack: StackCurve, basis: Basis, seconds: u64) -> Self {
        Self { demand: stack.demand, seconds, stack: Some(stack.into()), ..Self::empty(basis) }
    }

    /// The curve of all the counted requests.
    pub(crate) fn of_history(history: History, basis: Basis, clock: &Clock) -> Self {
        Self {
            seconds: clock.counted_seconds(),
            gap_seconds: clock.coverage.gap_seconds_from(0),
            are_ages_inflated: inflates_ages(&clock.coverage),
            ..Self::untimed(history, basis)
        }
    }

    /// The curve through what a cache fetched at these rising sizes, the first of which is 0.
    pub(crate) fn through(demand: Traffic, fetched: impl Iterator<Item = (u64, Traffic)>) -> Self {
        let point = |(cache_bytes, fetched)| Point {
            cache_bytes,
            fetched: [fetched].into(),
            simulation: None,
        };
        let history = History {
            periods: vec![Period { seconds: 0..1, phase: Phase::Counted, demand }],
            points: fetched.map(point).collect(),
            ..History::default()
        };
        // Nothing is known below the first size above 0, so no gain is promised there.
        let smallest_object = history.points.get(1).map_or(0, |point| point.cache_bytes);
        Self::untimed(history, Basis::Exact).with_smallest_object(smallest_object)
    }

    fn untimed(history: History, basis: Basis) -> Self {
        Self::empty(basis).summed(history.into())
    }

    fn empty(basis: Basis) -> Self {
        Self {
            demand: Traffic::default(),
            seconds: 0,
            gap_seconds: 0,
            basis,
            are_ages_inflated: false,
            smallest_object: 0,
            stack: None,
            history: None,
            objects: None,
            scope: Scope::default(),
            origin: Vec::new(),
            devices: DeviceCurve::default(),
            forecast: None,
        }
    }

    pub(super) fn with_stack(self, stack: Option<StackCurve>) -> Self {
        Self { stack: stack.map(Arc::new), ..self }
    }

    pub(super) fn with_objects(self, objects: Option<ObjectCounts>) -> Self {
        Self { objects: objects.map(Arc::new), ..self }
    }

    pub(super) fn with_smallest_object(self, smallest_object: u64) -> Self {
        Self { smallest_object, ..self }
    }

    /// The curve of the requests in the window. `None` if it is not known when they came.
    pub fn within(&self, window: &Window) -> Option<Self> {
        let history = self.history.clone()?;
        let unrecorded = history.unrecorded.start.max(window.start)..history.unrecorded.end;
        let unrecorded_seconds = window.clock.coverage.seconds_in(unrecorded);
        // A site that comes up late may begin with a burst, however short its pre-warming is.
        let begins_late = unrecorded_seconds > 0 && history.unrecorded.start >= window.start;
        let is_partial = begins_late
            || unrecorded_seconds as f64 > MAX_UNRECORDED_SHARE * window.seconds() as f64;
        let unsummed = Self {
            seconds: window.seconds(),
            gap_seconds: window.gap_seconds(),
            basis: if is_partial { self.basis.and(Basis::Partial) } else { self.basis },
            scope: Scope { window: Some(window.clone()), ..Scope::default() },
            ..self.clone()
        };
        Some(unsummed.summed(history))
    }

    /// Adds up the periods that are in its scope.
    fn summed(mut self, history: Arc<History>) -> Self {
        let shares: Vec<_> =
            history.periods.iter().map(|period| self.scope.share_of(period)).collect();
        self.demand = Traffic::default();
        for (period, share) in history.periods.iter().zip(&shares) {
            self.demand += period.demand.as_floats() * *share;
            self.scope.lacks_counted |= period.phase == Phase::Counted && *share < 1.0;
            self.scope.has_prewarm |= period.phase == Phase::Prewarm && *share > 0.0;
            self.scope.splits_a_period |= 0.0 < *share && *share < 1.0;
        }
        let in_scope = |point: &Point| {
            point
                .fetched
                .iter()
                .zip(&shares)
                .map(|(fetched, share)| fetched.as_floats() * *share)
                .sum()
        };
        self.origin = history.points.iter().map(in_scope).collect();
        if history.sample_inflation.is_some() {
            let unseen = history.unseen(self.demand, self.origin[0]);
            for (origin, share) in self.origin.iter_mut().zip(history.bypassed_shares()) {
                *origin = (*origin + unseen * share).at_least_zero();
            }
        }
        self.devices = DeviceCurve::summed(&history, &shares);
        Self { history: Some(history), ..self }
    }

    pub(super) fn history(&self) -> Option<&History> {
        self.history.as_deref()
    }

    /// What the origin gets from a cache that holds nothing.
    pub(super) fn all_missed(&self) -> Traffic<f64> {
        self.origin.first().copied().unwrap_or(self.demand)
    }

    /// The counted reuses that only a larger cache serves. `None` unless the stack knows them.
    pub(super) fn further_than(&self, cache_bytes: u64) -> Option<Traffic<f64>> {
        let stack = self.stack.as_ref()?;
        Some(stack.at(cache_bytes).0 - stack.at(u64::MAX).0)
    }

    /// Reads any amount that is known at each point, at this size. `None` if no point is near it.
    pub(super) fn near(
        &self,
        cache_bytes: u64,
        at_point: impl Fn(usize) -> Traffic<f64>,
    ) -> Option<Traffic<f64>> {
        let blend = self.blend(self.history()?, cache_bytes);
        (blend.basis != Basis::Rough).then(|| blend.of(at_point))
    }

    /// The warm part that the curve is of, if it is of one.
    pub fn window(&self) -> Option<&Window> {
        self.scope.window.as_ref()
    }

    /// Whether it is of all the counted requests and of no others.
    pub fn is_as_counted(&self) -> bool {
        self.scope.is_as_counted()
    }

    /// Whether nothing but a descriptor is known of its class.
    pub fn is_of_descriptor(&self) -> bool {
        self.history.is_none() && self.basis == Basis::Estimated
    }

    /// What the origin got from a cache of this size in the log itself, and what that rests on.
    pub(crate) fn measured_at(&self, cache_bytes: u64) -> (Traffic<f64>, Basis) {
        let (origin, basis) = self.read(cache_bytes);
        let basis = if self.scope.splits_a_period { basis.and(Basis::Interpolated) } else { basis };
        // With no cache there is no use for the rest of an object, so only what clients took is fetched.
        (if cache_bytes == 0 { self.demand } else { origin }, basis.in_run(self.basis))
    }

    fn read(&self, cache_bytes: u64) -> (Traffic<f64>, Basis) {
        let of_stack = self.stack.as_ref().map(|stack| stack.at(self.useful_part(cache_bytes)));
        let Some(history) = &self.history else { return of_stack.unwrap_or_default() };
        let blend = self.blend(history, cache_bytes);
        // At a point, the history may know better than the stack.
        let of_stack = of_stack.filter(|(_, basis)| self.is_as_counted() && *basis <= blend.basis);
        of_stack.unwrap_or_else(|| (blend.of(|point| self.origin[point]), blend.basis))
    }

    /// A cache that is smaller than every object holds as much as one of size 0.
    fn useful_part(&self, cache_bytes: u64) -> u64 {
        if cache_bytes < self.smallest_object { 0 } else { cache_bytes }
    }

    fn blend(&self, history: &History, cache_bytes: u64) -> Blend {
        let size = self.useful_part(cache_bytes);
        let points = &history.points;
        let upper = points.partition_point(|point| point.cache_bytes <= size);
        let lower = upper - 1;
        let low_size = points[lower].cache_bytes;
        let Some(high) = points.get(upper).filter(|_| low_size < size) else {
            let of_stack = self.stack.as_ref().filter(|_| points[lower].simulation.is_none());
            return Blend::on(
                lower,
                of_stack.map_or(Basis::Simulated, |stack| stack.basis_if_measured(size)),
            );
        };

        let along = (size - low_size) as f64 / (high.cache_bytes - low_size) as f64;
        let is_near = high.cache_bytes.div_ceil(MAX_POINT_RATIO) <= low_size;
        let basis = if is_near { Basis::Interpolated } else { Basis::Rough };
        let linear = Blend { lower, upper, share: Traffic::from_fn(|_| along), basis };
        self.stack.as_ref().map_or(linear, |stack| self.along_stack(stack, linear, points, size))
    }

    /// Improves on a straight line between two points by the shape that the stack has between them.
    fn along_stack(&self, stack: &StackCurve, linear: Blend, points: &[Point], size: u64) -> Blend {
        let Blend { lower, upper, .. } = linear;
        // From the largest object up the misses never rise, so what is equal at both ends is flat.
        if points[lower].cache_bytes >= stack.largest_object
            && self.origin[lower] == self.origin[upper]
        {
            return Blend::on(lower, Basis::Exact);
        }
        let (low, _) = stack.at(points[lower].cache_bytes);
        let (high, _) = stack.at(points[upper].cache_bytes);
        let (here, basis) = stack.at(size);
        // Where the curve of all counted requests is flat, so is that of each of their periods.
        let alike = [(lower, low), (upper, high)].into_iter().find(|(_, origin)| *origin == here);
        if let Some((point, _)) = alike.filter(|_| !self.scope.has_prewarm) {
            return Blend::on(point, basis);
        }
        let share = Traffic::from_fn(|metric| match high[metric] - low[metric] {
            0.0 => linear.share[metric],
            rise => ((here[metric] - low[metric]) / rise).clamp(0.0, 1.0),
        });
        Blend { lower, upper, share, basis: basis.and(Basis::Interpolated) }
    }

    /// Whether the log has enough content to fill a cache of this size.
    pub(super) fn fills(&self, cache_bytes: u64) -> bool {
        if let Some(stack) = &self.stack {
            return cache_bytes < stack.footprint;
        }
        let Some(history) = &self.history else { return false };
        let lower = self.blend(history, cache_bytes).lower;
        let has_evicted =
            history.points[lower].simulation.is_some_and(|run| run.filled_at.is_some());
        // A cache that is too small for any object evicts nothing either.
        let is_too_small =
            self.origin[lower] == self.origin[0] && self.origin.last() != Some(&self.origin[0]);
        has_evicted || is_too_small
    }

    /// About how many objects a cache of this size holds when it is fullest.
    pub(super) fn objects(&self, cache_bytes: u64) -> Option<f64> {
        let size = self.useful_part(cache_bytes);
        if size == 0 {
            return Some(0.0);
        }
        let simulated =
            |history: &History| self.blend(history, size).simulated(history, |run| run.objects);
        let of_log = self.history().and_then(simulated);
        let of_log = of_log.or_else(|| Some(self.objects.as_ref()?.at(size)))?;
        Some(of_log + self.forecast_for(size).map_or(0.0, |forecast| forecast.more_objects(size)))
    }

    /// The load on disks and RAM, if the cache was simulated. A forecast's writes fall as its
    /// fetches do.
    pub(super) fn devices(&self, cache_bytes: u64) -> Option<Devices> {
        let devices = self.devices.at(cache_bytes)?;
        let (origin, _) = self.at(cache_bytes);
        Some(devices.with_writes_times(origin.factor_from(self.measured_at(cache_bytes).0).bytes))
    }

    /// How long an object that is not requested again stays.
    pub(super) fn age_seconds(&self, cache_bytes: u64) -> Option<f64> {
        if let Some(forecast) = self.forecast_for(cache_bytes) {
            return forecast.age_seconds(cache_bytes);
        }
        if self.are_ages_inflated {
            return None;
        }
        if let Some(stack) = &self.stack {
            return stack.age_seconds(cache_bytes).filter(|_| self.fills(cache_bytes));
        }
        let history = self.history.as_ref()?;
        self.blend(history, cache_bytes).simulated(history, |run| run.age_seconds)
    }

    /// Whether a cache of this size had evicted nothing when the window began.
    pub(super) fn was_filling(&self, cache_bytes: u64) -> bool {
        let Some((history, window)) = self.history.as_ref().zip(self.window()) else {
            return false;
        };
        if cache_bytes == 0 {
            return false;
        }
        if let Some(stack) = &self.stack {
            // What an unlimited cache fetches in the window, it did not hold before.
            let fetched = self.origin.last().map_or(0.0, |origin| origin.bytes);
            return cache_bytes as f64 >= stack.footprint as f64 - fetched;
        }
        let has_expired = history.expires_from.is_some_and(|second| second <= window.start);
        let filled_at = self.blend(history, cache_bytes).simulated(history, |run| run.filled_at);
        !has_expired && filled_at.is_none_or(|second| second > window.start as f64)
    }

    /// The error of a sample or a mix. `None` if the curve is neither, or that is not known at this size.
    pub(super) fn measured_interval_at(&self, cache_bytes: u64) -> Option<Traffic<Interval>> {
        // A sample's margins say nothing of the error of warming, which can be far larger.
        let history = self.history.as_ref().filter(|_| self.basis != Basis::Warmed)?;
        if cache_bytes == 0 {
            history.points.last()?.simulation?.margins?;
            return Some(self.demand.map(Interval::point));
        }
        let blend = self.blend(history, cache_bytes);
        let size_margin = blend.simulated(history, |run| Some(run.margins?.cache_bytes))? as u64;
        let sizes =
            [cache_bytes.saturating_sub(size_margin), cache_bytes.saturating_add(size_margin)];
        let [if_smaller, if_larger] = sizes.map(|size| self.measured_at(size).0);
        let (here, _) = self.measured_at(cache_bytes);

        // A sample's variance in a part of the log is at most its share, but all of a mix's error may lie there.
        let all_requests: f64 =
            history.periods.iter().map(|period| period.demand.requests as f64).sum();
        let of_part = match self.basis {
            Basis::Estimated => 1.0,
            _ => (self.demand.requests / all_requests.max(1.0)).sqrt(),
        };
        Some(Traffic::from_fn(|metric| {
            let margin =
                blend.simulated(history, |run| Some(run.margins?.origin[metric])).unwrap_or(0.0);
            let least = here[metric].min(if_smaller[metric]).min(if_larger[metric]);
            let most = here[metric].max(if_smaller[metric]).max(if_larger[metric]);
            // The errors of the size and of the misses have different causes, so they add as squares.
            let below = (here[metric] - least).hypot(margin * of_part);
            let above = (most - here[metric]).hypot(margin * of_part);
            Interval { low: (here[metric] - below).max(0.0), high: here[metric] + above }
        }))
    }

    /// Adds what the origin got in each period of the log itself, and gives what that rests on.
    pub(crate) fn add_origin_to(&self, series: &mut Series, cache_bytes: u64) -> Basis {
        let Some(history) = &self.history else { return self.basis };
        let blend = self.blend(history, cache_bytes);
        let bypassed_shares: Vec<_> =
            history.sample_inflation.iter().flat_map(|_| history.bypassed_shares()).collect();
        // A sample's periods are noisy, and no cache fetches much more than it sends.
        let most_for_a_byte = self.measured_at(cache_bytes).0.share_of(self.demand).bytes.max(1.0);
        for (index, period) in history.periods.iter().enumerate() {
            let demand = period.demand.as_floats();
            let at_point = |point: usize| history.points[point].fetched[index].as_floats();
            let mut fetched = if cache_bytes == 0 { demand } else { blend.of(at_point) };
            if cache_bytes > 0 && history.sample_inflation.is_some() {
                fetched +=
                    history.unseen(demand, at_point(0)) * blend.of(|point| bypassed_shares[point]);
                fetched = fetched.at_least_zero();
                fetched.bytes = fetched.bytes.min(most_for_a_byte * demand.bytes);
            }
            series.add(period.seconds.clone(), fetched);
        }
        blend.basis.in_run(self.basis)
    }

    /// The length of its longest periods, if it has any.
    pub(super) fn period_seconds(&self) -> Option<u64> {
        Some(self.history.as_ref()?.period_seconds)
    }

    /// The size past which more room adds nothing in the log itself.
    pub(crate) fn measured_saturation(&self) -> u64 {
        let alike =
            self.origin.iter().rev().take_while(|origin| Some(*origin) == self.origin.last());
        let of_history = self.point_sizes().nth(self.origin.len() - alike.count());
        let of_stack =
            self.stack.as_ref().filter(|_| !self.scope.has_prewarm).map(|stack| stack.saturation());
        of_history.into_iter().chain(of_stack).min().unwrap_or(0)
    }

    /// The sizes at which it has a history, from 0 up.
    pub fn point_sizes(&self) -> impl Iterator<Item = u64> {
        self.history.iter().flat_map(|history| &history.points).map(|point| point.cache_bytes)
    }

    /// The smallest size that reaches the target, to within a 64th.
    pub(super) fn smallest_for(&self, target: HitTarget) -> Option<u64> {
        let reaches = |size: u64| target.is_met(self.demand, self.at(size).0);
        let is_of_stack = self.is_as_counted() && self.forecast.is_none() && !reaches(0);
        match self.stack.as_ref().filter(|_| is_of_stack) {
            Some(stack) => stack.smallest_for(target),
            None => least_size([0].into_iter().chain(self.landmarks().skip(1)), reaches),
        }
    }

    /// The smallest size that may reach the target, and the smallest that is sure to, if any is.
    /// `None` if nothing is known of its error where it reaches the target, or does its best.
    pub(super) fn size_interval(&self, target: HitTarget) -> Option<(u64, Option<u64>)> {
        self.interval_at(self.smallest_for(target).unwrap_or(u64::MAX))?;
        let interval_at = |size: u64| {
            // Below its forecast, a steady curve that is no estimate has no error.
            let (origin, basis) = self.at(size);
            let is_measured = self.forecast.is_some() && basis <= Basis::LowerBound;
            self.interval_at(size).or(is_measured.then(|| origin.map(Interval::point)))
        };
        let reaches = |size: u64, end: fn(Interval) -> f64| {
            interval_at(size).is_some_and(|origin| target.is_met(self.demand, origin.map(end)))
        };
        let may_reach = |size: u64| reaches(size, |origin| origin.low);
        let first_known = self.landmarks().skip(1).find(|size| interval_at(*size).is_some())?;
        // Nothing rules out the sizes whose error is not known, unless a larger one falls short.
        let least_possible =
            if may_reach(first_known) { 0 } else { least_size(self.landmarks(), may_reach)? };
        Some((
            least_possible,
            least_size(self.landmarks(), |size| reaches(size, |origin| origin.high)),
        ))
    }
}
