//! The rows that answer a question about a subject.

use std::collections::HashMap;

use fd_core::curve::{Answer, Fleet, LRU};
use fd_core::traffic::Metric;
use fd_run::Stream;
use itertools::Itertools;
use rayon::prelude::*;

use crate::group::Group;
use crate::legend::limit_of;
use crate::question::Question;
use crate::subject::Subject;
use crate::units::{percent, size};

/// A row of `size`.
#[derive(Clone, Debug, PartialEq)]
pub struct AnswerRow {
    pub descriptor: String,
    /// The model's spec.
    pub cache: String,
    pub stream: Stream,
    /// This is of every counted request.
    pub whole: Finding,
    /// This answers the same question for the warm part, if that has requests and is known.
    pub warm: Option<Finding>,
    /// This is the same once the caches have run for long. It is `None` where it equals `warm`.
    pub forecast: Option<Box<Finding>>,
    /// Whether the run's warm part has too few of its requests to decide on.
    pub is_warm_part_scant: bool,
    /// These are the counts of the whole run.
    pub sites: Option<usize>,
    pub servers: Option<usize>,
    /// How many damaged logs the run did not read, if any.
    pub files_left_out: Option<usize>,
}

/// An answer, and what goes with it in a row.
#[derive(Clone, Debug, PartialEq)]
pub struct Finding {
    pub answer: Answer,
    /// It says why a target is out of reach.
    pub shortfall: Option<String>,
    /// In a cache's row for a target, this is its part of the fleet's storage.
    pub in_fleet_bytes: Option<u64>,
    /// Beside a forecast, this is what the same sizes did in the warm part of the logs.
    pub measured: Option<Box<Answer>>,
}

impl AnswerRow {
    /// What the caches do once they have run for long, if the warm part is known.
    pub fn steady(&self) -> Option<&Finding> {
        self.forecast.as_deref().or(self.warm.as_ref())
    }

    pub(crate) fn to_act_on(&self) -> &Finding {
        self.steady().filter(|_| !self.is_warm_part_scant).unwrap_or(&self.whole)
    }

    pub(crate) fn is_of_fleet(&self) -> bool {
        self.whole.answer.sizes.len() > 1
    }

    /// `member` is its cache's index in the fleet.
    fn note_part_of(&mut self, fleet: &Self, member: usize) {
        let part = |total: &Finding| {
            let is_reached = total.answer.solution?.is_reached;
            is_reached.then(|| total.answer.sizes[member])
        };
        self.whole.in_fleet_bytes = part(&fleet.whole);
        if let Some((warm, total)) = self.warm.as_mut().zip(fleet.warm.as_ref()) {
            warm.in_fleet_bytes = part(total);
        }
        let in_the_long_run = fleet.steady().and_then(part);
        if self.steady().is_some_and(|steady| steady.in_fleet_bytes != in_the_long_run) {
            self.forecast = self
                .steady()
                .map(|steady| Finding { in_fleet_bytes: in_the_long_run, ..steady.clone() }.into());
        }
    }
}

/// Gives each descriptor's rows, and then the fleet's. They go by model, and then in the order asked.
pub fn answer(subject: &Subject, question: &Question) -> Vec<AnswerRow> {
    let groups = subject.groups();
    // All descriptors and models get the same sizes, so that their rows can be compared.
    let of_mixes = || Group::new(subject.caches.iter().collect());
    let question = match (question, groups.first().cloned().or_else(of_mixes)) {
        (Question::UsefulSizes, Some(group)) => &Question::At(subject.usual_sizes(&group)),
        (Question::UsefulSizes, None) | (Question::At(_) | Question::Reach(_), _) => question,
    };
    let rows_of = |group: &Group<'_>| {
        group.each_model().flat_map(|model| rows(&model, question)).collect_vec()
    };
    let mut of_caches =
        subject.caches.par_iter().map(|cache| rows_of(&Group::of_one(cache))).collect::<Vec<_>>();
    let indices: HashMap<_, _> = subject.caches.iter().map(|cache| &cache.name).zip(0..).collect();
    let mut of_fleets = Vec::new();
    for group in groups.iter().filter(|group| group.fleet.has_several()) {
        let totals = rows_of(group);
        for (member, cache) in group.caches.iter().enumerate() {
            let own: &mut Vec<AnswerRow> = &mut of_caches[indices[&cache.name]];
            for (row, total) in own.iter_mut().zip(&totals) {
                row.note_part_of(total, member);
            }
        }
        of_fleets.extend(totals);
    }

    let if_any = |count: usize| (count > 0).then_some(count);
    let run = subject.manifest.as_ref();
    let is_warm_part_scant = subject.scant_warm_share().is_some();
    let with_run = |row| AnswerRow {
        is_warm_part_scant,
        sites: run.and_then(|run| if_any(run.sites)),
        servers: run.and_then(|run| if_any(run.servers)),
        files_left_out: if_any(subject.files_left_out),
        ..row
    };
    of_caches.into_iter().flatten().chain(of_fleets).map(with_run).collect()
}

fn rows(group: &Group<'_>, question: &Question) -> Vec<AnswerRow> {
    let warm = group.warm();
    let steady = group.steady();
    let row = |ask: &dyn Fn(&Fleet<'_>) -> Answer| {
        let finding = |part: &Group<'_>| {
            let answer = ask(&part.fleet);
            Finding {
                shortfall: shortfall(part, &answer),
                answer,
                in_fleet_bytes: None,
                measured: None,
            }
        };
        let with_measured = |forecast: Finding| {
            let measured =
                warm.as_ref().map(|warm| warm.fleet.totals(&forecast.answer.sizes).into());
            Box::new(Finding { measured, ..forecast })
        };
        let warm = warm.as_ref().map(finding);
        // A fleet may reach a target with less, by giving more to a cache that is forecast to gain.
        let may_differ = |steady: &&Group<'_>| {
            warm.as_ref().is_some_and(|Finding { answer, .. }| {
                let is_settled = answer
                    .solution
                    .is_none_or(|solution| solution.is_reached && !steady.fleet.has_several());
                !is_settled || steady.fleet.forecasts(&answer.sizes)
            })
        };
        let forecast = steady.as_ref().filter(may_differ).map(finding);
        AnswerRow {
            descriptor: group.name(),
            cache: group.spec().into(),
            stream: group.stream(),
            whole: finding(group),
            warm,
            forecast: forecast.filter(|finding| finding.answer.reach.is_some()).map(with_measured),
            is_warm_part_scant: false,
            sites: None,
            servers: None,
            files_left_out: None,
        }
    };
    let row_at = |each: &u64| row(&|fleet| fleet.answer(&fleet.equal_sizes(*each)));
    match question {
        Question::At(sizes) => sizes.iter().map(row_at).collect(),
        Question::UsefulSizes => group.fleet.useful_sizes().iter().map(row_at).collect(),
        Question::Reach(targets) => {
            targets.iter().map(|target| row(&|fleet| fleet.reaching(*target))).collect()
        }
    }
}

/// Says why the answer's target cannot be reached, and what can.
fn shortfall(group: &Group<'_>, answer: &Answer) -> Option<String> {
    let target = answer.solution.filter(|solution| !solution.is_reached)?.target;
    let goal = percent(target.ratio);
    let best = percent(answer.ratio(target.metric));
    let size = size(answer.cache_bytes());
    if let Some(reach) = answer.reach.filter(|reach| reach.is_at_limit) {
        return Some(format!(
            "no size is forecast to reach {goal}. The forecast ends with {best} at {size}, {}",
            limit_of(reach)
        ));
    }
    let rest = match target.metric {
        Metric::Requests => "first requests (and any revalidations)",
        Metric::Bytes => "what first requests fetch",
    };
    let mut text = format!(
        "no size reaches {goal}. The ceiling is {best}, from {size} up: the rest is {rest}"
    );
    text += if group.spec() == LRU {
        if answer.reach.is_some() {
            ", which are not forecast to become fewer"
        } else {
            ", which no cache that starts with these logs can serve"
        }
    } else {
        ", and what this model refuses or lets expire"
    };
    if group.fleet.curves().iter().all(|curve| curve.is_of_descriptor()) {
        text += ", or, if concat made this, reuse beyond its --cmax";
    }
    Some(text)
}

#[cfg(test)]
mod tests {
    use fd_core::curve::{HitTarget, MissCurve};

    use super::*;
    use crate::cache::Cache;

    /// Of 100 requests of 1 MiB, so many are reuses at this distance in MiB.
    fn cache(name: &str, mib: u64, reuses: u64) -> Cache {
        let text = format!(
            "# 100 {} 60 0 50 {}\n0 {mib} 1 {reuses} {} 0 0\n",
            100 << 20,
            1_u64 << 40,
            reuses << 20
        );
        Cache::of_lru(name, Stream::Served, MissCurve::of_descriptor(&text.parse().unwrap()), None)
    }

    fn subject() -> Subject {
        Subject { caches: vec![cache("a", 8, 60), cache("b", 32, 20)], ..Subject::default() }
    }

    #[test]
    fn each_descriptor_answers_in_the_order_asked_and_then_the_fleet() {
        let rows = answer(&subject(), &Question::At(vec![32 << 20, 8 << 20]));
        let ratios: Vec<_> = rows
            .iter()
            .map(|row| (row.descriptor.as_str(), row.whole.answer.hit_ratio()))
            .collect();
        let expected =
            [("a", 0.6), ("a", 0.6), ("b", 0.2), ("b", 0.0), ("(fleet)", 0.4), ("(fleet)", 0.3)];
        assert_eq!(ratios, expected);
    }

    #[test]
    fn a_target_out_of_reach_has_no_size_but_the_ceiling() {
        let rows = answer(&subject(), &Question::Reach(vec![HitTarget::of_requests(0.5)]));
        let sizes: Vec<_> = rows.iter().map(|row| row.whole.answer.needed_bytes()).collect();
        assert_eq!(sizes, [Some(8 << 20), None, None]);
        assert!(rows[1].whole.shortfall.as_ref().unwrap().contains("The ceiling is 20.0%"));
    }

    #[test]
    fn files_that_were_left_out_are_in_every_row() {
        let rows = answer(&Subject { files_left_out: 2, ..subject() }, &Question::UsefulSizes);
        assert!(!rows.is_empty() && rows.iter().all(|row| row.files_left_out == Some(2)));
    }
}
