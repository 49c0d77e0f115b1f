//! The lines that answer a question about a subject.

use fd_core::sizing::{Answer, Basis, Metric};
use fd_store::manifest::Stream;
use serde::Serialize;

use crate::fleet::Fleet;
use crate::units::{percent, size};
use crate::{Cache, Subject};

#[derive(Clone, Debug)]
pub enum Question {
    /// These sizes, for each cache.
    At(Vec<u64>),
    /// The smallest size that reaches each ratio.
    Reach(Metric, Vec<f64>),
    UsefulSizes,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Line {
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
    /// More than 1 in the fleet's line.
    pub caches: usize,
    /// Of the whole run.
    pub sites: Option<usize>,
    pub servers: Option<usize>,
    pub note: Option<String>,
}

/// Each descriptor's lines in the order asked, then the fleet's.
pub fn answer(subject: &Subject, question: &Question) -> Vec<Line> {
    let fleets = subject.fleets();
    let question = match (question, fleets.first()) {
        (Question::UsefulSizes, Some(fleet)) => &Question::At(fleet.useful_sizes()),
        _ => question,
    };
    let each = subject.caches.iter().map(|cache| Fleet(vec![cache]));
    let all = each.chain(fleets.into_iter().filter(|fleet| fleet.0.len() > 1));
    let count = |number: usize| Some(number).filter(|number| *number > 0);
    let (sites, servers) = subject
        .manifest
        .as_ref()
        .map_or((None, None), |run| (count(run.sites), count(run.servers)));
    all.flat_map(|fleet| lines(&fleet, question))
        .map(|line| Line { sites, servers, ..line })
        .collect()
}

pub(crate) fn lines(fleet: &Fleet<'_>, question: &Question) -> Vec<Line> {
    match question {
        Question::At(sizes) => sizes.iter().map(|size| line(fleet, &fleet.at(*size))).collect(),
        Question::Reach(metric, ratios) => {
            ratios.iter().map(|ratio| reach(fleet, *metric, *ratio)).collect()
        }
        Question::UsefulSizes => lines(fleet, &Question::At(fleet.useful_sizes())),
    }
}

fn line(fleet: &Fleet<'_>, answer: &Answer) -> Line {
    let duration = Some(fleet.duration()).filter(|seconds| *seconds > 0);
    Line {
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
        caches: fleet.0.len(),
        sites: None,
        servers: None,
        note: None,
    }
}

/// A cache that cannot reach the target gets the size at which it does its best.
fn reach(fleet: &Fleet<'_>, metric: Metric, target: f64) -> Line {
    let enough = |cache: &Cache| cache.sizing.smallest_for(metric, target);
    let short = fleet.0.iter().filter(|cache| enough(cache).is_none()).count();
    let answer = fleet.sized(|cache| enough(cache).unwrap_or(cache.sizing.saturation()));
    let is_reached = short == 0 || answer.ratio(metric) >= target;
    let (goal, best) = (percent(target), percent(answer.ratio(metric)));
    let note = match (short, fleet.0.len()) {
        (0, _) => None,
        (_, 1) => Some(format!(
            "no size reaches {goal}. The ceiling is {best}, from {} up: the rest is {}, which no cache can serve{}",
            size(answer.cache_bytes),
            if metric == Metric::Bytes {
                "what first requests fetch"
            } else {
                "first requests (and any revalidations)"
            },
            if answer.basis == Basis::Estimated {
                ", or, if concat made this, reuse beyond its --cmax"
            } else {
                ""
            }
        )),
        (_, all) => Some(format!(
            "{short} of its {all} caches cannot reach {goal}, because of first requests. With those at their \
             ceilings it takes {}, and gives {best}",
            size(answer.cache_bytes)
        )),
    };
    Line {
        cache_bytes: is_reached.then_some(answer.cache_bytes),
        target: Some(target),
        note,
        ..line(fleet, &answer)
    }
}
