//! The least storage, shared out among a fleet's caches, that reaches a hit ratio overall.

use fd_core::allocation::{Choice, cheapest};
use fd_core::forecast::Forecast;
use fd_core::sizing::{Metric, RATIO_TOLERANCE};

use crate::fleet::Fleet;

/// A cache is offered sizes down to this many halvings of its largest useful one, and 0.
const HALVINGS: u32 = 16;
/// With more caches than this, each is offered fewer sizes, since the total hardly depends on one.
const FEW_CACHES: usize = 256;

pub(crate) struct Sharing<'a, 'f> {
    fleet: &'f Fleet<'a>,
    metric: Metric,
    /// For each cache: sizes, with what the origin then gets.
    sizes: Vec<Vec<u64>>,
    choices: Vec<Vec<Choice>>,
}

impl<'a, 'f> Sharing<'a, 'f> {
    pub(crate) fn new(fleet: &'f Fleet<'a>, metric: Metric) -> Self {
        let steps = if fleet.caches().len() <= FEW_CACHES { 64 } else { 4 };
        let several = || fleet.forecasts().filter(|_| fleet.has_several());
        let sizes: Vec<_> = several().map(|forecast| sizes_for(forecast, steps)).collect();
        let choices = |(forecast, sizes): (&Forecast, &Vec<u64>)| {
            let choice = |size: &u64| {
                let answer = forecast.at(*size);
                let load = if metric == Metric::Requests {
                    answer.origin_requests
                } else {
                    answer.origin_bytes
                };
                Choice { cost: *size as f64, load }
            };
            sizes.iter().map(choice).collect()
        };
        Self { fleet, metric, choices: several().zip(&sizes).map(choices).collect(), sizes }
    }

    /// A size for each cache. `None` if no sizes reach the ratio.
    pub(crate) fn least_for(&self, ratio: f64) -> Option<Vec<u64>> {
        let demand = self.fleet.demand();
        let whole = if self.metric == Metric::Requests { demand.requests } else { demand.bytes };
        let places = cheapest(&self.choices, whole * (1.0 - ratio + RATIO_TOLERANCE / 2.0))
            .filter(|_| self.fleet.has_several());
        let unequal = places.map(|places| {
            self.sizes.iter().zip(places).map(|(sizes, place)| sizes[place]).collect()
        });
        let equal =
            self.fleet.smallest_for(self.metric, ratio).map(|each| self.fleet.sizes(|_| each));
        equal.into_iter().chain(unequal).min_by_key(|sizes: &Vec<u64>| total(sizes))
    }

    /// The same, or else the sizes at which each cache does its best.
    pub(crate) fn nearest_to(&self, ratio: f64) -> Vec<u64> {
        self.least_for(ratio).unwrap_or_else(|| self.fleet.sizes(Forecast::saturation))
    }
}

pub(crate) fn total(sizes: &[u64]) -> u64 {
    sizes.iter().copied().fold(0, u64::saturating_add)
}

/// With `steps` to a doubling. The stack is exact at all of them.
fn sizes_for(forecast: &Forecast, steps: u64) -> Vec<u64> {
    let largest = forecast.saturation();
    let last = largest.max(1).ilog2().min(61);
    let doublings = last.saturating_sub(HALVINGS).max(steps.ilog2())..=last;
    let sizes =
        doublings.flat_map(|power| (steps..2 * steps).map(move |step| (1 << power) / steps * step));
    sizes.chain(forecast.rung_sizes()).filter(|size| *size < largest).chain([0, largest]).collect()
}
