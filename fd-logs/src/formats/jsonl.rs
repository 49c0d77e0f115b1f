//! One JSON object a line, with the user's own keys.

use itertools::Itertools;

use super::json::{Picker, keys};
use super::{LineFormat, Options, Table};
use crate::record::{Record, Reject};

pub(super) struct Jsonl {
    table: Table,
    picker: Picker,
    /// For each of the table's columns, its place among the picker's names.
    places: Vec<usize>,
}

impl Jsonl {
    pub(super) fn new(first_lines: &[&[u8]], options: &Options) -> Result<Self, String> {
        let found: Vec<String> =
            first_lines.iter().filter_map(|line| keys(line)).flatten().collect();
        if found.is_empty() {
            return Err("no line near its start is a JSON object".into());
        }
        let names: Vec<_> =
            found.into_iter().chain(options.columns.sparse().cloned()).unique().collect();
        let mut table = Table::new(&names, options)?;
        let used = table.used();
        if used.iter().any(|column| *column >= names.len()) || options.columns.is_by_number() {
            return Err("JSON has no column numbers; give --columns the keys".into());
        }
        let mut picker = Picker::new(used.iter().map(|column| &names[*column]));
        let places: Vec<_> =
            (0..names.len()).map(|column| used.partition_point(|c| *c < column)).collect();
        let times = first_lines.iter().filter_map(|line| {
            let picked = picker.pick(line).ok()?;
            Some(table.time_of(|column| picked.get(places[column])))
        });
        table.learn_times(&times.collect::<Vec<_>>(), options)?;
        Ok(Self { table, picker, places })
    }
}

impl LineFormat for Jsonl {
    fn parse<'a>(&'a mut self, line: &'a [u8], record: &mut Record<'a>) -> Result<(), Reject> {
        let picked = self.picker.pick(line)?;
        self.table.fill(|column| picked.get(self.places[column]), record)
    }

    fn columns(&self) -> Option<&str> {
        Some(self.table.columns())
    }
}
