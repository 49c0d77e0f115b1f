//! What the last reading of the lines adds up.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::cause::Cause;
use super::forecast::TrialSums;
use super::line::CacheStatus;
use super::load::Loads;
use super::names::Families;
use super::stream::{Parameter, Visit};
use crate::traffic::Traffic;

pub(super) type ByCause = [Traffic; Cause::ALL.len()];

pub(super) fn add_causes(sums: &mut ByCause, more: &ByCause) {
    sums.iter_mut().zip(more).for_each(|(sum, more)| *sum += *more);
}

/// What clients asked for, and what the origin got.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(super) struct Flow {
    pub(super) demand: Traffic,
    pub(super) origin: Traffic,
}

/// The misses of each name of one kind, such as the folders.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(super) struct ByName(pub(super) BTreeMap<String, ByCause>);

impl ByName {
    /// A name that the log lacks is left out.
    pub(super) fn add(&mut self, name: &str, misses: &ByCause) {
        if !name.is_empty() && *misses != ByCause::default() {
            add_causes(self.0.entry(name.into()).or_default(), misses);
        }
    }
}

/// The misses of one stream, by the families of their parameters.
pub(super) struct ByFamily<'a> {
    families: Families<'a>,
    /// Each has the number of the last request that it counted, since a key may have a family twice.
    sums: Vec<(ByCause, u64)>,
    requests: u64,
}

impl<'a> ByFamily<'a> {
    pub(super) fn new(parameters: &'a [String]) -> Self {
        let families = Families::of(parameters);
        Self { sums: vec![Default::default(); families.names.len()], families, requests: 0 }
    }

    #[inline(always)]
    pub(super) fn count(&mut self, parameters: &[Parameter], cause: Cause, origin: Traffic) {
        self.requests += 1;
        for parameter in parameters {
            let (misses, last) =
                &mut self.sums[self.families.numbers[parameter.name as usize] as usize];
            if std::mem::replace(last, self.requests) != self.requests {
                misses[cause as usize] += origin;
            }
        }
    }

    pub(super) fn add_to(&self, by_name: &mut ByName) {
        for (name, (misses, _)) in self.families.names.iter().zip(&self.sums) {
            by_name.add(name, misses);
        }
    }
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub(super) struct CauseSums {
    pub(super) whole: Flow,
    pub(super) warm: Flow,
    pub(super) without_verdict: u64,
    /// The hits that made their site fetch a new copy in the background.
    pub(super) refreshing_hits: u64,
    pub(super) unsent_bytes: u64,
    /// No sum of bytes is larger. It stops at the largest number, where the others would wrap.
    pub(super) byte_bound: u64,
    pub(super) causes: ByCause,
    /// The sums by folder, by host, by parameter and by user agent.
    pub(super) names: [ByName; 4],
    pub(super) loads: Loads,
    pub(super) trials: Vec<TrialSums>,
}

impl CauseSums {
    /// Counts a request that has a verdict.
    #[inline(always)]
    pub(super) fn count(&mut self, visit: &Visit, origin: Traffic, is_warm: bool) {
        let is_logged_hit = matches!(visit.status, CacheStatus::Hit | CacheStatus::Stale);
        self.refreshing_hits += origin.requests * u64::from(is_logged_hit);
        self.unsent_bytes =
            self.unsent_bytes.saturating_add(origin.bytes.saturating_sub(visit.bytes));
        self.byte_bound = self.byte_bound.saturating_add(visit.miss_bytes());
        for flow in [&mut self.whole, &mut self.warm].into_iter().take(1 + usize::from(is_warm)) {
            flow.demand += Traffic { requests: 1, bytes: visit.bytes };
            flow.origin += origin;
        }
    }

    pub(super) fn add(&mut self, other: Self) {
        for (flow, more) in [(&mut self.whole, other.whole), (&mut self.warm, other.warm)] {
            flow.demand += more.demand;
            flow.origin += more.origin;
        }
        self.without_verdict += other.without_verdict;
        self.refreshing_hits += other.refreshing_hits;
        self.unsent_bytes = self.unsent_bytes.saturating_add(other.unsent_bytes);
        self.byte_bound = self.byte_bound.saturating_add(other.byte_bound);
        add_causes(&mut self.causes, &other.causes);
        for (names, more) in self.names.iter_mut().zip(&other.names) {
            more.0.iter().for_each(|(name, misses)| names.add(name, misses));
        }
        self.loads.add(&other.loads);
        self.trials.resize_with(other.trials.len(), TrialSums::default);
        self.trials.iter_mut().zip(&other.trials).for_each(|(sums, more)| sums.add(more));
    }

    pub(super) fn memory(&self) -> usize {
        const BYTES_PER_NAME: usize = 2 * (size_of::<ByCause>() + 64);
        let of_trials: usize = self.trials.iter().map(|trial| trial.loads.memory()).sum();
        self.names.iter().map(|names| names.0.len() * BYTES_PER_NAME).sum::<usize>()
            + self.loads.memory()
            + of_trials
    }
}
