//! The rows that answer a question about a subject.

use fd_core::sizing::{Answer, Basis, Metric};
use fd_run::Stream;
use serde::Serialize;

use crate::cache::Cache;
use crate::fleet::Fleet;
use crate::subject::Subject;
use crate::units::{percent, size};

#[derive(Clone, Debug)]
pub enum Question {
    /// These sizes, for each cache.
    At(Vec<u64>),
    /// The smallest size that reaches each ratio.
    Reach(Metric, Vec<f64>),
    UsefulSizes,
}

/// A row of `size`, and an object of its JSON.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct AnswerRow {
    pub descriptor: String,
    /// `None` if no size reaches the target; the other numbers are then the ceiling's.
    pub cache_bytes: Option<u64>,
    pub hit_ratio: f64,
    pub byte_hit_ratio: f64,
    pub exact: bool,
    pub basis: Basis,
    pub target: Option<f64>,
    pub origin_requests: u64,
    pub origin_bytes: u64,
    pub origin_bits_per_second: Option<f64>,
    pub cache_age_seconds: Option<f64>,
    pub log_fills_cache: bool,
    pub stream: Stream,
    /// More than 1 in the fleet's row.
    pub caches: usize,
    /// Of the whole run.
    pub sites: Option<usize>,
    pub servers: Option<usize>,
    pub note: Option<String>,
    /// How many damaged logs the run did not read, if any.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub files_left_out: Option<usize>,
}

/// Each descriptor's rows in the order asked, then the fleet's.
pub fn answer(subject: &Subject, question: &Question) -> Vec<AnswerRow> {
    let fleets = subject.fleets();
    // All descriptors get the same sizes, so that their rows can be compared.
    let question = match (question, fleets.first()) {
        (Question::UsefulSizes, Some(fleet)) => &Question::At(fleet.useful_sizes()),
        (Question::UsefulSizes, None) | (Question::At(_) | Question::Reach(..), _) => question,
    };
    let if_any = |count: usize| (count > 0).then_some(count);
    let run = subject.manifest.as_ref();
    let with_run = |row| AnswerRow {
        sites: run.and_then(|run| if_any(run.sites)),
        servers: run.and_then(|run| if_any(run.servers)),
        files_left_out: if_any(subject.files_left_out),
        ..row
    };
    let each = subject.caches.iter().map(Fleet::of_one);
    let all = each.chain(fleets.into_iter().filter(Fleet::has_several));
    all.flat_map(|fleet| rows(&fleet, question)).map(with_run).collect()
}

pub(crate) fn rows(fleet: &Fleet<'_>, question: &Question) -> Vec<AnswerRow> {
    match question {
        Question::At(sizes) => sizes.iter().map(|size| row(fleet, &fleet.at(*size))).collect(),
        Question::Reach(metric, ratios) => {
            ratios.iter().map(|ratio| reach(fleet, *metric, *ratio)).collect()
        }
        Question::UsefulSizes => rows(fleet, &Question::At(fleet.useful_sizes())),
    }
}

fn row(fleet: &Fleet<'_>, answer: &Answer) -> AnswerRow {
    let duration = Some(fleet.duration()).filter(|seconds| *seconds > 0);
    AnswerRow {
        descriptor: fleet.name(),
        cache_bytes: Some(answer.cache_bytes),
        hit_ratio: answer.hit_ratio,
        byte_hit_ratio: answer.byte_hit_ratio,
        exact: answer.basis == Basis::Exact,
        basis: answer.basis,
        target: None,
        origin_requests: answer.origin_requests.round() as u64,
        origin_bytes: answer.origin_bytes.round() as u64,
        origin_bits_per_second: duration.map(|seconds| answer.origin_bytes * 8.0 / seconds as f64),
        cache_age_seconds: answer.age_seconds,
        log_fills_cache: answer.fills,
        stream: fleet.stream(),
        caches: fleet.caches().len(),
        sites: None,
        servers: None,
        note: None,
        files_left_out: None,
    }
}

/// A cache that cannot reach the target gets the size at which it does its best.
fn reach(fleet: &Fleet<'_>, metric: Metric, target: f64) -> AnswerRow {
    let enough = |cache: &Cache| cache.sizing.smallest_for(metric, target);
    let short = fleet.caches().iter().filter(|cache| enough(cache).is_none()).count();
    let answer = fleet.sized(|cache| enough(cache).unwrap_or(cache.sizing.saturation()));
    let is_reached = short == 0 || answer.ratio(metric) >= target;
    let caches = fleet.caches().len();
    AnswerRow {
        cache_bytes: is_reached.then_some(answer.cache_bytes),
        target: Some(target),
        note: (short > 0).then(|| shortfall(&answer, metric, target, short, caches)),
        ..row(fleet, &answer)
    }
}

/// Says why `short` of the caches cannot reach the target, and what they do reach.
fn shortfall(answer: &Answer, metric: Metric, target: f64, short: usize, caches: usize) -> String {
    let goal = percent(target);
    let best = percent(answer.ratio(metric));
    let size = size(answer.cache_bytes);
    if caches > 1 {
        return format!(
            "{short} of its {caches} caches cannot reach {goal}, because of first requests. With \
             those at their ceilings it takes {size}, and gives {best}"
        );
    }
    let rest = match metric {
        Metric::Requests => "first requests (and any revalidations)",
        Metric::Bytes => "what first requests fetch",
    };
    let mut text = format!(
        "no size reaches {goal}. The ceiling is {best}, from {size} up: the rest is {rest}, which no \
         cache can serve"
    );
    if answer.basis == Basis::Estimated {
        text += ", or, if concat made this, reuse beyond its --cmax";
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    fn subject() -> Subject {
        let caches =
            vec![Cache::with_reuses("a", &[(8, 60)]), Cache::with_reuses("b", &[(32, 20)])];
        Subject { caches, ..Subject::default() }
    }

    #[test]
    fn each_descriptor_answers_in_the_order_asked_and_then_the_fleet() {
        let rows = answer(&subject(), &Question::At(vec![32 << 20, 8 << 20]));
        let ratios: Vec<_> =
            rows.iter().map(|row| (row.descriptor.as_str(), row.hit_ratio)).collect();
        let expected =
            [("a", 0.6), ("a", 0.6), ("b", 0.2), ("b", 0.0), ("(fleet)", 0.4), ("(fleet)", 0.3)];
        assert_eq!(ratios, expected);
    }

    #[test]
    fn a_target_out_of_reach_has_no_size_but_the_ceiling() {
        let rows = answer(&subject(), &Question::Reach(Metric::Requests, vec![0.5]));
        let sizes: Vec<_> = rows.iter().map(|row| row.cache_bytes).collect();
        assert_eq!(sizes, [Some(8 << 20), None, None]);
        assert!(rows[1].note.as_ref().unwrap().contains("The ceiling is 20.0%"));
    }

    #[test]
    fn files_that_were_left_out_are_in_every_row() {
        let rows = answer(&Subject { files_left_out: 2, ..subject() }, &Question::UsefulSizes);
        assert!(!rows.is_empty() && rows.iter().all(|row| row.files_left_out == Some(2)));
    }
}
