//! Tables for a page or a terminal.

use comfy_table::{CellAlignment, Table, presets};
use fd_core::base::Interval;
use serde::Serialize;

use crate::units;

/// What a reader sees, and the plain number behind it, which a page sorts by and downloads.
#[derive(Clone, Debug, Default, Serialize)]
pub(crate) struct Cell {
    pub(crate) text: String,
    value: Option<f64>,
    interval: Option<Interval>,
    #[serde(skip)]
    unit: Option<&'static str>,
}

impl Cell {
    /// Its column's heading must say what it counts.
    pub(crate) fn number(value: f64, text: String) -> Self {
        Self { text, value: Some(value), ..Self::default() }
    }

    pub(crate) fn count(number: f64) -> Self {
        Self::number(number.round(), units::count(number.round() as u64))
    }

    pub(crate) fn money(amount: f64) -> Self {
        Self::number(amount, units::money(amount))
    }

    pub(crate) fn size(bytes: u64) -> Self {
        Self::number(bytes as f64, units::size(bytes)).in_unit("bytes")
    }

    pub(crate) fn ratio(ratio: f64) -> Self {
        Self::number(ratio, units::percent(ratio)).in_unit("fraction")
    }

    pub(crate) fn bit_rate(bits_per_second: f64) -> Self {
        Self::number(bits_per_second.round(), units::bit_rate(bits_per_second)).in_unit("bit/s")
    }

    pub(crate) fn period(seconds: f64) -> Self {
        Self::number(seconds.round(), units::period(seconds)).in_unit("seconds")
    }

    fn in_unit(self, unit: &'static str) -> Self {
        Self { unit: Some(unit), ..self }
    }

    pub(crate) fn shown_as(self, text: String) -> Self {
        Self { text, ..self }
    }

    /// It gives a download two more columns. The text is left as it is.
    pub(crate) fn within(self, interval: Option<Interval>) -> Self {
        Self { interval, ..self }
    }

    /// The same cell for a figure that is known only to lie between two others.
    pub(crate) fn between(low: Self, high: Self) -> Self {
        let interval = low.value.zip(high.value).map(|(low, high)| Interval { low, high });
        Self {
            text: format!("{} to {}", low.text, high.text),
            value: None,
            interval,
            unit: low.unit,
        }
    }
}

impl From<String> for Cell {
    fn from(text: String) -> Self {
        Self { text, ..Self::default() }
    }
}

impl From<&str> for Cell {
    fn from(text: &str) -> Self {
        text.to_owned().into()
    }
}

/// A figure that is not known is a dash.
impl From<Option<Cell>> for Cell {
    fn from(cell: Option<Cell>) -> Self {
        cell.unwrap_or_else(|| "-".into())
    }
}

/// With no headings, its cells are prose.
#[derive(Debug, Serialize)]
pub(crate) struct Rows {
    pub(crate) headings: Vec<String>,
    /// For each column, the unit of its cells' numbers.
    units: Vec<Option<&'static str>>,
    pub(crate) rows: Vec<Vec<Cell>>,
    /// A last row, which stays last however the others are sorted.
    total: Option<Vec<Cell>>,
}

impl Rows {
    pub(crate) fn new<C: Into<Cell>>(
        headings: &[&str],
        rows: impl IntoIterator<Item = Vec<C>>,
    ) -> Self {
        let into_cells = |row: Vec<C>| row.into_iter().map(Into::into).collect();
        let rows: Vec<Vec<Cell>> = rows.into_iter().map(into_cells).collect();
        let unit_of = |column: usize| rows.iter().find_map(|row| row[column].unit);
        Self {
            headings: headings.iter().map(|heading| (*heading).to_owned()).collect(),
            units: (0..headings.len()).map(unit_of).collect(),
            rows,
            total: None,
        }
    }

    pub(crate) fn with_total(self, total: Vec<Cell>) -> Self {
        Self { total: Some(total), ..self }
    }

    pub(crate) fn with_headings(self, headings: &[&str]) -> Self {
        Self::new(headings, self.rows)
    }

    /// Lays it out for a terminal. The columns with these indices hold numbers, and are aligned to the right.
    pub(crate) fn text(self, numbers: std::ops::Range<usize>) -> String {
        let headings: Vec<_> = self.headings.iter().map(String::as_str).collect();
        let texts = |row: Vec<Cell>| row.into_iter().map(|cell| cell.text).collect();
        let mut table = table(&headings, self.rows.into_iter().chain(self.total).map(texts));
        for column in table.column_iter_mut().take(numbers.end).skip(numbers.start) {
            column.set_cell_alignment(CellAlignment::Right);
        }
        table.trim_fmt()
    }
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

#[test]
fn a_name_cannot_send_control_characters_to_the_terminal() {
    let shown = table(&["Name"], [vec!["a\u{1b}[2Jb".to_owned()]]).trim_fmt();
    assert!(shown.contains("a\u{fffd}[2Jb"), "{shown}");
}
