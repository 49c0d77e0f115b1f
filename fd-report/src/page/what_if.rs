//! Mixes beside the baseline that their record has. That is estimated in the same way, so the
//! difference between them is the change alone.

use fd_core::curve::{Fleet, LRU};
use fd_core::descriptor::mix::Operation;
use fd_core::traffic::Metric;
use fd_run::{Baseline, EstimateRecord, MixRecord};
use itertools::Itertools;

use super::charts::{Chart, ChartedAnswers, MAX_LINES, compared};
use super::goal::Goal;
use super::section::Section;
use crate::cache::Cache;
use crate::cells::ratio;
use crate::group::Group;
use crate::note::Note;
use crate::sentences::{needs, share};
use crate::subject::Subject;
use crate::table::{Cell, Rows};
use crate::units::{count, percent, size};

const MAX_COLUMNS: usize = 4;
const MAX_NAMES: usize = 5;

/// A cache, and what the page calls it.
type Named<'a> = (&'a str, &'a Cache);

/// Gives one for each baseline, and one for the estimates that have none.
pub(super) fn sections(subjects: &[Subject], sizes: &[u64], goal: &Goal) -> Vec<Section> {
    let mut groups: Vec<Vec<Named<'_>>> = Vec::new();
    let mut loose = Vec::new();
    for mix in subjects.iter().flat_map(mixes_in) {
        let is_alike = |group: &&mut Vec<Named<'_>>| baseline_of(group[0].1) == baseline_of(mix.1);
        match groups.iter_mut().find(is_alike) {
            Some(group) => group.push(mix),
            None if baseline_of(mix.1).is_some() => groups.push(vec![mix]),
            None => loose.push(mix),
        }
    }
    let mut sections =
        groups.iter().filter_map(|mixes| comparison(mixes, subjects, sizes, goal)).collect_vec();
    // A lone descriptor is the page's own subject.
    if loose.len() > 1
        || (loose.len() == 1
            && subjects.iter().map(|subject| subject.caches.len()).sum::<usize>() > 1)
    {
        sections.push(Section {
            title: "Estimates".into(),
            paragraphs: vec![NO_BASELINE.into()],
            charts: charts(&loose),
            ..Section::default()
        });
    }
    sections
}

const NO_BASELINE: &str = "Nothing records a baseline for these, so they are shown as they are. A mix \
                           that is made from a run has one.";

fn baseline_of(mix: &Cache) -> Option<&Baseline> {
    mix.record.as_ref()?.baseline.as_ref()
}

/// Its descriptors that no run measured, and that are not caches of its own fleet.
fn mixes_in(subject: &Subject) -> Vec<Named<'_>> {
    let is_alone = subject.caches.len() == 1;
    let is_mix = |cache: &&Cache| !cache.in_fleet || (is_alone && subject.manifest.is_none());
    let mixes = subject.caches.iter().filter(is_mix);
    mixes
        .map(|mix| {
            (if is_alone && mix.record.is_none() { &*subject.label } else { &*mix.name }, mix)
        })
        .collect()
}

fn comparison(
    mixes: &[Named<'_>],
    subjects: &[Subject],
    sizes: &[u64],
    goal: &Goal,
) -> Option<Section> {
    let (_, first) = mixes.first()?;
    let record = first.record.as_ref()?;
    let baseline = record.baseline.as_ref()?;
    let today = first.baseline.as_deref()?;
    let all = [&[("Baseline", today)], mixes].concat();
    let sizes = match Group::new(all.iter().map(|(_, cache)| *cache).collect()) {
        Some(group) if sizes.is_empty() => group.fleet.useful_sizes(),
        Some(_) | None => sizes.into(),
    };
    let shown = &mixes[..mixes.len().min(MAX_COLUMNS)];
    let row = |at: &u64| {
        let before = warm(today).at(*at);
        let mut cells = vec![Cell::size(*at), ratio(&before, Metric::Requests)];
        for (_, mix) in shown {
            let after = warm(mix).at(*at);
            let text = format!(
                "{} ({})",
                percent(after.hit_ratio()),
                change(after.hit_ratio_over(&before))
            );
            cells.push(ratio(&after, Metric::Requests).shown_as(text));
        }
        cells
    };
    let mut headings = vec!["Cache size", "Baseline"];
    headings.extend(shown.iter().map(|(name, _)| name));

    let mut paragraphs = vec![format!(
        "The baseline is today's traffic in one cache: the {} of {}. {}. That is estimated as the changes below are, so compare them with it, and not with a measured size.",
        if baseline.classes.len() == 1 {
            "1 class".into()
        } else {
            format!("{} classes", count(baseline.classes.len() as u64))
        },
        record.runs.first().map_or("its run", |run| run
            .location
            .rsplit('/')
            .next()
            .unwrap_or_default()),
        need(today, goal)
    )];
    for (name, mix) in mixes {
        let changes = mix.record.as_ref().map_or(String::new(), |record| changes(record, baseline));
        paragraphs.push(format!("{name} {changes}. {}.", need(mix, goal)));
    }
    let mut notes =
        vec!["Estimated hit ratios of LRU when warm, forecast at the sizes that the logs do not fill, with the change in points.".to_owned()];
    if mixes.len() > MAX_COLUMNS {
        let charted = mixes.len().min(MAX_LINES - 1);
        notes.push(format!(
            "The table has the first {MAX_COLUMNS} of {}, and the charts {charted}.",
            mixes.len()
        ));
    }
    notes.extend(own_error(mixes, &baseline.estimate));
    notes.extend(measured_error(record, today, subjects, &sizes));
    Some(Section {
        title: "What if".into(),
        paragraphs,
        table: Some(Rows::new(&headings, sizes.iter().map(row))),
        charts: charts(&all),
        notes: notes.into_iter().map(Note::from).collect(),
        ..Section::default()
    })
}

fn warm(cache: &Cache) -> Fleet<'_> {
    Group::of_one(cache).to_decide_on().fleet
}

fn need(cache: &Cache, goal: &Goal) -> String {
    let answer = warm(cache).reaching(goal.target);
    let need = format!("To serve {goal}, it {}", needs(&answer));
    if answer.reaches(goal.target) {
        return need;
    }
    let best = share(&answer, goal.target.metric);
    format!("{need}; the most is {best}, at {}", size(answer.cache_bytes()))
}

/// How the mix differs from its baseline, in words.
fn changes(record: &MixRecord, baseline: &Baseline) -> String {
    let mut changes = Vec::new();
    let mut unchanged = baseline.classes.iter().collect::<std::collections::BTreeSet<_>>();
    for line in &record.lines {
        let class = &line.class;
        let mut how = Vec::new();
        if line.share != "1" && line.share != "1/1" {
            how.push(format!("{} times the objects", line.share.trim_end_matches("/1")));
        }
        match line.scale.parse::<f64>() {
            Ok(1.0) => {}
            Ok(_) => how.push(format!("{} times the requests for each object", line.scale)),
            Err(_) => how.push(format!("a mean of {}bit/s", line.scale.to_uppercase())),
        }
        let how = how.join(" and ");
        let with = if how.is_empty() { String::new() } else { format!(", with {how}") };
        if line.operation == Operation::Sub {
            changes.push(format!("takes away {class}{with}"));
        } else if !unchanged.remove(class) {
            changes.push(format!("adds {class}{with}"));
        } else if !how.is_empty() {
            changes.push(format!("gives {class} {how}"));
        }
    }
    changes.extend(unchanged.into_iter().map(|class| format!("leaves out {class}")));
    match changes.len() {
        0 => "changes nothing".into(),
        1..=MAX_NAMES => changes.join("; "),
        all => format!(
            "{}; and makes {} more changes",
            changes[..MAX_NAMES].join("; "),
            all - MAX_NAMES
        ),
    }
}

fn charts(caches: &[Named<'_>]) -> Vec<Chart> {
    let curve = |(name, cache): &Named<'_>| ChartedAnswers::of(name, &warm(cache));
    compared(&caches.iter().take(MAX_LINES).map(curve).collect_vec())
}

fn change(ratio: f64) -> String {
    if ratio.abs() < 0.0005 { "no change".into() } else { format!("{:+.1}", ratio * 100.0) }
}

/// Describes the largest error of any mix, from the size at which every mix's error is known.
fn own_error(mixes: &[Named<'_>], baseline: &EstimateRecord) -> Option<String> {
    let estimates = mixes.iter().filter_map(|(_, mix)| mix.record.as_ref()?.estimate.as_ref());
    let from = estimates.chain([baseline]).map(|estimate| estimate.0.measured_from).max()?;
    let half_width =
        |(_, mix): &Named<'_>| Group::of_one(mix).as_measured().fleet.at(from).hit_ratio_error();
    let points = 100.0 * mixes.iter().filter_map(half_width).reduce(f64::max)?;
    Some(format!(
        "The method's own error, as measured on each class: up to {points:.1} points from {} up, and unknown below.",
        size(from)
    ))
}

/// Holds the baseline against a run of the very same requests in one cache, if the page has one.
fn measured_error(
    record: &MixRecord,
    today: &Cache,
    subjects: &[Subject],
    sizes: &[u64],
) -> Option<String> {
    let source = record
        .runs
        .first()
        .filter(|_| record.baseline.as_ref().is_some_and(|baseline| baseline.is_whole_run))?;
    let is_same = |subject: &&Subject| {
        subject
            .manifest
            .as_ref()
            .is_some_and(|run| run.classes.len() == 1 && run.requests_id() == source.requests_id)
    };
    let subject = subjects.iter().find(is_same)?;
    let measured =
        subject.groups().first().filter(|group| group.spec() == LRU)?.as_measured().fleet;
    let estimated = Group::of_one(today).as_measured().fleet;
    let error =
        |size: &u64| (measured.at(*size).hit_ratio_over(&estimated.at(*size)).abs() * 100.0, *size);
    let (points, at) = sizes.iter().map(error).max_by(|a, b| a.0.total_cmp(&b.0))?;
    Some(format!(
        "At these sizes the baseline is at most {:.1} points from the run {}, which measured it; that is at {}.",
        (points * 10.0).ceil() / 10.0,
        subject.label,
        size(at)
    ))
}
