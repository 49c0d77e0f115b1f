//! Lines whose values each have a label: LTSV's `status:200`, with tabs between, and logfmt's `status=200`.

use std::io::{self, Write};
use std::ops::Range;

use itertools::Itertools;

use super::capabilities::Capabilities;
use super::options::Options;
use super::spec::{Encoding, FormatSpec, LineParser, Sampled, TextFormat};
use super::table::Table;
use crate::field::text;
use crate::generate::{Generated, USER_AGENT};
use crate::head::uncommented;
use crate::header::Header;
use crate::not_logs::telling_lines;
use crate::record::{Record, Reject};
use crate::simd::same;
use crate::witness::{Sample, has_a_request};

pub(super) const SPEC: FormatSpec = FormatSpec {
    encoding: Encoding::Lines(TextFormat {
        open: Labelled::open,
        sample: Some(sample),
        claims: are_labelled,
        resembles: Some(are_labelled),
    }),
    capabilities: Capabilities::TABLE,
    header: "",
    write,
};

/// The label of a time that a line starts with, as Heroku's do.
const LEADING_TIME: &[u8] = b"logged_at";

#[derive(Clone)]
struct Labelled {
    table: Table,
    /// The label of each column that is read, and that column.
    wanted: Vec<(Vec<u8>, usize)>,
    /// Where each column's value is in the latest line.
    spans: Vec<Range<usize>>,
}

/// Gives each label of the line, with where its value is. What comes before the first label has an empty one.
fn for_each_pair<'a>(line: &'a [u8], mut take: impl FnMut(&'a [u8], Range<usize>)) {
    let [between, after_label] = if line.contains(&b'\t') { *b"\t:" } else { *b" =" };
    let label_at = |start: usize| {
        let rest = &line[start..];
        let length = rest
            .iter()
            .take_while(|byte| byte.is_ascii_alphanumeric() || b"_-.@".contains(byte))
            .count();
        (length > 0 && rest.get(length) == Some(&after_label) && !rest[0].is_ascii_digit())
            .then(|| &rest[..length])
    };
    let mut start = 0;
    while start < line.len() {
        let label = label_at(start);
        let from = start + label.map_or(0, |label| label.len() + 1);
        let is_quoted = between == b' ' && line.get(from) == Some(&b'"');
        let from = from + usize::from(is_quoted);
        let mut ends = memchr::memchr_iter(if is_quoted { b'"' } else { between }, &line[from..])
            .map(|at| from + at);
        // A value with no quotes may have spaces, as in the Common Event Format, so it goes on to the next label.
        let to = ends
            .find(|at| if is_quoted { line[at - 1] != b'\\' } else { label_at(at + 1).is_some() })
            .unwrap_or(line.len());
        let first_word = from..memchr::memchr(b' ', &line[..to]).unwrap_or(to);
        match label {
            Some(label) => take(label, from..to),
            None if start == 0 && line[0].is_ascii_digit() && !is_quoted => {
                take(LEADING_TIME, first_word.clone());
                take(b"", first_word.end..to);
            }
            None => take(b"", from..to),
        }
        start = to + 1 + usize::from(is_quoted);
    }
}

fn labels(line: &[u8]) -> Vec<&[u8]> {
    let mut labels = Vec::new();
    for_each_pair(line, |label, _| labels.push(label));
    labels
}

/// A web server's line may end with some labelled values too, but has its request before them.
fn are_labelled(lines: &[&[u8]]) -> bool {
    let is_labelled = |line: &&&[u8]| {
        let mut count = 0;
        let mut has_bare_request = false;
        for_each_pair(line, |label, span| {
            count += usize::from(!label.is_empty());
            has_bare_request |= label.is_empty() && has_a_request(&line[span]);
        });
        count >= 3 && !has_bare_request
    };
    let lines = &lines[..lines.len().min(100)];
    2 * lines.iter().filter(is_labelled).count() > lines.len()
}

fn header_of(lines: &[&[u8]]) -> Header {
    let labels = lines.iter().flat_map(|line| labels(line)).filter(|label| !label.is_empty());
    Header::sparse(labels.unique().map(|label| text(label).into_owned()).collect())
}

fn sample(_head: &[u8], lines: &[&[u8]], _options: &Options) -> Option<Sampled> {
    let header = header_of(lines);
    let row = |line: &&[u8]| {
        let mut row = vec![Vec::new(); header.names().len()];
        for_each_pair(line, |label, span| {
            if let Some(column) = header.names().iter().position(|name| name.as_bytes() == label) {
                row[column] = line[span].to_vec();
            }
        });
        row
    };
    Some(Sampled { sample: Sample::new(header.clone(), lines.iter().map(row)), vendor: None })
}

impl Labelled {
    fn open(head: &[u8], options: &Options) -> Result<Box<dyn LineParser>, String> {
        let lines = telling_lines(head).collect_vec();
        let table = Table::new(header_of(&lines), options)?;
        let label = |column: usize| Some((table.names().get(column)?.clone().into_bytes(), column));
        let wanted = table.used().into_iter().map(label).collect::<Option<_>>();
        let wanted =
            wanted.ok_or("labelled lines have no column numbers; give --columns the labels")?;
        let mut parser = Self { spans: vec![0..0; table.names().len()], table, wanted };
        let time = |line: &&[u8]| {
            parser.split(line);
            parser.table.time_of(|column| &line[parser.spans[column].clone()])
        };
        let times = lines.iter().map(time).filter(|time| !time.is_empty()).collect_vec();
        parser.table.learn_times(&times, options)?;
        Ok(Box::new(parser))
    }

    /// Returns whether the line has any label that is read.
    fn split(&mut self, line: &[u8]) -> bool {
        let mut has_any = false;
        self.spans.fill(0..0);
        for_each_pair(line, |label, span| {
            if let Some((_, column)) = self.wanted.iter().find(|(wanted, _)| same(wanted, label)) {
                self.spans[*column] = span;
                has_any = true;
            }
        });
        has_any
    }
}

impl LineParser for Labelled {
    fn parse<'a>(&'a mut self, line: &'a [u8], record: &mut Record<'a>) -> Result<(), Reject> {
        let line = uncommented(line)?;
        if !self.split(line) {
            return Err(Reject::Malformed("it has none of the labels".into()));
        }
        let spans = &self.spans;
        self.table.fill(|column| &line[spans[column].clone()], record)
    }

    fn table(&self) -> Option<&Table> {
        Some(&self.table)
    }
}

fn write(request: &Generated, out: &mut dyn Write) -> io::Result<()> {
    writeln!(
        out,
        "time:{time}\tvhost:{host}\turi:{path}\tstatus:{status}\tsize:{size}\tbytes:{bytes}\tcache:{cache}\tua:{USER_AGENT}",
        time = request.seconds(),
        host = request.host(),
        path = request.path(),
        status = request.status(),
        size = request.size,
        bytes = request.bytes,
        cache = if request.hit { "HIT" } else { "MISS" },
    )
}
