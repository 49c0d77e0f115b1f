//! Reads the lines that a `--layout` describes, by treating the fields of each as a row of a table.

use std::ops::Range;

use super::matcher::{self, Matcher};
use crate::formats::layout::Layout;
use crate::formats::options::Options;
use crate::formats::spec::LineParser;
use crate::formats::table::{Header, Table, vendors};
use crate::formats::text::{uncommented, whole_lines};
use crate::record::{Record, Reject};
use crate::tally::Tally;

#[derive(Clone)]
pub(super) struct LayoutParser {
    matcher: Matcher,
    table: Table,
    /// The byte range of each field in the latest line. It is reused so that no line allocates.
    spans: Vec<Range<usize>>,
}

impl LayoutParser {
    pub(super) fn open(layout: &Layout, head: &[u8], options: &Options) -> Result<Self, String> {
        let names = matcher::names(&layout.pieces);
        let mut spans = vec![0..0; names.len()];
        let in_layout = |cause| format!("--layout has {cause}");
        let table = Table::of_vendor(Header::new(names), Some(&vendors::NGINX), options);
        let mut table = table.map_err(in_layout)?;
        let matcher = Matcher::new(&layout.pieces, &table.used()).map_err(in_layout)?;
        let time = |line: &[u8]| {
            matcher.split(line, &mut spans).ok()?;
            Some(table.time_of(|column| &line[spans[column].clone()]))
        };
        let times: Vec<_> = whole_lines(head).into_iter().filter_map(time).collect();
        table.learn_times(&times, options)?;
        Ok(Self { matcher, table, spans })
    }
}

impl LineParser for LayoutParser {
    fn parse<'a>(&'a mut self, line: &'a [u8], record: &mut Record<'a>) -> Result<(), Reject> {
        let line = uncommented(line)?;
        self.matcher.split(line, &mut self.spans)?;
        let spans = &self.spans;
        self.table.fill(|column| &line[spans[column].clone()], record)
    }

    fn report(&self, tally: &mut Tally) {
        self.table.report(tally);
    }
}
