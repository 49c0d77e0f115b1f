//! Several classes in one cache, estimated from when their requests came.
//!
//! A [mix](crate::mix) of descriptors averages over the whole log, but real classes are bursty. Here a
//! reuse's distance is its own, plus the distinct bytes that the other classes brought in during its
//! gap, *at that hour*. Each class's [`Profile`] is placed on one clock as `slices`, from which
//! `distinct` gives those bytes for any window. `curve` sums the result by time and size.

mod alignment;
mod curve;
mod distinct;
mod profile;
mod slices;

use std::collections::BTreeMap;
use std::ops::Range;

use serde::{Deserialize, Serialize};

use self::alignment::shift_onto;
pub use self::curve::Curve;
use self::curve::CurveSums;
use self::distinct::DistinctBytes;
pub use self::profile::Profile;
use self::slices::{Placement, Slice};
use crate::cache::quarter_doublings;
use crate::forecast::{Forecast, Window};
use crate::mix::{Durations, Operation};
use crate::scale::{Scale, Share};

/// A curve reaches down to this share of the footprint, and its error is known from the second.
const SMALLEST_SHARE: f64 = 1.0 / 8192.0;
const MEASURED_SHARE: f64 = 0.01;
/// The most periods of the mix's own curve, and of all its classes' curves together.
const MAX_PERIODS: u64 = 2304;
const MAX_CLASS_PERIODS: u64 = 256;
/// Classes with this share of the bytes between them hardly move a peak.
const SHARE_BELOW_NOTICE: f64 = 0.05;

/// One line of a config, with its class.
#[derive(Clone, Debug)]
pub struct Term {
    pub profile: Profile,
    pub class: String,
    pub operation: Operation,
    pub scale: Scale,
    pub share: Share,
}

/// What a mix would do in an LRU cache.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Estimate {
    /// The Unix seconds that it spans, pre-warming included.
    pub log: Range<u64>,
    pub counted_from: u64,
    pub is_prewarmed: bool,
    /// How far off its hit ratio and its byte hit ratio may be, from `measured_from` bytes up.
    pub error: [f64; 2],
    pub measured_from: u64,
    pub curve: Curve,
    /// Each class's own requests inside the shared cache.
    pub classes: BTreeMap<String, Curve>,
}

impl Estimate {
    /// The result depends on the terms' order only in its last digits. `None` if nothing is added.
    pub fn of(terms: &[Term], durations: Durations) -> Option<Self> {
        let added = || {
            terms.iter().filter(|term| term.operation == Operation::Add).map(|term| &term.profile)
        };
        let reference = added().rev().max_by_key(|profile| profile.log.end - profile.log.start)?;
        let longest = added().map(|profile| profile.duration).max()?;
        let place = |term: &Term| {
            let equalized = (durations == Durations::Equalize).then_some((longest, &reference.log));
            Placement::new(term, shift_onto(&term.profile.log, &reference.log), equalized)
        };
        let placed: Vec<_> = terms.iter().map(|term| (term, place(term))).collect();
        let placements = || placed.iter().map(|(_, placement)| placement);
        let log = placements().map(|one| one.log.start).min()?
            ..placements().map(|one| one.log.end).max()?;
        let shortest_period = terms.iter().map(|term| term.profile.period_seconds).min()?;

        // Slices are made twice, so that only one class's are in memory at a time.
        let all_slices =
            placed.iter().flat_map(|(term, placement)| placement.slices(&term.profile));
        let together = DistinctBytes::summed(all_slices, shortest_period, MAX_PERIODS);
        let footprint = placed
            .iter()
            .map(|(term, placement)| placement.footprint(&term.profile))
            .sum::<f64>()
            .max(1.0);
        let sizes = sizes_for(footprint);

        let mut whole = CurveSums::new(&sizes);
        let mut by_class: BTreeMap<&str, Vec<&(&Term, Placement)>> = BTreeMap::new();
        placed.iter().for_each(|one| by_class.entry(&one.0.class).or_default().push(one));
        let class_periods = (MAX_CLASS_PERIODS / by_class.len() as u64).max(4);
        let mut classes = BTreeMap::new();
        for (class, lines) in by_class {
            let mut sums = CurveSums::new(&sizes);
            for (term, placement) in lines {
                let slices = placement.slices(&term.profile);
                add_hits(&slices, &together, &mut sums);
            }
            whole.merge(&sums);
            classes.extend(
                sums.curve(shortest_period, class_periods).map(|curve| (class.to_owned(), curve)),
            );
        }
        let mut curve = whole.curve(period_of_load(terms)?, MAX_PERIODS)?;
        curve.note_filling(&together, footprint);

        let largest_object = terms.iter().map(|term| term.profile.largest_object).max()?;
        Some(Self {
            counted_from: placements().map(|one| one.counted_from).min()?,
            is_prewarmed: reference.is_prewarmed,
            log,
            error: error(&placed, &curve),
            measured_from: largest_object.max((footprint * MEASURED_SHARE) as u64),
            curve,
            classes,
        })
    }

    /// All the time that it counts.
    pub fn counted_window(&self) -> Window {
        Window::counted(self.log.clone(), self.counted_from)
    }

    pub fn forecast(&self) -> Forecast {
        self.curve.forecast(self, Some(self.error))
    }

    /// The error is measured only for the mix as a whole, so these have no intervals.
    pub fn class_forecasts(&self) -> impl Iterator<Item = (&str, Forecast)> {
        self.classes
            .iter()
            .map(|(class, curve)| (class.as_str(), curve.inside(&self.curve).forecast(self, None)))
    }
}

/// The longest period among the classes that matter to the origin. Shorter ones would claim a peak that
/// those classes' periods have flattened.
fn period_of_load(terms: &[Term]) -> Option<u64> {
    let bytes = |term: &Term| term.profile.demand()[1];
    let mut unseen = terms.iter().map(bytes).sum::<f64>() * SHARE_BELOW_NOTICE;
    let mut longest_first: Vec<_> = terms.iter().collect();
    longest_first.sort_by_key(|term| std::cmp::Reverse(term.profile.period_seconds));
    let first_noticed = longest_first.into_iter().find(|term| {
        unseen -= bytes(term);
        unseen <= 0.0
    });
    first_noticed.map(|term| term.profile.period_seconds)
}

/// Up to the first that holds it all.
fn sizes_for(footprint: f64) -> Vec<u64> {
    let sizes: Vec<_> =
        quarter_doublings().filter(|size| *size as f64 >= footprint * SMALLEST_SHARE).collect();
    let too_small = sizes.partition_point(|size| (*size as f64) < footprint);
    sizes.into_iter().take(too_small + 1).collect()
}

/// Adds one term's requests, each at its distance in the shared cache.
fn add_hits(slices: &[Slice], together: &DistinctBytes, sums: &mut CurveSums<'_>) {
    let own = DistinctBytes::of_one(slices);
    sums.add(slices, |cell, moments| {
        // The windows give how the distances spread. The class's own part of their mean is known better.
        let own_mean =
            moments.iter().map(|(second, gap)| own.in_window(*second, *gap)).sum::<f64>()
                / moments.len() as f64;
        moments.map(|(second, gap)| together.in_window(second, gap) - own_mean + cell.distance)
    });
}

/// Each class's own error, by its share of the traffic. One that is taken away adds its error too.
fn error(placed: &[(&Term, Placement)], curve: &Curve) -> [f64; 2] {
    let demand = curve.demand();
    [0, 1].map(|metric| {
        let of_term = |(term, placement): &(&Term, Placement)| {
            term.profile.error[metric] * placement.traffic(&term.profile)[metric]
        };
        (placed.iter().map(of_term).sum::<f64>() / demand[metric].max(1.0)).min(1.0)
    })
}
