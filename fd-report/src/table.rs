//! Tables of words, for a page or a terminal.

use comfy_table::{CellAlignment, Table, presets};
use serde::Serialize;

/// With no headings, its cells are prose.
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

    /// Lays it out for a terminal. The columns with these indices hold numbers, and are aligned to the right.
    pub(crate) fn text(self, numbers: std::ops::Range<usize>) -> String {
        let headings: Vec<_> = self.headings.iter().map(String::as_str).collect();
        let mut table = table(&headings, self.rows);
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
