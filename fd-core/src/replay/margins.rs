//! How far the truth may be from a sample's estimate of its misses, 95 times in 100.

use crate::base::scramble;
use crate::tables::SimulatedRow;
use crate::trace::sample::Weights;
use crate::traffic::{Metric, Traffic};

const GROUPS: usize = 32;
/// Student's t for 95%, with as many degrees of freedom as there are groups.
const DEVIATIONS: f64 = 2.04;

/// What a sample's misses say of their own variance.
///
/// Objects are drawn, and not requests, so the variance is a sum over objects of their squared misses
/// (Horvitz and Thompson, 1952). Each object adds its misses to one of a few groups with a random sign,
/// and the groups' squares then estimate that sum (Alon, Matias and Szegedy, 1996).
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct MissSketch {
    groups: [Traffic<f64>; GROUPS],
    /// These are the misses, scaled up.
    estimate: Traffic<f64>,
    squared_bytes: f64,
}

impl MissSketch {
    #[inline]
    pub(super) fn add(&mut self, object: u32, weight: u64, miss_bytes: u64) {
        let hash = scramble(u64::from(object) + 1);
        let sign = if hash & 1 == 0 { 1.0 } else { -1.0 };
        let weight = weight as f64;
        let miss = Traffic { requests: 1.0, bytes: miss_bytes as f64 };
        let variance = weight * (weight - 1.0);
        self.groups[(hash >> 1) as usize % GROUPS] += miss * (sign * variance.sqrt());
        self.estimate += miss * weight;
        self.squared_bytes += variance * miss.bytes * miss.bytes;
    }

    pub(super) fn merge(&mut self, other: &Self) {
        for (group, more) in self.groups.iter_mut().zip(other.groups) {
            *group += more;
        }
        self.estimate += other.estimate;
        self.squared_bytes += other.squared_bytes;
    }

    fn variance(&self, metric: Metric) -> f64 {
        self.groups.iter().map(|group| group[metric].powi(2)).sum()
    }
}

/// What the margins of all of a class's caches depend on. It is of both phases.
#[derive(Clone, Copy, Debug)]
pub(super) struct SampleFacts {
    pub(super) weights: Weights,
    pub(super) true_demand: Traffic,
    /// This is the sample's own, scaled up.
    pub(super) sampled_demand: Traffic,
    /// These lines were taken out of the true totals by estimate, which makes those less sure.
    pub(super) non_uses: MissSketch,
    pub(super) duration: u64,
}

impl SampleFacts {
    /// The mean of what a request was sent, which stands in for the sizes if the sample has no object.
    pub(super) fn mean_size(&self) -> u64 {
        self.true_demand.bytes / self.true_demand.requests.max(1)
    }

    /// A class with no sampled object has about as many as the sampling rate, or fewer.
    pub(super) fn unseen_footprint(&self) -> u64 {
        if self.sampled_demand.requests > 0 {
            return 0;
        }
        self.mean_size() * self.weights.rate.min(self.true_demand.requests)
    }

    /// Fills in the margins of a cache that had these misses. None is left at 0, which means unknown.
    pub(super) fn add_margins(&self, misses: &MissSketch, row: &mut SimulatedRow) {
        // A lump is what one sampled miss stands for. A distance is a sum of weighted sizes, so its
        // variance is one lump of bytes for each of its own.
        let lump_bytes = match misses.estimate.bytes {
            0.0 => self.unseen_footprint() as f64,
            bytes => misses.squared_bytes / bytes,
        };
        let lump = Traffic { requests: self.weights.rate as f64, bytes: lump_bytes };
        // A sample cannot show an object that it lacks, so this allows for one that misses as often
        // as any can: once in e times the cache's age. The true totals bound it.
        let turnovers = match row.age_ms {
            0 => 0.0,
            age_ms => self.duration as f64 * 1000.0 / age_ms as f64,
        };
        let most_misses = turnovers / std::f64::consts::E;
        let margins = Traffic::from_fn(|metric| {
            let unexplained = self.true_demand[metric].abs_diff(self.sampled_demand[metric]);
            let unseen = lump[metric] + (most_misses * lump[metric]).min(unexplained as f64);
            let variance =
                misses.variance(metric) + self.non_uses.variance(metric) + unseen.powi(2);
            // As large a share of the misses may be hits that follow a line that the sample lost.
            let after_lost_lines = self.weights.lost_share() * misses.estimate[metric];
            (DEVIATIONS * variance.sqrt()).hypot(after_lost_lines)
        });
        let size_margin = DEVIATIONS * (row.cache_bytes as f64 * lump_bytes).sqrt();
        row.requests_margin = (margins.requests as u64).max(1);
        row.bytes_margin = (margins.bytes as u64).max(1);
        row.cache_bytes_margin = (size_margin as u64).max(1);
    }
}
