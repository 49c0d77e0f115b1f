//! What the logs themselves say: traffic over time, observed hits, and what the run read.

use fd_core::curve::HitTarget;
use fd_core::tables::Rate;
use fd_core::traffic::{Coverage, Metric, TRAFFIC_PERIOD_SECONDS, Traffic};
use fd_run::Stream;
use fd_settings::{Settings, Value};
use fd_store::Location;
use itertools::Itertools;

use super::charts::{Chart, ChartLine};
use super::section::Section;
use crate::group::Group;
use crate::subject::Subject;
use crate::table::{Cell, Rows};
use crate::units::{bit_rate, clock, count, counted, period, size};

const MIN_PERIODS: u64 = 10;
const MAX_LISTED: usize = 10;

pub(super) fn label(subject: &Subject, group: &Group<'_>) -> String {
    format!("{}{}", subject.label, if group.stream() == Stream::Miss { " (misses)" } else { "" })
}

pub(super) fn traffic(subject: &Subject, group: &Group<'_>) -> Option<Section> {
    // In a short log, most periods of five minutes are partly empty, and their rates would be too low.
    if group.fleet.seconds() < MIN_PERIODS * TRAFFIC_PERIOD_SECONDS {
        return None;
    }
    let point = |Rate { start, requests_per_second, bits_per_second }| {
        let text = format!(
            "{} and {requests_per_second:.1} requests/s at {}",
            bit_rate(bits_per_second),
            clock(start)
        );
        (start as f64 * 1000.0, bits_per_second, text)
    };
    let points = subject.sent.get(&group.stream())?.iter().copied().map(point).collect_vec();
    let (time, rate, text) = points.iter().max_by(|a, b| a.1.total_cmp(&b.1))?.clone();
    let line = ChartLine { name: "Sent".into(), points };
    let peak = Some((time, rate, format!("Peak: {}", bit_rate(rate))));
    Some(Section {
        title: "Traffic over time".into(),
        paragraphs: vec![format!(
            "This is what clients were sent, not the origin's load. The busiest five minutes had {text} UTC."
        )],
        charts: vec![Chart {
            peak,
            ..Chart::by_time("Sent, by five minutes (UTC)", "~s", "bit/s", line)
        }],
        ..Section::default()
    })
}

pub(super) fn observed(groups: &[(&Subject, Group<'_>)]) -> Option<Section> {
    let mut rows = Vec::new();
    for (subject, group) in groups.iter().filter(|(_, group)| group.stream() == Stream::Served) {
        let judged: Traffic<f64> = group.caches.iter().map(|cache| cache.observed.demand()).sum();
        let missed = group.caches.iter().map(|cache| cache.observed.origin()).sum();
        if judged.requests == 0.0 {
            continue;
        }
        for metric in [Metric::Requests, Metric::Bytes] {
            let ratio = judged.hit_ratios(missed)[metric];
            let matching = group.fleet.least_storage(HitTarget { metric, ratio });
            rows.push(vec![
                format!("{}, by {}", subject.label, metric.noun()).into(),
                Cell::ratio(ratio),
                matching.map_or("none; the real cache may have started warm".into(), |answer| {
                    Cell::size(answer.cache_bytes())
                }),
                Cell::ratio(judged.share_of(group.fleet.demand()).requests),
            ]);
        }
    }
    let headings =
        ["Run", "Observed hit ratio", "Matching LRU size", "Requests that say hit or miss"];
    let about = "The hits that the real caches reported, and the LRU storage that would have done as well from an \
 empty start. It describes today's caches, and is no size to buy.";
    (!rows.is_empty()).then(|| Section {
        title: "What the logs observed".into(),
        paragraphs: vec![about.into()],
        table: Some(Rows::new(&headings, rows)),
        ..Section::default()
    })
}

pub(super) fn run(subject: &Subject) -> Option<Section> {
    let run = subject.manifest.as_ref()?;
    let row = |name: &str, value: String| vec![name.to_owned(), value];
    let stored: u64 = run.inputs.iter().map(|input| input.size).sum();
    let mut rows = vec![
        row("Input", format!("{}, {}", counted(run.inputs.len(), "file"), size(stored))),
        row("Lines read", count(run.lines.read)),
        row("Lines kept", count(run.lines.kept)),
        row("Lines malformed", count(run.lines.malformed)),
    ];
    rows.extend(
        run.lines
            .skipped
            .iter()
            .map(|(reason, lines)| row(&format!("Lines skipped: {reason}"), count(*lines))),
    );
    rows.push(row("Gaps in the logs", gaps(&subject.coverage)));
    rows.push(row(
        "Computed",
        format!(
            "{} UTC, by footprint {}",
            run.created.format("%Y-%m-%d %H:%M"),
            run.footprint_version
        ),
    ));
    let table = Some(Rows::new(&[], rows));
    Some(Section {
        title: format!("How “{}” was computed", subject.label),
        table,
        ..Section::default()
    })
}

/// It has the settings that repeat the run. Of a path it has only the last part, since a page is passed around.
pub(super) fn settings(subject: &Subject) -> Option<Section> {
    let run = subject.manifest.as_ref()?;
    let name_of = |path: &String| {
        path.trim_end_matches('/').rsplit('/').next().unwrap_or_default().to_owned()
    };
    let mut rows = Vec::new();
    for (setting, texts) in run.spec.changed() {
        let has_paths = [Location::PLACEHOLDER, "RUN"].contains(&setting.placeholder);
        let value = if has_paths { texts.iter().map(name_of).join(" ") } else { texts.join(" ") };
        rows.push(vec![format!("--{}", setting.name), value]);
    }
    let left_out = run.unreadable.iter().map(|(file, cause)| format!("{}: {cause}", name_of(file)));
    rows.extend(left_out.map(|file| vec!["File left out".into(), file]));
    Some(Section {
        title: format!("Settings of “{}”", subject.label),
        table: Some(Rows::new(&[], rows)),
        is_technical: true,
        ..Section::default()
    })
}

fn gaps(coverage: &Coverage) -> String {
    let gaps = coverage.gaps().collect_vec();
    let describe = |gap: &std::ops::Range<u64>| {
        format!(
            "{} to {} UTC ({})",
            clock(gap.start),
            clock(gap.end),
            period((gap.end - gap.start) as f64)
        )
    };
    let listed = gaps.iter().take(MAX_LISTED).map(describe).join("; ");
    match gaps.len() {
        0 => "none".into(),
        1..=MAX_LISTED => listed,
        all => format!("{listed}; and {} more", all - MAX_LISTED),
    }
}
