//! Delimited text. A row is one line, so that a quote that is never closed spoils only its own.

use std::io::{self, Write};

use super::capabilities::Capabilities;
use super::delimited::FieldSplitter;
use super::json::is_json;
use super::options::Options;
use super::spec::{Encoding, FormatSpec, LineParser, TextFormat};
use super::table::{Header, Table};
use super::text::{uncommented, whole_lines};
use crate::generate::Generated;
use crate::record::{Record, Reject};
use crate::tally::Tally;

pub(super) const SPEC: FormatSpec = FormatSpec {
    encoding: Encoding::Lines(TextFormat {
        resembles: Some(looks_like_a_table),
        ..TextFormat::new(Csv::open)
    }),
    capabilities: Capabilities::TABLE,
    header: "time,id,size,bytes,map,cpcode,cache\n",
    write,
};

/// They are tried in this order. A space is last, since a line of prose has spaces too.
const DELIMITERS: [u8; 5] = [b',', b'\t', b';', b'|', b' '];
/// How many lines of titles and notes may come before the header.
const MAX_LINES_TO_HEADER: usize = 30;

#[derive(Clone)]
struct Csv {
    table: Table,
    fields: FieldSplitter,
    /// The fewest fields that hold every required column.
    min_fields: usize,
    /// Files that were joined repeat this line.
    header: Vec<u8>,
    /// How many of the titles and the header are still to come.
    lines_to_skip: usize,
}

impl Csv {
    fn open(head: &[u8], options: &Options) -> Result<Box<dyn LineParser>, String> {
        let lines = whole_lines(head);
        let mut csv = match options.columns.is_by_number() {
            true => Self::by_number(&lines, options)?,
            false => Self::by_header(&lines, options)?,
        };
        let rows = lines[csv.lines_to_skip..].iter().filter(|line| uncommented(line).is_ok());
        let times = rows.map(|line| {
            csv.fields.split(line);
            csv.table.time_of(|column| csv.fields.field(column))
        });
        let times: Vec<_> = times.filter(|time| !time.is_empty()).collect();
        csv.table.learn_times(&times, options)?;
        Ok(Box::new(csv))
    }

    /// `preamble` is the lines before the first row. The last of them is the header.
    fn new(table: Table, fields: FieldSplitter, preamble: &[&[u8]]) -> Self {
        Self {
            min_fields: table.required_columns(),
            table,
            fields,
            header: preamble.last().map_or(vec![], |line| line.trim_ascii().to_vec()),
            lines_to_skip: preamble.len(),
        }
    }

    /// Finds the first line that names the columns. If none does, the error is about the widest.
    fn by_header(lines: &[&[u8]], options: &Options) -> Result<Self, String> {
        let mut widest = 0;
        let mut error_of_widest = "it has no header".to_owned();
        for (place, line) in lines.iter().enumerate().take(MAX_LINES_TO_HEADER) {
            for mut fields in DELIMITERS.map(FieldSplitter::new) {
                let names = fields.names(line);
                let is_spaced = fields.delimiter == b' ';
                let next_splits = lines.get(place + 1).is_none_or(|next| fields.split(next) >= 2);
                match Table::new(Header::new(names.clone()), options) {
                    Ok(table) if next_splits || !is_spaced => {
                        return Ok(Self::new(table, fields, &lines[..=place]));
                    }
                    Err(error) if names.len() > widest && (!is_spaced || widest < 2) => {
                        widest = names.len();
                        error_of_widest = error;
                    }
                    Ok(_) | Err(_) => {}
                }
            }
        }
        Err(error_of_widest)
    }

    /// Any lines before the first with digits for a time are titles or a header.
    fn by_number(lines: &[&[u8]], options: &Options) -> Result<Self, String> {
        let table = Table::new(Header::new(Vec::new()), options)?;
        let needed = table.required_columns();
        let if_most_are_wide = |mut fields: FieldSplitter| {
            let wide = lines.iter().filter(|line| fields.split(line) >= needed).count();
            (wide * 2 >= lines.len()).then_some(fields)
        };
        let found = DELIMITERS.map(FieldSplitter::new).into_iter().find_map(if_most_are_wide);
        let mut fields =
            found.ok_or_else(|| format!("its rows have fewer than {needed} columns"))?;
        let mut is_row = |line: &[u8]| {
            fields.split(line) >= needed
                && table.time_of(|column| fields.field(column)).iter().any(u8::is_ascii_digit)
        };
        let titles =
            lines.iter().take(MAX_LINES_TO_HEADER).take_while(|line| !is_row(line)).count();
        Ok(Self::new(table, fields, &lines[..titles]))
    }

    /// Checks that the line just split, into `count` fields, is a whole row.
    fn check_row(&self, count: usize) -> Result<(), Reject> {
        let fields = &self.fields;
        let is_empty = |column| fields.field(column).is_empty();
        if (0..count).all(is_empty) && !fields.is_cut_off {
            return Err(Reject::NotARequest);
        }
        if count < self.min_fields {
            return Err(Reject::Malformed(match fields.is_cut_off {
                true => format!("the quote in field {} is never closed", count + 1),
                false => format!("it has {count} fields, and needs {}", self.min_fields),
            }));
        }
        // Extra values mean that an unquoted delimiter has shifted the columns.
        let width = self.table.names().len();
        if width > 0 && fields.delimiter != b' ' && !(width..count).all(is_empty) {
            let cause = format!("it has {count} fields, and the header {width}");
            return Err(Reject::Malformed(cause));
        }
        Ok(())
    }
}

impl LineParser for Csv {
    fn parse<'a>(&'a mut self, line: &'a [u8], record: &mut Record<'a>) -> Result<(), Reject> {
        if self.lines_to_skip > 0 {
            self.lines_to_skip -= 1;
            return Err(Reject::NotARequest);
        }
        if uncommented(line)? == self.header {
            return Err(Reject::NotARequest);
        }
        let count = self.fields.split(line);
        self.check_row(count)?;
        let fields = &self.fields;
        self.table.fill(|column| fields.field(column), record)
    }

    fn report(&self, tally: &mut Tally) {
        self.table.report(tally);
    }

    fn header_state(&self) -> u64 {
        self.lines_to_skip as u64
    }
}

/// Whether some delimiter splits most lines into as many fields as the last.
fn looks_like_a_table(lines: &[&[u8]]) -> bool {
    let is_text = !lines.iter().any(|line| line.contains(&0))
        && !is_json(&lines.iter().take(2).copied().collect::<Vec<_>>().concat());
    let has_even_rows = |mut fields: FieldSplitter| {
        let width = lines.last().map_or(0, |line| fields.split(line));
        let as_wide = lines.iter().filter(|line| fields.split(line) == width).count();
        let is_prose = lines.len() == 1 && fields.delimiter == b' ';
        width >= 2 && as_wide * 2 > lines.len() && !is_prose
    };
    is_text && DELIMITERS.map(FieldSplitter::new).into_iter().any(has_even_rows)
}

fn write(request: &Generated, out: &mut dyn Write) -> io::Result<()> {
    let Generated { class, id, size, bytes, cpcode, .. } = request;
    let time = request.seconds();
    let cache = if request.hit { "hit" } else { "miss" };
    writeln!(out, "{time},{id},{size},{bytes},{class},{cpcode},{cache}")
}
