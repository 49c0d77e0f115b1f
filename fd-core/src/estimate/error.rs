//! Measures how far a class's profile can lead a mix astray.
//!
//! A mix finds what other classes add to a distance from their cells' bytes and gaps alone. So this
//! finds the class's own distances in that way, and sees how far their curve is from the one that
//! its run measured.

use super::curve::{CurveSums, MEASURED_SHARE, sizes_for};
use super::distinct::DistinctBytes;
use super::profile::Profile;
use super::slices::Placement;
use crate::base::{Interval, edge_at_or_above};
use crate::curve::{LRU, MeasuredClass, Measurements, MissCurve};
use crate::traffic::Traffic;

/// The error is looked for at sizes that are this factor apart.
const CHECK_STEP: f64 = 1.03;

impl Profile {
    /// `None` if the class's run did not keep what a mix needs.
    pub fn of(class: &MeasuredClass<'_>, run: &Measurements<'_>) -> Option<Self> {
        let clock = run.clock()?;
        let error = worst_error(&Self::as_counted(class, clock)?, &run.curve(class, LRU));
        Some(Self { error, ..Self::on_the_runs_clock(class, clock)? })
    }
}

fn worst_error(profile: &Profile, measured: &MissCurve) -> Traffic<f64> {
    let placement = Placement::as_it_is(profile);
    let slices = placement.slices(profile);
    let own = DistinctBytes::of_one(&slices);
    let footprint = placement.footprint(profile).max(1.0);
    let sizes = sizes_for(footprint);
    let mut sums = CurveSums::new(&sizes);
    sums.add(&slices, |cell, moments| {
        moments.map(|(second, gap)| cell.mean_size() + own.in_window(second, gap))
    });
    let mut worst = Traffic::<f64>::default();
    let Some(rebuilt) = sums.curve(profile.period_seconds, 1) else { return worst };

    // In a mix, a class may get less than its share of the cache.
    let smallest =
        (footprint * MEASURED_SHARE / 2.0).max(profile.largest_object as f64).clamp(1.0, footprint);
    let checked = std::iter::successors(Some(smallest), |size| Some(size * CHECK_STEP));
    for size in checked.take_while(|size| *size <= footprint * CHECK_STEP) {
        let size = edge_at_or_above(size as u64);
        let truth =
            measured.interval_at(size).unwrap_or_else(|| measured.at(size).0.map(Interval::point));
        let estimate = rebuilt.origin_at(size);
        let error = Traffic::from_fn(|metric| truth[metric].furthest_from(estimate[metric]));
        worst =
            Traffic::from_fn(|metric| worst[metric].max(error.share_of(measured.demand)[metric]));
    }
    worst
}
