//! What the logs themselves say: traffic over time, observed hits, and what the run read.

use std::collections::BTreeMap;

use fd_core::exact::TRAFFIC_PERIOD_SECONDS as PERIOD;
use fd_core::sizing::{Metric, ratio_kept};
use fd_run::Stream;
use fd_settings::Settings;
use itertools::Itertools;

use super::charts::{Chart, Series};
use super::section::Section;
use crate::fleet::Fleet;
use crate::sharing::{Sharing, total};
use crate::subject::Subject;
use crate::table::Rows;
use crate::units::{bit_rate, clock, count, counted, percent, period, size};

const HOUR: u64 = 3600;
const MIN_PERIODS: u64 = 10;
const MAX_LISTED: usize = 10;

pub(super) fn label(subject: &Subject, fleet: &Fleet<'_>) -> String {
    format!("{}{}", subject.label, if fleet.stream() == Stream::Miss { " (misses)" } else { "" })
}

/// Requests and bytes, by the start of each period that has any.
fn periods(fleet: &Fleet<'_>) -> BTreeMap<u64, (f64, f64)> {
    let mut sums: BTreeMap<u64, (f64, f64)> = BTreeMap::new();
    for period in fleet.caches().iter().flat_map(|cache| &cache.traffic) {
        let (requests, bytes) = sums.entry(period.start).or_default();
        *requests += period.requests as f64;
        *bytes += period.bytes as f64;
    }
    sums
}

pub(super) fn traffic(fleet: &Fleet<'_>) -> Option<Section> {
    // In a short log, most periods of five minutes are partly empty, and their rates would be too low.
    if fleet.demand().seconds < MIN_PERIODS * PERIOD {
        return None;
    }
    let mut periods = periods(fleet);
    let gaps = periods.keys().tuple_windows().filter(|(before, after)| *after - *before > PERIOD);
    // The line falls to zero at both ends of a gap.
    let ends = gaps.flat_map(|(before, after)| [before + PERIOD, after - PERIOD]).collect_vec();
    periods.extend(ends.into_iter().map(|start| (start, (0.0, 0.0))));
    let point = |(start, (requests, bytes)): (&u64, &(f64, f64))| {
        let rate = bytes * 8.0 / PERIOD as f64;
        (
            *start as f64 * 1000.0,
            rate,
            format!(
                "{} and {:.1} requests/s at {}",
                bit_rate(rate),
                requests / PERIOD as f64,
                clock(*start)
            ),
        )
    };
    let points = periods.iter().map(point).collect_vec();
    let (time, rate, text) = points.iter().max_by(|a, b| a.1.total_cmp(&b.1))?.clone();
    let lines = vec![Series { name: "Sent".into(), points }];
    let peak = Some((time, rate, format!("Peak: {}", bit_rate(rate))));
    Some(Section {
        title: "Traffic over time".into(),
        paragraphs: vec![format!(
            "This is what clients were sent, not the origin's load. The busiest five minutes had {text} UTC."
        )],
        charts: vec![Chart {
            title: "Sent, by five minutes (UTC)",
            size_marks: None,
            y_format: "~s",
            y_suffix: "bit/s",
            lines,
            peak,
        }],
        ..Section::default()
    })
}

pub(super) fn observed(fleets: &[(&Subject, Fleet<'_>)]) -> Option<Section> {
    let mut rows = Vec::new();
    for (subject, fleet) in fleets.iter().filter(|(_, fleet)| fleet.stream() == Stream::Served) {
        let seen = fleet.caches().iter().filter_map(|cache| cache.observed).collect_vec();
        let sum = |number: fn(&fd_core::exact::Observed) -> u64| {
            seen.iter().map(|one| number(one) as f64).sum::<f64>()
        };
        let requests = sum(|one| one.requests);
        if requests == 0.0 {
            continue;
        }
        let by_bytes = ratio_kept(sum(|one| one.origin_bytes), sum(|one| one.bytes));
        for (metric, name, ratio) in [
            (Metric::Requests, "requests", sum(|one| one.hits) / requests),
            (Metric::Bytes, "bytes", by_bytes),
        ] {
            let matching =
                Sharing::new(fleet, metric).least_for(ratio).map(|sizes| size(total(&sizes)));
            rows.push(vec![
                format!("{}, by {name}", subject.label),
                percent(ratio),
                matching.unwrap_or_else(|| "none; the real cache may have started warm".into()),
                percent(requests / fleet.demand().requests),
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
    rows.extend(
        run.unreadable.iter().map(|(file, cause)| row("File left out", format!("{file}: {cause}"))),
    );
    rows.push(row(
        "Hours with no logs",
        subject.fleets().first().map(silences).unwrap_or_default(),
    ));
    for (setting, texts) in run.spec.changed() {
        rows.push(row(&format!("--{}", setting.name), texts.join(" ")));
    }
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
        title: format!("How {} was computed", subject.label),
        table,
        ..Section::default()
    })
}

/// The spans of an hour or more in which nothing was logged.
fn silences(fleet: &Fleet<'_>) -> String {
    let gaps =
        periods(fleet).into_keys().tuple_windows().map(|(before, after)| (before + PERIOD, after));
    let gaps = gaps.filter(|(from, to)| to - from >= HOUR).collect_vec();
    let describe = |(from, to): &(u64, u64)| {
        format!("{} to {} UTC ({})", clock(*from), clock(*to), period((to - from) as f64))
    };
    let listed = gaps.iter().take(MAX_LISTED).map(describe).join("; ");
    match gaps.len() {
        0 => "none".into(),
        1..=MAX_LISTED => listed,
        all => format!("{listed}; and {} more", all - MAX_LISTED),
    }
}
