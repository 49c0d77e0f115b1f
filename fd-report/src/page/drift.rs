//! Runs of one time after another, such as a folder of nights: how the same question's answer moves.

use std::collections::{BTreeSet, HashMap};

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
use crate::note::Note;
use crate::sentences::{needs, share};
use crate::subject::Subject;
use crate::table::{Cell, Rows};
use crate::units::{clock, counted, period, size};

const GIB: f64 = (1 << 30) as f64;
/// These are expected to differ from one night to the next.
const NIGHTLY_SETTINGS: [&str; 4] = ["input", "warm-from", "start-time", "end-time"];
/// A run is compared with the others only if its answers are of this share of their time.
const LEAST_SHARE_OF_TIME: f64 = 0.9;
const SHORT_RUNS: &str = "A run that is marked “only” has figures for fewer hours than the others, as when its caches \
                          began empty after a missed night. It cannot be compared, and is left out of the charts.";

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

impl Reading<'_> {
    /// The time that its answers are of.
    fn seconds(&self) -> u64 {
        self.at_storage.seconds
    }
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

fn are_alike((_, one): &Night<'_>, (_, other): &Night<'_>) -> bool {
    one.spec() == other.spec() && !names(one).is_disjoint(&names(other))
}

fn names<'a>(group: &Group<'a>) -> BTreeSet<&'a str> {
    group.caches.iter().map(|cache| cache.name.as_str()).collect()
}

/// Gives what some of the sets have, and others have not.
fn not_in_all<T: Ord + Clone>(sets: &[BTreeSet<T>]) -> BTreeSet<T> {
    let is_in_all = |item: &&T| sets.iter().all(|set| set.contains(item));
    sets.iter().flatten().filter(|item| !is_in_all(item)).cloned().collect()
}

/// A caution, if the runs were not all computed alike.
fn other_settings(nights: &[Night<'_>]) -> Option<Note> {
    let settings = |(subject, _): &Night<'_>| {
        let changed = subject.manifest.iter().flat_map(|run| run.spec.changed());
        changed.map(|(setting, texts)| (setting.name, texts)).collect()
    };
    let differing = not_in_all(&nights.iter().map(settings).collect_vec());
    let names = differing.iter().map(|(name, _)| name.as_str()).dedup();
    let flags = names.filter(|name| !NIGHTLY_SETTINGS.contains(name)).join(", --");
    (!flags.is_empty()).then(|| {
        Note::new(
            "The runs were computed with different settings, so a change need not be the traffic's.",
            format!("They differ in --{flags}."),
        )
    })
}

/// A caution, if the runs do not all have the same caches.
fn other_caches(nights: &[Night<'_>], leading: &str) -> Option<Note> {
    let differing = not_in_all(&nights.iter().map(|(_, group)| names(group)).collect_vec());
    let example = differing.first()?;
    Some(Note::from(format!(
        "Some runs lack {} that others have, such as “{example}”. A cache that “{leading}” lacks gets no storage, \
         which lowers the other runs' hit ratios.",
        counted(differing.len(), "cache")
    )))
}

/// Each run is asked what the first one's storage would serve, and what it needs for the goal.
pub(super) fn section(nights: &[Night<'_>], goal: &Goal) -> Option<Section> {
    let (leading, its_caches) = nights.first()?;
    let storage_for_goal = its_caches.fleet.reaching(goal.target);
    // Disks do not move between sites overnight, so each cache keeps its size.
    let its_names = its_caches.caches.iter().map(|cache| &cache.name);
    let size_by_name: HashMap<_, _> = its_names.zip(&storage_for_goal.sizes).collect();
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
    let usual_seconds = readings.iter().map(Reading::seconds).sorted().nth(readings.len() / 2)?;
    let is_short = |reading: &Reading<'_>| {
        (reading.seconds() as f64) < LEAST_SHARE_OF_TIME * usual_seconds as f64
    };
    let name = |reading: &Reading<'_>| match is_short(reading) {
        true => format!("{} (only {})", reading.subject.label, period(reading.seconds() as f64)),
        false => reading.subject.label.clone(),
    };
    let comparable = readings.iter().filter(|reading| !is_short(reading)).collect_vec();
    let row = |reading: &Reading<'_>| {
        vec![
            name(reading).into(),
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
    let ratios = over_time(&comparable, |reading| {
        Some((reading.at_storage.ratio(metric), ratio(&reading.at_storage, metric).text))
    });
    let needed = over_time(&comparable, |reading| {
        reading.for_goal.needed_bytes().map(|bytes| (bytes as f64 / GIB, size(bytes)))
    });
    // The legend gives the time of its first answer.
    let longest_first = readings.iter().sorted_by_key(|reading| is_short(reading));
    let answers = longest_first.flat_map(|reading| [&reading.at_storage, &reading.for_goal]);
    let answers = answers.collect_vec();
    let cautions = [
        (comparable.len() < readings.len()).then(|| SHORT_RUNS.into()),
        other_settings(nights),
        other_caches(nights, &leading.label),
    ];
    let same_storage = format!(
        "Each cache keeps the size that was found for “{}” to serve {goal} with no parent, {} in all.",
        leading.label,
        size(storage_for_goal.cache_bytes()),
    );
    let change = match comparable[..] {
        [first, .., last] => Some(change(first, last, goal)),
        _ => None,
    };
    Some(Section {
        title: "Drift over time".into(),
        paragraphs: [same_storage].into_iter().chain(change).collect(),
        table: Some(Rows::new(&headings, readings.iter().rev().map(row))),
        charts: vec![
            Chart::by_time("Served by the same storage", ".0%", "", ratios),
            Chart::by_time("Storage needed", ",~r", " GiB", needed),
        ],
        notes: cautions.into_iter().flatten().chain(legend(&answers)).collect(),
        ..Section::default()
    })
}

fn change(first: &Reading<'_>, last: &Reading<'_>, goal: &Goal) -> String {
    let [earliest, latest] = [first, last].map(|reading| &reading.subject.label);
    format!(
        "That storage serves {} in “{earliest}”, and {} in “{latest}”. To serve {goal}, “{earliest}” {}, and “{latest}” {}.",
        share(&first.at_storage, goal.target.metric),
        share(&last.at_storage, goal.target.metric),
        needs(&first.for_goal),
        needs(&last.for_goal),
    )
}

/// `figure` gives a run's value, and that in words.
fn over_time(
    readings: &[&Reading<'_>],
    figure: impl Fn(&Reading<'_>) -> Option<(f64, String)>,
) -> ChartLine {
    let point = |reading: &&Reading<'_>| {
        let (value, text) = figure(reading)?;
        let start = reading.subject.logs_start();
        Some((start as f64 * 1000.0, value, format!("{text} from {}", clock(start))))
    };
    ChartLine { name: "Run".into(), points: readings.iter().filter_map(point).collect() }
}
