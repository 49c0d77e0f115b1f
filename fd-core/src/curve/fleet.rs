//! Caches that work side by side, and the questions that can be asked of them. One cache is a fleet too.

use super::answer::{Answer, HitTarget, Reach, Solution};
use super::basis::Basis;
use super::devices::Devices;
use super::forecast::REACH_IN_LOGS;
use super::miss_curve::MissCurve;
use super::search::least_size;
use super::sharing::Sharing;
use crate::base::Interval;
use crate::base::sizes::total_size;
use crate::traffic::{Metric, Moment, Series, Traffic, Window};

const MAX_USEFUL_SIZES: u32 = 12;
/// A cache starts to help once it gets this share of the hits that an unlimited one would.
const STARTS_TO_HELP: f64 = 0.2;
/// With no target given, one of this share of those hits is worth its storage.
const WORTHWHILE: f64 = 0.9;
/// In sharing storage out, a cache is offered sizes down to this many halvings of its largest useful one.
const HALVINGS: u32 = 16;
/// With more caches than this, each is offered fewer sizes, since the total hardly depends on one.
const FEW_CACHES: usize = 256;

/// To find how long a log would settle a question, logs of so many times the length are tried.
const LONGER_LOGS: [f64; 8] = [1.5, 2.0, 3.0, 5.0, 7.0, 10.0, 20.0, 30.0];

/// How the errors of several caches' estimates add up.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Errors {
    /// Samples of different objects err apart, so their errors add as squares.
    Independent,
    /// Sites hold the same objects, so their samples err together.
    Alike,
}

/// A request goes to exactly one of its caches. All of its curves are of the same time.
#[derive(Clone, Debug)]
pub struct Fleet<'a> {
    curves: Vec<&'a MissCurve>,
    errors: Errors,
}

impl<'a> Fleet<'a> {
    pub fn new(curves: Vec<&'a MissCurve>, errors: Errors) -> Self {
        Self { curves, errors }
    }

    pub fn of_one(curve: &'a MissCurve) -> Self {
        Self::new(vec![curve], Errors::Independent)
    }

    pub fn curves(&self) -> &[&'a MissCurve] {
        &self.curves
    }

    pub fn has_several(&self) -> bool {
        self.curves.len() > 1
    }

    /// It is `None` unless the fleet is of a warm part.
    pub fn window(&self) -> Option<&'a Window> {
        self.curves.first()?.window()
    }

    pub fn demand(&self) -> Traffic<f64> {
        self.curves.iter().map(|curve| curve.demand).sum()
    }

    /// How much time its logs cover.
    pub fn seconds(&self) -> u64 {
        self.curves.iter().map(|curve| curve.seconds).max().unwrap_or(0)
    }

    /// How much time was left out of that as gaps.
    pub fn gap_seconds(&self) -> u64 {
        self.curves.iter().map(|curve| curve.gap_seconds).max().unwrap_or(0)
    }

    /// The same size for each cache.
    pub fn equal_sizes(&self, each: u64) -> Vec<u64> {
        vec![each; self.curves.len()]
    }

    /// The full answer, with a size for each cache.
    pub fn answer(&self, sizes: &[u64]) -> Answer {
        let is_within =
            |longer: &Fleet<'_>| longer.reach(sizes).is_none_or(|reach| !reach.is_at_limit);
        self.with_log_needed(self.with_load(sizes), is_within)
    }

    fn with_load(&self, sizes: &[u64]) -> Answer {
        let totals = self.totals(sizes);
        let Some((by_period, load_basis)) = self.origin_by_period(sizes) else { return totals };
        let mut answer = totals.with_load(&by_period, load_basis);
        let filling = self
            .sized(sizes)
            .filter(|(curve, size)| curve.was_filling(*size) && !curve.forecasts(*size));
        let filling_requests: f64 = filling.map(|(curve, _)| curve.demand.requests).sum();
        let periods = || self.with_demand(sizes).filter_map(|(curve, _)| curve.period_seconds());
        if let Some(warm) = &mut answer.warm {
            warm.still_filling = 2.0 * filling_requests >= answer.demand.requests;
            warm.is_smoothed = periods().any(|seconds| seconds > warm.period_seconds);
            warm.period_seconds = periods().min().unwrap_or(0).max(warm.period_seconds);
        }
        if answer.reach.is_none() {
            return answer;
        }
        let measured = self.sized(sizes).map(|(curve, size)| curve.measured_at(size).0).sum();
        let factor = answer.origin.factor_from(measured).bytes;
        answer.with_forecast_load(factor)
    }

    /// Where the answer is at the limit of a forecast, this finds the shortest log that `settles` it.
    fn with_log_needed(&self, mut answer: Answer, settles: impl Fn(&Fleet<'_>) -> bool) -> Answer {
        let Some(reach) = answer.reach.as_mut().filter(|reach| reach.is_at_limit) else {
            return answer;
        };
        let is_enough = |factor: &f64| {
            let longer: Vec<_> =
                self.curves.iter().map(|curve| curve.with_longer_log(*factor)).collect();
            settles(&Fleet::new(longer.iter().collect(), self.errors))
        };
        let factor = LONGER_LOGS.get(LONGER_LOGS.partition_point(|factor| !is_enough(factor)));
        reach.log_seconds_needed = factor.map(|factor| factor * reach.seconds / REACH_IN_LOGS);
        answer
    }

    fn reach(&self, sizes: &[u64]) -> Option<Reach> {
        self.with_demand(sizes).filter_map(|(curve, size)| curve.reach_at(size)).reduce(Reach::and)
    }

    /// Whether any of its figures at these sizes is a forecast.
    pub fn forecasts(&self, sizes: &[u64]) -> bool {
        self.with_demand(sizes).any(|(curve, size)| curve.forecasts(size))
    }

    /// The answer without the figures of the warm part, which take a pass over every period.
    pub fn totals(&self, sizes: &[u64]) -> Answer {
        let readings: Vec<_> = self.sized(sizes).map(|(curve, size)| curve.at(size)).collect();
        let demand = self.demand();
        let has_demand = demand.requests > 0.0;
        let that_matter = self
            .curves
            .iter()
            .zip(&readings)
            .filter(|(curve, _)| curve.demand.requests > 0.0 || !has_demand);
        let mut ages: Vec<_> =
            self.sized(sizes).filter_map(|(curve, size)| curve.age_seconds(size)).collect();
        ages.sort_by(f64::total_cmp);
        Answer {
            sizes: sizes.into(),
            demand,
            origin: readings.iter().map(|(origin, _)| *origin).sum(),
            basis: that_matter
                .map(|(_, (_, basis))| *basis)
                .reduce(Basis::and)
                .unwrap_or(Basis::Exact),
            origin_interval: self.origin_interval(sizes, &readings),
            seconds: self.seconds(),
            gap_seconds: self.gap_seconds(),
            // A cache that never evicts has no age, and counts as the oldest.
            age_seconds: ages.get(sizes.len().saturating_sub(1) / 2).copied(),
            objects: self.sized(sizes).map(|(curve, size)| curve.objects(size)).sum(),
            fills: self.sized(sizes).any(|(curve, size)| curve.fills(size)),
            devices: self.devices(sizes),
            reach: self.reach(sizes),
            warm: None,
            solution: None,
        }
    }

    fn devices(&self, sizes: &[u64]) -> Option<Devices> {
        let mut each = self.with_demand(sizes).map(|(curve, size)| curve.devices(size));
        let first = each.next()??;
        each.try_fold(first, |sum, more| Some(sum.and(more?)))
    }

    /// The totals with this size for each cache.
    pub fn at(&self, each: u64) -> Answer {
        self.totals(&self.equal_sizes(each))
    }

    /// The best that any sizes do.
    pub fn ceiling(&self) -> Answer {
        self.totals(&self.saturations())
    }

    /// The full answer for the least storage that reaches the target, or else for the ceiling.
    pub fn reaching(&self, target: HitTarget) -> Answer {
        let sharing = self.sharing(target.metric);
        let equal = self.equal_size_for(target);
        let least = self.least_sizes(sharing.as_ref(), equal, target);
        let mut answer = self.with_load(&least.unwrap_or_else(|| self.saturations()));
        if !answer.reaches(target) {
            answer = self.with_log_needed(answer, |longer| longer.ceiling().reaches(target));
        }
        // Near a fleet's sizes, its curve may be higher or lower by about as much as it may be at them.
        let total_if = |true_ratio: f64| {
            let ratio = target.ratio + answer.ratio(target.metric) - true_ratio;
            let moved = HitTarget { ratio, ..target };
            self.least_sizes(sharing.as_ref(), self.equal_size_for(moved), moved).map(total_size)
        };
        let size_interval = match &self.curves[..] {
            [only] => only.size_interval(target),
            _ => answer
                .ratio_interval(target.metric)
                .and_then(|Interval { low, high }| Some((total_if(high)?, total_if(low)))),
        };
        let solution = Solution {
            target,
            is_reached: answer.reaches(target),
            equal_bytes: equal.filter(|_| self.has_several()),
            size_interval,
        };
        Answer { solution: Some(solution), ..answer }
    }

    /// The totals for the least storage that reaches the target overall. `None` if no sizes do.
    pub fn least_storage(&self, target: HitTarget) -> Option<Answer> {
        let sharing = self.sharing(target.metric);
        let sizes = self.least_sizes(sharing.as_ref(), self.equal_size_for(target), target)?;
        Some(self.totals(&sizes))
    }

    /// For each of these totals, the sizes within it that have the highest ratio.
    pub fn shared_out(&self, totals: &[u64], metric: Metric) -> Vec<Vec<u64>> {
        let sharing = self.sharing(metric);
        let best_within = |total: &u64| {
            let equal = self.equal_sizes(total / self.curves.len() as u64);
            let ratio = |sizes: &[u64]| self.totals(sizes).ratio(metric);
            let by_need = sharing.as_ref().and_then(|sharing| sharing.least_loss(*total));
            by_need.filter(|by_need| ratio(by_need) > ratio(&equal)).unwrap_or(equal)
        };
        totals.iter().map(best_within).collect()
    }

    /// Takes the less of storage that is shared out by need, and of the `equal` size for each cache.
    fn least_sizes(
        &self,
        sharing: Option<&Sharing>,
        equal: Option<u64>,
        target: HitTarget,
    ) -> Option<Vec<u64>> {
        let unequal = sharing
            .and_then(|sharing| sharing.least_storage(target.most_for_origin(self.demand())));
        let equal = equal.map(|each| self.equal_sizes(each));
        equal.into_iter().chain(unequal).min_by_key(|sizes| total_size(sizes.iter().copied()))
    }

    /// One cache has nothing to share.
    fn sharing(&self, metric: Metric) -> Option<Sharing> {
        let steps = if self.curves.len() <= FEW_CACHES { 64 } else { 4 };
        let caches = self.curves.iter().map(|curve| (*curve, sizes_to_offer(curve, steps)));
        self.has_several()
            .then(|| Sharing::new(caches, Traffic::from_fn(|other| f64::from(other == metric))))
    }

    /// The smallest size for each cache that reaches the target overall, if all are to be equal.
    pub fn equal_size_for(&self, target: HitTarget) -> Option<u64> {
        if let [only] = &self.curves[..] {
            return only.smallest_for(target);
        }
        let demand = self.demand();
        let origin_at = |size: u64| self.curves.iter().map(|curve| curve.at(size).0).sum();
        least_size([0, self.saturation()], |size| target.is_met(demand, origin_at(size)))
    }

    /// A round target that is worth its storage, for a reader who has given none.
    pub fn worthwhile_target(&self) -> HitTarget {
        let ratio = self.ceiling().hit_ratio() * WORTHWHILE;
        let rounded = (ratio * 1000.0).floor() / 1000.0;
        HitTarget::of_requests(if rounded > 0.0 { rounded } else { ratio })
    }

    /// The size for each cache from which the fleet starts to help.
    pub fn smallest_helpful_size(&self) -> Option<u64> {
        self.equal_size_for(HitTarget::of_requests(self.ceiling().hit_ratio() * STARTS_TO_HELP))
    }

    /// Rising powers of two for each cache, from where they start to help up to where they can do no more.
    pub fn useful_sizes(&self) -> Vec<u64> {
        if self.saturation() == 0 {
            return vec![1 << 30];
        }
        let power = |size: u64| size.clamp(1, 1 << 62).next_power_of_two().ilog2();
        let last = power(self.saturation());
        let first = self.smallest_helpful_size().map_or(last, power).min(last.saturating_sub(3));
        let step = if last - first < MAX_USEFUL_SIZES { 1 } else { 2 };
        let largest_first = (first..=last).rev().step_by(step).take(MAX_USEFUL_SIZES as usize);
        let mut sizes: Vec<_> = largest_first.map(|power| 1 << power).collect();
        sizes.reverse();
        sizes
    }

    /// The origin's load and the hit ratio over time. There are none unless the fleet is of a warm part.
    pub fn moments(&self, sizes: &[u64]) -> Vec<Moment> {
        let both = self.origin_by_period(sizes).zip(self.origin_by_period(&self.equal_sizes(0)));
        both.map_or_else(Vec::new, |((origin, _), (demand, _))| origin.moments(&demand))
    }

    /// What the origin gets in each period, and what that rests on. `None` unless it is of a warm part.
    pub(crate) fn origin_by_period(&self, sizes: &[u64]) -> Option<(Series, Basis)> {
        let mut series = Series::new(self.window()?);
        let bases =
            self.with_demand(sizes).map(|(curve, size)| curve.add_origin_to(&mut series, size));
        let basis = bases.reduce(Basis::and).unwrap_or(Basis::Exact);
        Some((series, basis))
    }

    /// It is `None` unless some cache's is known, and every other that has requests is exact.
    fn origin_interval(
        &self,
        sizes: &[u64],
        readings: &[(Traffic<f64>, Basis)],
    ) -> Option<Traffic<Interval>> {
        // The caches' forecasts err together, since they are made in one way from the same days.
        let has_forecast = readings.iter().any(|(_, basis)| *basis == Basis::Forecast);
        let power = if has_forecast || self.errors == Errors::Alike { 1.0 } else { 2.0 };
        let mut below = Traffic::default();
        let mut above = Traffic::default();
        let mut is_any_known = false;
        for ((curve, size), (origin, basis)) in self.sized(sizes).zip(readings) {
            // Beside a forecast's error, that of reading between two sizes is too small to matter.
            let is_near = has_forecast && *basis <= Basis::LowerBound;
            if basis.is_exact() || is_near || curve.demand.requests == 0.0 {
                continue;
            }
            let interval = curve.interval_at(size)?;
            below += Traffic::from_fn(|metric| (origin[metric] - interval[metric].low).powf(power));
            above +=
                Traffic::from_fn(|metric| (interval[metric].high - origin[metric]).powf(power));
            is_any_known = true;
        }
        let origin: Traffic<f64> = readings.iter().map(|(origin, _)| *origin).sum();
        is_any_known.then(|| {
            Traffic::from_fn(|metric| Interval {
                low: (origin[metric] - below[metric].powf(1.0 / power)).max(0.0),
                high: origin[metric] + above[metric].powf(1.0 / power),
            })
        })
    }

    fn sized(&self, sizes: &[u64]) -> impl Iterator<Item = (&'a MissCurve, u64)> {
        self.curves.iter().copied().zip(sizes.iter().copied())
    }

    fn with_demand(&self, sizes: &[u64]) -> impl Iterator<Item = (&'a MissCurve, u64)> {
        self.sized(sizes).filter(|(curve, _)| curve.demand.requests > 0.0)
    }

    fn saturations(&self) -> Vec<u64> {
        self.curves.iter().map(|curve| curve.saturation()).collect()
    }

    /// The size for each cache past which more room adds nothing.
    fn saturation(&self) -> u64 {
        self.saturations().into_iter().max().unwrap_or(0)
    }
}

/// There are `steps` to a doubling, and the stack is exact at all of them.
fn sizes_to_offer(curve: &MissCurve, steps: u64) -> Vec<u64> {
    let largest = curve.saturation();
    let last = largest.max(1).ilog2().min(61);
    let doublings = last.saturating_sub(HALVINGS).max(steps.ilog2())..=last;
    let sizes =
        doublings.flat_map(|power| (steps..2 * steps).map(move |step| (1 << power) / steps * step));
    sizes.chain(curve.landmarks()).filter(|size| *size < largest).chain([0, largest]).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Of 100 requests of 1 MiB, so many are reuses at each distance in MiB.
    fn curve(reuses: &[(u64, u64)]) -> MissCurve {
        let mut text = format!("# 100 {} 60 0 50 {}\n", 100 << 20, 1_u64 << 40);
        for (gap, (mib, requests)) in reuses.iter().enumerate() {
            text += &format!("{gap} {mib} 1 {requests} {} 0 0\n", requests << 20);
        }
        MissCurve::of_descriptor(&text.parse().unwrap())
    }

    fn small_and_large() -> [MissCurve; 2] {
        [curve(&[(8, 60)]), curve(&[(100, 20)])]
    }

    #[test]
    fn a_fleet_adds_its_sizes_and_pools_its_requests() {
        let curves = small_and_large();
        let answer = Fleet::new(curves.iter().collect(), Errors::Independent).at(8 << 20);
        assert_eq!((answer.cache_bytes(), answer.hit_ratio()), (16 << 20, 0.3));
    }

    #[test]
    fn a_target_gets_the_least_total_and_the_least_equal_size_or_else_the_ceiling() {
        let curves = small_and_large();
        let fleet = Fleet::new(curves.iter().collect(), Errors::Independent);
        let answer = fleet.reaching(HitTarget::of_requests(0.3));
        assert_eq!(
            (answer.sizes, answer.solution.unwrap().equal_bytes),
            (vec![8 << 20, 0], Some(8 << 20))
        );
        let ceiling = fleet.reaching(HitTarget::of_requests(0.41));
        assert_eq!((ceiling.hit_ratio(), ceiling.solution.unwrap().is_reached), (0.4, false));
    }

    #[test]
    fn a_total_goes_where_it_gains_most() {
        let curves = small_and_large();
        let fleet = Fleet::new(curves.iter().collect(), Errors::Independent);
        let sizes = fleet.shared_out(&[10 << 20, 120 << 20], Metric::Requests);
        assert_eq!(
            sizes.iter().map(|sizes| fleet.totals(sizes).hit_ratio()).collect::<Vec<_>>(),
            [0.3, 0.4]
        );
        assert!(total_size(sizes[0].iter().copied()) <= 10 << 20);
    }

    #[test]
    fn useful_sizes_span_the_rise_of_the_curve() {
        let sizes = Fleet::of_one(&curve(&[(3, 30), (100, 30)])).useful_sizes();
        assert_eq!(sizes, [4, 8, 16, 32, 64, 128].map(|mib| mib << 20));
    }
}
