//! The one hit ratio that every size on a page is for, so that they can be compared.

use std::fmt;

use fd_core::sizing::Metric;

use crate::fleet::Fleet;
use crate::sharing::Sharing;
use crate::units::percent;

/// With no target, it is this share of the hits that an unlimited cache would get.
const WORTHWHILE: f64 = 0.9;

#[derive(Clone, Copy, Debug)]
pub(super) struct Goal {
    pub(super) metric: Metric,
    pub(super) ratio: f64,
    pub(super) is_given: bool,
}

impl Goal {
    pub(super) fn given(metric: Metric, ratio: f64) -> Self {
        Self { metric, ratio, is_given: true }
    }

    /// It is a round number, so that `size --hit-ratio` can be asked the very same.
    pub(super) fn worthwhile(fleet: &Fleet<'_>) -> Self {
        let ratio = fleet.ceiling().hit_ratio * WORTHWHILE;
        let rounded = (ratio * 1000.0).floor() / 1000.0;
        Self {
            metric: Metric::Requests,
            ratio: if rounded > 0.0 { rounded } else { ratio },
            is_given: false,
        }
    }

    /// `None` if the fleet cannot reach it.
    pub(super) fn sizes_in(&self, fleet: &Fleet<'_>) -> Option<Vec<u64>> {
        Sharing::new(fleet, self.metric).least_for(self.ratio)
    }

    /// The same, or else the fleet's best.
    pub(super) fn nearest_in(&self, fleet: &Fleet<'_>) -> Vec<u64> {
        Sharing::new(fleet, self.metric).nearest_to(self.ratio)
    }
}

impl fmt::Display for Goal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} of {}", percent(self.ratio), self.metric.noun())
    }
}
