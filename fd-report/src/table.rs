//! Answers as a table, with the notes that go under it.

use comfy_table::{CellAlignment, Table, presets};
use fd_core::sizing::Basis;

use crate::units::{bit_rate, percent, period, size};
use crate::{Line, Subject};

const MOST_NOTES_ON_LINES: usize = 5;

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
        Basis::Sampled => "estimate (sample)",
        Basis::Estimated => "estimate",
    }
}

pub(crate) fn cells(line: &Line) -> [String; 7] {
    let origin = size(line.origin_bytes);
    [
        line.descriptor.clone(),
        line.cache_bytes.map_or("out of reach".into(), size),
        percent(line.hit_ratio),
        percent(line.byte_hit_ratio),
        line.origin_bits_per_second
            .map_or(origin.clone(), |rate| format!("{origin}, {}", bit_rate(rate))),
        if line.log_fills_cache {
            line.cache_age_seconds.map_or("-".into(), period)
        } else {
            "never full".into()
        },
        basis(line.basis).into(),
    ]
}

/// What the words in these lines mean.
pub(crate) fn legend(lines: &[Line]) -> Vec<String> {
    let has = |basis| lines.iter().any(|line| line.basis == basis);
    let notes = [
        (
            lines.iter().any(|line| line.caches > 1),
            "(fleet): all the descriptors together; its size is the sum of theirs.",
        ),
        (
            lines.iter().any(|line| !line.log_fills_cache),
            "never full: the log is too short to fill a cache this large. A longer log would show a higher hit ratio.",
        ),
        (
            has(Basis::Interpolated),
            "interpolated: between two exact sizes that are at most 1.6% apart.",
        ),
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

pub fn text(subject: &Subject, lines: &[Line]) -> String {
    let mut table = table(&HEADINGS, lines.iter().map(|line| cells(line).into()));
    table
        .column_iter_mut()
        .skip(1)
        .take(5)
        .for_each(|column| column.set_cell_alignment(CellAlignment::Right));
    let on_lines = lines
        .iter()
        .filter_map(|line| Some(format!("{:?}: {}.", line.descriptor, line.note.as_ref()?)));
    let mut notes: Vec<_> = on_lines.rev().take(MOST_NOTES_ON_LINES).collect();
    notes.reverse();
    notes.extend(legend(lines));
    notes.extend(subject.cautions());
    format!("{}\n\n{}\n", table.trim_fmt(), notes.join("\n"))
}
