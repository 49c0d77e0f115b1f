//! One JSON object a line, with the user's own keys.

use std::io::{self, Write};

use itertools::Itertools;

use super::capabilities::Capabilities;
use super::json::{FieldExtractor, keys};
use super::options::Options;
use super::spec::{Encoding, FormatSpec, LineParser};
use super::table::Table;
use super::text::whole_lines;
use crate::generate::{Generated, USER_AGENT};
use crate::record::{Record, Reject};

pub(super) const SPEC: FormatSpec = FormatSpec {
    encoding: Encoding::Lines { open: Jsonl::open, resembles: Some(starts_with_an_object) },
    capabilities: Capabilities::TABLE,
    header: "",
    write,
};

struct Jsonl {
    table: Table,
    extractor: FieldExtractor,
    /// For each of the table's columns, its place among the extractor's names.
    places: Vec<usize>,
}

impl Jsonl {
    fn open(head: &[u8], options: &Options) -> Result<Box<dyn LineParser>, String> {
        let first_lines = whole_lines(head);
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
        let mut extractor = FieldExtractor::new(used.iter().map(|column| &names[*column]));
        let places: Vec<_> =
            (0..names.len()).map(|column| used.partition_point(|other| *other < column)).collect();
        let times = first_lines.iter().filter_map(|line| {
            let fields = extractor.extract(line).ok()?;
            Some(table.time_of(|column| fields.get(places[column])))
        });
        table.learn_times(&times.collect::<Vec<_>>(), options)?;
        Ok(Box::new(Self { table, extractor, places }))
    }
}

impl LineParser for Jsonl {
    fn parse<'a>(&'a mut self, line: &'a [u8], record: &mut Record<'a>) -> Result<(), Reject> {
        let fields = self.extractor.extract(line)?;
        self.table.fill(|column| fields.get(self.places[column]), record)
    }

    fn columns(&self) -> Option<&str> {
        Some(self.table.columns())
    }
}

fn starts_with_an_object(lines: &[&[u8]]) -> bool {
    lines.first().is_some_and(|line| keys(line).is_some())
}

fn write(request: &Generated, out: &mut dyn Write) -> io::Result<()> {
    let Generated { size, bytes, .. } = request;
    writeln!(
        out,
        r#"{{"time":{time},"host":"{host}","url":"{path}","size":{size},"bytes":{bytes},"status":{status},"cache":"{cache}","agent":"{USER_AGENT}"}}"#,
        time = request.seconds(),
        host = request.host(),
        path = request.path(),
        status = request.status(),
        cache = if request.hit { "HIT" } else { "MISS" },
    )
}
