//! Several caches of one stream, taken together.

use fd_core::MISS_SUFFIX;
use fd_core::exact::edge_at_or_above;
use fd_core::forecast::{Demand, Forecast, MIN_WARM_SHARE, OriginLoad, Window};
use fd_core::sizing::{Answer, Basis, Metric, ratio_kept};
use fd_run::Stream;

use crate::cache::Cache;

const MAX_USEFUL_SIZES: u32 = 12;

/// A request goes to exactly one of its caches. It has at least one, and all are of one model.
#[derive(Clone, Debug)]
pub(crate) struct Fleet<'a> {
    caches: Vec<&'a Cache>,
    /// Its place among each cache's models.
    model: usize,
    /// Whether its answers are of the warm part alone.
    is_warm: bool,
}

impl<'a> Fleet<'a> {
    /// Of the first model, and of every counted request.
    pub(crate) fn new(caches: Vec<&'a Cache>) -> Option<Self> {
        (!caches.is_empty()).then_some(Self { caches, model: 0, is_warm: false })
    }

    pub(crate) fn of_one(cache: &'a Cache) -> Self {
        Self { caches: vec![cache], model: 0, is_warm: false }
    }

    /// Each of its caches alone.
    pub(crate) fn each_cache(&self) -> impl Iterator<Item = Self> {
        self.caches.iter().map(|cache| Self {
            caches: vec![cache],
            model: self.model,
            is_warm: self.is_warm,
        })
    }

    pub(crate) fn each_model(&self) -> impl Iterator<Item = Self> + use<'a> {
        let fleet = self.clone();
        (0..self.caches[0].models.len()).map(move |model| Self { model, ..fleet.clone() })
    }

    /// `None` if the warm part is not known, or has no requests.
    pub(crate) fn warm(&self) -> Option<Self> {
        let is_known = self.caches.iter().all(|cache| cache.models[self.model].warm.is_some());
        let warm = Self { is_warm: true, ..self.clone() };
        (is_known && warm.demand().requests > 0.0).then_some(warm)
    }

    /// The share of its requests that are in the warm part.
    pub(crate) fn warm_share(&self) -> Option<f64> {
        Some(self.warm()?.demand().requests / self.demand().requests)
    }

    /// What decisions rest on: the warm part, unless that is unknown or has hardly any requests.
    pub(crate) fn warmest(&self) -> Self {
        self.warm()
            .filter(|_| self.warm_share() >= Some(MIN_WARM_SHARE))
            .unwrap_or_else(|| self.clone())
    }

    pub(crate) fn caches(&self) -> &[&'a Cache] {
        &self.caches
    }

    pub(crate) fn forecasts(&self) -> impl Iterator<Item = &'a Forecast> {
        self.caches.iter().map(|cache| {
            let modelled = &cache.models[self.model];
            modelled.warm.as_ref().filter(|_| self.is_warm).unwrap_or(&modelled.whole)
        })
    }

    pub(crate) fn has_several(&self) -> bool {
        self.caches.len() > 1
    }

    pub(crate) fn name(&self) -> String {
        match (&self.caches[..], self.stream()) {
            ([only], _) => only.name.clone(),
            (_, Stream::Served) => "(fleet)".into(),
            (_, Stream::Miss) => format!("(fleet){MISS_SUFFIX}"),
        }
    }

    pub(crate) fn spec(&self) -> &'a str {
        &self.caches[0].models[self.model].spec
    }

    pub(crate) fn stream(&self) -> Stream {
        self.caches[0].stream
    }

    /// `None` unless it is of the warm part.
    pub(crate) fn window(&self) -> Option<&'a Window> {
        self.forecasts().next()?.window()
    }

    pub(crate) fn demand(&self) -> Demand {
        let demands = || self.forecasts().map(|forecast| forecast.demand);
        Demand {
            requests: demands().map(|demand| demand.requests).sum(),
            bytes: demands().map(|demand| demand.bytes).sum(),
            seconds: demands().map(|demand| demand.seconds).max().unwrap_or(0),
        }
    }

    /// A size for each cache.
    pub(crate) fn sizes(&self, size_of: impl Fn(&Forecast) -> u64) -> Vec<u64> {
        self.forecasts().map(size_of).collect()
    }

    /// With this size for each cache.
    pub(crate) fn at(&self, size: u64) -> Answer {
        self.sized(&self.sizes(|_| size))
    }

    /// With a size of its own for each cache. The answer's size is their sum.
    pub(crate) fn sized(&self, sizes: &[u64]) -> Answer {
        let answers: Vec<_> =
            self.forecasts().zip(sizes).map(|(forecast, size)| forecast.at(*size)).collect();
        // A sample may overstate the misses.
        let origin_requests = answers
            .iter()
            .map(|answer| answer.origin_requests)
            .sum::<f64>()
            .min(self.demand().requests);
        let origin_bytes = answers.iter().map(|answer| answer.origin_bytes).sum();
        let mut ages: Vec<_> = answers.iter().filter_map(|answer| answer.age_seconds).collect();
        ages.sort_by(f64::total_cmp);
        let demand = self.demand();
        Answer {
            cache_bytes: sizes.iter().copied().fold(0, u64::saturating_add),
            hit_ratio: ratio_kept(origin_requests, demand.requests),
            byte_hit_ratio: ratio_kept(origin_bytes, demand.bytes),
            origin_requests,
            origin_bytes,
            // The median cache's. One that never evicts has no age, and counts as the oldest.
            age_seconds: ages.get((answers.len() - 1) / 2).copied(),
            fills: answers.iter().any(|answer| answer.fills),
            basis: answers.iter().map(|answer| answer.basis).max().unwrap_or(Basis::Exact),
        }
    }

    /// Of the hit ratio and of the byte hit ratio. `None` unless each cache's is known.
    ///
    /// Samples of different objects err apart, so their errors add as squares. Those of sites do not.
    pub(crate) fn intervals(&self, sizes: &[u64]) -> Option<[[f64; 2]; 2]> {
        let power = if self.caches[0].shares_objects { 1.0 } else { 2.0 };
        let mut errors = [[0.0; 2]; 2];
        for (forecast, size) in self.forecasts().zip(sizes) {
            let answer = forecast.at(*size);
            let bounds = forecast.bounds(*size)?;
            for (metric, origin) in
                [answer.origin_requests, answer.origin_bytes].into_iter().enumerate()
            {
                errors[metric] = [0, 1].map(|end| {
                    errors[metric][end] + (bounds[metric][end] - origin).abs().powf(power)
                });
            }
        }
        let answer = self.sized(sizes);
        let demand = self.demand();
        let interval = |[less, more]: [f64; 2], origin: f64, demand: f64| {
            [origin + more.powf(1.0 / power), (origin - less.powf(1.0 / power)).max(0.0)]
                .map(|origin| ratio_kept(origin, demand))
        };
        Some([
            interval(errors[0], answer.origin_requests, demand.requests)
                .map(|ratio| ratio.max(0.0)),
            interval(errors[1], answer.origin_bytes, demand.bytes),
        ])
    }

    /// `None` unless it is of the warm part.
    pub(crate) fn load(&self, sizes: &[u64]) -> Option<OriginLoad> {
        OriginLoad::of(&self.forecasts().zip(sizes.iter().copied()).collect::<Vec<_>>())
    }

    /// Whether the caches that had not filled when the warm part began have most of its requests.
    pub(crate) fn is_still_filling(&self, sizes: &[u64]) -> bool {
        let filling = self
            .forecasts()
            .zip(sizes)
            .filter(|(forecast, size)| forecast.is_still_filling(**size));
        2.0 * filling.map(|(forecast, _)| forecast.demand.requests).sum::<f64>()
            >= self.demand().requests
    }

    /// The size for each cache past which more room adds nothing.
    pub(crate) fn saturation(&self) -> u64 {
        self.forecasts().map(Forecast::saturation).max().unwrap_or(0)
    }

    /// The best that any size does.
    pub(crate) fn ceiling(&self) -> Answer {
        self.sized(&self.sizes(Forecast::saturation))
    }

    /// The smallest size for each cache that reaches the ratio overall. For several caches it is found
    /// by bisection, and rounded up to a size at which the stack is exact.
    pub(crate) fn smallest_for(&self, metric: Metric, ratio: f64) -> Option<u64> {
        if !self.has_several() {
            return self.forecasts().next()?.smallest_for(metric, ratio);
        }
        let reaches = |size| self.at(size).ratio(metric) >= ratio;
        let mut too_small = 0;
        let mut enough = self.saturation();
        if !reaches(enough) {
            return None;
        }
        while enough - too_small > 1 && edge_at_or_above(too_small + 1) < enough {
            let middle = too_small.midpoint(enough);
            if reaches(middle) {
                enough = middle;
            } else {
                too_small = middle;
            }
        }
        Some(edge_at_or_above(enough)).filter(|round| reaches(*round)).or(Some(enough))
    }

    /// Rising powers of two, from where a cache gets a fifth of its possible hits up to where it can
    /// do no more.
    pub(crate) fn useful_sizes(&self) -> Vec<u64> {
        if self.saturation() == 0 {
            return vec![1 << 30];
        }
        let power = |size: u64| size.clamp(1, 1 << 62).next_power_of_two().ilog2();
        let last = power(self.saturation());
        let starts_to_help = self.smallest_for(Metric::Requests, self.ceiling().hit_ratio / 5.0);
        let first = starts_to_help.map_or(last, power).min(last.saturating_sub(3));
        let step = if last - first < MAX_USEFUL_SIZES { 1 } else { 2 };
        let largest_first = (first..=last).rev().step_by(step).take(MAX_USEFUL_SIZES as usize);
        let mut sizes: Vec<_> = largest_first.map(|power| 1 << power).collect();
        sizes.reverse();
        sizes
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn small_and_large() -> [Cache; 2] {
        [Cache::with_reuses("small", &[(8, 60)]), Cache::with_reuses("large", &[(100, 20)])]
    }

    #[test]
    fn a_fleet_adds_its_sizes_and_pools_its_requests() {
        let caches = small_and_large();
        let answer = Fleet::new(caches.iter().collect()).unwrap().at(8 << 20);
        assert_eq!(answer.cache_bytes, 16 << 20);
        assert_eq!(answer.hit_ratio, 0.3);
    }

    #[test]
    fn the_smallest_equal_size_is_enough_and_barely_more() {
        let caches = small_and_large();
        let fleet = Fleet::new(caches.iter().collect()).unwrap();
        let size = fleet.smallest_for(Metric::Requests, 0.3).unwrap();
        assert!((8 << 20..=(8 << 20) + (8 << 20) / 250).contains(&size), "{size}");
        assert_eq!(fleet.smallest_for(Metric::Requests, 0.41), None);
    }

    #[test]
    fn useful_sizes_span_the_rise_of_the_curve() {
        let cache = Cache::with_reuses("a", &[(3, 30), (100, 30)]);
        let mib: Vec<_> =
            Fleet::of_one(&cache).useful_sizes().iter().map(|size| size >> 20).collect();
        assert_eq!(mib, [4, 8, 16, 32, 64, 128]);
    }
}
