//! Answers as a table, with the notes that go under it.

use comfy_table::{CellAlignment, Table, presets};
use fd_core::sizing::Basis;

use crate::answers::AnswerRow;
use crate::subject::Subject;
use crate::units::{bit_rate, percent, period, size};

const MAX_NOTES_ON_ROWS: usize = 5;

pub(crate) const HEADINGS: [&str; 7] = [
    "Descriptor",
    "Cache size",
    "Hit ratio",
    "Byte hit ratio",
    "Origin traffic",
    "Cache age",
    "Basis",
];

pub(crate) fn basis(basis: Basis) -> &'static str {
    match basis {
        Basis::Exact => "exact",
        Basis::Interpolated => "interpolated",
        Basis::LowerBound => "at least",
        Basis::Ranges => "estimate (ranges)",
        Basis::Partial => "partial",
        Basis::Sampled => "estimate (sample)",
        Basis::Estimated => "estimate",
    }
}

pub(crate) fn cells(row: &AnswerRow) -> [String; 7] {
    let origin = size(row.origin_bytes);
    [
        row.descriptor.clone(),
        row.cache_bytes.map_or("out of reach".into(), size),
        percent(row.hit_ratio),
        percent(row.byte_hit_ratio),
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

/// What the words in these rows mean.
pub(crate) fn legend(rows: &[AnswerRow]) -> Vec<String> {
    let has = |basis| rows.iter().any(|row| row.basis == basis);
    let notes = [
        (
            rows.iter().any(|row| !row.log_fills_cache),
            "never full: the log is too short to fill a cache this large. A longer log would show a higher hit ratio.",
        ),
        (
            has(Basis::Interpolated),
            "interpolated: between two exact sizes that are at most 1.6% apart.",
        ),
        (
            has(Basis::LowerBound),
            "at least: very many objects are larger than this cache, and one that passes them on may do better. For an exact answer, compute with --where \"size <= BYTES\".",
        ),
        (
            has(Basis::Ranges),
            "estimate (ranges): the logs do not give the whole size of some objects.",
        ),
        (has(Basis::Partial), "partial: measured, but on only the logs that could be read."),
        (
            has(Basis::Sampled),
            "estimate (sample): from a sample of the objects, with its sizes scaled up.",
        ),
        (
            has(Basis::Estimated),
            "estimate: from a descriptor's mean distances, which can be several points off a real LRU cache.",
        ),
    ];
    notes.into_iter().filter(|(applies, _)| *applies).map(|(_, note)| note.to_owned()).collect()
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
    let mut table = table(&HEADINGS, rows.iter().map(|row| cells(row).into()));
    table
        .column_iter_mut()
        .skip(1)
        .take(5)
        .for_each(|column| column.set_cell_alignment(CellAlignment::Right));
    let on_rows = rows
        .iter()
        .filter_map(|row| Some(format!("{:?}: {}.", row.descriptor, row.note.as_ref()?)));
    // The last ones, since the fleet's come last.
    let mut notes: Vec<_> = on_rows.rev().take(MAX_NOTES_ON_ROWS).collect();
    notes.reverse();
    if rows.iter().any(|row| row.caches > 1) {
        notes.push("(fleet): all the descriptors together; its size is the sum of theirs.".into());
    }
    notes.extend(legend(rows));
    notes.extend(subject.cautions());
    format!("{}\n\n{}\n", table.trim_fmt(), notes.join("\n"))
}

#[test]
fn a_name_cannot_send_control_characters_to_the_terminal() {
    let shown = table(&["Name"], [vec!["a\u{1b}[2Jb".to_owned()]]).trim_fmt();
    assert!(shown.contains("a\u{fffd}[2Jb"), "{shown}");
}
