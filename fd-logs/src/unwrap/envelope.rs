//! A JSON object or a CSV row that carries a whole line of the log in one of its fields, as Docker's does.

use itertools::Itertools;

use super::inside::{Kept, lack_times, write_line};
use crate::delimited::FieldSplitter;
use crate::json::{self, FieldExtractor};
use crate::roles::Role;
use crate::witness::{Field, Kind, Rank, has_a_request};

#[derive(Clone)]
pub(super) enum Envelope {
    /// `extractor` gives the line, and then the time if `keeps_time` is set.
    Json {
        extractor: FieldExtractor,
        keeps_time: bool,
    },
    Csv {
        fields: Box<FieldSplitter>,
        header: Vec<u8>,
        line: usize,
        time: Option<usize>,
    },
}

impl Envelope {
    pub(super) fn of(lines: &[&[u8]]) -> Option<Self> {
        let (first, rows) = lines.split_first()?;
        if lines.last()?.starts_with(b"{") {
            let (names, rows) = json::table(lines);
            let (line, time) = carrier(&names, &rows)?;
            let wanted = [line].into_iter().chain(time).map(|column| &names[column]);
            return Some(Self::Json {
                extractor: FieldExtractor::new(wanted),
                keeps_time: time.is_some(),
            });
        }
        let mut fields = FieldSplitter::new(b',');
        let names = fields.names(first);
        if has_a_request(first)
            || names.iter().any(|name| name.contains([':', ';', '|', '\t', '#']))
            || (names.len() < 2 && first.contains(&b' '))
        {
            return None;
        }
        let cells = |row: &&[u8]| {
            (0..fields.split(row)).map(|column| fields.field(column).to_vec()).collect()
        };
        let (line, time) = carrier(&names, &rows.iter().map(cells).collect_vec())?;
        Some(Self::Csv { fields: Box::new(fields), header: first.to_vec(), line, time })
    }

    /// A line that has no such field stays as it is, and so is counted as malformed.
    pub(super) fn write_inside(&mut self, outer: &[u8], out: &mut Vec<u8>) {
        let at = |time| Kept { time, tag: None };
        match self {
            Self::Json { extractor, keeps_time } => match extractor.extract(outer) {
                Ok(values) => write_line(at(keeps_time.then(|| values.get(1))), values.get(0), out),
                Err(_) => out.extend_from_slice(outer),
            },
            Self::Csv { header, .. } if outer == header => {}
            Self::Csv { fields, line, time, .. } => match fields.split(outer) > *line {
                true => {
                    write_line(at(time.map(|time| fields.field(time))), fields.field(*line), out)
                }
                false => out.extend_from_slice(outer),
            },
        }
        out.push(b'\n');
    }
}

/// The column that has whole lines, and that of the time if they lack one. There is none if a shipper
/// has parsed the line, since its own fields are then the better ones.
fn carrier(names: &[String], rows: &[Vec<Vec<u8>>]) -> Option<(usize, Option<usize>)> {
    let values =
        |column: usize| rows.iter().map(move |row| row.get(column).map_or(&b""[..], Vec::as_slice));
    let is_a_line = |value: &[u8]| {
        value.len() > 20
            && !value.starts_with(b"[{")
            && value.iter().any(|byte| b" \t|,".contains(byte))
            && has_a_request(value)
    };
    let lines_in = |column: &usize| values(*column).filter(|value| is_a_line(value)).count();
    let line = (0..names.len())
        .rev()
        .max_by_key(lines_in)
        .filter(|column| 4 * lines_in(column) > rows.len())?;

    let fields = names
        .iter()
        .enumerate()
        .map(|(column, name)| Field::new(column, name, values(column).collect()))
        .collect_vec();
    let is_parsed = |field: &Field<'_>| {
        let is_of_request = matches!(field.kind, Kind::Status | Kind::Method | Kind::Request);
        let is_named_size =
            [Role::Size, Role::Bytes].iter().any(|role| field.rank(*role).is_usual());
        (is_of_request || (is_named_size && field.kind == Kind::Integer))
            && 2 * field.filled > lines_in(&line)
    };
    let has_url = |field: &Field<'_>| {
        matches!(field.kind, Kind::Path | Kind::Url | Kind::Request)
            && field.rank(Role::Path) != Rank::Denies
            && field.distinct > 1
            && field.column != line
    };
    if fields.iter().any(is_parsed) && fields.iter().any(has_url)
        || !matches!(
            fields[line].kind,
            Kind::Text | Kind::Word | Kind::Query | Kind::Verdict | Kind::Address
        )
    {
        return None;
    }
    let time = fields
        .iter()
        .filter(|field| field.kind == Kind::Time)
        .min_by_key(|field| field.rank(Role::Time));
    Some((line, time.filter(|_| lack_times(values(line))).map(|field| field.column)))
}
