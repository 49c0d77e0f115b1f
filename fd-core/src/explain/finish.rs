//! The stage that adds up all streams, and prices and ranks what they found.

use std::cmp::Reverse;

use itertools::Itertools;

use super::cause::Cause;
use super::changes::{Change, Changes};
use super::error::ExplainError;
use super::fit::Fit;
use super::forecast::TrialSums;
use super::result::{Blamed, Explanation, Forecast, Misses, Tried};
use super::spec::ExplainSpec;
use super::stage::{Label, sums_among};
use super::sums::{ByName, CauseSums};
use crate::base::Interval;
use crate::plan::{Prices, Usage};
use crate::post::{Holding, Post};
use crate::traffic::{Metric, Traffic};

const MOST_BLAMED: usize = 5;
/// A cure that the job found by itself is listed only if it may spare this share of the requests or the bytes.
const LEAST_GAIN: f64 = 0.0005;

pub(super) fn run(spec: &ExplainSpec, post: &dyn Post) -> Result<Explanation, ExplainError> {
    let labels: Vec<Label> = post.sorted_labels()?;
    let fit: Fit = post.open_value(&Label::Fit)?;
    let mut sums = CauseSums::default();
    for label in sums_among(&labels) {
        sums.add(post.open_value(label)?);
        post.reserve_for(Holding::Names, sums.memory())?;
    }
    if sums.byte_bound == u64::MAX {
        return Err(ExplainError::TooManyBytes);
    }
    let figures = Figures { fit: &fit, sums: &sums, prices: spec.prices };
    let mut tried = Vec::new();
    for (index, changes) in fit.tries.iter().enumerate() {
        let of_trial = sums.trials.get(index);
        if let Some(of_trial) = of_trial.filter(|_| !spec.tries.is_empty()) {
            check_effect(changes, of_trial, &fit)?;
        }
        let forecast = of_trial.map(|of_trial| figures.forecast(changes, of_trial));
        tried.push(Tried { changes: changes.clone(), forecast });
    }
    let mut explanation = Explanation {
        prices: spec.prices,
        demand: sums.whole.demand,
        origin: sums.whole.origin,
        warm_demand: sums.warm.demand,
        warm_origin: sums.warm.origin,
        without_verdict: sums.without_verdict,
        refreshing_hits: sums.refreshing_hits,
        unsent_bytes: sums.unsent_bytes,
        causes: Cause::ALL.iter().map(|cause| figures.misses(*cause)).collect(),
        tried,
        fit,
    };
    if spec.tries.is_empty() {
        rank(&mut explanation);
    }
    Ok(explanation)
}

/// A misspelt name would otherwise look like a cure that saves nothing.
fn check_effect(changes: &Changes, sums: &TrialSums, fit: &Fit) -> Result<(), ExplainError> {
    const MOST_NAMED: usize = 12;
    let Some((change, _)) = changes.0.iter().zip(&sums.has_effect).find(|(_, has)| !**has) else {
        return Ok(());
    };
    let why = match change {
        Change::Ttl { .. } => {
            let mut groups = fit
                .groups()
                .sorted_by_key(|group| Reverse(group.repeats))
                .map(|group| group.name())
                .take(MOST_NAMED);
            format!(
                "the logs have no such objects that are cached. Their groups are {}",
                groups.join(", ")
            )
        }
        Change::Ignore(_) | Change::Shield(_) => {
            "no cache key in the logs has that parameter".into()
        }
    };
    Err(ExplainError::NoEffect { change: change.to_string(), why })
}

/// Each cure goes by what it is sure to save.
fn rank(explanation: &mut Explanation) {
    let today = explanation.warm_hit_ratios();
    let may_help = |forecast: Forecast| {
        [Metric::Requests, Metric::Bytes]
            .into_iter()
            .any(|metric| forecast.hit_ratios[metric].high - today[metric] >= LEAST_GAIN)
    };
    let saving = |tried: &Tried| tried.forecast.map_or(0.0, |forecast| forecast.sure_gain(today));
    let is_several = |tried: &Tried| tried.changes.0.len() > 1;
    explanation.tried.retain(|tried| tried.forecast.is_some_and(may_help));
    explanation
        .tried
        .sort_by(|a, b| is_several(a).cmp(&is_several(b)).then(saving(b).total_cmp(&saving(a))));
}

struct Figures<'a> {
    fit: &'a Fit,
    sums: &'a CauseSums,
    prices: Option<Prices>,
}

impl Figures<'_> {
    /// What it costs for a month that the origin and a shield get this much in the time of the whole log.
    fn monthly_cost(&self, origin: Traffic<f64>, shield: Traffic<f64>) -> Option<f64> {
        let per_second = 1.0 / self.fit.coverage.seconds().max(1) as f64;
        let usage = Usage {
            origin_per_second: origin * per_second,
            parent_per_second: shield * per_second,
            ..Usage::default()
        };
        Some(self.prices?.cost(&usage).total())
    }

    fn misses(&self, cause: Cause) -> Misses {
        let worst = |names: &ByName| {
            let all = names.0.iter().map(|(name, misses)| (name, misses[cause as usize]));
            let blamed = all.filter(|(_, traffic)| traffic.requests > 0);
            let worst = blamed.k_smallest_by_key(MOST_BLAMED, |(name, traffic)| {
                (Reverse(traffic.requests), *name)
            });
            worst.map(|(name, traffic)| Blamed { name: name.clone(), traffic }).collect()
        };
        let [folders, hosts, parameters, agents] = self.sums.names.each_ref().map(worst);
        let traffic = self.sums.causes[cause as usize];
        let monthly_cost = self.monthly_cost(traffic.as_floats(), Traffic::default());
        Misses { cause, traffic, monthly_cost, folders, hosts, parameters, agents }
    }

    fn forecast(&self, changes: &Changes, trial: &TrialSums) -> Forecast {
        let demand = self.sums.warm.demand.as_floats();
        let today = self.sums.warm.origin;
        let changed = |mut change: Traffic| {
            change += today;
            change.as_floats()
        };
        let relief = self.sums.loads.relief(&trial.loads, &self.fit.retentions);
        let worst = (changed(trial.origin[0]) - relief.map(|relief| relief.low)).at_least_zero();
        let best = (changed(trial.origin[1]) - relief.map(|relief| relief.high)).at_least_zero();
        let between = |one: f64, other: f64| Interval { low: one.min(other), high: one.max(other) };

        // The warm part gives the ratios, and the whole log gives the traffic of a month.
        let to_whole_log = self.sums.whole.demand.as_floats().share_of(demand);
        let has_shield = changes.shield(self.fit.shield_age).is_some();
        let to_shield =
            trial.from_sites.map(|change| changed(change) * to_whole_log * f64::from(has_shield));
        let saving = |origin: Traffic<f64>, to_shield: Traffic<f64>| {
            self.monthly_cost((today.as_floats() - origin) * to_whole_log, to_shield * -1.0)
        };
        let savings = saving(worst, to_shield[0]).zip(saving(best, to_shield[1]));
        Forecast {
            hit_ratios: Traffic::from_fn(|metric| {
                between(demand.hit_ratios(worst)[metric], demand.hit_ratios(best)[metric])
            }),
            monthly_saving: savings.map(|(one, other)| between(one, other)),
            monthly_shield_cost: self
                .monthly_cost(Traffic::default(), to_shield[0])
                .filter(|_| has_shield),
        }
    }
}
