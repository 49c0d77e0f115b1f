//! Delimited text. A row is one line, so that a quote that is never closed spoils only its own.

use csv_core::{ReadRecordResult, Reader, ReaderBuilder, Terminator};

use super::{LineFormat, Options, Table, uncommented};
use crate::record::{Record, Reject};
use crate::value::text;

const DELIMITERS: [u8; 5] = [b',', b'\t', b';', b'|', b' '];
/// How many lines of titles and notes may come before the header.
const HEADER_WITHIN: usize = 30;

pub(super) struct Csv {
    table: Table,
    row: Row,
    /// The fewest fields that hold every required column.
    needed: usize,
    header: Vec<u8>,
    lines_to_skip: usize,
}

impl Csv {
    pub(super) fn new(first_lines: &[&[u8]], options: &Options) -> Result<Self, String> {
        let (header, mut row, mut table) = match options.columns.is_by_number() {
            true => by_number(first_lines, options)?,
            false => by_header(first_lines, options)?,
        };
        let lines_to_skip = header.map_or(0, |line| line + 1);
        let rows = first_lines[lines_to_skip..].iter().filter(|line| uncommented(line).is_ok());
        let times = rows.map(|line| {
            row.split(line);
            table.time_of(|column| row.field(column))
        });
        let times: Vec<_> = times.filter(|time| !time.is_empty()).collect();
        table.learn_times(&times, options)?;
        let header = header.map_or(vec![], |line| first_lines[line].trim_ascii().to_vec());
        Ok(Self { needed: table.required_columns(), table, row, header, lines_to_skip })
    }
}

type Start = (Option<usize>, Row, Table);

/// The first line that names the columns. If none does, the error is about the likeliest.
fn by_header(lines: &[&[u8]], options: &Options) -> Result<Start, String> {
    let mut likeliest = (0, "it has no header".to_owned());
    for (number, line) in lines.iter().enumerate().take(HEADER_WITHIN) {
        for mut row in DELIMITERS.map(Row::new) {
            let names = row.names(line);
            let next_is_as_wide = lines.get(number + 1).is_none_or(|next| row.split(next) >= 2);
            match Table::new(&names, options) {
                Ok(table) if next_is_as_wide || row.delimiter != b' ' => {
                    return Ok((Some(number), row, table));
                }
                Err(error)
                    if names.len() > likeliest.0 && (row.delimiter != b' ' || likeliest.0 < 2) =>
                {
                    likeliest = (names.len(), error);
                }
                _ => {}
            }
        }
    }
    Err(likeliest.1)
}

/// Any lines before the first with digits for a time are titles or a header.
fn by_number(lines: &[&[u8]], options: &Options) -> Result<Start, String> {
    let table = Table::new(&[], options)?;
    let needed = table.required_columns();
    let mut row = (DELIMITERS.map(Row::new).into_iter())
        .find_map(|mut row| {
            let wide = lines.iter().filter(|line| row.split(line) >= needed).count();
            (wide * 2 >= lines.len()).then_some(row)
        })
        .ok_or_else(|| format!("its rows have fewer than {needed} columns"))?;
    let titles = lines.iter().take(HEADER_WITHIN).take_while(|line| {
        row.split(line) < needed
            || !table.time_of(|column| row.field(column)).iter().any(u8::is_ascii_digit)
    });
    Ok((titles.count().checked_sub(1), row, table))
}

pub(super) fn looks_like_a_table(lines: &[&[u8]]) -> bool {
    let is_text = !lines.iter().any(|line| line.contains(&0));
    let has_even_rows = |mut row: Row| {
        let width = lines.last().map_or(0, |line| row.split(line));
        width >= 2 && lines.iter().filter(|line| row.split(line) == width).count() * 2 > lines.len()
    };
    is_text && lines.len() >= 2 && DELIMITERS.map(Row::new).into_iter().any(has_even_rows)
}

impl LineFormat for Csv {
    fn parse<'a>(&'a mut self, line: &'a [u8], record: &mut Record<'a>) -> Result<(), Reject> {
        if self.lines_to_skip > 0 {
            self.lines_to_skip -= 1;
            return Err(Reject::NotARequest);
        }
        if uncommented(line)? == self.header {
            return Err(Reject::NotARequest);
        }
        let count = self.row.split(line);
        let row = &self.row;
        if (0..count).all(|column| row.field(column).is_empty()) && !row.is_cut_off {
            return Err(Reject::NotARequest);
        }
        if count < self.needed {
            return Err(Reject::Malformed(match row.is_cut_off {
                true => format!("the quote in field {} is never closed", count + 1),
                false => format!("it has {count} fields, and needs {}", self.needed),
            }));
        }
        let width = self.table.width();
        if width > 0
            && row.delimiter != b' '
            && (width..count).any(|column| !row.field(column).is_empty())
        {
            return Err(Reject::Malformed(format!(
                "it has {count} fields, and the header {width}"
            )));
        }
        self.table.fill(|column| row.field(column), record)
    }

    fn columns(&self) -> Option<&str> {
        Some(self.table.columns())
    }
}

/// One line's fields.
struct Row {
    delimiter: u8,
    reader: Reader,
    squeezed: Vec<u8>,
    text: Vec<u8>,
    ends: Vec<usize>,
    count: usize,
    is_cut_off: bool,
}

impl Row {
    fn new(delimiter: u8) -> Self {
        let reader =
            ReaderBuilder::new().delimiter(delimiter).terminator(Terminator::Any(b'\n')).build();
        Self {
            delimiter,
            reader,
            squeezed: vec![],
            text: vec![],
            ends: vec![],
            count: 0,
            is_cut_off: false,
        }
    }

    /// Returns the number of complete fields.
    fn split(&mut self, line: &[u8]) -> usize {
        let mut line = line;
        let has_padding = self.delimiter == b' ' || memchr::memchr(b'"', line).is_some();
        if has_padding {
            squeeze(line, self.delimiter, &mut self.squeezed);
            line = &self.squeezed;
        }
        if self.ends.len() < line.len() + 2 {
            self.text.resize(line.len() + 2, 0);
            self.ends.resize(line.len() + 2, 0);
        }
        self.reader.reset();
        self.count = 0;
        self.is_cut_off = false;
        if !line.is_empty() {
            let (_, _, written, ended) =
                self.reader.read_record(line, &mut self.text, &mut self.ends);
            let (result, _, _, last) =
                self.reader.read_record(b"\n", &mut self.text[written..], &mut self.ends[ended..]);
            self.count = ended + last;
            self.is_cut_off = result != ReadRecordResult::Record;
        }
        self.count
    }

    #[inline]
    fn field(&self, column: usize) -> &[u8] {
        if column >= self.count {
            return b"";
        }
        let start = column.checked_sub(1).map_or(0, |before| self.ends[before]);
        self.text[start..self.ends[column]].trim_ascii()
    }

    fn names(&mut self, line: &[u8]) -> Vec<String> {
        let count = self.split(line.trim_ascii_start().strip_prefix(b"#").unwrap_or(line));
        (0..count).map(|column| text(self.field(column)).into_owned()).collect()
    }
}

/// Drops the spaces that start a field, so that `a, "b"` and aligned columns split as they look.
fn squeeze(line: &[u8], delimiter: u8, squeezed: &mut Vec<u8>) {
    squeezed.clear();
    let (mut starts_field, mut in_quotes) = (true, false);
    for &byte in line {
        if byte != b' ' || !starts_field {
            in_quotes ^= byte == b'"';
            starts_field = byte == delimiter && !in_quotes;
            squeezed.push(byte);
        }
    }
}
