//! An estimate as a mix's record has it, and as `fd_estimate` gives it. Each pair is requests and bytes.

use std::collections::BTreeMap;
use std::ops::Range;

use fd_core::estimate::{Estimate, MixCurve, MixPeriod};
use fd_core::trace::TIME_LIMIT_MS;
use fd_core::traffic::{Activity, Coverage, DAY_SECONDS, TRAFFIC_PERIOD_SECONDS, Traffic};
use serde::{Deserialize, Serialize};

/// No curve has longer periods than a week.
const MAX_PERIOD_SECONDS: u64 = 7 * DAY_SECONDS;

/// An estimate that is written and read in its stored form.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(into = "StoredEstimate", try_from = "StoredEstimate")]
pub struct EstimateRecord(pub Estimate);

#[derive(Serialize, Deserialize)]
struct StoredEstimate {
    log: Range<u64>,
    /// The parts of the log between its gaps. Version 2 does not have them.
    #[serde(default)]
    covered: Option<Vec<Range<u64>>>,
    counted_from: u64,
    is_prewarmed: bool,
    error: [f64; 2],
    measured_from: u64,
    curve: StoredCurve,
    classes: BTreeMap<String, StoredCurve>,
}

#[derive(Serialize, Deserialize)]
struct StoredCurve {
    period_seconds: u64,
    sizes: Vec<u64>,
    ages_ms: Vec<Option<u64>>,
    filled_ms: Vec<Option<u64>>,
    periods: Vec<StoredPeriod>,
}

#[derive(Serialize, Deserialize)]
struct StoredPeriod {
    start: u64,
    demand: [u64; 2],
    origin: Vec<[u64; 2]>,
}

#[derive(Debug, thiserror::Error)]
#[error("a curve's sizes and periods do not fit together")]
struct BadCurve;

fn pair<T>(traffic: Traffic<T>) -> [T; 2] {
    [traffic.requests, traffic.bytes]
}

fn traffic<T>([requests, bytes]: [T; 2]) -> Traffic<T> {
    Traffic { requests, bytes }
}

impl From<EstimateRecord> for StoredEstimate {
    fn from(EstimateRecord(estimate): EstimateRecord) -> Self {
        Self {
            log: estimate.coverage.span(),
            covered: Some(estimate.coverage.stretches().into()),
            counted_from: estimate.counted_from,
            is_prewarmed: estimate.is_prewarmed,
            error: pair(estimate.error),
            measured_from: estimate.measured_from,
            curve: estimate.curve.into(),
            classes: estimate
                .classes
                .into_iter()
                .map(|(class, curve)| (class, curve.into()))
                .collect(),
        }
    }
}

impl TryFrom<StoredEstimate> for EstimateRecord {
    type Error = BadCurve;

    fn try_from(stored: StoredEstimate) -> Result<Self, BadCurve> {
        let curve = MixCurve::try_from(stored.curve)?;
        let covered =
            stored.covered.unwrap_or_else(|| covered_by(&curve, &stored.log, stored.counted_from));
        let coverage = Coverage::new(stored.log, covered);
        if coverage.span().end > TIME_LIMIT_MS {
            return Err(BadCurve);
        }
        let with_curve = |(class, curve): (String, StoredCurve)| Ok((class, curve.try_into()?));
        Ok(Self(Estimate {
            coverage,
            counted_from: stored.counted_from,
            is_prewarmed: stored.is_prewarmed,
            error: traffic(stored.error),
            measured_from: stored.measured_from,
            curve,
            classes: stored.classes.into_iter().map(with_curve).collect::<Result<_, _>>()?,
        }))
    }
}

/// Finds the gaps of a record of version 2, as well as the periods of its curve show them.
fn covered_by(curve: &MixCurve, log: &Range<u64>, counted_from: u64) -> Vec<Range<u64>> {
    let mut activity = Vec::new();
    for period in curve.periods.iter().filter(|period| period.demand.requests > 0) {
        let end = (period.start + curve.period_seconds).min(log.end);
        let parts = curve.period_seconds.div_ceil(TRAFFIC_PERIOD_SECONDS);
        for start in (period.start..end).step_by(TRAFFIC_PERIOD_SECONDS as usize) {
            let first = start.max(counted_from);
            let last = end.min(start + TRAFFIC_PERIOD_SECONDS) - 1;
            let requests = period.demand.requests.div_ceil(parts);
            activity.extend((first <= last).then_some(Activity { first, last, requests }));
        }
    }
    let prewarming = log.start..counted_from;
    Coverage::of(activity).stretches().iter().cloned().chain([prewarming]).collect()
}

impl From<MixCurve> for StoredCurve {
    fn from(curve: MixCurve) -> Self {
        let period = |period: MixPeriod| StoredPeriod {
            start: period.start,
            demand: pair(period.demand),
            origin: period.origin.into_iter().map(pair).collect(),
        };
        Self {
            period_seconds: curve.period_seconds,
            sizes: curve.sizes,
            ages_ms: curve.ages_ms,
            filled_ms: curve.filled_ms,
            periods: curve.periods.into_iter().map(period).collect(),
        }
    }
}

/// A record has no checksum of its own, so what a curve relies on is checked here.
impl TryFrom<StoredCurve> for MixCurve {
    type Error = BadCurve;

    fn try_from(stored: StoredCurve) -> Result<Self, BadCurve> {
        let is_sound = |period: &StoredPeriod| {
            period.origin.len() == stored.sizes.len() && period.start < TIME_LIMIT_MS
        };
        let sizes_rise =
            stored.sizes.first() == Some(&0) && stored.sizes.is_sorted_by(|a, b| a < b);
        let has_periods = (1..=MAX_PERIOD_SECONDS).contains(&stored.period_seconds);
        if !sizes_rise || !has_periods || !stored.periods.iter().all(is_sound) {
            return Err(BadCurve);
        }
        let period = |period: StoredPeriod| MixPeriod {
            start: period.start,
            demand: traffic(period.demand),
            origin: period.origin.into_iter().map(traffic).collect(),
        };
        Ok(Self {
            period_seconds: stored.period_seconds,
            sizes: stored.sizes,
            ages_ms: stored.ages_ms,
            filled_ms: stored.filled_ms,
            periods: stored.periods.into_iter().map(period).collect(),
        })
    }
}
