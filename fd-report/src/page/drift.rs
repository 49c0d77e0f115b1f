//! Runs of one time after another, such as a folder of nights: how the same question's answer moves.

use fd_core::curve::Answer;
use fd_core::traffic::Metric;
use itertools::Itertools;

use super::charts::{Chart, ChartLine};
use super::goal::Goal;
use super::section::Section;
use crate::cells::{peak, ratio, storage};
use crate::group::Group;
use crate::legend::{basis, legend};
use crate::subject::Subject;
use crate::table::{Cell, Rows};
use crate::units::{clock, size};

const GIB: f64 = (1 << 30) as f64;

/// A run, and the part of it that decisions rest on.
pub(super) type Night<'a> = (&'a Subject, Group<'a>);

/// One run's answers to the two questions that are asked of all.
struct Reading<'a> {
    subject: &'a Subject,
    spec: &'a str,
    /// All of the run's, where the answers are of its warm part.
    requests: f64,
    at_storage: Answer,
    for_goal: Answer,
}

/// Whether there are several, and each begins after the middle of the one before it.
pub(super) fn are_a_series(nights: &[Night<'_>]) -> bool {
    let times =
        nights.iter().map(|(subject, _)| subject.coverage.body()).sorted_by_key(|time| time.start);
    nights.len() > 1
        && times.tuple_windows().all(|(one, next)| next.start > one.start.midpoint(one.end))
}

/// Each run is asked what the first one's storage would serve, and what it needs for the goal.
pub(super) fn section(nights: &[Night<'_>], goal: &Goal) -> Option<Section> {
    let total = nights.first()?.1.fleet.reaching(goal.target).cache_bytes();
    let readings = nights.iter().map(|(subject, group)| {
        let sizes = group.fleet.shared_out(&[total], goal.target.metric).concat();
        Reading {
            subject,
            spec: group.spec(),
            requests: group.requests(),
            at_storage: group.fleet.answer(&sizes),
            for_goal: group.fleet.reaching(goal.target),
        }
    });
    let readings = readings.sorted_by_key(|reading| reading.subject.logs_start()).collect_vec();
    let metric = goal.target.metric;
    let row = |reading: &Reading<'_>| {
        vec![
            reading.subject.label.clone().into(),
            clock(reading.subject.logs_start()).into(),
            reading.spec.into(),
            Cell::count(reading.requests),
            ratio(&reading.at_storage, metric),
            peak(&reading.at_storage),
            storage(&reading.for_goal),
            basis(reading.at_storage.basis.and(reading.for_goal.basis)).into(),
        ]
    };
    let served = if metric == Metric::Bytes { "Byte hit ratio" } else { "Hit ratio" };
    let headings = [
        "Run",
        "Logs from, UTC",
        "Model",
        "Requests",
        served,
        "Origin peak",
        "Storage needed",
        "Basis",
    ];
    let (first, last) = (readings.first()?, readings.last()?);
    let summary = format!(
        "From {} to {}, what {} serves went from {} to {} of {}. The storage that is needed to serve {goal} went from {} to {}.",
        first.subject.label,
        last.subject.label,
        size(total),
        ratio(&first.at_storage, metric).text,
        ratio(&last.at_storage, metric).text,
        metric.noun(),
        storage(&first.for_goal).text,
        storage(&last.for_goal).text,
    );
    let ratios = over_time(&readings, |reading| {
        Some((reading.at_storage.ratio(metric), ratio(&reading.at_storage, metric).text))
    });
    let needs = over_time(&readings, |reading| {
        reading.for_goal.needed_bytes().map(|bytes| (bytes as f64 / GIB, size(bytes)))
    });
    let answers =
        readings.iter().flat_map(|reading| [&reading.at_storage, &reading.for_goal]).collect_vec();
    Some(Section {
        title: "Drift over time".into(),
        paragraphs: vec![summary],
        table: Some(Rows::new(&headings, readings.iter().rev().map(row))),
        charts: vec![
            Chart::by_time("Served by the same storage", ".0%", "", ratios),
            Chart::by_time("Storage needed", ",~r", " GiB", needs),
        ],
        notes: legend(&answers),
        ..Section::default()
    })
}

/// `figure` gives a run's value, and that in words.
fn over_time(
    readings: &[Reading<'_>],
    figure: impl Fn(&Reading<'_>) -> Option<(f64, String)>,
) -> ChartLine {
    let point = |reading: &Reading<'_>| {
        let (value, text) = figure(reading)?;
        let start = reading.subject.logs_start();
        Some((start as f64 * 1000.0, value, format!("{text} from {}", clock(start))))
    };
    ChartLine { name: "Run".into(), points: readings.iter().filter_map(point).collect() }
}
