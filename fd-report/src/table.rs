//! Answers as tables, with the notes that go under them.

use comfy_table::{CellAlignment, Table, presets};
use itertools::Itertools;
use serde::Serialize;

use crate::answers::{AnswerRow, Figures, NEGATIVE_BYTES, WarmFigures};
use crate::legend::{basis, legend};
use crate::subject::Subject;
use crate::units::{bit_rate, clock, percent, period, size};

const MAX_NOTES_ON_ROWS: usize = 5;
const MAX_SHARES: usize = 8;

pub(crate) const HEADINGS: [&str; 6] =
    ["Cache size", "Hit ratio", "Byte hit ratio", "Origin traffic", "Cache age", "Basis"];
pub(crate) const WARM_HEADINGS: [&str; 8] = [
    "Cache size",
    "Hit ratio",
    "Byte hit ratio",
    "Origin mean",
    "p95",
    "Peak",
    "Cache age",
    "Basis",
];

/// A table, for a page or a terminal. With no headings, its cells are words.
#[derive(Debug, Serialize)]
pub(crate) struct Rows {
    pub(crate) headings: Vec<String>,
    pub(crate) rows: Vec<Vec<String>>,
}

impl Rows {
    pub(crate) fn new(headings: &[&str], rows: impl IntoIterator<Item = Vec<String>>) -> Self {
        let headings = headings.iter().map(|heading| (*heading).to_owned()).collect();
        Self { headings, rows: rows.into_iter().collect() }
    }
}

pub(crate) fn cells(row: &Figures) -> [String; 6] {
    let origin = size(row.origin_bytes);
    let size_range = match row.cache_bytes_interval {
        Some((low, Some(high))) => format!(" ({} to {})", size(low), size(high)),
        Some((low, None)) => format!(" ({} or more)", size(low)),
        None => match row.each_bytes.filter(|_| row.target.is_none()) {
            Some(each) => format!(" ({} × {})", row.sizes.len(), size(each)),
            None => String::new(),
        },
    };
    [
        row.cache_bytes.map_or("out of reach".into(), size) + &size_range,
        with_interval(row.hit_ratio, row.hit_ratio_interval),
        with_interval(row.byte_hit_ratio, row.byte_hit_ratio_interval),
        row.origin_bits_per_second
            .map_or(origin.clone(), |rate| format!("{origin}, {}", bit_rate(rate))),
        if row.log_fills_cache {
            row.cache_age_seconds.map_or("-".into(), period)
        } else {
            "never full".into()
        },
        basis(row.basis).into(),
    ]
}

/// The ends are rounded outward.
pub(crate) fn with_interval(ratio: f64, interval: Option<[f64; 2]>) -> String {
    let ends = interval.map(|[low, high]| {
        format!(" ({:.1} to {:.1})", (low * 1000.0).floor() / 10.0, (high * 1000.0).ceil() / 10.0)
    });
    percent(ratio) + &ends.unwrap_or_default()
}

pub(crate) fn warm_cells(row: &WarmFigures) -> [String; 8] {
    let [cache_size, hits, byte_hits, _, age, basis] = cells(&row.figures);
    let load = |rate| format!("{}{}", if row.origin_load_exact { "" } else { "~" }, bit_rate(rate));
    [
        cache_size,
        hits,
        byte_hits,
        row.figures.origin_bits_per_second.map_or("-".into(), bit_rate),
        load(row.origin_p95_bits_per_second),
        load(row.origin_peak_bits_per_second),
        if row.still_filling && row.figures.log_fills_cache { "still filling".into() } else { age },
        basis,
    ]
}

/// Control characters are shown, not sent to the terminal.
pub fn table(headings: &[&str], rows: impl IntoIterator<Item = Vec<String>>) -> Table {
    let printable = |cell: String| {
        cell.replace(|letter: char| letter.is_control() && letter != '\n', "\u{fffd}")
    };
    let mut table = Table::new();
    table.load_preset(presets::NOTHING).set_header(headings);
    table.add_rows(rows.into_iter().map(|row| row.into_iter().map(printable)));
    table.column_iter_mut().for_each(|column| _ = column.set_padding((0, 2)));
    table
}

pub fn text(subject: &Subject, rows: &[AnswerRow]) -> String {
    let names_models = rows.iter().any(|row| row.cache != fd_run::LRU);
    let warm = rows.iter().filter_map(|row| Some((row, row.warm.as_ref()?))).collect_vec();
    // After pre-warming, the two tables would have the same ratios.
    let shows_whole = warm.len() < rows.len() || !subject.is_all_warm;
    let whole = rows.iter().filter(|_| shows_whole).map(|row| (row, &row.whole)).collect_vec();

    let mut parts = Vec::new();
    if shows_whole {
        let cells = whole.iter().map(|(row, figures)| (*row, cells(figures)));
        let title = if warm.is_empty() { "" } else { "All counted requests:\n" };
        parts.push(format!("{title}{}", figures_table(HEADINGS, cells, names_models)));
    }
    if let Some((_, first)) = warm.first() {
        let cells = warm.iter().map(|(row, figures)| (*row, warm_cells(figures)));
        let table = figures_table(WARM_HEADINGS, cells, names_models);
        parts.push(format!("When warm, from {} UTC:\n{table}", clock(first.start)));
    }

    let mut notes = comparisons(rows);
    let whole_notes = whole.iter().map(|(row, figures)| note_on(row, figures, names_models, ""));
    let warm_notes =
        warm.iter().map(|(row, warm)| note_on(row, &warm.figures, names_models, ", when warm"));
    for of_table in [whole_notes.flatten().collect_vec(), warm_notes.flatten().collect_vec()] {
        // The last ones, since the fleet's come last.
        notes.extend(of_table.into_iter().tail(MAX_NOTES_ON_ROWS));
    }
    if rows.iter().any(|row| row.caches > 1) {
        notes.extend(fleet_notes(subject, rows));
    }
    let whole = whole.into_iter().map(|(_, figures)| figures).collect_vec();
    notes.extend(legend(&whole, &warm.into_iter().map(|(_, figures)| figures).collect_vec()));
    notes.extend(subject.cautions());
    format!("{}\n\n{}\n", parts.join("\n\n"), notes.join("\n"))
}

fn figures_table<'a, const N: usize>(
    headings: [&str; N],
    rows: impl Iterator<Item = (&'a AnswerRow, [String; N])>,
    names_models: bool,
) -> String {
    let names = if names_models { 2 } else { 1 };
    let with_names = |(row, cells): (&AnswerRow, [String; N])| {
        [row.descriptor.clone(), row.cache.clone()].into_iter().take(names).chain(cells).collect()
    };
    let mut table =
        table(&[&["Descriptor", "Cache"][..names], &headings].concat(), rows.map(with_names));
    let numbers = table.column_iter_mut().skip(names).take(N - 1);
    numbers.for_each(|column| column.set_cell_alignment(CellAlignment::Right));
    table.trim_fmt()
}

/// The legend explains a negative ratio once for all rows.
fn note_on(row: &AnswerRow, figures: &Figures, names_models: bool, when: &str) -> Option<String> {
    let note = figures.note.as_ref()?.trim_end_matches(NEGATIVE_BYTES).trim_end_matches("; ");
    let model = if names_models { format!(" as {}", row.cache) } else { String::new() };
    (!note.is_empty()).then(|| format!("{:?}{model}{when}: {note}.", row.descriptor))
}

/// What a fleet's rows are, and how each total for a target is shared out.
fn fleet_notes(subject: &Subject, rows: &[AnswerRow]) -> Vec<String> {
    let fleets = subject.fleets();
    let of_target = |row: &AnswerRow| {
        let figures = row.warm.as_ref().map_or(&row.whole, |warm| &warm.figures);
        let caches = fleets
            .iter()
            .find(|fleet| fleet.has_several() && fleet.name() == row.descriptor)?
            .caches();
        let largest = caches
            .iter()
            .zip(&figures.sizes)
            .sorted_by_key(|(_, bytes)| std::cmp::Reverse(**bytes));
        let shares = largest
            .take(MAX_SHARES)
            .map(|(cache, bytes)| format!("{:?} {}", cache.name, size(*bytes)))
            .join(", ");
        let more = if caches.len() > MAX_SHARES { ", … (--csv has all)" } else { "" };
        let equal = figures.each_bytes.map(|each| {
            format!(
                " With equal sizes it takes {} ({} × {}).",
                size(each.saturating_mul(caches.len() as u64)),
                caches.len(),
                size(each)
            )
        });
        Some(format!(
            "{} as {}, for {}{}: {} is {shares}{more}.{}{}",
            row.descriptor,
            row.cache,
            percent(figures.target?),
            if row.warm.is_some() { " when warm" } else { "" },
            size(figures.cache_bytes?),
            equal.unwrap_or_default(),
            if figures.exact {
                ""
            } else {
                " Those sizes may fall a little short; `plan --hit-ratio` replays its own."
            }
        ))
    };
    let meaning = if rows.iter().any(|row| row.whole.target.is_some()) {
        "(fleet): the least storage in all that reaches the target overall. Each other row is one cache that reaches it alone, so those do not add up to it."
    } else {
        "(fleet): all the caches together, each at that size."
    };
    [meaning.to_owned()]
        .into_iter()
        .chain(rows.iter().filter(|row| row.caches > 1).filter_map(of_target))
        .collect()
}

/// For each target, what each model needs. It is of the fleet, if there is one.
fn comparisons(rows: &[AnswerRow]) -> Vec<String> {
    let Some(first) = rows.iter().find(|row| row.caches > 1).or(rows.first()) else {
        return Vec::new();
    };
    let of_first = rows.iter().filter(|row| row.descriptor == first.descriptor).collect_vec();
    let is_warm = of_first.iter().all(|row| row.warm.is_some());
    let need = |row: &&AnswerRow| {
        let figures =
            row.warm.as_ref().filter(|_| is_warm).map_or(&row.whole, |warm| &warm.figures);
        match figures.cache_bytes {
            Some(bytes) if figures.exact => format!("{} needs {}", row.cache, size(bytes)),
            Some(bytes) => format!("{} needs about {}", row.cache, size(bytes)),
            None => format!("{} cannot", row.cache),
        }
    };
    let compare = |target: f64| {
        let needs = of_first
            .iter()
            .filter(|row| row.whole.target == Some(target))
            .map(need)
            .unique()
            .collect_vec();
        let when = if is_warm { " when warm" } else { "" };
        (needs.len() > 1)
            .then(|| format!("To reach {}{when}: {}.", percent(target), needs.join("; ")))
    };
    of_first.iter().filter_map(|row| compare(row.whole.target?)).unique().collect()
}

#[test]
fn a_name_cannot_send_control_characters_to_the_terminal() {
    let shown = table(&["Name"], [vec!["a\u{1b}[2Jb".to_owned()]]).trim_fmt();
    assert!(shown.contains("a\u{fffd}[2Jb"), "{shown}");
}
