//! Runs of one time after another, such as a folder of nights: how the same question's answer moves.

use std::collections::{HashMap, HashSet};

use fd_core::curve::Answer;
use fd_core::traffic::Metric;
use fd_settings::Settings;
use itertools::Itertools;

use super::charts::{Chart, ChartLine};
use super::goal::Goal;
use super::section::Section;
use crate::cache::Cache;
use crate::cells::{peak, ratio, storage};
use crate::group::Group;
use crate::legend::{basis, legend};
use crate::sentences::{needs, share};
use crate::subject::Subject;
use crate::table::{Cell, Rows};
use crate::units::{clock, size};

const GIB: f64 = (1 << 30) as f64;
/// These choose a run's requests, and divide them among its caches.
const SELECTING_SETTINGS: [&str; 2] = ["where", "split-by"];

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

/// Whether there are several of the same caches, and each begins after the middle of the one before it.
pub(super) fn are_a_series(nights: &[Night<'_>]) -> bool {
    let [first, others @ ..] = nights else { return false };
    let times =
        nights.iter().map(|(subject, _)| subject.coverage.body()).sorted_by_key(|time| time.start);
    !others.is_empty()
        && others.iter().all(|other| are_alike(first, other))
        && times.tuple_windows().all(|(one, next)| next.start > one.start.midpoint(one.end))
}

/// Unless two runs are alike, a difference between them need not be the traffic's.
fn are_alike((one, caches): &Night<'_>, (other, other_caches): &Night<'_>) -> bool {
    let selection = |subject: &Subject| {
        let changed = subject.manifest.iter().flat_map(|run| run.spec.changed());
        let selecting =
            changed.filter(|(setting, _)| SELECTING_SETTINGS.contains(&setting.name.as_str()));
        selecting.map(|(setting, texts)| (setting.name, texts)).collect_vec()
    };
    let names: HashSet<_> = caches.caches.iter().map(|cache| &cache.name).collect();
    caches.spec() == other_caches.spec()
        && selection(one) == selection(other)
        && other_caches.caches.iter().any(|cache| names.contains(&cache.name))
}

/// Each run is asked what the first one's storage would serve, and what it needs for the goal.
pub(super) fn section(nights: &[Night<'_>], goal: &Goal) -> Option<Section> {
    let (leading, its_caches) = nights.first()?;
    let storage_for_goal = its_caches.fleet.reaching(goal.target);
    // Disks do not move between sites overnight, so each cache keeps its size.
    let names = its_caches.caches.iter().map(|cache| &cache.name);
    let size_by_name: HashMap<_, _> = names.zip(&storage_for_goal.sizes).collect();
    let readings = nights.iter().map(|(subject, group)| {
        let size_of = |cache: &&Cache| size_by_name.get(&cache.name).map_or(0, |bytes| **bytes);
        let sizes = group.caches.iter().map(size_of).collect_vec();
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
    let [earliest, latest] = [first, last].map(|reading| &reading.subject.label);
    let same_storage = format!(
        "Each cache keeps the size that it has for “{}”, {} in all. That serves {} in “{earliest}”, and {} in “{latest}”.",
        leading.label,
        size(storage_for_goal.cache_bytes()),
        share(&first.at_storage, metric),
        share(&last.at_storage, metric),
    );
    let same_goal = format!(
        "To serve {goal}, “{earliest}” {}, and “{latest}” {}.",
        needs(&first.for_goal),
        needs(&last.for_goal),
    );
    let ratios = over_time(&readings, |reading| {
        Some((reading.at_storage.ratio(metric), ratio(&reading.at_storage, metric).text))
    });
    let needed = over_time(&readings, |reading| {
        reading.for_goal.needed_bytes().map(|bytes| (bytes as f64 / GIB, size(bytes)))
    });
    let answers =
        readings.iter().flat_map(|reading| [&reading.at_storage, &reading.for_goal]).collect_vec();
    Some(Section {
        title: "Drift over time".into(),
        paragraphs: vec![same_storage, same_goal],
        table: Some(Rows::new(&headings, readings.iter().rev().map(row))),
        charts: vec![
            Chart::by_time("Served by the same storage", ".0%", "", ratios),
            Chart::by_time("Storage needed", ",~r", " GiB", needed),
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
