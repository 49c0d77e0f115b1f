//! The parts of the page, as its template takes them. Each is shown in the order of its fields.

use serde::Serialize;

use super::charts::Chart;

#[derive(Debug, Default, Serialize)]
pub(super) struct Section {
    pub(super) title: String,
    pub(super) paragraphs: Vec<String>,
    pub(super) table: Option<Table>,
    pub(super) charts: Vec<Chart>,
    pub(super) notes: Vec<String>,
}

#[derive(Debug, Serialize)]
pub(super) struct Table {
    pub(super) headings: Vec<String>,
    pub(super) rows: Vec<Vec<String>>,
    /// Whether the cells after the first are words, not numbers.
    pub(super) is_text: bool,
}

impl Table {
    pub(super) fn new(headings: &[&str], rows: impl IntoIterator<Item = Vec<String>>) -> Self {
        let headings = headings.iter().map(|heading| (*heading).to_owned()).collect();
        Self { headings, rows: rows.into_iter().collect(), is_text: false }
    }
}
