//! Several classes in one cache, estimated from when their requests came.
//!
//! A [mix](crate::descriptor::mix) of descriptors averages over the whole log, but real classes are bursty. Here a
//! reuse's distance is its own, plus the distinct bytes that the other classes brought in during its
//! gap, *at that hour*. Each class's [`Profile`] is placed on one clock as `slices`, from which
//! `distinct` gives those bytes for any window. `curve` sums the result by time and size.
//!
//! Two things can make it wrong: the method, whose `error` is measured on each class, and objects that
//! several classes have, which `overlap` finds.

mod alignment;
mod curve;
mod distinct;
mod error;
mod overlap;
mod profile;
mod slices;

use std::collections::BTreeMap;
use std::sync::Arc;

use self::alignment::shift_onto;
use self::curve::{CurveSums, MEASURED_SHARE, sizes_for};
pub use self::curve::{MixCurve, MixPeriod};
use self::distinct::DistinctBytes;
pub use self::overlap::{ListedObjects, Member, SampleDraw, shared_share, sharing_error};
pub use self::profile::{Profile, Term};
use self::slices::{Placement, Slice};
use crate::curve::history::{History, Margins, Period, Point, Simulation};
use crate::curve::{Basis, MissCurve};
use crate::descriptor::mix::{Durations, Operation};
use crate::tables::Phase;
use crate::traffic::{Clock, Coverage, Traffic};

/// The most periods of the mix's own curve, and of all its classes' curves together.
const MAX_PERIODS: u64 = 2304;
const MAX_CLASS_PERIODS: u64 = 256;
/// Classes with this share of the bytes between them hardly move a peak.
const SHARE_BELOW_NOTICE: f64 = 0.05;

/// What a mix would do in an LRU cache.
#[derive(Clone, Debug, PartialEq)]
pub struct Estimate {
    /// The time that any of its classes covers, pre-warming included.
    pub coverage: Coverage,
    /// The Unix second at which counting begins.
    pub counted_from: u64,
    pub is_prewarmed: bool,
    /// How far off its hit ratio and its byte hit ratio may be, from `measured_from` bytes up.
    pub error: Traffic<f64>,
    pub measured_from: u64,
    pub curve: MixCurve,
    /// Each class's own requests inside the shared cache.
    pub classes: BTreeMap<String, MixCurve>,
}

impl Estimate {
    /// The result depends on the terms' order only in its last digits. `None` if nothing is added.
    pub fn of(terms: &[Term], durations: Durations) -> Option<Self> {
        let added = || {
            terms.iter().filter(|term| term.operation == Operation::Add).map(|term| &term.profile)
        };
        let reference = added().rev().max_by_key(|profile| profile.coverage.seconds())?;
        let longest = added().map(|profile| profile.duration).max()?;
        let place = |term: &Term| {
            let equalized =
                (durations == Durations::Equalize).then_some((longest, &reference.coverage));
            Placement::new(
                term,
                shift_onto(&term.profile.coverage.body(), &reference.coverage.body()),
                equalized,
            )
        };
        let placed: Vec<_> = terms.iter().map(|term| (term, place(term))).collect();
        let placements = || placed.iter().map(|(_, placement)| placement);
        let stretches = placements().flat_map(|one| one.coverage.stretches()).cloned();
        let coverage = Coverage::new(reference.coverage.span(), stretches);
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
            coverage,
            error: error(&placed, &curve),
            measured_from: largest_object.max((footprint * MEASURED_SHARE) as u64),
            curve,
            classes,
        })
    }

    pub fn clock(&self) -> Arc<Clock> {
        let prewarmed_until = self.is_prewarmed.then_some(self.counted_from);
        Clock::new(self.coverage.clone(), self.counted_from, prewarmed_until).into()
    }

    pub fn miss_curve(&self) -> MissCurve {
        self.miss_curve_of(&self.curve, Some(self.error))
    }

    /// Each class's curve inside the shared cache. The error is measured only for the mix as a whole,
    /// so these have no intervals.
    pub fn class_curves(&self) -> impl Iterator<Item = (&str, MissCurve)> {
        self.classes.iter().map(|(class, curve)| (class.as_str(), self.miss_curve_of(curve, None)))
    }

    /// The cache's age and its filling are always those of the whole mix.
    fn miss_curve_of(&self, curve: &MixCurve, error: Option<Traffic<f64>>) -> MissCurve {
        let margins =
            error.map(|error| Margins { origin: error * curve.demand(), cache_bytes: 0.0 });
        // Sizes are at most a quarter apart, so this takes in the last one at or below the measured range.
        let is_measured = |size: u64| size.saturating_add(size / 4) > self.measured_from;
        let point = |(index, &cache_bytes): (usize, &u64)| {
            let seconds = |all_ms: &[Option<u64>]| Some((*all_ms.get(index)?)? as f64 / 1000.0);
            let filled_at = seconds(&self.curve.filled_ms);
            let simulation = Simulation {
                age_seconds: filled_at.and(seconds(&self.curve.ages_ms)),
                filled_at,
                margins: margins.filter(|_| is_measured(cache_bytes)),
                ..Simulation::default()
            };
            let fetched = curve.periods.iter().map(|period| period.origin[index]);
            Point { cache_bytes, fetched: fetched.collect(), simulation: Some(simulation) }
        };
        let period = |period: &MixPeriod| Period {
            seconds: period.start.max(self.counted_from)
                ..period.start.saturating_add(curve.period_seconds),
            phase: Phase::Counted,
            demand: period.demand,
        };
        let history = History {
            periods: curve.periods.iter().map(period).collect(),
            points: curve.sizes.iter().enumerate().map(point).collect(),
            period_seconds: curve.period_seconds,
            ..History::default()
        };
        MissCurve::of_history(history, Basis::Estimated, &self.clock())
    }
}

/// The longest period among the classes that matter to the origin. Shorter ones would claim a peak that
/// those classes' periods have flattened.
fn period_of_load(terms: &[Term]) -> Option<u64> {
    let bytes = |term: &Term| term.profile.demand().bytes;
    let mut unseen = terms.iter().map(bytes).sum::<f64>() * SHARE_BELOW_NOTICE;
    let mut longest_first: Vec<_> = terms.iter().collect();
    longest_first.sort_by_key(|term| std::cmp::Reverse(term.profile.period_seconds));
    let first_noticed = longest_first.into_iter().find(|term| {
        unseen -= bytes(term);
        unseen <= 0.0
    });
    first_noticed.map(|term| term.profile.period_seconds)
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
fn error(placed: &[(&Term, Placement)], curve: &MixCurve) -> Traffic<f64> {
    let of_term = |(term, placement): &(&Term, Placement)| {
        term.profile.error * placement.traffic(&term.profile)
    };
    let errors: Traffic<f64> = placed.iter().map(of_term).sum();
    errors.share_of(curve.demand()).map(|error| error.min(1.0))
}
