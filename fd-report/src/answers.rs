//! The rows that answer a question about a subject.

use std::collections::HashMap;

use fd_core::sizing::{Answer, Basis, Metric};
use fd_run::Stream;
use itertools::Itertools;
use serde::Serialize;

use crate::fleet::Fleet;
use crate::question::Question;
use crate::sharing::{Sharing, total};
use crate::subject::Subject;
use crate::units::{percent, size};

/// Why a byte hit ratio can be below 0. It ends with no full stop, as a row's note does.
pub const NEGATIVE_BYTES: &str = "a byte hit ratio is below 0 where the origin sends more than clients get: \
     a miss fetches the whole object, even for a request that takes only a part of it";

/// A row of `size`, and an object of its JSON.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct AnswerRow {
    pub descriptor: String,
    /// The model's spec.
    pub cache: String,
    /// Of every counted request.
    #[serde(flatten)]
    pub whole: Figures,
    pub stream: Stream,
    /// More than 1 in the fleet's row.
    pub caches: usize,
    /// Of the whole run.
    pub sites: Option<usize>,
    pub servers: Option<usize>,
    /// How many damaged logs the run did not read, if any.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub files_left_out: Option<usize>,
    /// The answer to the same question for the warm part, if that has requests and is known.
    pub warm: Option<WarmFigures>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Figures {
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
    pub note: Option<String>,
    /// Of an estimate, where something is known of its error.
    pub hit_ratio_interval: Option<[f64; 2]>,
    pub byte_hit_ratio_interval: Option<[f64; 2]>,
    /// Of the size for a target. It has no upper end if no size is sure to reach that.
    pub cache_bytes_interval: Option<(u64, Option<u64>)>,
    /// In a fleet's row, each cache's size if all are equal: the one asked for, or the least for the target.
    pub each_bytes: Option<u64>,
    /// In a cache's row for a target, its part of the fleet's `cache_bytes`.
    pub in_fleet_bytes: Option<u64>,
    /// One for each cache.
    #[serde(skip)]
    pub(crate) sizes: Vec<u64>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct WarmFigures {
    #[serde(flatten)]
    pub figures: Figures,
    /// The Unix second at which the warm part begins.
    pub start: u64,
    /// Whether the cache had not yet filled by then. In a fleet, those with most of its requests.
    pub still_filling: bool,
    pub origin_peak_bits_per_second: f64,
    pub origin_p95_bits_per_second: f64,
    /// The length of the periods that those two are taken over.
    pub origin_period_seconds: u64,
    /// Whether some class has so few requests that its periods are longer than the log's.
    pub origin_load_smoothed: bool,
    pub origin_load_exact: bool,
}

/// Each descriptor's rows, then the fleet's. They go by model, and then in the order asked.
pub fn answer(subject: &Subject, question: &Question) -> Vec<AnswerRow> {
    let fleets = subject.fleets();
    // All descriptors and models get the same sizes, so that their rows can be compared.
    let of_mixes = || Fleet::new(subject.caches.iter().collect());
    let question = match (question, fleets.first().cloned().or_else(of_mixes)) {
        (Question::UsefulSizes, Some(fleet)) => &Question::At(subject.usual_sizes(&fleet)),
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
    let rows_of = |fleet: &Fleet<'_>| {
        fleet.each_model().flat_map(|model| rows(&model, question)).collect_vec()
    };
    let mut of_caches =
        subject.caches.iter().map(|cache| rows_of(&Fleet::of_one(cache))).collect_vec();
    let places: HashMap<_, _> = subject.caches.iter().map(|cache| &cache.name).zip(0..).collect();
    let mut of_fleets = Vec::new();
    for fleet in fleets.iter().filter(|fleet| fleet.has_several()) {
        let totals = rows_of(fleet);
        for (member, cache) in fleet.caches().iter().enumerate() {
            let own: &mut Vec<AnswerRow> = &mut of_caches[places[&cache.name]];
            own.iter_mut().zip(&totals).for_each(|(row, total)| row.note_part_of(total, member));
        }
        of_fleets.extend(totals);
    }
    of_caches.into_iter().flatten().chain(of_fleets).map(with_run).collect()
}

impl AnswerRow {
    /// `member` is its cache's place in the fleet.
    fn note_part_of(&mut self, fleet: &Self, member: usize) {
        let part =
            |total: &Figures| total.target.and(total.cache_bytes).map(|_| total.sizes[member]);
        self.whole.in_fleet_bytes = part(&fleet.whole);
        if let Some((warm, total)) = self.warm.as_mut().zip(fleet.warm.as_ref()) {
            warm.figures.in_fleet_bytes = part(&total.figures);
        }
    }
}

/// One of a question's items.
#[derive(Clone, Copy, Debug)]
enum Asked {
    At(u64),
    Reach(Metric, f64),
}

pub(crate) fn rows(fleet: &Fleet<'_>, question: &Question) -> Vec<AnswerRow> {
    let asked = match question {
        Question::At(sizes) => sizes.iter().copied().map(Asked::At).collect_vec(),
        Question::Reach(metric, ratios) => {
            ratios.iter().map(|ratio| Asked::Reach(*metric, *ratio)).collect()
        }
        Question::UsefulSizes => fleet.useful_sizes().into_iter().map(Asked::At).collect(),
    };
    let warm = fleet.warm();
    let row = |asked| AnswerRow {
        descriptor: fleet.name(),
        cache: fleet.spec().into(),
        whole: figures(fleet, asked),
        stream: fleet.stream(),
        caches: fleet.caches().len(),
        sites: None,
        servers: None,
        files_left_out: None,
        warm: warm.as_ref().and_then(|warm| warm_figures(warm, asked)),
    };
    asked.into_iter().map(row).collect()
}

fn warm_figures(fleet: &Fleet<'_>, asked: Asked) -> Option<WarmFigures> {
    let figures = figures(fleet, asked);
    let load = fleet.load(&figures.sizes)?;
    Some(WarmFigures {
        start: fleet.window()?.from,
        still_filling: fleet.is_still_filling(&figures.sizes),
        origin_peak_bits_per_second: load.peak_bits_per_second,
        origin_p95_bits_per_second: load.p95_bits_per_second,
        origin_period_seconds: load.period_seconds,
        origin_load_smoothed: load.is_smoothed,
        origin_load_exact: load.is_exact(),
        figures,
    })
}

fn figures(fleet: &Fleet<'_>, asked: Asked) -> Figures {
    let mut figures = match asked {
        Asked::At(each) => Figures {
            each_bytes: fleet.has_several().then_some(each),
            ..sized(fleet, &fleet.sizes(|_| each))
        },
        Asked::Reach(metric, target) => reaching(fleet, metric, target),
    };
    if figures.byte_hit_ratio < 0.0 {
        let earlier = figures.note.take();
        figures.note = Some(earlier.into_iter().chain([NEGATIVE_BYTES.into()]).join("; "));
    }
    figures
}

/// A fleet that cannot reach the target gets the sizes at which it does its best.
fn reaching(fleet: &Fleet<'_>, metric: Metric, target: f64) -> Figures {
    let sharing = Sharing::new(fleet, metric);
    let sizes = sharing.nearest_to(target);
    let answer = fleet.sized(&sizes);
    let mut figures = Figures { target: Some(target), ..sized(fleet, &sizes) };
    if fleet.has_several() {
        figures.each_bytes = fleet.smallest_for(metric, target);
        // Near these sizes, the curve may be higher or lower by about as much as it may be at them.
        let interval = if metric == Metric::Requests {
            figures.hit_ratio_interval
        } else {
            figures.byte_hit_ratio_interval
        };
        let size_if = |ratio: f64| {
            sharing.least_for(target + answer.ratio(metric) - ratio).map(|sizes| total(&sizes))
        };
        figures.cache_bytes_interval =
            interval.and_then(|[low, high]| Some((size_if(high)?, size_if(low))));
    } else {
        figures.cache_bytes_interval =
            fleet.forecasts().find_map(|only| only.size_bounds(metric, target));
    }
    if !answer.reaches(metric, target) {
        figures.cache_bytes = None;
        figures.note = Some(shortfall(fleet, &answer, metric, target));
    }
    figures
}

/// `sizes` has one for each cache.
fn sized(fleet: &Fleet<'_>, sizes: &[u64]) -> Figures {
    let answer = fleet.sized(sizes);
    let duration = Some(fleet.demand().seconds).filter(|seconds| *seconds > 0);
    let intervals = fleet.intervals(sizes);
    Figures {
        cache_bytes: Some(answer.cache_bytes),
        hit_ratio: answer.hit_ratio,
        byte_hit_ratio: answer.byte_hit_ratio,
        exact: answer.basis.is_exact(),
        basis: answer.basis,
        target: None,
        origin_requests: answer.origin_requests.round() as u64,
        origin_bytes: answer.origin_bytes.round() as u64,
        origin_bits_per_second: duration.map(|seconds| answer.origin_bytes * 8.0 / seconds as f64),
        cache_age_seconds: answer.age_seconds,
        log_fills_cache: answer.fills,
        note: None,
        hit_ratio_interval: intervals.map(|[of_requests, _]| of_requests),
        byte_hit_ratio_interval: intervals.map(|[_, of_bytes]| of_bytes),
        cache_bytes_interval: None,
        each_bytes: None,
        in_fleet_bytes: None,
        sizes: sizes.into(),
    }
}

/// Says why the target cannot be reached, and what can.
fn shortfall(fleet: &Fleet<'_>, answer: &Answer, metric: Metric, target: f64) -> String {
    let goal = percent(target);
    let best = percent(answer.ratio(metric));
    let size = size(answer.cache_bytes);
    let rest = match metric {
        Metric::Requests => "first requests (and any revalidations)",
        Metric::Bytes => "what first requests fetch",
    };
    let mut text = format!(
        "no size reaches {goal}. The ceiling is {best}, from {size} up: the rest is {rest}"
    );
    text += if fleet.spec() != fd_run::LRU {
        ", and what this model refuses or lets expire"
    } else {
        ", which no cache can serve"
    };
    if answer.basis == Basis::Estimated
        && fleet.forecasts().all(|forecast| forecast.stack().is_some())
    {
        text += ", or, if concat made this, reuse beyond its --cmax";
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cache::Cache;

    fn subject() -> Subject {
        let caches =
            vec![Cache::with_reuses("a", &[(8, 60)]), Cache::with_reuses("b", &[(32, 20)])];
        Subject { caches, ..Subject::default() }
    }

    #[test]
    fn each_descriptor_answers_in_the_order_asked_and_then_the_fleet() {
        let rows = answer(&subject(), &Question::At(vec![32 << 20, 8 << 20]));
        let ratios: Vec<_> =
            rows.iter().map(|row| (row.descriptor.as_str(), row.whole.hit_ratio)).collect();
        let expected =
            [("a", 0.6), ("a", 0.6), ("b", 0.2), ("b", 0.0), ("(fleet)", 0.4), ("(fleet)", 0.3)];
        assert_eq!(ratios, expected);
    }

    #[test]
    fn a_target_out_of_reach_has_no_size_but_the_ceiling() {
        let rows = answer(&subject(), &Question::Reach(Metric::Requests, vec![0.5]));
        let sizes: Vec<_> = rows.iter().map(|row| row.whole.cache_bytes).collect();
        assert_eq!(sizes, [Some(8 << 20), None, None]);
        assert!(rows[1].whole.note.as_ref().unwrap().contains("The ceiling is 20.0%"));
    }

    #[test]
    fn files_that_were_left_out_are_in_every_row() {
        let rows = answer(&Subject { files_left_out: 2, ..subject() }, &Question::UsefulSizes);
        assert!(!rows.is_empty() && rows.iter().all(|row| row.files_left_out == Some(2)));
    }
}
